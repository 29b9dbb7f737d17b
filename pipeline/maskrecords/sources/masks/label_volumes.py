"""Tells NIfTI masks from scans by their values, since a name such as `gtv` or `OT` does not."""

import collections
import re
from collections.abc import Iterable

import numpy as np

from maskrecords.errors import SampleError
from maskrecords.sources import names
from maskrecords.sources.array_files import is_nifti, name_within_folder
from maskrecords.sources.source import Source
from maskrecords.storage.local import File

_PROBED_KINDS = 16
_PROBED_OF_A_KIND = 3
_MOST_VALUES, _MOST_VALUES_IN_PATCHES = 8, 256


def kinds_of_volumes(files: Iterable[File]) -> list[list[File]]:
    """Groups NIfTI files whose names differ only by their folders' names, or by numbers."""
    named = {file: name_within_folder(file.path) for file in files if is_nifti(file.path)}
    counts, kinds = collections.Counter(named.values()), collections.defaultdict(list)
    for file, name in sorted(named.items()):
        is_shared = name and counts[name] > 1
        kinds[name if is_shared else re.sub(r"\d+", "0", names.stem_of(file.path))].append(file)
    return list(kinds.values())


def label_volumes(source: Source, kinds: Iterable[list[File]]) -> list[File]:
    """Returns the files of the kinds that look like masks. The smallest kinds are looked into."""
    by_size = sorted(kinds, key=lambda files: max(file.size for file in files))
    found = (files for files in by_size[:_PROBED_KINDS] if _are_masks(source, files))
    return sorted(file for files in found for file in files)


def _are_masks(source: Source, files: list[File]) -> bool:
    """The first file that is not blank decides. No scan is blank in all of several cases."""
    blank = 0
    for file in sorted(files, key=lambda file: -file.size)[:_PROBED_OF_A_KIND]:
        try:
            values = source.reader.raster(file.path, source.reader.read(file)).values
        except SampleError:
            continue  # Its sample is rejected when the file is read.
        if values.any():
            return _holds_labels(values)
        blank += 1
    return blank > 1


def _holds_labels(volume: np.ndarray) -> bool:
    """A mask has 0 and a few whole numbers, or more of them in patches of one value."""
    found, filled, repeated = set[float](), 0, 0
    for plane in volume:
        found.update(np.unique(plane).tolist())
        if len(found) > _MOST_VALUES_IN_PATCHES or any(value % 1 for value in found):
            return False
        filled += int(np.count_nonzero(plane))
        repeated += int(np.count_nonzero(plane[:, 1:][plane[:, 1:] == plane[:, :-1]]))
    return 0 in found and (len(found) <= _MOST_VALUES or 2 * repeated > filled)
