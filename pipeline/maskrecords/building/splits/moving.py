"""Gives written samples the splits and folds that had to wait for them, by copying their records.

Only then is it known which classes a mask file holds, and which samples are rejected.
"""

import collections
import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from maskrecords.building.continuing import SPLIT_OPTIONS, as_flags
from maskrecords.building.jobs.job import Job, Save
from maskrecords.building.jobs.running import Jobs, lost_work
from maskrecords.building.planning import LastSplits, Plan
from maskrecords.building.selecting.empty_records import Thinning
from maskrecords.building.splits.assigning import Assignment
from maskrecords.building.splits.balancing import OPEN
from maskrecords.building.splits.members import Member, members_in
from maskrecords.building.splits.regions import describe_thin_parts
from maskrecords.building.splits.rule import FOLDED_SPLITS, UNASSIGNED
from maskrecords.building.writing import MOST_COPIES_HERE, Written, copy_shard
from maskrecords.errors import DataError
from maskrecords.records.manifest import Manifest
from maskrecords.records.split_advice import how_to_cut, how_to_divide
from maskrecords.samples.regions import RegionShapes
from maskrecords.text import listed
from maskrecords.versions.copying import Move
from maskrecords.versions.history import History
from maskrecords.versions.inventory import Inventory
from maskrecords.versions.shards import batch_shards
from maskrecords.versions.stored_shards import StoredShard
from maskrecords.versions.workspace import Workspace


class Settled(NamedTuple):
    """The shards of a version, unless some of those to be copied turned out to be `damaged`."""

    shards: list[StoredShard]
    notes: list[str]
    damaged: bool = False


class _Lot(NamedTuple):
    """The samples of one shard that go to one split: their places in it, and their folds."""

    source: StoredShard
    places: np.ndarray
    folds: np.ndarray


@dataclasses.dataclass(frozen=True)
class _MoveJob(Job[Written]):
    name, task = "move", "dividing records"
    workspace: Workspace
    thinning: Thinning

    def finish(self, key: str, values: list[_Lot], save: Save) -> Written:
        moves = []
        for source, places, folds in values:
            held = source.held_samples()
            for place, fold in zip(places.tolist(), folds.tolist(), strict=True):
                tags = held[place].tags._replace(fold=None if fold == OPEN else fold)
                moves.append(Move(held[place].stored_key, source.name, tags))
        sources = {lot.source.name: lot.source for lot in values}
        return copy_shard(self.workspace, self.thinning, key.partition("/")[0], moves, sources)


def settle_splits(
    written: Sequence[StoredShard],
    plan: Plan,
    last: LastSplits,
    inventory: Inventory,
    jobs: Jobs,
    previous: Manifest | None = None,
) -> Settled:
    """Replaces the shards whose samples lack a split or a fold, and adds the new to `inventory`."""
    rule, shards = plan.split_rule, sorted(written, key=lambda shard: shard.name)
    if not rule.balances:
        return Settled(shards, list(_describe_empty_splits(shards, plan, previous)))

    lengths = []

    def members() -> Iterator[Member]:
        for shard in shards:
            lengths.append(len(found := list(members_in(shard, rule.holds_back))))
            yield from found

    names = {shard.name for shard in shards}
    replaced = [shard for shard in last.shards if shard.name not in names]
    former = (member for shard in replaced for member in members_in(shard, last.held_back))
    assignment = Assignment(members(), rule, (one.split for one in [*shards, *replaced]), former)
    if problem := too_few_groups(assignment, plan):
        folded = [one for one in shards if one.split in (*FOLDED_SPLITS, UNASSIGNED)]
        advice = _how_to_keep_regions(plan, previous) or how_to_cut(
            folded, dict(plan.options), rule.folds
        )
        raise DataError(f"{problem} {advice}" if assignment.folded_groups else problem)

    kept, lots = _sort_out(shards, lengths, assignment)
    roots = [root for split in sorted(lots) for root in _batched(split, lots[split])]
    keys, damaged, moved = len({key for key, _ in roots}), False, 0
    job = _MoveJob(Workspace(inventory.root, plan.run), plan.encoder.thinning)
    for result in jobs.run(job, roots, keys, is_small=keys <= MOST_COPIES_HERE) if roots else ():
        for stored in result.shards:
            inventory.add_written(stored)
        for name in result.damaged:
            inventory.set_aside(name)
        kept += result.shards
        damaged |= bool(result.damaged)
        moved += result.samples
    if moved != (expected := sum(len(lot.places) for _, lot in roots)):
        raise lost_work("samples", expected, moved)
    notes = [
        *_describe_empty_splits(kept, plan, previous),
        *assignment.notes(plan.split_by != "source"),
    ]
    if rule.by_regions:
        notes += describe_thin_parts(kept)
    if rule.folds and plan.options.drop_empty:
        notes.append(
            "--drop-empty thins the stored train split, so scores on its folds leave out the empty "
            "tiles and slices that were dropped."
        )
    return Settled(kept, notes, damaged)


def too_few_groups(assignment: Assignment, plan: Plan) -> str | None:
    folds, groups = plan.options.folds, assignment.folded_groups
    if not folds or groups >= folds:
        return None
    if not groups:
        return (
            "--folds divides the samples of the splits train and eval, found none there. Give "
            "--splits with a share for train."
        )
    fewer = f" They are enough for --folds {groups}." if groups > 1 else ""
    return f"Expected an image or a group for each of the {folds} folds, found {groups}.{fewer}"


def _sort_out(
    shards: Sequence[StoredShard], lengths: Sequence[int], assignment: Assignment
) -> tuple[list[StoredShard], dict[str, list[tuple[_Lot, int]]]]:
    """Returns the shards that stay, and for each split the lots that go there, with their bytes."""
    names, moves = assignment.members.split_names, assignment.moves()
    kept, lots = [], collections.defaultdict(list)
    for shard, length, end in zip(shards, lengths, np.cumsum(lengths), strict=True):
        own = slice(end - length, end)
        if not moves[own].any():
            kept.append(shard)
            continue
        for code in np.unique(assignment.splits[own]):
            places = np.flatnonzero(assignment.splits[own] == code)
            lot = _Lot(shard, places, assignment.folds[own][places])
            lots[names[code]].append((lot, shard.shard.size * len(places) // length))
    return kept, lots


def _batched(split: str, lots: Sequence[tuple[_Lot, int]]) -> Iterator[tuple[str, _Lot]]:
    numbers = batch_shards([(len(lot.places), size) for lot, size in lots])
    return ((f"{split}/{number}", lot) for number, (lot, _) in zip(numbers, lots, strict=True))


def _describe_empty_splits(
    shards: Sequence[StoredShard], plan: Plan, previous: Manifest | None
) -> Iterator[str]:
    shares, found = plan.split_rule.ordered_shares, {shard.split for shard in shards}
    if plan.split_by != "source" and (empty := [name for name in shares if name not in found]):
        advice = _how_to_keep_regions(plan, previous) or how_to_divide(
            shards, dict(plan.options), len(shares)
        )
        yield f"No sample went to {listed(empty)}. {advice}"


def _how_to_keep_regions(plan: Plan, previous: Manifest | None) -> str | None:
    """Returns advice if the last version had regions, and this build makes no tiles."""
    stored = previous.options if previous else {}
    if not stored.get("split_regions") or plan.options.resize == "tile":
        return None
    flags = as_flags({name: stored[name] for name in RegionShapes.model_fields if stored[name]})
    return (
        "The version before was divided by regions, which need tiles, and only `update` keeps the "
        f"options for tiles. Build again with {flags}."
    )


def describe_new_division(history: History, plan: Plan) -> Iterator[str]:
    """Yields a warning if changed options may have put earlier training data in another split."""
    if not plan.options.reset and history.options.keys().isdisjoint(SPLIT_OPTIONS):
        return
    # A sample that has a new key does not count as moved, wherever it went.
    has_new_keys = "split_regions" in history.options or (history.added and history.removed)
    if history.moved or (has_new_keys and (plan.split_by != "source" or plan.split_rule.folds)):
        yield (
            "The samples were divided anew, so a model that was trained on version "
            f"{history.earlier.version} or earlier may have seen what is now in eval or test. "
            "Train a new one before you trust a score."
        )
