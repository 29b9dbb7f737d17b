"""Finds an image by the name that Label Studio gave to its uploaded copy."""

import collections
import functools
import re
from collections.abc import Iterable

from maskrecords.sources import names
from maskrecords.storage.local import File
from maskrecords.text import fold

_PREFIX = re.compile(r"[0-9a-f]{8}(-|__)(?=.)")


def original_name(path: str) -> str:
    """Returns a path's name without the eight hexadecimal digits that were put before it."""
    name = names.name_of(path)
    return name[prefix.end() :] if (prefix := _PREFIX.match(name)) else name


def _as_uploaded(stem: str) -> str:
    """An upload's spaces become underscores, and it loses signs such as brackets."""
    return re.sub(r"[^-\w.]", "", fold(stem).replace(" ", "_"))


class Uploads:
    def __init__(self, images: Iterable[File]) -> None:
        self._images = images

    @functools.cached_property
    def _by_name(self) -> dict[str, list[File]]:
        found = collections.defaultdict(list)
        for file in self._images:
            found[_as_uploaded(names.stem_of(file.path))].append(file)
        return found

    def called(self, path: str) -> list[File]:
        """Returns the images that a copy, or a label file of that copy, may have come from."""
        name = original_name(path)
        is_copy = name != names.name_of(path)
        return self._by_name.get(_as_uploaded(names.stem_of(name)), []) if is_copy else []
