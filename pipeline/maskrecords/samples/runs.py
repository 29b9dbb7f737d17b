"""Masks as runs: int32 `[R, 3]` arrays of (row, start, stop), the pixels `mask[row, start:stop]`.

Runs are sorted by row, then start. None is empty, and no two touch or overlap, so equal masks
have equal runs.
"""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from maskrecords.samples.geometry import Geometry, Shape

Runs = NDArray[np.int32]

NO_RUNS: Runs = np.empty((0, 3), np.int32)


def _runs(rows: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> Runs:
    runs = np.empty((len(rows), 3), np.int32)
    runs[:, 0], runs[:, 1], runs[:, 2] = rows, starts, stops
    return runs


def from_values(values: np.ndarray) -> tuple[Runs, np.ndarray]:
    """Returns the stretches of equal, non-zero values in an `[H, W]` array, and each one's value.

    Stretches of different values may touch.
    """
    width = values.shape[1]
    flat = values.reshape(-1)
    begins = np.ones(flat.size + 1, bool)
    np.not_equal(flat[1:], flat[:-1], out=begins[1:-1])
    begins[::width] = True
    edges = np.flatnonzero(begins)
    found = flat[edges[:-1]]
    kept = np.flatnonzero(found)
    rows, starts = np.divmod(edges[kept], width)
    return _runs(rows, starts, edges[kept + 1] - rows * width), found[kept]


def from_mask(mask: np.ndarray) -> Runs:
    """Returns the runs of the non-zero pixels of an `[H, W]` array."""
    return from_values(np.asarray(mask, bool))[0]


def from_box(top: int, left: int, bottom: int, right: int) -> Runs:
    """Returns the runs of `mask[top:bottom, left:right]`."""
    rows = np.arange(top, bottom if right > left else top)
    return _runs(rows, np.full_like(rows, left), np.full_like(rows, right))


def to_mask(runs: Runs, shape: Shape) -> NDArray[np.bool_]:
    """Returns the dense `[H, W]` mask."""
    edges = runs[:, :1].astype(np.int64) * shape[1] + runs[:, 1:]
    lengths = np.diff(edges.reshape(-1), prepend=0, append=shape[0] * shape[1])
    return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths).reshape(shape)


def ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Returns `range(start, start + count)` for each pair, one after the other."""
    return np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())


def flat_indices(runs: Runs, width: int) -> np.ndarray:
    """Returns the index of each pixel in the flattened image."""
    rows, starts, stops = runs.astype(np.int64).T
    return ranges(rows * width + starts, stops - starts)


def area(runs: Runs) -> int:
    return int((runs[:, 2] - runs[:, 1]).sum())


def at_border(runs: Runs, shape: Shape) -> np.ndarray:
    """Returns how many pixels of each run lie in the frame's first or last row or column."""
    rows, starts, stops = runs.T
    at_sides = (starts == 0).astype(np.int64) + (stops == shape[1])
    return np.where((rows == 0) | (rows == shape[0] - 1), stops - starts, at_sides)


def join(masks: Sequence[Runs]) -> tuple[Runs, np.ndarray]:
    """Returns the runs of several masks in one array, and how many belong to each."""
    return np.concatenate([NO_RUNS, *masks]), np.fromiter(map(len, masks), np.int64, len(masks))


def split(runs: Runs, counts: Sequence[int] | np.ndarray) -> list[Runs]:
    """The inverse of `join`."""
    edges = [0, *np.cumsum(counts, dtype=np.int64).tolist()]
    return [runs[begin:end] for begin, end in itertools.pairwise(edges)]


def measure(masks: Sequence[Runs]) -> tuple[np.ndarray, np.ndarray]:
    """Returns areas `[N]` and boxes `[N, 4]` (top, left, bottom, right) of non-empty masks."""
    runs, counts = join(masks)
    boxes = np.empty((len(masks), 4), np.int64)
    if not masks:
        return counts, boxes
    firsts = np.cumsum(counts) - counts
    boxes[:, 0] = runs[firsts, 0]
    boxes[:, 1] = np.minimum.reduceat(runs[:, 1], firsts)
    boxes[:, 2] = runs[firsts + counts - 1, 0] + 1
    boxes[:, 3] = np.maximum.reduceat(runs[:, 2], firsts)
    return np.add.reduceat(runs[:, 2] - runs[:, 1], firsts, dtype=np.int64), boxes


def union(masks: Sequence[Runs]) -> Runs:
    """Returns the pixels that are in any mask. The runs given may touch and be in any order."""
    runs = np.concatenate([NO_RUNS, *masks]).astype(np.int64)
    return _runs(*_merge(runs[:, 0], runs[:, 1], runs[:, 2]))


def complement(runs: Runs, shape: Shape) -> Runs:
    """Returns the pixels of a frame that sorted, non-overlapping runs leave out."""
    height, width = shape
    stride = width + 1
    edges = runs[:, :1].astype(np.int64) * stride + runs[:, 1:]
    frame = np.arange(height)[:, None] * stride + [0, width]
    starts, stops = np.sort(np.concatenate([edges, frame]), axis=None).reshape(-1, 2).T
    kept = stops > starts
    return _runs(starts[kept] // stride, starts[kept] % stride, stops[kept] % stride)


def _merge(
    lines: np.ndarray, starts: np.ndarray, stops: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sorts int64 intervals, and joins those of one line that touch or overlap."""
    if not len(lines):
        return lines, starts, stops
    begins = lines << 32 | starts
    order = np.argsort(begins, kind="stable")
    begins = begins[order]
    reach = np.maximum.accumulate((lines << 32 | stops)[order])
    breaks = np.ones(len(begins) + 1, bool)
    np.greater(begins[1:], reach[:-1], out=breaks[1:-1])
    begins, ends = begins[breaks[:-1]], reach[breaks[1:]]
    return begins >> 32, begins & 0xFFFFFFFF, ends & 0xFFFFFFFF


def transform(masks: Sequence[Runs], geometry: Geometry) -> list[Runs]:
    """Scales and crops masks without making them dense. A mask may come back empty."""
    if geometry.is_identity:
        return list(masks)
    runs, counts = join(masks)
    rows, starts, stops = runs.T
    row_edges, column_edges = geometry.edges(0), geometry.edges(1)
    tops, starts, stops = row_edges[rows], column_edges[starts], column_edges[stops]
    copies = np.where(stops > starts, row_edges[rows + 1] - tops, 0)

    height = geometry.size[0]
    first_lines = np.repeat(np.arange(len(masks)) * height, counts) + tops
    source = np.repeat(np.arange(len(runs)), copies)
    lines, starts, stops = _merge(ranges(first_lines, copies), starts[source], stops[source])
    owners, rows = np.divmod(lines, height)
    return split(_runs(rows, starts, stops), np.bincount(owners, minlength=len(masks)))


def by_value(found: Runs, values: np.ndarray) -> dict[int, Runs]:
    """Returns the runs of each value, in rising order of value."""
    distinct, counts = np.unique(values, return_counts=True)
    pieces = split(found[np.argsort(values, kind="stable")], counts)
    return dict(zip(distinct.tolist(), pieces, strict=True))


def without(area: Runs, removed: Runs, shape: Shape) -> Runs:
    """Returns the pixels of `area` that are not in `removed`."""
    return complement(union([complement(area, shape), removed]), shape)


def placed(found: Runs, top: int, left: int, shape: Shape) -> Runs:
    """Moves a small mask's corner to a place in a frame, and drops what then lies outside."""
    moved = found + np.array([top, left, left], np.int64)
    moved[:, 1:] = moved[:, 1:].clip(0, shape[1])
    return union(
        [moved[(moved[:, 0] >= 0) & (moved[:, 0] < shape[0]) & (moved[:, 2] > moved[:, 1])]]
    )
