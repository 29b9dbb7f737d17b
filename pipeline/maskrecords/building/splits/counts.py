"""How the samples of a source come by their splits and folds, and the notes that say so."""

import collections
import dataclasses
from collections.abc import Collection, Iterator, Sequence
from typing import Literal, Self

from maskrecords.building.splits.rule import FOLDED_SPLITS, SplitRule, given_folds
from maskrecords.errors import DataError
from maskrecords.records.dataset import ALL
from maskrecords.records.paths import SPLIT_NAME
from maskrecords.sources.entry import Entry
from maskrecords.sources.remarks import Examples
from maskrecords.text import counted


@dataclasses.dataclass
class SplitCounts:
    """Counts that add up over the parts of a source.

    Attributes:
        divided: The samples whose split the build chose.
        former: Those that stay in the last version's split, in place of what a hash would choose.
        given: The splits that the others have from the source.
        folds: The numbers that the source gives its folds.
        without_fold: The samples that need a fold, where the source gives one only to others.
        shifts: How many samples' folds lie how far above those of the last version.
    """

    divided: Examples
    former: Examples
    given: set[str]
    folds: set[int]
    without_fold: Examples
    shifts: collections.Counter[int]
    has_groups: bool
    has_own_splits: bool

    @classmethod
    def of(
        cls,
        entries: Sequence[Entry],
        rule: SplitRule,
        former: Collection[str],
        shifts: collections.Counter[int],
    ) -> Self:
        divided = [entry for entry in entries if rule.is_divided(entry) and entry.key not in former]
        without_fold = []
        if rule.first_fold is not None:
            without_fold = [
                entry.key
                for entry in entries
                if entry.fold is None and not rule.is_held_back(entry)
                if rule.is_divided(entry) or entry.split in FOLDED_SPLITS
            ]
        return cls(
            divided=Examples.of([entry.key for entry in divided]),
            former=Examples.of(former),
            given={entry.split for entry in entries if entry.split and not rule.is_divided(entry)},
            folds=given_folds(entries),
            without_fold=Examples.of(without_fold),
            shifts=shifts,
            has_groups=rule.by_regions or any(entry.group for entry in divided),
            has_own_splits=any(entry.split and not rule.is_held_back(entry) for entry in entries),
        )

    def add(self, other: "SplitCounts") -> None:
        self.divided += other.divided
        self.former += other.former
        self.given |= other.given
        self.folds |= other.folds
        self.without_fold += other.without_fold
        self.shifts.update(other.shifts)
        self.has_groups |= other.has_groups
        self.has_own_splits |= other.has_own_splits

    @property
    def split_by(self) -> Literal["source", "key", "group"]:
        return "source" if not self.divided else "group" if self.has_groups else "key"

    def check(self) -> None:
        for name in sorted(self.given):
            if name == ALL or not SPLIT_NAME.fullmatch(name):
                raise DataError(
                    f"Expected split names of letters, digits, - and _, other than {ALL!r}; the "
                    f"source has {name!r}. Rename it, or give --splits."
                )

    def notes(self, rule: SplitRule) -> Iterator[str]:
        yield from self._describe_splits(rule)
        yield from self._describe_folds(rule)

    def _describe_splits(self, rule: SplitRule) -> Iterator[str]:
        if former := self.former:
            yield (
                f"The source no longer gives a split to {counted(former.count, 'sample')}, such as "
                f"{former.first[0]}. Such samples stay in the split that they were in."
            )
        elif (
            (divided := self.divided)
            and self.has_own_splits
            and not rule.shares
            and rule.first_fold is None
        ):
            yield (
                f"The source's splits leave out {counted(divided.count, 'sample')}, such as "
                f"{divided.first[0]}. Such samples were shared out between train and eval."
            )
        has_own_folds = rule.first_fold is not None and not self.without_fold
        is_idle = not rule.shares if has_own_folds else not self.divided and not rule.folds
        asked = {
            "--stratify": rule.stratifies,
            "--split-seed": rule.seed,
            "--split-regions": rule.by_regions,
        }
        if is_idle and (flags := [name for name, is_given in asked.items() if is_given]):
            fix = f"--folds {rule.folds}" if has_own_folds else "--splits or --folds"
            yield (
                f"The source's own {'folds' if has_own_folds else 'splits'} hold, in spite of "
                f"{' and '.join(flags)}. To divide the samples anew, give {fix}."
            )

    def _describe_folds(self, rule: SplitRule) -> Iterator[str]:
        if self.folds and rule.first_fold is None:
            reason = "--folds is given" if len(self.folds) > 1 else "they all have one number"
            yield f"The source's folds are not used, since {reason}."
        if rule.first_fold:
            yield (
                f"The source has no fold 0, so its folds 1 to {rule.folds} are stored as 0 to "
                f"{rule.folds - 1}."
            )
        if 2 * self.shifts[1] > self.shifts.total():
            yield (
                "The source now has a fold 0, so its folds keep their numbers. That puts "
                f"{counted(self.shifts[1], 'sample')} one fold higher than in the last version, "
                "which may change their splits too. If the folds count from 1, mend the 0."
            )
        if left := self.without_fold:
            yield (
                f"The source's folds leave out {counted(left.count, 'sample')}, such as "
                f"{left.first[0]}. Such samples were shared out among the folds."
            )
