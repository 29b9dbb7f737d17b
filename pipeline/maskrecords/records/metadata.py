"""What a source says of a sample besides its labels. A receipt holds it as JSON objects."""

import collections
import json
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal

import pyarrow as pa
import pyarrow.json

from maskrecords.samples.metadata import cleaned

if TYPE_CHECKING:
    from maskrecords.records.index import Index

FieldType = Literal["bool", "int", "float", "text", "numbers", "other"]
"""The type of a field over a whole data set. `numbers` are lists of numbers, all of one length."""

COLUMNS = ("image_metadata", "metadata")
"""The columns of a receipt that hold it. Where both have a field, the later one holds."""

_ARROW_TYPES = {
    "bool": pa.bool_(),
    "int": pa.int64(),
    "float": pa.float64(),
    "text": pa.string(),
    "numbers": pa.list_(pa.float64()),
    "other": pa.string(),
}
_KINDS = {bool: "bool", int: "int", float: "float", str: "text"}
_as_json = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def encode(metadata: Mapping[str, Any] | None) -> str | None:
    """Returns equal text for equal metadata, and None for none."""
    return _as_json(fields) if metadata and (fields := cleaned(metadata)) else None


def decode(*texts: str | None) -> dict[str, Any]:
    """Takes a sample's values in `COLUMNS`."""
    return {name: value for text in texts if text for name, value in json.loads(text).items()}


def _objects(table: pa.Table) -> Iterator[str]:
    """Yields one JSON object for each row of a receipt. It may have a name twice."""
    for first, second in zip(*(table[name].to_pylist() for name in COLUMNS), strict=True):
        yield f"{first[:-1]},{second[1:]}" if first and second else first or second or "{}"


class FieldTypes:
    """Finds the type of each field from receipts, so that it holds for merged data sets too."""

    def __init__(self) -> None:
        self._kinds: dict[str, set[str | int]] = collections.defaultdict(set)

    def add(self, table: pa.Table) -> None:
        if all(table[name].null_count == len(table) for name in COLUMNS):
            return
        for fields in json.loads(f"[{','.join(set(_objects(table)))}]"):
            for name, value in fields.items():
                self._kinds[name].add(_kind_of(value))

    def by_name(self) -> dict[str, FieldType]:
        return {name: _type_of(self._kinds[name]) for name in sorted(self._kinds)}


def _kind_of(value: Any) -> str | int:
    """Returns a value's own type or, for a list of numbers, its length."""
    kind = type(value)
    if kind is list and value and all(type(part) in (int, float) for part in value):
        return len(value)
    return "text" if kind is int and value.bit_length() > 63 else _KINDS.get(kind, "other")


def _type_of(kinds: set[str | int]) -> FieldType:
    if not kinds <= set(_KINDS.values()):
        return "numbers" if len(kinds) == 1 and "other" not in kinds else "other"
    if kinds <= {"int", "float"}:
        return "float" if "float" in kinds else "int"
    return "bool" if kinds == {"bool"} else "text"


def read_columns(index: "Index", types: Mapping[str, str]) -> pa.Table:
    """Returns a row for each position of an index, with null where a field is missing.

    `types` holds some of the manifest's fields. One of the type `other` is given as JSON.
    """
    if not types:
        return pa.table({"": pa.nulls(len(index))}).select([])
    schema = pa.schema({name: _ARROW_TYPES[kind] for name, kind in types.items()})
    tables = [_columns_of(table, types, schema) for _, table in index.parts(*COLUMNS) if len(table)]
    return pa.concat_tables(tables) if tables else pa.Table.from_batches([], schema)


def _columns_of(table: pa.Table, types: Mapping[str, str], schema: pa.Schema) -> pa.Table:
    """Arrow is much the faster, but takes only values of the column's type, and each name once."""
    objects = list(_objects(table))
    if "other" not in types.values():
        try:
            return _parsed(objects, schema)
        except pa.ArrowInvalid:
            pass
    rewritten = {text: _conformed(json.loads(text), types) for text in set(objects)}
    return _parsed([rewritten[text] for text in objects], schema)


def _conformed(fields: dict[str, Any], types: Mapping[str, str]) -> str:
    wanted = {name: value for name, value in fields.items() if name in types}
    for name, value in wanted.items():
        if types[name] == "other" or (types[name] == "text" and not isinstance(value, str)):
            wanted[name] = _as_json(value)
    return _as_json(wanted)


def _parsed(objects: list[str], schema: pa.Schema) -> pa.Table:
    data = "\n".join(objects).encode()
    return pyarrow.json.read_json(
        pa.BufferReader(data),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
        pyarrow.json.ParseOptions(schema, unexpected_field_behavior="ignore"),
    )
