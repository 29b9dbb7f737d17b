"""A plain PNG encoder that takes each row's filter, and how each piece is to be compressed."""

import struct
import zlib

import numpy as np

GREY, RGB, PALETTE, GREY_ALPHA, RGB_ALPHA = 0, 2, 3, 4, 6
CHANNELS = {GREY: 1, RGB: 3, PALETTE: 1, GREY_ALPHA: 2, RGB_ALPHA: 4}
# zlib's level and strategy. They give stored, fixed and dynamic blocks, with and without matches.
WAYS = [(0, 0), (6, zlib.Z_FIXED), (1, 0), (9, 0), (6, zlib.Z_RLE), (6, zlib.Z_HUFFMAN_ONLY)]


def filtered(values, depth, filters):
    """Returns the rows of `[H, W]` or `[H, W, C]` values, each behind the number of its filter."""
    bits = np.unpackbits(values.astype(">u2")[..., None].view(np.uint8), axis=-1)[..., -depth:]
    rows = np.packbits(bits.reshape(len(values), -1), axis=1).astype(int)
    step = max(1, values[0, 0].size * depth // 8)
    padded = np.pad(rows, [(1, 0), (step, 0)])
    left, up, corner = near = np.array(
        [padded[1:, :-step], padded[:-1, step:], padded[:-1, :-step]]
    )
    paeth = np.choose(np.abs(left + up - corner - near).argmin(axis=0), near)
    filters = np.resize(filters, len(rows))[:, None]
    predicted = np.choose(filters, [0 * left, left, up, (left + up) // 2, paeth])
    return np.hstack([filters, rows - predicted]).astype(np.uint8).tobytes()


def compressed(data, ways, window_bits=15):
    """Cuts data into a piece for each of `ways`. Matches may reach into the pieces before."""
    header = zlib.compress(b"", wbits=window_bits)[:2]
    edges, pieces = np.linspace(0, len(data), len(ways) + 1).astype(int), []
    for (level, strategy), start, stop in zip(ways, edges, edges[1:], strict=False):
        packer = zlib.compressobj(level, zlib.DEFLATED, -window_bits, 8, strategy, data[:start])
        ending = zlib.Z_FINISH if len(pieces) == 2 * len(ways) - 2 else zlib.Z_SYNC_FLUSH
        pieces += [packer.compress(data[start:stop]), packer.flush(ending)]
    return b"".join([header, *pieces, zlib.adler32(data).to_bytes(4)])


def chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def png_file(shape, depth, stream, colour_type=GREY):
    header = struct.pack(">IIBBBBB", shape[1], shape[0], depth, colour_type, 0, 0, 0)
    colours = chunk(b"PLTE", bytes(range(256))[: 2**depth] * 3) * (colour_type == PALETTE)
    pixels = chunk(b"IDAT", stream[:5]) + chunk(b"IDAT", stream[5:])
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + colours + pixels + chunk(b"IEND", b"")
