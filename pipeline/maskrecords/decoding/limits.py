"""Limits that turn an absurd input into a quick rejection instead of an exhausted machine."""

from maskrecords.errors import SampleError
from maskrecords.options import Options, option
from maskrecords.samples.geometry import Shape


class Limits(Options):
    """The most that one sample may hold."""

    # A pixel's flat index must fit the int32 that runs are stored in.
    max_pixels: int = option(250_000_000, "Reject an image with more pixels.", ge=1, lt=2**31)
    max_file_bytes: int = option(2**30, "Reject a sample with a larger file.", ge=1)
    max_instances: int = option(100_000, "Reject a sample with more instances.", ge=1)

    def check_shape(self, path: str, shape: Shape) -> None:
        if shape[0] * shape[1] > self.max_pixels:
            raise SampleError(
                path,
                f"expected at most {self.max_pixels:,} pixels, found {shape[0]}x{shape[1]}. "
                "If the image is really that large, raise --max-pixels.",
            )

    def check_bytes(self, path: str, size: int) -> None:
        if size > self.max_file_bytes:
            raise SampleError(
                path,
                f"expected at most {self.max_file_bytes:,} bytes, found {size:,}. "
                "If the file is really that large, raise --max-file-bytes.",
            )

    def check_instances(self, path: str, count: int) -> None:
        if count > self.max_instances:
            raise SampleError(
                path,
                f"expected at most {self.max_instances:,} instances, found {count:,}. "
                "If there are really that many, raise --max-instances.",
            )
