"""Writes encoded samples to shards, each with its receipt."""

import dataclasses
import hashlib
import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from maskrecords import storage
from maskrecords.records import framing, paths
from maskrecords.records.columns import to_table
from maskrecords.records.receipts import Receipt
from maskrecords.records.stored_samples import StoredRecord, StoredSample
from maskrecords.records.summaries import Summary
from maskrecords.text import stable_fraction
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


def write_encoded(workspace: Workspace, split: str, samples: Iterable[EncodedSample]) -> list[str]:
    """Writes samples to as many shards as their size asks for, and returns the shards' names."""
    remaining = iter(samples)
    return [
        _fill_shard(workspace, split, itertools.chain([first], remaining)) for first in remaining
    ]


def _fill_shard(workspace: Workspace, split: str, samples: Iterator[EncodedSample]) -> str:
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
