"""Decoding leaves the settings of the caller's process as they were, and works under any."""

import io
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import maskrecords
from maskrecords.decoding.label_images import read_label_images
from maskrecords.decoding.limits import Limits
from maskrecords.errors import SampleError
from tests.support.sources import save_image

MASK = np.kron(np.eye(8, dtype=np.uint8), np.full((32, 32), 255, np.uint8))
# Pillow reads all of these. Of TIFFs, it reads only those in an unusual colour space.
FORMATS = {"BMP": "L", "GIF": "L", "WEBP": "L", "PPM": "L", "JPEG": "L", "TIFF": "CMYK"}
# EXIF data that announces five tags and then ends.
BROKEN_EXIF = b"Exif\0\0II*\0\x08\0\0\0\x05\0"


def saved(kind):
    stream = io.BytesIO()
    Image.fromarray(MASK).convert(FORMATS[kind]).save(stream, kind, lossless=True)
    return stream.getvalue()


def area_of(data, **limits):
    [mask] = read_label_images([("mask", data)], Limits(**limits))
    return (mask.runs[:, 2] - mask.runs[:, 1]).sum()


def settings():
    return list(warnings.filters), Image.MAX_IMAGE_PIXELS


@pytest.fixture(autouse=True)
def eager_threads(monkeypatch):
    """Makes threads interleave often, and restores Pillow's limit if a test loses it."""
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", Image.MAX_IMAGE_PIXELS)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.parametrize("pillow_limit", [Image.MAX_IMAGE_PIXELS, 100])
def test_eight_threads_leave_the_settings_alone(pillow_limit):
    Image.MAX_IMAGE_PIXELS = pillow_limit
    files = [saved(kind) for kind in FORMATS] * 16
    before = settings()
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(area_of, files)) == {np.count_nonzero(MASK)}
    assert settings() == before


def test_a_dry_run_on_bmp_masks_leaves_the_settings_alone(tmp_path):
    for number in range(48):
        save_image(tmp_path / f"src/images/{number}.bmp", MASK)
        save_image(tmp_path / f"src/masks/{number}.bmp", MASK)
    # Importing a library may add filters of its own.
    build = maskrecords.build
    before = settings()
    assert build(tmp_path / "src", tmp_path / "out", dry_run=True).samples == 48
    assert settings() == before


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("pillow_limit", [MASK.size - 1, MASK.size // 3], ids=["warns", "raises"])
@pytest.mark.parametrize("kind", FORMATS)
def test_our_limit_on_pixels_decides_and_not_that_of_pillow(kind, pillow_limit):
    data = saved(kind)
    Image.MAX_IMAGE_PIXELS = pillow_limit
    assert area_of(data) == np.count_nonzero(MASK)
    with pytest.raises(SampleError, match="--max-pixels"):
        area_of(data, max_pixels=MASK.size - 1)
    assert pillow_limit == Image.MAX_IMAGE_PIXELS


@pytest.mark.slow
def test_an_image_that_pillow_refuses_by_default_is_read():
    image, stream = Image.new("1", (13_400, 13_400)), io.BytesIO()
    image.paste(1, (10, 20, 15, 22))
    image.save(stream, "BMP")
    with pytest.raises(Image.DecompressionBombError):
        Image.open(stream)
    assert area_of(stream.getvalue()) == 10


def test_a_command_does_not_show_the_warnings_of_pillow(cli, tmp_path, recwarn):
    path = save_image(tmp_path / "src/images/a.jpg", MASK, exif=BROKEN_EXIF)
    save_image(tmp_path / "src/masks/a.jpg", MASK, exif=BROKEN_EXIF)
    with pytest.warns(UserWarning, match="EXIF"), Image.open(path) as image:
        image.getexif()
    assert cli("build", tmp_path / "src", tmp_path / "out", "--dry-run").status == 0
    assert not [warning for warning in recwarn if "PIL" in warning.filename]
