"""Writes one shard: the step in which all decoding happens, one sample at a time."""

from collections.abc import Iterable, Iterator

from maskrecords.building.encoder import Resizable, SampleEncoder
from maskrecords.building.runners import current_sample
from maskrecords.errors import MaskRecordsError, Rejection, SampleError
from maskrecords.records.rejections import StoredRejection
from maskrecords.sources.entry import Entry, UnreadableFileError
from maskrecords.versions.shards import EncodedSample, position_in_shard, write_encoded
from maskrecords.versions.workspace import Workspace


def write_shard(
    workspace: Workspace, encoder: SampleEncoder, split: str, items: Iterable[Resizable | Rejection]
) -> list[str]:
    """Encodes samples into a shard, leaves its receipt and rejections, and returns its name."""
    rejections = []

    def encoded() -> Iterator[EncodedSample]:
        for item in sorted(items, key=lambda item: position_in_shard(item.key)):
            if isinstance(item, Rejection):
                rejections.append(StoredRejection(**item._asdict()))
                continue
            current_sample.announce(item.key)
            try:
                yield encoder.encode(*item)
            except SampleError as error:
                rejections.append(_rejection(encoder, item, error))
            except Exception as error:
                message = f"{item.key}: reading this sample raised {error!r}"
                raise MaskRecordsError(message) from error

    names = write_encoded(workspace, split, encoded())
    current_sample.announce("")
    if rejections:
        workspace.add_rejections(rejections)
    return names


def _rejection(encoder: SampleEncoder, item: Resizable, error: SampleError) -> StoredRejection:
    """It has no fingerprint if the sample must be read again, even if it has not changed."""
    known, fingerprints = None, encoder.fingerprints
    if isinstance(item.item, Entry) and not isinstance(error, UnreadableFileError):
        known = fingerprints.of_failure(fingerprints.of_entry(item.item, item.shapes))
    return StoredRejection(key=item.key, path=error.path, reason=error.reason, fingerprint=known)
