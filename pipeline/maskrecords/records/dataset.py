"""Reads a stored data set with NumPy alone."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import pyarrow as pa

from maskrecords import storage
from maskrecords.errors import DamagedFileError, DataError, UsageError
from maskrecords.records import framing, remote_records
from maskrecords.records.index import Index, Row, Rows
from maskrecords.records.manifest import Manifest, Shard, list_versions, read_manifest
from maskrecords.records.receipts import read_receipt
from maskrecords.records.rejections import StoredRejection, read_lines
from maskrecords.records.summaries import Summary
from maskrecords.records.table import make_table
from maskrecords.samples.sample import Sample
from maskrecords.storage import cache

if TYPE_CHECKING:
    import pandas as pd

ALL = "all"
_NOT_AS_WRITTEN = "expected the file as written, found it changed or missing"


def read_record(path: str, offset: int, length: int) -> bytes:
    """Returns one serialized Example of a local shard, checked against its checksums."""
    with open(path, "rb", buffering=0) as file:
        record = framing.unframe(os.pread(file.fileno(), length, offset))
    if record is None:
        raise DamagedFileError(path, f"expected a record at byte {offset}, found a damaged one")
    return record


class StoredDataset:
    """One version of the data set in the folder `root`. Later builds do not disturb it.

    Its `manifest` holds the classes, splits, counts and statistics.
    """

    def __init__(self, root: str, manifest: Manifest) -> None:
        self.root = root
        self.manifest = manifest
        self._indices: dict[str, Index] = {}
        self._local_paths: dict[str, str] = {}

    def versions(self) -> list[int]:
        """Returns the numbers of all versions in the folder, oldest first."""
        return list_versions(self.root, read_manifest(self.root))

    def shards(self, split: str | None = None) -> list[Shard]:
        """Returns the shards of one split, or of all splits."""
        if split is None or split == ALL:
            return list(self.manifest.shards)
        if split not in self.manifest.splits:
            raise UsageError(
                f"{self.root}: expected one of the splits {[*self.manifest.splits, ALL]}, found "
                f"{split!r}. Name one of those, or build again with --splits."
            )
        return [shard for shard in self.manifest.shards if shard.split == split]

    def index(self, split: str | None = None) -> Index:
        """Returns the receipts of one split, or of all splits, as columns. This is not public."""
        if (name := split or ALL) not in self._indices:
            self._indices[name] = Index(self.shards(split), self._read_columns)
        return self._indices[name]

    def rows(self, split: str | None = None) -> Rows:
        """Returns a row for each record, sorted by key. No shard is read."""
        index = self.index(split)
        return Rows.at(index, index.key_order())

    def labelled_rows(self, split: str | None = None) -> Rows:
        """Returns the rows that a model may learn from or be scored on."""
        index = self.index(split)
        order = index.key_order()
        return Rows.at(index, order[~index.arrays("is_unknown")[0][order]])

    def summaries(self, split: str | None = None) -> list[Summary]:
        """Returns the summary of each row."""
        return [row.summary for row in self.rows(split)]

    def table(self, split: str | None = None) -> "pd.DataFrame":
        """Returns each record's key, split, size, instances of each class and metadata, by key."""
        return make_table(self.index(split), self.manifest)

    @contextlib.contextmanager
    def _explaining_a_prune(self) -> Iterator[None]:
        """A file of a version that was pruned is missing, but nothing needs to be repaired."""
        try:
            yield
        except (DamagedFileError, FileNotFoundError):
            if self.manifest.version in self.versions():
                raise
            raise DataError(
                f"{self.root}: version {self.manifest.version} was pruned while it was being read. "
                "Open the data set again, and have `prune --keep` keep the versions in use."
            ) from None

    def _read_columns(self, shard: Shard, names: Sequence[str] | None) -> pa.Table:
        with self._explaining_a_prune():
            return read_receipt(storage.join(self.root, shard.receipt), names).table

    def rejections(self) -> list[StoredRejection]:
        """Returns the inputs that this version leaves out, with their reasons."""
        with self._explaining_a_prune():
            return read_lines(storage.join(self.root, self.manifest.rejections))

    def local_path(self, shard: Shard) -> str:
        """Returns a shard's local path, and checks its size.

        A shard in object storage is downloaded, and stays in the cache until this process ends.
        """
        if shard.name not in self._local_paths:
            with self._explaining_a_prune():
                self._local_paths[shard.name] = self._checked_path(shard)
        return self._local_paths[shard.name]

    def _checked_path(self, shard: Shard) -> str:
        path = storage.join(self.root, shard.path)
        local = self._fetch(path, shard.sha256) if storage.is_remote(path) else path
        found = storage.stat(local)
        if found is None or found.size != shard.size:
            size = f"{found.size:,}" if found else "no file"
            raise DamagedFileError(path, f"expected {shard.size:,} bytes, found {size}")
        return local

    def transform_folder(self) -> str:
        """Returns the folder of the tf.Transform output on this machine."""
        with self._explaining_a_prune():
            return self._checked_transform_folder()

    def _checked_transform_folder(self) -> str:
        folder = storage.join(self.root, self.manifest.transform)
        if storage.is_remote(folder):
            name = self.manifest.transform.replace("/", "-")
            for path, sha256 in self.manifest.transform_files.items():
                self._fetch(storage.join(folder, path), sha256, f"{name}/{path}")
            return os.path.join(cache.folder(), name)
        for path, sha256 in self.manifest.transform_files.items():
            if storage.sha256_of(storage.join(folder, path)) != sha256:
                raise DamagedFileError(storage.join(folder, path), _NOT_AS_WRITTEN)
        return folder

    @staticmethod
    def _fetch(path: str, sha256: str, name: str | None = None) -> str:
        local = cache.fetch(path, sha256, name or remote_records.copy_name(sha256))
        if local is None:
            raise DamagedFileError(path, _NOT_AS_WRITTEN)
        return local

    def record(self, row: Row) -> bytes:
        """Returns a row's serialized `tf.train.Example`."""
        return self.record_at(row.shard, row.offset, row.length)

    def record_at(self, shard: Shard, offset: int, length: int) -> bytes:
        """Returns the record at a place that the index gives. This is not public."""
        with self._explaining_a_prune():
            if storage.is_remote(self.root):
                return remote_records.read(self.root, [(shard, offset, length)])[0]
            return read_record(self.local_path(shard), offset, length)

    def sample(self, row: Row) -> Sample:
        """Returns a row's sample."""
        return row.decode(self.record(row))


def open_dataset(out: str | os.PathLike[str], version: int | None = None) -> StoredDataset:
    """Opens the current version of a data set, or an earlier one, for random access."""
    root = storage.locate(out)
    return StoredDataset(root, read_manifest(root, version))


def read_samples(
    out: str | os.PathLike[str], split: str | None = None, *, version: int | None = None
) -> Iterator[Sample]:
    """Returns the samples of a data set as NumPy arrays, one at a time, in the order of their keys.

    The default is to read every split of the current version.
    """
    dataset = open_dataset(out, version)
    return map(dataset.sample, dataset.rows(split))
