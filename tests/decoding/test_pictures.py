import io
import json
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from maskrecords.decoding.limits import Limits
from maskrecords.decoding.pictures import conform, read_picture
from maskrecords.decoding.pixel_types import PixelFormat
from maskrecords.errors import SampleError

RNG = np.random.default_rng(0)
RGB = RNG.integers(0, 256, (9, 14, 3), np.uint8)
DEEP = RNG.integers(0, 65536, (9, 14, 5), np.uint16)


def saved(image, kind, **options):
    stream = io.BytesIO()
    image.save(stream, kind, **options)
    return stream.getvalue()


def tiff(values, **options):
    stream = io.BytesIO()
    tifffile.imwrite(stream, values, **options)
    return stream.getvalue()


def pixels(data, **limits):
    return read_picture("named.jpg", data, Limits(**limits)).pixels


@pytest.mark.parametrize(
    ("kind", "mode"),
    [
        *[(kind, mode) for kind in ("PNG", "TIFF", "BMP") for mode in ("1", "L", "P", "RGB")],
        *[("JPEG", "L"), ("JPEG", "RGB"), ("JPEG", "CMYK"), ("TIFF", "CMYK"), ("TIFF", "YCbCr")],
        *[("GIF", "P"), ("GIF", "L"), ("WEBP", "RGB"), ("PPM", "RGB"), ("PNG", "RGBA")],
    ],
)
def test_the_content_decides_and_colours_equal_pillows(kind, mode):
    data = saved(Image.fromarray(RGB).convert(mode), kind)
    picture = read_picture("named.jpg", data)
    assert not picture.kind.has_alpha
    np.testing.assert_array_equal(
        conform("", picture, PixelFormat(3, "uint8")), Image.open(io.BytesIO(data)).convert("RGB")
    )


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "WEBP"])
def test_transparency_is_kept(kind):
    rgba = np.dstack([RGB, RGB[..., 0] | 1])
    np.testing.assert_array_equal(pixels(saved(Image.fromarray(rgba), kind, lossless=True)), rgba)


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_every_orientation_is_turned_upright(kind, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    data = saved(Image.fromarray(RGB), kind, exif=exif)
    np.testing.assert_array_equal(
        pixels(data), ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    )


@pytest.mark.parametrize("orientation", [3, 6])
def test_a_cmyk_tiff_is_turned_once(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    data = saved(Image.fromarray(RGB).convert("CMYK"), "TIFF", exif=exif)
    np.testing.assert_array_equal(pixels(data), np.rot90(RGB, {3: 2, 6: -1}[orientation]))


@pytest.mark.parametrize(
    ("data", "channels"),
    [
        (imagecodecs.png_encode(DEEP[..., 0].copy()), 1),
        (imagecodecs.png_encode(DEEP[..., :3].copy()), 3),
        (tiff(DEEP[..., 0], byteorder=">", compression="lzw"), 1),
        (tiff(DEEP[..., 0].astype(np.float32)), 1),
        (tiff(DEEP[..., :3], photometric="rgb", bigtiff=True), 3),
        (tiff(DEEP, photometric="minisblack", planarconfig="contig"), 5),
        (tiff(DEEP.transpose(2, 0, 1), photometric="minisblack", planarconfig="separate"), 5),
        (tiff(DEEP.transpose(2, 0, 1), imagej=True, metadata={"axes": "CYX"}), 5),
        (tiff(DEEP), 5),
    ],
    ids=range(9),
)
def test_deep_and_many_channel_images_keep_their_values(data, channels):
    np.testing.assert_array_equal(pixels(data), DEEP[..., :channels], strict=True)


def frames(kind):
    first, *rest = (Image.fromarray(RGB[..., n]) for n in range(3))
    return saved(first, kind, save_all=True, append_images=rest)


@pytest.mark.parametrize(
    ("data", "said"),
    [
        *[(frames(kind), "3D stack") for kind in ("TIFF", "GIF", "PNG", "WEBP")],
        (tiff(np.zeros((6, 20, 30), np.uint8)), "3D stack"),
        (tiff(DEEP.transpose(2, 0, 1), imagej=True, metadata={"axes": "ZYX"}), "3D stack"),
        *[
            (saved(Image.fromarray(RGB), k)[:-40], "damaged")
            for k in ("PNG", "JPEG", "TIFF", "BMP")
        ],
        (b"<html>404</html>", "<html>"),
    ],
    ids=range(11),
)
def test_what_is_not_one_whole_image_is_refused(data, said):
    with pytest.raises(SampleError, match=said):
        pixels(data)


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP"])
def test_the_pixel_limit(kind):
    data = saved(Image.fromarray(RGB), kind)
    assert pixels(data, max_pixels=126).shape[:2] == (9, 14)
    with pytest.raises(SampleError, match=r"found 9x14.*--max-pixels"):
        pixels(data, max_pixels=125)


def test_a_huge_header_is_refused_without_decoding():
    data = saved(Image.fromarray(RGB), "PNG")
    header = b"IHDR" + struct.pack(">II", 10**6, 10**6) + data[24:29]
    with pytest.raises(SampleError, match="found 1000000x1000000"):
        pixels(data[:12] + header + zlib.crc32(header).to_bytes(4) + data[33:])


def test_pngsuite(real_data):
    notes = json.loads((real_data / "notes/pngsuite.json").read_text())["samples"]
    assert len(notes) == 161
    for name, note in notes.items():
        path = real_data / "pngsuite" / note["image"]
        picture = read_picture(name, path.read_bytes())
        rgba = conform(name, picture, PixelFormat(4, "uint8"))
        if note["bit_depth"] == 16:
            whole = np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
            np.testing.assert_array_equal(
                picture.pixels, whole[..., : picture.pixels.shape[2]], name
            )
        if note["image_mode"] == "I;16":
            assert picture.pixels[..., 0].sum() == note["value_sum"], name
        else:
            np.testing.assert_array_equal(
                rgba[..., :3], np.array(Image.open(path).convert("RGBA"))[..., :3], name
            )
        if note["bit_depth"] < 16:
            assert rgba.sum(axis=(0, 1)).tolist() == note["upstream_rgba_sums"], name
