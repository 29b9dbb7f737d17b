"""Files on a local disk or in object storage, behind one set of functions.

A path with a scheme (`s3://`, `gs://`) goes to that store's client, which is imported only then.
Any other path goes straight to the operating system. Failures are `OSError`s.
"""

import contextlib
import hashlib
import os
import posixpath
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Sequence
from types import ModuleType
from typing import BinaryIO, Protocol

from maskrecords.storage import clients, lease, local, local_listing, remote, remote_listing
from maskrecords.storage.local import File
from maskrecords.storage.stores.store import NoConditionsError

__all__ = ["File"]

DRAFT_SUFFIX = ".draft"


class ListingPart(Protocol):
    """A share of a folder's listing. It is small, and can be pickled and listed elsewhere."""

    def files(self) -> Iterator[File]:
        """Yields this part's files in any order, with paths relative to the divided folder."""


def configure(beam_args: Sequence[str]) -> None:
    """Hands Beam's options, such as `--s3_endpoint_url`, to this process's object storage."""
    if beam_args:
        clients.configure(beam_args)


def is_remote(path: str) -> bool:
    return "://" in path


def locate(path: str | os.PathLike[str]) -> str:
    """Returns a path that means the same in every process: absolute, with no trailing slash."""
    text = os.fspath(path)
    return text.rstrip("/") if is_remote(text) else os.path.abspath(os.path.expanduser(text))


def join(root: str, path: str) -> str:
    """Returns `path` below `root`, or `path` itself where it is absolute or a URL."""
    if not root or path.startswith("/") or is_remote(path):
        return path
    return f"{root.removesuffix('/')}/{path}"


def _backend(path: str) -> ModuleType:
    return remote if is_remote(path) else local


def _lister(folder: str) -> ModuleType:
    return remote_listing if is_remote(folder) else local_listing


def list_files(folder: str) -> list[File]:
    """Returns every file below a folder, sorted by relative path; none if there is no folder."""
    return sorted(walk(folder))


def walk(folder: str) -> Iterator[File]:
    """Yields the files of `list_files` in any order, without holding them in memory."""
    return _lister(folder).walk(folder)


def divide_listing(folder: str, count: int) -> list[ListingPart]:
    """Returns at most `count` parts, which together yield each file of `walk(folder)` once.

    It takes only a bounded look at the folder. On a disk, every part reads all the names in the
    top folders, so ask for about as many parts as there are workers.
    """
    return _lister(folder).divide_listing(folder, max(count, 1))


def stat(path: str) -> File | None:
    """Returns the file at a path, or None where there is a folder or nothing."""
    return _backend(path).stat(path)


def open_file(path: str) -> contextlib.AbstractContextManager[BinaryIO]:
    return _backend(path).open_file(path)


def read_bytes(path: str) -> bytes:
    return _backend(path).read_bytes(path)


def read_ahead(paths: Iterable[str]) -> None:
    """Has a disk start to fetch files that are about to be read, and does not wait for that."""
    local.read_ahead([path for path in paths if not is_remote(path)])


def sha256_of(path: str) -> str | None:
    """Returns a file's checksum, or None if there is no such file."""
    digest = hashlib.sha256()
    try:
        with open_file(path) as file:
            while block := file.read(4 << 20):
                digest.update(block)
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
        return None
    return digest.hexdigest()


def delete(path: str) -> None:
    """Deletes a file if it is there. A holder of a lease on its folder must still have that."""
    if held := lease.covering(path):
        held.confirm_if_old()
    _backend(path).delete(path)


def sync(path: str) -> None:
    """Waits until a file, or a folder's list of names, would survive a power cut."""
    if not is_remote(path):
        local.sync(path)


@contextlib.contextmanager
def draft(folder: str) -> Iterator[str]:
    """Yields a local path to write to and then `commit` into a folder; it is gone afterwards."""
    home = tempfile.gettempdir() if is_remote(folder) else folder
    os.makedirs(home, exist_ok=True)
    path = os.path.join(home, f".{uuid.uuid4().hex}{DRAFT_SUFFIX}")
    try:
        yield path
    finally:
        local.delete(path)


def commit(draft_path: str, path: str) -> None:
    """Makes a finished draft appear at a path, whole or not at all."""
    _backend(path).commit(draft_path, path)


def write_bytes(path: str, data: bytes, durable: bool = True) -> None:
    """Creates or replaces a file, whole or not at all; if `durable`, even across a power cut."""
    if is_remote(path):
        remote.write_bytes(path, data)
        return
    with draft(posixpath.dirname(path)) as unfinished:
        with open(unfinished, "wb") as file:
            file.write(data)
        if durable:
            local.sync(unfinished)
        commit(unfinished, path)


def write_fenced(path: str, data: bytes) -> None:
    """Like `write_bytes`, for the holder of a folder's lock, in the thread that took the lock.

    A holder that has lost its lease on object storage fails, and replaces nothing of the next.
    """
    if not is_remote(path):
        write_bytes(path, data)
    elif held := lease.covering(path):
        held.write(path, data)
    else:
        raise RuntimeError(f"{path} may be written only by the holder of its folder's lock.")


def create_empty(path: str) -> None:
    """Creates an empty file unless there is one. An existing file is never replaced."""
    if not is_remote(path):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        open(path, "a").close()
    elif not remote.stat(path):
        try:
            remote.write_if(path, b"", None)
        except NoConditionsError:
            remote.write_bytes(path, b"")


def download(path: str, local_path: str) -> None:
    """Copies a file to the local disk without holding it in memory."""
    with open_file(path) as source, open(local_path, "wb") as target:
        shutil.copyfileobj(source, target, 16 << 20)


def copy(source: str, target: str) -> None:
    """Copies a file between any two places. The copy appears complete or not at all."""
    with draft(posixpath.dirname(target)) as unfinished:
        download(source, unfinished)
        sync(unfinished)
        commit(unfinished, target)


def delete_folder(folder: str) -> None:
    """Deletes a folder with all that is in it, if it is there. It follows no link."""
    if is_remote(folder):
        for file in list_files(folder):
            delete(join(folder, file.path))
    elif os.path.exists(folder):
        shutil.rmtree(folder)


def delete_empty_folders(folder: str) -> None:
    """Deletes a local folder and those below it, as far as they hold no file."""
    if not is_remote(folder):
        for path, _, _ in os.walk(folder, topdown=False):
            with contextlib.suppress(OSError):
                os.rmdir(path)


@contextlib.contextmanager
def local_copy(path: str) -> Iterator[str]:
    """Yields a local path with a file's content: the file itself, or a temporary copy."""
    if not is_remote(path):
        yield path
        return
    with draft(path) as temporary:
        download(path, temporary)
        yield temporary
