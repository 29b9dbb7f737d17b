"""A data set's records in the order of their keys, so that no result depends on its shards."""

import bisect
import functools
from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from maskrecords.checks import vectors
from maskrecords.records.dataset import StoredDataset
from maskrecords.records.index import Row

Holders = Mapping[str, np.ndarray]
"""For each name, in the order of the names, the sorted ranks of the records that have it."""


class SortedRecords:
    """The few columns that all checks need, and a way to read the others a shard at a time.

    A record's rank is its place in the order of the keys. The attributes are indexed by rank.

    Attributes:
        keys: The key of each record.
        groups: Its group, or null.
        splits: The place of its split in `split_names`, which are sorted.
        samples: The least rank among the tiles of its sample.
    """

    def __init__(self, dataset: StoredDataset) -> None:
        self.dataset = dataset
        self._index = dataset.index()
        table = self._index.table("key", "group", "tile")
        self._positions = pc.sort_indices(table["key"]).to_numpy().view(np.int64)
        self._ranks = np.empty_like(self._positions)
        self._ranks[self._positions] = np.arange(len(self))
        self.keys, self.groups = self._by_rank(table["key"]), self._by_rank(table["group"])
        self.samples = vectors.first_equals(
            np.cumsum(table["tile"].to_numpy() == 0)[self._positions]
        )
        shards = self._index.shards
        self.split_names = sorted({shard.split for shard in shards})
        splits = np.array([self.split_names.index(shard.split) for shard in shards], np.int32)
        self.splits = splits[self._index.shard_numbers(self._positions)]
        self._texts: list[str | None] = [None] * len(self)

    def __len__(self) -> int:
        return len(self._index)

    def parts(self, *columns: str) -> Iterator[tuple[np.ndarray, pa.Table]]:
        """Yields the ranks of each shard's records, and these columns of theirs."""
        start = 0
        for shard, table in self._index.parts(*columns):
            yield self._ranks[start : start + shard.samples], table
            start += shard.samples

    def texts(self, column: str) -> pa.Array:
        """Returns a column of text, by rank."""
        return self._by_rank(self._index.table(column)[column])

    def numbers(self, *columns: str) -> list[np.ndarray]:
        """Returns columns of numbers or booleans, by rank."""
        return [array[self._positions] for array in self._index.arrays(*columns)]

    def _by_rank(self, texts: pa.ChunkedArray) -> pa.Array:
        return texts.cast(pa.large_string()).combine_chunks().take(self._positions)

    def rows(self, ranks: np.ndarray) -> Iterator[Row]:
        """Yields records as objects. Every few thousand of them cost a reading of the receipts."""
        for batch in vectors.batches(len(ranks)):
            yield from self._index.rows(self._positions[ranks[batch]])

    def key(self, rank: int) -> str:
        """Returns a key. All findings that name it share one string."""
        if (text := self._texts[rank]) is None:
            text = self._texts[rank] = self.keys[rank].as_py()
        return text

    def keys_of(self, ranks: Iterable[int]) -> tuple[str, ...]:
        return tuple(map(self.key, ranks))

    def rank_of(self, key: str) -> int:
        return bisect.bisect_left(self.keys, key, key=lambda scalar: scalar.as_py())

    def splits_of(self, ranks: np.ndarray) -> set[str]:
        return {self.split_names[split] for split in np.unique(self.splits[ranks])}

    @functools.cached_property
    def holders(self) -> tuple[Holders, Holders]:
        """The records that have each object class, and those that have each whole-image label."""
        classes, labels = _HolderTable(len(self)), _HolderTable(len(self))
        for ranks, table in self.parts("classes", "label"):
            owners = np.repeat(ranks, vectors.lengths_of(table["classes"]))
            classes.add(pc.list_flatten(table["classes"]), owners)
            labels.add(table["label"].drop_null(), ranks[table["label"].is_valid().to_numpy()])
        return classes.finish(), labels.finish()


class _HolderTable:
    """Collects pairs of a name and a rank, each as one integer."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._numbers: dict[str, int] = {}
        self._pairs: list[np.ndarray] = []

    def add(self, names: pa.ChunkedArray, ranks: np.ndarray) -> None:
        distinct = names.unique()
        known = [self._numbers.setdefault(n, len(self._numbers)) for n in distinct.to_pylist()]
        numbers = np.array(known, np.int64)[pc.index_in(names, distinct).to_numpy()]
        self._pairs.append(vectors.sorted_distinct([numbers * self._count + ranks]))

    def finish(self) -> Holders:
        numbers, ranks = np.divmod(vectors.sorted_distinct(self._pairs), self._count)
        found = dict(zip(self._numbers, vectors.runs_of(numbers), strict=True))
        return {name: ranks[found[name]] for name in sorted(found)}
