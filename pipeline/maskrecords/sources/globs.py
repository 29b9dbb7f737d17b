"""Globs that match a path, or any folder above it, whatever its case."""

import collections
import fnmatch
import os
import re
from collections.abc import Iterable, Sequence

from maskrecords import storage
from maskrecords.text import fold


def matches(path: str, pattern: Sequence[str]) -> bool:
    """Whether the parts of a glob match a path, or a folder above it."""
    if not pattern or not path:
        return not pattern
    first, _, rest = path.partition("/")
    if pattern[0] == "**":
        return matches(path, pattern[1:]) or matches(rest, pattern)
    return fnmatch.fnmatchcase(fold(first), fold(pattern[0])) and matches(rest, pattern[1:])


class Globs:
    """One with a slash starts from the folder `root`, and one without matches at any depth.

    Each is also looked up as plain text. So a name may hold brackets, and thousands of plain names
    take no longer than one.
    """

    def __init__(self, globs: Iterable[str], root: str) -> None:
        self._names = collections.defaultdict(list)
        self._paths = collections.defaultdict(list)
        self._patterns = []
        for glob in globs:
            text = _below(root, glob).rstrip("/")
            parts = fold(text).removeprefix("./").split("/")
            if "/" in text:
                self._paths[tuple(parts)].append(glob)
            else:
                self._names[parts[0]].append(glob)
            if re.search(r"[*?[]", text):
                self._patterns.append((glob, parts if "/" in text else ["**", *parts]))

    def matching(self, path: str) -> set[str]:
        """Returns the globs, as they were given, that match a path."""
        found = {glob for glob, pattern in self._patterns if matches(path, pattern)}
        parts = tuple(fold(path).split("/"))
        for depth, name in enumerate(parts, 1):
            found.update(self._names.get(name, ()), self._paths.get(parts[:depth], ()))
        return found


def _below(folder: str, glob: str) -> str:
    return f".{glob.removeprefix(folder)}" if glob.startswith(f"{folder}/") else glob


def from_folder(folder: str, glob: str) -> str:
    """Makes a glob start from a folder, if it leads there from the current one or from the top."""
    first, slash, _ = glob.partition("/")
    is_near = os.path.isdir(first) and not os.path.exists(storage.join(folder, first))
    if slash and (is_near or first in ("", "..", "~") or storage.is_remote(glob)):
        location = storage.locate(glob)
        if (inside := _below(folder, location)) != location:
            return inside
    return glob
