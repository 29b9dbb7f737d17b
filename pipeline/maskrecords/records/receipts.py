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
from maskrecords.records.columns import SCHEMA, to_samples, to_table
from maskrecords.records.stored_samples import StoredSample

_SHARD_KEY = b"maskrecords.shard"


@dataclasses.dataclass(frozen=True)
class Receipt:
    """A shard's split, its size in bytes, its checksum, and a row for each of its records."""

    split: str
    size: int
    sha256: str
    table: pa.Table
    is_json: bool = False

    @functools.cached_property
    def samples(self) -> list[StoredSample]:
        return to_samples(self.table)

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


def read_receipt(path: str, columns: Sequence[str] | None = None) -> Receipt:
    """Reads some or all columns of a receipt, which is checked against the hash in its name."""
    try:
        data = storage.read_bytes(path)
    except FileNotFoundError:
        raise DamagedFileError(path, "expected a receipt, found no file") from None
    name, _, extension = path.rpartition("/")[2].rpartition(".")
    if receipt_name(name.rpartition("-")[0], data) != name:
        raise DamagedFileError(path, "expected the receipt as written, found other content")
    if extension == "json":
        old = Format1Receipt.model_validate_json(data)
        table = to_table(old.samples)
        return Receipt(old.split, old.size, old.sha256, table.select(columns or SCHEMA.names), True)
    file = pq.ParquetFile(pa.BufferReader(data))
    table = file.read(columns, use_threads=False).replace_schema_metadata()
    return Receipt(**json.loads(file.metadata.metadata[_SHARD_KEY]), table=table)
