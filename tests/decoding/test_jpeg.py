"""JPEG files decode as Pillow decodes them, but damage that Pillow hides is reported."""

import contextlib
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


ODDITIES = {
    "bytes after the end": lambda data: data + b"a phone's trailer",
    "bytes between headers": lambda data: data.replace(b"\xff\xdb", b"\0\0\0\xff\xdb", 1),
    "unknown version": lambda data: data.replace(b"JFIF\0\1", b"JFIF\0\2"),
    "no scan parameters": lambda data: data.replace(b"\3\x11\0\x3f\0", b"\3\x11\0\0\0", 1),
    "no last marker": lambda data: data[:-2],
}


@pytest.mark.parametrize("oddity", ODDITIES)
def test_a_harmless_oddity_changes_nothing_and_hides_no_damage(oddity):
    data = ODDITIES[oddity](saved())
    assert data != saved()
    picture = read_picture("photo.jpg", data)
    np.testing.assert_array_equal(picture.pixels, by_pillow(saved()))
    assert not picture.warnings
    # TensorFlow would refuse the file itself, so it must not be stored.
    assert (picture.data is None) == (oddity == "no last marker")
    with pytest.raises(SampleError, match="damaged"):
        read_picture("photo.jpg", with_a_hole(data))


def test_no_hole_in_a_progressive_file_goes_unmentioned():
    data = saved(progressive=True)
    for start in range(700, len(data) - 600, 97):
        with contextlib.suppress(SampleError):
            assert read_picture("photo.jpg", data[:start] + data[start + 500 :]).warnings


@pytest.mark.parametrize(
    "options", [{}, {"mode": "L"}, {"mode": "CMYK"}, {"restart_marker_rows": 1}]
)
def test_a_file_that_lacks_a_piece_is_refused(options):
    data = saved(**options)
    for damaged in (
        with_a_hole(data),
        *(data[:-500] + end for end in (b"", data[-2:], bytes(5000))),
    ):
        with pytest.raises(SampleError, match=r"photo\.jpg: .* damaged .* Copy or export it again"):
            read_picture("photo.jpg", damaged)


def test_a_progressive_file_that_is_cut_between_its_scans_is_refused():
    data = saved(progressive=True)
    with pytest.raises(SampleError, match="Premature end"):
        read_picture("photo.jpg", data[: data.rindex(b"\xff\xc4")])


def test_pixel_data_that_is_left_over_is_read_with_a_warning():
    picture = read_picture("photo.jpg", saved()[:-2] + bytes(40) + b"\xff\xd9")
    np.testing.assert_array_equal(picture.pixels, by_pillow(saved()))
    assert "photo.jpg: it may be damaged" in picture.warnings[0]


def test_a_damaged_file_that_a_data_set_already_holds_still_opens():
    data = with_a_hole(saved())
    image = decode_image(StoredImage(data, "jpeg"), (75, 101), PixelFormat(3, "uint8"))
    np.testing.assert_array_equal(image, by_pillow(data))
