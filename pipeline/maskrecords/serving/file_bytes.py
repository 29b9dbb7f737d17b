"""Reads parts of a file that is a scalar string tensor. Nothing here fails past its end."""

import numpy as np
import tensorflow as tf


def length_of(data: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.strings.length(data), tf.int64)


def part(data: tf.Tensor, start: tf.Tensor | int, length: tf.Tensor | int) -> tf.Tensor:
    """Returns as much of a range as the data has."""
    start, length = tf.cast(start, tf.int64), tf.cast(length, tf.int64)
    return tf.strings.substr(data, tf.minimum(start, length_of(data)), tf.maximum(length, 0))


def starts_with(data: tf.Tensor, prefix: bytes) -> tf.Tensor:
    return part(data, 0, len(prefix)) == prefix


def bytes_at(data: tf.Tensor, start: tf.Tensor | int, count: int) -> tf.Tensor:
    """Returns int64 `[count]`, with 0 for what lies past the end."""
    values = tf.io.decode_raw(part(data, start, count), tf.uint8, fixed_length=count)
    return tf.cast(tf.reshape(values, [count]), tf.int64)


def number(digits: tf.Tensor, is_little: tf.Tensor | bool = False) -> tf.Tensor:
    """Joins the bytes along the last axis."""
    weights = 256 ** np.arange(digits.shape[-1], dtype=np.int64)
    return tf.reduce_sum(digits * tf.where(is_little, weights, weights[::-1]), -1)
