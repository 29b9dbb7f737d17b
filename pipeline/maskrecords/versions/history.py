"""What changed between a version of a data set and the one before it."""

import dataclasses
from typing import Any

from maskrecords.options import if_set
from maskrecords.records.columns import SUMMARY_COLUMNS
from maskrecords.records.dataset import StoredDataset
from maskrecords.records.manifest import Manifest, read_manifest
from maskrecords.records.slices import paired_samples
from maskrecords.versions.stored_shards import StoredShard

_COMPARED = ("is_unknown", "fold", "metadata", *SUMMARY_COLUMNS)


@dataclasses.dataclass(frozen=True)
class History:
    """The differences from an earlier version. The tiles of one image count as one sample.

    The first four lists hold keys. A sample is `changed` if its image, masks, labels or metadata
    differ, and `moved` if it is in another split or fold. `new_names` are classes and labels, and
    `options` holds the earlier and the present value of each option that differs.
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
    then, now = (
        [
            StoredShard.published(dataset.root, shard)
            for shard in set(one.shards) - set(other.shards)
        ]
        for one, other in ((earlier, current), (current, earlier))
    )
    added, removed, changed, moved = [], [], [], []
    # Fingerprints would also differ for a file that was only touched, so summaries are compared.
    for key, old, new in paired_samples(then, now, _COMPARED if then and now else ()):
        if not old:
            added.append(key)
        elif not new:
            removed.append(key)
        else:
            folds = {row.pop("fold") for row in (*old, *new)} - {None}
            if len({row.pop("split") for row in (*old, *new)}) > 1 or len(folds) > 1:
                moved.append(key)
            if old != new:
                changed.append(key)
    return History(
        earlier=earlier,
        added=sorted(added),
        removed=sorted(removed),
        changed=sorted(changed),
        moved=sorted(moved),
        new_names=[name for name in current.class_names if name not in earlier.class_names]
        + [name for name in current.label_names if name not in earlier.label_names],
        options={
            name: (earlier.options.get(name), value)
            for name, value in current.options.items()
            if name != "max_rejected" and if_set(earlier.options.get(name)) != if_set(value)
        },
    )
