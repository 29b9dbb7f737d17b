"""Finds the samples or the groups that a cell of the table of `--metadata` may mean."""

import collections
import re
from collections.abc import Iterable, Iterator, Sequence

from maskrecords import storage
from maskrecords.sources import names
from maskrecords.sources.entry import Entry
from maskrecords.sources.matching.by_reference import key_of_written, plain_path
from maskrecords.sources.source import Source
from maskrecords.sources.splits import split_in
from maskrecords.text import fold


def is_number(name: str) -> bool:
    return name.isascii() and name.isdecimal()


def _unpadded(name: str) -> str:
    return (name.lstrip("0") or "0") if is_number(name) else name


def _last_name(name: str) -> str:
    """Returns the last part of a name that tells it from others: `a` for `a/images/image.png`."""
    parts = reversed(_bare(plain_path(name)).split("/"))
    return next((part for part in parts if part not in names.IMAGE_WORDS), "")


def stem_of(name: str) -> str:
    """Returns what all the ways to write a name have in common."""
    return _unpadded(name if is_number(name) else _last_name(name))


class Numbers:
    """Finds names of digits whatever their leading zeros, which spreadsheets drop.

    It takes each name with what it stands for.
    """

    def __init__(self, named: Iterable[tuple[str, str]]) -> None:
        self._meant: dict[str, set[str]] = collections.defaultdict(set)
        written = set()
        for name, meant in named:
            if is_number(name):
                self._meant[_unpadded(name)].add(meant)
                written.add(name)
        width = min(map(len, written), default=0)
        self.are_padded_alike = all(name == _unpadded(name).zfill(width) for name in written)

    def find(self, name: str) -> set[str]:
        return self._meant.get(_unpadded(name), set())


class Samples:
    """Finds samples by their keys and their images' paths, with or without the extension.

    With `by_id`, a number may also be the id that the source gives an image.
    """

    def __init__(self, source: Source, entries: Sequence[Entry], by_id: bool = False) -> None:
        self._source, self._split = source, split_in(names.name_of(source.root))
        self._paths = {_bare(entry.images[0].path) for entry in entries}
        self._spellings: dict[str, set[str]] = collections.defaultdict(set)
        self._whole: dict[str, set[str]] = collections.defaultdict(set)
        self._endings: dict[str, set[str]] = collections.defaultdict(set)
        for entry in entries:
            for name in (entry.key, entry.images[0].path):
                self._spellings[name].add(entry.key)
                self._whole[_bare(name)].add(entry.key)
            for name in (entry.key, storage.join(source.root, entry.images[0].path)):
                for ending in _endings(_bare(name)):
                    self._endings[ending].add(entry.key)
        last = [(_last_name(name), key) for name, keys in self._spellings.items() for key in keys]
        ids = [(str(e.source_id), e.key) for e in entries if by_id and e.source_id is not None]
        self._numbers, self._ids = Numbers(last), Numbers(ids)
        self.stems = {"", *(_unpadded(name) for name, _ in (*last, *ids))}

    def find(self, cell: str) -> tuple[set[str], bool]:
        """Returns the keys that a cell may mean, and whether it is a whole key or path."""
        keys, is_whole = self._find_written(self._source.relative(plain_path(cell)))
        if not keys and (keys := self._numbers.find(cell)):
            is_whole = all(map(is_number, keys))
        others = self._ids.find(cell) - keys
        return keys | others, is_whole and not others

    def may_be_another(self, cell: str) -> bool:
        """Whether a number that is no sample's name here may be that of a sample elsewhere."""
        is_exact = cell in self._whole or cell in self._endings
        return is_number(cell) and not is_exact and not self._numbers.are_padded_alike

    def _find_written(self, name: str) -> tuple[set[str], bool]:
        """A path may also start from another folder than SRC, or be one on another machine."""
        bare = _bare(name)
        if keys := self._spellings.get(name) or self._whole.get(bare):
            return keys, True
        if keys := self._endings.get(bare):
            return keys, False
        path = next((one for one in _endings(bare) if one in self._paths), None)
        if path is None or not re.match(r"/|\w+:/", name):
            return set(), False
        # `/data/test/a.png` is not the `a.png` of a source called `train`.
        split = split_in(names.parent_name(bare.removesuffix(path)))
        return self._whole[path] if split in (None, self._split) else set(), True


def _bare(name: str) -> str:
    return fold(key_of_written(name))


def _endings(path: str) -> Iterator[str]:
    """Yields what is left of a path as one folder after the other is taken from its start."""
    while path := path.partition("/")[2]:
        yield path
