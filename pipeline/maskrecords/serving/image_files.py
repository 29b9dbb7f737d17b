"""Decodes an image file with graph ops, to the pixels that `predict` gets, or refuses it."""

import functools

import tensorflow as tf

from maskrecords.decoding.pictures import LUMA
from maskrecords.decoding.pixel_types import PixelFormat
from maskrecords.ops.decoding import dtype_of
from maskrecords.ops.geometry import shape_of
from maskrecords.serving.file_bytes import bytes_at, number, part, starts_with

_SEND_ARRAY = "Decode the image yourself, and send it to the signature arrays."
_STILL = "one image, not an animation"
_PNG_FRAME_COUNT = r"\C*\x00\x00\x00\x08acTL"
_TRANSPARENT_PNG_COLOUR = r"\C*\x00\x00\x00[\x02\x06]tRNS\C*"
_ADOBE_SEGMENT = r"\C*\x00\x0eAdobe\C*"
_WEBP_ANIMATION_FLAG = 2
_BMP_HEADER, _BMP_PLAIN, _BMP_MASKS = 14, 0, 3
_BGR_MASKS, _ALPHA_MASK = [0xFF0000, 0xFF00, 0xFF], 0xFF000000


def decode_as_saved(data: tf.Tensor, pixels: PixelFormat) -> tf.Tensor:
    """Returns `[H, W, C]` in the model's pixel format, without regard to an orientation."""
    dtype = dtype_of(pixels)

    def refused(expected: str) -> tf.Tensor:
        side = tf.strings.length(_required(data, tf.strings.length(data) < 0, expected)) * 0 + 1
        return tf.zeros([side, side, pixels.channels], dtype)

    def widened(image: tf.Tensor) -> tf.Tensor:
        return tf.cast(image, dtype) * 257 if pixels.depth == 16 else image

    if not pixels.is_unsigned:
        return refused(f"{pixels.dtype} values, which no such file holds")
    decoders = {
        b"\xff\xd8\xff": lambda: widened(_jpeg(data)),
        b"\x89PNG": lambda: _png(data, pixels),
        b"BM": lambda: widened(_bmp(data)),
        b"GIF8": lambda: widened(_gif(data)),
        b"RIFF": lambda: widened(_webp(data)),
    }
    branch = tf.argmax([*(starts_with(data, start) for start in decoders), True], 0, tf.int32)
    branches = [*decoders.values(), lambda: refused("a PNG, JPEG, BMP, GIF or WebP file")]
    image = tf.ensure_shape(tf.switch_case(branch, branches), [None, None, None])
    return tf.ensure_shape(_with_channels(image, pixels.channels), [None, None, pixels.channels])


def _required(value: tf.Tensor, condition: tf.Tensor, expected: str) -> tf.Tensor:
    with tf.control_dependencies([tf.Assert(condition, [f"Expected {expected}. {_SEND_ARRAY}"])]):
        return tf.identity(value)


def _jpeg(data: tf.Tensor) -> tf.Tensor:
    """Adobe's segment says that inks are stored inverted. Without it, decoders disagree."""
    is_cmyk = tf.io.extract_jpeg_shape(data)[2] == 4
    is_clear = tf.cond(
        is_cmyk, lambda: tf.strings.regex_full_match(data, _ADOBE_SEGMENT), lambda: True
    )
    data = _required(data, is_clear, "a JPEG file in RGB or grey, or in Adobe's CMYK")
    return tf.io.decode_jpeg(data, dct_method="INTEGER_ACCURATE")


def _png(data: tf.Tensor, pixels: PixelFormat) -> tf.Tensor:
    has_frames, has_one = (
        tf.strings.regex_full_match(data, rf"{_PNG_FRAME_COUNT}{count}\C*")
        for count in ("", r"\x00\x00\x00\x01")
    )
    data = _required(data, has_one | ~has_frames, _STILL)
    decode = functools.partial(tf.io.decode_png, data, dtype=dtype_of(pixels))
    if pixels.channels not in (2, 4):
        return decode()
    # A transparent colour becomes alpha only on request. Without one, that alpha can be wrong.
    has_colour = tf.strings.regex_full_match(data, _TRANSPARENT_PNG_COLOUR)
    return tf.cond(has_colour, lambda: decode(channels=4), decode)


def _webp(data: tf.Tensor) -> tf.Tensor:
    flags = tf.where(part(data, 12, 4) == "VP8X", bytes_at(data, 20, 1)[0], 0)
    is_still = flags // _WEBP_ANIMATION_FLAG % 2 == 0
    return tf.io.decode_image(_required(data, is_still, _STILL), expand_animations=False)


def _gif(data: tf.Tensor) -> tf.Tensor:
    """TensorFlow paints transparent pixels black, where their colour is in the palette."""
    values = tf.io.decode_raw(data, tf.uint8)
    start, label, size, flags = (values[offset : offset - 7] for offset in range(4))
    is_control_block = (start == 0x21) & (label == 0xF9) & (size == 4) & (values[7:] == 0)
    is_opaque = ~tf.reduce_any(is_control_block & (flags % 2 == 1))
    frames = tf.io.decode_gif(data)
    image = _required(frames, tf.shape(frames)[0] == 1, _STILL)[0]
    width, height = tf.unstack(number(tf.reshape(bytes_at(data, 6, 4), [2, 2]), True))
    is_full = tf.reduce_all(shape_of(image) == [height, width])
    image = _required(image, is_full, "a GIF file whose image fills its canvas")
    return _required(image, is_opaque, "a GIF file without transparency")


def _bmp(data: tf.Tensor) -> tf.Tensor:
    """TensorFlow gives the stored bytes, whatever the header says that they mean."""
    fields = (10, 4), (14, 4), (18, 4), (22, 4), (28, 2), (30, 4)
    offset, info_size, width, height, bits, compression = (
        number(bytes_at(data, start, count), True) for start, count in fields
    )
    masks = number(tf.reshape(bytes_at(data, 54, 16), [4, 4]), True)
    is_plain = (compression == _BMP_PLAIN) & tf.reduce_any(bits == [8, 24, 32])
    is_bgr = (compression == _BMP_MASKS) & (bits == 32) & tf.reduce_all(masks[:3] == _BGR_MASKS)
    is_known = (info_size >= 40) & (is_plain | is_bgr)
    expected = "an uncompressed Windows BMP file of 8, 24 or 32 bits, in the usual order of colours"
    # TensorFlow refuses bytes after the pixels. The height is negative if rows start at the top.
    rows, row_bytes = tf.minimum(height, 2**32 - height), (width * bits + 31) // 32 * 4
    values = tf.io.decode_bmp(
        part(_required(data, is_known, expected), 0, offset + rows * row_bytes)
    )

    def through_palette() -> tf.Tensor:
        palette = tf.reshape(bytes_at(data, _BMP_HEADER + info_size, 1024), [256, 4])[:, 2::-1]
        return tf.gather(tf.cast(palette, tf.uint8), tf.cast(values[..., 0], tf.int32))

    has_alpha = is_bgr & (info_size >= 56) & (masks[3] == _ALPHA_MASK)
    return tf.cond(bits == 8, through_palette, lambda: values[..., : tf.where(has_alpha, 4, 3)])


def _with_channels(image: tf.Tensor, channels: int) -> tf.Tensor:
    found = tf.shape(image)[2]

    def colour() -> tf.Tensor:
        return tf.gather(image, tf.where(found < 3, [0, 0, 0], [0, 1, 2]), axis=2)

    def grey() -> tf.Tensor:
        luma = tf.reduce_sum(tf.cast(colour(), tf.int64) * LUMA.tolist(), axis=2, keepdims=True)
        return tf.cast((luma + 0x8000) // 0x10000, image.dtype)

    def convert() -> tf.Tensor:
        is_possible = tf.maximum(found, channels) <= 4
        bands = grey() if channels < 3 else colour()
        bands = _required(bands, is_possible, f"{channels} channels, which no such file holds")
        if channels in (1, 3):
            return bands
        opaque = tf.constant(image.dtype.max, image.dtype)
        return tf.concat([bands, tf.where(found % 2 == 0, image[..., -1:], opaque)], axis=2)

    return tf.cond(found == channels, lambda: image, convert)
