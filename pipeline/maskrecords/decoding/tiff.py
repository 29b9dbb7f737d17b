"""Reads the pages of a TIFF file as one array, with what its metadata says of each axis."""

import struct
from collections.abc import Iterator

import numpy as np
import tifffile

from maskrecords.decoding import spacing
from maskrecords.decoding.axes import Array
from maskrecords.decoding.limits import Limits
from maskrecords.decoding.pixel_types import as_value_of

NO_DATA_TAG = 42113
"""GDAL's tag for the value of missing pixels, which it writes as text."""

_AXES = {"Y": "Y", "X": "X", "S": "C", "C": "C", "Q": "Q", "I": "Q"}


def read_array(path: str, tiff: tifffile.TiffFile, limits: Limits) -> Array:
    first = tiff.series[0]
    page, warnings = first.keyframe, (*_check_end(path, tiff), *_unread_parts(path, tiff))
    # A stack that was written page by page has a series for each.
    alike = [
        series
        for series in tiff.series
        if series.shape == first.shape and (series is first or not series.keyframe.is_mask)
    ]
    axes = "".join(_AXES.get(axis, "Z") for axis in first.axes)
    # tifffile saves any array as pages, so an [H, W, C] one as H pages of W by C.
    if "Q" in first.axes and "S" not in first.axes:
        axes = "Q" * len(axes)
    limits.check_shape(path, (page.imagelength, page.imagewidth))
    limits.check_decoded_bytes(path, (len(alike), *first.shape), first.dtype.itemsize)
    text = page.tags.valueof(NO_DATA_TAG)
    no_data = float(text.replace(",", ".")) if text and "#" not in text else None
    # A sparse file leaves out blocks without data. tifffile fills in 0 for the largest floats.
    if first.dtype.kind == "f" and (filler := as_value_of(no_data, first.dtype.name)):
        page.nodata = filler
    arrays = [series.asarray(maxworkers=1) for series in alike]
    steps = _steps(tiff)
    if len(arrays) > 1:
        return Array(np.stack(arrays), f"Q{axes}", None, no_data, warnings, (None, *steps))
    is_one_map = "Z" not in axes and "Q" not in axes
    return Array(arrays[0], axes, _affine(page) if is_one_map else None, no_data, warnings, steps)


def _steps(tiff: tifffile.TiffFile) -> list[float | None]:
    by_axis = dict(zip("ZYX", spacing.of_tiff(tiff), strict=True))
    return [by_axis.get(axis) for axis in tiff.series[0].axes]


def _check_end(path: str, tiff: tifffile.TiffFile) -> Iterator[str]:
    """Raises for a stack that is cut short, of which tifffile would give the pages that are left.

    Some programs write a wrong place for the page after a single one, so that only gets a warning.
    """
    file, layout, first = tiff.filehandle, tiff.tiff, tiff.series[0]
    file.seek(tiff.pages.next_page_offset or 0)
    place = file.read(layout.offsetsize)
    is_cut = (
        len(place) < layout.offsetsize or struct.unpack(layout.offsetformat, place)[0] >= file.size
    )
    stated = (tiff.imagej_metadata or {}).get("images", 1)
    page, sizes = first.keyframe, first.keyframe.databytecounts
    used = max(file.tell(), max(page.dataoffsets) + sizes[-1])
    is_stack = len(tiff.pages) > 1 or stated > 1 or 10 * (file.size - used) > sum(sizes)
    if (is_cut and is_stack) or first.size < stated * page.imagelength * page.imagewidth:
        raise ValueError("the stack is cut short")
    if is_cut:
        yield f"{path}: it refers to a second page, which is missing. It may be cut short."


def _unread_parts(path: str, tiff: tifffile.TiffFile) -> Iterator[str]:
    first = tiff.series[0]
    metadata = first.keyframe.tags.valueof("IJMetadata")
    if isinstance(metadata, dict) and not {"ROI", "Overlays"}.isdisjoint(metadata):
        yield (
            f"{path}: its ImageJ overlay is not read. If that holds labels, save it from the ROI "
            "Manager, beside the image."
        )
    if tiff.is_ome and any(series.shape != first.shape for series in tiff.series):
        yield (
            f"{path}: of its {len(tiff.series)} series, only those of the shape {first.shape} are "
            "read. Save each of the others as a file of its own."
        )


def _affine(page: tifffile.TiffPage) -> np.ndarray | None:
    """Returns where a GeoTIFF's slice, row and column lie on its map."""
    matrix, scale, tie = (
        page.tags.valueof(f"Model{name}Tag")
        for name in ("Transformation", "PixelScale", "Tiepoint")
    )
    if matrix is not None:
        across, down, _, corner = np.reshape(matrix, (4, 4))[:2].T
    elif scale is not None and tie is not None and len(tie) == 6:
        across, down = np.diag([scale[0], -scale[1]])
        corner = tie[3:5] - tie[0] * across - tie[1] * down
    else:
        return None
    affine = np.diag([0, 0, 0, 1.0])
    affine[:2, 1:] = np.column_stack([down, across, corner + (across + down) / 2])
    affine[2, 0] = np.hypot(*across)
    return affine if np.isfinite(affine).all() and np.linalg.det(affine) else None
