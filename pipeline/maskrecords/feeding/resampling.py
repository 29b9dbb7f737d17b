"""Scales, crops and flips 8-bit images with XLA, several times as fast as `tf.image.resize`.

Each new row is a weighted sum of a few old ones, its taps. The columns are made in the same way,
after a transposition. Like Pillow, this rounds after each of the two passes.

XLA compiles for each shape. So the part of an image that is needed is padded to a shape that
follows from its number of taps, and that number is one of a few.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from maskrecords.ops import geometry
from maskrecords.samples.geometry import Shape

# Shrinking by a factor takes twice that many taps.
_TAP_COUNTS = (2, 3, 4, 6, 8, 12, 16)
# A padded copy with more pixels costs much memory and saves little time.
_MOST_PIXELS = 2**22
# Eight rows of bytes are packed into one of int64, which is transposed several times as fast.
_LANES = 8


class _Axis(NamedTuple):
    """Where the `N` new rows, or columns, of each of `B` images come from.

    Attributes:
        starts: int32 `[B, N]`, each new row's first tap, counted from the first needed row.
        centres: float32 `[B, N]`, its middle, counted from that tap.
        reach: float32 `[B]`, the distance from the middle at which a tap's weight falls to 0.
        first: int32 `[B]`, the first old row that is needed.
        length: int32 `[B]`, the number of old rows that are needed.
    """

    starts: tf.Tensor
    centres: tf.Tensor
    reach: tf.Tensor
    first: tf.Tensor
    length: tf.Tensor


class Resampler:
    """Makes windows of one size from a batch's scaled images. The tensors are `[B, 2]`.

    Args:
        stored: The shape of each image.
        scaled: The shape that it is scaled to.
        origin: The window's corner in the scaled image. Outside that, the window holds zeros.
        flips: Whether to reverse the window's rows, and its columns.
        size: The window's shape.
    """

    def __init__(
        self, stored: tf.Tensor, scaled: tf.Tensor, origin: tf.Tensor, flips: tf.Tensor, size: Shape
    ) -> None:
        self._size = size
        self._axes = [
            _axis(stored[:, n], scaled[:, n], origin[:, n], flips[:, n], size[n]) for n in (0, 1)
        ]
        taps = 2 * tf.reduce_max(stored / scaled, axis=1)
        counts = [n for n in _TAP_COUNTS if n == 2 or n * n * size[0] * size[1] <= 4 * _MOST_PIXELS]
        levels = tf.searchsorted(tf.constant(counts, tf.float64), taps)
        self._taps = tf.gather([*counts, 0], levels)
        self._suits = (self._taps > 0) & tf.reduce_any(stored != scaled, axis=1)

    def suits(self, index: tf.Tensor) -> tf.Tensor:
        """Whether the image at an index is scaled at all, and not shrunk too far."""
        return tf.gather(self._suits, index)

    def window(self, image: tf.Tensor, index: tf.Tensor) -> tf.Tensor:
        """Returns the window of the uint8 `[H, W, C]` image at an index."""
        channels, taps = image.shape[-1], tf.gather(self._taps, index)
        down, across = (_Axis(*(tf.gather(x, index) for x in axis)) for axis in self._axes)
        rows, columns = (axis.starts.shape[0] for axis in (down, across))
        first = tf.stack([down.first, across.first * channels])
        lengths = tf.stack([down.length, across.length * channels])
        matrix = tf.slice(tf.reshape(image, [tf.shape(image)[0], -1]), first, lengths)
        padded = taps * [rows // 2 + 1, (columns // 2 + 1) * channels]
        matrix = tf.pad(matrix, (padded - lengths)[:, None] * [0, 1])
        steps = tf.range(taps)
        for axis, depth in ((down, 1), (across, channels)):
            packed = _blend(matrix, *_weigh(axis, steps, depth))
            transposed = tf.bitcast(tf.transpose(packed), tf.uint8)
            matrix = tf.reshape(transposed, [-1, axis.starts.shape[0] * depth])
        window = tf.reshape(matrix, [rows, columns, channels])
        if (rows, columns) == self._size:
            return window
        return geometry.window(window, (0, 0), self._size)


def _axis(old: tf.Tensor, new: tf.Tensor, origin: tf.Tensor, flip: tf.Tensor, count: int) -> _Axis:
    """Returns the taps of `count` new rows, and of a few more that fill the last lanes."""
    steps = tf.minimum(tf.range(count + -count % _LANES, dtype=tf.int64), count - 1)
    places = origin[:, None] + tf.where(flip[:, None], count - 1 - steps, steps)
    inside = tf.clip_by_value(places, 0, new[:, None] - 1)
    ratio = (old / new)[:, None]
    reach = tf.maximum(ratio, 1)
    centres = (tf.cast(inside, tf.float64) + 0.5) * ratio - 0.5
    starts = tf.floor(centres - reach) + 1
    first = tf.maximum(tf.reduce_min(starts, axis=1), 0)
    last = tf.minimum(tf.reduce_max(starts + tf.math.ceil(2 * reach), 1), tf.cast(old, tf.float64))
    # A row outside the scaled image has its middle out of reach of every tap.
    centres = tf.where(places == inside, centres - starts, -2 * reach)
    return _Axis(
        starts=tf.cast(starts - first[:, None], tf.int32),
        centres=tf.cast(centres, tf.float32),
        reach=tf.cast(reach[:, 0], tf.float32),
        first=tf.cast(first, tf.int32),
        length=tf.cast(last - first, tf.int32),
    )


def _weigh(axis: _Axis, steps: tf.Tensor, depth: int) -> list[tf.Tensor]:
    """Returns one image's taps and their weights, where a row of the axis takes `depth` rows.

    Both are `[taps, _LANES, N * depth / _LANES]`. Inside `_blend`, XLA would compute them again
    for every pixel.
    """
    taps = axis.starts + steps[:, None]
    distances = tf.abs(tf.cast(steps, tf.float32)[:, None] - axis.centres)
    weights = tf.nn.relu(axis.reach - distances)
    inside = tf.minimum(tf.maximum(taps, 0), axis.length - 1)
    weights *= tf.cast(taps == inside, tf.float32)
    weights = tf.math.divide_no_nan(weights, tf.reduce_sum(weights, axis=0))
    order = np.arange(axis.starts.shape[0] * depth, dtype=np.int32).reshape(-1, _LANES).T
    rows, weights = (tf.gather(each, order // depth, axis=1) for each in (inside, weights))
    return [rows * depth + order % depth, weights]


@tf.function(
    input_signature=[
        tf.TensorSpec([None, None], tf.uint8),
        tf.TensorSpec([None, _LANES, None], tf.int32),
        tf.TensorSpec([None, _LANES, None], tf.float32),
    ],
    jit_compile=True,
    autograph=False,
)
def _blend(matrix: tf.Tensor, rows: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """Returns weighted sums of a matrix's rows, with the bytes of `_LANES` sums in an int64."""
    products = tf.cast(tf.gather(matrix, rows), tf.float32) * weights[..., None]
    lanes = tf.unstack(tf.cast(tf.reduce_sum(products, axis=0) + 0.5, tf.int32))
    return sum(
        tf.bitwise.left_shift(tf.cast(lane, tf.int64), 8 * n) for n, lane in enumerate(lanes)
    )
