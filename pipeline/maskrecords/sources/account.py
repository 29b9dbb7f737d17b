"""What a survey found, as counts that add up over the parts of a source."""

import collections
import dataclasses
import re
from collections.abc import Iterable, Iterator
from typing import Self

from maskrecords.errors import UsageError
from maskrecords.options import flag
from maskrecords.sources.accounting.ledger import FileCounts
from maskrecords.sources.accounting.unused import Unused, describe_unused
from maskrecords.sources.decisions import Decision
from maskrecords.sources.declared import Declared
from maskrecords.sources.lister import IndivisibleError
from maskrecords.sources.remarks import Examples, Notes
from maskrecords.sources.splits import describe_splits
from maskrecords.sources.survey import Survey
from maskrecords.sources.unlabelled import Gaps, describe_unlabelled
from maskrecords.text import counted, listed, printable


@dataclasses.dataclass(kw_only=True)
class Account:
    """The counts, classes and notes of some samples.

    Attributes:
        splits: How many samples the source puts in each split, and with None in no split.
        unknown: The samples whose labels are not known.
        ungrouped: The samples whose keys `--group-by` does not match.
        group_splits: Each group with each of the source's splits that it has a sample in.
    """

    decisions: dict[str, Decision]
    classes: Declared
    labels: Declared
    remarks: Notes
    overlaps: Notes
    unread_fields: dict[str, set[str]]
    files: FileCounts
    splits: collections.Counter[str | None]
    skipped: Examples
    unknown: Examples
    ungrouped: Examples
    group_splits: set[tuple[str, str]]
    gaps: Gaps

    @classmethod
    def of(cls, survey: Survey) -> Self:
        entries, pattern = survey.entries, survey.grouping.group_pattern
        alone = [entry.key for entry in entries if pattern and not re.search(pattern, entry.key)]
        return cls(
            decisions={decision.option: decision for decision in survey.decisions},
            classes=survey.classes,
            labels=survey.labels,
            remarks=Notes(survey.remarks),
            overlaps=Notes(survey.overlaps),
            unread_fields=dict(survey.unread_fields),
            files=survey.ledger.counts(),
            splits=collections.Counter(entry.split for entry in entries),
            skipped=Examples.of(survey.skipped),
            unknown=Examples.of([entry.key for entry in entries if not entry.is_labelled]),
            ungrouped=Examples.of(alone),
            group_splits={(e.group, e.split) for e in entries if e.group and e.split},
            gaps=Gaps.of(survey.gaps.values()),
        )

    @property
    def samples(self) -> int:
        return self.splits.total()

    @property
    def has_labels(self) -> bool:
        return self.unknown.count < self.samples

    def add(self, other: "Account") -> None:
        for option, decision in other.decisions.items():
            if self.decisions.setdefault(option, decision).value != decision.value:
                raise IndivisibleError(f"its parts call for different values of {flag(option)}")
        self.classes += other.classes
        self.labels += other.labels
        self.remarks.add(other.remarks)
        self.overlaps.add(other.overlaps)
        for part, fields in other.unread_fields.items():
            self.unread_fields[part] = self.unread_fields.get(part, set()) | fields
        self.files = self.files.plus(other.files)
        self.splits += other.splits
        self.skipped += other.skipped
        self.unknown += other.unknown
        self.ungrouped += other.ungrouped
        self.group_splits |= other.group_splits
        self.gaps.add(other.gaps)

    def notes(self, survey: Survey, unused: Iterable[Unused], has_folds: bool = False) -> list[str]:
        """Returns the sentences for the user. `survey` is that of the source, or of any part."""
        self.remarks.check(self.samples)
        notes = [
            *self.remarks.sentences(),
            *self._describe_fields(),
            *self.overlaps.sentences(),
            *self._describe_groups(survey.grouping.group_pattern),
            *(describe_splits(self.splits, has_folds) if survey.keeps_splits else ()),
            *describe_unlabelled(self.samples, self.unknown, self.skipped),
            *describe_unused(unused),
        ]
        return list(map(printable, notes))

    def _describe_fields(self) -> Iterator[str]:
        parts = sorted((part, sorted(found)) for part, found in self.unread_fields.items() if found)
        if described := [f"{', '.join(fields)} in {part}" for part, fields in parts]:
            yield f"Fields that are not read: {'; '.join(described)}."

    def _describe_groups(self, pattern: str | None) -> Iterator[str]:
        if (alone := self.ungrouped) and alone.count == self.samples:
            raise UsageError(
                "--group-by: expected a table's column, or a regular expression that matches keys "
                f"such as {listed(map(repr, alone.first[:3]))}, found {pattern!r}, which matches "
                "none."
            )
        if alone:
            yield (
                f"--group-by does not match {counted(alone.count, 'key')}, each of which is a "
                f"group of its own: {alone.listed()}."
            )
        counts = collections.Counter(group for group, _ in self.group_splits)
        if spread := sorted(group for group, count in counts.items() if count > 1):
            yield (
                f"The source's own splits divide {counted(len(spread), 'group')}: "
                f"{listed(spread, 3)}. Give --splits to keep each group in one split."
            )
