"""Compiles the scaling of batches, where that pays."""

import logging
from collections.abc import Callable

import tensorflow as tf

from maskrecords.ops.decoding import dtype_of
from maskrecords.ops.scaling import Scaler
from maskrecords.planning.epochs import EpochPlan

_LOG = logging.getLogger(__name__)

Scaling = Callable[[tf.Tensor], tf.Tensor]


def make_scaling(plan: EpochPlan, scaler: Scaler) -> Scaling:
    """Returns the function that `normalize` names, for batches of images."""
    if plan.options.normalize in ("none", "unit") or not plan.suits_xla:
        return scaler.scale

    channels = scaler.pixels.channels
    batch = tf.TensorSpec([None, None, None, channels], dtype_of(scaler.pixels))
    compiled = tf.function(scaler.scale, jit_compile=True, autograph=False)
    scale = compiled.get_concrete_function(batch)
    try:
        scale(tf.zeros([1, 1, 1, channels], batch.dtype))
    except tf.errors.OpError as error:
        _LOG.debug("The preprocessing_fn scales with an op that XLA lacks: %s", error)
        return scaler.scale
    return lambda images: tf.ensure_shape(scale(images), [*images.shape[:3], None])
