"""Finds the images that an annotation file, a table or a list refers to by name or by path."""

import collections
import dataclasses
import functools
import posixpath
import unicodedata
from collections.abc import Collection, Iterable, Sequence

from maskrecords import storage
from maskrecords.sources import names
from maskrecords.sources.listing import PICTURE_EXTENSIONS
from maskrecords.sources.matching.endings import PathEndings
from maskrecords.sources.matching.uploads import Uploads
from maskrecords.sources.source import Source, choose
from maskrecords.sources.splits import split_of_path
from maskrecords.storage.local import File
from maskrecords.text import fold

_VOTERS = 200
_NOT_IMAGES = names.MASK_WORDS | names.PREVIEW_WORDS | {"panoptic"}
_ANNOTATION_FOLDERS = names.MASK_WORDS | {"json", "jsons", "meta", "metadata"}


def plain_path(written: str) -> str:
    """Returns a path with forward slashes and without needless dots."""
    text = written.strip().replace("\\", "/")
    return text if "://" in text or not text else posixpath.normpath(text)


def key_of_written(path: str) -> str:
    """Returns the key for an image's path as a file of annotations gives it."""
    if names.extension_of(path) in PICTURE_EXTENSIONS:
        path = names.without_extension(path)
    parts = unicodedata.normalize("NFC", path).rpartition("://")[2].split("/")
    return "/".join(part for part in parts if part not in ("", "..") and not part.endswith(":"))


def folder_around(folder: str) -> str:
    """Returns the folder above one such as `annotations`, and any other as it is."""
    above, name = posixpath.split(folder)
    return above if name.lower() in _ANNOTATION_FOLDERS else folder


def around_annotations(source: Source) -> Source:
    """Where SRC is a file in a folder such as `annotations`, makes the folder above the root."""
    above = folder_around(source.root)
    if not source.named or above == source.root:
        return source
    named = source.named._replace(path=f"{names.name_of(source.root)}/{source.named.path}")
    return dataclasses.replace(source, root=above, named=named)


def find_images(source: Source, references: Iterable[str], document: File) -> dict[str, list[File]]:
    """Returns the files that each reference in a document may mean. There should be exactly one.

    References are names or paths as the document spells them. They may lack their extension, have
    backslashes, or come from another machine. `--images` is followed if it was given.
    """
    paths = {reference: plain_path(reference) for reference in references}
    found = ImagesByReference(source).locate(set(paths.values()) - {""}, document.path)
    return {reference: found.get(path, []) for reference, path in paths.items()}


class ImagesByReference:
    """Finds the pictures that written paths mean, among `files` or those that the options select.

    With `for_masks`, the paths name masks, which lie with the images unless `--masks` is given.
    """

    def __init__(
        self, source: Source, for_masks: bool = False, files: Sequence[File] | None = None
    ) -> None:
        self._source = source
        self._for_masks = for_masks
        self._base: str | None = None
        option = "masks" if for_masks and source.options.masks else "images"
        if files is None and getattr(source.options, option):
            self._base, files = source.select(option)
        elif files is None:
            # A DataFrame's paths start from the current folder, which may hold anything.
            files = source.listing.pictures if source.frame is None else []
        self.files = files
        self._by_path = {file.path: file for file in files}
        self._endings = PathEndings(self._by_path)
        self._remote_folders: dict[str, dict[str, File]] = {}

    @functools.cached_property
    def _by_folded_path(self) -> dict[str, File]:
        return {fold(file.path): file for file in self.files}

    def spelled_like(self, path: str) -> list[File]:
        """Returns the listed file at a path from the root, whatever its case."""
        file = self._by_folded_path.get(fold(path))
        return [file] if file else []

    def key_of(self, path: str) -> str:
        path = self._source.relative(path)
        return key_of_written(path.removeprefix(f"{self._base}/") if self._base else path)

    def locate(self, paths: set[str], document: str) -> dict[str, list[File]]:
        """Takes paths as written if most of them lead to a file, and otherwise calls `resolve`."""
        starts = [] if self._base is None else [self._base]
        if self._base is None or self._for_masks:
            starts.append(names.folder_of(document))
        readings = {
            path: [self._source.relative(plain_path(storage.join(start, path))) for start in starts]
            for path in paths
        }
        exact = {path: next(filter(None, map(self._at, readings[path])), None) for path in paths}
        found = {path: [file] for path, file in exact.items() if file}
        if 2 * len(found) <= len(paths):
            return self.resolve(paths, document) | found
        return found | {path: self.spelled_like(readings[path][0]) for path in paths - found.keys()}

    def resolve(self, paths: Collection[str], document: str) -> dict[str, list[File]]:
        """Matches paths by their ends, and returns the files that each may mean.

        The paths of one document start from one folder, which is found first. So a missing image
        is never replaced by its namesake in another split.
        """
        start = self._common_start(paths, document)
        found = {path: self._below(start, path) for path in paths}
        # If a folder's other files are where the document says, a file that is not is missing.
        right = {fold(names.folder_of(path)) for path in paths if found[path] and "/" in path}
        if lost := [p for p in paths if not found[p] and fold(names.folder_of(p)) not in right]:
            taken = {match for matches in found.values() for match in matches}
            split = split_of_path(document)
            free = PathEndings(
                path
                for path in self._by_path
                if path not in taken
                and not _are_rivals(split, split_of_path(names.folder_of(path)))
                and (self._for_masks or not names.says(names.parent_name(path), _NOT_IMAGES))
            )
            found |= {path: free.closest(path.split("/")) for path in lost}
        files = {path: [self._by_path[match] for match in found[path]] for path in paths}
        return files if all(files.values()) else self._with_originals(files)

    def _with_originals(self, found: dict[str, list[File]]) -> dict[str, list[File]]:
        """Takes the image that a missing one is an uploaded copy of, if no other path means it."""
        uploads = Uploads(self.files)
        tried = {path: files or uploads.called(path) for path, files in found.items()}
        claims = collections.Counter(file for files in tried.values() for file in files)
        return {
            path: files if all(claims[file] == 1 for file in files) else found[path]
            for path, files in tried.items()
        }

    def _at(self, path: str) -> File | None:
        """Returns the file at a path. In object storage, each outside folder is listed once."""
        if file := self._by_path.get(path):
            return file
        is_outside = path.startswith(("/", "../")) or storage.is_remote(path)
        if self._source.frame is None and self._base is None and not is_outside:
            return None
        location = storage.join(self._source.root, path)
        if not storage.is_remote(location):
            return self._source.find(path)
        folder = self._source.relative(posixpath.dirname(location))
        if folder not in self._remote_folders:
            self._remote_folders[folder] = {f.path: f for f in self._source.pictures_below(folder)}
        return self._remote_folders[folder].get(path)

    def _matches(self, path: str) -> list[tuple[str, str]]:
        """Returns the paths that end with this one, each after the folder that it starts from."""
        parts = [part for part in path.split("/") if part != ".."]
        matches = self._endings.ending_with(parts) if parts else []
        return [("/".join(fold(match).split("/")[: -len(parts)]), match) for match in matches]

    def _below(self, start: str | None, path: str) -> list[str]:
        found = [match for folder, match in self._matches(path) if folder == start]
        return [match for match in found if match.endswith(path)] or found

    def _common_start(self, paths: Collection[str], document: str) -> str | None:
        """Returns the folder that a document's paths most likely start from."""
        voters = choose(paths, _VOTERS, str)
        votes = collections.Counter(start for path in voters for start, _ in self._matches(path))
        most = max(votes.values(), default=0)
        split, home = split_of_path(document), fold(names.folder_of(document))

        def merit(start: str) -> tuple[object, ...]:
            own_split, name = split_of_path(start), names.name_of(start)
            if self._for_masks:
                is_near = name == fold(names.stem_of(document))
            else:
                is_near = bool(home) and f"{start}/".startswith(f"{home}/")
            return (
                names.says(name, _NOT_IMAGES) == self._for_masks or start == home,
                2 * votes[start] >= most,
                bool(split) and own_split == split,
                not _are_rivals(split, own_split),
                is_near,
                votes[start],
                -len(start),
                start,
            )

        return max(votes, key=merit, default=None)


def _are_rivals(split: str | None, other: str | None) -> bool:
    return bool(split and other and split != other)


def missing_image(written: str, where: str = "") -> str:
    """Returns the reason for rejecting labels whose image is not there."""
    return (
        f"expected the image {written!r}, found no such file. Add it, give --images if it lies "
        f"elsewhere, or remove its labels{where}."
    )
