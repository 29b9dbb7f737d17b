"""What some shards hold in all, counted from their receipts one at a time."""

import collections
from collections.abc import Iterable, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from maskrecords.decoding.pixel_types import PixelKind
from maskrecords.errors import DataError
from maskrecords.records import metadata
from maskrecords.records.columns import first_tiles
from maskrecords.records.manifest import Split
from maskrecords.records.slices import ShardRows
from maskrecords.records.table import Headings
from maskrecords.samples.geometry import Shape
from maskrecords.sources.selection.classes import FORMER_CLASS
from maskrecords.text import listed
from maskrecords.versions.describing import in_split_order, label_tallies

_Shard = TypeVar("_Shard", bound=ShardRows)

_LISTED_SHAPES = _LISTED_FIELDS = 20
_RECORD_COLUMNS = ("is_unknown", "height", "width", "format", "label", "classes")
_SAMPLE_COLUMNS = (
    *("sample", "has_labels", *PixelKind._fields),
    *("lost_instances", "tallies", "warnings", *metadata.COLUMNS),
)


class Contents(Generic[_Shard]):
    """Counts over shards.

    Attributes:
        samples: The number of samples, of which each may be several tiles or slices.
        without_labels: How many of those the source had no mask, annotation or label for.
        kinds: The number of source images of each kind.
        examples: The key of one image of each kind.
        former_classes: The source's classes that the build renamed or dropped.
    """

    def __init__(self, shards: Sequence[_Shard]) -> None:
        self.samples = self.without_labels = self.lost_instances = self.max_instances = 0
        self.splits: dict[str, Split] = {}
        self.shapes: collections.Counter[Shape] = collections.Counter()
        self.kinds: collections.Counter[PixelKind] = collections.Counter()
        self.examples: dict[PixelKind, str] = {}
        self.tallies: collections.Counter[str] = collections.Counter()
        self.formats: set[str] = set()
        self.classes: set[str] = set()
        self.labels: set[str] = set()
        self.warnings: list[str] = []
        self.shards = shards
        self._field_types = metadata.FieldTypes()
        self._key_hashes: list[np.ndarray] = []
        for shard in shards:
            if len(table := shard.read(["tile", *_RECORD_COLUMNS, *_SAMPLE_COLUMNS])):
                self._add_records(shard.split, table)
                self._add_samples(first_tiles(table))
        self.warnings.sort()
        by_class = [name for name in self.tallies if name.startswith(FORMER_CLASS)]
        self.former_classes = {name.removeprefix(FORMER_CLASS) for name in by_class}
        for name in by_class:
            del self.tallies[name]

    def _add_records(self, split: str, table: pa.Table) -> None:
        instances = pc.list_value_length(table["classes"]).to_pylist()
        known = self.splits.get(split, Split(samples=0, instances=0))
        self.splits[split] = Split(
            samples=known.samples + len(table),
            instances=known.instances + sum(instances),
            unlabelled=known.unlabelled + pc.sum(table["is_unknown"]).as_py(),
        )
        self.max_instances = max(self.max_instances, max(instances))
        self.shapes.update(_rows(table, "height", "width"))
        self.formats.update(table["format"].unique().to_pylist())
        self.classes.update(pc.list_flatten(table["classes"]).unique().to_pylist())
        self.labels.update(filter(None, table["label"].unique().to_pylist()))

    def _add_samples(self, table: pa.Table) -> None:
        keys = table["sample"].to_pylist()
        self.samples += len(keys)
        self._key_hashes.append(np.fromiter(map(hash, keys), np.int64))
        self.without_labels += len(keys) - pc.sum(table["has_labels"]).as_py()
        self.lost_instances += pc.sum(table["lost_instances"]).as_py()
        kinds = list(map(PixelKind._make, _rows(table, *PixelKind._fields)))
        self.kinds.update(kinds)
        self.examples.update(zip(kinds, keys, strict=True))
        for tallies in filter(None, table["tallies"].to_pylist()):
            self.tallies.update(dict(tallies))
        self.warnings += pc.list_flatten(table["warnings"]).to_pylist()
        self._field_types.add(table)

    def check_keys(self) -> None:
        """Raises if two samples have one key."""
        hashes = np.sort(np.concatenate([np.empty(0, np.int64), *self._key_hashes]))
        if not (repeated := set(hashes[1:][hashes[1:] == hashes[:-1]].tolist())):
            return
        tables = (shard.read(["sample", "tile"]) for shard in self.shards)
        rows = (row for table in tables for row in _rows(table, "sample", "tile"))
        counts = collections.Counter(
            key for key, tile in rows if not tile and hash(key) in repeated
        )
        key, count = counts.most_common(1)[0]
        if count > 1:
            raise DataError(
                f"Expected each key once, found {key!r} {count} times. Give each sample a key of "
                "its own, and each run of a pipeline a new plan."
            )

    def manifest_fields(self, skipped: int) -> dict[str, Any]:
        tallies = label_tallies(self.without_labels, skipped) + self.tallies
        tallies["instances removed by resizing"] += self.lost_instances
        shapes = sorted(self.shapes, key=lambda shape: (-self.shapes[shape], shape))
        return {
            "splits": {name: self.splits[name] for name in in_split_order(self.splits)},
            "shapes": shapes[:_LISTED_SHAPES],
            "max_instances": self.max_instances,
            "tallies": dict(sorted((+tallies).items())),
            "image_formats": tuple(sorted(self.formats)),
            "metadata": self._field_types.by_name(),
        }

    def describe_metadata(self, classes: Iterable[str]) -> list[str]:
        """Returns notes on the fields, and on those that the table has under another name."""
        types = self._field_types.by_name()
        fields = listed((f"{name} ({kind})" for name, kind in types.items()), _LISTED_FIELDS)
        renamed = [
            f"In table(), the metadata {name!r} is the column {heading!r}, since its name is taken."
            for name, heading in Headings.of(classes, types).fields.items()
            if heading != name
        ]
        return [f"Metadata: {fields}.", *renamed] if types else []


def _rows(table: pa.Table, *columns: str) -> Iterable[Any]:
    return zip(*(table[name].to_pylist() for name in columns), strict=True)
