"""Lets only one build or prune at a time write to a data set's folder."""

import contextlib
from collections.abc import Callable, Iterator

from maskrecords import storage
from maskrecords.errors import MaskRecordsError
from maskrecords.records import paths
from maskrecords.storage import lease, local
from maskrecords.versions import output_folder


def _busy(root: str) -> MaskRecordsError:
    return MaskRecordsError(
        f"{root}: another build or prune is writing to this data set. Run this one after it ends."
    )


@contextlib.contextmanager
def locked(root: str) -> Iterator[Callable[[], None]]:
    """Claims and locks a folder, or raises if another writer has it.

    The holder writes the files that make a version with `storage.write_fenced`.

    Yields:
        A function that raises if the lock was lost, to call just before publishing.
    """
    output_folder.claim(root)
    marker = storage.join(root, paths.MARKER)
    if storage.is_remote(root):
        with lease.leased(marker, _busy(root)) as held:
            if held.was_taken_over:
                held.fence_off(storage.join(root, paths.MANIFEST))
            yield held.confirm
        return
    with local.locked(marker, _busy(root)):
        output_folder.delete_drafts(root)
        yield lambda: None
