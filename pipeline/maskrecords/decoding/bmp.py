"""Opens BMP files with Pillow, and keeps it from misreading those with a palette of greys."""

import io

from PIL import ImagePalette
from PIL.BmpImagePlugin import BmpImageFile

_FILE_HEADER, _OS2_HEADER = 14, 12
_BITS_OF_GREY_MODES = {"1": 1, "L": 8}


def open_bmp(stream: io.BytesIO) -> BmpImageFile:
    """Reads the header, and no pixel yet.

    Pillow drops a palette that is black and white, or that counts up from black. It then reads 1
    or 8 bits a pixel, however many the file has. So it is shown a first colour that is not black.
    """
    image, data = BmpImageFile(stream), stream.getvalue()
    header = int.from_bytes(data[_FILE_HEADER : _FILE_HEADER + 4], "little")
    bits = data[24 if header == _OS2_HEADER else 28]
    if _BITS_OF_GREY_MODES.get(image.mode, bits) == bits:
        return image
    palette_start = _FILE_HEADER + header
    image = BmpImageFile(io.BytesIO(data[:palette_start] + b"\1" + data[palette_start + 1 :]))
    assert image.palette
    mode, colours = image.palette.getdata()
    image.palette = ImagePalette.raw(mode, b"\0" + bytes(colours[1:]))
    return image
