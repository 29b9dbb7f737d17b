"""Joins the views' predictions into strips of the image, so that few are in memory at once."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from maskrecords.serving import loops
from maskrecords.serving.batches import Batches
from maskrecords.serving.loops import State
from maskrecords.serving.views import View

STRIP_PIXELS = 2**22
# For each pixel of a strip, there is at most a class, its chance and the chance of a core.
_VALUES_PER_PIXEL = 3


class Piece(NamedTuple):
    """The rows from `top` to before `bottom` of what a view owns, in an image of some `shape`."""

    view: View
    shape: tf.Tensor
    top: tf.Tensor
    bottom: tf.Tensor

    @property
    def size(self) -> tf.Tensor:
        width = tf.cast(self.view.last[1] - self.view.first[1], tf.int32)
        return tf.stack([self.bottom - self.top, width])

    def resample(self, values: tf.Tensor) -> tf.Tensor:
        """Interpolates an `[h, w]` or `[h, w, K]` map of the view at the pixels of this piece."""
        if values.shape.rank == 2:
            return self.resample(values[..., None])[..., 0]
        view, size = self.view, self.size
        skipped = self.top - tf.cast(view.first[0], tf.int32)

        def cut() -> tf.Tensor:
            corner = tf.stack([self.top, tf.cast(view.first[1], tf.int32)])
            start = corner - tf.cast(view.offset, tf.int32)
            return values[start[0] : start[0] + size[0], start[1] : start[1] + size[1]]

        def interpolate() -> tf.Tensor:
            # Nothing was learned on padding, so it must not blend in.
            content = tf.cast(self.shape, tf.float64) * view.scale - view.offset
            ends = tf.cast(tf.math.ceil(content - 1e-6), tf.int32)
            known = values[: ends[0], : ends[1]]
            zoom = tf.cast(1 / view.scale, tf.float32)
            shift = tf.cast(view.offset / view.scale - tf.cast(view.first, tf.float64), tf.float32)
            # Shifting to the piece's own top would round differently for each way to cut strips.
            reach = tf.stack([skipped + size[0], tf.shape(known)[1]])
            tall = _scale(known, reach, [zoom[0], 1], [shift[0], 0])
            return _scale(tall[skipped:], size, [1, zoom[1]], [0, shift[1]])

        is_aligned = (view.scale == 1) & (view.offset == tf.floor(view.offset))
        resampled = tf.cond(tf.reduce_all(is_aligned), cut, interpolate)
        return tf.ensure_shape(resampled, [None, None, values.shape[-1]])


def fold_strips(
    batches: Batches,
    paint: Callable[[Piece, tf.Tensor], list[tf.Tensor]],
    add: Callable[[State, tf.Tensor, list[tf.Tensor]], State],
    state: State,
) -> State:
    """Passes a state through `add(state, top, maps)` for each strip, from the top down.

    A strip is as wide as the image, and its `maps` join what `paint` makes of each view's logits.
    It is as high as a row of views, unless that is so much enlarged that the logits take less
    memory than the maps. Then the logits are kept, and painted in strips of `STRIP_PIXELS`.
    """
    views = batches.views
    grid, width = views.grid(), tf.cast(views.shape[1], tf.int32)
    row_values = tf.shape(grid, tf.int64)[1] * batches.values_per_view

    def add_row(state: State, row: tf.Tensor) -> State:
        chosen = grid[row]
        leftmost = views.view(chosen[0])
        first, last = (tf.cast(edge[0], tf.int32) for edge in (leftmost.first, leftmost.last))
        pixels = tf.cast((last - first) * width, tf.int64)
        is_kept = (pixels > STRIP_PIXELS) & (pixels * _VALUES_PER_PIXEL > row_values)
        height = tf.where(is_kept, loops.parts(STRIP_PIXELS, width), last - first)
        copies = tf.cast(is_kept, tf.int32)

        def add_strip(carried: tuple[State, tf.Tensor], number: tf.Tensor) -> tuple:
            (state, kept), top = carried, first + number * height
            bottom = tf.minimum(top + height, last)

            def flat(view: View, logits: tf.Tensor) -> list[tf.Tensor]:
                piece = Piece(view, views.shape, top, bottom)
                maps = (tf.reshape(each, [-1, *each.shape[2:]]) for each in paint(piece, logits))
                # A slice would hold on to the whole batch, even an empty one.
                return [tf.gather(logits[None], tf.range(copies)), piece.size[1:], *maps]

            kept, widths, *maps = batches.gather(flat, chosen, kept)
            places = _side_by_side(widths, bottom - top)
            return add(state, top, [tf.gather(values, places) for values in maps]), kept

        none = tf.zeros([0, *batches.logits_shape])
        strips = loops.parts(last - first, height)
        return loops.fold(strips, add_strip, (state, loops.of_any_length(none)))[0]

    return loops.fold(tf.shape(grid)[0], add_row, state)


def _side_by_side(widths: tf.Tensor, height: tf.Tensor) -> tf.Tensor:
    """Returns where each pixel of a strip is, among its pieces' pixels one piece after another."""
    lefts = tf.repeat(tf.cumsum(widths, exclusive=True), widths)
    first_row = lefts * height + tf.range(tf.size(lefts)) - lefts
    return first_row + tf.range(height)[:, None] * tf.repeat(widths, widths)


def _scale(values: tf.Tensor, size: tf.Tensor, zoom: list, shift: list) -> tf.Tensor:
    return tf.raw_ops.ScaleAndTranslate(
        images=values[None],
        size=size,
        scale=zoom,
        translation=shift,
        kernel_type="triangle",
    )[0]
