"""Makes finished shards a version. Replacing the manifest is the one step that readers see."""

import collections
import datetime
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from maskrecords import storage
from maskrecords.building import describing, graph, guards, output_folder
from maskrecords.building.child import Child
from maskrecords.building.locking import locked
from maskrecords.building.planning import Plan
from maskrecords.building.result import BuildResult, listed, result_of
from maskrecords.building.stock import Stock, Stocked
from maskrecords.building.workspace import to_lines
from maskrecords.errors import DataError
from maskrecords.records import paths
from maskrecords.records.manifest import Manifest, find_manifest
from maskrecords.records.receipts import Receipt, Rejected

# These may differ between two builds that hold the very same data.
_NOT_CONTENT = {"version", "created", "options", "rejections", "notes"}


def publish(plan: Plan, out: str | os.PathLike[str]) -> BuildResult:
    """Analyzes what `WriteRecords(plan, out)` wrote, and publishes it as the next version."""
    root = storage.locate(out)
    with locked(root) as confirm_lock, graph.analyzer(plan.options.workers == 0) as analyzer:
        stock = Stock(root, plan.run)
        stock.add_work(only_this_run=True)
        keys = collections.Counter(w.key for s in stock.shards.values() for w in s.receipt.samples)
        if repeated := [key for key, count in keys.items() if count > 1]:
            raise DataError(
                f"Expected each key once, found {repeated[0]!r} {keys[repeated[0]]} times. Give "
                "each sample a key of its own, and each run of a pipeline a new plan."
            )
        rejections = list(stock.rejections.values())
        return publish_shards(root, plan, stock.shards, rejections, analyzer, confirm_lock)


def publish_shards(
    root: str,
    plan: Plan,
    shards: Mapping[str, Stocked],
    rejections: Sequence[Rejected],
    analyzer: Child,
    confirm_lock: Callable[[], None],
) -> BuildResult:
    """Publishes a version unless it equals the last one. The caller holds the lock."""
    receipts = {name: stocked.receipt for name, stocked in shards.items()}
    samples = [written for receipt in receipts.values() for written in receipt.samples]
    rejections = sorted(rejections, key=lambda rejected: (rejected.key, rejected.path))
    guards.check_rejected(root, rejections, len(samples), plan.options.max_rejected)

    previous = find_manifest(root)
    manifest = _describe(root, plan, receipts, len(rejections), previous, analyzer)
    rejection_lines = to_lines(rejections)
    store_receipts(root, shards)
    confirm_lock()
    if (
        previous
        and _is_same(root, previous, manifest, rejection_lines)
        and not plan.options.lowers_a_limit(previous.options)
    ):
        manifest = previous
    else:
        commit_version(root, manifest, rejection_lines)
    guards.list_rejections(root, rejections)
    output_folder.delete_unpublished(root, receipts)
    return result_of(
        manifest,
        changed=manifest is not previous,
        warnings=sorted(warning for written in samples for warning in written.warnings),
        rejections=listed(rejections),
    )


def _describe(
    root: str,
    plan: Plan,
    receipts: Mapping[str, Receipt],
    rejected: int,
    previous: Manifest | None,
    analyzer: Child,
) -> Manifest:
    summaries = list(describing.summaries_of(receipts.values()))
    seen_classes = {name for summary in summaries for name in summary.classes}
    seen_labels = {summary.label for summary in summaries if summary.label}
    classes = describing.extend_table(
        previous.classes if previous else (), plan.classes, seen_classes, 1
    )
    labels = describing.extend_table(
        previous.labels if previous else (), plan.labels, seen_labels, 0
    )
    tables = [entry.name for entry in classes], [entry.name for entry in labels]
    made = graph.make_graph(
        root, receipts, tables, plan.options.preprocessing_fn, previous, analyzer
    )

    notes = list(plan.notes)
    if (analyzed := made.statistics.splits) != ("train",):
        notes.append(
            f"There is no train split, so the statistics are those of {', '.join(analyzed)}."
        )
    return Manifest(
        **next_version(previous),
        **describing.describe_contents(receipts),
        **made._asdict(),
        layout=plan.layout,
        options=plan.options.for_manifest(),
        mask_meaning=plan.recipe.loader.meaning.model_dump(mode="json"),
        channels=plan.recipe.pixels.channels,
        depth=plan.recipe.pixels.depth,
        image_formats=tuple(sorted({summary.format for summary in summaries})),
        classes=classes,
        labels=labels,
        split_by=plan.split_by,
        rejected=rejected,
        tallies=describing.count_tallies(receipts.values(), plan.skipped),
        notes=tuple(notes),
    )


def next_version(previous: Manifest | None) -> dict[str, Any]:
    """Returns the manifest's fields that name the version after `previous`."""
    version = previous.version + 1 if previous else 1
    return {
        "version": version,
        "created": datetime.datetime.now(datetime.UTC).replace(microsecond=0),
        "rejections": paths.version_rejections(version),
    }


def _is_same(root: str, previous: Manifest, manifest: Manifest, rejection_lines: bytes) -> bool:
    path = storage.join(root, previous.rejections)
    return (
        previous.model_dump(exclude=_NOT_CONTENT) == manifest.model_dump(exclude=_NOT_CONTENT)
        and storage.stat(path) is not None
        and storage.read_bytes(path) == rejection_lines
    )


def store_receipts(root: str, shards: Mapping[str, Stocked]) -> None:
    """Copies the receipts that are still in the work folder to their shards' side."""
    for name, (_, path) in shards.items():
        if path != (final := storage.join(root, paths.receipt(name))):
            storage.write_bytes(final, storage.read_bytes(path))
    storage.sync(storage.join(root, paths.SHARDS))


def commit_version(root: str, manifest: Manifest, rejection_lines: bytes) -> None:
    data = manifest.model_dump_json(indent=1).encode()
    storage.write_bytes(storage.join(root, manifest.rejections), rejection_lines)
    storage.write_bytes(storage.join(root, paths.version_manifest(manifest.version)), data)
    storage.write_bytes(storage.join(root, paths.MANIFEST), data)
    storage.sync(root)
