"""The classes that a source declares, in an order that does not depend on how it is divided."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from maskrecords.sources.layout import SourceClass
from maskrecords.text import printable

Place = tuple[Any, ...]
"""A key that sorts a class among those of all parts of its source."""


@dataclasses.dataclass(frozen=True)
class Declared:
    """Some classes, with the place of each name. Adding those of two parts sorts them by that."""

    classes: list[SourceClass]
    places: Mapping[str, Place]

    def __iter__(self) -> Iterator[SourceClass]:
        return iter(self.classes)

    def __add__(self, other: "Declared") -> "Declared":
        both = [(part.places[one.name], one) for part in (self, other) for one in part]
        both.sort(key=lambda pair: pair[0])
        places = {one.name: place for place, one in reversed(both)}
        return Declared(distinct(one for _, one in both), places)


def distinct(classes: Iterable[SourceClass]) -> list[SourceClass]:
    """Keeps each name's first place and its first id."""
    ids: dict[str, int | None] = {}
    for name, source_id in classes:
        if ids.get(name) is None and printable(name) == name:
            ids[name] = source_id
    return [SourceClass(*pair) for pair in ids.items()]
