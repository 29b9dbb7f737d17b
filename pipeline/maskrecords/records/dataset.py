"""Reads a stored data set with NumPy alone."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import pyarrow as pa

from maskrecords import storage
from maskrecords.errors import DamagedFileError, DataError
from maskrecords.records import framing, remote_records
from maskrecords.records.choosing.choice import ALL as ALL
from maskrecords.records.choosing.choice import Choice, Classes, Keys, Splits, split_names
from maskrecords.records.choosing.views import View, make_view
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

    Its `manifest` holds the classes, splits, counts and statistics. If keys, classes or a fold were
    chosen, the manifest and every method show the chosen data, but `record` gives what is stored.
    """

    def __init__(self, root: str, manifest: Manifest, choice: Choice | None = None) -> None:
        self.root = root
        self.manifest = self._stored_manifest = manifest
        self.view = View()
        self._indices: dict[tuple[str, ...], Index] = {}
        self._local_paths: dict[str, str] = {}
        if choice and choice != Choice():
            self.manifest, self.view = make_view(root, manifest, self._read_stored, choice)

    def whole(self) -> "StoredDataset":
        """Returns all samples in their stored splits, with the same classes. This is not public."""
        choice = Choice(classes=self.view.choice.classes)
        is_whole = choice == self.view.choice
        return self if is_whole else StoredDataset(self.root, self._stored_manifest, choice)

    def versions(self) -> list[int]:
        """Returns the numbers of all versions in the folder, oldest first."""
        return list_versions(self.root, read_manifest(self.root))

    def shards(self, split: Splits = None) -> list[Shard]:
        """Returns the shards of some splits, or of all."""
        names = split_names(self.root, split, self.manifest.splits)
        return [shard for shard in self.manifest.shards if shard.split in names]

    def index(self, split: Splits = None) -> Index:
        """Returns the receipts of some splits, or of all, as columns. This is not public."""
        if (names := split_names(self.root, split, self.manifest.splits)) not in self._indices:
            self._indices[names] = Index(self.shards(split), self._read_columns)
        return self._indices[names]

    def rows(self, split: Splits = None) -> Rows:
        """Returns a row for each record, sorted by key. No shard is read."""
        index = self.index(split)
        return Rows.at(index, index.key_order())

    def labelled_rows(self, split: Splits = None) -> Rows:
        """Returns the rows that a model may learn from or be scored on."""
        index = self.index(split)
        order = index.key_order()
        return Rows.at(index, order[~index.arrays("is_unknown")[0][order]])

    def summaries(self, split: Splits = None) -> list[Summary]:
        """Returns the summary of each row."""
        return [row.summary for row in self.rows(split)]

    def table(self, split: Splits = None) -> "pd.DataFrame":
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
        return self.view.columns(self._read_stored, shard, names)

    def _read_stored(self, shard: Shard, names: Sequence[str] | None) -> pa.Table:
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
        return self.view.sample(row.decode(self.record(row)))


def open_dataset(
    out: str | os.PathLike[str],
    version: int | None = None,
    *,
    keys: Keys = None,
    classes: Classes = None,
    fold: int | None = None,
) -> StoredDataset:
    """Opens a data set, or a choice of it, for random access.

    Args:
        out: The data set's folder.
        version: The current version unless an earlier one is named.
        keys: Read only these records, or all tiles and slices of these samples.
        classes: The names of the classes to keep, or a dict that gives each a new name. Ids count
            from 1 in this order, and other classes become background.
        fold: Read this fold as the split `eval`, and the other folds as `train`.
    """
    root = storage.locate(out)
    return StoredDataset(root, read_manifest(root, version), Choice.parse(keys, classes, fold))


def read_samples(
    out: str | os.PathLike[str],
    split: Splits = None,
    *,
    version: int | None = None,
    keys: Keys = None,
    classes: Classes = None,
    fold: int | None = None,
) -> Iterator[Sample]:
    """Returns the samples of a data set as NumPy arrays, one at a time, in the order of their keys.

    The default is to read every split of the current version. See `open_dataset` for the choices.
    """
    dataset = open_dataset(out, version, keys=keys, classes=classes, fold=fold)
    return map(dataset.sample, dataset.rows(split))
