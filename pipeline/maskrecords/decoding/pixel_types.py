"""The types of pixels that files hold, and those that a data set stores."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from maskrecords.errors import SampleError

WideType = Literal["int16", "int32", "float32", "float64"]
"""The types that a data set can have besides uint8 and uint16."""


class PixelKind(NamedTuple):
    """What a picture holds.

    Attributes:
        bands: Its channels besides alpha.
        depth: 8 or 16, or 0 if not all of its values are whole numbers from 0 to 65535.
        has_alpha: Some pixel is transparent.
        dtype: The type that holds its file's values, unless that is uint8 or uint16.
        no_data: The value that its file declares for missing pixels.
    """

    bands: int
    depth: int
    has_alpha: bool
    dtype: str | None = None
    no_data: float | None = None


class PixelFormat(NamedTuple):
    """The channels, type and no-data value that every image of a data set is stored with."""

    channels: int
    dtype: str
    no_data: float | None = None

    @property
    def depth(self) -> int:
        return 8 * np.dtype(self.dtype).itemsize

    @property
    def is_unsigned(self) -> bool:
        return self.dtype.startswith("uint")

    @property
    def may_lack_data(self) -> bool:
        return self.no_data is not None or self.dtype.startswith("float")

    @property
    def suits_jpeg(self) -> bool:
        return self.dtype == "uint8" and self.channels in (1, 3)

    @property
    def suits_png(self) -> bool:
        return self.is_unsigned and self.channels <= 4

    @property
    def kind(self) -> PixelKind:
        """The kind of an image that has been brought to this format."""
        if not self.is_unsigned:
            return PixelKind(self.channels, 0, False, self.dtype, self.no_data)
        has_alpha = self.channels in (2, 4)
        return PixelKind(self.channels - has_alpha, self.depth, has_alpha, None, self.no_data)

    def __str__(self) -> str:
        kind = f"{self.depth} bits" if self.is_unsigned else self.dtype
        marker = "" if self.no_data is None else f", with {self.no_data:g} for no data"
        return f"{self.channels} x {kind} a pixel{marker}"


def unsigned_type(fields: Mapping[str, Any]) -> str:
    """Returns the type of a stored data set or model that states only its `depth`."""
    return f"uint{fields.get('depth')}"


def cast_exactly(values: np.ndarray, dtype: str) -> np.ndarray | None:
    """Returns the values in another type, if it holds them all."""
    with np.errstate(invalid="ignore", over="ignore"):
        if values.size > 1000 and cast_exactly(values.flat[:1000], dtype) is None:
            return None
        cast = values.astype(dtype, copy=False)
        is_safe = values.dtype.itemsize < 8 and np.can_cast(values.dtype, dtype)
        is_exact = is_safe or (
            np.array_equal(cast, values, equal_nan=True)
            and np.array_equal(cast.astype(values.dtype, copy=False), values, equal_nan=True)
        )
    return cast if is_exact else None


def narrowed(values: np.ndarray) -> np.ndarray:
    """Returns values that were computed in float64 in the smallest type that holds them."""
    casts = (cast_exactly(values, dtype) for dtype in ("int16", "int32", "float32"))
    return next((cast for cast in casts if cast is not None), values)


def storable(path: str, values: np.ndarray) -> np.ndarray:
    """Returns the same values in one of the types that a data set can have."""
    usual = {"int8": ["int16"], "float16": ["float32"]}.get(values.dtype.name, [values.dtype.name])
    is_long = values.dtype.name in ("uint32", "int64", "uint64")
    for dtype in ("int32", "float64") if is_long else usual:
        if (cast := cast_exactly(values, dtype)) is not None:
            return cast
    raise SampleError(
        path,
        f"expected values that float64 holds exactly, found {values.dtype} up to {values.max()}. "
        "Save it as float64.",
    )


def as_value_of(number: float | None, dtype: str) -> float | None:
    """Returns a no-data value as pixels of a type have it, or None if none can, or it is NaN."""
    if number is None or not np.isfinite(number):
        return None
    if not dtype.startswith("float"):
        info = np.iinfo(dtype)
        return number if info.min <= number <= info.max and number % 1 == 0 else None
    # GDAL and ArcGIS write the largest float with too few digits, such as -3.40282e+38.
    most = float(np.finfo(dtype).max)
    if abs(number) > 0.99999 * most:
        return most if number > 0 else -most
    return float(np.array(number, dtype))
