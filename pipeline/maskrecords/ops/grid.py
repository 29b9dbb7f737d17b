"""Encodes boxes as a YOLO-style grid, and decodes them again.

A grid is `[B, rows, columns, anchors, 4 + 1 + classes]`. A slot that holds a box has:

    0, 1   the centre's y and x within the cell, from 0 to 1
    2, 3   log(height / the anchor's height), log(width / the anchor's width)
    4      1, the objectness
    5...   1 at 4 + the class id, since ids start at 1

Every other slot is 0. Anchors are `[A, 2]`, (height, width) as fractions of the image.
"""

from typing import Any, NamedTuple

import tensorflow as tf

from maskrecords.ops.geometry import SizeLike, plain_python
from maskrecords.samples.geometry import CELL_ROUNDING, parse_size


class GridBoxes(NamedTuple):
    """One box for each of a grid's `M = rows * columns * anchors` slots.

    Attributes:
        boxes: float32 `[B, M, 4]`, as ymin, xmin, ymax, xmax in 0 to 1.
        classes: int32 `[B, M]`, the id of the likeliest class.
        scores: float32 `[B, M]`, the objectness times that class's value; 0 in an empty slot.
    """

    boxes: tf.Tensor
    classes: tf.Tensor
    scores: tf.Tensor


@plain_python
def encode_grid(
    boxes: tf.Tensor,
    classes: tf.Tensor,
    *,
    size: SizeLike,
    anchors: Any,
    num_classes: int,
    sparse: bool = False,
) -> tf.Tensor | tf.SparseTensor:
    """Puts each box in the cell of its centre, at the anchor whose shape overlaps it most.

    Of two boxes in one slot, the later one is kept.

    Args:
        boxes: `[B, N, 4]`, as ymin, xmin, ymax, xmax in 0 to 1.
        classes: `[B, N]` ids from 1 to `num_classes`; 0 marks padding.
        size: The cells along each side, or (rows, columns).
        anchors: `[A, 2]`, (height, width) as fractions of the image.
        num_classes: The number of object classes, background not counted.
        sparse: Whether to return a `SparseTensor`, which has the same values.
    """
    boxes, cells = tf.convert_to_tensor(boxes), parse_size(size)
    anchors = tf.cast(tf.convert_to_tensor(anchors, dtype_hint=tf.float64), tf.float64)
    shape = [*cells, anchors.shape[0], 5 + num_classes]
    is_box = tf.reduce_all(boxes[..., 2:] > boxes[..., :2], axis=-1)
    present = tf.where(is_box & (tf.convert_to_tensor(classes) > 0))
    lows, highs = tf.split(tf.cast(tf.gather_nd(boxes, present), tf.float64), 2, axis=1)
    centres, sides = (lows + highs) / 2, highs - lows

    cell = tf.clip_by_value(tf.floor((centres + CELL_ROUNDING) * cells), 0, [n - 1 for n in cells])
    shared = tf.reduce_prod(tf.minimum(sides[:, None], anchors), axis=2)
    united = tf.reduce_prod(sides, axis=1)[:, None] + tf.reduce_prod(anchors, axis=1) - shared
    anchor = tf.argmax(shared / united, axis=1)
    codes = [tf.maximum(centres * cells - cell, 0), tf.math.log(sides / tf.gather(anchors, anchor))]
    slots = tf.concat([present[:, :1], tf.cast(cell, tf.int64), anchor[:, None]], axis=1)

    strides = [shape[0] * shape[1] * shape[2], shape[1] * shape[2], shape[2], 1]
    distinct, slot_of = tf.unique(tf.reduce_sum(slots * strides, axis=1))
    latest = tf.math.unsorted_segment_max(tf.range(tf.size(slot_of)), slot_of, tf.size(distinct))
    kept = tf.gather(latest, tf.argsort(distinct))

    values = tf.concat([*codes, tf.ones_like(sides)], axis=1)
    class_id = tf.cast(tf.gather_nd(classes, present), tf.int64)
    channels = class_id[:, None] * [0, 0, 0, 0, 0, 1] + [0, 1, 2, 3, 4, 4]
    indices = tf.concat([tf.tile(slots[:, None], [1, 6, 1]), channels[..., None]], axis=2)
    indices = tf.reshape(tf.gather(indices, kept), [-1, 5])
    values = tf.reshape(tf.cast(tf.gather(values, kept), tf.float32), [-1])
    dense_shape = tf.concat([tf.shape(boxes, tf.int64)[:1], shape], axis=0)
    static_shape = [boxes.shape[0], *shape]
    if not sparse:
        return tf.ensure_shape(tf.scatter_nd(indices, values, dense_shape), static_shape)
    grid = tf.SparseTensor(indices, values, dense_shape)
    grid.set_shape(static_shape)
    return grid


@plain_python
def decode_grid(grid: tf.Tensor | tf.SparseTensor, anchors: Any) -> GridBoxes:
    """The inverse of `encode_grid`, also for a model's predictions in the same encoding."""
    if isinstance(grid, tf.SparseTensor):
        grid = tf.ensure_shape(tf.sparse.to_dense(grid), grid.shape)
    grid = tf.cast(grid, tf.float32)
    batch, rows, columns, count, _ = tf.unstack(tf.shape(grid), num=5)
    corners = tf.stack(tf.meshgrid(tf.range(rows), tf.range(columns), indexing="ij"), axis=-1)
    cells = tf.cast(tf.stack([rows, columns]), tf.float32)
    centres = (tf.cast(corners[:, :, None], tf.float32) + grid[..., :2]) / cells
    halves = tf.exp(grid[..., 2:4]) * tf.cast(anchors, tf.float32) / 2
    slots = [batch, rows * columns * count]
    return GridBoxes(
        tf.reshape(tf.concat([centres - halves, centres + halves], axis=-1), [*slots, 4]),
        tf.reshape(tf.argmax(grid[..., 5:], axis=-1, output_type=tf.int32) + 1, slots),
        tf.reshape(grid[..., 4] * tf.reduce_max(grid[..., 5:], axis=-1), slots),
    )
