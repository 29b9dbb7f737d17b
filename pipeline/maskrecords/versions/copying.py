"""Copies records into new shards, byte for byte, without decoding them."""

import collections
import contextlib
import math
from collections.abc import Iterable, Iterator, Sequence

from maskrecords import storage
from maskrecords.records import paths
from maskrecords.records.dataset import read_record
from maskrecords.versions import shards
from maskrecords.versions.difference import Move
from maskrecords.versions.shards import SHARD_BYTES, SHARD_SAMPLES, EncodedSample
from maskrecords.versions.workspace import Workspace


def copy_samples(workspace: Workspace, moves: Iterable[Move]) -> Iterator[int]:
    """Writes the samples to shards of their splits, yielding each shard's number of samples."""
    by_split = collections.defaultdict(list)
    for move in moves:
        by_split[move.split].append(move)
    for split, members in by_split.items():
        for batch in _batches(members):
            shards.write_encoded(workspace, split, _read(workspace.root, batch))
            yield len(batch)


def _batches(moves: Sequence[Move]) -> Iterator[Sequence[Move]]:
    """Cuts the moves evenly, in their order, so that each new shard draws on few old ones."""
    size = sum(record.length for move in moves for record in move.sample.records)
    count = max(math.ceil(size / SHARD_BYTES), math.ceil(len(moves) / SHARD_SAMPLES))
    step = math.ceil(len(moves) / count)
    return (moves[start : start + step] for start in range(0, len(moves), step))


def _read(root: str, moves: Sequence[Move]) -> Iterator[EncodedSample]:
    with contextlib.ExitStack() as stack:
        local = {
            name: stack.enter_context(storage.local_copy(storage.join(root, paths.shard(name))))
            for name in {move.shard for move in moves}
        }
        for shard, sample, _ in sorted(moves, key=lambda m: shards.position_in_shard(m.sample.key)):
            records = [
                (read_record(local[shard], record.offset, record.length), record.summary)
                for record in sample.records
            ]
            yield EncodedSample(sample, records)
