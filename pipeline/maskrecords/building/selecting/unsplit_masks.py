"""Looks into a few binary masks, to say if each seems to hold many objects as one instance."""

import contextlib
import math
from collections.abc import Iterable, Iterator
from typing import Any

from maskrecords.errors import SampleError
from maskrecords.formats.rle_csv.run_lengths import RunLengths
from maskrecords.samples import runs
from maskrecords.samples.components import connected_areas
from maskrecords.samples.sample import Instance
from maskrecords.sources.entry import Entry
from maskrecords.sources.masks.mask_files import MaskFiles
from maskrecords.sources.source import choose
from maskrecords.sources.survey import Survey

_PROBED_SAMPLES = _PROBED_SLICES = 8
_PROBED_PIXELS = 4_000_000
# An area that is this many times smaller than its mask's largest is taken for a speck.
_SPECK = 20
_ADVICE = (
    "Each mask is one instance, which suits --task segment. For --task instances or detect, build "
    "with --split-objects, so that each area is an object."
)


def describe_unsplit(survey: Survey) -> list[str]:
    """Returns a note if a quarter of the masks have several areas, and no image two of a class."""
    if survey.loader.splits_objects or survey.loader.meaning.values != "binary":
        return []
    counts = []
    for path, masks in _binary_masks(survey):
        if len({mask.label for mask in masks}) < len(masks):
            return []
        counts += [(_count_areas(mask), path) for mask in masks]
    if not counts or 4 * sum(count > 1 for count, _ in counts) < len(counts):
        return []
    count, path = max(counts)
    return [f"The masks seem to hold several objects each: {path} has {count:,} areas. {_ADVICE}"]


def find_unsplit(notes: Iterable[str]) -> list[str]:
    """Returns that note, if it is among those of a version."""
    return [note for note in notes if note.endswith(_ADVICE)]


def _binary_masks(survey: Survey) -> Iterator[tuple[str, list[Instance]]]:
    """Yields the path and the masks of some images, or of some slices of them."""
    loader, pixels = survey.loader, 0
    for entry in choose(filter(_has_masks, survey.entries), _PROBED_SAMPLES, lambda one: one.key):
        cache: dict[Any, Any] = {}
        with contextlib.suppress(SampleError):
            pictures = loader.pictures(entry)
            pixels += len(pictures) * math.prod(pictures[0].pixels.shape[:2])
            for picture in pictures[:: math.ceil(len(pictures) / _PROBED_SLICES)]:
                labels = loader.labels(entry, picture, cache)
                yield entry.images[0].path, [i for i in labels.instances if i in labels.binary]
        if pixels > _PROBED_PIXELS:
            return


def _has_masks(entry: Entry) -> bool:
    """An annotation of the user's own is left to the workers."""
    return bool(entry.annotations) and all(
        type(one) in (MaskFiles, RunLengths) for one in entry.annotations
    )


def _count_areas(mask: Instance) -> int:
    areas, _ = runs.measure(connected_areas(mask.runs))
    return int((_SPECK * areas >= areas.max()).sum())
