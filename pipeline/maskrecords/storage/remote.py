"""Files in object storage."""

import contextlib
import errno
import io
from collections.abc import Iterator
from typing import Any, BinaryIO, cast

from maskrecords.errors import MaskRecordsError
from maskrecords.storage import clients
from maskrecords.storage.local import File
from maskrecords.storage.stores.store import NoConditionsError, Page, Store, split_url

_FIRST_BLOCK, _LARGEST_BLOCK = 1 << 16, 1 << 24
_NOT_FOUND, _CONFLICT, _CONDITION_FAILED, _PAST_THE_END, _NOT_IMPLEMENTED = 404, 409, 412, 416, 501


@contextlib.contextmanager
def _accessing(url: str) -> Iterator[Store]:
    """Turns the errors of each store's own library into `OSError`s that name the URL."""
    store = None
    try:
        store = clients.store_for(url)
        yield store
    except (MaskRecordsError, NoConditionsError):
        raise
    except Exception as error:
        if store and store.status_of(error) == _NOT_FOUND:
            raise FileNotFoundError(errno.ENOENT, "No such object or bucket", url) from error
        raise OSError(
            f"{url}: {error}. Check the credentials, the endpoint and the bucket's permissions."
        ) from error


def page(prefix: str, after: str | None, token: str | None, size: int) -> Page:
    with _accessing(prefix) as store:
        return store.page(prefix, after, token, size)


def stat(path: str) -> File | None:
    if split_url(path)[1]:
        with contextlib.suppress(FileNotFoundError), _accessing(path) as store:
            return store.stat(path)[0]
    return None


def read_bytes(path: str) -> bytes:
    with _accessing(path) as store:
        return store.read(path)[0]


def read_tagged(path: str) -> tuple[bytes, str | None]:
    """Returns a file's content and the tag for `write_if`, or `(b"", None)` if there is no file."""
    with contextlib.suppress(FileNotFoundError), _accessing(path) as store:
        return store.read(path)
    return b"", None


def read_range(path: str, offset: int, length: int) -> bytes:
    """Returns `length` bytes from `offset` on, or fewer where the file ends before that."""
    with _accessing(path) as store:
        try:
            return store.read(path, range(offset, offset + length))[0] if length else b""
        except Exception as error:
            if store.status_of(error) == _PAST_THE_END:
                return b""
            raise


class _Reader(io.RawIOBase):
    """Reads one state of an object, in blocks that grow for as long as reading is sequential."""

    def __init__(self, path: str) -> None:
        with _accessing(path) as store:
            self._file, self._tag = store.stat(path)
        self._position = self._block_start = 0
        self._block = memoryview(b"")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._file.size)[whence]
        if position < 0:
            raise OSError(errno.EINVAL, "Cannot seek before the start", self._file.path)
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._file.size:
            return 0
        if not 0 <= self._position - self._block_start < len(self._block):
            self._fetch(len(buffer))
        part = self._block[self._position - self._block_start :][: len(buffer)]
        buffer[: len(part)] = part
        self._position += len(part)
        return len(part)

    def _fetch(self, wanted: int) -> None:
        path, start = self._file.path, self._position
        ahead = 4 * len(self._block) if start == self._block_start + len(self._block) else 0
        length = min(max(wanted, ahead, _FIRST_BLOCK), _LARGEST_BLOCK, self._file.size - start)
        with _accessing(path) as store:
            data, tag = store.read(path, range(start, start + length))
        if len(data) != length or (tag and tag != self._tag):
            raise OSError(f"{path}: the file was replaced while it was being read. Try again.")
        self._block_start, self._block = start, memoryview(data)


def open_file(path: str) -> BinaryIO:
    return cast(BinaryIO, io.BufferedReader(_Reader(path)))


def write_bytes(path: str, data: bytes) -> None:
    with _accessing(path) as store:
        store.write(path, data)


def write_if(path: str, data: bytes, tag: str | None) -> str | None:
    """Writes a file only if it still has the tag, or is still missing if that is None.

    Returns:
        The file's new tag, or None if the store refused. A request whose answer got lost is sent
        again, so the store may also refuse because the first one succeeded.

    Raises:
        NoConditionsError: The store says that it cannot do this. Others just ignore the condition.
    """
    with _accessing(path) as store:
        try:
            return store.write_if(path, data, tag)
        except Exception as error:
            status = store.status_of(error)
            if status in (_CONFLICT, _CONDITION_FAILED) or (tag and status == _NOT_FOUND):
                return None
            if status == _NOT_IMPLEMENTED:
                raise NoConditionsError(path) from error
            raise


def commit(draft_path: str, path: str) -> None:
    """Uploads the draft. The object appears only once the upload is complete."""
    with _accessing(path) as store:
        store.upload(draft_path, path)


def delete(path: str) -> None:
    with contextlib.suppress(FileNotFoundError), _accessing(path) as store:
        store.delete(path)
