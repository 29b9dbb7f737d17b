"""The figures of a report: counts by class and split, and the numbers behind its plots."""

import collections
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from maskrecords.records.index import Row

_MOST_BARS = 24
_MOST_DOTS = 400


class ClassCount(NamedTuple):
    """How much there is of a class: in all, and in each split."""

    name: str
    samples: int
    total: int
    by_split: list[int]


class Bar(NamedTuple):
    """The values from `low` to `high`, both included, counted in each split."""

    low: int
    high: int
    total: int
    by_split: list[int]


class Histogram(NamedTuple):
    """Bars, the top of their axis, and the least, median and greatest value."""

    bars: list[Bar]
    top: int
    least: int
    median: int
    greatest: int


class Sizes(NamedTuple):
    """The commonest image sizes with their counts, the number of sizes, and the axes' ends."""

    dots: list[tuple[tuple[int, int], int]]
    distinct: int
    height: int
    width: int


def count_classes(rows: Sequence[Row], splits: Sequence[str], *, labels: bool) -> list[ClassCount]:
    """Counts the instances of each class, or else the whole-image labels, commonest first."""
    samples: collections.Counter[str] = collections.Counter()
    counts: dict[str, collections.Counter[str]] = {split: collections.Counter() for split in splits}
    for row in rows:
        names = list(filter(None, [row.summary.label])) if labels else row.summary.classes
        counts[row.shard.split].update(names)
        samples.update(set(names))
    by_split = {name: [counts[split][name] for split in splits] for name in samples}
    found = (ClassCount(name, samples[name], sum(each), each) for name, each in by_split.items())
    return sorted(found, key=lambda count: (-count.total, count.name))


def image_sizes(rows: Sequence[Row]) -> Sizes:
    """Counts the sizes of the source's images. One that was cut into tiles counts once."""
    sizes = collections.Counter({row.source.key: row.summary.original for row in rows}.values())
    height, width = (_axis_end(max(sides) * 1.08) for sides in zip(*sizes or [(1, 1)], strict=True))
    return Sizes(sizes.most_common(_MOST_DOTS), len(sizes), height, width)


def instances_per_sample(rows: Sequence[Row], splits: Sequence[str]) -> Histogram | None:
    """Returns bars of equal width, or None where there is no instance."""
    values = [np.array([len(r.summary.areas) for r in rows if r.shard.split == s]) for s in splits]
    greatest = int(max(part.max(initial=0) for part in values))
    step = _round_up((greatest + 1) / _MOST_BARS, (1, 2, 5, 10))
    return _histogram(values, np.arange(0, greatest + step + 1, step)) if greatest else None


def instance_areas(rows: Sequence[Row], splits: Sequence[str]) -> Histogram | None:
    """Returns bars that double in width, or None if there is no instance."""
    areas = ((row.summary.areas for row in rows if row.shard.split == split) for split in splits)
    values = [np.fromiter(itertools.chain.from_iterable(part), np.int64) for part in areas]
    greatest = int(max(part.max(initial=0) for part in values))
    return _histogram(values, 2 ** np.arange(greatest.bit_length() + 1)) if greatest else None


def _histogram(values: Sequence[np.ndarray], edges: np.ndarray) -> Histogram:
    counts = np.array([np.histogram(part, edges)[0] for part in values]).T.tolist()
    bars = [
        Bar(low, stop - 1, sum(by_split), by_split)
        for (low, stop), by_split in zip(itertools.pairwise(edges.tolist()), counts, strict=True)
    ]
    marks = np.quantile(np.concatenate(values), [0, 0.5, 1], method="lower").astype(int).tolist()
    return Histogram(bars, _axis_end(max(bar.total for bar in bars)), *marks)


def _axis_end(value: float) -> int:
    """Returns a round number at or above a value, whose quarters are round too."""
    return 4 * _round_up(value / 4, (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10))


def _round_up(value: float, steps: Sequence[float]) -> int:
    unit = 10 ** max(0, math.floor(math.log10(max(value, 1))))
    return next(int(s * unit) for s in steps if s * unit >= value and s * unit % 1 == 0)
