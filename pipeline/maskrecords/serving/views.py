"""Cuts an image of any size into the fixed-size views that a network takes.

Each step of a model's geometry scales an image and cuts windows from it, with the ops that
`input_fn` uses. Every pixel of the image belongs to the one view that sees it most centrally.
"""

from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from maskrecords.ops import geometry
from maskrecords.ops.decoding import dtype_of
from maskrecords.ops.scaling import Scaler, resample
from maskrecords.samples.geometry import ShapeOptions
from maskrecords.serving import loops


class View(NamedTuple):
    """Where an input of the network lies. Position `p` of the image is at `p * scale - offset`.

    Attributes:
        scale: float64 `[2]`, rows first.
        offset: float64 `[2]`.
        first: int64 `[2]`, the first row and column of the image that belong to this view.
        last: int64 `[2]`, one past the last.
    """

    scale: tf.Tensor
    offset: tf.Tensor
    first: tf.Tensor
    last: tf.Tensor


class _Windows(NamedTuple):
    """One step's N windows. Each owns the part of the scaled image from `lows` to `highs`."""

    scaled: tf.Tensor
    size: tf.Tensor
    origins: tf.Tensor
    lows: tf.Tensor
    highs: tf.Tensor


class Views:
    """The `count` views of an `[H, W, C]` image of (height, width) `shape`, row by row.

    With `covers`, the parts that a centre crop leaves out get views of their own. The `scaler`
    prepares the image where `input_fn` would, which is after the build's step if it has one.
    `spec` describes the pixels of a batch of views.
    """

    def __init__(
        self,
        image: tf.Tensor,
        steps: Sequence[ShapeOptions],
        scaler: Scaler,
        *,
        covers: bool,
        is_built_to_size: bool = False,
    ) -> None:
        self.shape = shape = geometry.shape_of(image)
        self._scaler, self._is_built_to_size = scaler, is_built_to_size
        view_shape = tf.TensorShape(steps[-1].size).concatenate(image.shape[-1:])
        self.spec = tf.TensorSpec([None, *view_shape], dtype_of(scaler.pixels))
        self._steps: list[tuple[_Windows, tf.Tensor]] = []
        for number, step in enumerate(steps, 1):
            windows = _windows(shape, step, covers=covers, is_last=number == len(steps))
            self._steps.append((windows, _real(windows.scaled) / _real(shape)))
            shape = windows.size
        if not is_built_to_size:
            image = scaler.prepare(image, self.shape)
        # Even to keep the size, resampling would search the whole image for missing pixels.
        if steps[0].resize != "tile":
            pixels = scaler.stored if is_built_to_size else scaler.pixels
            image = resample(image, self._steps[0][0].scaled, pixels)
        self._scaled = image

        choices = _combinations(
            [tf.range(tf.shape(windows.origins)[0]) for windows, _ in self._steps]
        )
        self._scale = tf.ones(2, tf.float64)
        offsets = lows = tf.zeros([tf.shape(choices)[0], 2], tf.float64)
        highs = lows + _real(self.shape)
        for (windows, zoom), chosen in zip(self._steps, tf.unstack(choices, axis=1), strict=True):
            self._scale, offsets = self._scale * zoom, offsets * zoom
            lows = tf.maximum(lows, (tf.gather(windows.lows, chosen) + offsets) / self._scale)
            highs = tf.minimum(highs, (tf.gather(windows.highs, chosen) + offsets) / self._scale)
            offsets += _real(tf.gather(windows.origins, chosen))
        firsts, lasts = (tf.cast(tf.math.ceil(edges - 0.5), tf.int64) for edges in (lows, highs))
        has_pixels = tf.reduce_all(lasts > firsts, axis=1)
        self._choices, *self._table = (
            column[has_pixels] for column in (choices, offsets, firsts, lasts)
        )
        self.count = tf.shape(self._choices)[0]

    def view(self, index: tf.Tensor) -> View:
        return View(self._scale, *(tf.gather(column, index) for column in self._table))

    def grid(self) -> tf.Tensor:
        """Returns the views' indices as `[rows, columns]`, as their parts lie in the image."""
        tops, lefts = tf.unstack(self._table[1], axis=1)
        order = tf.argsort(tops * self.shape[1] + lefts)
        return tf.reshape(order, [-1, tf.math.count_nonzero(tops == 0, dtype=tf.int32)])

    def pixels(self, indices: tf.Tensor) -> tf.Tensor:
        """Returns `[B, h, w, C]` for some views, with values that are not yet scaled."""
        return loops.collect(tf.size(indices), lambda at: [self._cut(indices[at])[None]])[0]

    def _cut(self, index: tf.Tensor) -> tf.Tensor:
        choice = self._choices[index]
        pixels = self._scaled
        for number, (windows, _) in enumerate(self._steps):
            scaled = self._scaler.resample(pixels, windows.scaled) if number else pixels
            origin = windows.origins[choice[number]]
            pixels = geometry.window(scaled, origin, windows.size)
            if self._is_built_to_size and not number:
                pixels = self._scaler.prepare(pixels, windows.scaled - origin)
        return tf.ensure_shape(pixels, self.spec.shape[1:])


def _windows(shape: tf.Tensor, step: ShapeOptions, *, covers: bool, is_last: bool) -> _Windows:
    assert step.size is not None
    if step.resize == "tile":
        scaled, size = shape, tf.constant(step.size, tf.int64)
        starts = [_tile_starts(shape[axis], size[axis], step.overlap) for axis in (0, 1)]
    else:
        # A network has one input size, so a long image is seen through windows.
        mode = "crop" if step.resize == "short-side" and is_last else step.resize
        scaled, origin, size = geometry.geometry_of(shape, step.size, mode)
        starts = [origin[axis][None] for axis in (0, 1)]
        if mode == "crop" and covers:
            for axis in (0, 1):
                both = tf.concat([starts[axis], _tile_starts(scaled[axis], size[axis], 0)], 0)
                starts[axis] = tf.sort(tf.unique(both).y)
    cuts = [_real(each[:-1] + each[1:] + size[axis]) / 2 for axis, each in enumerate(starts)]
    far = tf.constant([2.0**40], tf.float64)
    lows = _combinations([tf.concat([-far, each], 0) for each in cuts])
    highs = _combinations([tf.concat([each, far], 0) for each in cuts])
    return _Windows(scaled, size, _combinations(starts), lows, highs)


def _tile_starts(length: tf.Tensor, side: tf.Tensor, overlap: int) -> tf.Tensor:
    """Returns where the tiles of `samples.geometry.tiles` start along one axis."""
    last = tf.maximum(length - side, 0)
    return tf.concat([tf.range(0, last, side - overlap, tf.int64), [last]], axis=0)


def _combinations(values: Sequence[tf.Tensor]) -> tf.Tensor:
    """Returns `[N, len(values)]`: every combination of one item from each of the values."""
    return tf.stack([tf.reshape(each, [-1]) for each in tf.meshgrid(*values, indexing="ij")], 1)


def _real(values: tf.Tensor) -> tf.Tensor:
    return tf.cast(values, tf.float64)
