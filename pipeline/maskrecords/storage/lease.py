"""A lock on object storage: a marker file that its holder keeps replacing, by conditional writes.

The marker is empty while the lock is free. Expiry is judged by whether the marker changes, which
needs no agreement between clocks.
"""

import contextlib
import contextvars
import itertools
import logging
import threading
import time
import uuid
from collections.abc import Iterator

from maskrecords.storage import remote
from maskrecords.storage.stores.store import NoConditionsError

_LOG = logging.getLogger(__name__)

RENEW_SECONDS = 2.0
EXPIRY_SECONDS = 12.0
_SETTLE_SECONDS = 0.5
_ATTEMPTS = 5


class Lease:
    """The right to write to a folder, which is lost by stalling for `EXPIRY_SECONDS`.

    Attributes:
        was_taken_over: The last holder did not release it, and may only have stalled.
    """

    def __init__(self, marker: str, if_busy: Exception) -> None:
        self.was_taken_over = False
        self._marker, self._if_busy = marker, if_busy
        self._token = uuid.uuid4().hex.encode()
        self._renewals = itertools.count()
        self._tag: str | None = None
        self._has_conditions = True
        self._confirmed_at = 0.0
        self._lock = threading.Lock()

    def acquire(self) -> None:
        old_tag = self._wait_until_free()
        try:
            self._tag = remote.write_if(self._marker, self._next_mark(), old_tag)
            self._tag = self._tag or self._own_tag()
            # Both of these are false by now, so a store that heeds conditions refuses them.
            self._has_conditions = not any(
                remote.write_if(self._marker, self._next_mark(), tag) is not None
                for tag in (None, old_tag)
            )
        except NoConditionsError:
            self._has_conditions = False
            remote.write_bytes(self._marker, self._next_mark())
        if not self._has_conditions:
            _LOG.warning(
                "%s: this store does not heed conditional writes, so the lock cannot be relied "
                "on. Run one build or prune at a time.",
                self._marker,
            )
            # If two found the marker free, the later write wins, and the loser notices here.
            time.sleep(_SETTLE_SECONDS)
            self._own_tag()

    def _wait_until_free(self) -> str | None:
        """Returns the marker's tag once it is empty or has stopped changing."""
        seen, tag = remote.read_tagged(self._marker)
        if seen:
            _LOG.info("Waiting up to %.0f s to see if another build is alive.", EXPIRY_SECONDS)
        deadline = time.monotonic() + EXPIRY_SECONDS
        while seen and time.monotonic() < deadline:
            time.sleep(RENEW_SECONDS / 4)
            now, tag = remote.read_tagged(self._marker)
            if now and now != seen:
                raise self._if_busy
            seen = now
        self.was_taken_over = bool(seen)
        return tag

    def _next_mark(self) -> bytes:
        return b"%s %d" % (self._token, next(self._renewals))

    def _own_tag(self) -> str | None:
        """Returns the marker's tag, or raises if the marker is no longer ours."""
        mark, tag = remote.read_tagged(self._marker)
        if not mark.startswith(self._token):
            raise self._if_busy
        return tag

    def _replace_marker(self, mark: bytes) -> None:
        with self._lock:
            if not self._has_conditions:
                self._own_tag()
                remote.write_bytes(self._marker, mark)
                return
            for _ in range(_ATTEMPTS):
                if tag := remote.write_if(self._marker, mark, self._tag):
                    self._tag = tag
                    return
                # One of our own writes may have arrived although its answer did not.
                self._tag = self._own_tag()
            raise self._if_busy

    def confirm(self) -> None:
        """Renews the lease, or raises if it was lost."""
        started = time.time()
        self._replace_marker(self._next_mark())
        self._confirmed_at = started

    def confirm_if_old(self) -> None:
        """Like `confirm`, but sends nothing while the lease cannot have expired."""
        # This clock, unlike the monotonic one, runs on while the machine sleeps.
        if not 0 <= time.time() - self._confirmed_at < EXPIRY_SECONDS / 2:
            self.confirm()

    def write(self, path: str, data: bytes) -> None:
        """Writes a file, but never over what a later holder wrote, however long this one stalls.

        The file's tag is read before the lease is confirmed. So whatever a later holder writes
        comes after that, and makes the store refuse this write.
        """
        for _ in range(_ATTEMPTS):
            found, tag = remote.read_tagged(path)
            self.confirm()
            if tag is not None and found == data:
                return
            if not self._has_conditions:
                remote.write_bytes(path, data)
                return
            if remote.write_if(path, data, tag):
                return
        raise self._if_busy

    def fence_off(self, json_path: str) -> None:
        """Changes a JSON file's tag, by a blank line, so that an earlier holder's write fails."""
        for _ in range(_ATTEMPTS):
            found, tag = remote.read_tagged(json_path)
            if tag is None or not self._has_conditions:
                return
            if remote.write_if(json_path, found + b"\n", tag):
                return
        raise self._if_busy

    def renew_until(self, released: threading.Event) -> None:
        # A lost lease ends the renewals, and the holder learns of it at its next `confirm`.
        with contextlib.suppress(type(self._if_busy)):
            while not released.wait(RENEW_SECONDS):
                with contextlib.suppress(OSError):
                    self.confirm()

    def release(self) -> None:
        with contextlib.suppress(OSError, type(self._if_busy)):
            self._replace_marker(b"")


_held: contextvars.ContextVar[tuple[str, Lease] | None] = contextvars.ContextVar(
    "lease", default=None
)


def covering(path: str) -> Lease | None:
    """Returns the lease that this thread holds on a folder above `path`."""
    held = _held.get()
    return held[1] if held and path.startswith(held[0]) else None


@contextlib.contextmanager
def leased(marker: str, if_busy: Exception) -> Iterator[Lease]:
    """Holds the lease on the folder of an existing marker, or raises `if_busy`."""
    lease = Lease(marker, if_busy)
    lease.acquire()
    released = threading.Event()
    renewer = threading.Thread(target=lease.renew_until, args=(released,), daemon=True)
    renewer.start()
    before = _held.set((marker[: marker.rindex("/") + 1], lease))
    try:
        yield lease
    finally:
        _held.reset(before)
        released.set()
        renewer.join()
        lease.release()
