"""Lists each of a source's folders once, and keeps the listing packed or in the workers' files."""

import dataclasses
import hashlib
import itertools
import os
from collections.abc import Iterable, Iterator
from typing import Self

from maskrecords import storage
from maskrecords.building.jobs.job import Job, Save, Saved, keep
from maskrecords.building.jobs.running import Jobs, lost_work
from maskrecords.records.manifest import Manifest
from maskrecords.sources import names
from maskrecords.sources.lister import Excerpt, Lister, TooLargeError
from maskrecords.sources.listing import MARKER
from maskrecords.storage.local import File

MOST_WHOLE_FILES = 100_000
"""A source with more files is read in parts. Several masks take the memory of one other file."""
MOST_WHOLE_BYTES = 32 << 20
"""So is one with a larger COCO file, table or list."""
MOST_FILES_HERE = 400_000
"""With more files, the scan is worth starting a runner for."""

_MOST_FILES_AGAIN = 3_000_000
_MASKS_AS_ONE_FILE = 5
_CHUNK_FILES = 10_000
_LISTING_PARTS = 32

Chunk = Saved[list[tuple[str, int, int]]]


@dataclasses.dataclass
class FolderListing:
    """The files below a folder.

    Attributes:
        masks: How many of them seem to be masks, for an estimate of memory.
        digest: A hash of their paths, sizes and times, in whichever order they came.
        outputs: The folders below it that hold a data set, each with a slash at its end.
    """

    chunks: list[Chunk] = dataclasses.field(default_factory=list)
    count: int = 0
    masks: int = 0
    digest: int = 0
    outputs: list[str] = dataclasses.field(default_factory=list)

    @classmethod
    def of(cls, files: Iterable[File], own_output: str, save: Save) -> "FolderListing":
        """The files below `own_output`, which every build changes, are left out of the digest."""
        listing, remaining = cls(), iter(files)
        while chunk := list(itertools.islice(remaining, _CHUNK_FILES)):
            listing.chunks.append(save(list(map(tuple, chunk))))
            listing.count += len(chunk)
            listing.masks += sum("mask" in file.path for file in chunk)
            listing.digest += sum(_hash(f) for f in chunk if not f.path.startswith(own_output))
            markers = (file.path for file in chunk if file.path.endswith(f"/{MARKER}"))
            listing.outputs += [f"{names.folder_of(path)}/" for path in markers]
        return listing

    def add(self, other: "FolderListing") -> None:
        self.chunks += other.chunks
        self.count += other.count
        self.masks += other.masks
        self.digest += other.digest
        self.outputs += other.outputs

    def files(self) -> Iterator[File]:
        return (File._make(file) for chunk in self.chunks for file in chunk.load())


def _hash(file: File) -> int:
    data = f"{file.path}\0{file.size}\0{file.stamp}".encode(errors="surrogateescape")
    return int.from_bytes(hashlib.blake2b(data, digest_size=16).digest())


@dataclasses.dataclass(frozen=True)
class _ListJob(Job[FolderListing]):
    name, task = "list", "listing files"
    own_output: str

    def finish(self, key: str, values: list[storage.ListingPart], save: Save) -> FolderListing:
        return FolderListing.of(values[0].files(), self.own_output, save)


class Listings:
    """The folders and other paths that a build into `out` has looked at.

    This process lists a folder itself until that has more than `most_here` files.
    """

    def __init__(self, jobs: Jobs, out: str, most_here: int | None = None) -> None:
        self.folders: dict[str, FolderListing] = {}
        self.paths: dict[str, File | None] = {}
        self._jobs, self._out = jobs, out
        self._most_here = max(most_here or 0, MOST_FILES_HERE)

    @classmethod
    def for_update(cls, jobs: Jobs, out: str, last: Manifest | None) -> Self:
        """An update may well have nothing to do, so it starts no runner for a known listing."""
        known = last.files.get("listed", 0) if last else 0
        return cls(jobs, out, 2 * known if known <= _MOST_FILES_AGAIN else None)

    def of(self, folder: str) -> FolderListing:
        if folder not in self.folders:
            start = storage.join(folder, "")
            own_output = f"{self._out[len(start) :]}/" if self._out.startswith(start) else "/"
            files = itertools.islice(storage.walk(folder), self._most_here + 1)
            listing = FolderListing.of(files, own_output, keep)
            if listing.count > self._most_here:
                listing = self._list_in_job(folder, own_output)
            self.folders[folder] = listing
        return self.folders[folder]

    def _list_in_job(self, folder: str, own_output: str) -> FolderListing:
        count = _LISTING_PARTS if storage.is_remote(folder) else 4 * (os.cpu_count() or 1)
        roots = [(str(n), part) for n, part in enumerate(storage.divide_listing(folder, count))]
        parts = list(self._jobs.run(_ListJob(own_output), roots, len(roots), is_small=False))
        if len(parts) != len(roots):
            raise lost_work("parts of a listing", len(roots), len(parts))
        listing = FolderListing()
        for part in parts:
            listing.add(part)
        return listing

    def stat(self, location: str) -> File | None:
        if location not in self.paths:
            self.paths[location] = storage.stat(location)
        return self.paths[location]


class WholeLister(Lister):
    """Shows a source all its files, unless it `may_refuse` and they are too many to hold."""

    def __init__(self, listings: Listings, may_refuse: bool) -> None:
        self._listings, self._may_refuse = listings, may_refuse

    def files(self, folder: str) -> list[File]:
        listing = self._listings.of(folder)
        size = listing.count - listing.masks + listing.masks / _MASKS_AS_ONE_FILE
        if self._may_refuse and size > MOST_WHOLE_FILES:
            raise TooLargeError(folder)
        return sorted(listing.files())

    def stat(self, location: str) -> File | None:
        return self._listings.stat(location)

    def excerpt(self, document: File) -> Excerpt | None:
        if self._may_refuse and document.size > MOST_WHOLE_BYTES:
            raise TooLargeError(document.path, is_document=True)
        return None
