"""Lets only one build or prune at a time write to a data set's folder."""

import contextlib
import logging
import threading
import time
import uuid
from collections.abc import Callable, Iterator

from maskrecords import storage
from maskrecords.errors import MaskRecordsError
from maskrecords.records import paths
from maskrecords.storage import local
from maskrecords.versions import output_folder

_LOG = logging.getLogger(__name__)

_RENEW_SECONDS = 2.0
_EXPIRY_SECONDS = 12.0
_SETTLE_SECONDS = 0.5


def _busy(root: str) -> MaskRecordsError:
    return MaskRecordsError(
        f"{root}: another build or prune is writing to this data set. Run this one after it ends."
    )


@contextlib.contextmanager
def locked(root: str) -> Iterator[Callable[[], None]]:
    """Claims and locks a folder, or raises if another writer has it.

    Yields:
        A function that raises if the lock was lost, to call just before publishing.
    """
    output_folder.claim(root)
    marker = storage.join(root, paths.MARKER)
    if storage.is_remote(root):
        with _leased(root, marker) as confirm:
            yield confirm
        return
    with local.locked(marker, _busy(root)):
        output_folder.delete_drafts(root)
        yield lambda: None


@contextlib.contextmanager
def _leased(root: str, marker: str) -> Iterator[Callable[[], None]]:
    """Object storage has no lock, so the holder keeps rewriting the marker with its own token.

    Expiry is judged by whether the marker changes, which needs no agreement between clocks.
    """
    if seen := storage.read_bytes(marker):
        _LOG.info("Waiting up to %.0f s to see if another build is alive.", _EXPIRY_SECONDS)
        deadline = time.monotonic() + _EXPIRY_SECONDS
        while time.monotonic() < deadline and (now := storage.read_bytes(marker)):
            if now != seen:
                raise _busy(root)
            time.sleep(_RENEW_SECONDS / 2)

    token = uuid.uuid4().hex.encode()
    released = threading.Event()

    def is_ours() -> bool:
        return storage.read_bytes(marker).startswith(token)

    def confirm() -> None:
        if not is_ours():
            raise _busy(root)

    def renew() -> None:
        while not released.wait(_RENEW_SECONDS):
            with contextlib.suppress(OSError):
                if is_ours():
                    storage.write_bytes(marker, b"%s %d" % (token, time.time_ns()))

    storage.write_bytes(marker, token)
    # If two builds found the marker free, the later write wins, and the loser notices here.
    time.sleep(_SETTLE_SECONDS)
    confirm()
    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield confirm
    finally:
        released.set()
        renewer.join()
        with contextlib.suppress(OSError):
            if is_ours():
                storage.write_bytes(marker, b"")
