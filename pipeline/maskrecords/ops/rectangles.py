"""Masks as rectangles, which stay rectangles when scaled, cropped, flipped or transposed.

A stored run is a rectangle one pixel high. All the work here grows with the number of runs or of
foreground pixels, never with instances x height x width.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow as tf

_VALUE_BITS = 27


def owners_of(counts: tf.Tensor) -> tf.Tensor:
    """Returns `[0, 0, 2]` for `[2, 0, 1]`, as `tf.repeat` does, but many times faster."""
    ends = tf.cumsum(counts)
    steps = tf.math.unsorted_segment_sum(tf.ones_like(ends), ends, tf.reduce_sum(counts) + 1)
    return tf.cumsum(steps)[:-1]


def ranges(starts: tf.Tensor, stops: tf.Tensor, step: int = 1) -> tf.Tensor:
    """Returns `range(start, stop, step)` for each pair, one after the other."""
    deltas = tf.constant(step, starts.dtype)
    return tf.raw_ops.RaggedRange(starts=starts, limits=stops, deltas=deltas).rt_dense_values


def _edges(index: tf.Tensor, size: tf.Tensor, out: tf.Tensor) -> tf.Tensor:
    """Returns the first of `out` indices that takes its value from source `index` or later."""
    return tf.truncatediv(2 * out * index + size - 1, 2 * size)


class Rectangles(NamedTuple):
    """The pixels `mask[top:bottom, left:right]` of several masks. Each field is int64 `[P]`.

    Rectangles are sorted by owner, may be empty, and never overlap within one mask. The arguments
    that describe a move are `[frames, 2]`, rows first.

    Attributes:
        frame: The image that the rectangle lies in.
        owner: The mask that it is part of.
    """

    frame: tf.Tensor
    owner: tf.Tensor
    top: tf.Tensor
    left: tf.Tensor
    bottom: tf.Tensor
    right: tf.Tensor

    @classmethod
    def from_runs(cls, data: tf.Tensor, counts: tf.Tensor | None = None) -> "Rectangles":
        """Reads each frame's stored runs, given how many each mask has; by default, one mask."""
        runs = tf.reshape(tf.io.decode_raw(tf.strings.reduce_join(data), tf.int32), [-1, 3])
        rows, starts, stops = tf.unstack(tf.cast(tf.transpose(runs), tf.int64))
        frame = owners_of(tf.cast(tf.strings.length(data) // 12, tf.int64))
        owner = frame if counts is None else owners_of(counts)
        return cls(frame, owner, rows, starts, rows + 1, stops)

    @property
    def areas(self) -> tf.Tensor:
        return (self.bottom - self.top) * (self.right - self.left)

    def _each(self, pairs: tf.Tensor) -> list[tf.Tensor]:
        return [tf.gather(column, self.frame) for column in tf.unstack(pairs, num=2, axis=1)]

    def take(self, indices: tf.Tensor) -> "Rectangles":
        return Rectangles(*(tf.gather(field, indices) for field in self))

    def where(self, is_kept: tf.Tensor) -> "Rectangles":
        return self.take(tf.where(is_kept)[:, 0])

    def of(self, is_wanted: tf.Tensor) -> "Rectangles":
        """Returns the rectangles of the masks that bool `[masks]` selects."""
        return self.where(tf.gather(is_wanted, self.owner))

    def scale(self, shapes: tf.Tensor, scaled: tf.Tensor) -> "Rectangles":
        """Resamples by the rule for masks."""
        (height, width), (rows, columns) = self._each(shapes), self._each(scaled)
        return self._replace(
            top=_edges(self.top, height, rows),
            left=_edges(self.left, width, columns),
            bottom=_edges(self.bottom, height, rows),
            right=_edges(self.right, width, columns),
        )

    def crop(self, origins: tf.Tensor, sizes: tf.Tensor) -> "Rectangles":
        """Returns the parts inside a window, relative to its corner."""
        (top, left), (height, width) = self._each(origins), self._each(sizes)
        return self._replace(
            top=tf.clip_by_value(self.top - top, 0, height),
            left=tf.clip_by_value(self.left - left, 0, width),
            bottom=tf.clip_by_value(self.bottom - top, 0, height),
            right=tf.clip_by_value(self.right - left, 0, width),
        )

    def flip(self, flips: tf.Tensor, sizes: tf.Tensor) -> "Rectangles":
        """Reverses the rows and the columns where bool `flips` says so."""
        (upside_down, mirrored), (height, width) = self._each(flips), self._each(sizes)
        return self._replace(
            top=tf.where(upside_down, height - self.bottom, self.top),
            left=tf.where(mirrored, width - self.right, self.left),
            bottom=tf.where(upside_down, height - self.top, self.bottom),
            right=tf.where(mirrored, width - self.left, self.right),
        )

    def transpose(self, is_transposed: tf.Tensor) -> "Rectangles":
        """Swaps rows and columns in the frames that bool `[frames]` selects."""
        swap = tf.gather(is_transposed, self.frame)
        return self._replace(
            top=tf.where(swap, self.left, self.top),
            left=tf.where(swap, self.top, self.left),
            bottom=tf.where(swap, self.right, self.bottom),
            right=tf.where(swap, self.bottom, self.right),
        )

    def lines(self) -> "Rectangles":
        """Returns the same pixels as rectangles that are one pixel high and not empty."""
        bottom = tf.where(self.right > self.left, self.bottom, self.top)
        rows = ranges(self.top, bottom)
        return self.take(owners_of(bottom - self.top))._replace(top=rows, bottom=rows + 1)

    # The methods below are for rectangles that are one pixel high and not empty.

    def boxes(self, count: tf.Tensor) -> tf.Tensor:
        """Returns `[count, 4]`: each mask's top, left, bottom and right; zeros if it is empty."""
        lowest, highest = tf.math.unsorted_segment_min, tf.math.unsorted_segment_max
        sides = zip((lowest, lowest, highest, highest), self[2:], strict=True)
        boxes = tf.stack([reduce(side, self.owner, count) for reduce, side in sides], axis=1)
        return tf.where(boxes[:, 2:3] > 0, boxes, tf.zeros_like(boxes))

    def spans(self, planes: tf.Tensor, shape: Sequence[Any]) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns where each starts and stops in a flattened `[planes, H, W]` array."""
        row_starts = (planes * shape[1] + self.top) * shape[2]
        return row_starts + self.left, row_starts + self.right


def paint(lines: Rectangles, planes: tf.Tensor, shape: Sequence[Any]) -> tf.Tensor:
    """Returns uint8 `shape`, `[planes, H, W]`: 1 on the lines, each in its plane, and else 0."""
    pixels = ranges(*lines.spans(planes, shape))
    return _scatter(pixels, tf.ones([], tf.uint8), shape)


def paint_counts(lines: Rectangles, shape: Sequence[Any]) -> tf.Tensor:
    """Returns int32 `shape`, `[frames, H, W]`: how many masks cover each pixel."""
    pixels = ranges(*lines.spans(lines.frame, shape))
    counts = tf.math.unsorted_segment_sum(tf.ones_like(pixels, tf.int32), pixels, _size(shape))
    return tf.reshape(counts, shape)


def paint_values(lines: Rectangles, values: tf.Tensor, shape: Sequence[Any]) -> tf.Tensor:
    """Returns int32 `shape`, `[frames, H, W]`: the value of a pixel's last mask, or 0."""
    starts, stops = lines.spans(lines.frame, shape)
    # With its value in the bits below its index, a line is expanded once for both.
    step, low = 2**_VALUE_BITS, tf.gather(tf.cast(values, tf.int64), lines.owner)
    packed = ranges(starts * step + low, stops * step + low, step)
    painted = tf.bitwise.bitwise_and(tf.cast(packed, tf.int32), step - 1)
    # The last op to read a tensor writes its result over it, which saves memory.
    with tf.control_dependencies([painted]):
        return _scatter(tf.bitwise.right_shift(packed, _VALUE_BITS), painted, shape)


def _scatter(pixels: tf.Tensor, values: tf.Tensor, shape: Sequence[Any]) -> tf.Tensor:
    """Works like `scatter_nd`, but faster. On a CPU it writes in order, so the last value wins."""
    flat = tf.raw_ops.SparseToDense(
        sparse_indices=pixels,
        output_shape=tf.convert_to_tensor([_size(shape)], tf.int64),
        sparse_values=values,
        default_value=tf.zeros([], values.dtype),
        validate_indices=False,
    )
    return tf.reshape(flat, shape)


def _size(shape: Sequence[Any]) -> Any:
    return shape[0] * shape[1] * shape[2]


def pixel_indices(lines: Rectangles, planes: tf.Tensor, shape: Sequence[Any]) -> tf.Tensor:
    """Returns int64 `[pixels, 3]`, (plane, row, column), in the order of a `SparseTensor`."""
    order = tf.argsort(lines.spans(planes, shape)[0])
    planes, rows, left, right = (
        tf.gather(field, order) for field in (planes, lines.top, lines.left, lines.right)
    )
    heads = tf.gather(tf.stack([planes, rows], axis=1), owners_of(right - left))
    return tf.concat([heads, ranges(left, right)[:, None]], axis=1)
