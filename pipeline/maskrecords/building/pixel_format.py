"""Chooses the channels and depth that all images of a data set share."""

import collections
import contextlib
import heapq
from collections.abc import Mapping

from maskrecords.building.options import BuildOptions
from maskrecords.decoding.pictures import PixelFormat, PixelKind
from maskrecords.errors import DataError, SampleError
from maskrecords.records.images import check_format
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
    bands: collections.Counter[int] = collections.Counter()
    for kind, count in kinds.items():
        bands[kind.bands] += count
    channels = max(sorted(bands), key=bands.__getitem__, default=3)
    if channels in (1, 3):
        transparent = sum(count for kind, count in kinds.items() if kind.has_alpha)
        channels = 3 if 3 in bands else channels
        if kinds and 2 * transparent >= bands.total():
            channels += 1

    depths = {kind.depth: key for kind, key in examples.items()}
    if len(depths) > 1 and options.depth is None:
        raise DataError(
            f"Expected images of one depth, found 8 bits (as in {depths[8]}) and 16 bits (as in "
            f"{depths[16]}). Give --depth 16 to widen the former, or --depth 8 to narrow the "
            "latter."
        )
    chosen = PixelFormat(options.channels or channels, options.depth or next(iter(depths), 8))
    check_format(options.image_format, chosen)
    return chosen


def guess_format(survey: Survey, options: BuildOptions) -> PixelFormat:
    """Chooses from a few images. A build checks the guess against all, once it has read them."""
    kinds, pixels = {}, 0
    probed = heapq.nsmallest(
        _PROBED_IMAGES, survey.entries, key=lambda entry: stable_fraction(entry.key, "probe")
    )
    for entry in probed:
        with contextlib.suppress(SampleError):
            picture = survey.loader.picture(entry)
            kinds[entry.key] = picture.kind
            pixels += picture.pixels.shape[0] * picture.pixels.shape[1]
        if pixels > _PROBED_PIXELS:
            break
    examples = {kind: key for key, kind in kinds.items()}
    return choose_format(collections.Counter(kinds.values()), examples, options)
