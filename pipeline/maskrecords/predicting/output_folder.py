"""A folder that runs add files to, in which only our own, unchanged files are replaced.

Unlike a `Destination`, it shows each file at once, and keeps those of earlier runs.
"""

import contextlib
import hashlib
import json
import posixpath
from collections.abc import Iterator
from typing import BinaryIO

import pydantic

from maskrecords import storage
from maskrecords.storage import ownership

_INSTEAD = "write to another place"


class _Written(pydantic.BaseModel, extra="forbid"):
    """The SHA-256 of each file, and the image that each copy was made of."""

    checksums: dict[str, str] = {}
    origins: dict[str, str] = {}


class OutputFolder:
    """A hidden file lists the SHA-256 of each file. Paths start from `root`.

    Attributes:
        kept: The files that were not replaced, because someone else made or changed them.
    """

    def __init__(self, root: str, owner: str) -> None:
        self.root = root
        self.kept: list[str] = []
        self._checksum_file = self.path(f".maskrecords-{owner}.json")
        earlier = self._read_checksums()
        self._earlier, self._earlier_origins = earlier.checksums, earlier.origins
        self._written: dict[str, str] = {}
        self._origins: dict[str, str] = {}

    def _read_checksums(self) -> _Written:
        def read(path: str) -> _Written:
            return _Written.model_validate_json(storage.read_bytes(path))

        return ownership.claim(self._checksum_file, read, _INSTEAD) or _Written()

    def path(self, name: str) -> str:
        return storage.join(self.root, name)

    def claim(self, name: str) -> bool:
        """Returns whether an earlier run's file is there, and raises if another one is."""
        earlier = self._earlier.get(name)
        return bool(
            ownership.claim(self.path(name), lambda p: storage.sha256_of(p) == earlier, _INSTEAD)
        )

    def is_free(self, name: str, data: bytes) -> bool:
        """Whether nothing of anyone else's would be lost if a file got this content."""
        found = storage.sha256_of(self.path(name))
        return found in (None, self._earlier.get(name), hashlib.sha256(data).hexdigest())

    def other_origin(self, name: str, data: bytes, origin: str) -> str | None:
        """Returns the image that a copy was made of, if it is not this one and looks different."""
        earlier = self._earlier_origins.get(name, origin)
        is_same = storage.sha256_of(self.path(name)) in (None, hashlib.sha256(data).hexdigest())
        return None if is_same or earlier == origin else earlier

    def offer(self, name: str, data: bytes, origin: str | None = None) -> list[str]:
        """Writes a file and returns its path, unless someone else's file has to be kept."""
        path, digest = self.path(name), hashlib.sha256(data).hexdigest()
        found = storage.sha256_of(path)
        if found == digest:
            return [path]
        if found not in (None, self._earlier.get(name)):
            self.kept.append(path)
            return []
        storage.write_bytes(path, data, durable=False)
        self._origins |= {name: origin} if origin else {}
        self._written[name] = digest
        return [path]

    @contextlib.contextmanager
    def open(self, name: str) -> Iterator[BinaryIO]:
        """Yields a file that appears if the block succeeds. Raises at once if it could not."""
        self.claim(name)
        with storage.draft(posixpath.dirname(self.path(name))) as draft:
            with open(draft, "wb") as file:
                yield file
            digest = storage.sha256_of(draft) or ""
            self.claim(name)  # A run may take hours, in which someone may have edited it.
            storage.commit(draft, self.path(name))
            self._written[name] = digest

    def save_checksums(self) -> None:
        """Keeps those that another run has added meanwhile."""
        if self._written:
            now = self._read_checksums()
            fields = {
                "checksums": now.checksums | self._written,
                "origins": now.origins | self._origins,
            }
            storage.write_bytes(self._checksum_file, json.dumps(fields).encode())


@contextlib.contextmanager
def adding_to(root: str, owner: str) -> Iterator[OutputFolder]:
    """Yields a folder, and notes what was written to it even if the block fails."""
    folder = OutputFolder(root, owner)
    try:
        yield folder
    finally:
        folder.save_checksums()
