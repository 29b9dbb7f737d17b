"""`build` surveys the source, writes what changed, analyzes it and publishes a version."""

import contextlib
import dataclasses
import functools
import logging
import os
from collections.abc import Callable
from typing import Any

from maskrecords import storage
from maskrecords.building import option_paths, transform_graph
from maskrecords.building.comparing import Comparison
from maskrecords.building.config_file import write_config
from maskrecords.building.continuing import (
    KEPT_OPTIONS,
    SOURCE_PATHS,
    Start,
    as_flags,
    find_source,
    is_loadable,
    last_manifest,
    last_options,
)
from maskrecords.building.forecast import forecast
from maskrecords.building.jobs.running import Jobs
from maskrecords.building.options import BuildOptions
from maskrecords.building.pixel_format import choose_format
from maskrecords.building.planning import LastSplits, Plan, scan_and_plan
from maskrecords.building.publishing import publish_shards
from maskrecords.building.result import BuildResult, result_of_unchanged
from maskrecords.building.runners.helper_process import HelperProcess
from maskrecords.building.scanning.listings import Listings
from maskrecords.building.scanning.scanner import Scan, Scanner
from maskrecords.building.scanning.unchanged import describe_scan, is_unchanged, seems_changed
from maskrecords.building.splits.moving import describe_new_division, settle_splits
from maskrecords.building.updating import Update, update_shards
from maskrecords.building.writing import WriteJob
from maskrecords.errors import UsageError
from maskrecords.options import flag
from maskrecords.records import paths
from maskrecords.records.dataset import open_dataset
from maskrecords.records.manifest import read_manifest
from maskrecords.records.rejections import StoredRejection
from maskrecords.records.unused_files import write_unused
from maskrecords.sources.accounting.unused import check_unused
from maskrecords.text import counted
from maskrecords.versions import guards, output_folder
from maskrecords.versions.contents import Contents
from maskrecords.versions.history import compare_with_previous
from maskrecords.versions.locking import locked
from maskrecords.versions.stored_shards import StoredShard

_LOG = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]


def build(
    src: Any,
    out: PathLike,
    *,
    dry_run: bool = False,
    save_config: PathLike | None = None,
    **options: Any,
) -> BuildResult:
    """Builds a data set, or brings one up to date with its source.

    Args:
        src: A folder, an annotation file or a pandas DataFrame.
        out: The data set's folder.
        dry_run: Only look at the source, and write nothing to `out`.
        save_config: A YAML file to write the options and the decisions to.
        **options: The options of `maskrecords build`, with `_` for `-`. `config` names a YAML file
            of further ones. Beam's options go as keywords too, or as a list in `beam_args`.

    Raises:
        UsageError: The call was wrong, or the source can be read in two ways.
        MaskRecordsError: The data or the run failed. The last version is left as it was.
    """
    given = BuildOptions.from_keywords(src, **options).for_source(src)
    transform_graph.code_of(given.preprocessing_fn)
    storage.configure(given.beam_args)
    root = storage.locate(out)
    output_folder.check(root)

    start = Start.at(src, root, given)
    with contextlib.ExitStack() as stack:
        # A source that cannot be read leaves no folder behind, so the lock is taken when needed.
        locks = stack.enter_context(contextlib.ExitStack())
        lock = functools.cache(lambda: locks.enter_context(locked(root)))

        def work_folder() -> str:
            lock()
            return storage.join(root, f"{paths.WORK}/{start.inventory.run}")

        analyzer = stack.enter_context(transform_graph.analyzer(given.workers == 0))
        jobs = stack.enter_context(
            Jobs(given.beam_args, given.workers, None if dry_run else work_folder)
        )
        if not dry_run and (not start.manifest or seems_changed(src, root)):
            # Both are likely to be needed, so their imports can run beside the scan.
            jobs.prepare(WriteJob, is_brief=bool(start.manifest))
            analyzer.start()
        listings = Listings.for_update(jobs, root, start.manifest)
        if not dry_run and not save_config and is_unchanged(src, start, listings):
            result = result_of_unchanged(start)
            _announce(start, result.layout, result.samples)
            return result
        scanner = Scanner(src, start, listings, jobs)
        if dry_run:
            plan, scan = scan_and_plan(src, start, scanner, None, lists_gone=True)
            _announce_plan(start, plan, scan.account.samples)
            check_unused(plan.source_root, plan.unused())
            result = forecast(start, plan, scan)
        else:
            plan, result = _build(src, start, scanner, listings, jobs, analyzer, lock)
    if save_config:
        write_config(save_config, _config_of(plan, save_config))
    return result


def update(out: PathLike, *, dry_run: bool = False, **options: Any) -> BuildResult:
    """Builds a data set again, from the source and with the options of its last version.

    Any of `build`'s keywords may be given, and override the stored ones.
    """
    storage.configure(options.get("beam_args", ()))
    root = storage.locate(out)
    manifest = last_manifest(root) or read_manifest(root)
    if manifest.source is None:
        raise UsageError(
            f"{root}: expected a data set that knows its source, found one that was built from a "
            "DataFrame or by maskrecords 0.1. Run `maskrecords build SRC OUT` with its options."
        )
    src = find_source(manifest.source, root)
    # One option may need another that is stored, so `build` checks them only once they are joined.
    values = BuildOptions.with_config(src, **options)
    stored = _without_defaults(last_options(manifest, root, src))
    for name in SOURCE_PATHS:
        stored.pop(name, None)  # The build keeps them by itself, and says so if one is gone.
    if values.get("reset"):
        stored = {name: value for name, value in stored.items() if name not in KEPT_OPTIONS}
    for name in ("layout", "preprocessing_fn"):
        if name in stored and name not in values and not is_loadable(stored[name]):
            raise UsageError(
                f"{root} was built with the Python object {stored[name]}, which cannot be stored. "
                f"Give it again, as {name}= or as {flag(name)} module:name."
            )
    if "size" in values:
        stored.pop("overlap", None)
    return build(
        src, root, dry_run=dry_run, **BuildOptions.not_overridden(stored, values), **values
    )


def _without_defaults(options: dict[str, Any]) -> dict[str, Any]:
    defaults = BuildOptions().for_manifest("")
    return {name: value for name, value in options.items() if value != defaults.get(name, value)}


def _config_of(plan: Plan, file: PathLike) -> dict[str, Any]:
    decided = {decision.option: decision.value for decision in plan.decisions}
    options = decided | _without_defaults(plan.options.for_manifest(plan.movable_root))
    return option_paths.to_write(options, BuildOptions, storage.locate(file), plan.movable_root)


def _announce(start: Start, layout: str, samples: int) -> None:
    _LOG.info("Layout: %s, %s.", layout, counted(samples, "sample"))
    if start.kept:
        _LOG.info("Keeping the last version's %s. --reset forgets that.", as_flags(start.kept))


def _announce_plan(start: Start, plan: Plan, samples: int) -> None:
    _announce(start, plan.layout, samples)
    for name, (last, now) in start.namesakes(plan.source_root).items():
        _LOG.warning(
            f"{flag(name)} is {now} now, and was {last} in the last version. If you mean that one, "
            "give its whole path."
        )
    for name, path in start.guessed_paths(plan.source_root).items():
        _LOG.warning(
            f"{flag(name)} is taken to be {path}, since release 0.1 did not store the folder that "
            f"its path started from. If it meant another, build again with {flag(name)}."
        )


def _complete_inventory(start: Start) -> None:
    inventory, manifest = start.inventory, start.manifest
    inventory.complete(manifest, checks_all=start.options.checksum)
    if manifest and start.options.lowers_a_limit(manifest.options):
        # Only reading a sample again can tell whether it is within a lowered limit.
        for shard in manifest.shards:
            inventory.shards.pop(shard.name, None)


def _check_scan(start: Start, plan: Plan, scan: Scan[Comparison]) -> None:
    """Raises for what the scan alone shows, before anything is decoded."""
    root, options = start.root, start.options
    check_unused(plan.source_root, plan.unused(), listed_in=write_unused(root, plan.unused()))
    strays = sorted(scan.visited.strays, key=lambda one: one.key)
    guards.check_rejected(root, strays, scan.account.samples, options.max_rejected)
    scan.visited.losses.check(options.max_removed)


def _check_update(
    start: Start,
    plan: Plan,
    scan: Scan[Comparison],
    update: Update,
    contents: Contents[StoredShard],
) -> list[StoredRejection]:
    """Raises if too much was rejected or lost. Returns all rejections."""
    rejections = sorted([*scan.visited.strays, *update.rejections], key=lambda one: one.key)
    # Each region is stored as a sample, but only a whole image can be rejected.
    accepted = min(contents.samples, scan.account.samples - len(update.rejections))
    guards.check_rejected(start.root, rejections, accepted, start.options.max_rejected)
    has_table, has_unchosen = bool(plan.class_rows), bool(scan.visited.losses.unchosen)
    start.check_labels(update.shards, plan.source_root, has_table, has_unchosen)
    return rejections


def _build(
    src: Any,
    start: Start,
    scanner: Scanner,
    listings: Listings,
    jobs: Jobs,
    analyzer: HelperProcess,
    lock: Callable[[], Callable[[], None]],
) -> tuple[Plan, BuildResult]:
    root, options = start.root, start.options
    is_new = not start.manifest and not storage.stat(storage.join(root, paths.MARKER))
    if not is_new:
        lock()
        _complete_inventory(start)
    plan, scan = scan_and_plan(src, start, scanner, None)
    _announce_plan(start, plan, scan.account.samples)
    confirm_lock = lock()
    if is_new:
        _complete_inventory(start)
    _check_scan(start, plan, scan)

    decoded = 0
    while True:
        update = update_shards(scan.visited, plan, start.inventory, jobs, analyzer.start)
        pixels, decoded = plan.encoder.pixels, decoded + update.decoded
        contents = Contents(update.shards)
        if contents.kinds and not update.damaged:
            pixels = choose_format(contents.kinds, contents.examples, options)
        if pixels != plan.encoder.pixels:
            _LOG.info("The images need %s: writing them all as such.", pixels)
            decoded = 0
        elif not update.damaged:
            rejections = _check_update(start, plan, scan, update, contents)
            last = LastSplits.at(start, plan.source_root)
            settled = settle_splits(
                update.shards, plan, last, start.inventory, jobs, start.previous
            )
            if not settled.damaged:
                break
        plan, scan = scan_and_plan(src, start, scanner, pixels)

    if set(settled.shards) != set(update.shards):
        contents = Contents(settled.shards)
    removed = scan.visited.losses.removed
    plan = dataclasses.replace(
        plan,
        notes=(*plan.notes, *settled.notes),
        files=plan.files.rejecting(update.failed_files),
        scanned=describe_scan(src, start, plan.source_root, listings, scan.asked),
    )
    result = publish_shards(root, plan, contents, rejections, analyzer, confirm_lock)
    history = compare_with_previous(open_dataset(root)) if result.changed else None
    summary = history.summary() if history else {}
    notes = [*result.notes, *(describe_new_division(history, plan) if history else ())]
    return plan, dataclasses.replace(
        result, decoded=decoded, removed=removed, changes=summary, notes=notes
    )
