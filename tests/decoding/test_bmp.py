import io
import struct

import numpy as np
import pytest
from PIL import Image

from maskrecords.decoding.limits import Limits
from maskrecords.decoding.pictures import read_picture
from maskrecords.decoding.rasters import read_raster

PALETTES = {
    "black": [(0, 0, 0)],
    "black and white": [(0, 0, 0), (255, 255, 255)],
    "white and black": [(255, 255, 255), (0, 0, 0)],
    "counting": [(value,) * 3 for value in range(16)],
    "colours": [(value, 9, 16 * value) for value in range(16)],
}


def bmp(indices, palette, bits, is_os2):
    """Writes a file by the format's specification. OS/2's always has a full palette."""
    height, width = indices.shape
    digits = np.unpackbits(indices[::-1, :, None], axis=2)[..., -bits:].reshape(height, -1)
    rows = np.packbits(np.pad(digits, [(0, 0), (0, -digits.shape[1] % 32)]), axis=1).tobytes()
    if is_os2:
        header = struct.pack("<IHHHH", 12, width, height, 1, bits)
        table = b"".join(bytes(colour[::-1]) for colour in palette).ljust(3 << bits, b"\0")
    else:
        header = struct.pack("<IiiHH16xII", 40, width, height, 1, bits, len(palette), 0)
        table = b"".join(bytes([*colour[::-1], 0]) for colour in palette)
    start = 14 + len(header) + len(table)
    return b"BM" + struct.pack("<I4xI", start + len(rows), start) + header + table + rows


@pytest.mark.parametrize("is_os2", [False, True])
@pytest.mark.parametrize(
    ("name", "bits"),
    [(name, bits) for name in PALETTES for bits in (1, 4, 8) if len(PALETTES[name]) <= 2**bits],
)
def test_any_palette_at_any_depth(name, bits, is_os2):
    palette = np.uint8(PALETTES[name])
    indices = np.random.default_rng(0).integers(0, len(palette), (7, 13), np.uint8)
    data = bmp(indices, PALETTES[name], bits, is_os2)

    np.testing.assert_array_equal(read_raster("a", data, Limits()).values[0, ..., 0], indices)
    shown = np.broadcast_to(read_picture("a", data).pixels, (7, 13, 3))
    np.testing.assert_array_equal(shown, palette[indices])


def test_a_black_and_white_mask_as_pillow_writes_it():
    mask = np.random.default_rng(0).integers(0, 2, (7, 13), np.uint8)
    image, file = Image.fromarray(mask), io.BytesIO()
    image.putpalette([0, 0, 0, 255, 255, 255])
    image.save(file, "BMP")
    np.testing.assert_array_equal(
        read_raster("a", file.getvalue(), Limits()).values[0, ..., 0], mask
    )
