"""Shares a large source's files and records out among parts, and takes the look at it."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from maskrecords import storage
from maskrecords.building.jobs.job import Job, Save, Saved, keep
from maskrecords.building.jobs.running import Jobs, lost_work
from maskrecords.building.scanning import listings as limits
from maskrecords.building.scanning.listings import Chunk, Listings
from maskrecords.formats import division
from maskrecords.formats.division import Division
from maskrecords.sources.last_version import LastVersion
from maskrecords.sources.lister import IndivisibleError, TooLargeError, UnsuitedError
from maskrecords.sources.listing import is_picture
from maskrecords.sources.options import SourceOptions
from maskrecords.sources.parts.claims import Claims, given_names
from maskrecords.sources.parts.look import choose_look
from maskrecords.sources.parts.naming import Naming
from maskrecords.sources.parts.part import Part, Piece, lies_in
from maskrecords.storage.local import File

PART_FILES = 20_000
_PART_BYTES = 16 << 20
_MOST_LOOKED_AT = 200_000
_JUDGED_FILES = 20_000
_CHUNKS_AT_ONCE = 5


class Batch(NamedTuple):
    """Some of the files below a folder, of which those in the data sets `outputs` are left out."""

    folder: str
    chunks: Sequence[Chunk]
    outputs: tuple[str, ...] = ()

    def files(self) -> Iterator[File]:
        start = storage.join(self.folder, "")
        listed = (file for chunk in self.chunks for file in chunk.load())
        kept = (file for file in listed if not file[0].startswith(self.outputs))
        return (File(start + path, size, stamp) for path, size, stamp in kept)


class _Names(NamedTuple):
    hashes: np.ndarray
    files: int


@dataclasses.dataclass(frozen=True)
class _NameJob(Job[_Names]):
    name, task = "name", "naming samples"
    naming: Naming
    base: str

    def finish(self, key: str, values: list[Batch], save: Save) -> _Names:
        files = list(values[0].files())
        return _Names(given_names(self.naming, _pictures(files, self.base)), len(files))


def _pictures(files: Iterable[File], base: str) -> list[str]:
    return [file.path.removeprefix(base) for file in files if is_picture(file.path)]


class _Claimed(NamedTuple):
    """`documents` are those that were cut, and `files` counts the others."""

    number: int
    part: Saved[Part]
    look: Part
    files: int
    documents: set[str]


def claim_files(
    files: Iterable[File], claims: Claims, options: SourceOptions, src: str
) -> Iterator[tuple[str, Piece]]:
    """Yields files and records with the keys of their parts. If SRC is a file, no other is cut."""
    is_named = storage.stat(src) is not None
    for file in files:
        for piece in division.claim(file, claims, options, not is_named or file.path == src):
            yield str(claims.part_of(piece[0])), piece


@dataclasses.dataclass(frozen=True)
class _ClaimJob(Job[_Claimed]):
    name, task = "claim", "grouping files"
    claims: Claims
    options: SourceOptions
    src: str

    def route(self, root: Batch) -> Iterator[tuple[str, Piece]]:
        return claim_files(root.files(), self.claims, self.options, self.src)

    def finish(self, key: str, values: list[Piece], save: Save) -> _Claimed:
        part = Part.of(values)
        look = choose_look(part, self.claims.base)
        _check_size(look)
        return _Claimed(int(key), save(part), look, len(part.files), set(part.headers))


def _check_size(look: Part) -> None:
    if len(look) > _MOST_LOOKED_AT:
        raise IndivisibleError("too many of its files have the same name")


class Divided(NamedTuple):
    """`parts` lacks the numbers of those that got no file."""

    division: Division
    parts: dict[int, Saved[Part]]
    is_small: bool


@dataclasses.dataclass
class Divider:
    """Divides the source at the location `src`, by the first naming that suits it."""

    src: str
    options: SourceOptions
    last: LastVersion
    keeps_splits: bool
    listings: Listings
    jobs: Jobs

    def divide(self, cause: TooLargeError) -> Divided:
        """Raises `IndivisibleError` if no naming does."""
        large = self.listings.stat(cause.location) if cause.is_document else None
        namings, errors = division.known_namings(), []
        while namings:
            try:
                if divided := self._divide_by(namings[0], large):
                    return divided
                namings.pop(0)
            except TooLargeError as error:
                self.listings.of(error.location)  # The layout reads another folder too.
            except IndivisibleError as error:
                errors.append(error)
                namings.pop(0)
        errors.append(UnsuitedError("its pictures' names tell no samples apart"))
        raise min(errors, key=lambda error: isinstance(error, UnsuitedError))

    def _divide_by(self, naming: Naming, large: File | None) -> Divided | None:
        listed = [folder for folder, listing in self.listings.folders.items() if listing.count]
        folders = [one for one in listed if not lies_in(set(listed) - {one}, one)]
        named = self.listings.stat(self.src)
        documents = [named] if named and not lies_in(folders, named.path) else []
        batches = [batch for folder in folders for batch in self._batches(folder)]
        batches += [Batch("", [keep(list(documents))])]
        count = sum(self.listings.of(folder).count for folder in folders)
        size = large.size if large else 0
        is_small = count <= limits.MOST_FILES_HERE and size <= 4 * limits.MOST_WHOLE_BYTES

        base = storage.join(self.src, "")
        if not naming.suits(_pictures(itertools.islice(batches[0].files(), _JUDGED_FILES), base)):
            return None
        known, files = self._find_names(_NameJob(naming, base), batches, is_small)
        parts = max(math.ceil(count / PART_FILES), math.ceil(size / _PART_BYTES), 1)
        job = _ClaimJob(Claims(naming, base, known, parts), self.options, self.src)
        look, saved, cut, claimed = Part(), {}, set[str](), 0
        for result in self.jobs.run(job, batches, parts, is_small):
            look, saved[result.number] = choose_look(look + result.look, base), result.part
            claimed, cut = claimed + result.files, cut | result.documents
            _check_size(look)
        if claimed + len(cut) != files:
            raise lost_work("files", files, claimed + len(cut))

        arguments = self.last, self.keeps_splits, folders, job.claims, look
        survey = division.survey_look(self.src, self.options, *arguments)
        outputs = tuple(
            storage.join(f, one) for f in folders for one in self.listings.of(f).outputs
        )
        divided = Division(
            self.src, self.options, folders, outputs, documents, job.claims, look, survey
        )
        return Divided(divided, saved, is_small)

    def _batches(self, folder: str) -> Iterator[Batch]:
        listing = self.listings.of(folder)
        for start in range(0, len(listing.chunks), _CHUNKS_AT_ONCE):
            chunks = listing.chunks[start : start + _CHUNKS_AT_ONCE]
            yield Batch(folder, chunks, tuple(listing.outputs))

    def _find_names(
        self, job: _NameJob, batches: Sequence[Batch], is_small: bool
    ) -> tuple[np.ndarray, int]:
        """Returns the hashes for `Claims`, and the number of files."""
        roots = [(str(number), batch) for number, batch in enumerate(batches)]
        results = list(self.jobs.run(job, roots, len(roots), is_small))
        if len(results) != len(roots):
            raise lost_work("batches of files", len(roots), len(results))
        known = np.unique(np.concatenate([result.hashes for result in results]))
        return known, sum(result.files for result in results)
