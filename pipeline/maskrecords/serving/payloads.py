"""Decodes what a served model is sent, which is an image file, an Example or an array."""

import tensorflow as tf

from maskrecords.decoding.pixel_types import PixelFormat
from maskrecords.ops.decoding import decode_stored, dtype_of, turn_upright
from maskrecords.records import keys
from maskrecords.serving.exif import orientation_of
from maskrecords.serving.image_files import decode_as_saved


def decode_file(data: tf.Tensor, pixels: PixelFormat) -> tf.Tensor:
    """Returns `[H, W, C]` for a PNG, JPEG, BMP, GIF or WebP, upright and in the model's format."""
    return turn_upright(decode_as_saved(data, pixels), orientation_of(data))


def decode_example(example: tf.Tensor, pixels: PixelFormat) -> tf.Tensor:
    """Returns `[H, W, C]` for a record, or for an Example with only a file in `image/encoded`."""
    spec = {
        keys.ENCODED.name: tf.io.FixedLenFeature([], tf.string),
        keys.FORMAT.name: tf.io.FixedLenFeature([], tf.string, ""),
        keys.ORIENTATION.name: tf.io.FixedLenFeature([], tf.int64, 0),
        keys.HEIGHT.name: tf.io.FixedLenFeature([], tf.int64, 0),
        keys.WIDTH.name: tf.io.FixedLenFeature([], tf.int64, 0),
    }
    parsed = tf.io.parse_single_example(example, spec)
    data, image_format, orientation, *shape = (parsed[name] for name in spec)

    def from_file() -> tf.Tensor:
        stated = tf.cond(orientation > 0, lambda: orientation, lambda: orientation_of(data))
        return turn_upright(decode_as_saved(data, pixels), stated)

    return tf.cond(
        image_format == "raw",
        lambda: decode_stored(data, image_format, orientation, shape, pixels, ("raw",)),
        from_file,
    )


def array_type(pixels: PixelFormat) -> tf.DType:
    """Returns the type that arrays are sent in.

    TensorFlow Serving's REST interface has no uint16, and wraps a value that a narrow type lacks.
    """
    dtype = dtype_of(pixels)
    return tf.int32 if dtype.is_integer else dtype


def decode_array(payload: tuple[tf.Tensor, tf.Tensor], pixels: PixelFormat) -> tf.Tensor:
    """Returns `[H, W, C]` for an array and its height and width, beyond which it is padding."""
    (array, size), dtype = payload, dtype_of(pixels)
    fits = tf.reduce_all((size > 0) & (size <= tf.shape(array)[:2]))
    message = "Expected size to be the height and width of pixels, found"
    with tf.control_dependencies([tf.Assert(fits, [message, size, "for", tf.shape(array)])]):
        array = array[: size[0], : size[1]]
    if array.dtype == dtype:
        return array
    low, high = tf.reduce_min(array), tf.reduce_max(array)
    message = f"Expected pixels from {dtype.min} to {dtype.max}, found"
    fits = (low >= dtype.min) & (high <= dtype.max)
    with tf.control_dependencies([tf.Assert(fits, [message, low, "to", high])]):
        return tf.cast(array, dtype)
