"""JPEG files decode as Pillow decodes them, but damage that Pillow hides is reported."""

import io

import numpy as np
import pytest
from PIL import Image

from maskrecords import SampleError
from maskrecords.decoding.pictures import read_picture
from maskrecords.decoding.pixel_types import PixelFormat
from maskrecords.records.images import StoredImage, decode_image

PHOTO = Image.fromarray(np.random.default_rng(0).integers(0, 256, (75, 101, 3), np.uint8))


def saved(mode="RGB", **options):
    stream = io.BytesIO()
    PHOTO.convert(mode).save(stream, "JPEG", **options)
    return stream.getvalue()


def by_pillow(data):
    image = Image.open(io.BytesIO(data))
    return np.atleast_3d(image if image.mode == "L" else image.convert("RGB"))


def with_a_hole(data):
    return data[: len(data) // 2] + data[-len(data) // 4 :]


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        *({"subsampling": kind} for kind in ("4:4:4", "4:2:2", "4:2:0")),
        *({"mode": "L"}, {"mode": "CMYK"}, {"keep_rgb": True}, {"restart_marker_rows": 1}),
    ],
)
def test_pixels_equal_pillows(options, progressive):
    data = saved(progressive=progressive, **options)
    picture = read_picture("photo.jpg", data)
    np.testing.assert_array_equal(picture.pixels, by_pillow(data))
    assert not picture.warnings


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data + b"a phone's trailer",
        lambda data: data.replace(b"\xff\xdb", b"\0\0\0\xff\xdb", 1),
        lambda data: data.replace(b"JFIF\0\1", b"JFIF\0\2"),
    ],
    ids=["bytes after the end", "bytes between headers", "unknown version"],
)
def test_harmless_oddities_change_nothing(change):
    picture = read_picture("photo.jpg", change(saved()))
    np.testing.assert_array_equal(picture.pixels, by_pillow(saved()))
    assert not picture.warnings


@pytest.mark.parametrize(
    "options", [{}, {"mode": "L"}, {"mode": "CMYK"}, {"restart_marker_rows": 1}]
)
def test_a_file_that_lacks_a_piece_is_refused(options):
    data = saved(**options)
    for damaged in (with_a_hole(data), data[:-500], data[:-500] + data[-2:]):
        with pytest.raises(SampleError, match=r"photo\.jpg: .* damaged .* Copy or export it again"):
            read_picture("photo.jpg", damaged)


def test_pixel_data_that_is_left_over_is_read_with_a_warning():
    picture = read_picture("photo.jpg", saved()[:-2] + bytes(40) + b"\xff\xd9")
    np.testing.assert_array_equal(picture.pixels, by_pillow(saved()))
    assert "photo.jpg: it may be damaged" in picture.warnings[0]


def test_a_damaged_file_that_a_data_set_already_holds_still_opens():
    data = with_a_hole(saved())
    image = decode_image(StoredImage(data, "jpeg"), (75, 101), PixelFormat(3, "uint8"))
    np.testing.assert_array_equal(image, by_pillow(data))
