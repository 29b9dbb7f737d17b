"""The figures of a report: counts by class and split, and the numbers behind its plots."""

import collections
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from maskrecords.checks import vectors
from maskrecords.checks.sorted_records import Holders, SortedRecords
from maskrecords.records.index import Index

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


class Frequencies:
    """How often each value occurs in one split, which is all that the tables and plots need.

    Attributes:
        classes: The class of each instance.
        labels: The whole-image label of each record.
        areas: The area of each instance.
        instances: The number of instances of each record.
        empty: The number of records that are known to show no object.
    """

    def __init__(self, index: Index) -> None:
        self.classes: collections.Counter[str] = collections.Counter()
        self.labels: collections.Counter[str] = collections.Counter()
        self.areas: collections.Counter[int] = collections.Counter()
        self.instances: collections.Counter[int] = collections.Counter()
        self.empty = 0
        for _, table in index.parts("classes", "label", "areas", "is_unknown"):
            self.classes.update(_frequencies(pc.list_flatten(table["classes"])))
            self.labels.update(_frequencies(table["label"].drop_null()))
            self.areas.update(_frequencies(pc.list_flatten(table["areas"])))
            self.instances.update(_frequencies(pc.list_value_length(table["areas"])))
            is_empty = vectors.lengths_of(table["areas"]) == 0
            self.empty += int((is_empty & ~table["is_unknown"].to_numpy()).sum())


def _frequencies(column: pa.ChunkedArray) -> dict[Any, int]:
    values, counts = column.value_counts().flatten()
    return dict(zip(values.to_pylist(), counts.to_pylist(), strict=True))


def count_classes(holders: Holders, splits: Sequence[Mapping[str, int]]) -> list[ClassCount]:
    """Counts object classes or whole-image labels, commonest first."""
    by_split = {name: [split.get(name, 0) for split in splits] for name in holders}
    found = (ClassCount(name, len(holders[name]), sum(n), n) for name, n in by_split.items())
    return sorted(found, key=lambda count: (-count.total, count.name))


def image_sizes(records: SortedRecords) -> Sizes:
    """Counts the sizes of the source's images. One that was cut into tiles counts once."""
    sides = np.empty((len(records), 2), np.int32)
    for ranks, table in records.parts("original_height", "original_width"):
        sides[ranks] = np.column_stack([column.to_numpy() for column in table.columns])
    sides = sides[records.samples == np.arange(len(records))]
    # As one integer, a size sorts many times faster than as a row.
    _, firsts, counts = np.unique(sides.view(np.int64), return_index=True, return_counts=True)
    commonest = np.lexsort([firsts, -counts])[:_MOST_DOTS]
    dots = zip(
        map(tuple, sides[firsts[commonest]].tolist()), counts[commonest].tolist(), strict=True
    )
    height, width = (_axis_end(side * 1.08) for side in sides.max(axis=0, initial=1).tolist())
    return Sizes(list(dots), len(counts), height, width)


def first_warnings(records: SortedRecords, most: int) -> tuple[list[str], int]:
    """Returns the first of the build's warnings about samples, and the number of all."""
    firsts: list[tuple[int, list[str]]] = []
    total = 0
    for ranks, table in records.parts("warnings"):
        lengths = vectors.lengths_of(table["warnings"]) * (records.samples[ranks] == ranks)
        total += int(lengths.sum())
        rows = np.flatnonzero(lengths)
        rows = rows[np.argsort(ranks[rows])[:most]]
        found = zip(ranks[rows].tolist(), table["warnings"].take(rows).to_pylist(), strict=True)
        firsts = sorted([*firsts, *found])[:most]
    return [warning for _, warnings in firsts for warning in warnings][:most], total


def instances_per_sample(splits: Sequence[Mapping[int, int]]) -> Histogram | None:
    """Returns bars of equal width, or None where there is no instance."""
    greatest = max(itertools.chain(*splits), default=0)
    step = _round_up((greatest + 1) / _MOST_BARS, (1, 2, 5, 10))
    return _histogram(splits, np.arange(0, greatest + step + 1, step)) if greatest else None


def instance_areas(splits: Sequence[Mapping[int, int]]) -> Histogram | None:
    """Returns bars that double in width, or None if there is no instance."""
    greatest = max(itertools.chain(*splits), default=0)
    return _histogram(splits, 2 ** np.arange(greatest.bit_length() + 1)) if greatest else None


def percentages(splits: Sequence[np.ndarray]) -> Histogram:
    """Takes each split's values from 0 to 1, and returns bars of five whole percent each."""
    whole = [np.floor(values.round(6).clip(0, 1) * 100 + 1e-6).astype(int) for values in splits]
    edges = np.array([*range(0, 100, 5), 101])
    return _histogram([collections.Counter(values.tolist()) for values in whole], edges)


def _histogram(splits: Sequence[Mapping[int, int]], edges: np.ndarray) -> Histogram:
    """Takes how often each value occurs in each split."""
    values = sorted(set().union(*splits))
    weights = np.array([[split.get(value, 0) for value in values] for split in splits])
    counts = np.array([np.histogram(values, edges, weights=row)[0] for row in weights]).T.tolist()
    bars = [
        Bar(low, stop - 1, sum(by_split), by_split)
        for (low, stop), by_split in zip(itertools.pairwise(edges.tolist()), counts, strict=True)
    ]
    so_far = np.cumsum(weights.sum(axis=0))
    median = values[np.searchsorted(so_far, so_far[-1] / 2)]
    return Histogram(bars, _axis_end(max(bar.total for bar in bars)), values[0], median, values[-1])


def _axis_end(value: float) -> int:
    """Returns a round number at or above a value, whose quarters are round too."""
    return 4 * _round_up(value / 4, (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10))


def _round_up(value: float, steps: Sequence[float]) -> int:
    unit = 10 ** max(0, math.floor(math.log10(max(value, 1))))
    return next(int(s * unit) for s in steps if s * unit >= value and s * unit % 1 == 0)
