"""What masks have to do with one another: cutting one by another, and moving many as one map.

All rectangles here are lines: one pixel high, and not empty.
"""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from maskrecords.ops.hashing import mix
from maskrecords.ops.rectangles import Rectangles, owners_of, ranges


def divide(
    lines: Rectangles, cover: Rectangles, shape: Sequence[Any]
) -> tuple[Rectangles, Rectangles]:
    """Returns the parts of the lines under `cover`, and the others. `shape` is `[B, H, W]`."""
    starts, stops = (tf.sort(edge) for edge in cover.spans(cover.frame, shape))
    # Sorted apart, the stops and the starts that follow them bound the gaps.
    gap_starts = tf.pad(stops, [[1, 0]], constant_values=-1)
    gap_stops = tf.pad(starts, [[0, 1]], constant_values=tf.int64.max // 2)
    gaps = tf.where(gap_stops > gap_starts)[:, 0]
    gap_starts, gap_stops = tf.gather(gap_starts, gaps), tf.gather(gap_stops, gaps)
    return (
        _within(lines, gap_stops[:-1], gap_starts[1:], shape),
        _within(lines, gap_starts, gap_stops, shape),
    )


def _within(
    lines: Rectangles, starts: tf.Tensor, stops: tf.Tensor, shape: Sequence[Any]
) -> Rectangles:
    """Returns the parts of the lines inside sorted, separate spans of the flattened frames."""
    begins, ends = lines.spans(lines.frame, shape)
    firsts, lasts = _search(stops, begins, "right"), _search(starts, ends)
    line, span = owners_of(lasts - firsts), ranges(firsts, lasts)
    parts, row_starts = lines.take(line), tf.gather(begins - lines.left, line)
    return parts._replace(
        left=tf.maximum(parts.left, tf.gather(starts, span) - row_starts),
        right=tf.minimum(parts.right, tf.gather(stops, span) - row_starts),
    )


def follow(
    lines: Rectangles, shape: Sequence[Any], move: Callable[[tf.Tensor], tf.Tensor]
) -> Rectangles:
    """Moves masks as `move` moves int32 maps of the shape `[B, H, W]`. It must fill with 0."""
    _, height, width = shape
    regions, owners, members = _regions(lines, shape)
    moved = tf.reshape(move(tf.reshape(regions, shape)), [-1, width])

    is_first = moved != tf.pad(moved[:, :-1], [[0, 0], [1, 0]], constant_values=-1)
    begins = tf.where(tf.reshape(is_first, [-1]))[:, 0]
    lengths = tf.concat([begins[1:], [tf.size(moved, tf.int64)]], 0) - begins
    found = tf.gather(tf.reshape(moved, [-1]), begins)
    order = tf.argsort(found)
    firsts, lasts = (_search(tf.gather(found, order), members, side) for side in ("left", "right"))
    runs = tf.gather(order, ranges(firsts, lasts))
    rows, left = tf.gather(begins, runs) // width, tf.gather(begins, runs) % width
    owner, top = tf.gather(owners, owners_of(lasts - firsts)), rows % height
    return Rectangles(rows // height, owner, top, left, top + 1, left + tf.gather(lengths, runs))


def _regions(lines: Rectangles, shape: Sequence[Any]) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Numbers the regions in which the same masks overlap, so that one map can stand for them all.

    Returns int32 `[frames * H * W]` with 0 for no mask, and a pair of mask and region for each
    region of each mask, sorted by mask.
    """
    size = shape[0] * shape[1] * shape[2]
    starts, stops = lines.spans(lines.frame, shape)
    edges = tf.unique(tf.sort(tf.concat([tf.stack([0 * size, size]), starts, stops], 0))).y
    firsts, lasts = _search(edges, starts), _search(edges, stops)
    spans, owners = ranges(firsts, lasts), tf.gather(lines.owner, owners_of(lasts - firsts))
    # A set of masks is told by the sum of a hash of each. Two sets agree once in 2**64 times.
    marks = mix(tf.cast(owners + 1, tf.uint64))
    sums = tf.bitcast(tf.math.unsorted_segment_sum(marks, spans, tf.size(edges) - 1), tf.int64)
    numbers = tf.unique(tf.pad(sums, [[1, 0]])).idx
    steps = tf.math.unsorted_segment_sum(numbers[1:] - numbers[:-1], edges[:-1], size)
    count = tf.size(numbers, tf.int64)
    pairs = tf.unique(owners * count + tf.cast(tf.gather(numbers[1:], spans), tf.int64)).y
    return tf.cumsum(steps), pairs // count, tf.cast(pairs % count, tf.int32)


def _search(ordered: tf.Tensor, values: tf.Tensor, side: str = "left") -> tf.Tensor:
    return tf.searchsorted(ordered, values, side, tf.int64)
