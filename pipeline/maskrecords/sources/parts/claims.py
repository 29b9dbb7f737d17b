"""Tells from its path alone which bundle a file belongs to, so that any worker can say."""

import bisect
import dataclasses
import hashlib
from collections.abc import Sequence

import numpy as np

from maskrecords.sources import names
from maskrecords.sources.masks.table_files import is_table_name
from maskrecords.sources.matching.uploads import original_name
from maskrecords.sources.parts.naming import Naming

COMMON = 0
"""The bundle of the files that have no name of their own, or that every sample needs."""


def _hash(name: str) -> int:
    data = name.encode(errors="surrogateescape")
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest()) if name else COMMON


def _folder_hash(name: str) -> int:
    return _hash(f"/{name.casefold()}")


def given_names(naming: Naming, pictures: Sequence[str]) -> np.ndarray:
    """Returns the hashes that some pictures, given by paths from the root, add to `Claims`."""
    given = set(filter(None, map(naming.given_by, pictures)))
    folders = set(map(names.parent_name, pictures))
    return np.array([*map(_hash, given), *map(_folder_hash, folders)], np.uint64)


@dataclasses.dataclass(frozen=True)
class Claims:
    """The bundles of a source, each known by the hash of its name.

    Attributes:
        base: The source's root, with a slash at its end.
        known: The hashes of the names that its pictures give and of their folders', sorted.
        parts: How many parts the bundles are shared out among.
    """

    naming: Naming
    base: str
    known: np.ndarray
    parts: int

    def bundle_of(self, location: str) -> int:
        bundle, is_known = self.look_up(location)
        is_for_all = not is_known and (
            is_table_name(location) or names.extension_of(location) in ("yaml", "yml")
        )
        return COMMON if is_for_all else bundle

    def look_up(self, location: str) -> tuple[int, bool]:
        """Returns the bundle of a file or of a reference to one, and whether it has a picture."""
        known, bundle = self.known.data, COMMON
        for name in self.naming.names_of(location.removeprefix(self.base)):
            bundle = _hash(name)
            if (place := bisect.bisect_left(known, bundle)) < len(known) and known[place] == bundle:
                return bundle, True
        return bundle, False

    def look_up_image(self, reference: str) -> tuple[int, bool]:
        """Does the same for an image that a document may name by its uploaded copy."""
        found, original = self.look_up(reference), original_name(reference)
        if found[1] or reference.endswith(f"/{original}") or reference == original:
            return found
        return other if (other := self.look_up(original))[1] else found

    def is_folder(self, name: str) -> bool:
        """Whether some pictures lie in a folder of this name."""
        place = np.searchsorted(self.known, np.uint64(wanted := _folder_hash(name)))
        return wanted in self.known[place : place + 1].tolist()

    def part_of(self, bundle: int) -> int:
        return bundle % self.parts
