"""A folder that a report or an export is written to. Only our own, unchanged files are replaced."""

import contextlib
import json
import os
import posixpath
import tempfile
from collections.abc import Iterator
from typing import BinaryIO

import pydantic

from maskrecords import storage
from maskrecords.storage import ownership
from maskrecords.text import counted

_Checksums = pydantic.TypeAdapter(dict[str, str])


def _read_checksums(path: str) -> dict[str, str]:
    found = _Checksums.validate_json(storage.read_bytes(path))
    return {name: sha256 for name, sha256 in found.items() if not {"", ".."} & {*name.split("/")}}


class Destination:
    """Collects files in a hidden folder, so that a failed run leaves the visible ones as they were.

    A hidden file lists the SHA-256 of each file, so that a later run knows which it may replace.

    `notes` names the files that were kept because someone had edited them. `replacement` says
    what became of an earlier run's files.
    """

    def __init__(self, root: str, owner: str, drafts: str) -> None:
        self.root = root
        self.notes: list[str] = []
        self.replacement: str | None = None
        self._drafts = drafts
        self._checksum_file = storage.join(root, f".maskrecords-{owner}.json")
        self._earlier = ownership.claim(self._checksum_file, _read_checksums) or {}
        self._digests: dict[str, str | None] = {}
        self._changed: dict[str, str] = {}
        self._folders = {""}

    def write(self, path: str, data: bytes) -> None:
        with self.open(path) as file:
            file.write(data)

    @contextlib.contextmanager
    def open(self, path: str) -> Iterator[BinaryIO]:
        """Yields a file that will appear at a relative path."""
        draft = os.path.join(self._drafts, str(len(self._digests)))
        self._digests[path] = None
        with open(draft, "wb") as file:
            yield file
        self._digests[path] = storage.sha256_of(draft)
        self._check_folder(posixpath.dirname(path))
        target = storage.join(self.root, path)
        found = storage.sha256_of(target)
        if found == self._digests[path]:
            os.remove(draft)
        else:
            ownership.claim(target, lambda _: found == self._earlier.get(path))
            self._changed[path] = draft

    def _check_folder(self, folder: str) -> None:
        while folder not in self._folders:
            self._folders.add(folder)
            path = storage.join(self.root, folder)
            # A link could lead out of the folder.
            if os.path.islink(path) or os.path.isfile(path):
                raise ownership.refusal(path)
            folder = posixpath.dirname(folder)

    def publish(self) -> None:
        """Moves the new files into place, and deletes those that only an earlier run wrote."""
        for path, draft in self._changed.items():
            target = storage.join(self.root, path)
            if not storage.is_remote(target):
                os.makedirs(os.path.dirname(target), exist_ok=True)
            storage.commit(draft, target)
        deleted = []
        for path in sorted(self._earlier.keys() - self._digests.keys()):
            target = storage.join(self.root, path)
            found = storage.sha256_of(target)
            if found == self._earlier[path]:
                storage.delete(target)
                deleted.append(path)
                with contextlib.suppress(OSError):
                    os.removedirs(os.path.dirname(target))
            elif found:
                self.notes.append(f"{target} is out of date, but was kept, since it was edited.")
        replaced = [path for path in self._changed if path in self._earlier]
        if deleted or replaced:
            self.replacement = (
                f"This replaced earlier output in {self.root}: {counted(len(replaced), 'file')} "
                f"changed and {len(deleted):,} deleted, such as {(deleted or replaced)[0]}."
            )
        storage.write_bytes(self._checksum_file, json.dumps(self._digests).encode())


@contextlib.contextmanager
def writing_to(folder: str | os.PathLike[str], owner: str) -> Iterator[Destination]:
    """Yields a destination, and publishes it if the block succeeds.

    Each `owner` has its own list of files, so that a report and exports can share a folder.
    """
    root = storage.locate(folder)
    ownership.check_folder(root, "the output")
    home = None if storage.is_remote(root) else root
    if home:
        os.makedirs(home, exist_ok=True)
    with tempfile.TemporaryDirectory(storage.DRAFT_SUFFIX, ".", home) as drafts:
        destination = Destination(root, owner, drafts)
        yield destination
        destination.publish()
