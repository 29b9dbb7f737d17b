"""Gives each object of an instance map its box, class and score, a strip at a time."""

from typing import NamedTuple

import tensorflow as tf

from maskrecords.serving import loops
from maskrecords.serving.components import places_of


class Evidence(NamedTuple):
    """What the network said of the foreground. Each field has a vector for each strip.

    Attributes:
        spans: The strip's first row, and one past its last.
        classes: The class of each foreground pixel, in reading order.
        chances: The chance of that class.
        runs: Which of those pixels start a run of equal marks.
        peaks: The highest chance of a core in each run.
    """

    spans: tf.TensorArray
    classes: tf.TensorArray
    chances: tf.TensorArray
    runs: tf.TensorArray
    peaks: tf.TensorArray

    @classmethod
    def empty(cls, kinds: int) -> "Evidence":
        narrow = tf.uint8 if kinds <= 2**8 else tf.uint16 if kinds <= 2**16 else tf.int32
        return cls(
            *(
                tf.TensorArray(dtype, 0, dynamic_size=True, infer_shape=False, element_shape=[None])
                for dtype in (tf.int32, narrow, tf.float32, tf.int32, tf.float32)
            )
        )

    def with_strip(self, top: tf.Tensor, marks: tf.Tensor, maps: list[tf.Tensor]) -> "Evidence":
        """Adds a strip, given its marks and its maps of classes, chances and chances of a core."""
        places = places_of(tf.reshape(marks != 0, [-1]))
        is_start = marks != tf.pad(marks[:, :-1], [[0, 0], [1, 0]])
        is_start, classes, chances, cores = (
            tf.gather(tf.reshape(each, [-1]), places) for each in (is_start, *maps)
        )
        # A run is all core, or all in one object that has none, or too low to matter to a score.
        peaks = tf.math.segment_max(cores, tf.cumsum(tf.cast(is_start, tf.int32)) - 1)
        span = tf.stack([top, top + tf.shape(marks)[0]])
        parts = span, tf.cast(classes, self.classes.dtype), chances, places_of(is_start), peaks
        return Evidence(
            *(array.write(array.size(), part) for array, part in zip(self, parts, strict=True))
        )


class _Totals(NamedTuple):
    """Each field has a row for each object."""

    votes: tf.Tensor
    areas: tf.Tensor
    peaks: tf.Tensor
    firsts: tf.Tensor
    lasts: tf.Tensor


def measure(
    numbers: tf.Tensor, count: tf.Tensor, evidence: Evidence, kinds: int
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Returns the boxes, classes and scores of the objects 1 to `count` in an `[H, W]` map.

    Each pixel votes for its class with its chance. The score is the winner's mean vote times the
    object's highest chance of a core.
    """
    shape = tf.shape(numbers)

    def add(totals: _Totals, strip: tf.Tensor) -> _Totals:
        span, classes, chances, runs, peaks = (array.read(strip) for array in evidence)
        ids = tf.reshape(numbers[span[0] : span[1]], [-1])
        places = places_of(ids > 0)
        owners = tf.gather(ids, places)[:, None] - 1
        ballots = tf.concat([owners, tf.cast(classes, tf.int32)[:, None]], 1)
        pixels = tf.stack([span[0] + places // shape[1], places % shape[1]], 1)
        # Pixels are added one by one, so that no sum depends on where the strips are cut.
        return _Totals(
            tf.tensor_scatter_nd_add(totals.votes, ballots, chances),
            tf.tensor_scatter_nd_add(totals.areas, owners, tf.ones_like(chances)),
            tf.tensor_scatter_nd_max(totals.peaks, tf.gather(owners, runs), peaks),
            tf.tensor_scatter_nd_min(totals.firsts, owners, pixels),
            tf.tensor_scatter_nd_max(totals.lasts, owners, pixels),
        )

    zeros, corners = tf.zeros([count]), tf.zeros([count, 2], tf.int32)
    empty = _Totals(tf.zeros([count, kinds]), zeros, zeros, corners + shape, corners)
    totals = loops.fold(evidence.spans.size(), add, empty)
    boxes = tf.concat([totals.firsts / shape, (totals.lasts + 1) / shape], 1)
    scores = tf.reduce_max(totals.votes, 1) / totals.areas * totals.peaks
    return boxes, tf.argmax(totals.votes, 1, tf.int32), scores
