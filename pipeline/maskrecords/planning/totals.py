"""What some records hold in all, added up from their receipts one shard at a time."""

import dataclasses
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from maskrecords.records.arrow import as_numpy, lengths
from maskrecords.records.index import Index
from maskrecords.samples.geometry import Shape

OBJECT_COLUMNS = ("classes", "crowds", "regions")
"""The columns that `count_objects` needs."""

COLUMNS = (
    *OBJECT_COLUMNS,
    *("key", "is_unknown", "height", "width", "format", "label"),
    *("num_pixels", "num_ignored", "box_only"),
)
"""The columns that `Totals.add` needs."""


@dataclasses.dataclass
class Totals:
    """The facts about some records that do not depend on their order.

    Attributes:
        shapes: The number of records of each (height, width).
        formats: The encodings of their images.
        classes: The names of their instances' classes.
        labels: Their whole-image labels, with None if one has no label.
        instances: How many records have each number of instances.
        objects: The same for the instances that are neither crowds nor regions.
        has_non_crowds: Some instance is not a crowd.
        has_ignored: Some pixel is marked as not labelled.
        has_padding: Some image was padded by the build.
        box_only: The number of records that have an instance with no mask.
        first_box_only: The lowest key of those.
    """

    shapes: Counter[Shape] = dataclasses.field(default_factory=Counter)
    formats: set[str] = dataclasses.field(default_factory=set)
    classes: set[str] = dataclasses.field(default_factory=set)
    labels: set[str | None] = dataclasses.field(default_factory=set)
    instances: Counter[int] = dataclasses.field(default_factory=Counter)
    objects: Counter[int] = dataclasses.field(default_factory=Counter)
    has_crowds: bool = False
    has_non_crowds: bool = False
    has_regions: bool = False
    has_ignored: bool = False
    has_padding: bool = False
    box_only: int = 0
    first_box_only: str | None = None

    @property
    def samples(self) -> int:
        return self.shapes.total()

    def add(self, table: pa.Table, *, labelled_only: bool = False) -> None:
        if labelled_only:
            table = table.filter(pc.invert(table["is_unknown"]))
        heights, widths = (as_numpy(table[side]).astype(np.int64) for side in ("height", "width"))
        instances, crowds = lengths(table["classes"]), lengths(table["crowds"])
        self.shapes.update(zip(heights.tolist(), widths.tolist(), strict=True))
        self.formats.update(table["format"].unique().to_pylist())
        self.classes.update(pc.list_flatten(table["classes"]).unique().to_pylist())
        self.labels.update(table["label"].unique().to_pylist())
        self.instances.update(instances.tolist())
        self.objects.update(count_objects(table).tolist())
        self.has_crowds |= bool(crowds.any())
        self.has_non_crowds |= bool((instances > crowds).any())
        self.has_regions |= bool(lengths(table["regions"]).any())
        self.has_ignored |= bool(as_numpy(table["num_ignored"]).any())
        self.has_padding |= bool((as_numpy(table["num_pixels"]) < heights * widths).any())
        if (has_boxes := lengths(table["box_only"]) > 0).any():
            lacking = table["key"].filter(has_boxes).to_pylist()
            self.box_only += len(lacking)
            self.first_box_only = min(self.first_box_only or lacking[0], *lacking)


def add_up(index: Index, *, labelled_only: bool = False) -> Totals:
    """Returns the totals of an index's records, or of those whose labels are known."""
    totals = Totals()
    for _, table in index.parts(*COLUMNS):
        totals.add(table, labelled_only=labelled_only)
    return totals


def count_objects(table: pa.Table) -> np.ndarray:
    """Returns how many instances of each record are neither crowds nor regions."""
    owners, is_object = list_instances(table, "crowds", "regions")
    return np.bincount(owners[is_object], minlength=len(table))


def list_instances(table: pa.Table, *kinds: str) -> tuple[np.ndarray, np.ndarray]:
    """Returns each instance's row, and whether none of the columns `kinds` lists it."""
    counts = lengths(table["classes"])
    firsts, owners = np.cumsum(counts) - counts, np.repeat(np.arange(len(counts)), counts)
    is_other = np.ones(len(owners), bool)
    for listed in (table[kind] for kind in kinds):
        is_other[np.repeat(firsts, lengths(listed)) + as_numpy(pc.list_flatten(listed))] = False
    return owners, is_other
