"""A source's files, listed once."""

import concurrent.futures
import dataclasses
import functools
import heapq
import itertools
import os
import posixpath
import re
import zlib
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from maskrecords import storage
from maskrecords.decoding.array_options import ArrayOptions
from maskrecords.decoding.limits import Limits
from maskrecords.errors import DataError, UsageError
from maskrecords.options import flag
from maskrecords.sources import names
from maskrecords.sources.array_files import is_array, without_side_arrays
from maskrecords.sources.entry import FileReader
from maskrecords.sources.globs import Globs, matches
from maskrecords.sources.last_version import LastVersion
from maskrecords.sources.lister import Excerpt, IndivisibleError, Lister
from maskrecords.sources.listing import PICTURE_EXTENSIONS, Listing, by_folder, sort_files, start_of
from maskrecords.sources.options import SourceOptions
from maskrecords.storage.local import File

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def choose(items: Iterable[_Item], count: int, name: Callable[[_Item], str]) -> list[_Item]:
    """Picks a few items by a hash of their names, so that new items seldom change the choice."""
    return heapq.nsmallest(count, items, key=lambda item: zlib.crc32(os.fsencode(name(item))))


def choose_files(files: Iterable[File], count: int) -> list[File]:
    return choose(files, count, lambda file: file.path)


def in_threads(function: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        return list(pool.map(function, items))


@dataclasses.dataclass(frozen=True, eq=False)
class Source:
    """The folder that a layout reads.

    Attributes:
        root: The folder.
        options: What the user said about it.
        named: The annotation file, where that was given in place of a folder.
        frame: The DataFrame, where that was given.
        keeps_splits: Whether the source's own splits will be used.
        last: What the data set's last version settled.
        lister: Shows it its files, which for a large source are those of one part.
    """

    root: str
    options: SourceOptions
    named: File | None = None
    frame: Any = None
    keeps_splits: bool = True
    last: LastVersion = dataclasses.field(default_factory=LastVersion)
    lister: Lister = dataclasses.field(default_factory=Lister)

    @functools.cached_property
    def listings(self) -> dict[str, Listing]:
        """Each folder that has been listed, by its path from the root."""
        return {}

    @functools.cached_property
    def reader(self) -> FileReader:
        """Reads a file's bytes."""
        options = dict(self.options)
        return FileReader(self.root, Limits.taken_from(options), ArrayOptions.taken_from(options))

    @property
    def listing(self) -> Listing:
        return self._list("")

    @functools.cached_property
    def files(self) -> list[File]:
        """Everything below the root but litter, sorted by path."""
        return sorted(self.listing.pictures + self.listing.others)

    @functools.cached_property
    def folders(self) -> dict[str, list[File]]:
        """The pictures in each folder that has any."""
        return by_folder(self.listing.pictures)

    @functools.cached_property
    def image_paths(self) -> dict[File, str]:
        """The pictures that may be images, each with its path from `--images` or the root."""
        base, files = self.select("images")
        return {file: names.relative_to(base, file.path) for file in files}

    @functools.cached_property
    def image_extensions(self) -> set[str]:
        """The extensions of the pictures that may be images, which rule a layout out quickly."""
        return {names.extension_of(file.path) for file in self.select("images")[1]}

    @functools.cached_property
    def side_table(self) -> File | None:
        """The file that `--metadata` names. No layout takes it for labels, unless it is SRC."""
        return self.find_table("metadata")

    def with_defaults(self, **values: Any) -> "Source":
        """Returns the same source with these values for the options that were not given."""
        unset = {name: value for name, value in values.items() if not getattr(self.options, name)}
        source = dataclasses.replace(self, options=self.options.model_copy(update=unset))
        vars(source)["listings"] = self.listings
        return source

    def documents(self, *extensions: str) -> list[File]:
        """Returns the files with these extensions that are no images, or the one given as SRC."""
        files = [self.named] if self.named else self.listing.others
        found = (file for file in files if names.extension_of(file.path) in extensions)
        return [file for file in found if self.named or file != self.side_table]

    def wanted_documents(self, *extensions: str) -> list[File]:
        """Does the same, but leaves out those that `--allow-unused` covers."""
        found = self.documents(*extensions)
        return [file for file in found if self.named or not self.may_leave(file.path)]

    def peek(self, file: File, size: int = 1 << 26) -> bytes:
        """Returns a file's first bytes, or none if it cannot be read, which the build reports."""
        return start_of(storage.join(self.root, file.path), min(size, file.size))

    def excerpt(self, file: File, header: type = object) -> Excerpt | None:
        """Returns what to read in place of a document that speaks of many samples, if anything.

        `header` is the type that the caller's own way of cutting the document gives.
        """
        found = self.lister.excerpt(file._replace(path=storage.join(self.root, file.path)))
        if found and not isinstance(found.header, header):
            raise IndivisibleError(f"{file.path} starts as the files of two layouts do")
        return found

    def may_leave(self, path: str) -> bool:
        """Whether `--allow-unused` covers a file. A glob without a slash matches at any depth."""
        return bool(self.options.allow_unused and self._allowed.matching(path))

    @functools.cached_property
    def _allowed(self) -> Globs:
        return Globs(self.options.allow_unused, self.root)

    def find(self, path: str) -> File | None:
        """Returns the file at a path that is absolute or starts from the root."""
        location = storage.join(self.root, path)
        if not storage.is_remote(location):
            location = posixpath.normpath(location)
        file = self.lister.stat(location)
        return file and self._stamped(file._replace(path=self.relative(location)))

    def find_table(self, option: str) -> File | None:
        """Returns the file that an option names, if it was given."""
        path = getattr(self.options, option)
        readings = self._readings(path, option) if path else ()
        return next(filter(None, map(self.find, readings)), None)

    def lacks(self, option: str, expected: str) -> UsageError:
        """Returns the error for an option whose path leads to nothing of the expected kind."""
        path, places = getattr(self.options, option), f", in {self.root}"
        is_kept = option in self.last.kept_options
        if storage.join(self.root, path) == path:
            places = ""
        elif not is_kept:
            places += ", the current folder or that of a config file that names it"
        otherwise = f", or {flag(option)} '' to do without" if is_kept else ""
        return UsageError(
            f"{flag(option)}: expected {expected}, found none at {path!r}{places}. Give "
            f"{flag(option)} with the right path{otherwise}."
        )

    def relative(self, location: str) -> str:
        """Returns a path from the root where there is one, so that the source can move."""
        return "" if location == self.root else location.removeprefix(f"{self.root}/")

    def select(self, option: str) -> tuple[str, list[File]]:
        """Returns the folder that `--images` or `--masks` starts from, and the pictures it means.

        If the option was not given, those are the root and all of its pictures.
        """
        given = getattr(self.options, option)
        if not given:
            return "", self.listing.pictures
        parts = given.rstrip("/").split("/")
        magic = next((i for i, part in enumerate(parts) if re.search(r"[*?[]", part)), None)
        if magic is None and names.extension_of(given) in PICTURE_EXTENSIONS:
            magic = len(parts) - 1  # A file's name is a glob that matches only that file.
        # A folder's own name may hold glob characters, so the longest plain reading goes first.
        for plain in range(len(parts), len(parts) - 1 if magic is None else magic - 1, -1):
            start, pattern = "/".join(parts[:plain]), parts[plain:]
            for base, kind in itertools.product(
                self._readings(start, option), ("pictures", "others")
            ):
                files = self._below(base, kind)
                if kind == "others":
                    files = [file for file in files if is_array(file.path)]
                if pattern:
                    files = [f for f in files if matches(names.relative_to(base, f.path), pattern)]
                if files:
                    return base, files
        raise self.lacks(option, "a folder or glob with images")

    def pictures_below(self, base: str) -> list[File]:
        return self._below(base, "pictures")

    def _below(self, base: str, kind: str) -> list[File]:
        is_outside = base.startswith("/") or storage.is_remote(base)
        if is_outside or (base and (self.named or self.frame is not None)):
            return getattr(self._list(base), kind)
        prefix = f"{base}/" if base else ""
        return [file for file in getattr(self.listing, kind) if file.path.startswith(prefix)]

    def _readings(self, path: str, option: str) -> list[str]:
        """Returns what a user's path may mean: from the root, then from the current folder."""
        inside = storage.locate(storage.join(self.root, path))
        is_inside = not path or option in self.last.kept_options
        readings = [inside] if is_inside else [inside, storage.locate(path)]
        return list(dict.fromkeys(map(self.relative, readings)))

    def _list(self, base: str) -> Listing:
        if base not in self.listings:
            self.listings[base] = self._read_listing(base)
        return self.listings[base]

    def _read_listing(self, base: str) -> Listing:
        folder = storage.join(self.root, base) if base else self.root
        try:
            files = self.lister.files(folder)
        except OSError as error:
            raise DataError(
                f"{error.filename or folder}: expected a folder that can be listed, found: "
                f"{error.strerror or error}. Check its permissions, or move it out of the source."
            ) from error
        listing = without_side_arrays(sort_files(files, self.root, base), self.may_leave)
        if not self.options.checksum:
            return listing
        pictures, others = (in_threads(self._stamped, files) for files in listing[:2])
        return Listing(pictures, others, listing.litter)

    def _stamped(self, file: File) -> File:
        if not self.options.checksum or file.size > self.options.max_file_bytes:
            return file
        location = storage.join(self.root, file.path)
        try:
            sha256 = None if self.lister.is_cut(location) else storage.sha256_of(location)
        except OSError:
            sha256 = None  # Its sample is rejected when the file is read.
        return file._replace(stamp=int(sha256[:32], 16)) if sha256 else file


def open_source(src: Any, options: SourceOptions, **rest: Any) -> Source:
    """Opens a folder, an annotation file or a DataFrame. `rest` holds other fields of `Source`."""
    if hasattr(src, "columns"):
        return Source(storage.locate("."), options, frame=src, **rest)
    if not isinstance(src, str | os.PathLike):
        expected = "a folder, an annotation file or a DataFrame"
        raise UsageError(f"SRC: expected {expected}, found {type(src).__name__}.")
    location = storage.locate(src)
    source = Source(location, options, **rest)
    if file := source.lister.stat(location):
        source = dataclasses.replace(source, root=posixpath.dirname(location))
        named = source._stamped(file._replace(path=names.name_of(location)))
        return dataclasses.replace(source, named=named)
    is_there = any(source.listing) if storage.is_remote(location) else os.path.isdir(location)
    if not is_there:
        raise UsageError(
            f"{location}: expected a folder or an annotation file, found nothing there. "
            "Check the path."
        )
    return source
