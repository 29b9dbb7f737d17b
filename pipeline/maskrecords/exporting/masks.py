"""Encodes runs as COCO RLE or PNG. The time depends on the object's size, not the image's."""

import functools
import zlib
from typing import Any

import numpy as np
from pycocotools import mask as coco_masks

from maskrecords.decoding import png
from maskrecords.samples import runs
from maskrecords.samples.geometry import Shape
from maskrecords.samples.runs import Runs

_ZLIB_HEADER = b"\x78\x01"
_LAST_BLOCK = b"\x03\x00"
_ADLER_MODULUS = 65521


def flat_edges(mask: Runs, shape: Shape, *, by_column: bool) -> np.ndarray:
    """Returns each start and stop of a non-empty mask, with the pixels numbered in one line."""
    if by_column:
        top, left, bottom, right = runs.measure([mask])[1][0].tolist()
        inside = runs.to_mask(mask - (top, left, left), (bottom - top, right - left))
        mask = runs.from_mask(inside.T) + np.array([left, top, top], np.int32)
    lines = mask.astype(np.int64)
    edges = lines[:, :1] * shape[0 if by_column else 1] + lines[:, 1:]
    # Where a run goes on into the next line, its stop and the next start cancel out.
    edges, repeats = np.unique(edges, return_counts=True)
    return edges[repeats == 1]


def to_coco_rle(mask: Runs, shape: Shape) -> dict[str, Any]:
    """Returns a non-empty mask as pycocotools would encode it, with its counts as text."""
    height, width = shape
    edges = flat_edges(mask, shape, by_column=True)
    edges = edges[edges < height * width]
    counts = np.diff(edges, prepend=0, append=height * width)
    encoded = coco_masks.frPyObjects({"size": shape, "counts": counts.tolist()}, height, width)
    return {"size": [height, width], "counts": encoded["counts"].decode()}


def to_png(mask: Runs, shape: Shape, value: int) -> bytes:
    """Returns a non-empty mask as a full-frame, 8-bit grey PNG of 0 and `value`.

    Only the rows that hold a pixel are compressed. Those above and below are ready-made blocks.
    """
    height, width = shape
    top, bottom = int(mask[0, 0]), int(mask[-1, 0]) + 1
    # Each row begins with its filter type, 0, which is one more column of background.
    stride = width + 1
    band = runs.to_mask(mask + np.array([-top, 1, 1]), (bottom - top, stride)) * np.uint8(value)
    above, below = top * stride, (height - bottom) * stride
    checksum = _adler_of_zeros(below, zlib.adler32(band.data, _adler_of_zeros(above, 1)))
    stream = [
        _ZLIB_HEADER,
        *_zero_blocks(above),
        _deflate(band.data),
        *_zero_blocks(below),
        _LAST_BLOCK,
        checksum.to_bytes(4),
    ]
    return png.to_bytes(png.Png(height, width, 8, png.GREY, 0, b"".join(stream), {}))


def _deflate(data: bytes | memoryview) -> bytes:
    """Returns deflate blocks that can be joined: they end on a byte, and refer to no others."""
    compressor = zlib.compressobj(wbits=-zlib.MAX_WBITS, strategy=zlib.Z_RLE)
    return compressor.compress(data) + compressor.flush(zlib.Z_FULL_FLUSH)


@functools.cache
def _zero_block(power: int) -> bytes:
    return _deflate(bytes(1 << power))


def _zero_blocks(count: int) -> list[bytes]:
    return [_zero_block(power) for power in range(count.bit_length()) if count >> power & 1]


def _adler_of_zeros(count: int, checksum: int) -> int:
    """Carries an Adler-32 over zeros, which leave its low sum as it is."""
    high, low = divmod(checksum, 1 << 16)
    return (high + count * low) % _ADLER_MODULUS << 16 | low
