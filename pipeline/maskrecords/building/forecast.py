"""A dry run: what a build would write, and whether it would fail."""

import collections
import dataclasses
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa

from maskrecords.building.comparing import Comparison, Task
from maskrecords.building.continuing import Start
from maskrecords.building.encoder import Resizable
from maskrecords.building.planning import Plan
from maskrecords.building.result import BuildResult, as_dicts
from maskrecords.building.scanning.scanner import Scan
from maskrecords.building.splits.assigning import Assignment
from maskrecords.building.splits.members import Member
from maskrecords.building.splits.moving import too_few_groups
from maskrecords.building.splits.rule import UNASSIGNED, Slot
from maskrecords.errors import DataError
from maskrecords.records.columns import to_table
from maskrecords.records.rejections import StoredRejection
from maskrecords.records.slices import ShardRows
from maskrecords.records.stored_samples import StoredRecord, StoredSample
from maskrecords.samples.regions import image_of_region
from maskrecords.sources.source import choose
from maskrecords.text import counted
from maskrecords.versions import describing, guards
from maskrecords.versions.contents import Contents
from maskrecords.versions.stored_shards import StoredShard

_TRIED_SAMPLES = 200
_TRIED_PIXELS = 30_000_000


@dataclasses.dataclass(frozen=True, eq=False)
class _Remaining:
    """The rows of a stored shard that would stay as they are."""

    stored: StoredShard
    outdated: Collection[str]
    split: str
    records: int

    def read(self, columns: Sequence[str]) -> pa.Table:
        table = self.stored.read(list(dict.fromkeys([*columns, "sample"])))
        keys = map(image_of_region, table["sample"].to_pylist())
        stays = [key not in self.outdated for key in keys]
        return table.filter(stays).select(columns)


@dataclasses.dataclass(eq=False)
class _Trial:
    """The samples that were tried, which read as one shard, and how many were not."""

    untried: int
    passed: list[StoredSample] = dataclasses.field(default_factory=list)
    failed: list[StoredRejection] = dataclasses.field(default_factory=list)
    failed_tasks: list[Task] = dataclasses.field(default_factory=list)
    split: str = ""

    @property
    def records(self) -> int:
        return sum(len(sample.records) for sample in self.passed)

    def read(self, columns: Sequence[str]) -> pa.Table:
        return to_table(self.passed).select(columns)


def forecast(start: Start, plan: Plan, scan: Scan[Comparison]) -> BuildResult:
    comparison = scan.visited
    trial = _try_some(comparison, plan)
    failed = {task.key for task in trial.failed_tasks}
    rejections = sorted([*comparison.strays, *comparison.failures], key=lambda one: one.key)
    rejections += trial.failed

    outdated = {*comparison.gone, *(one.key for one in comparison.failures)}
    splits: collections.Counter[str] = collections.Counter()
    labels, unlabelled = set(), 0
    for key, place, _, entry, *_ in _tasks(comparison):
        if entry and start.manifest:
            outdated.add(key)
        if key not in failed:
            splits[place.split] += 1
            if entry:
                labels.add(entry.label)
                unlabelled += not entry.has_labels
    stored = [_Remaining(s, outdated, s.split, s.records) for s in start.inventory.published]
    after: list[ShardRows] = [*stored, trial]
    contents = Contents(after)
    unlabelled += contents.without_labels - sum(not one.has_labels for one in trial.passed)

    notes = [*plan.notes, *plan.selection.notes_on(contents, is_complete=not trial.untried)]
    if trial.untried:
        outcome = "could still fail" if plan.classes else "could still fail or hold other classes"
        notes.append(
            f"The dry run did not read {counted(trial.untried, 'sample')}, which {outcome}."
        )
    if tallies := sorted(contents.tallies.items()):
        counts = "; ".join(f"{name}: {count:,}" for name, count in tallies)
        notes.append(f"Counted in {counted(contents.samples, 'sample')}: {counts}.")

    division = _divide(comparison, plan, splits, failed)
    seen_labels = contents.labels.union(filter(None, labels))
    failed_files = comparison.failed_files + sum(task.files for task in trial.failed_tasks)
    return BuildResult(
        samples=splits.total(),
        instances=None,
        rejected=len(rejections),
        removed=comparison.losses.removed,
        splits={name: division.splits[name] for name in describing.in_split_order(division.splits)},
        folds=division.folds,
        layout=plan.layout,
        channels=plan.encoder.pixels.channels,
        depth=plan.encoder.pixels.depth,
        dtype=plan.encoder.pixels.dtype,
        no_data=plan.encoder.pixels.no_data,
        classes=[one.name for one in plan.class_table((), contents.classes)],
        labels=[one.name for one in describing.extend_table((), plan.labels, seen_labels, 0)],
        tallies=dict(describing.label_tallies(unlabelled, plan.skipped)),
        notes=[*notes, *filter(None, [division.note])],
        warnings=contents.warnings,
        rejections=as_dicts(rejections),
        files=plan.files.rejecting(failed_files)._asdict(),
        decisions=[dataclasses.asdict(decision) for decision in plan.decisions],
        problems=[
            *_too_many_rejected(plan, trial, rejections, splits.total()),
            *_losses(start, plan, comparison, None if trial.untried else after),
            *filter(None, [division.problem]),
        ],
    )


def _tasks(comparison: Comparison) -> Iterator[Task]:
    return (task for saved in comparison.tasks for task in saved.load())


class _Division(NamedTuple):
    """How many samples each split and each fold would have."""

    splits: Mapping[str, int]
    folds: list[int]
    note: str | None = None
    problem: str | None = None


def _divide(
    comparison: Comparison, plan: Plan, splits: Mapping[str, int], failed: Collection[str]
) -> _Division:
    """Settles what is left open, as far as that can be done without the samples' records."""
    rule = plan.split_rule
    if not rule.balances:
        return _Division(splits, [])
    if rule.by_regions and not all(place.usable for place in comparison.places):
        shown = {"undecided" if name == UNASSIGNED else name: n for name, n in splits.items()}
        return _Division(shown, [], "Regions get their splits and folds once the images are read.")
    members = (
        Member(
            tags.group or key,
            Slot(place.split, tags.fold),
            records=0 if tags.is_unknown and rule.holds_back else 1,
        )
        for key, place, tags, *_ in _tasks(comparison)
        if key not in failed
    )
    assignment, note = Assignment(members, rule, splits), None
    if rule.stratifies and assignment.moves().any():
        note = "A dry run does not stratify, so the sizes of the splits and folds may differ."
    problem = too_few_groups(assignment, plan)
    return _Division(assignment.split_sizes(), assignment.fold_sizes(), note, problem)


def _try_some(comparison: Comparison, plan: Plan) -> _Trial:
    """Encodes a few of the samples that a build would have to decode."""
    trial = _Trial(sum(count for place, count in comparison.places.items() if not place.usable))
    pending, pixels = ((task, task.entry) for task in _tasks(comparison) if task.entry), 0
    for task, entry in choose(pending, _TRIED_SAMPLES, lambda pair: pair[0].key):
        trial.untried -= 1
        outcome = plan.encoder.attempt(Resizable(entry, plan.options.shapes()))
        if isinstance(outcome, StoredRejection):
            trial.failed.append(outcome)
            trial.failed_tasks.append(task)
            continue
        shown = sum(summary.num_pixels for _, summary in outcome.records)
        outcome = plan.encoder.thinning.apply(outcome, task.place.split)
        records = tuple(StoredRecord(0, 0, summary) for _, summary in outcome.records)
        trial.passed.append(dataclasses.replace(outcome.sample, records=records))
        height, width = records[0].summary.original
        if (pixels := pixels + max(height * width, shown)) > _TRIED_PIXELS:
            break
    return trial


def _too_many_rejected(
    plan: Plan, trial: _Trial, rejections: Sequence[StoredRejection], accepted: int
) -> Iterator[str]:
    """Yields why the build would fail, as far as the samples that were tried show it."""
    limit, failed = plan.options.max_rejected, len(trial.failed)
    tried = len(trial.passed) + failed
    # One failure among a few says little about the share among all, but several do.
    expected = len(rejections) + trial.untried * failed / max(1, tried)
    if problem := guards.too_many_rejected(rejections, accepted, limit):
        yield problem
    elif failed > 1 and expected > limit * (accepted + len(rejections)):
        yield (
            f"{failed:,} of the {counted(tried, 'sample')} that were tried are rejected. At that "
            f"rate, more would be than --max-rejected {limit:g} allows."
        )


def _losses(
    start: Start, plan: Plan, comparison: Comparison, after: Sequence[ShardRows] | None
) -> Iterator[str]:
    try:
        comparison.losses.check(plan.options.max_removed)
        if after is not None:
            has_unchosen = bool(comparison.losses.unchosen)
            start.check_labels(after, plan.source_root, bool(plan.class_rows), has_unchosen)
    except DataError as error:
        yield str(error)
