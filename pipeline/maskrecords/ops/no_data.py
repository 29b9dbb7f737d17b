"""`samples.no_data`, and the resampling of images with missing pixels, as graph ops."""

import tensorflow as tf

from maskrecords.ops import geometry
from maskrecords.samples.no_data import is_ordinary


def find(images: tf.Tensor, value: float | None) -> tf.Tensor:
    """Returns bool `[..., 1]`, true where a pixel of `[..., C]` is missing."""
    missing = tf.zeros_like(images[..., :1], tf.bool)
    if images.dtype.is_floating:
        missing = ~tf.reduce_all(tf.math.is_finite(images), -1, keepdims=True)
    if value is not None:
        reduce = tf.reduce_all if is_ordinary(value) else tf.reduce_any
        missing |= reduce(images == marker(value, images.dtype), -1, keepdims=True)
    return missing


def marker(value: float | None, dtype: tf.DType) -> tf.Tensor:
    """Returns a value that makes a pixel missing."""
    return tf.constant(dtype.as_numpy_dtype(float("nan") if value is None else value))


def blanked(images: tf.Tensor, missing: tf.Tensor) -> tf.Tensor:
    return tf.where(missing, tf.zeros([], images.dtype), images)


def resample(image: tf.Tensor, shape: tf.Tensor, value: float | None) -> tf.Tensor:
    """Scales `[H, W, C]`. Missing pixels blend into no others, and are scaled as a mask is."""
    missing = find(image, value)

    def around_missing() -> tf.Tensor:
        known = geometry.scale(tf.cast(blanked(image, missing), tf.float32), shape)
        weights = geometry.scale(tf.cast(~missing, tf.float32), shape)
        scaled = geometry.as_type(tf.math.divide_no_nan(known, weights), image.dtype)
        nearest = geometry.scale(image, shape, "nearest")
        return tf.where(find(nearest, value), nearest, scaled)

    blends = tf.reduce_any(missing) & tf.reduce_any(geometry.shape_of(image) != shape)
    scaled = tf.cond(blends, around_missing, lambda: geometry.scale(image, shape))
    return tf.ensure_shape(scaled, [None, None, image.shape[-1]])
