"""The interface of a layout."""

import abc
from collections.abc import Iterable, Sequence
from typing import ClassVar, NamedTuple

from maskrecords.layouts.entry import Entry, Rejection
from maskrecords.layouts.options import Unlabelled
from maskrecords.layouts.source import Source


class SourceClass(NamedTuple):
    """A class that the source declares, with the source's own id for it."""

    name: str
    source_id: int | None = None


class Layout(abc.ABC):
    """Says which files of a source make a sample, and what its labels mean.

    Attributes:
        name: Its value of `--layout`.
        unlabelled: What becomes of an image without labels, unless `--unlabelled` says.
        classes: The object classes that the source declares, in its order.
        labels: The same for whole-image labels.
        notes: Sentences for the user about what the scan found.
    """

    name: ClassVar[str] = "custom"
    unlabelled: Unlabelled = "empty"
    classes: Sequence[SourceClass] = ()
    labels: Sequence[SourceClass] = ()

    def __init__(self, source: Source) -> None:
        self.source = source
        self.notes: list[str] = []

    @abc.abstractmethod
    def scan(self) -> Iterable[Entry | Rejection]:
        """Yields what the source holds, in any order. Entries with one key are merged."""
