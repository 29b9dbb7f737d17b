"""Brings a picture to its data set's pixel format, and counts what that changes."""

import collections
from typing import NamedTuple

import numpy as np

from maskrecords.decoding.pictures import Picture, conform, declared_missing
from maskrecords.decoding.pixel_types import PixelFormat, cast_exactly
from maskrecords.errors import SampleError
from maskrecords.samples import no_data, runs

# The variance of larger values would not fit the float32 that it is stored in.
_LARGEST_VALUE = 1e18


class Converted(NamedTuple):
    image: np.ndarray
    missing: runs.Runs
    tallies: collections.Counter[str]


def convert(path: str, picture: Picture, pixels: PixelFormat) -> Converted:
    """Raises `SampleError` for a picture that the format cannot hold."""
    image = conform(path, picture, pixels)
    marked = no_data.find(image, pixels.no_data)
    found = (marked, declared_missing(picture))
    areas = [runs.from_mask(missing) for missing in found if missing is not None]
    missing = runs.union(areas) if areas else runs.NO_RUNS
    if image.dtype.kind == "f":
        _check_range(path, no_data.without(image, marked))
    tallies = _changes(picture, pixels)
    tallies["image pixels ignored for having no data"] = runs.area(missing)
    return Converted(image, missing, +tallies)


def _check_range(path: str, values: np.ndarray) -> None:
    extreme = max(values.min(initial=0), values.max(initial=0), key=abs)
    if abs(extreme) > _LARGEST_VALUE:
        raise SampleError(
            path,
            f"expected values within {_LARGEST_VALUE:g} of 0, found {extreme}. If that marks "
            f"missing pixels, give --no-data={extreme}. Otherwise scale the values down.",
        )


def _changes(picture: Picture, pixels: PixelFormat) -> collections.Counter[str]:
    (bands, depth, has_alpha, _, marker), channels = picture.kind, pixels.channels
    is_narrowed = pixels.is_unsigned and depth > pixels.depth
    happened = {
        "grey images stored as colour": bands == 1 and channels >= 3,
        "colour images stored as grey": bands == 3 and channels <= 2,
        "images whose transparency was dropped (--channels 4 keeps it)": (
            has_alpha and channels in (1, 3)
        ),
        "images given an opaque alpha channel": (
            not has_alpha and channels in (2, 4) and bands != channels
        ),
        "8-bit images widened to 16 bits": depth == 8 and pixels.dtype == "uint16",
        "16-bit images narrowed to 8 bits": is_narrowed,
        "16-bit images so dim that 8 bits leave them nearly black (--depth 16 keeps them)": (
            is_narrowed and 0 < picture.pixels.max() < 2**12
        ),
        "images whose values were rounded to float32": (
            pixels.dtype == "float32" and cast_exactly(picture.pixels, "float32") is None
        ),
        "images whose no-data value was changed to the data set's": (
            None not in (marker, pixels.no_data) and marker != pixels.no_data
        ),
    }
    return collections.Counter(name for name, is_so in happened.items() if is_so)
