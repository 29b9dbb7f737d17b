"""Gives a part's records and receipts the keys, class names and metadata that the merge has."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pyarrow as pa

from maskrecords import storage
from maskrecords.records import codec, examples, keys, metadata
from maskrecords.records.arrow import as_numpy
from maskrecords.records.columns import SCHEMA
from maskrecords.records.digests import digests
from maskrecords.versions.stored_shards import StoredShard

_HASHED = ("key", "fingerprint", "length", "checksum", "mask_checksum", "label", "classes")


@dataclasses.dataclass(frozen=True)
class Renaming:
    """Makes of a part what a build would make of its source in a folder called `part`.

    Attributes:
        names: The new name of each class or label that gets one.
        field: The metadata field that gets the part's name.
        inner_field: If the part is a merge, the field that has the names of its own parts.
    """

    part: str
    names: Mapping[str, str]
    field: str
    inner_field: str | None

    def record(self, record: bytes) -> bytes:
        example = examples.Parsed(record)
        key, source_id = example[keys.KEY].decode(), int(example[keys.SOURCE_ID])
        if source_id == codec.id_from_key(key):
            source_id = codec.id_from_key(self._key(key))
        return example.serialize_with(
            {
                keys.KEY: [self._key(key).encode()],
                keys.FILENAME: [self._filename(example[keys.FILENAME].decode()).encode()],
                keys.SOURCE_ID: [b"%d" % source_id],
                keys.LABEL: [self._name(example[keys.LABEL].decode()).encode()],
                keys.CLASS: [self._name(name.decode()).encode() for name in example[keys.CLASS]],
            }
        )

    def column(self, name: str, column: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
        """Returns a column of a receipt. The fingerprints and the places are left as they are."""
        if name in ("key", "sample", "group"):
            return _mapped(column, self._key)
        if name == "filename":
            return _mapped(column, self._filename)
        if name == "metadata":
            return _mapped(column.fill_null(""), self._metadata)
        if name == "label" and self.names:
            return _mapped(column, self._name)
        if name == "classes" and self.names:
            lists = column.combine_chunks()
            return pa.ListArray.from_arrays(lists.offsets, _mapped(lists.values, self._name))
        return column

    def _key(self, key: str) -> str:
        return f"{self.part}/{key}"

    def _filename(self, path: str) -> str:
        return path and storage.join(self.part, path)

    def _name(self, name: str) -> str:
        return self.names.get(name, name)

    def _metadata(self, text: str) -> str | None:
        fields = metadata.decode(text)
        name = self._key(fields.pop(self.inner_field)) if self.inner_field else self.part
        return metadata.encode(fields | {self.field: name})


def _mapped(texts: pa.Array | pa.ChunkedArray, function: Callable[[str], str | None]) -> pa.Array:
    """Applies a function once to each distinct text. A null stays null."""
    whole = texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
    coded = whole.dictionary_encode()
    results = pa.array(map(function, coded.dictionary.to_pylist()), pa.string())
    return results.take(coded.indices)


@dataclasses.dataclass(frozen=True)
class RenamedShard:
    """A part's shard, whose receipt reads as that of its copy will, but for the records' places."""

    stored: StoredShard
    renaming: Renaming

    @property
    def split(self) -> str:
        return self.stored.split

    @property
    def records(self) -> int:
        return self.stored.records

    def read(self, columns: Sequence[str] = tuple(SCHEMA.names)) -> pa.Table:
        needed = [*columns, "tile", *_HASHED] if "fingerprint" in columns else columns
        table = self.stored.read(list(dict.fromkeys(needed)))
        renamed = {name: self.renaming.column(name, table[name]) for name in table.column_names}
        if "fingerprint" in columns:
            renamed["fingerprint"] = self._fingerprints(pa.table(renamed))
        return pa.table({name: renamed[name] for name in columns})

    def _fingerprints(self, table: pa.Table) -> pa.Array:
        """Returns, for each record, a hash that changes with any record of its sample."""
        hashed = table.select(_HASHED)
        if "" in table["fingerprint"].to_pylist():
            # A user's own pipeline leaves no fingerprints; the shard's checksum stands in.
            hashed = hashed.append_column("shard", pa.repeat(self.stored.shard.sha256, len(table)))
        starts = np.flatnonzero(as_numpy(table["tile"]) == 0)
        sums = np.add.reduceat(digests(hashed).view("<u8").reshape(-1, 2), starts)
        texts = [f"{high:016x}{low:016x}" for high, low in sums.tolist()]
        return pa.array(np.repeat(texts, np.diff(starts, append=len(table))).tolist(), pa.string())
