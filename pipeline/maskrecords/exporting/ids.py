"""The ids of images and of classes, in the formats that need whole numbers."""

import hashlib
import itertools
from collections.abc import Sequence

import numpy as np

from maskrecords.records.index import Index
from maskrecords.records.manifest import ClassEntry
from maskrecords.text import listed


class ImageIds:
    """Gives no id twice."""

    def __init__(self) -> None:
        self._used: set[int] = set()

    def take(self, key: str, wanted: int | None) -> int:
        """Returns the wanted id or, if that is used, a hash of the key that JSON keeps exact."""
        number, digest = wanted, key.encode()
        while number is None or number in self._used:
            digest = hashlib.sha256(digest).digest()
            number = int.from_bytes(digest[:8]) >> 11
        self._used.add(number)
        return number


def find_tiles(index: Index) -> np.ndarray:
    """Returns which records share their image, and so its id, with others."""
    offsets, lengths, tiles = index.arrays("offset", "length", "tile")
    # A choice may leave out the record that follows in the shard.
    has_next = offsets + lengths == np.roll(offsets, -1)
    return (tiles > 0) | (has_next & (np.roll(tiles, -1) > 0))


def class_ids(table: Sequence[ClassEntry], lowest: int | None, notes: list[str]) -> dict[str, int]:
    """Returns the source's id of each class or label, or ours if the source has none.

    If the source's ids start below `lowest`, they are all moved up.
    """
    known = {e.name: e.source_id for e in table if e.source_id is not None}
    if not known:
        return {entry.name: entry.id for entry in table}
    if shift := 0 if lowest is None else max(0, lowest - min(known.values())):
        notes.append(
            f"Class ids are the source's plus {shift}, since this format's start at {lowest}."
        )
    # A renamed class has the id of its former name, which the table keeps. The later one wins.
    owners = {number + shift: name for name, number in known.items()}
    ids = {name: number for number, name in owners.items()}
    if others := [entry.name for entry in table if entry.name not in ids]:
        ids.update(zip(others, itertools.count(max(owners) + 1)))
        notes.append(
            f"New ids went to classes without one of their own: {listed(map(repr, others))}."
        )
    return {entry.name: ids[entry.name] for entry in table}
