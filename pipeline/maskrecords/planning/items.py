"""The samples of an epoch as narrow arrays: where each one's record is, and how it is resized."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
import pyarrow as pa

from maskrecords.planning.totals import COLUMNS, Totals
from maskrecords.records.arrow import as_numpy
from maskrecords.records.index import Index
from maskrecords.records.manifest import Shard
from maskrecords.records.sorting import sorted_positions
from maskrecords.samples.geometry import Geometry, ShapeOptions

_NUMBERS = ("is_unknown", "offset", "length", "height", "width")


@dataclasses.dataclass(frozen=True)
class Items:
    """A list of samples, each a record and the geometry to read it with.

    A record that is tiled while it is read gives one item for each tile. Every array has a value
    for each item, and the integers have the narrowest unsigned type that holds them.

    Attributes:
        shards: The shards that hold the records.
        geometries: The geometries in use. Records of one shape share theirs.
        positions: The record's position in the index.
        shard_numbers: The place of its shard in `shards`.
        offsets: The byte of that shard at which it starts.
        lengths: Its bytes, framing included.
        is_labelled: False if its labels are not known.
        geometry_numbers: The place of the item's geometry in `geometries`.
    """

    shards: Sequence[Shard]
    geometries: Sequence[Geometry]
    positions: np.ndarray
    shard_numbers: np.ndarray
    offsets: np.ndarray
    lengths: np.ndarray
    is_labelled: np.ndarray
    geometry_numbers: np.ndarray

    def __len__(self) -> int:
        return len(self.positions)

    def take(self, places: np.ndarray) -> Self:
        """Returns the items at these places, with the same shards and geometries."""
        arrays = {name: each for name, each in vars(self).items() if isinstance(each, np.ndarray)}
        return dataclasses.replace(self, **{name: each[places] for name, each in arrays.items()})


def list_items(
    index: Index, shape: ShapeOptions, *, labelled_only: bool = False
) -> tuple[Items, Totals]:
    """Returns an index's records in key order, the tiles of each row by row, and their totals."""
    order, columns, totals = _read_once(index, labelled_only=labelled_only)
    positions = order[columns[0][order] == 0] if labelled_only else order
    is_unknown, offsets, lengths, heights, widths = (column[positions] for column in columns)
    used, shard_numbers = number(narrow(index.shard_numbers(positions)))
    shapes, shape_numbers = number_shapes(heights, widths)
    tiles = [shape.geometries((height, width)) for height, width in shapes.tolist()]
    records = Items(
        shards=[index.shards[place] for place in used.tolist()],
        geometries=[geometry for each in tiles for geometry in each],
        positions=positions,
        shard_numbers=shard_numbers,
        offsets=offsets,
        lengths=lengths,
        is_labelled=is_unknown == 0,
        geometry_numbers=shape_numbers,
    )
    if len(records.geometries) == len(shapes):
        return records, totals
    return _tiled(records, np.array([*map(len, tiles)])), totals


def _read_once(index: Index, *, labelled_only: bool) -> tuple[np.ndarray, list[np.ndarray], Totals]:
    """Returns the key order, the `_NUMBERS` by position, and the totals.

    Opening the receipts takes most of the time of planning, so one pass gathers all three.
    """
    parts = {name: [np.empty(0, np.uint8)] for name in _NUMBERS}
    totals = Totals()

    def keys() -> Iterator[pa.ChunkedArray]:
        for _, table in index.parts(*dict.fromkeys([*_NUMBERS, *COLUMNS])):
            for name in _NUMBERS:
                parts[name].append(narrow(as_numpy(table[name])))
            totals.add(table, labelled_only=labelled_only)
            yield table["key"]

    order = narrow(sorted_positions(keys()))
    return order, [np.concatenate(parts[name]) for name in _NUMBERS], totals


def _tiled(records: Items, tiles_per_shape: np.ndarray) -> Items:
    """Repeats each record for its tiles. The records' `geometry_numbers` number their shapes."""
    counts = tiles_per_shape[records.geometry_numbers]
    items = records.take(np.repeat(narrow(np.arange(len(records))), counts))
    first_tiles = np.cumsum(tiles_per_shape) - tiles_per_shape
    numbers = places_within(counts)
    numbers += first_tiles[items.geometry_numbers]
    return dataclasses.replace(items, geometry_numbers=narrow(numbers))


def narrow(values: np.ndarray) -> np.ndarray:
    """Returns integers from 0 up in the narrowest type that holds them."""
    return values.astype(np.min_scalar_type(int(values.max(initial=0))), copy=False)


def number(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the distinct values, sorted, and each value's place among them."""
    # `return_inverse` would take four times the memory.
    distinct = np.unique(values)
    return distinct, narrow(np.searchsorted(distinct, values))


def number_shapes(heights: np.ndarray, widths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the distinct shapes as int64 `[N, 2]`, sorted, and each shape's place among them."""
    base = int(widths.max(initial=0)) + 1
    codes, numbers = number(narrow(heights.astype(np.int64) * base + widths))
    return np.stack(np.divmod(codes.astype(np.int64), base), axis=1), numbers


def places_within(counts: np.ndarray) -> np.ndarray:
    """Counts from 0 within each of several groups: `[2, 3]` gives `[0, 1, 0, 1, 2]`."""
    places = np.arange(counts.sum())
    places -= np.repeat(np.cumsum(counts) - counts, counts)
    return places
