"""Chooses the samples that a report shows, and makes their pictures."""

import collections
import dataclasses
import io
import itertools
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from maskrecords.checks import vectors
from maskrecords.checks.findings import Finding
from maskrecords.checks.sorted_records import SortedRecords
from maskrecords.records.index import Row
from maskrecords.reporting import drawing
from maskrecords.samples import no_data, runs
from maskrecords.samples.geometry import Shape
from maskrecords.samples.sample import Sample
from maskrecords.storage.destination import Destination

SAMPLES_PER_CASE = 4

_SIDE = 560
_MOST_TAGS = 24
_MOST_GAIN = 8
# The height of a tag and the width of one of its letters, in pixels of the picture.
_TAG_HEIGHT, _TAG_LETTER = 33, 12


class Tag(NamedTuple):
    """A class's name at the corner of its largest instance, in percent of the picture."""

    name: str
    count_text: str
    colour: str
    top: float
    left: float


@dataclasses.dataclass(frozen=True)
class Card:
    """One sample in the gallery.

    Attributes:
        picture: The path of its picture.
        masks: The path of the picture of its masks, if it has any.
        gain: The factor that would bring its brightest parts to white.
        boxes: For each colour, an SVG path in the pixels of the sample.
    """

    number: int
    row: Row
    picture: str
    masks: str | None
    gain: float
    boxes: Mapping[str, str]
    tags: Sequence[Tag]


def _in_turns(pools: Iterable[Iterable[str]]) -> Iterator[str]:
    """Yields the first of each pool, then the second of each, and so on."""
    waiting = collections.deque(map(iter, pools))
    while waiting:
        pool = waiting.popleft()
        if (key := next(pool, None)) is not None:
            waiting.append(pool)
            yield key


def choose(records: SortedRecords, findings: Sequence[Finding], most: int) -> list[Row]:
    """Returns the rows to show, those with findings first.

    Up to half are samples with findings. The others are taken from each split and class in turn,
    so that rare classes appear. They are ordered by a hash, since neighbouring keys look alike.
    """
    pools = _pools(records)

    def varied() -> Iterator[str]:
        return _in_turns(map(records.key, pool) for pool in pools)

    def faulty() -> Iterator[str]:
        return _in_turns(
            (key for case in finding.cases for key in case.samples[:SAMPLES_PER_CASE])
            for finding in findings
        )

    chosen: dict[str, None] = {}
    one_of_each = itertools.islice(varied(), len(pools))
    for keys, limit in (
        (faulty(), most // 2),
        (one_of_each, most),
        (faulty(), most * 3 // 4),
        (varied(), most),
    ):
        for key in keys:
            if len(chosen) >= limit:
                break
            chosen[key] = None
    with_findings = set().union(*(set(chosen).intersection(one.samples) for one in findings))
    shown = sorted(chosen, key=lambda key: key not in with_findings)
    return list(records.rows(np.array([records.rank_of(key) for key in shown], np.int64)))


def _pools(records: SortedRecords) -> list[np.ndarray]:
    """Returns the ranks in each split, class and label, in the order of their keys' hashes."""
    hashes = np.empty(len(records), np.uint32)
    for batch in vectors.batches(len(records)):
        hashes[batch] = [zlib.crc32(key.encode()) for key in records.keys[batch].to_pylist()]

    def mixed(ranks: np.ndarray) -> np.ndarray:
        return ranks[np.argsort(hashes[ranks], kind="stable")]

    splits = [mixed(np.flatnonzero(records.splits == n)) for n in np.unique(records.splits)]
    splits.sort(key=lambda pool: (hashes[pool[0]], pool[0]))
    return [*splits, *(mixed(ranks) for names in records.holders for ranks in names.values())]


def make_card(
    number: int, row: Row, sample: Sample, places: Mapping[str, int], destination: Destination
) -> Card:
    """Writes a sample's pictures, and returns its card.

    `places` holds the colour of each class. With only one class, each instance has its own.
    """
    source, instances = sample.geometry.size, sample.instances
    shape = drawing.shown_shape(source, _SIDE)
    colours = [places[one.label] if len(places) > 1 else n for n, one in enumerate(instances)]
    pixels = no_data.as_eight_bits(drawing.visible_bands(sample.image), sample.no_data)
    image = drawing.draw_image(pixels, shape)
    picture = _save(image, f"samples/{number}.jpg", destination, format="JPEG", quality=88)

    coloured_masks = [(i.runs, c) for i, c in zip(instances, colours, strict=True) if i.has_mask]
    masks = None
    if coloured_masks or len(sample.ignore):
        overlay = drawing.draw_masks(coloured_masks, source, shape, sample.ignore, line=2)
        masks = _save(overlay, f"samples/{number}.png", destination, format="PNG", compress_level=3)

    areas, boxes = runs.measure([one.runs for one in instances])
    paths: dict[str, str] = collections.defaultdict(str)
    for one, colour, box in zip(instances, colours, boxes.tolist(), strict=True):
        top, left, bottom, right = box
        if not one.is_region:
            paths[drawing.colour_of(colour)] += f"M{left} {top}H{right}V{bottom}H{left}Z"

    counts = collections.Counter(one.label for one in instances)
    tags: dict[str, Tag] = {}
    for index in np.argsort(-areas, kind="stable").tolist():
        name = instances[index].label
        if name not in tags and len(tags) < _MOST_TAGS:
            top, left = (100 * boxes[index, :2] / source).tolist()
            count = f"{counts[name]:,}" if counts[name] > 1 else ""
            tag = Tag(name, count, drawing.colour_of(colours[index]), top, left)
            tags[name] = _clear_of(tag, tags.values(), shape)
    return Card(number, row, picture, masks, _gain(image), paths, list(tags.values()))


def _clear_of(tag: Tag, others: Iterable[Tag], shape: Shape) -> Tag:
    """Moves a tag down until it covers no other, by an estimate of their sizes on a card."""
    height, letter = 100 * _TAG_HEIGHT / shape[0], 100 * _TAG_LETTER / shape[1]

    def span(one: Tag) -> tuple[float, float]:
        width = letter * (len(one.name) + len(one.count_text) + 2)
        left = min(one.left, 100 - width)
        return left, left + width

    (left, right), top = span(tag), max(tag.top, height)
    for other in sorted(others, key=lambda other: other.top):
        other_left, other_right = span(other)
        if left < other_right and other_left < right and abs(top - other.top) < height:
            top = other.top + height
    return tag._replace(top=round(min(top, 100), 1), left=round(tag.left, 1))


def _gain(image: Image.Image) -> float:
    counts = np.cumsum(np.reshape(image.histogram(), (-1, 256)).sum(axis=0))
    bright = int(np.searchsorted(counts, 0.999 * counts[-1]))
    return round(min(255 / max(bright, 1), _MOST_GAIN), 2)


def _save(image: Image.Image, path: str, destination: Destination, **options: Any) -> str:
    file = io.BytesIO()
    image.save(file, **options)
    destination.write(path, file.getvalue())
    return path
