"""PNG's compressed pixel data as pixels, or as runs. `decoding.png` reads the chunks around it."""

import ctypes

import imagecodecs
import numpy as np

from maskrecords.native.library import ADDRESS, NUMBER, declare

_Span = NUMBER * 2

_unfilter_image = declare("png_unfilter_image", ctypes.c_bool, ADDRESS, *[NUMBER] * 3)
_read_mask = declare("png_read_mask", NUMBER, ADDRESS, NUMBER, ADDRESS, *[NUMBER] * 3, ADDRESS)
_list_runs = declare("png_list_runs", NUMBER, ADDRESS, NUMBER, NUMBER, *[ADDRESS] * 3)


def read_pixels(stream: bytes, shape: tuple[int, int, int], depth: int) -> np.ndarray | None:
    """Returns `[H, W, C]` for a depth of 8 or 16, or None if the data has any fault."""
    height, width, channels = shape
    step = channels * depth // 8
    stride = 1 + width * step
    rows = np.empty(height * stride, np.uint8)
    try:
        is_whole = len(imagecodecs.deflate_decode(stream, out=rows.data)) == len(rows)
    except (ValueError, imagecodecs.DeflateError):
        return None
    if not (is_whole and _unfilter_image(rows.ctypes.data, height, stride, step)):
        return None
    values = rows[: height * width * step].view(f"u{depth // 8}").reshape(shape)
    return values.byteswap(inplace=True) if depth == 16 else values


def read_runs(
    stream: bytes, height: int, width: int, depth: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """Returns `runs.from_values` of an image with one channel, or None for any fault."""
    rows, band = np.zeros(height * (1 + (width * depth + 7) // 8), np.uint8), _Span()
    address = rows.ctypes.data
    count = _read_mask(stream, len(stream), address, height, width, depth, band)
    if count < 0:
        return None
    runs = np.empty((count, 3), np.int32)
    values = np.empty(count, np.uint16 if depth == 16 else np.uint8)
    _list_runs(address, width, depth, band, runs.ctypes.data, values.ctypes.data)
    return runs, values
