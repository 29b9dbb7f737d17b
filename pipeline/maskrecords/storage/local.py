"""Files on a local disk."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from stat import S_ISDIR, S_ISREG
from typing import BinaryIO, NamedTuple

_FIRST_BLOCK, _LARGEST_BLOCK = 1 << 16, 1 << 26


class File(NamedTuple):
    """A file as it was when listed.

    Attributes:
        path: With forward slashes; relative to the listed folder, or absolute.
        size: In bytes.
        stamp: Changes when the file does: its modification time, or a hash of its content.
    """

    path: str
    size: int
    stamp: int


def list_files(folder: str) -> Iterator[File]:
    if os.path.isdir(folder):
        status = os.stat(folder)
        yield from _walk(folder, "", frozenset({(status.st_dev, status.st_ino)}))


def _walk(folder: str, prefix: str, ancestors: frozenset[tuple[int, int]]) -> Iterator[File]:
    """Follows symbolic links, except those that lead back to a folder above."""
    for entry in list(os.scandir(folder)):
        try:
            status = entry.stat()
        except OSError:
            # A broken link is listed, so that whoever needs the file reports it by name.
            if entry.is_symlink():
                yield File(prefix + entry.name, 0, 0)
            continue
        if S_ISREG(status.st_mode):
            yield File(prefix + entry.name, status.st_size, status.st_mtime_ns)
        elif S_ISDIR(status.st_mode) and entry.name != "lost+found":
            identity = (status.st_dev, status.st_ino)
            if identity not in ancestors:
                yield from _walk(entry.path, f"{prefix}{entry.name}/", ancestors | {identity})


def stat(path: str) -> File | None:
    if not os.path.isfile(path):
        return None
    status = os.stat(path)
    return File(path, status.st_size, status.st_mtime_ns)


def open_file(path: str) -> BinaryIO:
    return open(path, "rb", buffering=0)


def read_bytes(path: str) -> bytes:
    """Reads without a file object, since making one costs as much as reading a small mask."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        blocks = [os.read(descriptor, _FIRST_BLOCK)]
        while block := os.read(descriptor, min(16 * len(blocks[-1]), _LARGEST_BLOCK)):
            blocks.append(block)
        return b"".join(blocks)
    finally:
        os.close(descriptor)


def commit(draft_path: str, path: str) -> None:
    os.replace(draft_path, path)


def delete(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.remove(path)


def sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def locked(path: str, if_busy: Exception) -> Iterator[None]:
    """Locks a file, or raises `if_busy`. The system releases the lock if the process dies."""
    with open(path, "a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise if_busy from None
        yield
