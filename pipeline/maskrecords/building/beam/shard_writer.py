"""Writes one shard: the step in which all decoding happens, one sample at a time."""

from collections.abc import Iterable, Iterator

from maskrecords.building.encoder import Resizable, SampleEncoder
from maskrecords.building.runners import current_sample
from maskrecords.errors import Rejection
from maskrecords.records.rejections import StoredRejection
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
            outcome = encoder.attempt(item)
            if isinstance(outcome, StoredRejection):
                rejections.append(outcome)
            else:
                yield outcome

    names = write_encoded(workspace, split, encoded())
    current_sample.announce("")
    if rejections:
        workspace.add_rejections(rejections)
    return names
