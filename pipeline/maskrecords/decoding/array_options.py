"""The options that say how to read a file which holds a volume, or measurements."""

import math
from typing import Annotated, Any

import pydantic

from maskrecords.options import Options, option

_NONE = "none"


def _as_no_data(given: Any) -> str:
    """NaN is missing in any case, so to give it is to say that no other value is."""
    try:
        is_none = str(given).strip().lower() == _NONE or not math.isfinite(float(given))
    except (TypeError, ValueError):
        raise ValueError(f"expected a number, or {_NONE}") from None
    return _NONE if is_none else repr(float(given))


class ArrayOptions(Options):
    """How to read the axes and the missing pixels of TIFF, NumPy, NIfTI and DICOM files."""

    slice_axis: int | None = option(
        None,
        "Which of a volume's three axes, channels aside, to cut along. The default is 2 for "
        "NIfTI, and otherwise 0.",
        "0|1|2",
        ge=0,
        le=2,
    )
    channel_axis: int | None = option(
        None, "The axis of an image's array that holds its channels; -1 is the last.", ge=-5, le=4
    )
    no_data: Annotated[str, pydantic.BeforeValidator(_as_no_data)] | None = option(
        None,
        "The value of the images' missing pixels, or `none` to disregard what files declare.",
        "V|none",
    )

    @property
    def heeds_no_data(self) -> bool:
        return self.no_data != _NONE

    @property
    def no_data_value(self) -> float | None:
        return float(self.no_data) if self.no_data and self.heeds_no_data else None
