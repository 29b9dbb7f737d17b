"""Accounts for the files that only samples need which the options leave out."""

import dataclasses
from collections.abc import Collection, Iterable, Mapping
from typing import Self

from maskrecords.sources import names
from maskrecords.sources.accounting.ledger import Found, Ledger, paths_named_by
from maskrecords.sources.accounting.unused import Unused
from maskrecords.text import printable


@dataclasses.dataclass
class Reasons:
    """For each path that samples name, a flag that leaves them out, or "" if any of them stays."""

    flags: dict[str, str] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, found: Found, left_out: Mapping[str, str]) -> Self:
        reasons = cls()
        for key, parts in found.items():
            reasons._add((path, left_out.get(key, "")) for path in paths_named_by(parts))
        return reasons

    def _add(self, pairs: Iterable[tuple[str, str]]) -> None:
        for path, flag in pairs:
            self.flags[path] = min(self.flags.get(path, flag), flag)

    def add(self, other: "Reasons") -> None:
        self._add(other.flags.items())

    def only(self, used: Collection[str], rejected: Collection[str]) -> "Reasons":
        """Returns the reasons for some files. A rejection may name a sample's whole folder."""
        paths = {path: path for path in (*used, *rejected) if path in self.flags}
        paths = {path: names.folder_of(path) for path in rejected} | paths
        return Reasons({path: self.flags[by] for path, by in paths.items() if by in self.flags})

    def unused(self) -> list[Unused]:
        return [
            Unused(printable(path), f"Its sample is left out by {flag}.", is_skipped=True)
            for path, flag in sorted(self.flags.items())
            if flag
        ]

    def paths(self) -> set[str]:
        """Returns those that no sample needs any more."""
        return {path for path, flag in self.flags.items() if flag}

    def settle(self, ledger: Ledger) -> tuple[Ledger, list[Unused]]:
        """Returns the ledger with those files counted as unused, and a line for each."""
        reasons = self.only(ledger.uses, ledger.rejected)
        paths = reasons.paths()
        return dataclasses.replace(ledger.without(paths), left_out=paths), reasons.unused()
