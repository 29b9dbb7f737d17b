"""Decides which split a sample belongs to."""

import bisect
import dataclasses
import itertools
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, Literal, Self

from maskrecords.errors import DataError
from maskrecords.records.dataset import ALL
from maskrecords.records.paths import SPLIT_NAME
from maskrecords.samples.sample import Sample
from maskrecords.sources.entry import Entry
from maskrecords.sources.remarks import Examples
from maskrecords.sources.splits import UNLABELLED
from maskrecords.text import counted, stable_fraction

DEFAULT_SHARES = {"train": 0.8, "eval": 0.2}


def parse_shares(value: Any) -> dict[str, float]:
    """Returns the shares in `"train=0.8,eval=0.2"` or in a mapping."""
    try:
        is_text = isinstance(value, str)
        pairs = [part.split("=") for part in value.split(",")] if is_text else value.items()
        shares = {name.strip(): float(share) for name, share in pairs}
    except (AttributeError, TypeError, ValueError):
        raise ValueError("expected names and shares, such as train=0.8,eval=0.2") from None
    if len(shares) != len(pairs) or ALL in shares or not all(map(SPLIT_NAME.fullmatch, shares)):
        raise ValueError(f"expected distinct names of letters, digits, - and _, other than {ALL!r}")
    if not math.isclose(sum(shares.values()), 1, abs_tol=0.011) or min(shares.values()) < 0:
        raise ValueError("expected shares that are not negative and add up to 1")
    return shares


@dataclasses.dataclass(frozen=True)
class SplitRule:
    """Keeps the source's splits. With shares, or without such splits, hashes the group or key.

    A sample's split depends on no other sample, so adding samples moves none.

    Attributes:
        shares: Those of `--splits`.
        holds_back: The source has labels, so a sample that has none is never hashed.
    """

    shares: Mapping[str, float] | None = None
    holds_back: bool = False

    def is_held_back(self, sample: Entry | Sample) -> bool:
        return self.holds_back and sample.is_labelled is False

    def is_hashed(self, sample: Entry | Sample) -> bool:
        has_no_split = self.shares is not None or sample.split is None
        return has_no_split and not self.is_held_back(sample)

    def split_of(self, sample: Entry | Sample) -> str:
        if not self.is_hashed(sample):
            return sample.split or UNLABELLED
        # With train first and the others by name, the order of the shares does not matter.
        shares = self.shares or DEFAULT_SHARES
        names = sorted(shares, key=lambda name: (name != "train", name))
        ends = list(itertools.accumulate(shares[name] for name in names))
        position = stable_fraction(sample.group or sample.key, "split") * ends[-1]
        return names[bisect.bisect_right(ends, position)]


@dataclasses.dataclass
class SplitCounts:
    """How some samples came by their splits.

    Attributes:
        hashed: The samples whose split a hash chose.
        former: Those that stay in the last version's split, in place of that.
        given: The splits that the others have from the source.
    """

    hashed: Examples
    former: Examples
    given: set[str]
    has_groups: bool
    has_own_splits: bool

    @classmethod
    def of(cls, entries: Sequence[Entry], rule: SplitRule, former: Collection[str]) -> Self:
        hashed = [entry for entry in entries if rule.is_hashed(entry) and entry.key not in former]
        return cls(
            hashed=Examples.of([entry.key for entry in hashed]),
            former=Examples.of(former),
            given={entry.split for entry in entries if entry.split and not rule.is_hashed(entry)},
            has_groups=any(entry.group for entry in hashed),
            has_own_splits=any(entry.split and not rule.is_held_back(entry) for entry in entries),
        )

    def add(self, other: "SplitCounts") -> None:
        self.hashed += other.hashed
        self.former += other.former
        self.given |= other.given
        self.has_groups |= other.has_groups
        self.has_own_splits |= other.has_own_splits

    @property
    def split_by(self) -> Literal["source", "key", "group"]:
        return "source" if not self.hashed else "group" if self.has_groups else "key"

    def check(self) -> None:
        for name in sorted(self.given):
            if name == ALL or not SPLIT_NAME.fullmatch(name):
                raise DataError(
                    f"Expected split names of letters, digits, - and _, other than {ALL!r}; the "
                    f"source has {name!r}. Rename it, or give --splits."
                )

    def notes(self, rule: SplitRule) -> Iterator[str]:
        if former := self.former:
            yield (
                f"The source no longer gives a split to {counted(former.count, 'sample')}, such as "
                f"{former.first[0]}. Such samples stay in the split that they were in."
            )
        elif (hashed := self.hashed) and self.has_own_splits and not rule.shares:
            yield (
                f"The source's splits leave out {counted(hashed.count, 'sample')}, such as "
                f"{hashed.first[0]}. Such samples were shared out between train and eval."
            )
