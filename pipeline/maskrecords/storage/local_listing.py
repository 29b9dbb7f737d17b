"""Lists a local folder as a stream, whole or in parts."""

import collections
import dataclasses
import itertools
import os
import zlib
from collections.abc import Iterator
from stat import S_ISDIR, S_ISREG

from maskrecords.storage.local import File

_LOOK_AT_FOLDERS = 128
_LOOK_AT_ENTRIES = 512
_FOLDERS_PER_PART = 8

_Ancestors = frozenset[tuple[int, int]]


@dataclasses.dataclass(frozen=True)
class FolderPart:
    """One of `count` parts of a folder's listing.

    Every part reads the names in the `shared` folders, and takes the entries whose hash is its
    `number`, with all that lies below them. Shared folders are written `a/b/`, and the top one "".
    """

    folder: str
    shared: frozenset[str] = frozenset()
    number: int = 0
    count: int = 1

    def files(self) -> Iterator[File]:
        if os.path.isdir(self.folder):
            status = os.stat(self.folder)
            yield from self._walk(self.folder, "", frozenset({(status.st_dev, status.st_ino)}))

    def _walk(self, folder: str, prefix: str, ancestors: _Ancestors) -> Iterator[File]:
        """Follows symbolic links, except those that lead back to a folder above."""
        is_shared, is_ours = prefix in self.shared, True
        with os.scandir(folder) as entries:
            for entry in entries:
                path = prefix + entry.name
                if is_shared:
                    digest = zlib.crc32(path.encode("utf-8", "surrogateescape"))
                    is_ours = digest % self.count == self.number
                    if not is_ours and f"{path}/" not in self.shared:
                        continue
                try:
                    status = entry.stat()
                except OSError:
                    # A broken link is listed, so that whoever needs the file reports it by name.
                    if is_ours and entry.is_symlink():
                        yield File(path, 0, 0)
                    continue
                if S_ISREG(status.st_mode):
                    if is_ours:
                        yield File(path, status.st_size, status.st_mtime_ns)
                elif S_ISDIR(status.st_mode) and entry.name != "lost+found":
                    identity = (status.st_dev, status.st_ino)
                    if identity not in ancestors:
                        yield from self._walk(entry.path, f"{path}/", ancestors | {identity})


def walk(folder: str) -> Iterator[File]:
    return FolderPart(folder).files()


def divide_listing(folder: str, count: int) -> list[FolderPart]:
    """Shares the top folders, down to those with enough subfolders to give each part its own."""
    if count == 1 or not os.path.isdir(folder):
        return [FolderPart(folder)]
    shared: list[str] = []
    waiting = collections.deque([""])
    while waiting and len(shared) < _LOOK_AT_FOLDERS:
        prefix = waiting.popleft()
        shared.append(prefix)
        names = _first_subfolders(os.path.join(folder, prefix))
        if len(names) < min(_FOLDERS_PER_PART * count, _LOOK_AT_ENTRIES):
            waiting.extend(f"{prefix}{name}/" for name in names)
    return [FolderPart(folder, frozenset(shared), number, count) for number in range(count)]


def last_touched(path: str, but_for: str) -> int:
    """Returns the latest time of a file, or of a folder and its first subfolders, or else 0."""
    paths = {path, *(os.path.join(path, name) for name in _first_subfolders(path))} - {but_for}
    try:
        return max((os.stat(one).st_mtime_ns for one in paths), default=0)
    except OSError:
        return 0


def _first_subfolders(folder: str) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            first = list(itertools.islice(entries, _LOOK_AT_ENTRIES))
    except OSError:
        # The parts meet the same error, unless a listing leaves this folder out.
        return []
    return sorted(entry.name for entry in first if os.path.isdir(entry))
