"""How stored pixel values become a model's input."""

import logging
from collections.abc import Callable

import tensorflow as tf

from maskrecords.decoding.pictures import PixelFormat
from maskrecords.feeding.planning.epochs import EpochPlan
from maskrecords.ops.decoding import dtype_of
from maskrecords.ops.graph import TransformGraph

_LOG = logging.getLogger(__name__)

Scaling = Callable[[tf.Tensor], tf.Tensor]


def make_scaling(plan: EpochPlan, graph: TransformGraph, pixels: PixelFormat) -> Scaling:
    """Returns the function that `normalize` names, for batches of images."""
    options = plan.options
    if options.normalize == "none":
        return lambda images: images
    if options.normalize == "unit":
        return lambda images: tf.cast(images, tf.float32) / (2**pixels.depth - 1)
    if not plan.suits_xla:
        return graph.scale

    batch = tf.TensorSpec([None, None, None, pixels.channels], dtype_of(pixels))
    scale = tf.function(graph.scale, jit_compile=True, autograph=False).get_concrete_function(batch)
    try:
        scale(tf.zeros([1, 1, 1, pixels.channels], batch.dtype))
    except tf.errors.OpError as error:
        _LOG.debug("The preprocessing_fn scales with an op that XLA lacks: %s", error)
        return graph.scale
    return lambda images: tf.ensure_shape(scale(images), [*images.shape[:3], None])
