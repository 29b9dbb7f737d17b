"""The receipts of many shards as one table, of which only what is asked for is read."""

import collections
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from maskrecords.records import codec, metadata
from maskrecords.records.arrow import as_numpy, as_places
from maskrecords.records.columns import SCHEMA, sample_of
from maskrecords.records.manifest import Shard
from maskrecords.records.sorting import sorted_positions
from maskrecords.records.stored_samples import StoredSample
from maskrecords.records.summaries import Summary
from maskrecords.samples.regions import image_of_region
from maskrecords.samples.sample import Sample

_ROWS_AT_ONCE = 10_000


class Row(NamedTuple):
    """Describes one record: its summary, the sample that it came from, and where its bytes are.

    Of a sample's tiles, `source` lists only this one.
    """

    summary: Summary
    source: StoredSample
    shard: Shard
    offset: int
    length: int

    @property
    def is_labelled(self) -> bool:
        return not self.source.is_unknown

    def decode(self, record: bytes) -> Sample:
        return codec.decode_sample(
            record,
            split=self.shard.split,
            group=self.source.group,
            fold=self.source.fold,
            metadata=metadata.decode(self.source.image_metadata, self.source.metadata),
            is_labelled=self.is_labelled,
            tallies=self.source.other_tallies,
            warnings=self.source.warnings,
        )


class Index:
    """The records of some shards, with the columns that `records.columns` names.

    A record's position counts through the shards in their order. Each method reads the receipts
    anew and keeps nothing, so ask for the columns that you need together.
    """

    def __init__(
        self, shards: Sequence[Shard], read: Callable[[Shard, Sequence[str] | None], pa.Table]
    ) -> None:
        self.shards = shards
        self._read = read
        self._starts = np.cumsum([0, *(shard.samples for shard in shards)])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def parts(self, *columns: str) -> Iterator[tuple[Shard, pa.Table]]:
        """Yields each shard with these columns, so that only one is in memory at a time."""
        return ((shard, self._read(shard, columns)) for shard in self.shards)

    def table(self, *columns: str) -> pa.Table:
        tables = [table for _, table in self.parts(*columns)]
        return pa.concat_tables(tables) if tables else SCHEMA.empty_table().select(columns)

    def arrays(self, *columns: str) -> list[np.ndarray]:
        """Returns columns of numbers or booleans."""
        types = (as_numpy(pa.nulls(0, SCHEMA.field(name).type)).dtype for name in columns)
        arrays = [np.empty(len(self), dtype) for dtype in types]
        for start, (shard, table) in zip(self._starts, self.parts(*columns), strict=False):
            for array, column in zip(arrays, columns, strict=True):
                array[start : start + shard.samples] = as_numpy(table[column])
        return arrays

    def shard_numbers(self, positions: np.ndarray) -> np.ndarray:
        """Returns the place in `shards` of the shard that holds each position."""
        return np.searchsorted(self._starts, positions, "right") - 1

    def key_order(self) -> np.ndarray:
        """Returns all positions, sorted by the records' keys."""
        return sorted_positions(table["key"] for _, table in self.parts("key"))

    def find(self, keys: Iterable[str]) -> set[str]:
        """Returns those of some keys that name any record."""
        wanted, found = set(keys), set[str]()
        for _, table in self.parts("key", "sample"):
            found.update(*map(wanted.intersection, keys_of(table)))
        return found

    def rows(self, positions: Iterable[int]) -> list[Row]:
        """Returns a few records as objects, and reads each receipt at most once for that."""
        return self.rows_from(self.receipt, positions)

    def receipt(self, shard_number: int) -> pa.Table:
        return self._read(self.shards[shard_number], None)

    def rows_from(self, receipt: Callable[[int], pa.Table], positions: Iterable[int]) -> list[Row]:
        """Does what `rows` does, with receipts that the caller may have kept."""
        wanted = np.fromiter(positions, np.int64)
        numbers = self.shard_numbers(wanted)
        found: dict[int, Row] = {}
        for number in np.unique(numbers).tolist():
            start = int(self._starts[number])
            rows = _rows_at(self.shards[number], receipt(number), wanted[numbers == number] - start)
            found |= {start + place: row for place, row in rows}
        return [found[position] for position in wanted.tolist()]


def keys_of(table: pa.Table) -> tuple[list[str], ...]:
    """Returns the keys that name each record: its own, its sample's and its whole image's."""
    samples = table["sample"].to_pylist()
    return table["key"].to_pylist(), samples, list(map(image_of_region, samples))


def _rows_at(shard: Shard, table: pa.Table, places: np.ndarray) -> Iterator[tuple[int, Row]]:
    for place, columns in zip(
        places.tolist(), table.take(as_places(places)).to_pylist(), strict=True
    ):
        (record,) = (sample := sample_of([columns])).records
        yield place, Row(record.summary, sample, shard, record.offset, record.length)


class Rows(collections.UserList[Row]):
    """A list of rows that holds columns, and makes each `Row` when it is asked for.

    Changing it, or adding it to another list, makes it hold every `Row` as a list does.
    """

    _index: Index
    _positions: np.ndarray
    _receipts: dict[int, pa.Table]

    @classmethod
    def at(cls, index: Index, positions: np.ndarray) -> Self:
        rows = cls.__new__(cls)
        rows._index, rows._positions, rows._receipts = index, positions, {}
        return rows

    @functools.cached_property
    def data(self) -> list[Row]:  # type: ignore[override]
        return list(self)

    @property
    def _is_list(self) -> bool:
        return "data" in vars(self)

    def __len__(self) -> int:
        return len(self.data if self._is_list else self._positions)

    def __iter__(self) -> Iterator[Row]:
        if self._is_list:
            yield from self.data
            return
        for start in range(0, len(self), _ROWS_AT_ONCE):
            yield from self[start : start + _ROWS_AT_ONCE]

    def __getitem__(self, place: Any) -> Any:
        if self._is_list:
            return self.data[place]
        rows = self._index.rows_from(self._receipt, np.atleast_1d(self._positions[place]))
        return rows if isinstance(place, slice) else rows[0]

    def __copy__(self) -> Self:
        return type(self)(self)

    def _receipt(self, shard_number: int) -> pa.Table:
        if shard_number not in self._receipts:
            self._receipts[shard_number] = self._index.receipt(shard_number)
        return self._receipts[shard_number]
