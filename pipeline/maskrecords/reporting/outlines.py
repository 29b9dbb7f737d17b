"""Traces masks along the edges of their pixels, as paths that a page draws at any zoom."""

from collections.abc import Sequence

import numpy as np

from maskrecords.checks import vectors
from maskrecords.samples import runs
from maskrecords.samples.runs import Runs


def svg_paths(masks: Sequence[Runs]) -> list[str]:
    """Returns a path for each mask that the even-odd rule fills back exactly.

    A run has four corners, and those that two runs share cancel out. Along a row, what is left
    pairs up into horizontal edges, and along a column into vertical ones.
    """
    owners, ys, xs = _corners(masks)
    pairs = np.lexsort([ys, xs, owners]).reshape(-1, 2)
    in_column = np.empty(len(owners), np.int64)
    in_column[pairs] = pairs[:, ::-1]
    partners, rows, columns = in_column.tolist(), ys.tolist(), xs.tolist()
    paths: list[list[str]] = [[] for _ in masks]
    is_taken = [False] * len(owners)
    for first, owner in enumerate(owners.tolist()):
        if is_taken[first]:
            continue
        corner, steps = first, paths[owner]
        steps.append(f"M{columns[first]} {rows[first]}")
        while not is_taken[corner]:
            across = corner ^ 1
            is_taken[corner] = is_taken[across] = True
            following = partners[across]
            steps.append(f"h{columns[across] - columns[corner]}v{rows[following] - rows[across]}")
            corner = following
        steps.append("z")
    return ["".join(steps) for steps in paths]


def _corners(masks: Sequence[Runs]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the mask, the y and the x of each corner, sorted by those."""
    joined, counts = runs.join(masks)
    owners = np.repeat(np.arange(len(masks)), counts)
    rows, starts, stops = joined.T
    points = np.concatenate(
        [np.column_stack([owners, y, x]) for y in (rows, rows + 1) for x in (starts, stops)]
    )
    points = points[np.lexsort(points.T[::-1])]
    is_first = vectors.starts_run(points)
    owners, ys, xs = points[is_first & np.roll(is_first, -1)].T
    return owners, ys, xs


def inner_point(mask: Runs) -> tuple[float, float]:
    """Returns the (y, x) of a place that lies on the mask, far from its edges if that can be."""
    rows, starts, stops = mask.T
    room = (stops - starts) * np.sqrt((rows - rows[0] + 1.0) * (rows[-1] - rows + 1.0))
    row, start, stop = mask[room.argmax()].tolist()
    return row + 0.5, (start + stop) / 2
