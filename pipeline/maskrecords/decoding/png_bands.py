"""The fast path for masks: unfilter only the rows of a PNG that can hold a non-zero pixel.

A mask of one object is nearly all zeros. A row whose filtered bytes are all zero decodes to
zeros if its filter is None or Sub, or if the row above is zero. So everything above the first
row with a non-zero byte is zero, and so is everything from the first None or Sub row after the
last such row. Only the band between them is unfiltered.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import imagecodecs
import numpy as np

from maskrecords.decoding import png
from maskrecords.samples import runs
from maskrecords.samples.runs import Runs

_FILTERS = bytes(range(5))
_FILTERS_THAT_LOOK_UP = bytes([2, 3, 4])


class Band(NamedTuple):
    """Filtered rows of a PNG, from row `top` on, outside of which it is zero."""

    png: png.Png
    top: int
    rows: bytes

    @property
    def layout(self) -> tuple[int, int]:
        """Bands of equal layout can be decoded together."""
        return self.png.width, self.png.depth


def _stride(file: png.Png) -> int:
    return 1 + (file.width * file.depth + 7) // 8


def find_band(data: bytes, max_pixels: int) -> Band | None:
    """Returns the band of a plain grey or palette PNG.

    For any other file, and for one with any fault, it returns None: the general decoder then
    reads it or says what is wrong.
    """
    if not data.startswith(png.SIGNATURE):
        return None
    try:
        file = png.parse(data)
        if (
            file.colour_type not in (png.GREY, png.PALETTE)
            or file.interlaced
            or file.height * file.width > max_pixels
            or b"eXIf" in file.chunks
            or b"acTL" in file.chunks
            or len(file.chunks.get(b"PLTE", b"")) % 3
        ):
            return None
        rows = np.empty((file.height, _stride(file)), np.uint8)
        if len(imagecodecs.deflate_decode(file.stream, out=rows.reshape(-1).data)) != rows.size:
            return None
    except (ValueError, imagecodecs.DeflateError):
        return None
    filters = rows[:, 0].tobytes()
    if filters.translate(None, _FILTERS):
        return None

    rows[:, 0] = 0
    top, bottom = _marked_rows(rows)
    below = filters[bottom:] if bottom else b""
    bottom += len(below) - len(below.lstrip(_FILTERS_THAT_LOOK_UP))
    band = rows[top:bottom]
    band[:, 0] = np.frombuffer(filters[top:bottom], np.uint8)
    return Band(file, top, band.tobytes())


def _marked_rows(rows: np.ndarray) -> tuple[int, int]:
    """Returns the range of rows that holds every non-zero byte.

    NumPy's search for the first true value is vectorized and stops early; one for the last is
    neither. So the end is found by searching forwards again, in steps that grow.
    """
    height, stride = rows.shape
    marks = rows.reshape(-1).view(bool)
    top, last, bottom, step = 0, 0, 0, 24
    while bottom < height:
        found = bottom * stride + int(marks[bottom * stride :].argmax())
        if not marks[found]:
            break
        last = found // stride
        top = top if bottom else last
        bottom = min(height, last + step)
        step += step // 2
    if not bottom:
        return 0, 0
    return top, last + len(rows[last:bottom].max(axis=1).tobytes().rstrip(b"\0"))


def read_bands(bands: Sequence[Band]) -> Iterator[tuple[Runs, np.ndarray]]:
    """Yields `runs.from_values` of each band's whole image. The bands share one layout."""
    first = bands[0].png
    stride = _stride(first)
    # A row of zeros above each band stands for the part of its image that was left out.
    stacked = bytes(stride).join([b"", *(band.rows for band in bands)])
    stream = bytes(imagecodecs.deflate_encode(stacked, level=0))
    pixels = png.read_values(first._replace(height=len(stacked) // stride, stream=stream))
    found, values = runs.from_values(pixels)
    starts = np.cumsum([0, *(len(band.rows) // stride + 1 for band in bands)])
    edges = np.searchsorted(found[:, 0], starts)
    shifts = np.array([band.top for band in bands]) - starts[:-1] - 1
    found[:, 0] += np.repeat(shifts, np.diff(edges))
    for begin, end in zip(edges[:-1].tolist(), edges[1:].tolist(), strict=True):
        yield found[begin:end], values[begin:end]
