"""What changed between a version of a data set and the one before it."""

import dataclasses
from collections.abc import Collection
from typing import Any

from maskrecords import storage
from maskrecords.records.dataset import StoredDataset, read_receipt
from maskrecords.records.manifest import Manifest, Shard, read_manifest
from maskrecords.records.receipts import StoredSample


@dataclasses.dataclass(frozen=True)
class History:
    """The differences from an earlier version. Samples are the source's, so tiles count once.

    Attributes:
        earlier: Its manifest.
        added: The keys that it lacks.
        removed: Those that only it has.
        changed: Those whose image, masks or labels differ.
        moved: Those in another split.
        new_names: The classes and labels that it lacks.
        options: For each option that differs, its value then and now.
    """

    earlier: Manifest
    added: list[str]
    removed: list[str]
    changed: list[str]
    moved: list[str]
    new_names: list[str]
    options: dict[str, tuple[Any, Any]]


def compare_with_previous(dataset: StoredDataset) -> History | None:
    """Returns None where no earlier version is kept. Shards that both have are not looked at."""
    current = dataset.manifest
    versions = [version for version in dataset.versions() if version < current.version]
    if not versions:
        return None
    earlier = read_manifest(dataset.root, versions[-1])
    then = _samples(dataset.root, set(earlier.shards) - set(current.shards))
    now = _samples(dataset.root, set(current.shards) - set(earlier.shards))
    both = sorted(then.keys() & now.keys())
    return History(
        earlier=earlier,
        added=sorted(now.keys() - then.keys()),
        removed=sorted(then.keys() - now.keys()),
        # Summaries and not fingerprints, which also change when a file is merely touched.
        changed=[key for key in both if _summaries(then[key][1]) != _summaries(now[key][1])],
        moved=[key for key in both if then[key][0] != now[key][0]],
        new_names=[
            *(name for name in current.class_names if name not in earlier.class_names),
            *(name for name in current.label_names if name not in earlier.label_names),
        ],
        options={
            name: (earlier.options.get(name), value)
            for name, value in current.options.items()
            if earlier.options.get(name, value) != value
        },
    )


def _samples(root: str, shards: Collection[Shard]) -> dict[str, tuple[str, StoredSample]]:
    return {
        written.key: (shard.split, written)
        for shard in shards
        for written in read_receipt(storage.join(root, shard.receipt)).samples
    }


def _summaries(written: StoredSample) -> list[Any]:
    return [placed.summary for placed in written.records]
