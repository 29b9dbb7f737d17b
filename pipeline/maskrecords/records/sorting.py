"""Sorts a column of keys in memory that does not depend on how long the keys are."""

import math
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from maskrecords.records.arrow import as_numpy, as_places

# One round sorts about this many bytes for each key of the whole column, or `_MIN_BYTES` if more.
_BYTES_PER_KEY = 16
_MIN_BYTES = 4 << 20
# One in this many keys is kept, to choose the bounds between the rounds from.
_STRIDE = 251


def sorted_positions(parts: Iterable[pa.ChunkedArray]) -> np.ndarray:
    """Returns the positions of text or bytes, counted through the parts, sorted by their values.

    The parts are read once. Many keys wait in a temporary file, and each round sorts one range of
    them. Equal keys keep their order.
    """
    with tempfile.SpooledTemporaryFile(_MIN_BYTES) as file:
        count, examples = _write(parts, file)
        rounds = math.ceil(file.tell() / max(_MIN_BYTES, _BYTES_PER_KEY * count))
        bounds = [examples[len(examples) * number // rounds] for number in range(1, rounds)]
        order, done = np.empty(count, np.int64), 0
        for low, high in zip([None, *bounds], [*bounds, None], strict=True):
            positions = _sort_range(_read(file), low, high)
            order[done : done + len(positions)] = positions
            done += len(positions)
    # Arrow's allocator keeps what is freed, and NumPy and TensorFlow cannot use that.
    pa.default_memory_pool().release_unused()
    return order


def _write(parts: Iterable[pa.ChunkedArray], file: IO[bytes]) -> tuple[int, list[pa.BinaryScalar]]:
    """Returns the number of keys, and an even choice of them, sorted."""
    count, examples = 0, []
    with pa.ipc.new_stream(file, pa.schema({"key": pa.binary()})) as writer:
        for part in parts:
            keys = part.cast(pa.binary())
            writer.write_table(pa.table({"key": keys}))
            examples += keys.take(as_places(np.arange(-count % _STRIDE, len(keys), _STRIDE)))
            count += len(keys)
    return count, sorted(examples, key=pa.BinaryScalar.as_py)


def _read(file: IO[bytes]) -> Iterator[pa.Array]:
    file.seek(0)
    return (batch["key"] for batch in pa.ipc.open_stream(file))


def _sort_range(
    parts: Iterable[pa.Array], low: pa.Scalar | None, high: pa.Scalar | None
) -> np.ndarray:
    """Returns the positions of the keys from `low` to just before `high`, sorted by key."""
    keys, positions, start = [], [np.empty(0, np.int64)], 0
    for part in parts:
        is_inside = np.ones(len(part), bool)
        if low is not None:
            is_inside &= as_numpy(pc.greater_equal(part, low))
        if high is not None:
            is_inside &= as_numpy(pc.less(part, high))
        places = np.flatnonzero(is_inside)
        keys.append(part.take(as_places(places)))
        positions.append(start + places)
        start += len(part)
    order = pc.sort_indices(pa.chunked_array(keys, pa.binary()))
    return np.concatenate(positions)[as_numpy(order)]
