"""`planning.draws.mix` as graph ops."""

import tensorflow as tf

from maskrecords.planning.draws import MIXING


def mix(values: tf.Tensor) -> tf.Tensor:
    """Maps uint64 to uint64, one to one, so that each bit depends on all."""
    for shift, factor in MIXING:
        shifted = tf.bitwise.right_shift(values, tf.constant(shift, tf.uint64))
        values = tf.bitwise.bitwise_xor(values, shifted) * tf.constant(factor, tf.uint64)
    return values
