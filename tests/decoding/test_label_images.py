import io
import json

import numpy as np
import pytest
import tifffile
from PIL import Image

from maskrecords.decoding.label_images import read_label_images
from maskrecords.decoding.limits import Limits
from maskrecords.decoding.pictures import read_picture
from maskrecords.errors import SampleError
from tests.support.surveys import block, coloured, ids, with_palette


def decode(data):
    [mask] = read_label_images([("m", data)], Limits())
    plane = np.zeros(mask.shape, np.int64)
    for (row, start, stop), value in zip(mask.runs, mask.values, strict=True):
        plane[row, start:stop] = value
    return mask, plane


def through(image, kind, **options):
    stream = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(
        stream, kind, **options
    )
    return decode(stream.getvalue())


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "BMP", "GIF"])
def test_palette_indices_are_not_turned_into_colours(kind):
    mask, plane = through(with_palette(ids(3, 200, 1)), kind, optimize=False)
    np.testing.assert_array_equal(plane, ids(3, 200, 1))
    assert not mask.is_colour


@pytest.mark.parametrize(
    ("kind", "dtype", "most"),
    [
        ("PNG", np.uint16, 65535),
        ("TIFF", np.uint16, 65535),
        ("TIFF", np.int32, 2**31 - 1),
        ("TIFF", np.float32, 2**20),
    ],
)
def test_large_ids_do_not_wrap(kind, dtype, most):
    values = ids(1, 256, most, dtype=dtype)
    np.testing.assert_array_equal(through(values, kind)[1], values)


def test_colours_greys_and_transparency():
    mask, plane = through(coloured((1, 2, 3)), "PNG")
    assert (mask.is_colour, plane.max()) == (True, 0x010203)
    mask, plane = through(coloured((7, 7, 7)), "PNG")
    assert (mask.is_colour, plane.max()) == (False, 7)
    for ink in (0, 255):
        drawn = np.dstack([np.full_like(block(), ink)] * 3 + [block()])
        np.testing.assert_array_equal(through(drawn, "PNG")[1], block())


def test_lossy_and_one_bit_files_say_so():
    assert [through(block(), kind)[0].is_lossy for kind in ("JPEG", "WEBP", "PNG")] == [
        True,
        True,
        False,
    ]
    assert not through(block(), "WEBP", lossless=True)[0].is_lossy
    assert all(through(block() > 0, kind)[0].is_bilevel for kind in ("PNG", "TIFF", "BMP"))


def test_fractions_are_refused():
    with pytest.raises(SampleError, match="fractions"):
        through(block(value=0.5, dtype=np.float32), "TIFF")


def test_pngsuite_gives_raw_values(real_data):
    notes = json.loads((real_data / "notes/pngsuite.json").read_text())["samples"]
    raw = {name: note for name, note in notes.items() if note["colour_type"] in (0, 3)}
    assert len(raw) > 100
    for name, note in raw.items():
        plane = decode((real_data / "pngsuite" / note["image"]).read_bytes())[1]
        assert (plane.sum(), plane.max()) == (note["value_sum"], note["value_max"]), name


@pytest.mark.parametrize("dtype", [bool, np.uint8])
def test_a_white_is_zero_tiff_is_a_mask_by_value_and_a_picture_as_it_shows(dtype):
    stream = io.BytesIO()
    tifffile.imwrite(stream, np.eye(9, dtype=dtype), photometric="miniswhite")
    np.testing.assert_array_equal(decode(stream.getvalue())[1], np.eye(9))
    picture = read_picture("p", stream.getvalue())
    np.testing.assert_array_equal(picture.pixels[..., 0], Image.open(stream).convert("L"))
