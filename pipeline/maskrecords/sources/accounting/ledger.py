"""Sorts a source's listed files into used, rejected, ignored and unused ones."""

import collections
import dataclasses
import operator
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from maskrecords.errors import Rejection
from maskrecords.sources import names
from maskrecords.sources.entry import Entry
from maskrecords.sources.layout import Layout
from maskrecords.sources.masks.mask_files import MaskFiles
from maskrecords.storage.local import File

Found = Mapping[str, Sequence[Entry | Rejection]]

_PLAIN_TYPES = {str, bytes, bool, int, float, type(None)}


class FileCounts(NamedTuple):
    """What became of the listed files. The last four counts add up to the first."""

    listed: int
    used: int
    rejected: int
    ignored: int
    unused: int

    @classmethod
    def of(
        cls, used: int = 0, rejected: int = 0, ignored: int = 0, unused: int = 0
    ) -> "FileCounts":
        return cls(used + rejected + ignored + unused, used, rejected, ignored, unused)

    def plus(self, other: "FileCounts") -> "FileCounts":
        return FileCounts(*map(operator.add, self, other))

    def rejecting(self, count: int) -> "FileCounts":
        """Takes the number of files that only samples use which failed when they were decoded."""
        return self.plus(FileCounts.of(used=-count, rejected=count))


@dataclasses.dataclass(frozen=True)
class Ledger:
    """Where each listed file went.

    Attributes:
        uses: For each file that is read, the number of samples that need it.
        rejected: The paths of the files that only rejected samples need.
        ignored: The paths of the files that are litter.
        unused: The other files.
        left_out: The paths of the files that are unused because their samples were not chosen.
    """

    uses: Mapping[str, int]
    rejected: Collection[str]
    ignored: Collection[str]
    unused: Sequence[File]
    left_out: Collection[str] = ()

    def counts(self) -> FileCounts:
        used, rejected, ignored = map(len, (self.uses, self.rejected, self.ignored))
        return FileCounts.of(used, rejected, ignored, len(self.unused) + len(self.left_out))

    def own_files(self, parts: Iterable[Entry | Rejection]) -> int:
        """Returns how many of an accepted sample's files no other sample needs."""
        return sum(self.uses.get(path) == 1 for path in paths_of(parts))

    def paths(self) -> set[str]:
        return {*self.uses, *self.rejected, *self.ignored, *(file.path for file in self.unused)}

    def without(self, paths: Collection[str]) -> "Ledger":
        return Ledger(
            {path: count for path, count in self.uses.items() if path not in paths},
            {path for path in self.rejected if path not in paths},
            {path for path in self.ignored if path not in paths},
            [file for file in self.unused if file.path not in paths],
        )


def make_ledger(
    layout: Layout, found: Found, accepted: Iterable[str], rejected: Iterable[str]
) -> Ledger:
    """Takes the keys of the accepted and of the rejected samples. Those skipped use no file."""
    listings = layout.source.listings.values()
    uses: collections.Counter[str] = collections.Counter()
    named = set(layout.used)
    for key in accepted:
        uses.update(paths_of(found[key]))
        named.update(part.origin for part in found[key] if isinstance(part, Entry))
    failed = {path for key in rejected for path in paths_named_by(found[key])}

    given = [layout.source.named] if layout.source.named else []
    others = (file for listing in listings for file in (*listing.pictures, *listing.others))
    rest = {file.path: file for file in (*given, *others) if file.path not in uses}
    # A document is needed by no sample in particular, so it stays used whichever of them fail.
    uses.update(dict.fromkeys(named & rest.keys(), 0))
    # A rejection may name a sample's whole folder.
    failed = {
        path for path in rest.keys() - named if path in failed or names.folder_of(path) in failed
    }
    unused = sorted(file for path, file in rest.items() if path not in uses and path not in failed)
    litter = {file.path for listing in listings for file in listing.litter} - uses.keys()
    return Ledger(uses, failed, litter, unused)


def paths_of(parts: Iterable[Entry | Rejection]) -> set[str]:
    """Returns the paths of the files that a sample's entries hold."""
    entries = (part for part in parts if isinstance(part, Entry))
    held = (one for entry in entries for one in (*entry.images, *entry.annotations))
    return {file.path for one in held for file in _files_in(one)}


def paths_named_by(parts: Sequence[Entry | Rejection]) -> set[str]:
    """Adds those of the documents and folders that they come from, or that are found at fault."""
    named = {part.origin if isinstance(part, Entry) else part.path for part in parts}
    return paths_of(parts) | named - {""}


def _files_in(value: Any, parents: tuple[int, ...] = ()) -> Sequence[File]:
    """Returns each `File` that an annotation holds, at any depth."""
    if isinstance(value, File):
        return [value]
    if type(value) is MaskFiles:
        return value.files
    if id(value) in parents or isinstance(value, type) or getattr(value, "has_no_files", False):
        return []
    parts = value if isinstance(value, tuple | list | set | frozenset) else _values_of(value)
    nested = (part for part in parts if type(part) not in _PLAIN_TYPES)
    return [file for part in nested for file in _files_in(part, (*parents, id(value)))]


def _values_of(value: Any) -> Iterable[Any]:
    if dataclasses.is_dataclass(value):
        return [getattr(value, field.name) for field in dataclasses.fields(value)]
    if isinstance(value, dict):
        return value.values()
    return getattr(value, "__dict__", {}).values() if hasattr(value, "draw") else ()
