"""Free rotation and elastic bending, as one resampling of each image."""

import math

import tensorflow as tf

from maskrecords.feeding.augmenting.draws import Draws
from maskrecords.feeding.compiling import call
from maskrecords.ops.geometry import as_type, taken_from
from maskrecords.planning.augment import KNOTS, Augment


def warp(
    images: tf.Tensor,
    is_known: tf.Tensor,
    shapes: tf.Tensor,
    augment: Augment,
    draws: Draws,
    use_xla: bool,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Warps `[B, H, W, C]` images, each within its own shape. Only known pixels are blended.

    Returns the images, with 0 where no known pixel lands, and the sources for `taken_from`.
    """
    sides, most = tf.cast(shapes, tf.float64), math.radians(augment.rotate)
    angles, knots = draws.uniform("rotate", -most, most)[..., None], None
    if augment.elastic:
        moves = draws.uniform("elastic", -augment.elastic, augment.elastic, 2 * KNOTS**2)
        moves *= tf.reduce_min(sides, axis=1, keepdims=True)
        knots = tf.reshape(moves, [-1, 2, KNOTS, KNOTS])
    warped, sources = call(_warp, images, is_known, sides, angles, knots, use_xla=use_xla)
    return tf.ensure_shape(warped, images.shape), tf.ensure_shape(sources, images.shape[:3])


def _warp(
    images: tf.Tensor,
    is_known: tf.Tensor,
    sides: tf.Tensor,
    angles: tf.Tensor,
    knots: tf.Tensor | None,
) -> tuple[tf.Tensor, tf.Tensor]:
    batch, height, width = tf.unstack(tf.shape(is_known))
    rows, columns = (tf.cast(tf.range(side), tf.float64) for side in (height, width))
    heights, widths = sides[:, :1, None], sides[:, 1:, None]
    down, across = rows[:, None] - (heights - 1) / 2, columns - (widths - 1) / 2
    y = tf.cos(angles) * down + tf.sin(angles) * across + (heights - 1) / 2
    x = tf.cos(angles) * across - tf.sin(angles) * down + (widths - 1) / 2
    if knots is not None:
        of_rows, of_columns = _knot_weights(rows, heights), _knot_weights(columns, widths)
        moves = tf.matmul(of_rows[:, None] @ knots, of_columns[:, None], transpose_b=True)
        y, x = y + moves[:, 0], x + moves[:, 1]

    row, column = (tf.cast(tf.floor(place + 0.5), tf.int32) for place in (y, x))
    is_inside = (rows[:, None] < heights) & (columns < widths)
    is_inside &= (row >= 0) & (row < height) & (column >= 0) & (column < width)
    sources = tf.where(is_inside, row * width + column + 1, 0)

    firsts = tf.range(batch)[:, None, None] * (height + 2)
    corners = [
        ((firsts + row) * (width + 2) + column, first * second)
        for row, first in _neighbours(y, height)
        for column, second in _neighbours(x, width)
    ]

    # XLA is twice as fast plane by plane as with whole pixels.
    def blend(plane: tf.Tensor) -> tf.Tensor:
        flat = tf.reshape(tf.pad(plane, [[0, 0], [1, 1], [1, 1]]), [-1])
        return sum(tf.cast(tf.gather(flat, at), tf.float32) * weight for at, weight in corners)

    known = tf.cast(is_known, images.dtype)
    weights = tf.where(taken_from(is_known, sources), blend(known), math.inf)
    planes = (blend(plane * known) / weights for plane in tf.unstack(images, axis=-1))
    return tf.stack([as_type(plane, images.dtype) for plane in planes], axis=-1), sources


def _knot_weights(places: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    """Returns `[B, places, KNOTS]`, which fade smoothly from each knot to the next."""
    at = (places[:, None] + 0.5) / lengths * (KNOTS - 1)
    distances = tf.minimum(tf.abs(at - tf.range(KNOTS, dtype=tf.float64)), 1)
    return (1 + tf.cos(math.pi * distances)) / 2


def _neighbours(places: tf.Tensor, length: tf.Tensor) -> list[tuple[tf.Tensor, tf.Tensor]]:
    """Returns the index on each side of the places, in an axis padded by one, and its weight."""
    before = tf.floor(places)
    index, share = tf.cast(before, tf.int32) + 1, tf.cast(places - before, tf.float32)
    return [
        (tf.clip_by_value(index + step, 0, length + 1), weight)
        for step, weight in ((0, 1 - share), (1, share))
    ]
