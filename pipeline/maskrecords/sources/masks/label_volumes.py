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
    """Groups NIfTI files that have one name in their folders, or similar names and sizes."""
    named = {file: name_within_folder(file.path) for file in files if is_nifti(file.path)}
    counts = collections.Counter(named.values())
    kinds: dict[object, list[File]] = collections.defaultdict(list)
    for file, name in sorted(named.items()):
        similar = re.sub(r"\d+", "0", names.stem_of(file.path)), file.size.bit_length()
        kinds[name if name and counts[name] > 1 else similar].append(file)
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
        if any(np.nan_to_num(plane).any() for plane in values):
            return holds_labels(values)
        blank += 1
    return blank > 1


def holds_labels(volume: np.ndarray) -> bool:
    """Whether `[Z, H, W, C]` values look like a mask's. NaN counts as the background."""
    found, filled, repeated, ones = set[float](), 0, 0, 0
    for stored in volume:
        plane = np.nan_to_num(stored)
        if len(found) <= _MOST_VALUES_IN_PATCHES:
            found.update(np.unique(plane).tolist())
        elif plane.min() < 0 or plane.max() > 1:
            return False
        filled += int(np.count_nonzero(plane))
        repeated += int(np.count_nonzero(plane[:, 1:][plane[:, 1:] == plane[:, :-1]]))
        ones += int(np.count_nonzero(plane == 1))
    if 0 not in found or not filled:
        return False
    is_in_patches = len(found) <= _MOST_VALUES_IN_PATCHES and 2 * repeated > filled
    is_smoothed = max(found) <= 1 and 3 * filled <= volume.size and 20 * ones >= filled
    return len(found) <= _MOST_VALUES or is_in_patches or is_smoothed
