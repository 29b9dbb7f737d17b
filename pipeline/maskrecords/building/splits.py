"""Decides which split a sample belongs to."""

import bisect
import dataclasses
import itertools
import math
from collections.abc import Mapping
from typing import Any

from maskrecords.records.dataset import ALL
from maskrecords.records.paths import SPLIT_NAME, UNLABELLED
from maskrecords.samples.sample import Sample
from maskrecords.sources.entry import Entry
from maskrecords.text import stable_fraction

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
        former: The splits that samples keep from the last version, in place of a hash.
    """

    shares: Mapping[str, float] | None = None
    holds_back: bool = False
    former: Mapping[str, str] = dataclasses.field(default_factory=dict)

    def is_held_back(self, sample: Entry | Sample) -> bool:
        return self.holds_back and sample.is_labelled is False

    def is_hashed(self, sample: Entry | Sample) -> bool:
        has_no_split = self.shares is not None or sample.split is None
        return has_no_split and not self.is_held_back(sample)

    def split_of(self, sample: Entry | Sample) -> str:
        if not self.is_hashed(sample):
            return sample.split or UNLABELLED
        if sample.key in self.former:
            return self.former[sample.key]
        # With train first and the others by name, the order of the shares does not matter.
        shares = self.shares or DEFAULT_SHARES
        names = sorted(shares, key=lambda name: (name != "train", name))
        ends = list(itertools.accumulate(shares[name] for name in names))
        position = stable_fraction(sample.group or sample.key, "split") * ends[-1]
        return names[bisect.bisect_right(ends, position)]
