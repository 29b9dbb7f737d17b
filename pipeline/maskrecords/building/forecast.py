"""A dry run: what a build would write, and whether it would fail."""

import collections
import dataclasses
from collections.abc import Sequence

from maskrecords.building.planning import Plan
from maskrecords.building.result import BuildResult, as_dicts
from maskrecords.building.surveying import Look
from maskrecords.errors import DataError, SampleError
from maskrecords.records.rejections import StoredRejection
from maskrecords.sources.entry import Entry
from maskrecords.sources.source import choose
from maskrecords.text import counted
from maskrecords.versions import describing, guards, losses

_TRIED_SAMPLES = 24
_TRIED_PIXELS = 30_000_000


def forecast(look: Look, plan: Plan) -> BuildResult:
    survey, options = look.survey, plan.options
    tried, failed, warnings = _try_some(survey.entries, plan)
    rejections = [StoredRejection(**one._asdict()) for one in survey.rejections]
    if tried == len(survey.entries):
        problems = [
            guards.too_many_rejected(rejections + failed, tried - len(failed), options.max_rejected)
        ]
    else:
        problems = [guards.too_many_rejected(rejections, len(survey.entries), options.max_rejected)]
        # One failure among so few says little about the share among all.
        problem = guards.too_many_rejected(failed, tried - len(failed), options.max_rejected)
        if problem and (len(failed) > 1 or tried == 1):
            problems.append(f"Among the samples that were tried, {problem}")
    try:
        removed = losses.check_samples(
            look.inventory.published, survey.entries, options.max_removed
        )
    except DataError as error:
        removed, problems = 0, [*problems, str(error)]

    splits = collections.Counter(map(plan.split_rule.split_of, survey.entries))
    annotations = (annotation for entry in survey.entries for annotation in entry.annotations)
    named = {name for annotation in annotations if (name := getattr(annotation, "label", None))}
    labelled = {entry.label for entry in survey.entries if entry.label}
    unlabelled = sum(not entry.has_labels for entry in survey.entries)
    classes = describing.extend_table((), plan.classes, () if plan.classes else named, 1)
    labels = describing.extend_table((), plan.labels, labelled, 0)
    return BuildResult(
        samples=len(survey.entries),
        instances=None,
        rejected=len(rejections + failed),
        removed=removed,
        splits={name: splits[name] for name in describing.in_split_order(splits)},
        layout=survey.layout,
        channels=plan.encoder.pixels.channels,
        depth=plan.encoder.pixels.depth,
        classes=[entry.name for entry in classes],
        labels=[entry.name for entry in labels],
        tallies=dict(describing.label_tallies(unlabelled, plan.skipped)),
        notes=[*plan.notes, f"A dry run reads the labels of {counted(tried, 'sample')} only."]
        if tried < len(survey.entries)
        else list(plan.notes),
        warnings=warnings,
        rejections=as_dicts(rejections + failed),
        files=survey.ledger.counts(survey.found, (one.key for one in failed))._asdict(),
        decisions=[dataclasses.asdict(decision) for decision in plan.decisions],
        problems=list(filter(None, problems)),
    )


def _try_some(entries: Sequence[Entry], plan: Plan) -> tuple[int, list[StoredRejection], list[str]]:
    """Decodes a few samples. Returns how many, the rejections among them, and their warnings."""
    tried = pixels = 0
    failed = []
    warnings: list[str] = []
    for entry in choose(entries, _TRIED_SAMPLES, lambda entry: entry.key):
        tried += 1
        try:
            sample, _ = plan.encoder.decode(entry)
        except SampleError as error:
            failed.append(StoredRejection(key=entry.key, path=error.path, reason=error.reason))
            continue
        warnings += sample.warnings
        if (pixels := pixels + sample.image.shape[0] * sample.image.shape[1]) > _TRIED_PIXELS:
            break
    return tried, failed, warnings
