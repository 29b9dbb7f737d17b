"""The one map of an image's full size, which is changed in place.

On a CPU, `tf.tensor_scatter_nd_update` copies the whole map for each change.
"""

import tensorflow as tf


def blank(shape: tf.Tensor) -> tf.Tensor:
    """Returns int32 zeros. Unlike those of `tf.zeros`, no other op or call shares them."""
    return tf.raw_ops.Empty(shape=tf.cast(shape, tf.int32), dtype=tf.int32, init=True)


def put(canvas: tf.Tensor, indices: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    """Overwrites `canvas[indices]`, and returns the canvas to use from then on.

    Only data orders a graph's ops, so every earlier read must lead to `indices` or `values`.
    """
    return tf.raw_ops.InplaceUpdate(x=canvas, i=indices, v=values)


def put_strip(canvas: tf.Tensor, top: tf.Tensor, strip: tf.Tensor) -> tf.Tensor:
    return put(canvas, top + tf.range(tf.shape(strip)[0]), strip)
