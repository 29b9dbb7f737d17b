"""Finds similar images: their 8x8 sketches give candidates, and their pixels confirm them."""

from collections.abc import Sequence

import numpy as np
from PIL import Image
from scipy import fft, ndimage, spatial

from maskrecords.records.summaries import SKETCH_SIDE
from maskrecords.samples.sample import Sample

ORIENTATIONS = range(8)

# Sketches are scaled to length 1, unless they vary by so few levels that rounding would dominate.
_LEAST_LENGTH = 3.0 * SKETCH_SIDE
_RADIUS = 0.2
_NEIGHBOURS = 4
_FREQUENCIES = 4
_PAIRS_AT_ONCE = 50_000

_THUMBNAIL_SIDE = 96
_LEAST_CORRELATION = 0.97
_LEAST_DETAIL_CORRELATION = 0.9


def oriented(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Returns one of the eight flips and quarter turns of `[..., H, W]`; 0 changes nothing."""
    turned = np.rot90(pixels, orientation % 4, axes=(-2, -1))
    return turned[..., ::-1] if orientation >= 4 else turned


def candidate_pairs(sketches: Sequence[str], splits: np.ndarray) -> np.ndarray:
    """Returns `[P, 3]`: two indices, and the orientation that makes the second like the first.

    Each image is paired with its few nearest neighbours in each split, so that the frames of a
    video cannot hide a copy elsewhere. Pairs across splits come first, then the most alike.
    """
    levels = np.frombuffer(bytes.fromhex("".join(sketches)), np.uint8).astype(np.float32)
    levels = levels.reshape(-1, SKETCH_SIDE, SKETCH_SIDE)
    levels -= levels.mean(axis=(1, 2), keepdims=True)
    levels /= np.maximum(np.linalg.norm(levels, axis=(1, 2), keepdims=True), _LEAST_LENGTH)

    pairs = _neighbours(_coordinates(levels), splits)
    distances = np.empty((len(pairs), len(ORIENTATIONS)), np.float32)
    for start in range(0, len(pairs), _PAIRS_AT_ONCE):
        part = slice(start, start + _PAIRS_AT_ONCE)
        first, second = levels[pairs[part, 0]], levels[pairs[part, 1]]
        for orientation in ORIENTATIONS:
            difference = first - oriented(second, orientation)
            distances[part, orientation] = np.einsum("pij,pij->p", difference, difference)
    least = distances.min(axis=1)
    order = np.lexsort([least, splits[pairs[:, 0]] == splits[pairs[:, 1]]])
    return np.column_stack([pairs, distances.argmin(axis=1)])[order[least[order] <= _RADIUS**2]]


def _coordinates(levels: np.ndarray) -> np.ndarray:
    """Returns coordinates that flips and turns do not change, and that never overstate distance.

    A flip changes only the signs of cosine coefficients, and a turn also transposes them.
    """
    sizes = np.abs(fft.dctn(levels, axes=(1, 2), norm="ortho"))
    rows, columns = np.triu_indices(_FREQUENCIES, 1)
    upper, lower = sizes[:, rows, columns], sizes[:, columns, rows]
    diagonal = np.arange(1, _FREQUENCIES)
    parts = [np.maximum(upper, lower), np.minimum(upper, lower), sizes[:, diagonal, diagonal]]
    return np.hstack(parts)


def _neighbours(points: np.ndarray, splits: np.ndarray) -> np.ndarray:
    found = [np.empty(0, np.int64)]
    for split in np.unique(splits):
        members = np.flatnonzero(splits == split)
        # A copy is far nearer than any other image, so a rough search finds it, in log time.
        _, nearest = spatial.KDTree(points[members]).query(
            points, k=_NEIGHBOURS, eps=3, distance_upper_bound=4 * _RADIUS
        )
        first, place = np.nonzero(nearest < len(members))
        second = members[nearest[first, place]]
        is_near = np.linalg.norm(points[first] - points[second], axis=1) <= _RADIUS
        first, second = (side[is_near & (first != second)] for side in (first, second))
        found.append(np.minimum(first, second) * len(points) + np.maximum(first, second))
    return np.column_stack(np.divmod(np.unique(np.concatenate(found)), len(points)))


def thumbnail(sample: Sample) -> Image.Image:
    """Returns the sample's image without its padding: small, square and grey."""
    height, width = sample.geometry.content
    content = sample.image[:height, :width]
    if content.shape[2] >= 3:
        # The weights of JPEG's brightness, which it keeps far better than colour.
        grey = content[..., :3] @ np.array([0.299, 0.587, 0.114], np.float32)
    else:
        grey = content[..., 0].astype(np.float32)
    side = min(_THUMBNAIL_SIDE, height, width)
    return Image.fromarray(grey).resize((side, side), Image.Resampling.BILINEAR)


def is_near_copy(first: Image.Image, second: Image.Image, orientation: int) -> bool:
    """Whether two thumbnails agree, in their fine detail too, up to brightness and contrast."""
    size = min(first.size, second.size)
    one, other = (np.asarray(i.resize(size, Image.Resampling.BILINEAR)) for i in (first, second))
    other = oriented(other, orientation)
    if _correlation(one, other) < _LEAST_CORRELATION:
        return False
    details = (pixels - ndimage.uniform_filter(pixels, 5) for pixels in (one, other))
    return _correlation(*details) >= _LEAST_DETAIL_CORRELATION


def _correlation(one: np.ndarray, other: np.ndarray) -> float:
    one, other = one - one.mean(), other - other.mean()
    scale = float(np.linalg.norm(one) * np.linalg.norm(other))
    return float(np.vdot(one, other)) / scale if scale else 0.0
