"""Writes shards: the step in which all decoding happens, one sample at a time."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from maskrecords import storage
from maskrecords.building.comparing import Task
from maskrecords.building.encoder import Resizable, SampleEncoder
from maskrecords.building.jobs.job import Job, Save, Saved
from maskrecords.building.runners import current_sample
from maskrecords.building.selecting.empty_records import Thinning
from maskrecords.building.sharding import Sharding
from maskrecords.building.splits.regions import by_region
from maskrecords.errors import DamagedFileError, Rejection
from maskrecords.records.rejections import StoredRejection
from maskrecords.samples.geometry import ShapeOptions
from maskrecords.samples.regions import RegionShapes
from maskrecords.sources.accounting.ledger import paths_of
from maskrecords.sources.entry import Entry
from maskrecords.versions.copying import Move, read_moved
from maskrecords.versions.difference import Changes
from maskrecords.versions.shards import EncodedSample, position_in_shard, write_encoded
from maskrecords.versions.stored_shards import StoredShard
from maskrecords.versions.workspace import Workspace

MOST_COPIES_HERE = 16
"""Up to this many shards are copied in the command's own process."""

_SAMPLES_AHEAD = 32


def write_shard(
    workspace: Workspace, encoder: SampleEncoder, split: str, items: Iterable[Resizable | Rejection]
) -> tuple[list[StoredShard], list[StoredRejection]]:
    """Encodes samples into a shard, and leaves its receipt and rejections in the work folder."""
    rejections = []

    def encoded() -> Iterator[EncodedSample]:
        ordered = sorted(items, key=lambda item: position_in_shard(item.key))
        for item in _reading_ahead(ordered, encoder.loader.files.root):
            if isinstance(item, Rejection):
                rejections.append(StoredRejection(**item._asdict()))
                continue
            current_sample.announce(item.key)
            outcome = encoder.attempt(item)
            if isinstance(outcome, StoredRejection):
                rejections.append(outcome)
            elif type(item.shapes) is RegionShapes:
                regions = by_region(outcome, item.shapes)
                yield from (encoder.thinning.apply(region, split) for region in regions)
            else:
                yield encoder.thinning.apply(outcome, split)

    shards = write_encoded(workspace, split, encoded())
    current_sample.announce("")
    if rejections:
        workspace.add_rejections(rejections)
    return shards, rejections


def _reading_ahead(
    items: Sequence[Resizable | Rejection], root: str
) -> Iterator[Resizable | Rejection]:
    """A large source is not in the system's cache, and a disk serves many requests at once."""
    for start in range(0, len(items), _SAMPLES_AHEAD):
        coming = items[start + _SAMPLES_AHEAD if start else 0 : start + 2 * _SAMPLES_AHEAD]
        entries = (one.item for one in coming if isinstance(one, Resizable))
        paths = paths_of(entry for entry in entries if isinstance(entry, Entry))
        storage.read_ahead(storage.join(root, path) for path in paths)
        yield from items[start : start + _SAMPLES_AHEAD]


class Written(NamedTuple):
    """What became of the `samples` of one planned shard.

    Attributes:
        failed_files: How many files only the rejected samples need.
        damaged: The shards that were to be copied from, and are not as they were written.
    """

    samples: int
    shards: list[StoredShard]
    decoded: int = 0
    rejections: list[StoredRejection] = []  # noqa: RUF012
    failed_files: int = 0
    damaged: list[str] = []  # noqa: RUF012


def copy_shard(
    workspace: Workspace,
    thinning: Thinning,
    split: str,
    moves: Sequence[Move],
    sources: Mapping[str, StoredShard],
) -> Written:
    """Copies samples into a shard, without decoding them."""
    copies = (thinning.apply(sample, split) for sample in read_moved(moves, sources))
    try:
        return Written(len(moves), write_encoded(workspace, split, copies))
    except DamagedFileError:
        names = {move.shard for move in moves}
        if damaged := [name for name in names if not sources[name].is_intact()]:
            return Written(len(moves), [], damaged=damaged)
        raise


@dataclasses.dataclass(frozen=True)
class WriteJob(Job[Written]):
    """Sends each sample that is not settled to its new shard, to be copied or decoded there."""

    name, task = "write", "writing records"
    workspace: Workspace
    encoder: SampleEncoder
    shapes: ShapeOptions
    changes: Changes
    sharding: Sharding
    sources: Mapping[str, StoredShard]

    def route(self, root: Saved[list[Task]]) -> Iterator[tuple[str, Task]]:
        changes = self.changes
        for task in root.load():
            if (place := task.place) in changes.copies:
                yield f"{place.split}/copy-{changes.copies[place]}", task
            elif place in changes.repairs:
                yield f"{place.split}/{changes.repairs[place]}", task
            elif place not in changes.settled:
                yield self.sharding.shard_of(task.key, place.split), task

    def finish(self, key: str, values: list[Task], save: Save) -> Written:
        split = values[0].place.split
        if not values[0].entry:
            moves = [Move(t.key, str(t.place.usable), t.tags) for t in values]
            return copy_shard(self.workspace, self.encoder.thinning, split, moves, self.sources)
        items = [Resizable(t.entry, self.shapes, t.fingerprint) for t in values if t.entry]
        shards, rejections = write_shard(self.workspace, self.encoder, split, items)
        failed = {rejection.key for rejection in rejections}
        files = sum(task.files for task in values if task.key in failed)
        return Written(len(values), shards, len(values) - len(failed), rejections, files)
