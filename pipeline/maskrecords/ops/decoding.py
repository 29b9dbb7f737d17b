"""Decodes a record's image as `records.images.decode_image` does, but with graph ops."""

from collections.abc import Sequence

import tensorflow as tf

from maskrecords.decoding.pixel_types import PixelFormat
from maskrecords.ops.geometry import orient

# For each EXIF orientation: reverse the rows, reverse the columns, then transpose.
_UNDO = [[o in (3, 4, 6, 7), o in (2, 3, 7, 8), o >= 5] for o in range(9)]


def dtype_of(pixels: PixelFormat) -> tf.DType:
    return tf.as_dtype(pixels.dtype)


def turn_upright(image: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    """Undoes an EXIF orientation on `[H, W, C]`."""

    def turned() -> tf.Tensor:
        undo = tf.gather(_UNDO, orientation)
        return orient(image, undo[:2], undo[2])

    return tf.cond(tf.equal(orientation, 1), lambda: image, turned)


def decode_stored(
    data: tf.Tensor,
    image_format: tf.Tensor,
    orientation: tf.Tensor,
    shape: tf.Tensor,
    pixels: PixelFormat,
    formats: Sequence[str] = ("raw", "png", "jpeg"),
) -> tf.Tensor:
    """Returns one record's upright `[H, W, C]` image, in the data set's type.

    The graph holds a decoder only for the `formats` that can occur.
    """
    channels, dtype = pixels.channels, dtype_of(pixels)

    def raw() -> tf.Tensor:
        return tf.reshape(tf.io.decode_raw(data, dtype), [shape[0], shape[1], channels])

    def png() -> tf.Tensor:
        # The decoder converts to 1, 3 or 4 channels; a file in a set of 2 has those already.
        return tf.io.decode_png(data, 0 if channels == 2 else channels, dtype)

    def jpeg() -> tf.Tensor:
        image = tf.io.decode_jpeg(data, channels, dct_method="INTEGER_ACCURATE")
        return turn_upright(image, orientation)

    possible = {"raw": raw}
    if pixels.suits_png:
        possible["png"] = png
    if pixels.suits_jpeg:
        possible["jpeg"] = jpeg
    names = [name for name in formats if name in possible]
    if len(names) == 1:
        image = possible[names[0]]()
    else:
        branch = tf.argmax(tf.equal(names, image_format), output_type=tf.int32)
        image = tf.switch_case(branch, [possible[name] for name in names])
    return tf.ensure_shape(image, [None, None, channels])
