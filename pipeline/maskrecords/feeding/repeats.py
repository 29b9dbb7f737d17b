"""Lets a batch that holds a record several times, as tiles or crops, read and decode it once."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from maskrecords.ops.rectangles import owners_of, ranges


def distinct(records: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the first sample of each distinct one of `[B]` records, and each sample's number."""
    values, numbers = tf.unique(records)
    firsts = tf.math.unsorted_segment_min(tf.range(tf.size(records)), numbers, tf.size(values))
    return firsts, numbers


def take_rows(feature: Any, numbers: tf.Tensor) -> Any:
    """Returns a row for each sample, from a dense or sparse feature with one for each record."""
    if not isinstance(feature, tf.SparseTensor):
        return tf.gather(feature, numbers)
    records, columns = tf.unstack(feature.indices, axis=1)
    wanted = tf.cast(numbers, tf.int64)
    starts, stops = (tf.searchsorted(records, wanted, side, tf.int64) for side in ("left", "right"))
    places = ranges(starts, stops)
    indices = tf.stack([owners_of(stops - starts), tf.gather(columns, places)], axis=1)
    shape = tf.stack([tf.size(wanted, tf.int64), feature.dense_shape[1]])
    return tf.SparseTensor(indices, tf.gather(feature.values, places), shape)


def map_samples(
    decode: Callable[[tf.Tensor, tf.Tensor], tf.Tensor],
    place: Callable[[tf.Tensor, tf.Tensor], tf.Tensor],
    numbers: tf.Tensor,
    dtype: tf.DType,
) -> tf.Tensor:
    """Stacks `place(image, sample)`, with one `decode(number, sample)` for each record's image."""

    def add_record(number: tf.Tensor, images: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
        samples = tf.cast(tf.where(numbers == number)[:, 0], tf.int32)
        image = decode(number, samples[0])
        _, images = tf.while_loop(
            lambda n, _: n < tf.size(samples),
            lambda n, images: (n + 1, images.write(samples[n], place(image, samples[n]))),
            (0, images),
        )
        return number + 1, images

    last, empty = tf.reduce_max(numbers), tf.TensorArray(dtype, tf.size(numbers))
    return tf.while_loop(lambda number, _: number <= last, add_record, (0, empty))[1].stack()
