"""Copies records into a new shard, byte for byte, without decoding them."""

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from maskrecords import storage
from maskrecords.errors import DamagedFileError
from maskrecords.records.columns import to_samples
from maskrecords.records.dataset import read_record
from maskrecords.records.stored_samples import StoredSample, Tags
from maskrecords.versions import shards
from maskrecords.versions.shards import EncodedSample
from maskrecords.versions.stored_shards import StoredShard, filename_in
from maskrecords.versions.workspace import Workspace


class Move(NamedTuple):
    """A sample whose records are up to date, with the shard that has them and its new tags."""

    key: str
    shard: str
    tags: Tags


def copy_samples(
    workspace: Workspace, split: str, moves: Iterable[Move], sources: Mapping[str, StoredShard]
) -> list[StoredShard]:
    """Raises `DamagedFileError` for a shard that is not as it was written."""
    return shards.write_encoded(workspace, split, read_moved(moves, sources))


def read_moved(
    moves: Iterable[Move], sources: Mapping[str, StoredShard]
) -> Iterator[EncodedSample]:
    """Yields the samples with their new tags, in the order that they have in a shard."""
    moves = sorted(moves, key=lambda move: shards.position_in_shard(move.key))
    with contextlib.ExitStack() as stack:
        local: dict[str, str] = {}
        samples: dict[str, StoredSample] = {}
        for name in {move.shard for move in moves}:
            stored = sources[name]
            with contextlib.suppress(FileNotFoundError):
                local[name] = stack.enter_context(storage.local_copy(stored.path))
            if name not in local or storage.sha256_of(local[name]) != stored.shard.sha256:
                raise DamagedFileError(stored.path, "expected the shard as written, found another")
            wanted = {move.key for move in moves if move.shard == name}
            table = stored.read()
            table = table.filter([key in wanted for key in table["sample"].to_pylist()])
            samples.update((sample.key, sample) for sample in to_samples(table))
        for key, name, tags in moves:
            sample = samples[key]
            records = [
                (read_record(local[name], r.offset, r.length), r.summary) for r in sample.records
            ]
            filename = sample.filename or filename_in(records[0][0])
            moved = dataclasses.replace(sample, filename=filename, **tags._asdict())
            yield EncodedSample(moved, records)
