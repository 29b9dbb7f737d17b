"""Traces masks as polygons, for the readers that fill them in either of two ways."""

from collections.abc import Iterator

import numpy as np

from maskrecords.samples import runs
from maskrecords.samples.runs import Runs

_QUARTERS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 4


def polygons(mask: Runs) -> list[np.ndarray]:
    """Returns `[N, 2]` points (x, y) for each connected piece, with its holes joined to it.

    They follow the edges of the pixels, so that pycocotools fills them back exactly.
    """
    return [np.add(joined(_rings(piece)), corner) for piece, corner in _pieces(mask)]


def inner_polygons(mask: Runs) -> list[np.ndarray]:
    """Does the same through the centres of the outermost pixels, which Pillow counts as inside."""
    found = []
    for piece, corner in _pieces(mask):
        points = joined([_through_pixels(ring, piece) for ring in _rings(piece)]) + 0.5
        if np.linalg.matrix_rank(points - points[0]) < 2:
            # A dot or a straight line has no area, unless it is widened within its pixels.
            points = points[np.lexsort(points.T)[[0, 0, -1, -1]]] + _QUARTERS
        found.append(points + corner)
    return found


def _pieces(mask: Runs) -> Iterator[tuple[np.ndarray, tuple[int, int]]]:
    """Yields each connected piece as a dense mask, with the (x, y) of its corner."""
    from scipy import ndimage

    top, left, bottom, right = runs.measure([mask])[1][0].tolist()
    inside = runs.to_mask(mask - (top, left, left), (bottom - top, right - left))
    pieces = ndimage.label(inside, np.ones((3, 3)))[0]
    for number, (ys, xs) in enumerate(ndimage.find_objects(pieces), 1):
        yield pieces[ys, xs] == number, (left + xs.start, top + ys.start)


def _through_pixels(ring: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Returns the (x, y) of the mask's pixels along a ring of corners, where their path turns."""
    ends = np.roll(ring, -1, axis=0)
    along = np.sign(ends - ring)
    across = along[:, ::-1] * (1, -1)
    x, y = (ring + (along + across - 1) // 2).T
    across = np.where(np.pad(mask, 1)[y + 1, x + 1, None], across, -across)
    pairs = ring + (along + across - 1) // 2, ends + (across - along - 1) // 2
    pixels = np.stack(pairs, axis=1).reshape(-1, 2)
    moves = (pixels != np.roll(pixels, 1, axis=0)).any(axis=1)
    if not moves.any():
        return pixels[:1]
    pixels = pixels[moves]
    steps = np.sign(pixels - np.roll(pixels, 1, axis=0))
    return pixels[(steps != np.roll(steps, -1, axis=0)).any(axis=1)]


def joined(rings: list[np.ndarray]) -> np.ndarray:
    """Makes one outline of several, by a path of no width from the longest to each other one."""
    if len(rings) == 1:
        return rings[0]
    from scipy.spatial import KDTree

    main, *others = sorted(rings, key=len, reverse=True)
    tree, places, detours = KDTree(main), [], []
    for ring in others:
        distances, nearest = tree.query(ring)
        start = int(distances.argmin())
        detours.append(np.vstack([main[nearest[start]], ring[start:], ring[: start + 1]]))
        places.append(nearest[start])
    return np.insert(main, np.repeat(places, list(map(len, detours))), np.vstack(detours), axis=0)


def _rings(mask: np.ndarray) -> list[np.ndarray]:
    """Returns the corners of each outline of a dense mask.

    Along a row, the corners pair up into horizontal edges, and along a column into vertical ones.
    Where two pixels touch only at a point, that point is two corners.
    """
    padded = np.pad(mask, 1)
    a, b, c, d = padded[:-1, :-1], padded[:-1, 1:], padded[1:, :-1], padded[1:, 1:]
    counts = (a ^ b ^ c ^ d) + np.uint8(2) * ((a == d) & (b == c) & (a != b))
    rows, columns = np.nonzero(counts)
    corners = np.repeat(np.column_stack([columns, rows]), counts[rows, columns], axis=0)
    pairs = np.argsort(corners[:, 0], kind="stable").reshape(-1, 2)
    in_column = np.empty(len(corners), np.int64)
    in_column[pairs] = pairs[:, ::-1]
    partners, is_taken, rings = in_column.tolist(), [False] * len(corners), []
    for corner in range(len(corners)):
        ring = []
        while not is_taken[corner]:
            ring += [corner, corner ^ 1]
            is_taken[corner] = is_taken[corner ^ 1] = True
            corner = partners[corner ^ 1]
        if ring:
            rings.append(corners[ring])
    return rings
