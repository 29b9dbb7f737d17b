"""The receipt beside each shard: a Parquet file that says what the shard holds, and where."""

import dataclasses
import functools
import hashlib
import json
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.parquet as pq
import pydantic

from maskrecords import storage
from maskrecords.errors import DamagedFileError
from maskrecords.records.columns import SCHEMA, to_table
from maskrecords.records.stored_samples import StoredSample

_SHARD_KEY = b"maskrecords.shard"
# Readers ask for a receipt several times, and JSON takes long to convert.
_CONVERTED_RECEIPTS = 32


@dataclasses.dataclass(frozen=True)
class Receipt:
    """A shard's split, its size in bytes, its checksum, and a row for each of its records."""

    split: str
    size: int
    sha256: str
    table: pa.Table

    def encode(self) -> bytes:
        shard = json.dumps({"split": self.split, "size": self.size, "sha256": self.sha256})
        file = pa.BufferOutputStream()
        table = self.table.replace_schema_metadata({_SHARD_KEY: shard})
        pq.write_table(table, file, compression="zstd", write_statistics=False)
        return file.getvalue().to_pybytes()


class Format1Receipt(pydantic.BaseModel, frozen=True):
    """A receipt of format 1, which is JSON: a shard's split, size, checksum and samples."""

    split: str
    size: int
    sha256: str
    samples: tuple[StoredSample, ...]


def receipt_name(split: str, data: bytes) -> str:
    """Returns the name of the shard whose receipt is `data`."""
    return f"{split}-{hashlib.sha256(data).hexdigest()[:16]}"


def read_checked(path: str) -> bytes:
    """Returns a receipt's bytes, which are checked against the hash in its name."""
    try:
        data = storage.read_bytes(path)
    except FileNotFoundError:
        raise DamagedFileError(path, "expected a receipt, found no file") from None
    name = path.rpartition("/")[2].rpartition(".")[0]
    if receipt_name(name.rpartition("-")[0], data) != name:
        raise DamagedFileError(path, "expected the receipt as written, found other content")
    return data


def read_receipt(path: str, columns: Sequence[str] | None = None) -> Receipt:
    """Reads some or all columns of a receipt of any format."""
    data = read_checked(path)
    if path.endswith(".json"):
        old = _from_json(data)
        return dataclasses.replace(old, table=old.table.select(columns or SCHEMA.names))
    file = pq.ParquetFile(pa.BufferReader(data))
    table = file.read(columns, use_threads=False).replace_schema_metadata()
    return Receipt(**json.loads(file.metadata.metadata[_SHARD_KEY]), table=table)


@functools.lru_cache(_CONVERTED_RECEIPTS)
def _from_json(data: bytes) -> Receipt:
    old = Format1Receipt.model_validate_json(data)
    return Receipt(old.split, old.size, old.sha256, to_table(old.samples))
