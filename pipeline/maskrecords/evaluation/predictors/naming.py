"""Finds the sample that a prediction is named after."""

import collections
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping

from maskrecords.errors import DataError
from maskrecords.evaluation.predictors.predictor import Scope
from maskrecords.records.index import Index
from maskrecords.samples.regions import image_of_region
from maskrecords.samples.slices import volume_of
from maskrecords.sources import names
from maskrecords.text import fold, listed

_TILE = re.compile(r"@\d+_\d+\Z")
_WORDS_AT_END = re.compile(r"([-_. ][A-Za-z][A-Za-z0-9]*)+\Z")
_WORD_AT_START = re.compile(r"[A-Za-z]+[-_. ]")
_PREDICTION_WORDS = names.vocabulary(
    "pred preds prediction predictions predicted mask masks seg segmentation label labels"
)


def whole_images(index: Index) -> dict[str, str]:
    """Returns the key of the image or slice that each record shows all or a tile of."""
    table = index.table("key", "sample").to_pydict()
    return {
        key: key if key == image_of_region(sample) else _TILE.sub("", key)
        for key, sample in zip(*table.values(), strict=True)
    }


def _with_volumes(wholes: Mapping[str, str]) -> set[str]:
    return {*wholes, *wholes.values(), *filter(None, map(volume_of, wholes))}


class Namer:
    """Matches paths with the keys of records, or of the images and volumes that they are cut from.

    Attributes:
        wholes: `whole_images` of the labelled records in scope.
        wanted: All keys that stand for any of those records.
    """

    def __init__(self, origin: str, scope: Scope) -> None:
        self._origin, self._notes, index = origin, scope.notes, scope.dataset.index(scope.split)
        chosen = whole_images(index)
        pairs = zip(chosen.items(), index.arrays("is_unknown")[0], strict=True)
        self.wholes = dict(pair for pair, is_unknown in pairs if not is_unknown)
        self.wanted = _with_volumes(self.wholes)
        self._chosen = _with_volumes(chosen)
        self._keys = _with_volumes(whole_images(scope.stored.index()))
        ending, self._by_name = _shared_ending(self._keys), collections.defaultdict(list)
        for key in sorted(self._keys):
            for spelling in {key, key.removesuffix(ending)}:
                self._by_name[fold(names.name_of(spelling))].append(key)

    def keys_of(self, stems: Collection[str]) -> dict[str, str]:
        """Returns the key of each path that names a sample of any split. Paths have no extension.

        A name may have words before or after its key's, as `_pred`, and may lack those that all
        keys end in, as `_leftImg8bit`. If no name fits, a file's folder may have its sample's.
        """
        kinds: dict[str, dict[str, str]] = collections.defaultdict(dict)
        for stem in stems:
            for pattern, name in _spellings(names.name_of(stem)):
                if fold(name) in self._by_name:
                    kinds[pattern][stem] = names.below(names.folder_of(stem), name)
                    break
        folders = {stem: names.without_roles(names.folder_of(stem)) for stem in stems}
        spellings = kinds[self._choose_kind(kinds)] if kinds else folders
        rivals = {stem: self._best(spelling) for stem, spelling in spellings.items()}
        return self._settle({stem: keys for stem, keys in rivals.items() if keys})

    def _choose_kind(self, kinds: Mapping[str, Collection[str]]) -> str:
        """A tool may save several files for an image, or save them beside the images."""
        most = max(map(len, kinds.values()))
        common = [pattern for pattern, stems in kinds.items() if 2 * len(stems) > most]
        named = [pattern for pattern in common if names.says(pattern, _PREDICTION_WORDS)]
        if common[1:] and len(named) != 1:
            raise DataError(
                f"{self._origin}: expected one prediction for each sample, found names of several "
                f"kinds: {listed(min(kinds[pattern]) for pattern in common)}. Choose one with "
                f"--files, as in --files '{max(named or common, key=len)}.*'."
            )
        return (named or common)[0]

    def _best(self, spelling: str) -> list[str]:
        """The more folders agree, the better, and those that hold the predictions count too."""
        if spelling in self._keys:
            return [spelling]
        name = names.name_of(spelling)
        theirs = _folders(f"{names.without_extension(self._origin)}/{spelling}")
        ranks = {
            key: (names.name_of(key).startswith(name), names.shared_start(_folders(key), theirs))
            for key in self._by_name.get(fold(name), ())
        }
        highest = max(ranks.values(), default=None)
        return [key for key, rank in ranks.items() if rank == highest]

    def _settle(self, rivals: Mapping[str, list[str]]) -> dict[str, str]:
        """Where a name fits several keys, one folder of keys has to fit all the names."""
        found = {stem: keys[0] for stem, keys in rivals.items() if not keys[1:]}
        tied = {stem: keys for stem, keys in rivals.items() if keys[1:]}
        if self.wanted.isdisjoint(key for keys in tied.values() for key in keys):
            return found | {stem: keys[0] for stem, keys in tied.items()}
        folders = set.intersection(*({*map(names.folder_of, keys)} for keys in rivals.values()))
        stem, keys = next(iter(tied.items()))
        if len(folders) > 1:
            folders -= {names.folder_of(key) for key in self._keys - self._chosen}
            if len(folders) == 1:
                self._notes.warn(
                    f"{self._origin}: {stem!r} may be any of {listed(keys)}. Such names are taken "
                    f"as those in {min(folders)!r}, which is what is scored."
                )
        if len(folders) != 1:
            raise DataError(
                f"{self._origin}: expected {stem!r} to name one sample, found {listed(keys)}. Name "
                "each prediction after its sample's whole key, with the key's folders."
            )
        return found | {
            stem: next(key for key in keys if names.folder_of(key) in folders)
            for stem, keys in tied.items()
        }


def _spellings(name: str) -> Iterator[tuple[str, str]]:
    """Yields a glob for what is added to a sample's name, and that name, the longest first."""
    yield "*", name
    for cut in range(len(name) - 1, 0, -1):
        if _WORDS_AT_END.fullmatch(name, cut):
            yield f"*{name[cut:]}", name[:cut]
    if start := _WORD_AT_START.match(name):
        yield f"{start[0]}*", name[start.end() :]


def _folders(path: str) -> list[str]:
    """Returns the folders of a path, the innermost first."""
    return [*filter(None, fold(names.without_roles(names.folder_of(path))).split("/"))][::-1]


def _shared_ending(paths: Iterable[str]) -> str:
    shared = os.path.commonprefix([names.name_of(path)[::-1] for path in paths])  # noqa: RUF071
    return match[0] if (match := _WORDS_AT_END.search(shared[::-1])) else ""
