"""What changed between a version of a data set and the one before it."""

import collections
import dataclasses
import sys
from collections.abc import Iterator
from typing import Any

from maskrecords.options import if_set
from maskrecords.records import metadata
from maskrecords.records.columns import SUMMARY_COLUMNS
from maskrecords.records.dataset import StoredDataset
from maskrecords.records.manifest import Manifest, read_manifest
from maskrecords.records.slices import Rows, paired_samples
from maskrecords.text import listed
from maskrecords.versions.stored_shards import StoredShard

_COMPARED = ("is_unknown", "fold", "metadata", *SUMMARY_COLUMNS)
_NAMES = ("classes", "label")


@dataclasses.dataclass(frozen=True)
class History:
    """The differences from an earlier version. The tiles of one image count as one sample.

    The first four lists hold keys. A sample is `changed` if its image, masks, labels or metadata
    differ, and `moved` if it is in another split or fold. `new_names` are classes and labels, and
    `options` holds the earlier and the present value of each option that differs.

    `details` says what happened to each sample that changed or moved. `instances` holds how many
    each class gained, or lost if it is negative, and `labels` the same for whole-image labels.
    """

    earlier: Manifest
    added: list[str]
    removed: list[str]
    changed: list[str]
    moved: list[str]
    new_names: list[str]
    options: dict[str, tuple[Any, Any]]
    details: dict[str, str]
    instances: collections.Counter[str]
    labels: collections.Counter[str]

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
    details, instances, labels = {}, collections.Counter[str](), collections.Counter[str]()
    # Fingerprints would also differ for a file that was only touched, so summaries are compared.
    for key, old, new in paired_samples(then, now, _COMPARED if then and now else _NAMES):
        for sign, rows in ((-1, old), (1, new)):
            for row in rows:
                for name in row["classes"]:
                    instances[name] += sign
                if row["label"] is not None:
                    labels[row["label"]] += sign
        if not old:
            added.append(key)
        elif not new:
            removed.append(key)
        else:
            if events := list(_take_moves(old, new)):
                moved.append(key)
            if old != new:
                changed.append(key)
                events += list(_differences(old, new)) or ["it is stored in another way"]
            if events:
                details[key] = sys.intern("; ".join(events))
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
        details=details,
        instances=instances,
        labels=labels,
    )


def _take_moves(old: Rows, new: Rows) -> Iterator[str]:
    """Takes the split and the fold out of a sample's rows, and says if either differs."""
    for place in ("split", "fold"):
        then, now = (max({row.pop(place) for row in rows}) for rows in (old, new))
        if then != now and None not in (then, now):
            yield f"moved from the {place} {then} to {now}"


def _differences(old: Rows, new: Rows) -> Iterator[str]:
    """Says in what the rows of one sample differ."""

    def differ(*columns: str) -> bool:
        then, now = ([[row[name] for name in columns] for row in rows] for rows in (old, new))
        return then != now

    is_resized = differ("key", "height", "width")
    sizes = ["{original_height}x{original_width}".format_map(rows[0]) for rows in (old, new)]
    if sizes[0] != sizes[1]:
        yield "the image went from {} to {}".format(*sizes)
    elif is_resized:
        yield "it is resized or cut in another way"
    elif differ("checksum"):
        yield "the image's pixels changed"

    then, now = (
        collections.Counter(name for row in rows for name in row["classes"]) for rows in (old, new)
    )
    if then != now:
        names = sorted(name for name in then | now if then[name] != now[name])
        yield "instances of " + listed(f"{n!r} went from {then[n]:,} to {now[n]:,}" for n in names)
    elif not is_resized and differ("mask_checksum", "classes"):
        areas = (sum(sum(row["areas"]) for row in rows) for rows in (old, new))
        yield "the masks changed, from {:,} to {:,} pixels".format(*areas)
    elif not is_resized and differ("crowds", "regions", "box_only"):
        yield "other instances are crowds, regions or boxes"
    if not is_resized and differ("num_ignored"):
        ignored = (sum(row["num_ignored"] for row in rows) for rows in (old, new))
        yield "ignored pixels went from {:,} to {:,}".format(*ignored)

    before, after = old[0], new[0]
    if before["label"] != after["label"]:
        labels = (repr(row["label"]) if row["label"] else "none" for row in (before, after))
        yield "the label went from {} to {}".format(*labels)
    if before["is_unknown"] != after["is_unknown"]:
        yield f"its labels are {'no longer' if after['is_unknown'] else 'now'} known"
    if before["metadata"] != after["metadata"]:
        one, other = metadata.decode(before["metadata"]), metadata.decode(after["metadata"])
        fields = sorted(name for name in one | other if one.get(name) != other.get(name))
        yield f"the metadata changed in {listed(map(repr, fields))}"
