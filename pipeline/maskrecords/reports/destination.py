"""A folder that a report or an export is written to. Only our own, unchanged files are replaced."""

import contextlib
import hashlib
import json
import os
import posixpath
import tempfile
from collections.abc import Iterator
from typing import BinaryIO

import pydantic

from maskrecords import storage
from maskrecords.errors import UsageError

_Ledger = pydantic.TypeAdapter(dict[str, str])


def _digest_of(path: str) -> str | None:
    if storage.stat(path) is None:
        return None
    digest = hashlib.sha256()
    with storage.open_file(path) as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


class Destination:
    """Collects files in a hidden folder, so that a failed run leaves the visible ones as they were.

    A ledger beside the files holds the SHA-256 of each, which tells a later run what is its own.

    Attributes:
        root: The folder.
        notes: What a user should know about files that were left in place.
    """

    def __init__(self, root: str, owner: str, drafts: str) -> None:
        self.root = root
        self.notes: list[str] = []
        self._drafts = drafts
        self._ledger = storage.join(root, f".maskrecords-{owner}.json")
        self._earlier = self._read_ledger()
        self._digests: dict[str, str] = {}
        self._changed: dict[str, str] = {}
        self._folders = {""}

    def _read_ledger(self) -> dict[str, str]:
        if storage.stat(self._ledger) is None:
            return {}
        try:
            ledger = _Ledger.validate_json(storage.read_bytes(self._ledger))
        except ValueError:
            raise self._refusal(self._ledger) from None
        return {
            path: digest for path, digest in ledger.items() if not {"", ".."} & set(path.split("/"))
        }

    def _refusal(self, path: str) -> UsageError:
        return UsageError(
            f"{path}: expected nothing there, or a file as maskrecords wrote it, found another or "
            f"a changed one. Nothing in {self.root} was touched. Move it, or name a new folder."
        )

    def write(self, path: str, data: bytes) -> None:
        with self.open(path) as file:
            file.write(data)

    @contextlib.contextmanager
    def open(self, path: str) -> Iterator[BinaryIO]:
        """Yields a file that will appear at a relative path."""
        draft = os.path.join(self._drafts, str(len(self._digests)))
        self._digests[path] = ""
        with open(draft, "w+b") as file:
            yield file
            file.seek(0)
            digest = self._digests[path] = hashlib.file_digest(file, "sha256").hexdigest()
        self._check_folder(posixpath.dirname(path))
        target = storage.join(self.root, path)
        found = _digest_of(target)
        is_free = found is None and not os.path.lexists(target)
        if found == digest:
            os.remove(draft)
        elif is_free or (found and found == self._earlier.get(path)):
            self._changed[path] = draft
        else:
            raise self._refusal(target)

    def _check_folder(self, folder: str) -> None:
        while folder not in self._folders:
            self._folders.add(folder)
            path = storage.join(self.root, folder)
            # A link could lead out of the folder.
            if os.path.islink(path) or os.path.isfile(path):
                raise self._refusal(path)
            folder = posixpath.dirname(folder)

    def publish(self) -> None:
        """Moves the new files into place, and deletes those that only an earlier run wrote."""
        for path, draft in self._changed.items():
            target = storage.join(self.root, path)
            if not storage.is_remote(target):
                os.makedirs(os.path.dirname(target), exist_ok=True)
            storage.commit(draft, target)
        for path in sorted(self._earlier.keys() - self._digests.keys()):
            target = storage.join(self.root, path)
            found = _digest_of(target)
            if found == self._earlier[path]:
                storage.delete(target)
                with contextlib.suppress(OSError):
                    os.removedirs(os.path.dirname(target))
            elif found:
                self.notes.append(f"{target} is out of date, but was kept, since it was edited.")
        storage.write_bytes(self._ledger, json.dumps(self._digests).encode())


@contextlib.contextmanager
def writing_to(folder: str | os.PathLike[str], owner: str) -> Iterator[Destination]:
    """Yields a destination, and publishes it if the block succeeds.

    Args:
        folder: It may hold other files, which are left alone.
        owner: Names the ledger, so that a report and several exports can share a folder.
    """
    root = storage.locate(folder)
    if storage.stat(root):
        raise UsageError(f"{root}: expected a folder to write to, found a file. Name another.")
    home = None if storage.is_remote(root) else root
    if home:
        os.makedirs(home, exist_ok=True)
    with tempfile.TemporaryDirectory(storage.DRAFT_SUFFIX, ".", home) as drafts:
        destination = Destination(root, owner, drafts)
        yield destination
        destination.publish()
