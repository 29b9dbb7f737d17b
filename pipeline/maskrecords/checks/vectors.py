"""Grouping and list arithmetic on whole columns, with NumPy and Arrow."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_ROWS_AT_ONCE = 10_000


class Lists(NamedTuple):
    """A column of lists: all their items in one array, and each list's start and length in it."""

    items: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, column: pa.ChunkedArray) -> "Lists":
        lengths = lengths_of(column)
        return cls(pc.list_flatten(column).to_numpy(), np.cumsum(lengths) - lengths, lengths)

    @property
    def owners(self) -> np.ndarray:
        """The row of each item."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    def reduce(self, function: np.ufunc) -> np.ndarray:
        """Returns, for example, the sum of each list. An empty one gives 0."""
        results = np.zeros(len(self.lengths), self.items.dtype)
        is_filled = self.lengths > 0
        results[is_filled] = function.reduceat(self.items, self.starts[is_filled])
        return results


def lengths_of(column: pa.ChunkedArray) -> np.ndarray:
    return pc.list_value_length(column).to_numpy()


def first_equals(values: np.ndarray) -> np.ndarray:
    """Returns, for each value, the index of the first value that equals it."""
    _, firsts, numbers = np.unique(values, return_index=True, return_inverse=True)
    return firsts[numbers]


def sorted_distinct(parts: list[np.ndarray]) -> np.ndarray:
    """Returns the distinct integers of some arrays. It empties the list, to free their memory."""
    values = np.concatenate([np.empty(0, np.int64), *parts])
    parts.clear()
    # `np.unique` would need several times the memory.
    values.sort()
    return values[starts_run(values)]


def starts_run(values: np.ndarray) -> np.ndarray:
    """Returns whether each value, or each row of a matrix, differs from the one before it."""
    is_new = np.ones(len(values), bool)
    is_new[1:] = (values[1:] != values[:-1]).any(axis=tuple(range(1, values.ndim)))
    return is_new


def runs_of(values: np.ndarray) -> Iterator[slice]:
    """Yields each stretch of equal values."""
    edges = np.append(np.flatnonzero(starts_run(values)), len(values))
    return itertools.starmap(slice, itertools.pairwise(edges))


def batches(count: int, size: int = _ROWS_AT_ONCE) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, count, size))


def each_row(table: pa.Table) -> Iterator[dict[str, Any]]:
    """Yields the rows of a table, of which only a few are objects at a time."""
    for batch in table.to_batches(_ROWS_AT_ONCE):
        yield from batch.to_pylist()
