"""Colour jitter, as one affine map of each image's channels."""

import math

import tensorflow as tf

from maskrecords.feeding.augmenting.draws import Draws
from maskrecords.feeding.compiling import call
from maskrecords.ops.geometry import as_type
from maskrecords.planning.augment import Augment
from maskrecords.samples.colors import CHROMA, CHROMA_TURNED, LUMA


def jitter_color(
    images: tf.Tensor, is_content: tf.Tensor, augment: Augment, draws: Draws, use_xla: bool
) -> tf.Tensor:
    """Changes the colours of `[B, H, W, C]` images as stored. Padding stays 0."""

    def draw(name: str, middle: float = 1) -> tf.Tensor:
        amount = getattr(augment, name)
        return tf.cast(draws.uniform(name, middle - amount, middle + amount), tf.float32)[..., None]

    mixing = None
    if images.shape[-1] == 3 and (augment.saturation or augment.hue):
        angle = 2 * math.pi * draw("hue", 0)
        chroma = tf.cos(angle) * CHROMA + tf.sin(angle) * CHROMA_TURNED
        mixing = draw("saturation") * chroma + LUMA
    arguments = images, is_content, draw("brightness"), draw("contrast"), mixing
    return call(_recolor, *arguments, use_xla=use_xla)


def _recolor(
    images: tf.Tensor,
    is_content: tf.Tensor,
    brightness: tf.Tensor,
    contrast: tf.Tensor,
    mixing: tf.Tensor | None,
) -> tf.Tensor:
    batch, channels = tf.shape(images)[0], images.shape[-1]
    pixels = tf.reshape(tf.cast(images, tf.float32), [batch, -1, channels])
    content = tf.reshape(tf.cast(is_content, tf.float32), [batch, -1, 1])
    mean = tf.math.divide_no_nan(
        tf.reduce_sum(pixels, axis=[1, 2], keepdims=True),
        channels * tf.reduce_sum(content, axis=1, keepdims=True),
    )
    if mixing is not None:
        pixels = tf.matmul(pixels, mixing, transpose_b=True)
    pixels = pixels * (brightness * contrast) + content * (brightness * (1 - contrast) * mean)
    changed = tf.reshape(as_type(pixels, images.dtype), tf.shape(images))
    return tf.ensure_shape(changed, images.shape)
