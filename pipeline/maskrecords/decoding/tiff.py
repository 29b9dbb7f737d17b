"""Reads the pages of a TIFF file as one array, with what its metadata says of each axis."""

import numpy as np
import tifffile

from maskrecords.decoding.axes import Array
from maskrecords.decoding.limits import Limits

NO_DATA_TAG = 42113
"""GDAL's tag for the value of missing pixels, which it writes as text."""

_AXES = {"Y": "Y", "X": "X", "S": "C", "C": "C", "Q": "Q", "I": "Q"}


def read_array(path: str, tiff: tifffile.TiffFile, limits: Limits) -> Array:
    first = tiff.series[0]
    # A stack that was written page by page has a series for each.
    alike = [series for series in tiff.series if series.shape == first.shape]
    axes = "".join(_AXES.get(axis, "Z") for axis in first.axes)
    # tifffile saves any array as pages, so an [H, W, C] one as H pages of W by C.
    if "Q" in first.axes and "S" not in first.axes:
        axes = "Q" * len(axes)
    limits.check_shape(path, (first.keyframe.imagelength, first.keyframe.imagewidth))
    limits.check_decoded_bytes(path, (len(alike), *first.shape), first.dtype.itemsize)
    arrays = [series.asarray(maxworkers=1) for series in alike]
    text = first.keyframe.tags.valueof(NO_DATA_TAG)
    no_data = float(text.replace(",", ".")) if text and "#" not in text else None
    if len(arrays) == 1:
        return Array(arrays[0], axes, no_data=no_data)
    return Array(np.stack(arrays), f"Q{axes}", no_data=no_data)


def has_overlay(page: tifffile.TiffPage) -> bool:
    """Whether ImageJ has saved a selection or an overlay with the pixels."""
    metadata = page.tags.valueof("IJMetadata")
    return isinstance(metadata, dict) and not {"ROI", "Overlays"}.isdisjoint(metadata)
