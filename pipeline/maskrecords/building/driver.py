"""`build` surveys the source, writes what changed, analyzes it and publishes a version."""

import dataclasses
import logging
import os
from collections.abc import Callable
from typing import Any

from maskrecords import console, storage
from maskrecords.building import transform_graph, updating
from maskrecords.building.config_file import write_config
from maskrecords.building.continuing import (
    KEPT_OPTIONS,
    SPLIT_OPTIONS,
    as_flags,
    find_source,
    is_loadable,
)
from maskrecords.building.forecast import forecast
from maskrecords.building.options import BuildOptions
from maskrecords.building.pixel_format import choose_format, guess_format
from maskrecords.building.planning import Plan, make_plan, split_rule_for
from maskrecords.building.publishing import publish_shards
from maskrecords.building.result import BuildResult
from maskrecords.building.runners.helper_process import HelperProcess
from maskrecords.building.surveying import Look, last_manifest, look_at
from maskrecords.errors import MaskRecordsError, UsageError
from maskrecords.options import flag
from maskrecords.records.dataset import open_dataset
from maskrecords.records.manifest import read_manifest
from maskrecords.records.rejections import StoredRejection
from maskrecords.records.unused_files import write_unused
from maskrecords.sources.accounting.unused import check_unused
from maskrecords.text import counted
from maskrecords.versions import guards, losses, output_folder
from maskrecords.versions.committing import restore_manifest
from maskrecords.versions.history import compare_with_previous
from maskrecords.versions.locking import locked
from maskrecords.versions.workspace import read_suspects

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
    given = BuildOptions.from_keywords(**options)
    transform_graph.code_of(given.preprocessing_fn)
    storage.configure(given.beam_args)
    root = storage.locate(out)
    output_folder.check(root)

    inline = given.workers == 0
    with updating.writer(inline) as writer, transform_graph.analyzer(inline) as analyzer:
        if not dry_run and last_manifest(root) is None:
            # Both are sure to be needed, so their imports can run beside the scan.
            writer.start()
            analyzer.start()
        with console.progress("Scanning"):
            look = look_at(src, root, given)
            plan = _plan(src, look)
        _LOG.info("Layout: %s, %s.", plan.layout, counted(len(look.survey.entries), "sample"))
        if look.kept:
            _LOG.info("Keeping the last version's %s. --reset forgets that.", as_flags(look.kept))
        if dry_run:
            check_unused(plan.source_root, plan.unused)
            result = forecast(look, plan)
        else:
            with locked(root) as confirm_lock:
                result = _build(root, look, plan, writer, analyzer, confirm_lock)
    if save_config:
        write_config(save_config, _config_of(plan))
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
    given = BuildOptions.from_keywords(**options)
    values = {name: getattr(given, name) for name in given.model_fields_set}
    stored = stored_options(manifest.options)
    if given.reset:
        stored = {name: value for name, value in stored.items() if name not in KEPT_OPTIONS}
    for name in ("layout", "preprocessing_fn"):
        if name in stored and name not in values and not is_loadable(stored[name]):
            raise UsageError(
                f"{root} was built with the Python object {stored[name]}, which cannot be stored. "
                f"Give it again, as {name}= or as {flag(name)} module:name."
            )
    if "size" in values or "resize" in values:
        stored.pop("overlap", None)
    return build(find_source(manifest.source, root), root, dry_run=dry_run, **stored | values)


def stored_options(options: dict[str, Any]) -> dict[str, Any]:
    """Returns those of a manifest's options that are not the defaults."""
    defaults = BuildOptions().for_manifest("")
    return {name: value for name, value in options.items() if value != defaults.get(name, value)}


def _config_of(plan: Plan) -> dict[str, Any]:
    decided = {decision.option: decision.value for decision in plan.decisions}
    return decided | stored_options(plan.options.for_manifest(plan.source_root))


def _plan(src: Any, look: Look) -> Plan:
    survey, options, previous = look.survey, look.options, look.previous
    stored = options.for_manifest(survey.root)
    is_settled = previous and not previous.differs_in(("channels", "depth", "image_format"), stored)
    if previous and is_settled and previous.manifest.channels in (1, 3):
        pixels = previous.manifest.pixels
    else:
        pixels = guess_format(survey, options)
    rule = split_rule_for(survey, options)
    if previous and not previous.differs_in(SPLIT_OPTIONS, stored):
        rule = dataclasses.replace(rule, former=previous.former_splits(rule, survey.entries))
    return make_plan(src, survey, options, pixels, rule, look.inventory.run)


def _complete_inventory(look: Look) -> None:
    """Adds what only the holder of the lock may rely on."""
    inventory, manifest = look.inventory, look.manifest
    current = restore_manifest(inventory.root)
    if (current and current.version) != (manifest and manifest.version):
        raise MaskRecordsError(
            f"{inventory.root}: another build published a version while this one was scanning. "
            "Run this one again."
        )
    if manifest:
        checks_all = look.options.checksum
        for name in list(inventory.shards) if checks_all else read_suspects(inventory.root):
            inventory.is_intact(name)
    inventory.add_work()
    if manifest and look.options.lowers_a_limit(manifest.options):
        # Only reading a sample again can tell whether it is within a lowered limit.
        for shard in manifest.shards:
            inventory.shards.pop(shard.name, None)


def _build(
    root: str,
    look: Look,
    plan: Plan,
    writer: HelperProcess,
    analyzer: HelperProcess,
    confirm_lock: Callable[[], None],
) -> BuildResult:
    survey, options, inventory = look.survey, plan.options, look.inventory
    _complete_inventory(look)
    check_unused(survey.root, survey.unused, listed_in=write_unused(root, survey.unused))
    rejections = [StoredRejection(**one._asdict()) for one in survey.rejections]
    guards.check_rejected(root, rejections, len(survey.entries), options.max_rejected)
    removed = losses.check_samples(inventory.published, survey.entries, options.max_removed)

    changes, decoded = updating.update_shards(survey, plan, inventory, writer, analyzer.start)
    kinds = {sample.key: sample.kind for sample in inventory.samples(changes.kept)}
    if kinds and (pixels := choose_format(kinds, options)) != plan.encoder.pixels:
        _LOG.info("The images need %d channels of %d bits: writing them all as such.", *pixels)
        plan = dataclasses.replace(plan, encoder=dataclasses.replace(plan.encoder, pixels=pixels))
        changes, again = updating.update_shards(survey, plan, inventory, writer, analyzer.start)
        decoded |= again

    rejections += changes.rejections
    samples = inventory.samples(changes.kept)
    guards.check_rejected(
        root, sorted(rejections, key=lambda one: one.key), len(samples), options.max_rejected
    )
    if decoded or removed or changes.rejections:
        look.check_labels(samples)

    files = survey.ledger.counts(survey.found, (one.key for one in changes.rejections))
    shards = {name: inventory.shards[name] for name in changes.kept}
    plan = dataclasses.replace(plan, files=files)
    result = publish_shards(root, plan, shards, rejections, analyzer, confirm_lock)
    history = compare_with_previous(open_dataset(root)) if result.changed else None
    summary = history.summary() if history else {}
    return dataclasses.replace(result, decoded=len(decoded), removed=removed, changes=summary)
