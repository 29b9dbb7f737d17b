"""The requests that every kind of object storage answers."""

import calendar
import datetime
from typing import NamedTuple, Protocol

from maskrecords.storage.local import File


class NoConditionsError(OSError):
    """The store says that it has no conditional writes."""


class Page(NamedTuple):
    """Objects by their whole URLs. The listing goes on if there is a token, even after no files."""

    files: list[File]
    token: str | None


class Store(Protocol):
    """A client that threads may share. Its methods raise the errors of the store's own library.

    A tag names one state of an object, and changes with its content. It is "" if the store
    gives none.
    """

    def status_of(self, error: Exception) -> int | None:
        """Returns the HTTP status that one of its errors stands for."""

    def page(self, prefix: str, after: str | None, token: str | None, size: int) -> Page:
        """Lists about `size` objects whose URLs start with `prefix` and sort after `after`."""

    def stat(self, url: str) -> tuple[File, str]:
        """Returns an object's facts and its tag."""

    def read(self, url: str, span: range | None = None) -> tuple[bytes, str]:
        """Returns an object's content, or the bytes in `span`, and its tag."""

    def write(self, url: str, data: bytes) -> None: ...

    def write_if(self, url: str, data: bytes, tag: str | None) -> str:
        """Writes only over the state `tag`, or over nothing if it is None. Returns the new tag."""

    def upload(self, local_path: str, url: str) -> None: ...

    def delete(self, url: str) -> None: ...


def split_url(url: str) -> tuple[str, str]:
    """Returns the bucket and the key. No character of a key has a special meaning."""
    bucket, _, key = url.partition("://")[2].partition("/")
    return bucket, key


def stamp_of(modified: datetime.datetime) -> int:
    """Returns nanoseconds since 1970. Stored fingerprints depend on this very rounding."""
    return round((calendar.timegm(modified.utctimetuple()) + modified.microsecond / 1e6) * 1e9)
