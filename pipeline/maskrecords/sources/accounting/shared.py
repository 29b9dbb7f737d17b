"""Accounts for the documents that several parts of a source see, each of which may use them."""

import dataclasses
from collections.abc import Collection
from typing import Protocol, Self

from maskrecords.sources.accounting.ledger import FileCounts, Ledger
from maskrecords.sources.accounting.left_out import Reasons
from maskrecords.sources.accounting.unused import Unused
from maskrecords.text import printable


class _Surveyed(Protocol):
    @property
    def ledger(self) -> Ledger: ...
    @property
    def unused(self) -> Collection[Unused]: ...


@dataclasses.dataclass
class SharedFiles:
    """A file is used if any part uses it, and could be labels if it seems so to any.

    It is unused after all if the options leave out its samples in every part, as `reasons` tell.
    """

    used: set[str] = dataclasses.field(default_factory=set)
    rejected: set[str] = dataclasses.field(default_factory=set)
    ignored: set[str] = dataclasses.field(default_factory=set)
    judged: dict[str, Unused] = dataclasses.field(default_factory=dict)
    reasons: Reasons = dataclasses.field(default_factory=Reasons)

    @classmethod
    def of(cls, survey: _Surveyed, paths: Collection[str]) -> Self:
        ledger, shown = survey.ledger, set(map(printable, paths))
        used, rejected, ignored = (
            {printable(path) for path in paths if path in found}
            for found in (ledger.uses, ledger.rejected, ledger.ignored)
        )
        return cls(used, rejected, ignored, {u.path: u for u in survey.unused if u.path in shown})

    def with_reasons(self, reasons: Reasons) -> Self:
        return dataclasses.replace(self, reasons=reasons.only(self.used, self.rejected))

    def add(self, other: "SharedFiles") -> None:
        self.reasons.add(other.reasons)
        self.used |= other.used
        self.rejected |= other.rejected
        self.ignored |= other.ignored
        for path, one in other.judged.items():
            both = self.judged.get(path, one), one
            self.judged[path] = max(both, key=lambda one: (one.stops, one.could_be_labels))

    @property
    def unused(self) -> list[Unused]:
        paths = self.judged.keys() - self.used - self.rejected
        return [*(self.judged[path] for path in sorted(paths)), *self.reasons.unused()]

    @property
    def counts(self) -> FileCounts:
        used, rejected = (paths - self.reasons.paths() for paths in (self.used, self.rejected))
        parts = used, rejected - used, self.ignored - self.used, self.unused
        return FileCounts.of(*map(len, parts))
