"""The columns of a receipt, which has a row for each record, and their form as objects."""

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from maskrecords.decoding.pixel_types import PixelKind
from maskrecords.records.stored_samples import StoredRecord, StoredSample
from maskrecords.records.summaries import SKETCH_SIDE, Summary

_INDICES = pa.list_(pa.int32())

SAMPLE_COLUMNS = {
    "sample": pa.string(),
    "filename": pa.string(),
    "fingerprint": pa.string(),
    "group": pa.string(),
    "fold": pa.int32(),
    "metadata": pa.string(),
    "image_metadata": pa.string(),
    "has_labels": pa.bool_(),
    "is_unknown": pa.bool_(),
    "bands": pa.int32(),
    "depth": pa.int32(),
    "has_alpha": pa.bool_(),
    "dtype": pa.string(),
    "no_data": pa.float64(),
    "lost_instances": pa.int32(),
    "tallies": pa.map_(pa.string(), pa.int64()),
    "warnings": pa.list_(pa.string()),
}
"""The fields of a `StoredSample`, whose key is `sample`. Each of its records repeats them."""

PLACE_COLUMNS = {"tile": pa.int32(), "offset": pa.int64(), "length": pa.int64()}
"""A record's number among those of its sample, which follow one another, and its bytes."""

SUMMARY_COLUMNS = {
    "key": pa.string(),
    "height": pa.int32(),
    "width": pa.int32(),
    "original_height": pa.int32(),
    "original_width": pa.int32(),
    "format": pa.string(),
    "label": pa.string(),
    "mean": pa.list_(pa.float32()),
    "variance": pa.list_(pa.float32()),
    "num_pixels": pa.int64(),
    "num_background": pa.int64(),
    "num_ignored": pa.int64(),
    "num_no_data": pa.int64(),
    "checksum": pa.uint32(),
    "mask_checksum": pa.uint32(),
    "sketch": pa.binary(SKETCH_SIDE**2),
    "classes": pa.list_(pa.string()),
    "areas": pa.list_(pa.int64()),
    "crowds": _INDICES,
    "regions": _INDICES,
    "box_only": _INDICES,
    "duplicates": _INDICES,
}
"""The fields of a record's `Summary`."""

SCHEMA = pa.schema(SAMPLE_COLUMNS | PLACE_COLUMNS | SUMMARY_COLUMNS)

_LISTS = ("mean", "variance", "classes", "areas", "crowds", "regions", "box_only", "duplicates")
_VALUES = (
    *("key", "format", "label", "num_pixels", "num_background", "num_ignored"),
    *("num_no_data", "checksum", "mask_checksum"),
)


def to_table(samples: Iterable[StoredSample]) -> pa.Table:
    return pa.Table.from_pylist([row for sample in samples for row in _rows_of(sample)], SCHEMA)


def _rows_of(sample: StoredSample) -> Iterator[dict[str, Any]]:
    shared = {
        "sample": sample.key,
        "filename": sample.filename,
        "fingerprint": sample.fingerprint,
        "group": sample.group,
        "fold": sample.fold,
        "metadata": sample.metadata,
        "image_metadata": sample.image_metadata,
        "has_labels": sample.has_labels,
        "is_unknown": sample.is_unknown,
        **sample.kind._asdict(),
        "lost_instances": sample.lost_instances,
        "tallies": sorted(sample.other_tallies.items()),
        "warnings": sample.warnings,
    }
    for tile, record in enumerate(sample.records):
        summary = record.summary
        yield {
            **shared,
            **{name: getattr(summary, name) for name in (*_VALUES, *_LISTS)},
            "tile": tile,
            "offset": record.offset,
            "length": record.length,
            "height": summary.shape[0],
            "width": summary.shape[1],
            "original_height": summary.original[0],
            "original_width": summary.original[1],
            "sketch": bytes.fromhex(summary.sketch),
        }


def to_samples(table: pa.Table) -> list[StoredSample]:
    """Takes every column of the rows of whole samples."""
    samples: list[list[dict[str, Any]]] = []
    for row in table.to_pylist():
        if row["tile"] == 0:
            samples.append([])
        samples[-1].append(row)
    return [sample_of(rows) for rows in samples]


def sample_of(rows: list[dict[str, Any]]) -> StoredSample:
    first = rows[0]
    return StoredSample(
        key=first["sample"],
        fingerprint=first["fingerprint"],
        kind=PixelKind._make(first[name] for name in PixelKind._fields),
        records=tuple(StoredRecord(row["offset"], row["length"], _summary_of(row)) for row in rows),
        group=first["group"],
        has_labels=first["has_labels"],
        tallies=dict(first["tallies"]),
        warnings=tuple(first["warnings"]),
        is_unknown=first["is_unknown"],
        filename=first["filename"],
        fold=first["fold"],
        metadata=first["metadata"],
        image_metadata=first["image_metadata"],
    ).with_lost_instances(first["lost_instances"])


def _summary_of(row: dict[str, Any]) -> Summary:
    fields: dict[str, Any] = {name: row[name] for name in _VALUES} | {
        name: tuple(row[name]) for name in _LISTS
    }
    return Summary(
        shape=(row["height"], row["width"]),
        original=(row["original_height"], row["original_width"]),
        sketch=row["sketch"].hex(),
        **fields,
    )


def first_tiles(table: pa.Table) -> pa.Table:
    """Returns one row for each sample. A way through NumPy would have PyArrow import pandas."""
    return table.filter(pc.invert(table["tile"].cast(pa.bool_())))
