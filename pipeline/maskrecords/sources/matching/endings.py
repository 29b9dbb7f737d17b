"""An index of paths by their last parts, since a written path seldom starts where ours does."""

import collections
import functools
from collections.abc import Iterable, Sequence

from maskrecords.sources import names
from maskrecords.text import fold


class PathEndings:
    """Finds paths by how they end, whatever their case, with or without their extension."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._paths = list(paths)
        self._index = functools.cache(self._build_index)

    def ending_with(self, parts: Sequence[str]) -> list[str]:
        """Returns the paths whose last parts are these."""
        return self._index(len(parts)).get(fold("/".join(parts)), [])

    def closest(self, parts: Sequence[str]) -> list[str]:
        """Returns the paths that have the same name, and the most folders above it in common."""
        found = self.ending_with(parts[-1:])
        for depth in range(2, len(parts) + 1):
            if len(found) < 2 or not (closer := self.ending_with(parts[-depth:])):
                break
            found = closer
        return found

    def _build_index(self, depth: int) -> dict[str, list[str]]:
        index = collections.defaultdict(list)
        for path in self._paths:
            if len(parts := fold(path).split("/")) >= depth:
                ending = "/".join(parts[-depth:])
                for spelling in {ending, names.without_extension(ending)}:
                    index[spelling].append(path)
        return index
