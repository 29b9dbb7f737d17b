"""Turns polygons, boxes and run-length codes into runs, without making a dense mask."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from maskrecords.native.run_lengths import expand_counts, runs_along_rows
from maskrecords.samples import runs
from maskrecords.samples.geometry import Shape
from maskrecords.samples.runs import Runs

# pycocotools walks the whole outline, so points further out than this are cut off first.
_MOST_OVERHANG = 100_000
# It takes 80 bytes for each pixel of an outline, and crashes if it cannot have them.
MOST_OUTLINE = 5_000_000
_TIE = 1e-8  # More than the rounding error in a coordinate.


def from_row_major(starts: np.ndarray, stops: np.ndarray, shape: Shape) -> Runs:
    """Returns the runs of stretches of pixels that are numbered along the rows, from 0."""
    kept, width = stops > starts, shape[1]
    starts, stops = starts[kept], stops[kept]
    first = starts // width
    counts = (stops - 1) // width - first + 1
    source = np.repeat(np.arange(len(starts)), counts)
    rows = runs.ranges(first, counts)
    edges = np.stack([starts[source], stops[source]], axis=1) - rows[:, None] * width
    return runs.union([np.column_stack([rows, edges.clip(0, width)])])


def from_column_major(starts: np.ndarray, stops: np.ndarray, shape: Shape) -> Runs:
    """Returns the runs of stretches that are numbered down the columns, and do not overlap."""
    return runs_along_rows(np.sort(np.concatenate([starts, stops])), shape[0])


def from_counts(counts: np.ndarray, shape: Shape) -> Runs:
    """Reads COCO's alternating lengths of 0s and 1s. Raises ValueError if they do not fit."""
    pixels = shape[0] * shape[1]
    # Each length is checked first, since the sum of huge ones could wrap around.
    if len(odd := counts[(counts < 0) | (counts > 2**31)]):
        raise ValueError(f"the run length {odd[0]:,}")
    edges = np.cumsum(counts, dtype=np.int64)
    total = int(edges[-1]) if len(edges) else 0
    # Some tools leave out the last 0s. Lengths that end with 0s must fill the image.
    if total > pixels or (total < pixels and len(counts) % 2):
        raise ValueError(f"run lengths that add up to {total:,}")
    return runs_along_rows(edges[: len(edges) // 2 * 2], shape[0])


def from_polygon(points: np.ndarray, shape: Shape) -> Runs:
    """Fills a polygon, given as x, y, x, y, ... in pixels, exactly as pycocotools does."""
    from pycocotools import mask as coco

    if len(points) < 6:
        return runs.NO_RUNS
    code = coco.frPyObjects([points.tolist()], *shape)[0]
    return from_counts(expand_counts(code["counts"]), shape)


def outline_length(points: np.ndarray) -> float:
    """Returns how many pixels the outline through `[N, 2]` points crosses."""
    return float(np.maximum(*np.abs(points - np.concatenate([points[-1:], points[:-1]])).T).sum())


def from_rings(rings: Sequence[np.ndarray], shape: Shape) -> Runs:
    """Returns the pixels whose centres lie inside an odd number of `[N, 2]` outlines.

    A centre on an outline belongs to what lies left of it or above it, as in ImageJ.
    """
    starts = np.concatenate(rings)
    ends = np.concatenate([np.roll(ring, -1, axis=0) for ring in rings])
    limits = np.floor(np.sort([starts[:, 1], ends[:, 1]], axis=0) + 0.5)
    tops, bottoms = limits.clip(0, shape[0]).astype(np.int64)
    rows = runs.ranges(tops, bottoms - tops)
    (x, y), (across, down) = (
        np.repeat(a, bottoms - tops, axis=0).T for a in (starts, ends - starts)
    )
    crossings = np.floor(x + (rows + 0.5 - y) * across / down + 0.5 + _TIE).clip(0, shape[1])
    pairs = np.sort(rows << 32 | crossings.astype(np.int64)).reshape(-1, 2)
    found = np.column_stack([pairs[:, 0] >> 32, pairs & 0xFFFFFFFF])
    return runs.union([found[found[:, 2] > found[:, 1]]])


def from_ellipse(
    centre: Sequence[float], radii: Sequence[float], degrees: float, shape: Shape
) -> Runs:
    """Returns the pixels whose centres lie in an ellipse that is turned clockwise."""
    if min(radii) <= 0:
        return runs.NO_RUNS
    # A point p is inside if |axes @ p| <= 1, which for each row is a quadratic in x.
    axes = turned(np.eye(2), (0, 0), degrees) / np.reshape(radii, (2, 1))
    (xx, xy), (_, yy) = axes.T @ axes
    down = np.arange(shape[0]) + 0.5 - centre[1]
    room = (xy * down) ** 2 - xx * (yy * down**2 - 1)
    rows = np.flatnonzero(room >= 0)
    middle, reach = centre[0] - xy * down[rows] / xx, np.sqrt(room[rows]) / xx + _TIE
    edges = np.column_stack([np.ceil(middle - reach - 0.5), np.floor(middle + reach + 0.5)])
    found = np.column_stack([rows, edges.clip(0, shape[1])]).astype(np.int32)
    return found[found[:, 2] > found[:, 1]]


def turned(points: np.ndarray, pivot: ArrayLike, degrees: float) -> np.ndarray:
    """Turns `[N, 2]` points clockwise, as seen in an image, whose y runs down."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return (points - np.asarray(pivot)) @ np.array([[cos, sin], [-sin, cos]]) + np.asarray(pivot)


def corners_of(box: Sequence[float], degrees: float = 0) -> np.ndarray:
    """Returns the four corners of (left, top, right, bottom), turned about its centre."""
    left, top, right, bottom = box
    corners = np.array([[left, top], [right, top], [right, bottom], [left, bottom]], float)
    return turned(corners, corners.mean(axis=0), degrees) if degrees else corners


def upright_box(corners: np.ndarray) -> list[float] | None:
    """Returns (left, top, right, bottom), unless the rectangle with these corners is slanted."""
    if np.abs(corners[1] - corners[0]).min() > _TIE * max(1, np.abs(corners).max()):
        return None
    return [*corners.min(axis=0).round(6).tolist(), *corners.max(axis=0).round(6).tolist()]


def clipped(points: np.ndarray, shape: Shape) -> np.ndarray:
    """Cuts off what lies absurdly far outside the frame from a polygon's `[N, 2]` points."""
    reach = max(shape) + _MOST_OVERHANG
    if np.abs(points).max(initial=0) <= reach:
        return points
    for axis, sign in ((0, 1), (0, -1), (1, 1), (1, -1)):
        kept = []
        for before, point in zip(np.roll(points, 1, axis=0), points, strict=True):
            over_before, over = sign * before[axis] - reach, sign * point[axis] - reach
            if (over_before > 0) != (over > 0):
                kept.append(before + (point - before) * (over_before / (over_before - over)))
            if over <= 0:
                kept.append(point)
        points = np.array(kept).reshape(-1, 2)
    return points.clip(-reach, reach)


def from_corners(left: float, top: float, right: float, bottom: float, shape: Shape) -> Runs:
    """Returns a box to the nearest pixel edges. One with any extent keeps at least a pixel."""
    edges = []
    for start, stop, size in ((top, bottom, shape[0]), (left, right, shape[1])):
        start, stop = max(start, 0), min(stop, size)
        if not start < stop:
            return runs.NO_RUNS
        first = min(int(start + 0.5), size - 1)
        edges.append((first, max(int(stop + 0.5), first + 1)))
    return runs.from_box(edges[0][0], edges[1][0], edges[0][1], edges[1][1])
