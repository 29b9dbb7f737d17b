"""A bounded folder of checksummed copies of files in object storage, which processes share.

When room is needed, the copies that were used longest ago are deleted. A process pins the copies
whose paths it has given out, by locking one byte of a lock file for each, so pins cost no file
descriptors and end with the process.
"""

import contextlib
import fcntl
import functools
import hashlib
import logging
import math
import os
import re
import threading
import time
import uuid
from collections.abc import Iterator

from maskrecords import storage
from maskrecords.errors import UsageError

_LOG = logging.getLogger(__name__)

DEFAULT_GB = 20
_LIMIT_VARIABLE = "MASKRECORDS_CACHE_GB"
# Copies that were read this lately are not given up for others that are merely nice to have.
_IN_USE_SECONDS = 600
# The folder may hold someone else's files too.
_OUR_NAMES = re.compile(r"[0-9a-f]{64}\.[\w.]+|transforms-[0-9a-f]{16}/.+")


def folder() -> str:
    """Returns the cache's folder. It may be deleted whenever nothing is reading."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.environ.get("MASKRECORDS_CACHE") or os.path.join(home, "maskrecords")


def limit() -> float:
    """Returns how many bytes the cache may hold."""
    text = os.environ.get(_LIMIT_VARIABLE) or str(DEFAULT_GB)
    with contextlib.suppress(ValueError):
        if float(text) >= 0:
            return float(text) * 1e9
    raise UsageError(f"{_LIMIT_VARIABLE}: expected gigabytes, such as 50 or 0.5, found {text!r}.")


class _Locks:
    """This process's locks on a cache. Byte 0 of the lock file guards the whole folder."""

    def __init__(self, home: str) -> None:
        os.makedirs(home, exist_ok=True)
        path = os.path.join(home, ".maskrecords-cache.lock")
        self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        self._pins: set[str] = set()

    def is_current(self) -> bool:
        """It is not if someone has deleted the cache."""
        return os.fstat(self._descriptor).st_nlink > 0

    def lock(self, operation: int, name: str | None = None) -> None:
        byte = 1 + int(hashlib.sha256(name.encode()).hexdigest()[:15], 16) if name else 0
        fcntl.lockf(self._descriptor, operation, 1, byte)

    def pin(self, name: str) -> None:
        self.lock(fcntl.LOCK_SH, name)
        self._pins.add(name)

    def unpin(self, name: str) -> None:
        self._pins.discard(name)
        self.lock(fcntl.LOCK_UN, name)

    def is_pinned(self, name: str) -> bool:
        if name in self._pins:
            return True
        try:
            self.lock(fcntl.LOCK_EX | fcntl.LOCK_NB, name)
        except (BlockingIOError, PermissionError):
            return True
        self.lock(fcntl.LOCK_UN, name)
        return False


_locks: dict[str, _Locks] = {}
_thread_lock = threading.Lock()


def _forget_locks() -> None:
    """A forked process inherits none of its parent's locks."""
    global _thread_lock
    _thread_lock = threading.Lock()
    _locks.clear()


os.register_at_fork(after_in_child=_forget_locks)


@contextlib.contextmanager
def _locked(home: str) -> Iterator[_Locks]:
    with _thread_lock:
        key = os.path.realpath(home)
        if key not in _locks or not _locks[key].is_current():
            _locks[key] = _Locks(key)
        locks = _locks[key]
        locks.lock(fcntl.LOCK_EX)
        try:
            yield locks
        finally:
            locks.lock(fcntl.LOCK_UN)


def _make_room(home: str, locks: _Locks, size: int, is_needed: bool) -> bool:
    """Deletes copies until `size` more bytes fit. Returns whether they do."""
    ours = [file for file in storage.walk(home) if _OUR_NAMES.fullmatch(file.path)]
    excess = sum(file.size for file in ours) + size - limit()
    in_use_after = math.inf if is_needed else time.time_ns() - _IN_USE_SECONDS * 1e9
    doomed = []
    for file in sorted(ours, key=lambda file: (not _is_draft(file.path), file.stamp)):
        if _is_draft(file.path) and not locks.is_pinned(file.path):
            storage.delete(os.path.join(home, file.path))
            excess -= file.size
        elif excess > 0 and file.stamp < in_use_after and not locks.is_pinned(file.path):
            doomed.append(file.path)
            excess -= file.size
    if excess <= 0 or is_needed:
        for name in doomed:
            storage.delete(os.path.join(home, name))
    return excess <= 0


def _is_draft(name: str) -> bool:
    return name.endswith(storage.DRAFT_SUFFIX)


def _reserve(home: str, locks: _Locks, name: str, size: int) -> str:
    """Returns the name of a new, pinned draft, which already counts with its full size."""
    draft = f"{name}.{uuid.uuid4().hex}{storage.DRAFT_SUFFIX}"
    locks.pin(draft)
    os.makedirs(os.path.dirname(os.path.join(home, draft)), exist_ok=True)
    with open(os.path.join(home, draft), "wb") as file:
        file.truncate(size)
    return draft


def _download(path: str, sha256: str, home: str, draft: str, name: str) -> bool:
    """Fills a draft, and gives it its name if it has the checksum."""
    digest = hashlib.sha256()
    try:
        with storage.open_file(path) as source, open(os.path.join(home, draft), "r+b") as target:
            while block := source.read(8 << 20):
                digest.update(block)
                target.write(block)
            target.truncate()
    except FileNotFoundError:
        return False
    else:
        if is_intact := digest.hexdigest() == sha256:
            with _locked(home):
                os.replace(os.path.join(home, draft), os.path.join(home, name))
        return is_intact
    finally:
        storage.delete(os.path.join(home, draft))
        with _locked(home) as locks:
            locks.unpin(draft)


def fetch(path: str, sha256: str, name: str) -> str | None:
    """Returns the local copy called `name`, or None if `path` is missing or has other content.

    The copy stays until this process ends, even if the cache has to exceed its limit for that.
    """
    assert _OUR_NAMES.fullmatch(name), f"The cache would never delete {name}."
    home = folder()
    local = os.path.join(home, name)
    with _locked(home) as locks:
        locks.pin(name)
    if storage.sha256_of(local) == sha256:
        mark_as_used(local)
        return local
    if not (found := storage.stat(path)):
        return None
    with _locked(home) as locks:
        if not _make_room(home, locks, found.size, is_needed=True) and limit():
            _warn_of_excess(home)
        draft = _reserve(home, locks, name, found.size)
    return local if _download(path, sha256, home, draft, name) else None


@functools.cache
def _warn_of_excess(home: str) -> None:
    _LOG.warning(
        "%s grows past %s=%g, because running programs need all the files in it.",
        *(home, _LIMIT_VARIABLE, limit() / 1e9),
    )


def copy_if_room(path: str, sha256: str, name: str, size: int) -> bool:
    """Copies a file unless another process has or does. Returns False if there is no room.

    Raises:
        OSError: The copy failed, or the file has other content.
    """
    home = folder()
    with _locked(home) as locks:
        alike = [other for other in os.listdir(home) if other.startswith(name)]
        if name in alike or any(map(locks.is_pinned, alike)):
            return True
        if not _make_room(home, locks, size, is_needed=False):
            return False
        draft = _reserve(home, locks, name, size)
    if not _download(path, sha256, home, draft, name):
        raise OSError("it is missing, or not as it was written")
    return True


def mark_as_used(local: str) -> None:
    with contextlib.suppress(OSError):
        os.utime(local)
