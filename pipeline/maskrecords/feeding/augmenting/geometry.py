"""Draws each sample's zoom, window, flips and quarter turns."""

import dataclasses

import tensorflow as tf

from maskrecords.feeding.augmenting.draws import Draws
from maskrecords.feeding.placement import Placement
from maskrecords.ops.rectangles import Rectangles
from maskrecords.planning.augment import Augment


def draw_placement(
    base: Placement, augment: Augment, draws: Draws, content: Rectangles, masks: Rectangles
) -> Placement:
    """Returns the placement `base` with the random geometry added.

    `content` is the part of each stored image that is not padding, and `masks` its foreground.
    """
    placement = _draw_window(base, augment, draws, content, masks) if augment.moves_window else base
    if not (augment.flip or augment.turn):
        return placement
    allowed = [augment.flip in (way, "both") for way in ("vertical", "horizontal")]
    flips = (draws.integers("flip", 2) % 2 == 1) & allowed
    if not augment.turn:
        return dataclasses.replace(placement, flips=flips)
    # A quarter turn is a transposition after reversing the columns; three, the rows.
    turns = draws.integers("turn", 1)[:, 0] % 4
    flips ^= tf.gather([[False, False], [False, True], [True, True], [True, False]], turns)
    return dataclasses.replace(placement, flips=flips, is_transposed=turns % 2 == 1)


def _draw_window(
    base: Placement, augment: Augment, draws: Draws, content: Rectangles, masks: Rectangles
) -> Placement:
    """Zooms, and then puts the window inside the unpadded area that `base` shows."""
    shown = base.move(content)
    scaled, first = base.scaled, base.origin
    last = first + tf.stack([shown.bottom, shown.right], axis=1)
    if augment.scale:
        zoomed = tf.cast(scaled, tf.float64) * draws.uniform("scale", *augment.scale)
        scaled = tf.maximum(tf.cast(tf.round(zoomed), tf.int64), 1)
        first, last = (edge * scaled // base.scaled for edge in (first, last))
    size = tf.zeros_like(base.size) + augment.crop if augment.crop else base.size
    lowest, highest = first, tf.maximum(first, last - size)
    if augment.foreground:
        visible = masks.scale(base.stored, scaled).crop(first, last - first)
        point, has_point = _draw_pixel(visible, draws)
        point += first
        is_biased = has_point & (draws.uniform("foreground") < augment.foreground)
        lowest, highest = (
            tf.where(is_biased, tf.clip_by_value(near, lowest, highest), anywhere)
            for near, anywhere in ((point - size + 1, lowest), (point, highest))
        )
    origin = lowest + draws.integers("origin", 2) % (highest - lowest + 1)
    return dataclasses.replace(base, scaled=scaled, origin=origin, size=size)


def _draw_pixel(rectangles: Rectangles, draws: Draws) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns a random pixel of each frame's rectangles, `[B, 2]`, and whether it has any."""
    areas = rectangles.areas
    totals = tf.math.unsorted_segment_sum(areas, rectangles.frame, tf.size(draws.leaders))
    chosen = tf.cumsum(totals, exclusive=True)
    chosen += draws.integers("pixel", 1)[:, 0] % tf.maximum(totals, 1)
    index = tf.searchsorted(tf.cumsum(areas), chosen, side="right")
    # A last frame without foreground points past the end.
    start, top, left, width = (
        tf.gather(tf.pad(field, [[0, 1]]), index)
        for field in (
            tf.cumsum(areas, exclusive=True),
            rectangles.top,
            rectangles.left,
            rectangles.right - rectangles.left,
        )
    )
    offset, width = chosen - start, tf.maximum(width, 1)
    pixels = tf.stack([top + offset // width, left + offset % width], axis=1)
    return tf.gather(pixels, draws.leaders), tf.gather(totals, draws.leaders)[:, None] > 0
