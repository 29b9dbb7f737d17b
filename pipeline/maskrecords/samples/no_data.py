"""The pixels of an image that hold no measurement. `ops.no_data` has the same rule as graph ops."""

import numpy as np


def is_ordinary(value: float) -> bool:
    """Whether one channel of a real pixel could well have this value, as it could 0 or 255."""
    return 0 <= value <= 65535


def find(pixels: np.ndarray, value: float | None) -> np.ndarray | None:
    """Returns which of `[..., C]` pixels are missing, or None if none is.

    A pixel is missing if any channel is NaN, infinite or the no-data `value`. If that value is an
    ordinary one, all channels must have it.
    """
    found = [~np.isfinite(pixels).all(axis=-1)] if pixels.dtype.kind == "f" else []
    if value is not None:
        found.append((np.all if is_ordinary(value) else np.any)(pixels == value, axis=-1))
    missing = np.logical_or.reduce(found) if found else None
    return missing if missing is not None and missing.any() else None


def measured(pixels: np.ndarray, value: float | None) -> np.ndarray:
    """Returns `[N, C]`, the pixels that are not missing."""
    return without(pixels, find(pixels, value))


def without(pixels: np.ndarray, missing: np.ndarray | None) -> np.ndarray:
    """Does the same, given what `find` has found."""
    return pixels.reshape(-1, pixels.shape[-1]) if missing is None else pixels[~missing]


def as_unsigned(pixels: np.ndarray, value: float | None) -> np.ndarray:
    """Returns uint8 or uint16 values by which to compare pictures."""
    return pixels if pixels.dtype.kind == "u" and value is None else as_eight_bits(pixels, value)


def as_eight_bits(pixels: np.ndarray, value: float | None) -> np.ndarray:
    """Stretches the values in use, which are often a small part of a type's, over 0 to 255."""
    if pixels.dtype == np.uint8:
        return pixels
    missing = find(pixels, value)
    if not len(known := without(pixels, missing)):
        return np.zeros(pixels.shape, np.uint8)
    low, high = np.quantile(known, [0, 0.999], method="higher").tolist()
    if missing is not None:
        pixels = np.where(missing[..., None], low, pixels)
    scaled = (pixels.astype(np.float32) - low) * (255 / (high - low or 1))
    return scaled.clip(0, 255).astype(np.uint8)
