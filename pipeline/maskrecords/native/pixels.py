"""Single passes over 8-bit images, where NumPy would need several or is slow across channels."""

import ctypes

import numpy as np

from maskrecords.native.library import ADDRESS, NUMBER, declare

_sum_channels = declare("sum_channels", None, ADDRESS, NUMBER, NUMBER, ADDRESS)
_shrink_to_grey = declare("shrink_to_grey", None, ADDRESS, *[NUMBER] * 4, ADDRESS)
_drop_alpha = declare("drop_alpha", ctypes.c_bool, ADDRESS, NUMBER, ADDRESS)


def _packed(pixels: np.ndarray, *channels: int) -> np.ndarray:
    if pixels.dtype != np.uint8 or pixels.shape[-1] not in channels:
        raise TypeError(f"Expected uint8 with {channels} channels: {pixels.dtype} {pixels.shape}.")
    return np.ascontiguousarray(pixels)


def sum_channels(pixels: np.ndarray) -> np.ndarray:
    """Returns int64 `[2, C]`: the sums of up to four channels' values, and of their squares."""
    pixels = _packed(pixels, 1, 2, 3, 4)
    totals = np.zeros((2, pixels.shape[-1]), np.int64)
    _sum_channels(pixels.ctypes.data, pixels.size, pixels.shape[-1], totals.ctypes.data)
    return totals


def shrink_to_grey(image: np.ndarray, side: int) -> np.ndarray:
    """Returns a grey or RGB image in grey and at `[side, side]`, as Pillow's box filter would."""
    image = _packed(image, 1, 3)
    height, width, channels = image.shape
    if min(height, width) < side:
        raise ValueError(f"Expected at least {side}x{side} pixels, found {height}x{width}.")
    means = np.empty((side, side), np.uint8)
    _shrink_to_grey(image.ctypes.data, height, width, channels, side, means.ctypes.data)
    return means


def without_opaque_alpha(pixels: np.ndarray) -> np.ndarray | None:
    """Returns RGBA pixels as RGB, or None if any of them is not opaque."""
    pixels = _packed(pixels, 4)
    colours = np.empty((*pixels.shape[:-1], 3), np.uint8)
    is_opaque = _drop_alpha(pixels.ctypes.data, pixels.size // 4, colours.ctypes.data)
    return colours if is_opaque else None
