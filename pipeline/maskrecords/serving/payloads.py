"""Decodes what a served model is sent, which is an image file or a serialized Example."""

import tensorflow as tf

from maskrecords.decoding.pictures import LUMA
from maskrecords.decoding.pixel_types import PixelFormat
from maskrecords.ops.decoding import decode_stored, dtype_of
from maskrecords.records import keys

_JPEG, _PNG = b"\xff\xd8\xff", b"\x89PN"


def decode_file(data: tf.Tensor, pixels: PixelFormat) -> tf.Tensor:
    """Returns `[H, W, C]` for a PNG, JPEG, BMP, GIF or WebP, with the model's pixel format."""
    dtype = dtype_of(pixels)
    if not pixels.is_unsigned:
        message = f"This model takes {pixels.dtype} values, which no such file holds. Send pixels."
        with tf.control_dependencies([tf.Assert(tf.strings.length(data) < 0, [message])]):
            side = tf.strings.length(data) * 0 + 1
        return tf.zeros([side, side, pixels.channels], dtype)

    def widened(image: tf.Tensor) -> tf.Tensor:
        return tf.cast(image, dtype) * 257 if pixels.depth == 16 else image

    def jpeg() -> tf.Tensor:
        return widened(tf.io.decode_jpeg(data, dct_method="INTEGER_ACCURATE"))

    def png() -> tf.Tensor:
        return tf.io.decode_png(data, dtype=dtype)

    def other() -> tf.Tensor:
        return widened(tf.io.decode_image(data, expand_animations=False))

    is_format = [tf.strings.substr(data, 0, 3) == signature for signature in (_JPEG, _PNG)]
    branch = tf.argmax([*is_format, True], output_type=tf.int32)
    image = tf.ensure_shape(tf.switch_case(branch, [jpeg, png, other]), [None, None, None])
    return tf.ensure_shape(_with_channels(image, pixels.channels), [None, None, pixels.channels])


def _with_channels(image: tf.Tensor, channels: int) -> tf.Tensor:
    found = tf.shape(image)[2]

    def colour() -> tf.Tensor:
        return tf.gather(image, tf.where(found < 3, [0, 0, 0], [0, 1, 2]), axis=2)

    def grey() -> tf.Tensor:
        luma = tf.reduce_sum(tf.cast(colour(), tf.int64) * LUMA.tolist(), axis=2, keepdims=True)
        return tf.cast((luma + 0x8000) // 0x10000, image.dtype)

    def convert() -> tf.Tensor:
        message = f"This model takes {channels} channels, which no image file holds. Send pixels."
        is_possible = tf.maximum(found, channels) <= 4
        with tf.control_dependencies([tf.Assert(is_possible, [message])]):
            bands = tf.identity(grey() if channels < 3 else colour())
        if channels in (1, 3):
            return bands
        opaque = tf.constant(image.dtype.max, image.dtype)
        return tf.concat([bands, tf.where(found % 2 == 0, image[..., -1:], opaque)], axis=2)

    return tf.cond(found == channels, lambda: image, convert)


def decode_example(example: tf.Tensor, pixels: PixelFormat) -> tf.Tensor:
    """Returns `[H, W, C]` for a record, or for an Example with only a file in `image/encoded`."""
    spec = {
        keys.ENCODED.name: tf.io.FixedLenFeature([], tf.string),
        keys.FORMAT.name: tf.io.FixedLenFeature([], tf.string, ""),
        keys.ORIENTATION.name: tf.io.FixedLenFeature([], tf.int64, 1),
        keys.HEIGHT.name: tf.io.FixedLenFeature([], tf.int64, 0),
        keys.WIDTH.name: tf.io.FixedLenFeature([], tf.int64, 0),
    }
    parsed = tf.io.parse_single_example(example, spec)
    data, image_format, orientation, *shape = (parsed[name] for name in spec)
    return tf.cond(
        (image_format == "raw") | (orientation != 1),
        lambda: decode_stored(data, image_format, orientation, shape, pixels, ("raw", "jpeg")),
        lambda: decode_file(data, pixels),
    )
