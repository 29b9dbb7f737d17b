"""What changed between a version of a data set and the one before it."""

import dataclasses
from collections.abc import Collection
from typing import Any

from maskrecords import storage
from maskrecords.records.dataset import StoredDataset
from maskrecords.records.manifest import Manifest, Shard, read_manifest
from maskrecords.records.receipts import read_receipt
from maskrecords.records.stored_samples import StoredSample


@dataclasses.dataclass(frozen=True)
class History:
    """The differences from an earlier version. The tiles of one image count as one sample.

    The first four lists hold keys. A sample is `changed` if its image, masks or labels differ, and
    `moved` if it is in another split. `new_names` are classes and labels, and `options` holds the
    earlier and the present value of each option that differs.
    """

    earlier: Manifest
    added: list[str]
    removed: list[str]
    changed: list[str]
    moved: list[str]
    new_names: list[str]
    options: dict[str, tuple[Any, Any]]

    def summary(self) -> dict[str, Any]:
        lists = ("added", "removed", "changed", "moved")
        counts = {name: len(getattr(self, name)) for name in lists}
        options = {name: list(values) for name, values in self.options.items()}
        return {
            "since": self.earlier.version,
            **counts,
            "new_names": self.new_names,
            "options": options,
        }


def compare_with_previous(dataset: StoredDataset) -> History | None:
    """Compares a version with the one before it. Returns None if no earlier one is kept."""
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
        # Fingerprints would also differ for a file that was only touched, so summaries are used.
        changed=[key for key in both if _summaries(then[key][1]) != _summaries(now[key][1])],
        moved=[key for key in both if then[key][0] != now[key][0]],
        new_names=[name for name in current.class_names if name not in earlier.class_names]
        + [name for name in current.label_names if name not in earlier.label_names],
        options={
            name: (earlier.options.get(name), value)
            for name, value in current.options.items()
            if name != "max_rejected"
            and earlier.options.get(name, value if value == [] else None) != value
        },
    )


def _samples(root: str, shards: Collection[Shard]) -> dict[str, tuple[str, StoredSample]]:
    return {
        sample.key: (shard.split, sample)
        for shard in shards
        for sample in read_receipt(storage.join(root, shard.receipt)).samples
    }


def _summaries(sample: StoredSample) -> list[Any]:
    return [sample.is_unknown, *(record.summary for record in sample.records)]
