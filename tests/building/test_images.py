"""The channels, depth and storage of a data set's images."""

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

import maskrecords
from maskrecords.text import stable_fraction
from tests.support.sources import save_image

pytestmark = pytest.mark.slow

RGB = np.random.default_rng(0).integers(0, 256, (24, 32, 3), dtype=np.uint8)
GREY = RGB[..., :1]
OPAQUE = np.dstack([RGB, np.full((24, 32), 255, np.uint8)])
TRANSPARENT = np.dstack([RGB, GREY])


def build(folder, images=(), **options):
    for key, image in dict(images).items():
        path = folder / "src" / key / "images" / "image.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(imagecodecs.png_encode(np.ascontiguousarray(image.squeeze())))
    options = {"layout": "sample-folders", "workers": 0, **options}
    result = maskrecords.build(folder / "src", folder / "out", **options)
    return result, {s.key: s.image for s in maskrecords.read_samples(folder / "out")}


def assert_images(found, expected):
    assert found.keys() == expected.keys()
    for key, image in expected.items():
        np.testing.assert_array_equal(found[key], image, strict=True)


def test_grey_colour_and_alpha_share_a_data_set_and_conversions_are_counted(tmp_path):
    result, images = build(tmp_path, {"a": GREY, "b": RGB, "c": OPAQUE, "d": TRANSPARENT})
    assert_images(images, {"a": GREY.repeat(3, axis=2), "b": RGB, "c": RGB, "d": RGB})
    assert result.tallies["grey images stored as colour"] == 1
    assert result.tallies["images whose transparency was dropped (--channels 4 keeps it)"] == 1

    luma = np.asarray(Image.fromarray(RGB).convert("L"))[..., None]
    assert_images(build(tmp_path, channels=1)[1], {"a": GREY, "b": luma, "c": luma, "d": luma})


def test_transparency_is_kept_where_it_is_the_rule(tmp_path):
    _, images = build(tmp_path, {"a": TRANSPARENT, "b": TRANSPARENT, "c": RGB})
    assert_images(images, {"a": TRANSPARENT, "b": TRANSPARENT, "c": OPAQUE})


def test_one_colour_image_that_the_first_look_misses_keeps_its_colour(tmp_path):
    keys = sorted(map(str, range(40)), key=lambda key: stable_fraction(key, "probe"))
    result, images = build(tmp_path, {**dict.fromkeys(keys, GREY), keys[-1]: RGB})
    assert_images(images, {**dict.fromkeys(keys, GREY.repeat(3, axis=2)), keys[-1]: RGB})
    assert result.version == 1
    assert len(list(tmp_path.rglob("*.tfrecord"))) == len(result.splits)


def test_mixed_depths_ask_for_one(tmp_path):
    deep = RGB.astype(np.uint16) * 201
    with pytest.raises(maskrecords.DataError, match=r"8 bits \(as in a\).*--depth 16"):
        build(tmp_path, {"a": RGB, "b": deep})
    assert_images(build(tmp_path, depth=16)[1], {"a": RGB * np.uint16(257), "b": deep})
    assert_images(build(tmp_path, depth=8)[1], {"a": RGB, "b": (deep >> 8).astype(np.uint8)})


def test_many_bands_keep_their_values(tmp_path):
    bands = np.random.default_rng(1).integers(0, 2**16, (9, 11, 6), dtype=np.uint16)
    (tmp_path / "src/a/images").mkdir(parents=True)
    path = tmp_path / "src/a/images/image.tif"
    tifffile.imwrite(path, bands, photometric="minisblack", planarconfig="contig")
    assert_images(build(tmp_path)[1], {"a": bands})


def test_a_photo_keeps_its_own_bytes_and_is_read_upright(tmp_path):
    expected, files = {}, []
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        path = save_image(tmp_path / f"src/{orientation}/images/photo.jpg", RGB, exif=exif)
        expected[str(orientation)] = np.asarray(ImageOps.exif_transpose(Image.open(path)))
        files.append(path.read_bytes())
    assert_images(build(tmp_path)[1], expected)
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*.tfrecord"))
    assert all(file in stored for file in files)


@pytest.mark.parametrize(
    ("options", "stored", "tolerance"),
    [
        ({"size": "24x32"}, "raw", 0),
        ({"size": "24x32", "image_format": "png"}, "png", 0),
        ({"image_format": "jpeg", "jpeg_quality": 100}, "jpeg", 4),
    ],
)
def test_image_formats(tmp_path, options, stored, tolerance):
    save_image(tmp_path / "src/a/images/image.bmp", RGB)
    _, images = build(tmp_path, **options)
    assert maskrecords.open_dataset(tmp_path / "out").manifest.image_formats == (stored,)
    assert np.abs(images["a"].astype(int) - RGB).max() <= tolerance
