"""`merge` checks its parts, copies what has changed, analyzes it and publishes a version."""

import dataclasses
import logging
from collections.abc import Callable
from typing import Any

from maskrecords import storage
from maskrecords.building import driver, publishing, transform_graph
from maskrecords.building.continuing import find_source, last_manifest
from maskrecords.building.result import BuildResult, as_dicts, result_of
from maskrecords.errors import DataError, UsageError
from maskrecords.merging import copying
from maskrecords.merging.options import MergeOptions
from maskrecords.merging.parts import Datasets, PathLike
from maskrecords.merging.planning import MergePlan, plan_merge
from maskrecords.options import flag
from maskrecords.records.dataset import open_dataset
from maskrecords.records.manifest import Manifest, find_manifest
from maskrecords.text import listed
from maskrecords.versions import output_folder
from maskrecords.versions.contents import Contents
from maskrecords.versions.history import compare_with_previous
from maskrecords.versions.inventory import Inventory
from maskrecords.versions.locking import locked
from maskrecords.versions.workspace import Workspace, new_run

_LOG = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True, kw_only=True)
class MergeResult(BuildResult):
    """The outcome of a merge. It has a build's attributes, and these.

    Attributes:
        parts: The number of records from each data set, by its name.
        copied: The number of records that this run copied.
        unknown_classes: The classes that a part does not label, for each part that has such.
    """

    parts: dict[str, int]
    copied: int = 0
    unknown_classes: dict[str, list[str]]


def merge(
    datasets: Datasets, out: PathLike, *, dry_run: bool = False, **options: Any
) -> MergeResult:
    """Joins built data sets into one, or brings such a merge up to date. No image is decoded.

    Args:
        datasets: Their folders, or a dict of them by the names that their keys are to begin with.
        out: The folder of the merged data set.
        dry_run: Only check the data sets and give the warnings, and write nothing.
        **options: Those of `maskrecords merge`, with `_` for `-`. `map` may be a dict.

    Raises:
        UsageError: The call was wrong.
        MaskRecordsError: The data sets cannot be joined, or the run failed. The last version is
            left as it was.
    """
    given = MergeOptions(**{name: value for name, value in options.items() if value is not None})
    root = storage.locate(out)
    output_folder.check(root)
    last = last_manifest(root)
    if last and not last.merge:
        raise UsageError(
            f"{root}: expected a new folder or an earlier merge as OUT, found a data set that was "
            "built from a source. To merge it too, name a new folder after it."
        )
    plan = plan_merge(datasets, root, given, last)
    inventory = Inventory(root, new_run())
    if last:
        inventory.add_published(last)
    removed = _check_removed(plan, inventory, given.max_removed)
    for warning in plan.warnings:
        _LOG.warning("%s", warning)
    if dry_run:
        return _result(plan, _forecast(plan), removed=removed)
    with locked(root) as confirm_lock:
        inventory.complete(last)
        manifest, copied = _publish(plan, given.workers, inventory, last, confirm_lock)
        changed = not last or manifest.version != last.version
        history = compare_with_previous(open_dataset(root)) if changed else None
        changes = history.summary() if history else {}
        result = result_of(root, manifest, changed=changed, changes=changes)
    return _result(plan, result, removed=removed, copied=copied)


def update(out: PathLike, *, dry_run: bool = False, **options: Any) -> BuildResult:
    """Makes a data set again, from the source and with the options of its last version.

    Any of `build`'s keywords may be given, and override the stored ones. A merge is made again
    from the current versions of its parts, and takes the keywords of `merge`.
    """
    storage.configure(options.get("beam_args", ()))
    root = storage.locate(out)
    manifest = last_manifest(root)
    if not manifest or not manifest.merge:
        return driver.update(out, dry_run=dry_run, **options)
    datasets = {source.name: find_source(source.path, root) for source in manifest.merge.sources}
    beam_args = [word.partition("=")[0] for word in options.pop("beam_args", ())]
    others = [flag(name) for name in options if name not in MergeOptions.model_fields]
    if refused := [*others, *beam_args[:1]]:
        raise UsageError(
            f"{root}: expected no {refused[0]}, since this is a merge of "
            f"{listed(datasets.values())}. Give a build's options to `update` of each part, and "
            "a merge's own to `maskrecords merge`."
        )
    for name, path in datasets.items():
        if not find_manifest(path):
            raise UsageError(
                f"{path}: expected the part {name!r} of the merge {root}, found no data set. If "
                "it has moved, run `maskrecords merge` with the present folders of all parts."
            )
    _LOG.info("Merging the current versions of %s.", listed(datasets.values()))
    return merge(datasets, root, dry_run=dry_run, **options)


def _check_removed(plan: MergePlan, inventory: Inventory, limit: float) -> int:
    removed, total = copying.count_removed(inventory.published, plan.shards)
    if removed > limit * total:
        raise DataError(
            f"{inventory.root}: {removed:,} of the last version's {total:,} samples would be gone, "
            f"and --max-removed is {limit:g}. Check that OUT is the right folder, and that all its "
            "parts are given, under the names that they had. If the change is meant, give "
            "--max-removed 1."
        )
    return removed


def _publish(
    plan: MergePlan,
    workers: int,
    inventory: Inventory,
    last: Manifest | None,
    confirm_lock: Callable[[], None],
) -> tuple[Manifest, int]:
    """Returns the current manifest, and the number of records that were copied."""
    root = inventory.root
    with transform_graph.analyzer(workers == 0) as analyzer:
        kept, copies = copying.find_copies(plan.shards, inventory.shards.values())
        if copies:
            analyzer.start()
        written = copying.write_copies(Workspace(root, inventory.run), copies, max(workers, 1))
        for stored in written:
            inventory.add_written(stored)
        contents = Contents([*kept, *written])
        contents.check_keys()
        fields = publishing.describe_contents(
            root, contents, plan.tables, plan.function, last, analyzer
        )
    notes = (*plan.warnings, *plan.notes, *fields.pop("notes"))
    manifest = Manifest(
        **contents.manifest_fields(0) | fields | plan.fields,
        rejected=len(plan.rejections),
        notes=notes,
    )
    manifest = publishing.commit(root, manifest, last, contents, plan.rejections, confirm_lock)
    return manifest, sum(stored.records for stored in written)


def _forecast(plan: MergePlan) -> BuildResult:
    splits = Contents(plan.shards).manifest_fields(0)["splits"]
    classes, labels = plan.tables
    same = ("layout", "channels", "depth", "dtype", "no_data", "tallies")
    return BuildResult(
        samples=sum(split.samples for split in splits.values()),
        instances=sum(split.instances for split in splits.values()),
        rejected=len(plan.rejections),
        splits={name: split.samples for name, split in splits.items()},
        classes=[entry.name for entry in classes],
        labels=[entry.name for entry in labels],
        notes=plan.notes,
        **{name: plan.fields[name] for name in same},
    )


def _result(plan: MergePlan, result: BuildResult, **counts: Any) -> MergeResult:
    own: dict[str, Any] = {
        "parts": {one.name: sum(shard.records for shard in one.shards) for one in plan.parts},
        "unknown_classes": plan.classes.unknown,
        "warnings": plan.warnings,
        # The manifest keeps the warnings among its notes, for the report to show.
        "notes": [note for note in result.notes if note not in plan.warnings],
        "rejections": as_dicts(plan.rejections),
    }
    return MergeResult(**vars(result) | own | counts)
