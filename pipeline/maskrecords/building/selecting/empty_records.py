"""Drops a share of the train split's tiles and slices that show no object.

The other splits stay whole, so that scores count what a model finds where there is nothing.
"""

import dataclasses

from maskrecords.records.summaries import Summary
from maskrecords.sources.hashing import digest
from maskrecords.text import stable_fraction
from maskrecords.versions.shards import EncodedSample

DROPPED = "empty tiles and slices dropped"


@dataclasses.dataclass(frozen=True)
class Thinning:
    """It works on encoded records, because a sample's split may be settled only after decoding."""

    share: float = 0

    def fingerprint(self, whole: str, split: str) -> str:
        """Returns the fingerprint that a sample has in a split, given that of all its records."""
        if not self.share or split != "train" or not whole:
            return whole
        mark = f"{digest(repr(self.share), 8)}:"
        return mark + whole.removeprefix(mark)

    def apply(self, encoded: EncodedSample, split: str) -> EncodedSample:
        """Keeps at least one record, since updates know a sample only by its records."""
        if not self.share or split != "train":
            return encoded
        sample, records = encoded
        ranks = [1 if sample.is_unknown else _rank(summary) for _, summary in records]
        least = min(self.share, max(ranks))
        kept = [record for record, rank in zip(records, ranks, strict=True) if rank >= least]
        tallies = dict(sample.tallies)
        if len(kept) < len(records):
            tallies[DROPPED] = len(records) - len(kept)
        fingerprint = self.fingerprint(sample.fingerprint, split)
        return EncodedSample(
            dataclasses.replace(sample, fingerprint=fingerprint, tallies=tallies), kept
        )


def _rank(record: Summary) -> float:
    """A record is dropped if this is below the share. A label is one of every tile."""
    return 1 if record.classes or record.label else stable_fraction(record.key, "empty")
