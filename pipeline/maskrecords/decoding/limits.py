"""Limits that reject an absurdly large input before it exhausts the machine."""

import math
from collections.abc import Sequence

from maskrecords.errors import SampleError
from maskrecords.options import Options, flag, option
from maskrecords.samples.geometry import Shape

_BYTES_PER_PIXEL = 8  # Four channels of 16 bits.


class Limits(Options):
    """The most that one sample may hold."""

    # A pixel's flat index must fit the int32 that runs are stored in.
    max_pixels: int = option(250_000_000, "Reject an image with more pixels.", ge=1, lt=2**31)
    max_file_bytes: int = option(2**30, "Reject a file with more bytes.", ge=1)
    max_instances: int = option(100_000, "Reject a sample with more instances.", ge=1)

    def check_shape(self, path: str, shape: Shape) -> None:
        if shape[0] * shape[1] > self.max_pixels:
            raise self._error(path, "max_pixels", "pixels", f"{shape[0]}x{shape[1]}")

    def check_decoded_bytes(self, path: str, shape: Sequence[int], value_bytes: int) -> None:
        """Holds an image of many channels to the memory that `max_pixels` allows a colour image."""
        most, size = _BYTES_PER_PIXEL * self.max_pixels, math.prod(shape) * value_bytes
        if size > most:
            raise SampleError(
                path,
                f"expected at most {most:,} bytes of pixels, found {size:,} in "
                f"{'x'.join(map(str, shape))} values. If that is correct, raise --max-pixels.",
            )

    def check_bytes(self, path: str, size: int) -> None:
        if size > self.max_file_bytes:
            raise self._error(path, "max_file_bytes", "bytes", f"{size:,}")

    def check_instances(self, path: str, count: int) -> None:
        if count > self.max_instances:
            raise self._error(path, "max_instances", "instances", f"{count:,}")

    def _error(self, path: str, name: str, unit: str, found: str) -> SampleError:
        fix = f"If that is correct, raise {flag(name)}."
        limit = getattr(self, name)
        return SampleError(path, f"expected at most {limit:,} {unit}, found {found}. {fix}")
