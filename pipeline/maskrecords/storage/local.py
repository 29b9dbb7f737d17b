"""Files on a local disk."""

import contextlib
import fcntl
import os
from collections.abc import Iterator, Sequence
from typing import BinaryIO, NamedTuple

_FIRST_BLOCK, _LARGEST_BLOCK = 1 << 16, 1 << 26
_AHEAD_BYTES = 1 << 20
_ONE_PROBED_OF = 16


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


def read_ahead(paths: Sequence[str]) -> None:
    """Asking for a file costs as much as reading a small one, so a few show whether to ask."""
    if hasattr(os, "RWF_NOWAIT") and not all(map(_is_cached, paths[::_ONE_PROBED_OF])):
        for path in paths:
            # Whoever reads the file later reports what is wrong with it.
            with contextlib.suppress(OSError, ValueError), _opened(path) as descriptor:
                os.posix_fadvise(descriptor, 0, _AHEAD_BYTES, os.POSIX_FADV_WILLNEED)


def _is_cached(path: str) -> bool:
    with contextlib.suppress(OSError, ValueError, NotImplementedError), _opened(path) as descriptor:
        os.preadv(descriptor, [bytearray(1)], 0, os.RWF_NOWAIT)
        return True
    return False


@contextlib.contextmanager
def _opened(path: str) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def commit(draft_path: str, path: str) -> None:
    os.replace(draft_path, path)


def delete(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.remove(path)


def sync(path: str) -> None:
    with _opened(path) as descriptor:
        os.fsync(descriptor)


@contextlib.contextmanager
def locked(path: str, if_busy: Exception) -> Iterator[None]:
    """Locks a file, or raises `if_busy`. The system releases the lock if the process dies."""
    with open(path, "a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise if_busy from None
        yield
