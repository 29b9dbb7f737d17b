"""`build` surveys the source, writes what changed, analyzes it and publishes a version."""

import collections
import dataclasses
import logging
import os
from collections.abc import Callable
from typing import Any

from maskrecords import console, storage
from maskrecords.building import transform_graph, updating
from maskrecords.building.options import BuildOptions
from maskrecords.building.pixel_format import choose_format, guess_format
from maskrecords.building.planning import Plan, make_plan
from maskrecords.building.publishing import publish_shards
from maskrecords.building.result import BuildResult, as_dicts
from maskrecords.building.runners.helper_process import HelperProcess
from maskrecords.decoding.pictures import PixelFormat
from maskrecords.formats.detection import survey_source
from maskrecords.records.manifest import Manifest, find_manifest
from maskrecords.records.rejections import StoredRejection
from maskrecords.sources.survey import Survey
from maskrecords.text import counted
from maskrecords.versions import describing, guards, output_folder
from maskrecords.versions.inventory import Inventory
from maskrecords.versions.locking import locked
from maskrecords.versions.workspace import read_suspects

_LOG = logging.getLogger(__name__)


def build(
    src: Any, out: str | os.PathLike[str], *, dry_run: bool = False, **options: Any
) -> BuildResult:
    """Builds a data set, or brings one up to date with its source.

    Args:
        src: A folder, an annotation file or a pandas DataFrame.
        out: The data set's folder.
        dry_run: Only look at the source, and write nothing.
        **options: The options of `maskrecords build`, with `_` for `-`. Beam's options go as
            keywords too, or as a list of arguments in `beam_args`.

    Raises:
        UsageError: The call was wrong.
        MaskRecordsError: The data or the run failed. The last version is left as it was.
    """
    checked = BuildOptions.from_keywords(**options)
    transform_graph.code_of(checked.preprocessing_fn)
    storage.configure(checked.beam_args)
    root = storage.locate(out)
    output_folder.check(root)
    previous = find_manifest(root)

    inline = checked.workers == 0
    with updating.writer(inline) as writer, transform_graph.analyzer(inline) as analyzer:
        if previous is None and not dry_run:
            # Both are sure to be needed, so their imports can run beside the scan.
            writer.start()
            analyzer.start()
        with console.progress("Scanning"):
            pinned = previous.mask_meaning if previous else None
            survey = survey_source(src, checked, pinned, keeps_splits=not checked.splits)
            pixels = _first_format(survey, checked, previous)
        _LOG.info("Layout: %s, %s.", survey.layout, counted(len(survey.entries), "sample"))
        plan = make_plan(src, survey, checked, pixels)
        if dry_run:
            return _forecast(survey, plan)
        with locked(root) as confirm_lock:
            return _build(root, survey, plan, writer, analyzer, confirm_lock)


def _first_format(survey: Survey, options: BuildOptions, previous: Manifest | None) -> PixelFormat:
    settings = {name: getattr(options, name) for name in ("channels", "depth", "image_format")}
    if previous and previous.channels in (1, 3) and settings.items() <= previous.options.items():
        return previous.pixels
    return guess_format(survey, options)


def _forecast(survey: Survey, plan: Plan) -> BuildResult:
    splits = collections.Counter(map(plan.split_rule.split_of, survey.entries))
    annotations = (annotation for entry in survey.entries for annotation in entry.annotations)
    named = {name for annotation in annotations if (name := getattr(annotation, "label", None))}
    labelled = {entry.label for entry in survey.entries if entry.label}
    unlabelled = sum(not entry.annotations and not entry.label for entry in survey.entries)
    classes = describing.extend_table((), plan.classes, () if plan.classes else named, 1)
    labels = describing.extend_table((), plan.labels, labelled, 0)
    return BuildResult(
        samples=len(survey.entries),
        instances=None,
        rejected=len(survey.rejections),
        splits={name: splits[name] for name in describing.in_split_order(splits)},
        layout=survey.layout,
        channels=plan.encoder.pixels.channels,
        depth=plan.encoder.pixels.depth,
        classes=[entry.name for entry in classes],
        labels=[entry.name for entry in labels],
        tallies=dict(describing.label_tallies(unlabelled, plan.skipped)),
        notes=list(plan.notes),
        rejections=as_dicts(survey.rejections),
    )


def _take_inventory(root: str, plan: Plan) -> Inventory:
    inventory = Inventory(root, plan.run)
    if previous := find_manifest(root):
        inventory.add_published(previous)
        for name in list(inventory.shards) if plan.options.checksum else read_suspects(root):
            inventory.is_intact(name)
    inventory.add_work()
    if previous and plan.options.lowers_a_limit(previous.options):
        # Only reading a sample again can tell whether it is within a lowered limit.
        for shard in previous.shards:
            inventory.shards.pop(shard.name, None)
    return inventory


def _build(
    root: str,
    survey: Survey,
    plan: Plan,
    writer: HelperProcess,
    analyzer: HelperProcess,
    confirm_lock: Callable[[], None],
) -> BuildResult:
    options = plan.options
    inventory = _take_inventory(root, plan)
    rejections = [StoredRejection(**one._asdict()) for one in survey.rejections]
    guards.check_rejected(root, rejections, len(survey.entries), options.max_rejected)
    removed = guards.check_removed(inventory.published, survey, options.max_removed)

    changes, decoded = updating.update_shards(survey, plan, inventory, writer, analyzer.start)
    kinds = {sample.key: sample.kind for sample in inventory.samples(changes.kept)}
    if kinds and (pixels := choose_format(kinds, options)) != plan.encoder.pixels:
        _LOG.info("The images need %d channels of %d bits: writing them all as such.", *pixels)
        plan = dataclasses.replace(plan, encoder=dataclasses.replace(plan.encoder, pixels=pixels))
        changes, again = updating.update_shards(survey, plan, inventory, writer, analyzer.start)
        decoded |= again

    shards = {name: inventory.shards[name] for name in changes.kept}
    rejections += changes.rejections
    result = publish_shards(root, plan, shards, rejections, analyzer, confirm_lock)
    return dataclasses.replace(result, decoded=len(decoded), removed=removed)
