"""Narrows a survey to the samples and classes that the options choose.

The source is surveyed as if all were wanted, so a sample has the same key, split and labels
whichever others are chosen with it.
"""

import dataclasses
import functools
from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self, TypeVar

import numpy as np

from maskrecords.errors import Rejection
from maskrecords.sources.accounting.left_out import Reasons
from maskrecords.sources.entry import Entry
from maskrecords.sources.layout import SourceClass
from maskrecords.sources.masks.meaning import IGNORE, MaskMeaning
from maskrecords.sources.remarks import Examples
from maskrecords.sources.selection.census import Census
from maskrecords.sources.selection.classes import ClassChoice
from maskrecords.sources.selection.options import SelectionOptions
from maskrecords.sources.survey import Survey
from maskrecords.text import stable_fraction

BY_LABEL = "--map or --keep"

_Part = TypeVar("_Part", bound=Entry | Rejection)


class Selected(NamedTuple):
    """The survey of the chosen samples, and what was learned of all."""

    survey: Survey
    census: Census
    reasons: Reasons


@dataclasses.dataclass(frozen=True)
class Selector:
    """The options, with what they come to in one source. That takes a census of all its samples.

    Attributes:
        kept_classes: The names in `--keep` that are taken for object classes.
        kept_labels: Those that are whole-image labels.
        cutoff: The rank from which on `--limit` leaves samples out.
    """

    options: SelectionOptions
    kept_classes: tuple[str, ...] = ()
    kept_labels: tuple[str, ...] = ()
    cutoff: float = 1

    @classmethod
    def fitting(cls, options: SelectionOptions, survey: Survey) -> Self:
        """Returns the selector for a source that is surveyed whole."""
        selector = cls(SelectionOptions.taken_from(dict(options)))
        # The labels that are kept decide which samples `--limit` chooses from.
        for _ in filter(None, (options.keep, options.limit)):
            selector = selector.fitted(selector._census(survey, selector._unwanted(survey)))
        return selector

    def fitted(self, census: Census) -> Self:
        keep, limit, renamed = self.options.keep, self.options.limit, self.classes.renamed
        classes, labels = set(map(renamed, census.classes)), set(map(renamed, census.labels))
        return dataclasses.replace(
            self,
            kept_classes=tuple(name for name in keep if name in classes or name not in labels),
            kept_labels=tuple(name for name in keep if name in labels),
            cutoff=float(census.ranks[limit]) if limit and len(census.ranks) > limit else 1,
        )

    @functools.cached_property
    def classes(self) -> ClassChoice:
        return ClassChoice(self.options.renames(), self.kept_classes)

    @functools.cached_property
    def labels(self) -> ClassChoice:
        renames = {old: "" if new == IGNORE else new for old, new in self.classes.renames.items()}
        return ClassChoice(renames, self.kept_labels)

    def apply(self, survey: Survey) -> Selected:
        if not self.options.selects():
            return Selected(survey, Census(), Reasons())
        flags = self._unwanted(survey)
        census = self._census(survey, flags)
        if self.cutoff < 1:
            flags = {key: "--limit" for key in survey.found if _rank(key) >= self.cutoff} | flags
        reasons = Reasons.of(survey.found, flags)
        ledger, unused = reasons.settle(survey.ledger)
        chosen = survey.without(flags, ())
        entries = {entry.key: self._relabelled(entry) for entry in chosen.entries}
        chosen = dataclasses.replace(
            chosen,
            found={
                key: list(map(self._relabelled, parts)) if key in entries else parts
                for key, parts in chosen.found.items()
            },
            entries=list(entries.values()),
            left_out=flags.keys(),
            gaps=survey.gaps,
            ledger=ledger,
            unused=[*survey.unused, *unused],
            loader=dataclasses.replace(
                survey.loader, classes=self.classes, splits_objects=bool(self.options.split_objects)
            ),
        )
        return Selected(chosen, census, reasons)

    def _relabelled(self, part: _Part) -> _Part | Entry:
        if isinstance(part, Entry) and part.label:
            return part._replace(label=self.labels.renamed(part.label))
        return part

    def _unwanted(self, survey: Survey) -> dict[str, str]:
        """Returns the flag that leaves out each sample, apart from `--limit`."""
        dropped = (e.key for e in survey.entries if e.label and not self.labels.name_of(e.label))
        by_globs = {key: flag for key, flag in survey.globs.left_out.items() if key in survey.found}
        return dict.fromkeys(dropped, BY_LABEL) | by_globs

    def _census(self, survey: Survey, flags: Mapping[str, str]) -> Census:
        entries, limit, by_globs = survey.entries, self.options.limit, survey.globs.left_out
        candidates = [entry.key for entry in entries if entry.key not in flags]
        most_ranks = limit + 1 if limit else 0
        wanted = {entry.label for entry in entries if entry.label and entry.key not in by_globs}
        unwanted = {entry.label for entry in entries if entry.label and entry.key in by_globs}
        return Census(
            example=(entries[0].key, entries[0].images[0].path) if entries else None,
            matched=set(survey.globs.matched),
            left_out={
                flag: Examples.of([key for key in flags if flags[key] == flag])
                for flag in set(flags.values())
            },
            candidates=len(candidates),
            most_ranks=most_ranks,
            ranks=np.sort([_rank(key) for key in candidates if limit])[:most_ranks],
            classes={name for name, _ in survey.classes},
            has_annotations=any(entry.annotations for entry in entries),
            has_other_classes=survey.has_other_classes,
            labels={name for name, _ in survey.labels} | wanted | unwanted,
            wanted_labels=wanted,
            unwanted_labels=unwanted,
        )

    def class_table(
        self, declared: Iterable[SourceClass], meaning: MaskMeaning
    ) -> tuple[SourceClass, ...]:
        """Returns what is left of the object classes that the source declares."""
        if not self.classes:
            return tuple(declared)
        if meaning.is_named_by_value:
            # A scan sees only some of the values, and in an update none.
            values = [SourceClass(old, int(old)) for old in self.classes.renames if old.isdecimal()]
            declared = sorted([*declared, *values], key=lambda one: one.source_id or 0)
        return tuple(one for one in self.classes.table([*declared]) if meaning.is_class(one.name))

    def label_table(
        self, declared: Iterable[SourceClass], census: Census
    ) -> tuple[SourceClass, ...]:
        """Does the same for labels. One is gone if the globs leave out all of its samples."""
        gone = census.unwanted_labels - census.wanted_labels
        return tuple(self.labels.table([one for one in declared if one.name not in gone]))


def _rank(key: str) -> float:
    return stable_fraction(key, "limit")
