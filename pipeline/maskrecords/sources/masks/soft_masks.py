"""Binary masks that JPEG or antialiasing has given more than two values."""

import dataclasses

import numpy as np

from maskrecords.decoding.label_images import LabelImage
from maskrecords.samples import runs
from maskrecords.sources.masks.meaning import colours_of

_HALF = 128
_NOISE = 48
_BAND_PIXELS = 12


def _channels(mask: LabelImage) -> np.ndarray:
    """Returns `[R, 3]`, the red, green and blue of each run."""
    return colours_of(mask, mask.values)[:, None] >> [16, 8, 0] & 255


def _levels(mask: LabelImage) -> np.ndarray:
    return _channels(mask).max(axis=1) if mask.is_colour else mask.values


def is_soft(mask: LabelImage, *, is_binary: bool = False) -> bool:
    """Whether a mask is one bright shade on black, with other values only along edges.

    A map of ids or classes differs in having flat areas of those other values. Unless the mask
    `is_binary` for certain, the edges must also be a small part of it, which rules out photos.
    """
    levels = _levels(mask)
    if not len(levels):
        return False
    if mask.palette is not None and (_channels(mask) != levels[:, None]).any():
        return False
    distinct, peak = len(np.unique(levels)), int(levels.max())
    if not 192 <= peak <= 255 or (distinct < 3 and not mask.is_lossy):
        return False
    lengths = mask.runs[:, 2] - mask.runs[:, 1]
    if mask.is_colour:
        bright = levels >= _HALF
        hues = np.bincount((_channels(mask)[bright] >= _HALF) @ [4, 2, 1], lengths[bright])
        if hues.max() < 0.9 * hues.sum():
            return False
    margin = _NOISE if mask.is_lossy else 8 if distinct > 8 else 0
    between = (levels > margin) & (levels < peak - margin)
    edge, core = int(lengths[between].sum()), int(lengths[levels >= peak - margin].sum())
    if not is_binary and (edge > 10 * core or 2 * edge > mask.shape[0] * mask.shape[1]):
        return False
    if not mask.is_lossy and 2 * _touching(mask.runs)[between].sum() < between.sum():
        return False
    if not (is_binary or margin) and _are_bands(mask, between):
        return False
    wide = between & (lengths >= 3)
    return not wide.any() or _flat_pixels(mask, wide) <= (edge / 10 if margin else 0)


def _are_bands(mask: LabelImage, chosen: np.ndarray) -> bool:
    """Whether most levels of the chosen runs form long, unbroken lines, as thin classes do.

    Antialiasing scatters each of its levels in specks along an edge.
    """
    from scipy import ndimage

    areas = runs.by_value(mask.runs[chosen], _levels(mask)[chosen]).values()
    pieces = (ndimage.label(runs.to_mask(area, mask.shape), np.ones((3, 3)))[1] for area in areas)
    bands = sum(runs.area(a) >= _BAND_PIXELS * n for a, n in zip(areas, pieces, strict=True))
    return 2 * bands > len(areas)


def _touching(found: runs.Runs) -> np.ndarray:
    """Returns which runs touch another in their row."""
    joints = (found[1:, 0] == found[:-1, 0]) & (found[1:, 1] == found[:-1, 2])
    return np.append(joints, False) | np.append(False, joints)


def _flat_pixels(mask: LabelImage, chosen: np.ndarray) -> int:
    """Counts the pixels of the chosen runs that equal their four diagonal neighbours."""
    plane = paint(mask.runs[chosen], _levels(mask)[chosen].astype(np.uint8), mask.shape)
    centre = plane[1:-1, 1:-1]
    flat = centre > 0
    for corner in (plane[:-2, :-2], plane[:-2, 2:], plane[2:, :-2], plane[2:, 2:]):
        flat &= corner == centre
    return int(flat.sum())


def paint(found: runs.Runs, values: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Returns the `[H, W]` array that has these values on these runs, and zero elsewhere."""
    plane = np.zeros(shape, values.dtype)
    plane[runs.to_mask(found, shape)] = np.repeat(values, found[:, 2] - found[:, 1])
    return plane


def hardened(mask: LabelImage) -> LabelImage:
    """Returns the mask thresholded at half, to 0 and 255."""
    found = runs.union([mask.runs[_levels(mask) >= _HALF]])
    values = np.full(len(found), 255, np.uint8)
    return dataclasses.replace(
        mask, runs=found, values=values, palette=None, is_colour=False, is_lossy=False, white=None
    )


def is_lost(mask: LabelImage) -> bool:
    """Whether a lossy mask is too dim for any pixel to pass the threshold."""
    return mask.is_lossy and bool(_levels(mask).max(initial=0) < _HALF)


def is_dark(mask: LabelImage) -> bool:
    """Whether a lossy mask holds nothing but noise."""
    return bool(_levels(mask).max(initial=0) < _NOISE)
