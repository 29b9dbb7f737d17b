"""Images that are made of several files: one for each channel, or one for each slice."""

import collections
import dataclasses
import re
from collections.abc import Iterable

import numpy as np

from maskrecords.decoding import dicom
from maskrecords.decoding.axes import Array
from maskrecords.decoding.grids import aligned
from maskrecords.decoding.rasters import Raster, from_array, reporting_damage
from maskrecords.errors import SampleError
from maskrecords.sources import names
from maskrecords.sources.entry import FileReader, JoinedImage
from maskrecords.sources.hashing import stored_as
from maskrecords.storage.local import File


def by_case(files: Iterable[File]) -> dict[str, list[tuple[int, File]]]:
    """Sorts files named as nnU-Net's are, `<case>_<channel>`, by their path without that ending."""
    cases = collections.defaultdict(list)
    for file in sorted(files):
        path = names.without_extension(file.path)
        match = re.fullmatch(r"(.+)_(\d{4})", path, re.DOTALL)
        cases[match[1] if match else path].append((int(match[2]) if match else 0, file))
    return dict(cases)


@stored_as("ChannelFiles", "files")
@dataclasses.dataclass(frozen=True)
class ChannelFiles(JoinedImage):
    files: tuple[File, ...]

    def read(self, reader: FileReader) -> Raster:
        first, channels, warnings = None, [], list[str]()
        for file in self.files:
            raster = reader.raster(file.path, reader.read(file))
            first = first or raster
            values, warning = aligned(file.path, raster.values, raster.grid, first.grid)
            warnings += filter(None, (*raster.warnings, warning))
            expected = (*first.grid.shape, 1)
            if values.shape != expected or raster.palette is not None:
                found = values.shape if raster.palette is None else "a palette image"
                raise SampleError(
                    file.path,
                    f"expected one channel of the shape {expected}, found {found}. Save each "
                    "channel in grey, on the grid of the first. If a case's folder has images "
                    "that are no channels, name the others with --channel-files.",
                )
            channels.append(values)
            reader.limits.check_decoded_bytes(
                file.path, (len(channels), *expected), values.itemsize
            )
        assert first is not None
        values = np.concatenate(channels, axis=3)
        return Raster(
            values,
            first.format,
            no_data=first.no_data,
            affine=first.affine,
            warnings=(*warnings,),
            spacing=first.spacing,
            metadata=first.metadata,
        )


@stored_as("DicomSeries", "files")
@dataclasses.dataclass(frozen=True)
class DicomSeries(JoinedImage):
    files: tuple[File, ...]

    def read(self, reader: FileReader) -> Raster:
        def read_slice(file: File) -> tuple[str, Array]:
            with reporting_damage(file.path):
                return file.path, dicom.read_dicom(file.path, reader.read(file), reader.limits)

        volume = dicom.join_series(map(read_slice, self.files), reader.limits)
        return from_array(self.path, volume, "dicom", reader.limits, reader.arrays)
