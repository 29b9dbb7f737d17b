"""Some bundles of a source, which a layout reads as if they were all of it."""

import collections
import dataclasses
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from maskrecords import storage
from maskrecords.sources.lister import Excerpt, IndivisibleError, Lister, TooLargeError
from maskrecords.storage.local import File


class Record(NamedTuple):
    """A row, line or annotation of the document at a location. `number` keeps their order."""

    document: str
    number: int
    kind: str
    content: Any


class Header(NamedTuple):
    """A document that was cut into records, and what holds for all of them."""

    file: File
    content: Any


class Mention(NamedTuple):
    """The document at a location, which is not cut, names a sample."""

    document: str


Piece = tuple[int, File | Record | Header | Mention]
"""Something of a source, after its bundle. Paths are locations, and not relative to the source."""


@dataclasses.dataclass
class Part:
    """`mentions` count for the choice of the look, and for nothing else."""

    files: list[tuple[int, File]] = dataclasses.field(default_factory=list)
    records: list[tuple[int, Record]] = dataclasses.field(default_factory=list)
    headers: dict[str, Header] = dataclasses.field(default_factory=dict)
    mentions: list[tuple[int, Mention]] = dataclasses.field(default_factory=list)

    @classmethod
    def of(cls, pieces: Iterable[Piece]) -> "Part":
        part = cls()
        for bundle, piece in pieces:
            if isinstance(piece, File):
                part.files.append((bundle, piece))
            elif isinstance(piece, Record):
                part.records.append((bundle, piece))
            elif isinstance(piece, Mention):
                part.mentions.append((bundle, piece))
            else:
                part.headers[piece.file.path] = piece
        return part

    def __len__(self) -> int:
        return len(self.files) + len(self.records)

    def __add__(self, other: "Part") -> "Part":
        files, records = self.files + other.files, self.records + other.records
        return Part(files, records, self.headers | other.headers, self.mentions + other.mentions)

    def pieces(self) -> Iterator[tuple[int, File | Record]]:
        yield from self.files
        yield from self.records

    def bundles(self) -> set[int]:
        return {bundle for bundle, _ in self.pieces()}

    def only(self, bundles: Collection[int]) -> "Part":
        records = [piece for piece in self.records if piece[0] in bundles]
        documents = {record.document for _, record in records}
        files = [piece for piece in self.files if piece[0] in bundles]
        return Part(files, records, {path: self.headers[path] for path in documents})


def lies_in(folders: Iterable[str], location: str) -> bool:
    return any(f"{location}/".startswith(storage.join(folder, "")) for folder in folders)


class PartLister(Lister):
    """Shows a source just one part of the `folders` that were divided."""

    is_part = True

    def __init__(self, part: Part, folders: Sequence[str]) -> None:
        self._folders = folders
        self._headers = part.headers
        documents = (header.file for header in part.headers.values())
        self._files = sorted([*documents, *(file for _, file in part.files)])
        self._records = collections.defaultdict(list)
        for _, record in sorted(part.records, key=lambda piece: piece[1].number):
            if record.content is not None:
                self._records[record.document].append(record.content)
        self.asked: set[str] = set()

    def files(self, folder: str) -> list[File]:
        if not lies_in(self._folders, folder):
            if next(storage.walk(folder), None):
                raise TooLargeError(folder)
            self.asked.add(folder)
        start = storage.join(folder, "")
        inside = (file for file in self._files if file.path.startswith(start))
        return [File(path[len(start) :], size, stamp) for path, size, stamp in inside]

    def stat(self, location: str) -> File | None:
        if not lies_in(self._folders, location):
            self.asked.add(location)
        return super().stat(location)

    def excerpt(self, document: File) -> Excerpt:
        if (header := self._headers.get(document.path)) is None:
            raise IndivisibleError(
                f"neither the name nor the start of {document.path} shows how to divide it"
            )
        return Excerpt(header.content, self._records[document.path])

    def is_cut(self, location: str) -> bool:
        return location in self._headers
