"""A dry run: what a build would write, and whether it would fail."""

import collections
import dataclasses
from collections.abc import Iterator, Sequence

from maskrecords.building.encoder import Resizable
from maskrecords.building.planning import Plan
from maskrecords.building.result import BuildResult, as_dicts
from maskrecords.building.surveying import Look
from maskrecords.errors import DataError
from maskrecords.records.rejections import StoredRejection
from maskrecords.records.stored_samples import StoredRecord, StoredSample
from maskrecords.sources.entry import Entry
from maskrecords.sources.source import choose
from maskrecords.text import counted
from maskrecords.versions import describing, guards, losses

_TRIED_SAMPLES = 200
_TRIED_PIXELS = 30_000_000


@dataclasses.dataclass
class _Trial:
    """The samples that would be stored as they are or were tried, and those that are left."""

    samples: list[StoredSample]
    untried: int
    passed: int = 0
    failed: list[StoredRejection] = dataclasses.field(default_factory=list)


def forecast(look: Look, plan: Plan) -> BuildResult:
    survey, trial = look.survey, _try_some(look, plan)
    rejections = [*(StoredRejection(**one._asdict()) for one in survey.rejections), *trial.failed]
    failed = {one.key for one in trial.failed}
    entries = [entry for entry in survey.entries if entry.key not in failed]
    keys = {entry.key for entry in survey.entries}
    notes = list(plan.notes)
    if trial.untried:
        outcome = "could still fail" if plan.classes else "could still fail or hold other classes"
        notes.append(
            f"The dry run did not read {counted(trial.untried, 'sample')}, which {outcome}."
        )

    tallies: collections.Counter[str] = collections.Counter()
    for sample in trial.samples:
        tallies.update(sample.other_tallies)
    if tallies:
        counts = "; ".join(f"{name}: {count:,}" for name, count in sorted(tallies.items()))
        notes.append(f"Counted in {counted(len(trial.samples), 'sample')}: {counts}.")

    splits = collections.Counter(map(plan.split_rule.split_of, entries))
    summaries = (record.summary for sample in trial.samples for record in sample.records)
    seen = {name for summary in summaries for name in summary.classes}
    classes = describing.extend_table((), plan.classes, seen, 1)
    labels = describing.extend_table((), plan.labels, {e.label for e in entries if e.label}, 0)
    unlabelled = sum(not entry.has_labels for entry in entries)
    return BuildResult(
        samples=len(entries),
        instances=None,
        rejected=len(rejections),
        removed=sum(s.key not in keys for s in describing.samples_of(look.inventory.published)),
        splits={name: splits[name] for name in describing.in_split_order(splits)},
        layout=survey.layout,
        channels=plan.encoder.pixels.channels,
        depth=plan.encoder.pixels.depth,
        classes=[entry.name for entry in classes],
        labels=[entry.name for entry in labels],
        tallies=dict(describing.label_tallies(unlabelled, plan.skipped)),
        notes=notes,
        warnings=sorted(warning for sample in trial.samples for warning in sample.warnings),
        rejections=as_dicts(rejections),
        files=survey.ledger.counts(survey.found, failed)._asdict(),
        decisions=[dataclasses.asdict(decision) for decision in plan.decisions],
        problems=list(_problems(look, trial, rejections, entries)),
    )


def _try_some(look: Look, plan: Plan) -> _Trial:
    """Encodes a few of the samples that a build would have to decode."""
    shapes, fingerprints = plan.options.shapes(), plan.encoder.fingerprints
    stored = {sample.key: sample for sample in describing.samples_of(look.inventory.published)}
    current, pending = [], []
    for entry in look.survey.entries:
        old = stored.get(entry.key)
        if old and fingerprints.of_stored(old) == fingerprints.of_entry(entry, shapes):
            current.append(old)
        else:
            pending.append(entry)

    trial, pixels = _Trial(current, len(pending)), 0
    for entry in choose(pending, _TRIED_SAMPLES, lambda entry: entry.key):
        trial.untried -= 1
        outcome = plan.encoder.attempt(Resizable(entry, shapes))
        if isinstance(outcome, StoredRejection):
            trial.failed.append(outcome)
            continue
        records = tuple(StoredRecord(0, 0, summary) for _, summary in outcome.records)
        trial.samples.append(dataclasses.replace(outcome.sample, records=records))
        trial.passed += 1
        height, width = records[0].summary.original
        if (pixels := pixels + height * width) > _TRIED_PIXELS:
            break
    return trial


def _problems(
    look: Look, trial: _Trial, rejections: Sequence[StoredRejection], entries: Sequence[Entry]
) -> Iterator[str]:
    """Yields why the build would fail, as far as the samples that were tried show it."""
    options, limit = look.options, look.options.max_rejected
    # One failure among a few says little about the share among all, but several do.
    expected = trial.untried * len(trial.failed) / max(1, trial.passed + len(trial.failed))
    if problem := guards.too_many_rejected(rejections, len(entries), limit):
        yield problem
    elif len(trial.failed) > 1 and len(rejections) + expected > limit * len(look.survey.found):
        tried = counted(trial.passed + len(trial.failed), "sample")
        yield (
            f"{len(trial.failed):,} of the {tried} that were tried are rejected. At that rate, "
            f"more would be than --max-rejected {limit:g} allows."
        )
    try:
        losses.check_samples(look.inventory.published, look.survey.entries, options.max_removed)
        if not trial.untried:
            look.check_labels(trial.samples)
    except DataError as error:
        yield str(error)
