"""Shares groups out among slots, so that each slot gets its share of the records and of each class.

A slot is a split or a fold. Two things count, the first before the second:

1. The gaps. A gap is a class that a slot lacks, and that of a rare class weighs most.
2. The sum of `amount ** 2 / share` over slots and classes, which is least where the amounts are in
   proportion to the shares. The records count as one more class, which every group holds.

The groups are placed one by one, those of rare classes first, and then swapped while that helps.
"""

import math
from typing import NamedTuple, Self

import numpy as np

OPEN = -1
RECORDS = 0
"""The class that stands for all records."""

# The costs of gaps are whole numbers that outweigh any unevenness, and so add up exactly.
_GAP_STEP = 1e6
_MOST_SWAPPED = 1_000
_MOST_SWAP_WORK = 4_000_000
_MOST_PASSES = 20
_MOST_TRIES = 100
_LEAST_GAIN = 0.01


class Holdings(NamedTuple):
    """How many records of each class the groups hold: distinct pairs, sorted by their group."""

    groups: np.ndarray
    classes: np.ndarray
    amounts: np.ndarray

    @classmethod
    def summed(cls, groups: np.ndarray, classes: np.ndarray, amounts: np.ndarray) -> Self:
        width = int(classes.max(initial=0)) + 1
        pairs, places = np.unique(groups.astype(np.int64) * width + classes, return_inverse=True)
        return cls(pairs // width, pairs % width, np.bincount(places, amounts))


def is_due(holders: np.ndarray, share: np.ndarray | float) -> np.ndarray:
    """Whether a slot's share of the groups that hold a class is at least one."""
    return holders * share > 1 - 1e-9


def balance(holdings: Holdings, slots: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Returns the slot of each group.

    Args:
        holdings: A group that holds nothing is left as it is. Any other holds `RECORDS`.
        slots: int [G], the slot of each group that must stay where it is, and else `OPEN`. Among
            equals, the groups are placed in this order, which should be a random one.
        shares: float [K], each above 0.
    """
    if not (slots[holdings.groups] == OPEN).any():
        return slots
    scales = _Scales(holdings, slots, shares / shares.sum())
    order = scales.placing_order()
    for group in order:
        scales.place(group)
    scales.swap_among(order)
    return scales.slots


class _Scales:
    """The slots' contents. The unit of an amount is what a group with that class has on average."""

    def __init__(self, holdings: Holdings, slots: np.ndarray, shares: np.ndarray) -> None:
        self.slots, self._shares = slots.copy(), shares
        self._groups, self._classes = holdings.groups, holdings.classes
        self._starts = np.searchsorted(self._groups, np.arange(len(slots) + 1))
        self._holders = np.maximum(np.bincount(self._classes), 1)
        means = np.bincount(self._classes, holdings.amounts) / self._holders
        self._amounts = holdings.amounts / means[self._classes]

        shape = len(shares), len(self._holders)
        self._totals, self._present = np.zeros(shape), np.zeros(shape, np.int64)
        is_placed = slots[self._groups] != OPEN
        cells = slots[self._groups][is_placed], self._classes[is_placed]
        np.add.at(self._totals, cells, self._amounts[is_placed])
        np.add.at(self._present, cells, 1)

        # A class that is too rare to be everywhere belongs in the largest slots, such as train.
        is_largest = (shares == shares.max())[:, None]
        weights = np.where(is_due(self._holders, shares[:, None]), 1.0, 0.1 * is_largest)
        weights[:, RECORDS] = 1
        self._gap_costs = _GAP_STEP * np.ceil(weights * 1e6 / self._holders)

    def _held_by(self, group: int) -> tuple[np.ndarray, np.ndarray]:
        pairs = slice(self._starts[group], self._starts[group + 1])
        return self._classes[pairs], self._amounts[pairs]

    def placing_order(self) -> np.ndarray:
        """Returns the open groups: those too large to be evened out later, then by rarest class."""
        groups = np.flatnonzero(np.diff(self._starts))
        ranks = np.argsort(np.argsort(self._holders, kind="stable"))
        rarest = np.minimum.reduceat(ranks[self._classes], self._starts[groups])
        sizes = self._amounts[self._starts[groups]]
        is_small = sizes <= max(2, len(groups) * self._shares.min() / 10)
        order = groups[np.lexsort([rarest, is_small])]
        return order[self.slots[order] == OPEN]

    def place(self, group: int) -> None:
        classes, amounts = self._held_by(group)
        growth = ((2 * self._totals[:, classes] + amounts) * amounts).sum(axis=1) / self._shares
        closed = (self._gap_costs[:, classes] * (self._present[:, classes] == 0)).sum(axis=1)
        self.slots[group] = slot = np.argmin(growth.round(6) - closed)
        self._totals[slot, classes] += amounts
        self._present[slot, classes] += 1

    def swap_among(self, groups: np.ndarray) -> None:
        """Improves on the places of the first of these groups, as many as take little time."""
        width = self._totals.shape[1]
        groups = groups[: min(_MOST_SWAPPED, math.isqrt(_MOST_SWAP_WORK // width))]
        amounts = np.zeros((len(groups), width))
        for row, group in zip(amounts, groups, strict=True):
            classes, held = self._held_by(group)
            row[classes] = held
        # No gap is as bad as an empty slot.
        self._gap_costs[:, RECORDS] = self._gap_costs.sum(axis=1).max()
        swaps = _Swaps(amounts, self.slots[groups], self._totals, self._present, self._shares)
        self.slots[groups] = swaps.search(self._gap_costs)


class _Swaps:
    """Some groups that may change places, with a row of `amounts` each, and the slots' contents.

    Each slot gets one more group, which holds nothing. To swap with that is to move there.
    """

    def __init__(
        self,
        amounts: np.ndarray,
        slots: np.ndarray,
        totals: np.ndarray,
        present: np.ndarray,
        shares: np.ndarray,
    ) -> None:
        self._count = len(slots)
        self._amounts = np.concatenate([amounts, np.zeros_like(totals)])
        self._holds = (self._amounts > 0).astype(np.int64)
        self._slots = np.concatenate([slots, np.arange(len(shares))])
        self._totals, self._present, self._shares = totals, present, shares

    def search(self, gap_costs: np.ndarray) -> np.ndarray:
        """Returns the groups' slots.

        Where no single swap closes a gap, that gap is made to cost more, until a swap trades it for
        another one that may be easier to close.
        """
        raised, least, best = gap_costs.copy(), math.inf, self._slots
        for _ in range(1 + min(_MOST_TRIES, _MOST_SWAPPED * 2 // self._count)):
            for _ in range(_MOST_PASSES):
                if not sum(self._swap(group, raised) for group in range(self._count)):
                    break
            gaps = gap_costs * (self._present == 0)
            if gaps.sum() < least:
                least, best = gaps.sum(), self._slots.copy()
            is_spare = ((self._present[self._slots] > 1) & (self._holds > 0)).any(axis=0)
            if not (gaps * is_spare).any():
                break
            raised += gaps * is_spare
        return best[: self._count]

    def _swap(self, one: int, gap_costs: np.ndarray) -> bool:
        """Swaps a group with the one that helps most, if any does."""
        slots = self._slots
        changes, comings = self._amounts - self._amounts[one], self._holds - self._holds[one]
        costs = self._cost(slots[one : one + 1], changes, comings, gap_costs)
        costs += self._cost(slots, -changes, -comings, gap_costs)
        costs = np.where(slots == slots[one], 0, costs.round(6))
        if costs[other := int(np.argmin(costs))] > -_LEAST_GAIN:
            return False
        for slot, sign in ((slots[one], 1), (slots[other], -1)):
            self._totals[slot] += sign * changes[other]
            self._present[slot] += sign * comings[other]
        slots[[one, other]] = slots[[other, one]]
        slots[self._count :] = np.arange(len(self._shares))
        return True

    def _cost(
        self, slots: np.ndarray, changes: np.ndarray, comings: np.ndarray, gap_costs: np.ndarray
    ) -> np.ndarray:
        """Returns what it costs the slots to have their amounts and their holders changed so."""
        growth = ((2 * self._totals[slots] + changes) * changes).sum(axis=1) / self._shares[slots]
        present = self._present[slots]
        opened = (present + comings == 0).astype(np.int64) - (present == 0)
        return growth + (gap_costs[slots] * opened).sum(axis=1)
