"""Counts of what a format may be unable to hold, for the notes of an export."""

import dataclasses
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from maskrecords.records.index import Index

_COLUMNS = (
    *("areas", "crowds", "regions", "box_only", "label", "group", "is_unknown"),
    *("height", "width", "original_height", "original_width", "num_pixels", "num_ignored"),
)


@dataclasses.dataclass
class Totals:
    """The first four count instances, and the others count records."""

    instances: int = 0
    crowds: int = 0
    regions: int = 0
    box_only: int = 0
    with_ignored: int = 0
    with_label: int = 0
    with_group: int = 0
    unlabelled: int = 0
    resized: int = 0
    padded: int = 0

    @classmethod
    def of(cls, index: Index) -> Self:
        totals = cls()
        for _, table in index.parts(*_COLUMNS):
            totals._add(table)
        return totals

    def _add(self, table: pa.Table) -> None:
        self.instances += len(pc.list_flatten(table["areas"]))
        self.crowds += len(pc.list_flatten(table["crowds"]))
        self.regions += len(pc.list_flatten(table["regions"]))
        self.box_only += len(pc.list_flatten(table["box_only"]))
        self.with_ignored += int((table["num_ignored"].to_numpy() > 0).sum())
        self.with_label += len(table["label"].drop_null())
        self.with_group += len(table["group"].drop_null())
        self.unlabelled += int(table["is_unknown"].to_numpy().sum())
        height, width, original_height, original_width = (
            table[side].to_numpy().astype(int)
            for side in ("height", "width", "original_height", "original_width")
        )
        self.resized += int(((height != original_height) | (width != original_width)).sum())
        self.padded += int((table["num_pixels"].to_numpy() < height * width).sum())
