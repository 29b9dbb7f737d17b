"""A served file is turned as Pillow turns it, which is how a build and `predict` do."""

import io
import struct

import hypothesis
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import strategies as st
from PIL import Image, ImageOps

from maskrecords.decoding.pixel_types import PixelFormat
from maskrecords.serving import payloads

PICTURE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (9, 14, 3), np.uint8))
XMP = b'<x:xmpmeta>\xff<rdf:Description tiff:Orientation="%d"/></x:xmpmeta>'


@pytest.fixture(scope="module")
def decode():
    traced = tf.function(
        lambda data: payloads.decode_file(data, PixelFormat(3, "uint8")), autograph=False
    )
    return lambda data: traced(tf.constant(data)).numpy()


def saved(image_format, **options):
    file = io.BytesIO()
    PICTURE.save(file, image_format, **options)
    return file.getvalue()


def upright(data):
    return np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB"))


def exif_of(order, entries, gap=0):
    """Each entry is a tag, a type and a value."""
    table = b"".join(
        struct.pack(f"{order}HHI{'H2x' if kind == 3 else 'I'}", tag, kind, 1, value)
        for tag, kind, value in entries
    )
    start = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 8 + gap)
    return (
        b"Exif\0\0" + start + bytes(gap) + struct.pack(f"{order}H", len(entries)) + table + bytes(4)
    )


def segment(kind, body):
    return struct.pack(">BBH", 0xFF, kind, len(body) + 2) + body


@hypothesis.given(
    image_format=st.sampled_from(["JPEG", "PNG", "WEBP"]),
    order=st.sampled_from("<>"),
    entry=st.none() | st.tuples(st.just(274), st.sampled_from([3, 4]), st.integers(0, 9)),
    others=st.lists(st.tuples(st.sampled_from([256, 296, 531]), st.just(3), st.integers(0, 300))),
    gap=st.integers(0, 5),
    in_xmp=st.none() | st.integers(1, 8),
)
def test_each_way_to_state_an_orientation(decode, image_format, order, entry, others, gap, in_xmp):
    options = {"exif": exif_of(order, sorted([*others, *filter(None, [entry])]), gap)}
    if in_xmp and image_format != "PNG":
        options["xmp"] = XMP % in_xmp
    data = saved(image_format, lossless=True, **options)
    np.testing.assert_array_equal(decode(data), upright(data))


def test_only_the_photos_own_orientation_counts(decode):
    """Phones put a thumbnail inside the file, and other pictures after it."""
    other = saved("JPEG", exif=exif_of(">", [(274, 3, 3)]))
    own = segment(0xE1, exif_of("<", [(274, 3, 8)]))
    start, rest = saved("JPEG")[:2], saved("JPEG")[2:]
    for header, shape in ((b"", (9, 14, 3)), (b"\xff\xff" + own, (14, 9, 3))):
        data = start + segment(0xE2, other) + header + rest + other
        assert decode(data).shape == shape
        np.testing.assert_array_equal(decode(data), upright(data))


@pytest.mark.filterwarnings("ignore:.*(Corrupt EXIF|Truncated)")
def test_exif_data_that_is_cut_short(decode):
    exif = exif_of(">", [(256, 3, 1), (274, 3, 6), (296, 3, 2)])
    for length in range(14, len(exif)):
        data = saved("JPEG", exif=exif[:length])
        np.testing.assert_array_equal(decode(data), upright(data), str(length))


def test_an_orientation_of_another_type_is_refused(decode):
    with pytest.raises(tf.errors.InvalidArgumentError, match="Save the image upright"):
        decode(saved("JPEG", exif=exif_of(">", [(274, 5, 8)])))


def test_real_photos(decode, real_data):
    paths = sorted((real_data / "exif").glob("*.jpg"))
    assert paths
    for path in paths:
        np.testing.assert_array_equal(decode(path.read_bytes()), upright(path.read_bytes()))
