"""Decides which shard a new sample goes to."""

import collections
import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Self

from maskrecords.building.splits import SplitRule
from maskrecords.decoding.pictures import PixelFormat
from maskrecords.samples.geometry import ShapeOptions
from maskrecords.sources.entry import Entry
from maskrecords.text import stable_fraction
from maskrecords.versions.shards import SHARD_BYTES, SHARD_SAMPLES

# A shard is the unit of work, so small inputs are still cut into a few, for the workers to share.
_PARALLEL_SHARDS = 16
_MIN_SAMPLES = 32
_MIN_SOURCE_BYTES = 16 << 20


@dataclasses.dataclass(frozen=True)
class Sharding:
    """Spreads samples over each split's shards by a hash, which mixes classes and neighbours.

    The samples of a damaged shard are `pinned` to it, so that it is made again as it was.
    """

    counts: Mapping[str, int]
    pinned: Mapping[str, str] = dataclasses.field(default_factory=dict)

    @classmethod
    def for_entries(
        cls, entries: Sequence[Entry], rule: SplitRule, shapes: ShapeOptions, pixels: PixelFormat
    ) -> Self:
        """Plans shards of about equal size. The plan does not depend on the number of workers."""
        source_bytes = sum(getattr(entry.images[0], "size", 0) for entry in entries)
        stored_bytes = source_bytes
        if shapes.size and shapes.resize != "tile":
            stored_bytes = len(entries) * math.prod((*shapes.size, *pixels)) // 8
        shareable = max(len(entries) // _MIN_SAMPLES, source_bytes // _MIN_SOURCE_BYTES)
        total = max(
            math.ceil(stored_bytes / SHARD_BYTES),
            math.ceil(len(entries) / SHARD_SAMPLES),
            min(_PARALLEL_SHARDS, shareable),
        )
        if total > 2:
            total += -total % 4
        sizes = collections.Counter(map(rule.split_of, entries))
        return cls({name: max(1, round(total * n / len(entries))) for name, n in sizes.items()})

    def shard_of(self, key: str, split: str) -> str:
        """Returns `<split>/<label>`, which is equal for the samples of one shard."""
        number = int(stable_fraction(key, "shard") * self.counts.get(split, 1))
        return f"{split}/{self.pinned.get(key, number)}"
