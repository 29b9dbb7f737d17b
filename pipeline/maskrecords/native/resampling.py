"""Bilinear resizing of 8-bit images, with antialiasing, which gives just what Pillow 13 gives.

It is several times as fast, since it is vectorized and needs no copy into Pillow's own layout.
"""

import functools
import math

import numpy as np

from maskrecords.native.library import ADDRESS, NUMBER, declare

_resample_axis = declare(
    "resample_axis", None, ADDRESS, *[NUMBER] * 4, ADDRESS, ADDRESS, NUMBER, ADDRESS
)


def resize(image: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Scales uint8 `[H, W, C]`, each channel on its own."""
    if image.dtype != np.uint8 or image.ndim != 3 or min(*image.shape, *shape) < 1:
        raise TypeError(f"Expected uint8 pixels and a size: {image.dtype} {image.shape}, {shape}.")
    # Each pass rounds, so their order matters. The one that drops far more goes first.
    rows_dropped, columns_dropped = (image.shape[axis] - shape[axis] for axis in (0, 1))
    for axis in (0, 1) if rows_dropped > max(0, 2 * columns_dropped) else (1, 0):
        if image.shape[axis] != shape[axis]:
            image = _resize_axis(np.ascontiguousarray(image), axis, shape[axis])
    return image


def _resize_axis(image: np.ndarray, axis: int, out: int) -> np.ndarray:
    before, size, after = image.shape[:axis], image.shape[axis], image.shape[axis + 1 :]
    spans, weights = _weights(size, out)
    resized = np.empty((*before, out, *after), np.uint8)
    sizes = math.prod(before), size, math.prod(after), out
    filters = spans.ctypes.data, weights.ctypes.data, weights.shape[1]
    _resample_axis(image.ctypes.data, *sizes, *filters, resized.ctypes.data)
    return resized


@functools.lru_cache(maxsize=128)
def _weights(size: int, out: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the span of old pixels under each new one's triangle, and their weights."""
    scale = size / out
    reach, centres = max(scale, 1), (np.arange(out)[:, None] + 0.5) * scale
    spans = (centres + np.array([-reach, reach]) + 0.5).astype(np.int64).clip(0, size)
    places = spans[:, :1] + np.arange((spans[:, 1] - spans[:, 0]).max())
    heights = (1 - np.abs((places - centres + 0.5) * (1 / reach))).clip(0) * (places < spans[:, 1:])
    # Unlike `sum`, `cumsum` adds in order, which the last bit of a weight can depend on.
    weights = heights / heights.cumsum(axis=1)[:, -1:]
    return spans, (weights * 2**22 + 0.5).astype(np.int32)
