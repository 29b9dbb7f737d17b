"""Decides a sample's split and fold, as far as that depends on no other sample."""

import bisect
import dataclasses
import functools
import itertools
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple, Self

from maskrecords.building.splits.options import SplitOptions
from maskrecords.samples.sample import Sample
from maskrecords.sources.entry import Entry
from maskrecords.sources.splits import UNLABELLED
from maskrecords.text import stable_fraction

DEFAULT_SHARES = {"train": 0.8, "eval": 0.2}

FOLDED_SPLITS = ("train", "eval")
"""Only the samples of these splits have a fold."""

UNASSIGNED = "_unassigned"
"""Where samples wait for a split that depends on the others. No version has this split."""


class Slot(NamedTuple):
    """A split and a fold. In a data set with folds, a folded split without one is not final."""

    split: str
    fold: int | None = None


def split_of_fold(fold: int) -> str:
    return "train" if fold else "eval"


def given_folds(samples: Iterable[Entry | Sample]) -> set[int]:
    """Returns the source's numbers for the folds. That of a test sample does not count."""
    return {
        sample.fold
        for sample in samples
        if sample.fold is not None and sample.split in (None, *FOLDED_SPLITS)
    }


@dataclasses.dataclass(frozen=True)
class SplitRule:
    """Keeps the source's splits. With shares, or without such splits, hashes the group or key.

    What has to be balanced among the samples is left open, for `splits.assigning` to settle.

    Attributes:
        shares: Those of `--splits`.
        holds_back: The source has labels, so a sample that has none is never divided.
        folds: How many folds there are.
        first_fold: The source's number for the first fold, if the folds are the source's.
    """

    shares: Mapping[str, float] | None = None
    holds_back: bool = False
    seed: int = 0
    stratifies: bool = False
    by_regions: bool = False
    folds: int = 0
    first_fold: int | None = None

    @classmethod
    def of(
        cls, options: SplitOptions, holds_back: bool, given_folds: Collection[int], kept_folds: int
    ) -> Self:
        """Takes the numbers of the source's folds, and how many the last version passes on."""
        folds, first = options.folds or kept_folds, None
        if not options.folds and len(given_folds) > 1:
            first = min(*given_folds, 1)
            folds = max(given_folds) + 1 - first
        return cls(
            options.splits,
            holds_back,
            seed=options.split_seed or 0,
            stratifies=bool(options.stratify),
            by_regions=bool(options.split_regions),
            folds=folds,
            first_fold=first,
        )

    @functools.cached_property
    def ordered_shares(self) -> dict[str, float]:
        """With train first and the others by name, the order of the shares does not matter."""
        shares = self.shares or DEFAULT_SHARES
        names = sorted(shares, key=lambda name: (name != "train", name))
        return {name: shares[name] for name in names if shares[name]}

    @property
    def balances(self) -> bool:
        """Whether any split or fold may be left open."""
        return self.stratifies or self.by_regions or self.folds > 0

    @property
    def follows_folds(self) -> bool:
        """Whether a sample that the source gives no split has that of its fold."""
        return self.folds > 0 and not self.shares

    def is_held_back(self, sample: Entry | Sample) -> bool:
        return self.holds_back and sample.is_labelled is False

    def is_divided(self, sample: Entry | Sample) -> bool:
        """Whether the build chooses the sample's split, and not the source."""
        has_no_split = self.shares is not None or sample.split is None
        return has_no_split and not self.is_held_back(sample)

    def position_of(self, group: str) -> float:
        """Maps a group, or the key of a sample that has none, to [0, 1) at random."""
        return stable_fraction(group, f"split {self.seed}" if self.seed else "split")

    def given_fold(self, sample: Entry | Sample) -> int | None:
        if self.first_fold is None or not (numbers := given_folds([sample])):
            return None
        return numbers.pop() - self.first_fold

    def split_of(self, sample: Entry | Sample) -> str:
        if not self.is_divided(sample):
            return sample.split or UNLABELLED
        if self.follows_folds:
            fold = self.given_fold(sample)
            return UNASSIGNED if fold is None else split_of_fold(fold)
        if self.stratifies or self.by_regions:
            return UNASSIGNED
        shares = self.ordered_shares
        ends = list(itertools.accumulate(shares.values()))
        position = self.position_of(sample.group or sample.key) * ends[-1]
        return list(shares)[bisect.bisect_right(ends, position)]

    def slot_of(self, sample: Entry | Sample, former: Slot | None = None) -> Slot:
        """`former` is its slot in the last version, which holds where the source is silent."""
        split, fold = self.split_of(sample), self.given_fold(sample)
        if self.is_held_back(sample):
            return Slot(split)
        if former:
            has_new_fold = None not in (fold, former.fold) and fold != former.fold
            if self.is_divided(sample) and not (self.follows_folds and has_new_fold):
                split = former.split
            if fold is None and former.fold is not None and former.fold < self.folds:
                fold = former.fold
        return Slot(split, fold if split in FOLDED_SPLITS or split == UNASSIGNED else None)
