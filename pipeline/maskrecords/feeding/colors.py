"""Colour jitter, as one affine map of each image's channels."""

import math

import numpy as np
import tensorflow as tf

from maskrecords.feeding.augmenting import Draws
from maskrecords.feeding.options import Augment
from maskrecords.ops.geometry import as_type

# Takes a colour to its luma and two axes of chroma, in whose plane saturation and hue act.
_TO_YIQ = np.array([[0.299, 0.587, 0.114], [0.596, -0.274, -0.322], [0.211, -0.523, 0.312]])
_LUMA, _CHROMA, _CHROMA_TURNED = (
    (np.linalg.inv(_TO_YIQ) @ part @ _TO_YIQ).astype(np.float32)
    for part in (np.diag([1, 0, 0]), np.diag([0, 1, 1]), [[0, 0, 0], [0, 0, -1], [0, 1, 0]])
)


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
        chroma = tf.cos(angle) * _CHROMA + tf.sin(angle) * _CHROMA_TURNED
        mixing = draw("saturation") * chroma + _LUMA
    arguments = images, is_content, draw("brightness"), draw("contrast"), mixing
    if not use_xla:
        return _recolor(*arguments)
    compiled = tf.function(_recolor, jit_compile=True, autograph=False)
    return compiled.get_concrete_function(*arguments)(*arguments)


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
