"""Finds the sample that a file of predictions is named after."""

import collections
import os
import re
from collections.abc import Collection, Iterable

from maskrecords.errors import DataError
from maskrecords.evaluation.predictors.predictor import Scope
from maskrecords.records.index import Index
from maskrecords.samples.regions import image_of_region
from maskrecords.sources import names
from maskrecords.text import fold, listed

_TILE = re.compile(r"@\d+_\d+\Z")
_ENDING = re.compile(r"([-_. ][A-Za-z][A-Za-z0-9]*)+\Z")


def whole_images(index: Index) -> dict[str, str]:
    """Returns the key of the image or slice that each labelled record shows all or a tile of."""
    table = index.table("key", "sample", "is_unknown").to_pydict()
    return {
        key: key if key == image_of_region(sample) else _TILE.sub("", key)
        for key, sample, is_unknown in zip(*table.values(), strict=True)
        if not is_unknown
    }


class Namer:
    """Matches paths with the keys of records, or of the images that those are tiles of.

    Attributes:
        wholes: `whole_images` of the records in scope.
    """

    def __init__(self, scope: Scope) -> None:
        self.wholes = whole_images(scope.dataset.index(scope.split))
        self._wanted = {*self.wholes, *self.wholes.values()}
        stored = scope.stored.index()
        self._keys = {*stored.table("key")["key"].to_pylist(), *whole_images(stored).values()}

    def keys_of(self, origin: str, stems: Collection[str]) -> dict[str, str]:
        """Returns the key of each path that names a sample of any split. Paths have no extension.

        The last parts of a path are those of its key. Where nothing matches so, the words that all
        paths or all keys end in are left out, as `_pred` and `_leftImg8bit`. Last, a file may lie
        in a folder that has its sample's name.
        """
        ours, theirs = _shared_ending(self._keys), _shared_ending(stems)
        found = self._match(origin, {stem: stem for stem in stems}, "")
        if not found:
            found = self._match(origin, {stem: stem.removesuffix(theirs) for stem in stems}, "")
        if not found and ours:
            found = self._match(origin, {stem: stem.removesuffix(theirs) for stem in stems}, ours)
        folders = {stem: names.without_roles(names.folder_of(stem)) for stem in stems}
        return found or self._match(origin, folders, "")

    def _match(self, origin: str, spellings: dict[str, str], ending: str) -> dict[str, str]:
        by_name = collections.defaultdict(list)
        for key in sorted(self._keys):
            by_name[fold(names.name_of(key.removesuffix(ending)))].append(key)
        found = {}
        for stem, spelling in spellings.items():
            rivals = [spelling] if spelling in self._wanted else []
            rivals = rivals or by_name.get(fold(names.name_of(spelling)), [])
            ranks = {key: self._rank(spelling, key, ending) for key in rivals}
            highest = max(ranks.values(), default=None)
            best = [key for key in rivals if ranks[key] == highest]
            if best[1:] and best[0] in self._wanted:
                raise DataError(
                    f"{origin}: expected {stem!r} to name one sample, found {listed(best)}. Name "
                    "each prediction after its sample's whole key, with the key's folders."
                )
            if best:
                found[stem] = best[0]
        return found

    def _rank(self, spelling: str, key: str, ending: str) -> tuple[bool, int, bool]:
        """The more folders agree, the better. Of equals, the one in scope is meant."""
        bare = key.removesuffix(ending)
        ours, theirs = (_folders(path)[::-1] for path in (bare, spelling))
        is_same_name = names.name_of(bare) == names.name_of(spelling)
        return is_same_name, names.shared_start(ours, theirs), key in self._wanted


def _folders(path: str) -> list[str]:
    return [*filter(None, fold(names.without_roles(names.folder_of(path))).split("/"))]


def _shared_ending(paths: Iterable[str]) -> str:
    shared = os.path.commonprefix([names.name_of(path)[::-1] for path in paths])  # noqa: RUF071
    return match[0] if (match := _ENDING.search(shared[::-1])) else ""
