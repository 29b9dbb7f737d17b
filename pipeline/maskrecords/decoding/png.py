"""Reads the values that a PNG file stores, and notices any damage.

General readers each lose something: Pillow cuts 16-bit colour to 8 bits and skips the pixel
data's checksum, and libpng turns palette indices into colours. Here the chunks are checked, and
the pixel data goes to `native.png`, which is fast. What that does not read, or finds any fault
with, goes to libpng, with a palette image presented as grey.
"""

import struct
import zlib
from typing import NamedTuple

import imagecodecs
import numpy as np

from maskrecords.native.png import read_pixels

SIGNATURE = b"\x89PNG\r\n\x1a\n"
GREY, RGB, PALETTE, GREY_ALPHA, RGB_ALPHA = 0, 2, 3, 4, 6

_CHUNK_START = struct.Struct(">I4s")
_HEADER = struct.Struct(">IIBBBBB")
_CHANNELS = {GREY: 1, RGB: 3, PALETTE: 1, GREY_ALPHA: 2, RGB_ALPHA: 4}
_DEPTHS = {
    GREY: (1, 2, 4, 8, 16),
    RGB: (8, 16),
    PALETTE: (1, 2, 4, 8),
    GREY_ALPHA: (8, 16),
    RGB_ALPHA: (8, 16),
}


class Png(NamedTuple):
    """A PNG file's header, its compressed pixel data, and its other chunks by type."""

    height: int
    width: int
    depth: int
    colour_type: int
    interlaced: int
    stream: bytes
    chunks: dict[bytes, bytes]

    @property
    def palette(self) -> np.ndarray | None:
        """uint8 `[N, 3]` for a palette image."""
        if self.colour_type != PALETTE:
            return None
        return np.frombuffer(self.chunks[b"PLTE"], np.uint8).reshape(-1, 3)

    @property
    def white(self) -> int | None:
        """The highest value of a file that has under 8 bits a pixel."""
        return 2**self.depth - 1 if self.depth < 8 else None


def parse(data: bytes) -> Png:
    """Splits a file into chunks. Raises ValueError if it is cut short or a checksum is wrong."""
    chunks: dict[bytes, bytes] = {}
    pieces = []
    position = len(SIGNATURE)
    while b"IEND" not in chunks:
        if position + 12 > len(data):
            raise ValueError("the file is cut short")
        length, kind = _CHUNK_START.unpack_from(data, position)
        end = position + 8 + length
        if end + 4 > len(data):
            raise ValueError("the file is cut short")
        body = data[position + 8 : end]
        if _checksum(kind, body) != int.from_bytes(data[end : end + 4]):
            raise ValueError(f"the checksum of its {kind.decode('latin-1')!r} chunk is wrong")
        if kind == b"IDAT":
            pieces.append(body)
        else:
            chunks[kind] = body
        position = end + 4

    if len(chunks.get(b"IHDR", b"")) != _HEADER.size:
        raise ValueError("it has no header")
    header = _HEADER.unpack(chunks[b"IHDR"])
    width, height, depth, colour_type, compression, filtering, interlaced = header
    if not width or not height or compression or filtering or interlaced > 1:
        raise ValueError("its header is invalid")
    if depth not in _DEPTHS.get(colour_type, ()):
        raise ValueError("its bit depth does not fit its colour type")
    if colour_type == PALETTE and b"PLTE" not in chunks:
        raise ValueError("its palette is missing")
    return Png(height, width, depth, colour_type, interlaced, b"".join(pieces), chunks)


def _checksum(kind: bytes, body: bytes) -> int:
    """libdeflate is much the faster, once a chunk is long enough to pay for the call."""
    crc32 = imagecodecs.deflate_crc32 if len(body) > 2000 else zlib.crc32
    return crc32(body, zlib.crc32(kind))


def _chunk(kind: bytes, body: bytes) -> list[bytes]:
    return [_CHUNK_START.pack(len(body), kind), body, _checksum(kind, body).to_bytes(4)]


def to_bytes(png: Png) -> bytes:
    """Returns a file of the header and the pixel data, without the other chunks."""
    header = _HEADER.pack(png.width, png.height, png.depth, png.colour_type, 0, 0, png.interlaced)
    chunks = _chunk(b"IHDR", header) + _chunk(b"IDAT", png.stream) + _chunk(b"IEND", b"")
    return b"".join([SIGNATURE, *chunks])


def read_values(png: Png) -> np.ndarray:
    """Returns the stored values, `[H, W]` or `[H, W, C]`: palette indices, and grey unscaled."""
    if png.depth >= 8 and not png.interlaced:
        shape = png.height, png.width, _CHANNELS[png.colour_type]
        if (values := read_pixels(png.stream, shape, png.depth)) is not None:
            return values
    if png.colour_type == PALETTE:
        png = png._replace(colour_type=GREY)
    values = imagecodecs.png_decode(to_bytes(png))
    return values // (255 // (2**png.depth - 1)) if png.depth < 8 else values
