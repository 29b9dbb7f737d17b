"""How a source learns which files there are: from storage, or as one part of a large listing."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from maskrecords import storage
from maskrecords.storage.local import File


class TooLargeError(Exception):
    """A folder or a document is too large to be read whole."""

    def __init__(self, location: str, is_document: bool = False) -> None:
        super().__init__(location, is_document)
        self.location = location
        self.is_document = is_document


class IndivisibleError(Exception):
    """Reading a source in parts might not give what reading it whole does. The text says why."""


class UnsuitedError(IndivisibleError):
    """The source seems to have been divided by the wrong names."""


class Excerpt(NamedTuple):
    """What one part sees of a document that speaks of many samples.

    Attributes:
        header: What holds for the whole document.
        records: Those that belong to the part's samples, in the document's order.
    """

    header: Any
    records: Sequence[Any]


class Lister:
    """Shows a source all that is in storage."""

    is_part = False

    def files(self, folder: str) -> list[File]:
        return storage.list_files(folder)

    def stat(self, location: str) -> File | None:
        return storage.stat(location)

    def excerpt(self, document: File) -> Excerpt | None:
        """Returns what to read in place of a document, given by its location, if anything."""
        return None

    def is_cut(self, location: str) -> bool:
        return False
