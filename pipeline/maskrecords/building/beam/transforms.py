"""The Beam transforms of a build. They only route data, and plain functions do the work.

    ScanFolders(plan) | GroupMasks(plan) | NormalizeShapes(plan) | WriteRecords(plan, out)

The graph is linear and has no side input, because some runners can do no more. So a rejection
travels in the same collection as the samples, and every transform passes it on.
"""

import dataclasses
import os
import pickle
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, cast

import apache_beam as beam
import cloudpickle

from maskrecords import storage
from maskrecords.building.encoder import Resizable, SampleEncoder
from maskrecords.building.jobs.job import packed, unpacked
from maskrecords.building.planning import Plan
from maskrecords.building.scanning.dividing import claim_files
from maskrecords.building.scanning.scanner import LOOK
from maskrecords.building.sharding import Sharding
from maskrecords.building.splits.rule import SplitRule
from maskrecords.building.writing import write_shard
from maskrecords.errors import Rejection, SampleError
from maskrecords.formats.detection import survey_source
from maskrecords.formats.division import Division
from maskrecords.samples.geometry import ShapeOptions
from maskrecords.samples.sample import Sample
from maskrecords.sources.entry import Entry
from maskrecords.sources.grouping import Grouping, Skipped
from maskrecords.sources.last_version import LastVersion
from maskrecords.sources.parts.part import Part
from maskrecords.sources.survey import Survey
from maskrecords.storage.local import File
from maskrecords.versions import output_folder
from maskrecords.versions.workspace import Workspace

_OWN_SHAPE = ShapeOptions()
_LISTING_PARTS = 32


class _Coder(beam.coders.Coder):
    """Unlike Beam's default coder, this can carry annotations that a user's script defines."""

    def encode(self, value: Any) -> bytes:
        return cloudpickle.dumps(value)

    def decode(self, encoded: bytes) -> Any:
        return pickle.loads(encoded)


# The type hints below select this coder, also for the rejections in the same collections.
beam.coders.registry.register_coder(Entry, _Coder)
beam.coders.registry.register_coder(Resizable, _Coder)


class _Step(beam.PTransform):
    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self._plan = plan


class ScanFolders(_Step):
    """Yields an `Entry` for each image and each set of labels in the source, or a `Rejection`.

    A large source is listed by all workers, which send each file and each record of a document
    to its sample's part, and then read the parts.

    If `saved` names the files that hold an earlier scan, they are read in place of the source.
    """

    def __init__(self, plan: Plan, *, saved: Sequence[str] | None = None) -> None:
        super().__init__(plan)
        self._saved = saved

    def expand(self, pipeline: beam.Pipeline) -> beam.PCollection:
        plan = self._plan
        if self._saved is not None:
            scan = beam.FlatMap(_read_scan, plan.options.beam_args).with_output_types(Entry)
            return pipeline | "Roots" >> beam.Create(self._saved) | "Scan" >> scan
        if not plan.division:
            scan = beam.FlatMap(_scan, plan).with_output_types(Entry)
            return pipeline | "Roots" >> beam.Create([0]) | "Scan" >> scan
        division = plan.division
        roots = [None] + [
            (folder, part)
            for folder in division.folders
            for part in storage.divide_listing(folder, min(division.claims.parts, _LISTING_PARTS))
        ]
        return (
            pipeline
            | "Roots" >> beam.Create(roots)
            | "ListAndClaim" >> beam.FlatMap(_claim, plan).with_output_types(tuple[str, bytes])
            | "Group" >> beam.GroupByKey()
            | "Scan" >> beam.FlatMap(_scan_part, plan).with_output_types(Entry)
        )


def _scan(_: int, plan: Plan) -> Iterator[Entry | Rejection]:
    storage.configure(plan.options.beam_args)
    decisions = {decision.option: decision.value for decision in plan.decisions}
    planned = LastVersion(decisions, plan.encoder.loader.meaning)
    return _found(survey_source(plan.source, plan.options, planned, not plan.options.splits), plan)


def _found(survey: Survey, plan: Plan) -> Iterator[Entry | Rejection]:
    chosen = plan.selection.selector.apply(survey).survey
    return (part for parts in chosen.found.values() for part in parts)


def _claim(root: Any, plan: Plan) -> Iterator[tuple[str, bytes]]:
    """The root None stands for the look, and for the documents outside the folders."""
    storage.configure(plan.options.beam_args)
    division = cast(Division, plan.division)
    files: Iterable[File] = division.documents
    if root is None:
        yield from packed([(LOOK, None)])
    else:
        folder, part = root
        located = (file._replace(path=storage.join(folder, file.path)) for file in part.files())
        files = (file for file in located if not file.path.startswith(division.outputs))
    yield from packed(claim_files(files, division.claims, division.options, division.src))


def _scan_part(group: tuple[str, Iterable[bytes]], plan: Plan) -> Iterator[Entry | Rejection]:
    storage.configure(plan.options.beam_args)
    division, (key, packs) = cast(Division, plan.division), group
    if key == LOOK:
        return _found(division.survey_look(LastVersion(), plan.negatives).survey, plan)
    part = Part.of(unpacked(packs))
    return _found(division.survey_part(part, LastVersion(), plan.negatives).survey, plan)


def _read_scan(path: str, beam_args: Sequence[str]) -> list[Entry | Rejection]:
    if storage.is_remote(path):
        storage.configure(beam_args)
    return pickle.loads(storage.read_bytes(path))


class GroupMasks(_Step):
    """Joins each image with its masks, into one `Entry` or `Rejection`. No pixel is read."""

    def expand(self, found: beam.PCollection) -> beam.PCollection:
        return (
            found
            | "KeyBySample" >> beam.Map(_by_sample).with_output_types(tuple[str, Entry])
            | "Group" >> beam.GroupByKey()
            | "Merge" >> beam.FlatMap(_merge, self._plan.grouping).with_output_types(Entry)
        )


def _by_sample(part: Any) -> tuple[str, Any]:
    return part.key, part


def _merge(group: tuple[str, Iterable[Any]], grouping: Grouping) -> list[Any]:
    merged = grouping.merge(*group)
    return [] if isinstance(merged, Skipped) else [merged]


class DecodeSamples(_Step):
    """Turns each `Entry` into a `Sample` at its own size, for your own steps to work on.

    A volume becomes a `Sample` for each slice. A build leaves this out, because it makes
    `WriteRecords` shuffle pixels and not just paths.
    """

    def expand(self, entries: beam.PCollection) -> beam.PCollection:
        return entries | "Decode" >> beam.FlatMap(_decode, self._plan.encoder)


def _decode(entry: Any, encoder: SampleEncoder) -> list[Any]:
    if isinstance(entry, Rejection):
        return [entry]
    try:
        return encoder.decode(entry)
    except SampleError as error:
        return [Rejection(entry.key, error.path, error.reason)]


class NormalizeShapes(_Step):
    """Gives each `Entry` or `Sample` the plan's size, for `WriteRecords`.

    The resizing is attached here and carried out as the sample is written, so that decoding,
    resizing and writing are one step on every runner.
    """

    def expand(self, samples: beam.PCollection) -> beam.PCollection:
        reshape = beam.Map(_reshape, self._plan.options.shapes())
        return samples | "Reshape" >> reshape.with_output_types(Resizable)


def _reshape(item: Any, shapes: ShapeOptions) -> Any:
    return item if isinstance(item, Rejection) else Resizable(item, shapes)


class WriteRecords(_Step):
    """Assigns splits and shards, writes sparse TFRecords, and yields the shards' names.

    They become a version of the data set in `out` once `publish(plan, out)` is called.
    """

    def __init__(self, plan: Plan, out: str | os.PathLike[str]) -> None:
        super().__init__(plan)
        self._workspace = Workspace(storage.locate(out), plan.run)

    def expand(self, samples: beam.PCollection) -> beam.PCollection:
        plan = self._plan
        output_folder.claim(self._workspace.root)
        assign = beam.Map(_by_shard, plan.split_rule, plan.sharding)
        write = beam.FlatMap(_write, self._workspace, plan.encoder, plan.options.beam_args)
        return (
            samples
            | "KeyByShard" >> assign.with_output_types(tuple[str, Resizable])
            | "Group" >> beam.GroupByKey()
            | "Write" >> write
        )


def _by_shard(item: Any, rule: SplitRule, sharding: Sharding) -> tuple[str, Any]:
    if isinstance(item, Rejection):
        return "rejected/", item
    if isinstance(item, Entry | Sample):
        item = Resizable(item, _OWN_SHAPE)
    split, fold = rule.slot_of(sample := item.item)
    if fold != sample.fold and isinstance(sample, Entry):
        item = item._replace(item=sample._replace(fold=fold))
    elif fold != sample.fold:
        item = item._replace(item=dataclasses.replace(sample, fold=fold))
    return sharding.shard_of(item.key, split), item


def _write(
    shard: tuple[str, Iterable[Any]],
    workspace: Workspace,
    encoder: SampleEncoder,
    beam_args: Sequence[str],
) -> list[str]:
    if storage.is_remote(workspace.root) or storage.is_remote(encoder.loader.files.root):
        storage.configure(beam_args)
    label, items = shard
    shards, _ = write_shard(workspace, encoder, label.partition("/")[0], items)
    return [stored.name for stored in shards]
