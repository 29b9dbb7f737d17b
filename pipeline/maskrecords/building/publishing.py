"""Makes finished shards a version: checks them, analyzes them and describes them."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from maskrecords import storage
from maskrecords.building import transform_graph
from maskrecords.building.continuing import Start, check_not_merged, source_path
from maskrecords.building.jobs.running import Jobs
from maskrecords.building.planning import LastSplits, Plan
from maskrecords.building.result import BuildResult, as_dicts, result_of
from maskrecords.building.runners.helper_process import HelperProcess
from maskrecords.building.splits.moving import settle_splits
from maskrecords.decoding.limits import Limits
from maskrecords.errors import DataError
from maskrecords.records.manifest import ClassEntry, Manifest, StoredDecision
from maskrecords.records.rejections import StoredRejection, to_lines
from maskrecords.records.unused_files import write_unused
from maskrecords.sources.loading import EMPTY_MASKS
from maskrecords.versions import describing, guards, output_folder
from maskrecords.versions.committing import (
    commit_version,
    holds,
    next_version,
    restore_manifest,
    store_receipts,
    write_manifest,
)
from maskrecords.versions.contents import Contents
from maskrecords.versions.inventory import Inventory
from maskrecords.versions.locking import locked
from maskrecords.versions.stored_shards import StoredShard

# These say how a version was made. If only they change, it is described anew and keeps its number.
_MAKING = {"source", "merge", "options", "decisions", "class_table", "files", "scanned"}
_NOT_CONTENT = {"format_version", "version", "created", "notes", *_MAKING}


class Tables(NamedTuple):
    """The manifest's fields of the same names."""

    classes: tuple[ClassEntry, ...]
    labels: tuple[ClassEntry, ...]


def publish(plan: Plan, out: str | os.PathLike[str]) -> BuildResult:
    """Analyzes what `WriteRecords(plan, out)` wrote, and publishes it as the next version."""
    root = storage.locate(out)
    with (
        locked(root) as confirm_lock,
        transform_graph.analyzer(plan.options.workers == 0) as analyzer,
        Jobs(plan.options.beam_args, plan.options.workers, None) as jobs,
    ):
        inventory = Inventory(root, plan.run)
        inventory.add_work(only_this_run=True)
        shards, rejections = list(inventory.shards.values()), inventory.rejections.values()
        write_unused(root, plan.unused())
        if shards:
            settled = settle_splits(shards, plan, _last_splits(root, plan), inventory, jobs)
            if settled.damaged:
                raise DataError(f"{root}: a shard changed after it was written. Write them again.")
            shards = settled.shards
            plan = dataclasses.replace(plan, notes=(*plan.notes, *settled.notes))
        return publish_shards(root, plan, Contents(shards), rejections, analyzer, confirm_lock)


def _last_splits(root: str, plan: Plan) -> LastSplits:
    if not plan.split_rule.balances:
        return LastSplits()
    # A plan knows of no data set, and so has kept none of its options.
    start = dataclasses.replace(Start.at(plan.source, root, plan.options), options=plan.options)
    return LastSplits.at(start, plan.source_root)


def publish_shards(
    root: str,
    plan: Plan,
    contents: Contents[StoredShard],
    rejections: Iterable[StoredRejection],
    analyzer: HelperProcess,
    confirm_lock: Callable[[], None],
) -> BuildResult:
    """Publishes a version unless it equals the last one. The caller holds the lock."""
    contents.check_keys()
    rejected = sorted(rejections, key=lambda one: one.key)
    guards.check_rejected(root, rejected, contents.samples, plan.options.max_rejected)

    previous = restore_manifest(root)
    check_not_merged(root, previous)
    manifest = _describe(root, plan, contents, len(rejected), previous, analyzer)
    is_new = bool(previous and plan.options.lowers_a_limit(previous.options))
    manifest = commit(root, manifest, previous, contents, rejected, confirm_lock, is_new)
    return result_of(
        root,
        manifest,
        changed=not previous or manifest.version != previous.version,
        decisions=[dataclasses.asdict(decision) for decision in plan.decisions],
        warnings=contents.warnings,
        rejections=as_dicts(rejected),
    )


def commit(
    root: str,
    manifest: Manifest,
    previous: Manifest | None,
    contents: Contents[StoredShard],
    rejected: Sequence[StoredRejection],
    confirm_lock: Callable[[], None],
    is_new: bool = False,
) -> Manifest:
    """Stores a version if it `is_new` or differs from the last, and returns the current one."""
    rejection_lines = to_lines(rejected)
    if previous and holds(storage.join(root, previous.rejections), rejection_lines):
        manifest = manifest.model_copy(update={"rejections": previous.rejections})
    store_receipts(root, contents.shards)
    confirm_lock()
    if (
        previous
        and previous.model_dump(exclude=_NOT_CONTENT) == manifest.model_dump(exclude=_NOT_CONTENT)
        and not is_new
    ):
        manifest = _described_anew(root, previous, manifest)
    else:
        commit_version(root, manifest, rejection_lines)
    guards.list_rejections(root, rejected)
    output_folder.delete_unpublished(root, {stored.name for stored in contents.shards})
    return manifest


def describe_contents(
    root: str,
    contents: Contents[StoredShard],
    tables: Tables,
    users_fn: Any,
    previous: Manifest | None,
    analyzer: HelperProcess,
) -> dict[str, Any]:
    """Analyzes the shards, and returns the next version's fields that follow from them."""
    names = [entry.name for entry in tables.classes], [entry.name for entry in tables.labels]
    made = transform_graph.make_graph(root, contents, names, users_fn, previous, analyzer)
    notes = list(describing.describe_new_ids(previous, *tables)) if previous else []
    notes += contents.describe_metadata(names[0])
    if (analyzed := ", ".join(made.statistics.splits)) != "train":
        notes.append(f"There is no train split, so the statistics are those of {analyzed}.")
    return {
        **next_version(previous),
        **made._asdict(),
        **tables._asdict(),
        "shards": tuple(sorted((one.shard for one in contents.shards), key=lambda one: one.name)),
        "notes": notes,
    }


def _describe(
    root: str,
    plan: Plan,
    contents: Contents[StoredShard],
    rejected: int,
    previous: Manifest | None,
    analyzer: HelperProcess,
) -> Manifest:
    notes = [*plan.notes, *plan.selection.notes_on(contents)]
    goes_on = previous if previous and plan.selection.keeps_tables(previous.options) else None
    old_classes, old_labels = (goes_on.classes, goes_on.labels) if goes_on else ((), ())
    classes = plan.class_table(old_classes, contents.classes)
    labels = describing.extend_table(old_labels, plan.labels, contents.labels, first_id=0)
    fields = describe_contents(
        root, contents, Tables(classes, labels), plan.options.preprocessing_fn, previous, analyzer
    )
    notes += fields.pop("notes")
    stored = contents.manifest_fields(plan.skipped)
    has_instances = any(split.instances for split in contents.splits.values())
    if EMPTY_MASKS in stored["tallies"] and not has_instances:
        notes.append(
            "Every mask is empty, so there is no instance to learn. Check that --ignore and "
            "--background do not name the objects' value."
        )
    options = plan.options.for_manifest(plan.movable_root)
    # The source's absolute path must be of the same time as those among the options.
    has_same_options = previous and previous.options == options
    return Manifest(
        **fields,
        **stored,
        layout=plan.layout,
        scanned=plan.scanned,
        options=options,
        source=source_path(plan.source, root, previous if has_same_options else None),
        decisions=tuple(StoredDecision(**dataclasses.asdict(one)) for one in plan.decisions),
        class_table=plan.class_rows,
        files=plan.files._asdict(),
        mask_meaning=plan.encoder.loader.meaning.for_manifest(),
        channels=plan.encoder.pixels.channels,
        depth=plan.encoder.pixels.depth,
        dtype=plan.encoder.pixels.dtype,
        no_data=plan.encoder.pixels.no_data,
        split_by=plan.split_by,
        folds=plan.split_rule.folds,
        rejected=rejected,
        notes=tuple(notes),
    )


def _described_anew(root: str, previous: Manifest, new: Manifest) -> Manifest:
    """Stores how the last version's very data was made this time, for the next update to go by."""
    making = {name: getattr(new, name) for name in _MAKING}
    # The samples were not read again, so the limits that they passed are still the old ones.
    limits = {name: previous.options[name] for name in Limits.model_fields if not new.merge}
    making["options"] = new.options | limits
    if new.decided == previous.decided:
        making["decisions"] = previous.decisions
    if previous.model_copy(update=making) == previous:
        return previous
    manifest = previous.model_copy(
        update={**making, "notes": new.notes, "format_version": new.format_version}
    )
    write_manifest(root, manifest)
    return manifest
