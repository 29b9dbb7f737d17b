"""Finds similar images: their 8x8 sketches give candidates, and their pixels confirm them."""

from collections.abc import Iterator

import numpy as np
from PIL import Image
from scipy import fft, ndimage, spatial

from maskrecords.checks import vectors
from maskrecords.records.summaries import SKETCH_SIDE
from maskrecords.samples import no_data
from maskrecords.samples.sample import Sample

ORIENTATIONS = range(8)

# Sketches are scaled to length 1, unless they vary by so few levels that rounding would dominate.
_LEAST_LENGTH = 3.0 * SKETCH_SIDE
_RADIUS = 0.2
_NEIGHBOURS = 4
_FREQUENCIES = 4
_COORDINATES = _FREQUENCIES**2 - 1
# So few that their sketches stay in the processor's cache.
_PAIRS_AT_ONCE = 2_000

_THUMBNAIL_SIDE = 96
_LEAST_CORRELATION = 0.97
_LEAST_DETAIL_CORRELATION = 0.9


def oriented(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Returns one of the eight flips and quarter turns of `[..., H, W]`; 0 changes nothing."""
    turned = np.rot90(pixels, orientation % 4, axes=(-2, -1))
    return turned[..., ::-1] if orientation >= 4 else turned


def candidate_pairs(sketches: np.ndarray, splits: np.ndarray) -> Iterator[np.ndarray]:
    """Yields batches `[P, 3]`: two indices, and the orientation that matches second to first.

    Each image is paired with its few nearest neighbours in each split, so that the frames of a
    video cannot hide a copy elsewhere. Pairs across splits come first, then the most alike.

    Args:
        sketches: uint8 [N, 8, 8].
        splits: [N], a number for each image's split.
    """
    count = len(sketches)
    # There are several pairs for each image, so a pair is one integer: first * count + second.
    pairs = vectors.sorted_distinct(list(_neighbours(sketches, splits)))
    distances = np.empty(len(pairs), np.float32)
    orientations, is_within = np.empty(len(pairs), np.int8), np.empty(len(pairs), bool)
    for batch in vectors.batches(len(pairs), _PAIRS_AT_ONCE):
        first, second = np.divmod(pairs[batch], count)
        each = _distances(_levels(sketches[first]), _levels(sketches[second]))
        distances[batch], orientations[batch] = each.min(axis=0), each.argmin(axis=0)
        is_within[batch] = splits[first] == splits[second]
    for is_wanted in (~is_within, is_within):
        order = np.flatnonzero(is_wanted & (distances <= _RADIUS**2))
        order = order[np.argsort(distances[order], kind="stable")]
        for batch in vectors.batches(len(order)):
            places = order[batch]
            yield np.column_stack([*np.divmod(pairs[places], count), orientations[places]])


def _levels(sketches: np.ndarray) -> np.ndarray:
    levels = sketches.astype(np.float32)
    levels -= levels.mean(axis=(1, 2), keepdims=True)
    levels /= np.maximum(np.linalg.norm(levels, axis=(1, 2), keepdims=True), _LEAST_LENGTH)
    return levels


def _distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Returns `[8, P]`: the squared distance of each pair of levels in each orientation."""
    differences = (first - oriented(second, orientation) for orientation in ORIENTATIONS)
    return np.array([np.einsum("pij,pij->p", one, one) for one in differences])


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


def _neighbours(sketches: np.ndarray, splits: np.ndarray) -> Iterator[np.ndarray]:
    """Yields batches of the pairs whose coordinates are near. A pair may come twice."""
    members = [np.flatnonzero(splits == split) for split in np.unique(splits)]
    trees = [(indices, _tree(sketches, indices)) for indices in members]
    for own, own_tree in trees:
        for batch in vectors.batches(len(own)):
            # In a tree's order, each search reads much the same memory as the one before it.
            places = own_tree.indices[batch]
            for others, tree in trees:
                found, nearest = _nearest(tree, own_tree.data[places])
                first, second = own[places[found]], others[nearest]
                pairs = np.minimum(first, second) * len(sketches) + np.maximum(first, second)
                yield pairs[first != second]


def _tree(sketches: np.ndarray, indices: np.ndarray) -> spatial.KDTree:
    points = np.empty((len(indices), _COORDINATES))
    for batch in vectors.batches(len(indices)):
        points[batch] = _coordinates(_levels(sketches[indices[batch]]))
    return spatial.KDTree(points)


def _nearest(tree: spatial.KDTree, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the indices of points, and for each a near point of the tree."""
    # A tree cannot divide equal points, so a search for each of them would take quadratic time.
    is_new = vectors.starts_run(points)
    # A copy is far nearer than any other image, so a rough search finds it.
    _, nearest = tree.query(
        points[is_new], k=_NEIGHBOURS, eps=3, distance_upper_bound=4 * _RADIUS, workers=-1
    )
    nearest = nearest[np.cumsum(is_new) - 1]
    found, place = np.nonzero(nearest < tree.n)
    nearest = nearest[found, place]
    offsets = (points[found] - tree.data[nearest]).astype(np.float32)
    is_near = np.linalg.norm(offsets, axis=1) <= _RADIUS
    return found[is_near], nearest[is_near]


def thumbnail(sample: Sample) -> Image.Image:
    """Returns the sample's image without its padding: small, square and grey."""
    height, width = sample.geometry.content
    content = no_data.as_unsigned(sample.image[:height, :width], sample.no_data)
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
