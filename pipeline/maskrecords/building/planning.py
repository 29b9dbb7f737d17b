"""The decisions that hold for a whole build, taken before any worker starts."""

import dataclasses
import uuid
from collections.abc import Sequence
from typing import Any, Literal

from maskrecords import storage
from maskrecords.building.encoder import SampleEncoder
from maskrecords.building.options import BuildOptions
from maskrecords.building.pixel_format import guess_format
from maskrecords.building.sharding import Sharding
from maskrecords.building.splits import SplitRule
from maskrecords.decoding.pictures import PixelFormat
from maskrecords.errors import DataError
from maskrecords.formats.detection import survey_source
from maskrecords.records.dataset import ALL
from maskrecords.records.paths import SPLIT_NAME
from maskrecords.sources.accounting.ledger import FileCounts
from maskrecords.sources.accounting.unused import Unused, check_unused
from maskrecords.sources.decisions import Decision
from maskrecords.sources.entry import Entry
from maskrecords.sources.grouping import Grouping
from maskrecords.sources.layout import SourceClass
from maskrecords.sources.masks.class_tables import ClassRow
from maskrecords.sources.survey import Survey
from maskrecords.text import counted


@dataclasses.dataclass(frozen=True, kw_only=True)
class Plan:
    """What the Beam transforms and `publish` need to know. Its attributes are private."""

    source: Any
    source_root: str
    options: BuildOptions
    layout: str
    decisions: tuple[Decision, ...]
    grouping: Grouping
    encoder: SampleEncoder
    split_rule: SplitRule
    split_by: Literal["source", "key", "group"]
    sharding: Sharding
    class_rows: tuple[ClassRow, ...]
    classes: tuple[SourceClass, ...]
    labels: tuple[SourceClass, ...]
    files: FileCounts
    unused: Sequence[Unused]
    notes: tuple[str, ...]
    skipped: int
    run: str

    def sharding_for(self, entries: Sequence[Entry]) -> Sharding:
        shapes = self.options.shapes()
        return Sharding.for_entries(entries, self.split_rule, shapes, self.encoder.pixels)


def split_rule_for(survey: Survey, options: BuildOptions) -> SplitRule:
    return SplitRule(options.splits, holds_back=any(entry.is_labelled for entry in survey.entries))


def make_plan(
    source: Any,
    survey: Survey,
    options: BuildOptions,
    pixels: PixelFormat,
    rule: SplitRule,
    run: str,
) -> Plan:
    """Plans everything but the shards, which depend on what an earlier build left."""
    hashed = [e for e in survey.entries if rule.is_hashed(e) and e.key not in rule.former]
    given = {e.split for e in survey.entries if e.split and not rule.is_hashed(e)}
    has_own_splits = any(e.split and not rule.is_held_back(e) for e in survey.entries)
    notes = list(survey.notes)
    if rule.former:
        notes.append(
            f"The source no longer gives a split to {counted(len(rule.former), 'sample')}, such as "
            f"{min(rule.former)}. Such samples stay in the split that they were in."
        )
    elif hashed and has_own_splits and not options.splits:
        notes.append(
            f"The source's splits leave out {counted(len(hashed), 'sample')}, such as "
            f"{hashed[0].key}. Such samples were shared out between train and eval."
        )
    for name in given:
        if name == ALL or not SPLIT_NAME.fullmatch(name):
            raise DataError(
                f"Expected split names of letters, digits, - and _, other than {ALL!r}; the source "
                f"has {name!r}. Rename it, or give --splits."
            )
    return Plan(
        source=source,
        source_root=survey.root,
        options=options,
        layout=survey.layout,
        decisions=tuple(survey.decisions),
        grouping=survey.grouping,
        encoder=SampleEncoder(survey.loader, pixels, options.image_format, options.jpeg_quality),
        split_rule=rule,
        split_by="source" if not hashed else "group" if any(e.group for e in hashed) else "key",
        sharding=Sharding({}),
        class_rows=tuple(survey.class_rows),
        classes=tuple(survey.classes),
        labels=tuple(survey.labels),
        files=survey.ledger.counts(survey.found),
        unused=survey.unused,
        notes=tuple(notes),
        skipped=len(survey.skipped),
        run=run,
    )


def plan_build(src: Any, **options: Any) -> Plan:
    """Looks at a source and returns the plan that the Beam transforms take.

    The arguments are those of `build`. Channels and depth are by default chosen from a few images.
    """
    checked = BuildOptions.from_keywords(**options)
    storage.configure(checked.beam_args)
    survey = survey_source(src, checked, keeps_splits=not checked.splits)
    check_unused(survey.root, survey.unused)
    pixels, rule = guess_format(survey, checked), split_rule_for(survey, checked)
    plan = make_plan(src, survey, checked, pixels, rule, uuid.uuid4().hex[:12])
    return dataclasses.replace(plan, sharding=plan.sharding_for(survey.entries))
