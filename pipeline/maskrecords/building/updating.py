"""Brings a data set's shards up to date with its source, doing only what the changes ask for."""

import collections
import dataclasses
import logging
from collections.abc import Callable

from maskrecords import storage
from maskrecords.building.comparing import Comparison
from maskrecords.building.jobs.running import Jobs, lost_work
from maskrecords.building.planning import Plan
from maskrecords.building.sharding import Sharding
from maskrecords.building.writing import MOST_COPIES_HERE, WriteJob
from maskrecords.records.rejections import StoredRejection
from maskrecords.records.stored_samples import Tags
from maskrecords.versions.difference import find_changes
from maskrecords.versions.inventory import Inventory
from maskrecords.versions.stored_shards import StoredShard
from maskrecords.versions.workspace import Workspace

_LOG = logging.getLogger(__name__)

_BRIEF_SAMPLES, _BRIEF_BYTES = 256, 32 << 20
_STATE = ("fingerprint", *Tags._fields)


@dataclasses.dataclass
class Update:
    """The shards that now hold the source's samples, unless some turned out to be `damaged`."""

    shards: list[StoredShard]
    rejections: list[StoredRejection]
    failed_files: int
    decoded: int = 0
    damaged: bool = False


def update_shards(
    comparison: Comparison,
    plan: Plan,
    inventory: Inventory,
    jobs: Jobs,
    on_work: Callable[[], None],
) -> Update:
    """Copies and decodes what is outdated, and adds the new shards to `inventory`.

    `on_work` is called once it is clear that there are any.
    """
    changes = find_changes(comparison.places, comparison.held, inventory)
    kept = [inventory.shards[name] for name in changes.kept]
    update = Update(kept, list(comparison.failures), comparison.failed_files)
    todo = {place: n for place, n in comparison.places.items() if place not in changes.settled}
    if not todo:
        return update

    on_work()
    new: collections.Counter[str] = collections.Counter()
    for place in todo.keys() - changes.copies.keys() - changes.repairs.keys():
        new[place.split] += todo[place]
    shapes, pixels = plan.options.shapes(), plan.encoder.pixels
    sharding = Sharding.for_counts(new, comparison.source_bytes.total(), shapes, pixels)
    copies = len({(place.split, number) for place, number in changes.copies.items()})
    decodes = sum(sharding.counts.values()) + len(set(changes.repairs.values()))
    _LOG.debug("Writing %d samples to %d shards.", sum(todo.values()), copies + decodes)

    workspace = Workspace(inventory.root, plan.run)
    job = WriteJob(workspace, plan.encoder, shapes, changes, sharding, dict(inventory.shards))
    is_small, finished = not decodes and copies <= MOST_COPIES_HERE, 0
    is_brief = (
        copies <= MOST_COPIES_HERE
        and sum(n for place, n in todo.items() if place not in changes.copies) <= _BRIEF_SAMPLES
        and comparison.source_bytes.total() <= _BRIEF_BYTES
    )
    for written in jobs.run(job, comparison.tasks, copies + decodes, is_small, is_brief):
        for stored in written.shards:
            update.shards.append(_in_its_old_place(stored, inventory))
            inventory.add_written(update.shards[-1])
        for name in written.damaged:
            inventory.set_aside(name)
        inventory.rejections.update((one.key, one) for one in written.rejections)
        update.rejections += written.rejections
        update.failed_files += written.failed_files
        update.decoded += written.decoded
        update.damaged |= bool(written.damaged)
        finished += written.samples
    if finished != sum(todo.values()):
        raise lost_work("samples", sum(todo.values()), finished)
    return update


def _in_its_old_place(new: StoredShard, inventory: Inventory) -> StoredShard:
    """Lets a shard that was made again take its old name, which earlier versions know it by.

    The names differ if the old receipt is of format 1, or came from another release of PyArrow.
    """
    for old in inventory.damaged.values():
        is_twin = old.shard.sha256 == new.shard.sha256 and old.name != new.name
        if is_twin and old.split == new.split and old.read(_STATE).equals(new.read(_STATE)):
            storage.copy(new.path, old.path)
            return old
    return new
