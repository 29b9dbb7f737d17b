"""A data set as a DataFrame with a row for each record, made from the receipts alone."""

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from maskrecords.records import metadata
from maskrecords.records.columns import SCHEMA
from maskrecords.records.index import Index
from maskrecords.records.manifest import Manifest
from maskrecords.samples.slices import SLICE_ENDING

if TYPE_CHECKING:
    import pandas as pd

_FIRST = ("key", "split", "fold", "group", "label", "is_labelled", "height", "width", "instances")
_LAST = ("sample", "filename", "original_height", "original_width")
_STORED = (*(name for name in (*_FIRST, *_LAST) if name in SCHEMA.names), "is_unknown", "classes")


class Headings(NamedTuple):
    """The name of the column of each class, and of each field of the metadata."""

    classes: dict[str, str]
    fields: dict[str, str]

    @classmethod
    def of(cls, classes: Iterable[str], fields: Iterable[str]) -> "Headings":
        """A name that an earlier kind of column has gets a prefix, and no other name changes."""
        wanted = {"class": list(classes), "metadata": list(fields)}
        earlier = {*_FIRST, *_LAST}
        taken = earlier.union(*wanted.values())
        found = []
        for prefix, names in wanted.items():
            headings = {name: name for name in names}
            for name in (name for name in names if name in earlier):
                while headings[name] in taken:
                    headings[name] = f"{prefix}_{headings[name]}"
                taken.add(headings[name])
            earlier.update(names)
            found.append(headings)
        return cls(*found)


def make_table(index: Index, manifest: Manifest) -> "pd.DataFrame":
    import pandas as pd

    headings = Headings.of(manifest.class_names[1:], manifest.metadata)
    records = _read(index)
    order = pc.sort_indices(records["key"])
    classes, records = records["classes"], records.drop_columns("classes").take(order)
    fixed = {
        **dict(zip(records.column_names, records.columns, strict=True)),
        "group": _groups(records),
        "is_labelled": pc.invert(records["is_unknown"]),
        "instances": pc.list_value_length(classes).take(order),
    }
    counts = _count_instances(classes, list(headings.classes), order.to_numpy())
    fields = metadata.read_columns(index, manifest.metadata)
    described = {
        heading: _series(fields[name].take(order), manifest.metadata[name] == "other")
        for name, heading in headings.fields.items()
    }
    frames = [
        pd.DataFrame({name: _series(fixed[name]) for name in _FIRST}),
        pd.DataFrame(counts.T, columns=list(headings.classes.values()), copy=False),
        pd.DataFrame(described | {name: _series(fixed[name]) for name in _LAST}),
    ]
    return pd.concat(frames, axis=1)


def _read(index: Index) -> pa.Table:
    parts = [(shard.split, table) for shard, table in index.parts(*_STORED)]
    parts = parts or [("", SCHEMA.empty_table().select(_STORED))]
    return pa.concat_tables(
        table.append_column("split", pa.repeat(split, len(table))) for split, table in parts
    )


def _groups(records: pa.Table) -> pa.ChunkedArray:
    """The slices of a volume that has no group are a group of their own."""
    is_slice = pc.match_substring_regex(records["key"], f"{SLICE_ENDING}$")
    return pc.coalesce(records["group"], pc.if_else(is_slice, records["sample"], None))


def _count_instances(classes: pa.ChunkedArray, names: list[str], order: np.ndarray) -> np.ndarray:
    """Returns int32 `[classes, records]`, with the records in `order`."""
    counts = np.zeros((len(names), len(classes)), np.int32)
    numbers = pc.index_in(pc.list_flatten(classes), pa.array(names, pa.string())).to_numpy()
    rows = np.repeat(np.argsort(order), pc.list_value_length(classes).to_numpy())
    np.add.at(counts.reshape(-1), numbers.astype(np.int64) * len(classes) + rows, np.int32(1))
    return counts


def _series(column: pa.ChunkedArray, is_json: bool = False) -> "pd.Series":
    """Whole numbers and booleans with gaps get pandas' nullable types, so that they stay exact."""
    import pandas as pd

    if is_json:
        return pd.Series([text and json.loads(text) for text in column.to_pylist()], dtype=object)
    if pa.types.is_integer(column.type):
        column = column.cast(pa.int64())
    nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
    return column.to_pandas(types_mapper=nullable.get if column.null_count else None)
