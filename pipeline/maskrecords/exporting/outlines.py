"""Traces masks along the edges of their pixels, so that pycocotools fills them back exactly."""

import numpy as np

from maskrecords.samples import runs
from maskrecords.samples.runs import Runs


def polygons(mask: Runs) -> list[np.ndarray]:
    """Returns `[N, 2]` points (x, y) for each connected piece, with its holes joined to it."""
    from scipy import ndimage

    top, left, bottom, right = runs.measure([mask])[1][0].tolist()
    inside = runs.to_mask(mask - (top, left, left), (bottom - top, right - left))
    pieces = ndimage.label(inside, np.ones((3, 3)))[0]
    return [
        np.add(joined(_rings(pieces[ys, xs] == number)), (left + xs.start, top + ys.start))
        for number, (ys, xs) in enumerate(ndimage.find_objects(pieces), 1)
    ]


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
