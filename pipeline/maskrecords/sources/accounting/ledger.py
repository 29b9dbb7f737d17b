"""Sorts a source's listed files into used, rejected, ignored and unused ones."""

import collections
import dataclasses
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


@dataclasses.dataclass(frozen=True)
class Ledger:
    """Where each listed file went.

    Attributes:
        uses: For each file that is read, the number of samples that need it.
        rejected: The paths of the files that only rejected samples need.
        ignored: The number of files that are litter.
        unused: The other files.
    """

    uses: Mapping[str, int]
    rejected: Collection[str]
    ignored: int
    unused: Sequence[File]

    def counts(self, found: Found, rejected_keys: Iterable[str] = ()) -> FileCounts:
        """`rejected_keys` are those of the samples that failed later, when they were decoded."""
        lost = collections.Counter(path for key in rejected_keys for path in paths_of(found[key]))
        late = sum(self.uses.get(path) == count for path, count in lost.items())
        parts = len(self.uses) - late, len(self.rejected) + late, self.ignored, len(self.unused)
        return FileCounts(sum(parts), *parts)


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
    failed = set()
    for key in rejected:
        failed |= paths_of(found[key])
        failed |= {part.origin if isinstance(part, Entry) else part.path for part in found[key]}

    given = [layout.source.named] if layout.source.named else []
    others = (file for listing in listings for file in (*listing.pictures, *listing.others))
    rest = {file.path: file for file in (*given, *others) if file.path not in uses}
    # A document is needed by no sample in particular, so it stays used whichever of them fail.
    uses.update(dict.fromkeys(named & rest.keys(), 0))
    # A rejection may name a sample's whole folder.
    failed.discard("")
    failed = {
        path for path in rest.keys() - named if path in failed or names.folder_of(path) in failed
    }
    unused = sorted(file for path, file in rest.items() if path not in uses and path not in failed)
    litter = {file.path for listing in listings for file in listing.litter} - uses.keys()
    return Ledger(uses, failed, len(litter), unused)


def paths_of(parts: Iterable[Entry | Rejection]) -> set[str]:
    """Returns the paths of the files that a sample's entries hold."""
    entries = (part for part in parts if isinstance(part, Entry))
    held = (one for entry in entries for one in (*entry.images, *entry.annotations))
    return {file.path for one in held for file in _files_in(one)}


def _files_in(value: Any, parents: tuple[int, ...] = ()) -> Sequence[File]:
    """Returns each `File` that an annotation holds, at any depth."""
    if isinstance(value, File):
        return [value]
    if type(value) is MaskFiles:
        return value.files
    if id(value) in parents or isinstance(value, type):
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
