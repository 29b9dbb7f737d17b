"""Settles the splits and folds that a `SplitRule` leaves open, and says what could not be had."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import compress

import numpy as np

from maskrecords.building.splits.balancing import OPEN, RECORDS, balance, is_due
from maskrecords.building.splits.members import Member, Members
from maskrecords.building.splits.rule import FOLDED_SPLITS, UNASSIGNED, SplitRule, split_of_fold
from maskrecords.text import counted, listed


class Assignment:
    """The split and the fold of each of some samples.

    A sample that has one keeps it. One that has none takes its group's, be it from the other
    samples or from the `former` ones of the last version. The groups that are left are balanced.

    Attributes:
        splits: The place of each sample's split in `members.split_names`.
        folds: Each sample's fold, or `OPEN` if it is in none.
    """

    def __init__(
        self,
        members: Iterable[Member],
        rule: SplitRule,
        known_splits: Iterable[str],
        former: Iterable[Member] = (),
    ) -> None:
        names = sorted({*known_splits, *rule.ordered_shares, *FOLDED_SPLITS} - {UNASSIGNED})
        self._rule = rule
        self.members = Members(members, rule, names)
        self._former = Members(former, rule, names)
        self._positions, self._groups = np.unique(self.members.positions, return_inverse=True)
        self._counts = self.members.records > 0
        self.splits, self.folds = self.members.splits.copy(), self.members.folds.copy()

        of_groups = self._of_groups(self.splits, self._former.splits)
        if not rule.follows_folds:
            of_groups = self._balance_splits(of_groups)
        self.splits = np.where(self.splits == OPEN, of_groups[self._groups], self.splits)
        self._is_folded = self._are_in(FOLDED_SPLITS) | (self.splits == OPEN)
        self.folds[~self._is_folded] = OPEN
        if rule.folds:
            self._balance_folds()
            of_folds = np.array([names.index(split_of_fold(fold)) for fold in range(rule.folds)])
            self.splits = np.where(self.splits == OPEN, of_folds[self.folds], self.splits)

    def _are_in(self, splits: Iterable[str]) -> np.ndarray:
        return self._counts & np.isin(
            self.splits, list(map(self.members.split_names.index, splits))
        )

    def _of_groups(self, values: np.ndarray, former_values: np.ndarray) -> np.ndarray:
        """Returns for each group a value that one of its samples has, or had, or else `OPEN`."""
        now, before = np.full(len(self._positions), OPEN), np.full(len(self._positions), OPEN)
        np.maximum.at(now, self._groups[self._counts], values[self._counts])
        recurs = (self._former.records > 0) & np.isin(self._former.positions, self._positions)
        groups = np.searchsorted(self._positions, self._former.positions[recurs])
        np.maximum.at(before, groups, former_values[recurs])
        return np.where(now == OPEN, before, now)

    def _balance_splits(self, known: np.ndarray) -> np.ndarray:
        shares, names = self._rule.ordered_shares, self.members.split_names
        codes = np.array(list(map(names.index, shares)))
        slots = np.full(len(known), OPEN)
        for slot, code in enumerate(codes):
            slots[known == code] = slot
        chosen = self._counts & ((known == OPEN) | (slots != OPEN))[self._groups]
        holdings = self.members.holdings(self._groups, chosen, self._rule.stratifies)
        slots = balance(holdings, slots, np.array(list(shares.values())))
        return np.where(slots == OPEN, known, codes[slots])

    def _balance_folds(self) -> None:
        count, former = self._rule.folds, self._former.folds
        known = self._of_groups(self.folds, np.where(former < count, former, OPEN))
        holdings = self.members.holdings(self._groups, self._is_folded, self._rule.stratifies)
        slots = balance(holdings, known, np.ones(count))
        is_open = self._is_folded & (self.folds == OPEN)
        self.folds[is_open] = slots[self._groups[is_open]]

    def moves(self) -> np.ndarray:
        """Returns for each sample whether its split or fold is another than it came with."""
        return (self.splits != self.members.splits) | (self.folds != self.members.folds)

    @property
    def folded_groups(self) -> int:
        return len(np.unique(self._groups[self._is_folded]))

    def split_sizes(self) -> dict[str, int]:
        """Returns the number of samples in each split that has any."""
        counts = zip(self.members.split_names, np.bincount(self.splits).tolist(), strict=False)
        return {name: count for name, count in counts if count}

    def fold_sizes(self) -> list[int]:
        return np.bincount(self.folds[self.folds != OPEN], minlength=self._rule.folds).tolist()

    def notes(self, chose_splits: bool = True) -> Iterator[str]:
        """Yields sentences about what the splits and folds lack, but not the source's splits."""
        rule, names = self._rule, self.members.split_names
        if rule.stratifies and not self.members.class_names:
            yield "No sample has a label or an object, so --stratify evens out only the sizes."
        anew = (
            f"Groups stay whole, and an update moves no sample. Try --split-seed {rule.seed + 1}."
        )
        if rule.stratifies and chose_splits and not rule.follows_folds:
            shares = {
                n: share for n, share in rule.ordered_shares.items() if self._are_in([n]).any()
            }
            slots = np.array([list(shares).index(n) if n in shares else OPEN for n in names])
            yield from self._describe_gaps("split", slots[self.splits], shares, anew)
        if not rule.folds or not self._is_folded.any():
            return
        if rule.first_fold is not None or not rule.stratifies:
            anew = f"To divide the samples anew, give --folds {rule.folds} --stratify."
        if empty := [fold for fold, size in enumerate(self.fold_sizes()) if not size]:
            yield f"These folds have no sample: {listed(empty)}. {anew}"
        else:
            shares = {str(fold): 1 / rule.folds for fold in range(rule.folds)}
            yield from self._describe_gaps("fold", self.folds, shares, anew)
        yield from self._describe_divided_groups()

    def _describe_gaps(
        self, kind: str, slots: np.ndarray, shares: Mapping[str, float], fix: str
    ) -> Iterator[str]:
        """`slots` holds each sample's place in `shares`."""
        chosen, names = self._counts & (slots != OPEN), self.members.class_names
        holders = np.bincount(self.members.holdings(self._groups, chosen, True).classes)
        filled = self.members.holdings(slots, chosen, True)
        is_gap = np.ones((RECORDS + 1 + len(names), len(shares)), bool)
        is_gap[filled.classes, filled.groups] = False
        too_rare, missed = [], []
        for number in np.flatnonzero(is_gap.any(axis=1) & ~is_gap.all(axis=1)):
            name, lacking = names[number - RECORDS - 1], list(compress(shares, is_gap[number]))
            if any(is_due(holders[number], shares[slot]) for slot in lacking):
                missed.append(f"{name} (not in {listed(lacking, 3)})")
            else:
                too_rare.append(f"{name} ({holders[number]})")
        unit = "groups" if len(self._positions) < len(self._groups) else "samples"
        if too_rare:
            yield (
                f"These classes have too few {'regions' if self._rule.by_regions else unit} to be "
                f"in each of the {len(shares)} {kind}s: {listed(too_rare)}."
            )
        if missed:
            yield f"These classes are not in every {kind}: {listed(missed)}. {fix}"

    def _describe_divided_groups(self) -> Iterator[str]:
        pairs = np.unique((self._groups * self._rule.folds + self.folds)[self._is_folded])
        if divided := int((np.bincount(pairs // self._rule.folds) > 1).sum()):
            yield (
                f"The source's own folds divide {counted(divided, 'group')}. Give --folds "
                f"{self._rule.folds} to keep each group in one fold."
            )
