"""Reads single records of shards in object storage, from the cache or else from the store.

A shard that is read is copied to the cache in the background, as far as there is room. No reader
waits for a copy or depends on one, so the cache may delete it at any time.
"""

import contextlib
import logging
import os
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from maskrecords import storage
from maskrecords.errors import DamagedFileError
from maskrecords.records import framing
from maskrecords.records.manifest import Shard
from maskrecords.storage import cache, remote

_LOG = logging.getLogger(__name__)

COPIER_THREAD = "maskrecords-copier"
_REQUESTS_AT_ONCE = 16
_PAUSE_SECONDS = 60

Place = tuple[Shard, int, int]
"""A record's shard, its offset, and its length with the framing."""


def copy_name(sha256: str) -> str:
    return f"{sha256}.tfrecord"


def read(root: str, places: Sequence[Place]) -> list[bytes]:
    """Returns serialized Examples, checked against their checksums."""
    home = cache.folder()
    records = [_read_copy(home, place) for place in places]
    missing = [place for place, record in zip(places, records, strict=True) if record is None]
    if len(missing) > 1:
        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
            fetched = list(pool.map(lambda place: _read_original(root, place), missing))
    else:
        fetched = [_read_original(root, place) for place in missing]
    for shard, _, _ in missing:
        _copier.add(storage.join(root, shard.path), shard)
    rest = iter(fetched)
    return [next(rest) if record is None else record for record in records]


def _read_copy(home: str, place: Place) -> bytes | None:
    shard, offset, length = place
    local = os.path.join(home, copy_name(shard.sha256))
    try:
        with open(local, "rb", buffering=0) as file:
            record = framing.unframe(os.pread(file.fileno(), length, offset))
    except OSError:
        return None
    if record is None:
        with contextlib.suppress(OSError):
            os.remove(local)
    else:
        cache.mark_as_used(local)
    return record


def _read_original(root: str, place: Place) -> bytes:
    shard, offset, length = place
    path = storage.join(root, shard.path)
    try:
        record = framing.unframe(remote.read_range(path, offset, length))
    except FileNotFoundError:
        raise DamagedFileError(path, f"expected {shard.size:,} bytes, found no file") from None
    if record is None:
        raise DamagedFileError(path, f"expected a record at byte {offset}, found a damaged one")
    return record


class _Copier:
    """Copies shards one after the other, in a thread that runs only while some are waiting."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._waiting: dict[str, Shard] = {}
        self._failed: set[str] = set()
        self._paused_until = 0.0
        self._has_been_full = False

    def add(self, path: str, shard: Shard) -> None:
        if path in self._failed or shard.size > cache.limit():
            return
        with self._lock:
            if time.monotonic() < self._paused_until:
                return
            if not self._waiting:
                threading.Thread(target=self._run, name=COPIER_THREAD, daemon=True).start()
            self._waiting[path] = shard

    def _run(self) -> None:
        is_done = False
        while not is_done:
            with self._lock:
                path, shard = next(iter(self._waiting.items()))
            had_room = self._copy(path, shard)
            with self._lock:
                del self._waiting[path]
                if not had_room:
                    self._waiting.clear()
                    self._paused_until = time.monotonic() + _PAUSE_SECONDS
                is_done = not self._waiting

    def _copy(self, path: str, shard: Shard) -> bool:
        try:
            had_room = cache.copy_if_room(path, shard.sha256, copy_name(shard.sha256), shard.size)
        except OSError as error:
            _LOG.warning("%s is not cached, and is read a record at a time: %s", path, error)
            self._failed.add(path)
            return True
        if not had_room and not self._has_been_full:
            self._has_been_full = True
            _LOG.warning(
                "%s is full, so the other shards are read a record at a time. Raise "
                "MASKRECORDS_CACHE_GB to cache them too.",
                cache.folder(),
            )
        return had_room


_copier = _Copier()
os.register_at_fork(after_in_child=_copier.reset)
