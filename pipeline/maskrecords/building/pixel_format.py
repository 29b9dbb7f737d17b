"""Chooses the channels, type and no-data value that all images of a data set share."""

import collections
import contextlib
import heapq
from collections.abc import Mapping

import numpy as np

from maskrecords.building.options import BuildOptions
from maskrecords.decoding.pixel_types import PixelFormat, PixelKind, as_value_of
from maskrecords.errors import DataError, SampleError
from maskrecords.records.images import check_format
from maskrecords.samples.no_data import is_ordinary
from maskrecords.sources.survey import Survey
from maskrecords.text import stable_fraction

_PROBED_IMAGES = 24
_PROBED_PIXELS = 30_000_000


def choose_format(
    kinds: Mapping[PixelKind, int], examples: Mapping[PixelKind, str], options: BuildOptions
) -> PixelFormat:
    """Returns what the options ask for, and otherwise what suits the images of these kinds.

    That is colour if any image has colour, with alpha if at least half have transparency. Where
    most images have another number of bands, it is that number. `examples` has a key of each kind.
    """
    dtype = options.dtype or (f"uint{options.depth}" if options.depth else _type_for(examples))
    bands: collections.Counter[int] = collections.Counter()
    for kind, count in kinds.items():
        bands[kind.bands] += count
    channels = max(sorted(bands), key=bands.__getitem__, default=3)
    if channels in (1, 3):
        transparent = sum(count for kind, count in kinds.items() if kind.has_alpha)
        channels = 3 if 3 in bands else channels
        if kinds and 2 * transparent >= bands.total() and dtype.startswith("uint"):
            channels += 1
    chosen = PixelFormat(options.channels or channels, dtype, _no_data(kinds, dtype, options))
    check_format(options.image_format, chosen)
    return chosen


def _type_for(examples: Mapping[PixelKind, str]) -> str:
    """Returns uint8 or uint16 if that holds every value, and else a type for all the files'."""
    depths = {kind.depth: key for kind, key in examples.items()}
    if 8 in depths and 0 in depths:
        raise DataError(
            f"Expected images of one type, found 8 bits (as in {depths[8]}) and signed or "
            f"fractional values (as in {depths[0]}). Give --dtype float32 to keep the values of "
            "both, or --depth 8 to reject the latter."
        )
    if 8 in depths and 16 in depths:
        raise DataError(
            f"Expected images of one depth, found 8 bits (as in {depths[8]}) and 16 bits (as in "
            f"{depths[16]}). Give --depth 16 to widen the former, or --depth 8 to narrow the "
            "latter."
        )
    if 0 in depths:
        return np.result_type(*{kind.dtype or "uint16" for kind in examples}).name
    return f"uint{next(iter(depths), 8)}"


def _no_data(kinds: Mapping[PixelKind, int], dtype: str, options: BuildOptions) -> float | None:
    """A value such as 0 may be a real one in a file that does not declare it, so all must."""
    if options.no_data_value is not None:
        return as_value_of(options.no_data_value, dtype)
    if dtype.startswith("uint") and any(f"uint{kind.depth}" != dtype for kind in kinds):
        return None
    counts: collections.Counter[float | None] = collections.Counter()
    for kind, count in kinds.items():
        counts[as_value_of(kind.no_data, dtype)] += count
    usable = [v for v in counts if v is not None and (len(counts) == 1 or not is_ordinary(v))]
    return max(sorted(usable), key=counts.__getitem__, default=None)


def guess_format(survey: Survey, options: BuildOptions) -> PixelFormat:
    """Chooses from a few images. A build checks the guess against all, once it has read them."""
    kinds, pixels = {}, 0
    probed = heapq.nsmallest(
        _PROBED_IMAGES, survey.entries, key=lambda entry: stable_fraction(entry.key, "probe")
    )
    for entry in probed:
        with contextlib.suppress(SampleError):
            first, *others = survey.loader.pictures(entry)
            kinds[entry.key] = first.kind
            pixels += (1 + len(others)) * first.pixels.shape[0] * first.pixels.shape[1]
        if pixels > _PROBED_PIXELS:
            break
    examples = {kind: key for key, kind in kinds.items()}
    return choose_format(collections.Counter(kinds.values()), examples, options)
