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
from maskrecords.sources.entry import Entry
from maskrecords.sources.grouping import Grouping
from maskrecords.sources.layout import SourceClass
from maskrecords.sources.survey import Survey
from maskrecords.text import counted


@dataclasses.dataclass(frozen=True)
class Plan:
    """What the Beam transforms and `publish` need to know. Its attributes are private."""

    source: Any
    options: BuildOptions
    layout: str
    grouping: Grouping
    encoder: SampleEncoder
    split_rule: SplitRule
    split_by: Literal["source", "key", "group"]
    sharding: Sharding
    classes: tuple[SourceClass, ...]
    labels: tuple[SourceClass, ...]
    notes: tuple[str, ...]
    skipped: int
    run: str

    def sharding_for(self, entries: Sequence[Entry]) -> Sharding:
        shapes = self.options.shapes()
        return Sharding.for_entries(entries, self.split_rule, shapes, self.encoder.pixels)


def make_plan(source: Any, survey: Survey, options: BuildOptions, pixels: PixelFormat) -> Plan:
    """Plans everything but the shards, which depend on what an earlier build left."""
    rule = SplitRule(options.splits)
    hashed = [entry for entry in survey.entries if rule.is_hashed(entry)]
    notes = list(survey.notes)
    if 0 < len(hashed) < len(survey.entries):
        notes.append(
            f"The source's splits leave out {counted(len(hashed), 'sample')}, such as "
            f"{hashed[0].key}. Such samples were shared out between train and eval."
        )
    for name in {entry.split for entry in survey.entries if not rule.is_hashed(entry)}:
        if name == ALL or not SPLIT_NAME.fullmatch(name or ""):
            raise DataError(
                f"Expected split names of letters, digits, - and _, other than {ALL!r}; the source "
                f"has {name!r}. Rename it, or give --splits."
            )
    return Plan(
        source=source,
        options=options,
        layout=survey.layout,
        grouping=survey.grouping,
        encoder=SampleEncoder(survey.loader, pixels, options.image_format, options.jpeg_quality),
        split_rule=rule,
        split_by="source" if not hashed else "group" if any(e.group for e in hashed) else "key",
        sharding=Sharding({}),
        classes=tuple(survey.classes),
        labels=tuple(survey.labels),
        notes=tuple(notes),
        skipped=len(survey.skipped),
        run=uuid.uuid4().hex[:12],
    )


def plan_build(src: Any, **options: Any) -> Plan:
    """Looks at a source and returns the plan that the Beam transforms take.

    The arguments are those of `build`. Channels and depth are by default chosen from a few images.
    """
    checked = BuildOptions.from_keywords(**options)
    storage.configure(checked.beam_args)
    survey = survey_source(src, checked, keeps_splits=not checked.splits)
    plan = make_plan(src, survey, checked, guess_format(survey, checked))
    return dataclasses.replace(plan, sharding=plan.sharding_for(survey.entries))
