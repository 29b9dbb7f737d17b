"""A shard as a build sees it: where its files are, and the samples that it holds."""

import contextlib
import dataclasses
import itertools
from collections.abc import Sequence
from typing import NamedTuple, Self

import pyarrow as pa

from maskrecords import storage
from maskrecords.errors import DamagedFileError
from maskrecords.records import examples, keys, paths
from maskrecords.records.dataset import read_record
from maskrecords.records.manifest import Shard
from maskrecords.records.receipts import Receipt, read_receipt
from maskrecords.records.stored_samples import Tags
from maskrecords.samples.regions import image_of_region

_HELD_COLUMNS = ("sample", "filename", "fingerprint", "has_labels", *Tags._fields)


class HeldSample(NamedTuple):
    """What an update needs to know of a stored sample. `offset` and `length` are of a record.

    A region has the `key` of its image, and is stored under that with the suffix `region`.
    """

    key: str
    filename: str | None
    fingerprint: str
    has_labels: bool
    group: str | None
    is_unknown: bool
    fold: int | None
    metadata: str | None
    has_ignored: bool
    shard: str
    offset: int
    length: int
    region: str = ""

    @property
    def stored_key(self) -> str:
        return self.key + self.region

    @property
    def split(self) -> str:
        return self.shard.rpartition("-")[0]

    @property
    def tags(self) -> Tags:
        return Tags(self.group, self.is_unknown, self.fold, self.metadata)


@dataclasses.dataclass(frozen=True)
class StoredShard:
    """A shard of the data set in `root`. Its receipt lies beside it, or in the work folder."""

    root: str
    shard: Shard
    receipt_path: str

    @classmethod
    def published(cls, root: str, shard: Shard) -> Self:
        return cls(root, shard, storage.join(root, shard.receipt))

    @classmethod
    def from_receipt(cls, root: str, path: str, receipt: Receipt | None = None) -> Self:
        name = path.rpartition("/")[2].rpartition(".")[0]
        receipt = receipt or read_receipt(path, ["tile"])
        shard = Shard(
            name=name,
            split=receipt.split,
            path=paths.shard(name),
            receipt=paths.receipt(name),
            samples=len(receipt.table),
            size=receipt.size,
            sha256=receipt.sha256,
        )
        return cls(root, shard, path)

    @property
    def name(self) -> str:
        return self.shard.name

    @property
    def split(self) -> str:
        return self.shard.split

    @property
    def records(self) -> int:
        return self.shard.samples

    @property
    def path(self) -> str:
        return storage.join(self.root, self.shard.path)

    def is_intact(self) -> bool:
        return storage.sha256_of(self.path) == self.shard.sha256

    def read(self, columns: Sequence[str] | None = None) -> pa.Table:
        return read_receipt(self.receipt_path, columns).table

    def held_samples(self) -> list[HeldSample]:
        table = self.read([*_HELD_COLUMNS, "num_ignored", "offset", "length"])
        rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
        held = []
        for stored_key, tiles in itertools.groupby(rows, lambda row: row[0]):
            (_, *fields, ignored, offset, length), *others = tiles
            has_ignored = bool(ignored) or any(row[-3] for row in others)
            key = image_of_region(stored_key)
            place = self.name, offset, length, stored_key.removeprefix(key)
            held.append(HeldSample._make((key, *fields, has_ignored, *place)))
        return held

    def with_filenames(self, held: Sequence[HeldSample]) -> list[HeldSample]:
        """Reads from the records what a receipt of format 1 lacks, as far as they can be read."""
        samples = list(held)
        if all(sample.filename is not None for sample in samples):
            return samples
        with contextlib.suppress(FileNotFoundError), storage.local_copy(self.path) as local:
            for place, sample in enumerate(samples):
                with contextlib.suppress(DamagedFileError):
                    record = read_record(local, sample.offset, sample.length)
                    samples[place] = sample._replace(filename=filename_in(record))
        return samples


def filename_in(record: bytes) -> str:
    return examples.Parsed(record)[keys.FILENAME].decode()
