"""Writes encoded samples to shards, each with its receipt."""

import dataclasses
import hashlib
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from maskrecords import storage
from maskrecords.records import framing, paths
from maskrecords.records.columns import to_table
from maskrecords.records.receipts import Receipt
from maskrecords.records.stored_samples import StoredRecord, StoredSample
from maskrecords.records.summaries import Summary
from maskrecords.text import stable_fraction
from maskrecords.versions.stored_shards import StoredShard
from maskrecords.versions.workspace import Workspace

SHARD_BYTES = 100 << 20
SHARD_SAMPLES = 5_000
# Sizes are planned from estimates; a shard that turns out far larger is cut.
_MAX_BYTES = 3 * SHARD_BYTES


class EncodedSample(NamedTuple):
    """A sample's records, and its part of the receipt, in which they have no offsets yet."""

    sample: StoredSample
    records: list[tuple[bytes, Summary]]


def position_in_shard(key: str) -> float:
    """Orders a shard's samples at random, and the same way every time."""
    return stable_fraction(key, "position")


def batch_shards(sizes: Sequence[tuple[int, int]]) -> list[int]:
    """Returns the number of a new shard for each of some lots, given by samples and bytes."""
    fills = [max(samples / SHARD_SAMPLES, size / SHARD_BYTES) for samples, size in sizes]
    total, ends = sum(fills), itertools.accumulate(fills)
    middles = (end - fill / 2 for end, fill in zip(ends, fills, strict=True))
    return [int(middle / total * math.ceil(total)) for middle in middles]


def write_encoded(
    workspace: Workspace, split: str, samples: Iterable[EncodedSample]
) -> list[StoredShard]:
    """Writes samples to as many shards as their size asks for."""
    remaining = iter(samples)
    return [
        _fill_shard(workspace, split, itertools.chain([first], remaining)) for first in remaining
    ]


def _fill_shard(workspace: Workspace, split: str, samples: Iterator[EncodedSample]) -> StoredShard:
    digest, size = hashlib.sha256(), 0
    contents: list[StoredSample] = []
    with storage.draft(storage.join(workspace.root, paths.SHARDS)) as draft:
        with open(draft, "wb") as file:
            for sample, records in samples:
                places = []
                for record, summary in records:
                    framed = framing.frame(record)
                    file.write(framed)
                    digest.update(framed)
                    places.append(StoredRecord(size, len(framed), summary))
                    size += len(framed)
                contents.append(dataclasses.replace(sample, records=tuple(places)))
                if size > _MAX_BYTES:
                    break
        sha256 = digest.hexdigest()
        receipt = Receipt(split, size, sha256, to_table(contents))
        return workspace.add_shard(draft, receipt)
