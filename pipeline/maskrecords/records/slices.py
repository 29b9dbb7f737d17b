"""Regroups the rows of many receipts by their samples' keys, with only some in memory at once."""

import collections
import contextlib
import math
import os
import pickle
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

_SLICE_ROWS = 50_000

Rows = list[dict[str, Any]]


class ShardRows(Protocol):
    """A shard's receipt, or rows that would be one."""

    @property
    def split(self) -> str: ...
    @property
    def records(self) -> int: ...
    def read(self, columns: Sequence[str]) -> pa.Table: ...


def in_slices(tables: Iterable[pa.Table], rows: int) -> Iterator[pa.Table]:
    """Yields tables that each hold all the rows of some samples, of about `rows` in all.

    Which samples those are depends only on `rows` and on their keys, in the column `sample`.
    """
    if (count := math.ceil(rows / _SLICE_ROWS)) <= 1:
        if whole := list(tables):
            yield pa.concat_tables(whole)
        return
    with tempfile.TemporaryDirectory() as folder:
        for table in tables:
            keys = table["sample"].to_pylist()
            numbers = np.array([zlib.crc32(key.encode()) % count for key in keys])
            for number in np.unique(numbers).tolist():
                with open(os.path.join(folder, str(number)), "ab") as file:
                    pickle.dump(table.filter(numbers == number), file)
        for name in sorted(os.listdir(folder)):
            yield pa.concat_tables(_load_all(os.path.join(folder, name)))


def _load_all(path: str) -> Iterator[pa.Table]:
    with open(path, "rb") as file, contextlib.suppress(EOFError):
        while True:
            yield pickle.load(file)


def paired_samples(
    before: Sequence[ShardRows], after: Sequence[ShardRows], columns: Sequence[str]
) -> Iterator[tuple[str, Rows, Rows]]:
    """Yields each sample's key with its rows before and after, each with its `split` too."""

    def tables() -> Iterator[pa.Table]:
        for is_after, shards in enumerate((before, after)):
            for shard in shards:
                table = shard.read(["sample", *columns])
                for name, value in (("split", shard.split), ("is_after", is_after)):
                    table = table.append_column(name, pa.repeat(value, len(table)))
                yield table

    for table in in_slices(tables(), sum(shard.records for shard in (*before, *after))):
        samples: dict[str, tuple[Rows, Rows]] = collections.defaultdict(lambda: ([], []))
        for row in table.to_pylist():
            samples[row["sample"]][row.pop("is_after")].append(row)
        for key in sorted(samples):
            yield key, *samples[key]
