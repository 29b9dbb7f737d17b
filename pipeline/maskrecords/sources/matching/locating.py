"""Finds the files that the rows of a table name."""

import functools
import posixpath

from maskrecords import storage
from maskrecords.sources import names
from maskrecords.sources.matching.by_reference import ImageFinder, key_of_written, plain_path
from maskrecords.sources.source import Source
from maskrecords.storage.local import File
from maskrecords.text import fold


class Locator:
    """Looks for a path from the table's folder, or from the folder that an option gives.

    Args:
        source: The table's source.
        option: "images" or "masks". Masks are looked for with the images unless it is given.
    """

    def __init__(self, source: Source, option: str) -> None:
        self._source = source
        self._for_masks = option == "masks"
        given = [name for name in (option, "images") if getattr(source.options, name)]
        self._base: str | None = None
        # A DataFrame's paths start from the current folder, which may hold anything.
        self.files: list[File] = []
        if given:
            self._base, self.files = source.select(given[0])
        elif source.frame is None:
            self.files = source.listing.pictures
        self._listed = {file.path: file for file in self.files}
        self._remote: dict[str, dict[str, File]] = {}

    @functools.cached_property
    def has_namesakes(self) -> bool:
        """Several folders hold images of one name, as where each split counts from 1."""
        return len({names.name_of(file.path) for file in self.files}) < len(self.files)

    def key_of(self, path: str) -> str:
        path = self._source.relative(path)
        return key_of_written(path.removeprefix(f"{self._base}/") if self._base else path)

    def locate(self, table: str, paths: set[str]) -> dict[str, list[File]]:
        """Returns the files that each path may mean: the one it spells, or else its namesakes."""
        homes = [names.folder_of(table)]
        if self._base is not None:
            homes = [self._base, *homes[: self._for_masks]]
        spelled = {
            path: [self._source.relative(plain_path(storage.join(home, path))) for home in homes]
            for path in paths
        }
        found = {
            path: [file]
            for path, readings in spelled.items()
            if (file := next(filter(None, map(self._at, readings)), None))
        }
        if 2 * len(found) <= len(paths):
            return ImageFinder(self.files).resolve(paths, table, self._for_masks) | found
        # Most paths are exact, so another is missing unless only its spelling differs.
        if missing := paths - found.keys():
            folded = {fold(path): [file] for path, file in self._listed.items()}
            found |= {path: folded.get(fold(spelled[path][0]), []) for path in missing}
        return found

    def _at(self, path: str) -> File | None:
        """In object storage, a folder outside the listing is listed, once."""
        if file := self._listed.get(path):
            return file
        is_outside = path.startswith(("/", "../")) or storage.is_remote(path)
        if self._source.frame is None and self._base is None and not is_outside:
            return None
        location = storage.join(self._source.root, path)
        if not storage.is_remote(location):
            return self._source.find(path)
        folder = self._source.relative(posixpath.dirname(location))
        if folder not in self._remote:
            self._remote[folder] = {f.path: f for f in self._source.pictures_below(folder)}
        return self._remote[folder].get(path)
