"""What a build reports."""

import collections
import dataclasses
from collections.abc import Iterable
from typing import Any, cast

from maskrecords import storage
from maskrecords.building.continuing import Start
from maskrecords.records.manifest import Manifest
from maskrecords.records.rejections import StoredRejection, read_lines
from maskrecords.sources.decisions import Decision
from maskrecords.versions.stored_shards import StoredShard


@dataclasses.dataclass(frozen=True, kw_only=True)
class BuildResult:
    """The outcome of a build, or the forecast of a dry run.

    Attributes:
        samples: The number of records in the data set. Each tile and each slice is a record.
        instances: The number of instances, or None for a dry run, which reads few masks.
        rejected: The number of inputs that were left out.
        decoded: The number of samples that this run decoded.
        splits: The number of records in each split.
        folds: The number of records in each fold, if there are folds.
        removed: The number of the last version's samples that are gone, or no longer chosen.
        version: The data set's current version; None for a dry run.
        changed: Whether this run published it.
        layout: The name of the source's layout.
        channels: The number of channels of every image.
        depth: The bits per pixel value.
        dtype: The type of pixel values.
        no_data: The value that marks a missing pixel, as NaN does too.
        classes: The object classes, from id 1.
        labels: The whole-image labels, from id 0.
        tallies: Counts of what was skipped, removed or converted. Each key says what is counted.
        notes: Sentences about choices that were made.
        warnings: Sentences about files that were kept but need a look.
        rejections: The `path` and `reason` of each input that was left out.
        files: How many of the source's files were `listed`, and how many of those were `used`,
            `rejected`, `ignored` and `unused`.
        decisions: The `option`, `value` and `ground` of each decision, and what was `seen`.
        changes: For an update, the numbers of samples `added`, `removed`, `changed` and `moved`,
            and the earlier and present value of the `options` that differ.
        problems: For a dry run, why the build would fail.
    """

    samples: int
    instances: int | None
    rejected: int
    decoded: int = 0
    splits: dict[str, int]
    folds: list[int] = dataclasses.field(default_factory=list)
    removed: int = 0
    version: int | None = None
    changed: bool = False
    layout: str
    channels: int
    depth: int
    dtype: str = "uint8"
    no_data: float | None = None
    classes: list[str]
    labels: list[str]
    tallies: dict[str, int]
    notes: list[str]
    warnings: list[str] = dataclasses.field(default_factory=list, repr=False)
    rejections: list[dict[str, str]] = dataclasses.field(default_factory=list, repr=False)
    files: dict[str, int] = dataclasses.field(default_factory=dict)
    decisions: list[dict[str, Any]] = dataclasses.field(default_factory=list, repr=False)
    changes: dict[str, Any] = dataclasses.field(default_factory=dict)
    problems: list[str] = dataclasses.field(default_factory=list)


def as_dicts(rejections: Iterable[StoredRejection]) -> list[dict[str, str]]:
    return [{"path": rejected.path, "reason": rejected.reason} for rejected in rejections]


def _fold_sizes(root: str, manifest: Manifest) -> list[int]:
    counts: collections.Counter[int | None] = collections.Counter()
    for shard in manifest.shards if manifest.folds else ():
        counts.update(StoredShard.published(root, shard).read(["fold"])["fold"].to_pylist())
    return [counts[fold] for fold in range(manifest.folds)]


def result_of(root: str, manifest: Manifest, **rest: Any) -> BuildResult:
    return BuildResult(
        samples=sum(split.samples for split in manifest.splits.values()),
        instances=sum(split.instances for split in manifest.splits.values()),
        rejected=manifest.rejected,
        splits={name: split.samples for name, split in manifest.splits.items()},
        folds=_fold_sizes(root, manifest),
        version=manifest.version,
        layout=manifest.layout,
        channels=manifest.channels,
        depth=manifest.depth,
        dtype=manifest.dtype,
        no_data=manifest.no_data,
        classes=manifest.class_names[1:],
        labels=manifest.label_names,
        tallies=manifest.tallies,
        files=manifest.files,
        notes=list(manifest.notes),
        **rest,
    )


def result_of_unchanged(start: Start) -> BuildResult:
    """Returns what a build finds that has nothing to do."""
    manifest = cast(Manifest, start.manifest)
    decisions = [
        Decision(
            option, value, "last version" if getattr(start.options, option) is None else "option"
        )
        for option, value in manifest.decided.items()
    ]
    tables = (stored.read(["tile", "warnings"]).to_pydict() for stored in start.inventory.published)
    rows = (row for table in tables for row in zip(table["tile"], table["warnings"], strict=True))
    return result_of(
        start.root,
        manifest,
        decisions=list(map(dataclasses.asdict, decisions)),
        warnings=sorted(warning for tile, found in rows if not tile for warning in found),
        rejections=as_dicts(read_lines(storage.join(start.root, manifest.rejections))),
    )
