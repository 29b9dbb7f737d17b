"""Decides which shard a new sample goes to."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Self

from maskrecords.decoding.pixel_types import PixelFormat
from maskrecords.samples.geometry import ShapeOptions
from maskrecords.text import stable_fraction
from maskrecords.versions.shards import SHARD_BYTES, SHARD_SAMPLES

# A shard is the unit of work, so small inputs are still cut into a few, for the workers to share.
_PARALLEL_SHARDS = 16
_MIN_SAMPLES = 32
_MIN_SOURCE_BYTES = 16 << 20


@dataclasses.dataclass(frozen=True)
class Sharding:
    """Spreads samples over each split's shards by a hash, which mixes classes and neighbours."""

    counts: Mapping[str, int]

    @classmethod
    def for_counts(
        cls, sizes: Mapping[str, int], source_bytes: int, shapes: ShapeOptions, pixels: PixelFormat
    ) -> Self:
        """Plans shards of about equal size, given the number of samples in each split.

        The plan does not depend on the number of workers.
        """
        samples, stored_bytes = sum(sizes.values()), source_bytes
        if shapes.size and shapes.resize != "tile":
            stored_bytes = samples * math.prod((*shapes.size, pixels.channels, pixels.depth)) // 8
        shareable = max(samples // _MIN_SAMPLES, source_bytes // _MIN_SOURCE_BYTES)
        total = max(
            math.ceil(stored_bytes / SHARD_BYTES),
            math.ceil(samples / SHARD_SAMPLES),
            min(_PARALLEL_SHARDS, shareable),
        )
        if total > 2:
            total += -total % 4
        return cls({name: max(1, round(total * n / samples)) for name, n in sizes.items()})

    def shard_of(self, key: str, split: str) -> str:
        """Returns `<split>/<label>`, which is equal for the samples of one shard."""
        number = int(stable_fraction(key, "shard") * self.counts.get(split, 1))
        return f"{split}/{number}"
