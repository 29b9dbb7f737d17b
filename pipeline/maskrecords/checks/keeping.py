"""Chooses which file of each set of copies should stay."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from maskrecords.checks.findings import Case, Copy
from maskrecords.checks.sorted_records import SortedRecords
from maskrecords.samples.regions import image_of_region
from maskrecords.sources.names import is_copy

# The split with the lowest number keeps its copy.
_TURNS = {"test": 0, "eval": 1, "train": 3}
_OTHER_TURN = 2


class CopySet(NamedTuple):
    """The ranks of records that show the same image, and a sentence about them."""

    detail: str
    ranks: np.ndarray


class Keeper:
    """Marks the files to remove. A file goes with all its tiles, so one choice holds in all sets.

    Attributes:
        removed: The keys, in the source, of the samples that should go.
        unmended: The number of sets that span splits within one file, which no removal parts.
    """

    def __init__(self, records: SortedRecords) -> None:
        self.removed: set[str] = set()
        self.unmended = 0
        self._records = records
        self._turns = [_TURNS.get(name, _OTHER_TURN) for name in records.split_names]
        self._samples, self._paths = records.texts("sample"), records.texts("filename")
        self._heights, self._widths, self._is_unknown = records.numbers(
            "original_height", "original_width", "is_unknown"
        )

    def cases(self, sets: Sequence[CopySet]) -> list[Case]:
        for one in sets:
            self._choose(one.ranks)
        cases = []
        for detail, ranks in sets:
            copies = tuple(self._copies(ranks))
            cases.append(Case(detail, tuple(copy.key for copy in copies), copies))
        return cases

    def _source_keys(self, ranks: np.ndarray) -> list[str]:
        return list(map(image_of_region, self._samples.take(ranks).to_pylist()))

    def _choose(self, ranks: np.ndarray) -> None:
        keys = self._source_keys(ranks)
        left = [place for place, key in enumerate(keys) if key not in self.removed]
        if not left:
            return
        # Labels are the dearest to lose. After them, held-out splits stay as they are.
        splits = self._records.splits[ranks].tolist()
        is_unknown = self._is_unknown[ranks].tolist()
        areas = (self._heights[ranks].astype(np.int64) * self._widths[ranks]).tolist()
        *_, kept = min(
            (is_unknown[n], self._turns[splits[n]], -areas[n], is_copy(keys[n]), keys[n])
            for n in left
        )
        self.removed.update(key for key in keys if key != kept)
        self.unmended += len({splits[place] for place in left if keys[place] == kept}) > 1

    def _copies(self, ranks: np.ndarray) -> Iterator[Copy]:
        records = self._records
        return map(
            Copy,
            records.keys_of(ranks.tolist()),
            self._paths.take(ranks).to_pylist(),
            map(records.split_names.__getitem__, records.splits[ranks].tolist()),
            self._heights[ranks].tolist(),
            self._widths[ranks].tolist(),
            map(self.removed.__contains__, self._source_keys(ranks)),
        )
