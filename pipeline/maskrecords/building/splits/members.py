"""What it takes to balance splits and folds, as columns with a row for each stored sample."""

import array
import collections
import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from maskrecords.building.selecting.empty_records import DROPPED
from maskrecords.building.splits.balancing import OPEN, RECORDS, Holdings
from maskrecords.building.splits.rule import UNASSIGNED, Slot, SplitRule
from maskrecords.records.slices import ShardRows

_COLUMNS = ("sample", "group", "fold", "is_unknown", "tallies", "label", "classes")


class Member(NamedTuple):
    """A sample.

    Attributes:
        group: Its group, or else its key.
        records: Their number, with any that `--drop-empty` took. It is 0 if the sample is held back
            for having no labels.
        classes: How many of the records have each label or, if they have none, each object class.
    """

    group: str
    slot: Slot
    records: int
    classes: Mapping[str, int] = {}


def members_in(shard: ShardRows, holds_back: bool) -> Iterator[Member]:
    """Yields a shard's samples in their order."""
    rows = zip(*(column.to_pylist() for column in shard.read(_COLUMNS).columns), strict=True)
    for sample, tiles in itertools.groupby(rows, lambda row: row[:-2]):
        key, group, fold, is_unknown, tallies = sample
        held = [[label] if label else set(classes) for *_, label, classes in tiles]
        records = 0 if is_unknown and holds_back else len(held) + dict(tallies).get(DROPPED, 0)
        counts = collections.Counter(itertools.chain.from_iterable(held))
        yield Member(group or key, Slot(shard.split, fold), records, counts)


class Members:
    """Samples as columns.

    Attributes:
        positions: Where a hash puts each one's group, which also tells the groups apart.
        splits: The place of its split in `split_names`, or `OPEN`.
        folds: Its fold, or `OPEN`.
        records: As for `Member`.
        class_names: The names of the classes in `holdings`, sorted, from the one after `RECORDS`.
    """

    def __init__(self, members: Iterable[Member], rule: SplitRule, split_names: list[str]) -> None:
        codes = {name: code for code, name in enumerate(split_names)} | {UNASSIGNED: OPEN}
        numbers: dict[str, int] = {}
        positions, rows, held = array.array("d"), array.array("i"), array.array("i")
        for place, (group, (split, fold), records, classes) in enumerate(members):
            positions.append(rule.position_of(group))
            rows.extend((codes[split], OPEN if fold is None else fold, records))
            for name, amount in classes.items():
                held.extend((place, numbers.setdefault(name, len(numbers)), amount))
        self.split_names, self.class_names = split_names, sorted(numbers)
        self.positions = np.array(positions)
        self.splits, self.folds, self.records = np.asarray(rows).reshape(-1, 3).T
        self._owners, classes, self._amounts = np.asarray(held).reshape(-1, 3).T
        self._classes = RECORDS + 1 + np.argsort([numbers[n] for n in self.class_names])[classes]

    def holdings(self, groups: np.ndarray, chosen: np.ndarray, with_classes: bool) -> Holdings:
        """Adds up the records of the `chosen` samples, given the number of each one's group."""
        counts = chosen[self._owners] & with_classes
        return Holdings.summed(
            np.concatenate([groups[chosen], groups[self._owners[counts]]]),
            np.concatenate([np.full(chosen.sum(), RECORDS), self._classes[counts]]),
            np.concatenate([self.records[chosen], self._amounts[counts]]),
        )
