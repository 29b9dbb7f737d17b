"""Reads an image file's orientation with graph ops, from where a build and `predict` read it."""

from collections.abc import Callable

import tensorflow as tf

from maskrecords.serving.file_bytes import bytes_at, length_of, number, part, starts_with

_EXIF, _XMP = b"Exif\0\0", b"http://ns.adobe.com/xap/1.0/\0"
_APP1, _START_OF_SCAN = 0xE1, 0xDA
_ORIENTATION_TAG, _ENTRY_BYTES = 274, 12
_SHORTS, _LONGS = [3, 8], [4, 9]
_XMP_ORIENTATION = r'\C*?tiff:Orientation(?:="|>)([0-9])\C*'

# Where the next part of a file starts, and the EXIF and XMP data found so far.
_Found = tuple[tf.Tensor, tf.Tensor, tf.Tensor]


def orientation_of(data: tf.Tensor) -> tf.Tensor:
    """Returns the int64 orientation, 1 to 8, of a JPEG, PNG or WebP file, and 1 for any other."""
    formats = [
        (starts_with(data, b"\xff\xd8"), lambda: _walk(data, 2, _jpeg_segment)),
        (starts_with(data, b"\x89PNG"), lambda: _walk(data, 8, _png_chunk)),
        (starts_with(data, b"RIFF"), lambda: _walk(data, 12, _webp_chunk)),
    ]
    exif, xmp = tf.case(formats, default=lambda: (tf.constant(""), tf.constant("")))
    stated = tf.concat([_in_xmp(xmp), _in_exif(exif)], 0)[-1]
    return tf.where((stated >= 1) & (stated <= 8), stated, 1)


def _walk(data: tf.Tensor, start: int, step: Callable[..., _Found]) -> tuple[tf.Tensor, tf.Tensor]:
    _, exif, xmp = tf.while_loop(
        lambda position, *_: position < length_of(data),
        lambda *found: step(data, *found),
        (tf.constant(start, tf.int64), tf.constant(""), tf.constant("")),
    )
    return exif, xmp


def _jpeg_segment(data: tf.Tensor, position: tf.Tensor, exif: tf.Tensor, xmp: tf.Tensor) -> _Found:
    lead, kind, *_ = tf.unstack(header := bytes_at(data, position, 4))
    # Between segments there may be padding, stray bytes, and markers that have no length.
    is_segment = (lead == 0xFF) & (kind >= 0xC0) & (kind < 0xFF) & ((kind < 0xD0) | (kind > 0xD9))
    length = number(header[2:])
    body = part(data, position + 4, tf.where(is_segment & (kind == _APP1), length - 2, 0))
    end = tf.where(kind == _START_OF_SCAN, length_of(data), position + 2 + length)
    return (
        tf.where(is_segment, end, position + 1),
        tf.where((exif == "") & starts_with(body, _EXIF), body, exif),
        tf.where(starts_with(body, _XMP), body, xmp),
    )


def _png_chunk(data: tf.Tensor, position: tf.Tensor, exif: tf.Tensor, xmp: tf.Tensor) -> _Found:
    length, kind = number(bytes_at(data, position, 4)), part(data, position + 4, 4)
    body = part(data, position + 8, tf.where(kind == "eXIf", length, 0))
    end = tf.where(kind == "IEND", length_of(data), position + 12 + length)
    return end, tf.where(kind == "eXIf", body, exif), xmp


def _webp_chunk(data: tf.Tensor, position: tf.Tensor, exif: tf.Tensor, xmp: tf.Tensor) -> _Found:
    kind, length = part(data, position, 4), number(bytes_at(data, position + 4, 4), True)
    body = part(data, position + 8, length)
    end = position + 8 + length + length % 2
    return end, tf.where(kind == "EXIF", body, exif), tf.where(kind == "XMP ", body, xmp)


def _in_xmp(xmp: tf.Tensor) -> tf.Tensor:
    """Returns one value, which is 1 if none is stated."""
    is_stated = tf.strings.regex_full_match(xmp, _XMP_ORIENTATION)
    digit = tf.strings.regex_replace(xmp, _XMP_ORIENTATION, r"\1", replace_global=False)
    return tf.strings.to_number(tf.where(is_stated, digit, "1"), tf.int64)[None]


def _in_exif(exif: tf.Tensor) -> tf.Tensor:
    """Returns the value of each orientation entry in the first directory, which may have none."""
    tiff = tf.strings.regex_replace(exif, r"^(Exif\x00\x00)+", "")
    is_little = starts_with(tiff, b"II")
    directory = number(bytes_at(tiff, 4, 4), is_little)
    whole_entries = tf.maximum(length_of(tiff) - directory - 2, 0) // _ENTRY_BYTES
    count = tf.minimum(number(bytes_at(tiff, directory, 2), is_little), whole_entries)
    table = tf.io.decode_raw(part(tiff, directory + 2, count * _ENTRY_BYTES), tf.uint8)
    entries = tf.reshape(tf.cast(table, tf.int64), [-1, _ENTRY_BYTES])
    entries = entries[number(entries[:, :2], is_little) == _ORIENTATION_TAG]

    kinds, counts = number(entries[:, 2:4], is_little), number(entries[:, 4:8], is_little)
    is_short, is_long = (tf.reduce_any(kinds[:, None] == each, 1) for each in (_SHORTS, _LONGS))
    message = "Expected an EXIF orientation that is one whole number. Save the image upright."
    is_plain = tf.reduce_all((is_short | is_long) & (counts == 1))
    with tf.control_dependencies([tf.Assert(is_plain, [message])]):
        short, long = number(entries[:, 8:10], is_little), number(entries[:, 8:], is_little)
        return tf.where(is_short, short, long)
