"""The strokes of Label Studio's brush, as its run-length code or as an exported mask file."""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from maskrecords.samples import rasterizing, runs
from maskrecords.samples.runs import Runs
from maskrecords.sources.drawings.figures import Canvas
from maskrecords.sources.hashing import stored_as
from maskrecords.sources.masks.mask_files import check_exact
from maskrecords.sources.masks.mask_reading import read_masks
from maskrecords.storage.local import File

_CHANNELS = 4


def _is_painted(opacity: np.ndarray) -> np.ndarray:
    """A stroke's edge is antialiased, and is cut at half of the stroke's opacity."""
    return opacity > opacity.max(initial=0) // 2


class _Bits:
    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    def take(self, count: int) -> int:
        start, self._at = self._at // 8, self._at + count
        if self._at > 8 * len(self._data):
            raise ValueError("a brush's code that is cut short")
        bits = int.from_bytes(self._data[start : -(-self._at // 8)])
        return bits >> -self._at % 8 & (1 << count) - 1


def _stretches(code: bytes, expected: int) -> Iterator[tuple[int, int]]:
    """Yields the length and the value of each stretch of an image's red, green, blue and alpha.

    A header gives the number of values, their width in bits, and four widths for lengths. Each
    block then says whether it repeats one value or lists several, and which width its length has.
    """
    bits = _Bits(code)
    left, value_bits = bits.take(32), bits.take(5) + 1
    if left != expected:
        raise ValueError(f"a brush's code for {left // _CHANNELS:,} pixels")
    length_bits = [bits.take(4) + 1 for _ in range(4)]
    while left > 0:
        repeats = bits.take(1)
        length = min(bits.take(length_bits[bits.take(2)]) + 1, left)
        left -= length
        if repeats:
            yield length, bits.take(value_bits)
        else:
            yield from ((1, bits.take(value_bits)) for _ in range(length))


@stored_as("BrushCode", "code")
class BrushCode(NamedTuple):
    code: bytes

    def fill(self, canvas: Canvas) -> Runs:
        shape = canvas.frame.shape
        stretches = _stretches(self.code, shape[0] * shape[1] * _CHANNELS)
        lengths, values = np.fromiter(stretches, (np.int64, 2)).T
        # Alpha is each pixel's last value, so a stretch holds that of the pixels which end in it.
        stops = np.cumsum(lengths) // _CHANNELS
        starts = np.concatenate([[0], stops[:-1]])
        kept = _is_painted(np.where(stops > starts, values, 0))
        return rasterizing.from_row_major(starts[kept], stops[kept], shape)


@stored_as("BrushFile", "file")
@dataclasses.dataclass(frozen=True)
class BrushFile:
    file: File

    def fill(self, canvas: Canvas) -> Runs:
        mask = next(read_masks([self.file], canvas.frame, canvas.labels))
        check_exact(mask)
        return runs.union([mask.runs[_is_painted(mask.values)]])
