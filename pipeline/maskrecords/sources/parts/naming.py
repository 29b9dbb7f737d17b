"""The names that the files of one sample have in common, whatever the rule that pairs them."""

import abc
import dataclasses
from collections.abc import Iterator, Sequence
from typing import ClassVar

from maskrecords.sources import names
from maskrecords.text import fold

_ROLE_WORDS = frozenset().union(
    names.MASK_WORDS, names.IMAGE_WORDS, names.FILLER_WORDS, names.SPLIT_WORDS, ("sat", "rgb")
)


class Naming(abc.ABC):
    """Derives names from paths. Files that share a name are a bundle, and are read together.

    A file takes the shortest of its `names_of` that some picture has `given`, or else the last.
    A naming does not suit a source in which, on average, over `most_per_name` pictures give each.
    """

    most_per_name: ClassVar[int] = 10_000

    def suits(self, pictures: Sequence[str]) -> bool:
        """Judges by some of a source's pictures whether the naming is worth a try."""
        given = list(filter(None, map(self.given_by, pictures)))
        return not pictures or 0 < len(given) <= self.most_per_name * len(set(given))

    @abc.abstractmethod
    def given_by(self, picture: str) -> str | None:
        """Returns the name that a picture gives to its bundle, if it gives one."""

    @abc.abstractmethod
    def names_of(self, path: str) -> Iterator[str]:
        """Yields the names that a file or a reference to one may belong to, shortest first."""


@dataclasses.dataclass(frozen=True)
class _ByStem(Naming):
    """A name is a stem's words, without those for roles.

    Labels have their image's name, or a longer one that starts with it. So `a_1.jpg`,
    `mask_a_1.png` and `A_1_gt_left.png` are one bundle, in whichever folders they lie.
    """

    def given_by(self, picture: str) -> str:
        return "".join(_words(names.stem_of(picture)))

    def names_of(self, path: str) -> Iterator[str]:
        # A reference may lack its extension, so what follows its last dot may be part of its name.
        name, start = names.name_of(path), ""
        for word in _words(name):
            yield (start := start + word)
        yield self.given_by(name)


def _words(name: str) -> Iterator[str]:
    for word in names.words(name if name.isascii() else fold(name)):
        if word not in _ROLE_WORDS:
            yield f"{word.lstrip('0')}." if word.isdigit() else word


BY_STEM = _ByStem()
