"""Brings a merge's shards up to date with its parts, copying only the records that it lacks."""

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from maskrecords import console, storage
from maskrecords.errors import DamagedFileError
from maskrecords.merging.renaming import RenamedShard
from maskrecords.records.columns import first_tiles, to_samples
from maskrecords.records.dataset import read_record
from maskrecords.records.digests import DIGEST, digests
from maskrecords.records.slices import ShardRows
from maskrecords.records.stored_samples import Tags
from maskrecords.versions.shards import EncodedSample, write_encoded
from maskrecords.versions.stored_shards import StoredShard, filename_in
from maskrecords.versions.workspace import Workspace

_STATE = ("key", "fingerprint", "has_labels", "image_metadata", *Tags._fields)


class Copy(NamedTuple):
    """A part's shard, and whether each of its records is to be copied."""

    shard: RenamedShard
    is_wanted: np.ndarray


def find_copies(
    wanted: Sequence[RenamedShard], held: Iterable[StoredShard]
) -> tuple[list[StoredShard], list[Copy]]:
    """Returns the held shards that are up to date, and the copies that complete them.

    Records are compared, and not shards, since `prune --merge` regroups them on either side.
    """
    states = np.concatenate(list(map(_states, wanted)))
    order, is_lacking = np.argsort(states), np.ones(len(states), bool)
    kept = []
    for stored in held:
        own = _states(stored)
        places = order[np.searchsorted(states, own, sorter=order) % len(states)]
        if (states[places] == own).all() and is_lacking[places].all():
            is_lacking[places] = False
            kept.append(stored)
    masks = np.split(is_lacking, np.cumsum([shard.records for shard in wanted])[:-1])
    return kept, [copy for copy in map(Copy, wanted, masks) if copy.is_wanted.any()]


def _states(shard: ShardRows) -> np.ndarray:
    table = shard.read(_STATE)
    return digests(table.append_column("split", pa.repeat(shard.split, len(table))))


def count_removed(before: Sequence[ShardRows], after: Sequence[ShardRows]) -> tuple[int, int]:
    """Returns how many of the samples `before` are gone, and how many there were."""

    def samples(shards: Sequence[ShardRows]) -> np.ndarray:
        tables = (
            first_tiles(shard.read(["sample", "tile"])).select(["sample"]) for shard in shards
        )
        return np.concatenate([np.empty(0, DIGEST), *map(digests, tables)])

    if not len(former := samples(before)):
        return 0, 0
    return int(np.isin(former, samples(after), invert=True).sum()), len(former)


def write_copies(workspace: Workspace, copies: Sequence[Copy], threads: int) -> list[StoredShard]:
    """Writes new shards, and leaves their receipts in the work folder."""
    written = []
    pool = ThreadPoolExecutor(threads)
    try:
        with console.progress("Copying shards", len(copies)) as advance:
            for shards in pool.map(lambda copy: _write(workspace, copy), copies):
                written += shards
                advance(1)
    finally:
        pool.shutdown(cancel_futures=True)
    return written


def _write(workspace: Workspace, copy: Copy) -> list[StoredShard]:
    stored = copy.shard.stored
    with contextlib.ExitStack() as stack:
        local = None
        with contextlib.suppress(FileNotFoundError):
            local = stack.enter_context(storage.local_copy(stored.path))
        if not local or storage.sha256_of(local) != stored.shard.sha256:
            problem = "expected the shard as written, found it changed or missing"
            raise DamagedFileError(stored.path, problem)
        return write_encoded(workspace, stored.split, _samples(copy, local))


def _samples(copy: Copy, local: str) -> Iterator[EncodedSample]:
    rename = copy.shard.renaming.record
    for sample in to_samples(copy.shard.read().filter(copy.is_wanted)):
        records = [
            (rename(read_record(local, r.offset, r.length)), r.summary) for r in sample.records
        ]
        if sample.filename is None:
            sample = dataclasses.replace(sample, filename=filename_in(records[0][0]))
        yield EncodedSample(sample, records)
