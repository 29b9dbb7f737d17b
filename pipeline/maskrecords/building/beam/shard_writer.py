"""Writes one shard: the step in which all decoding happens, one sample at a time."""

from collections.abc import Iterable, Iterator

from maskrecords.building.encoder import Resizable, SampleEncoder
from maskrecords.errors import MaskRecordsError, Rejection, SampleError
from maskrecords.records.rejections import Rejections
from maskrecords.sources.entry import Entry, UnreadableFileError
from maskrecords.versions.shards import EncodedSample, position_in_shard, write_encoded
from maskrecords.versions.workspace import Workspace


def write_shard(
    workspace: Workspace, encoder: SampleEncoder, split: str, items: Iterable[Resizable | Rejection]
) -> list[str]:
    """Encodes samples into a shard, leaves its receipt and rejections, and returns its name."""
    rejections: Rejections = {}

    def encoded() -> Iterator[EncodedSample]:
        for item in sorted(items, key=lambda item: position_in_shard(item.key)):
            if isinstance(item, Rejection):
                rejections[item] = None
                continue
            try:
                yield encoder.encode(*item)
            except SampleError as error:
                rejection = Rejection(item.key, error.path, error.reason)
                rejections[rejection] = _failure_fingerprint(encoder, item, error)
            except Exception as error:
                message = f"{item.key}: reading this sample raised {error!r}"
                raise MaskRecordsError(message) from error

    names = write_encoded(workspace, split, encoded())
    if rejections:
        workspace.add_rejections(rejections)
    return names


def _failure_fingerprint(encoder: SampleEncoder, item: Resizable, error: SampleError) -> str | None:
    """Returns None if the sample must be read again next time, even if it has not changed."""
    if isinstance(error, UnreadableFileError) or not isinstance(item.item, Entry):
        return None
    return encoder.fingerprints.of_failure(encoder.fingerprints.of_entry(item.item, item.shapes))
