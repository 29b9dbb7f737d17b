"""Decodes what a served model is sent, which is an image file, an Example or an array."""

import tensorflow as tf

from maskrecords.decoding.pictures import LUMA
from maskrecords.decoding.pixel_types import PixelFormat
from maskrecords.ops.decoding import decode_stored, dtype_of, turn_upright
from maskrecords.records import keys
from maskrecords.serving.exif import orientation_of

_JPEG, _PNG, _OTHERS = b"\xff\xd8\xff", b"\x89PN", r"(BM|GIF8|RIFF)\C*"
_SEND_ARRAY = "Decode the image yourself, and send it to the signature arrays."


def decode_file(data: tf.Tensor, pixels: PixelFormat) -> tf.Tensor:
    """Returns `[H, W, C]` for a PNG, JPEG, BMP, GIF or WebP, upright and in the model's format."""
    return turn_upright(_decode_as_saved(data, pixels), orientation_of(data))


def _decode_as_saved(data: tf.Tensor, pixels: PixelFormat) -> tf.Tensor:
    dtype = dtype_of(pixels)
    if not pixels.is_unsigned:
        message = f"This model takes {pixels.dtype} values, which no such file holds. {_SEND_ARRAY}"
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
        message = f"Expected a PNG, JPEG, BMP, GIF or WebP file, found another. {_SEND_ARRAY}"
        is_known = tf.strings.regex_full_match(data, _OTHERS)
        with tf.control_dependencies([tf.Assert(is_known, [message])]):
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
        message = f"This model takes {channels} channels, which no file holds. {_SEND_ARRAY}"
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
        keys.ORIENTATION.name: tf.io.FixedLenFeature([], tf.int64, 0),
        keys.HEIGHT.name: tf.io.FixedLenFeature([], tf.int64, 0),
        keys.WIDTH.name: tf.io.FixedLenFeature([], tf.int64, 0),
    }
    parsed = tf.io.parse_single_example(example, spec)
    data, image_format, orientation, *shape = (parsed[name] for name in spec)

    def from_file() -> tf.Tensor:
        stated = tf.cond(orientation > 0, lambda: orientation, lambda: orientation_of(data))
        return turn_upright(_decode_as_saved(data, pixels), stated)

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
