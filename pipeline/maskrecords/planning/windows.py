"""Arranges an epoch's samples into sequences, and finds the windows within them."""

import logging
import posixpath
from collections.abc import Iterator

import natsort
import numpy as np
import pyarrow as pa

from maskrecords.errors import UsageError
from maskrecords.planning.items import Items, narrow, number, number_shapes, places_within
from maskrecords.planning.options import InputOptions
from maskrecords.records.dataset import StoredDataset
from maskrecords.records.index import Index
from maskrecords.records.sorting import sorted_positions
from maskrecords.samples.regions import image_of_region
from maskrecords.samples.slices import parse_slice_key, volume_of

_LOG = logging.getLogger(__name__)

_natural_parts = natsort.natsort_keygen()


def find_windows(
    dataset: StoredDataset, items: Items, options: InputOptions
) -> tuple[Items, np.ndarray]:
    """Returns the items one sequence after the other, and the place of each window's first."""
    manifest, length = dataset.manifest, options.frames
    is_hashed = manifest.split_by == "key"
    index = dataset.index(options.split)
    has_holes = is_hashed or _is_folded_by_key(dataset, index)
    if has_holes and len(index) < len(dataset.index()) and not _are_all_slices(index):
        raise UsageError(
            f"{dataset.root}: expected whole sequences for window={length}, found samples that "
            "were split by a hash of each key, which leaves holes. Build with --group-by to keep "
            'each sequence in one split, or read split="all".'
        )
    if manifest.options.get("drop_empty") and any(one.split == "train" for one in index.shards):
        raise UsageError(
            f"{dataset.root}: expected whole sequences for window={length}, found a train split "
            "that was built with --drop-empty, which leaves holes. Build without it."
        )
    items = items.take(np.argsort(_natural_ranks(index)[items.positions], kind="stable"))
    sequences = _sequence_numbers(index, items, spans_splits=is_hashed)
    items, counts = items.take(np.argsort(sequences, kind="stable")), np.bincount(sequences)
    if counts.max() < length:
        raise UsageError(
            f"{dataset.root}: expected a sequence of at least window={length} samples, found at "
            f"most {counts.max()}. Use a shorter window. A sequence is a volume, a "
            "group of --group-by, or else the samples of one folder."
        )
    if short := (counts < length).sum():
        _LOG.warning("%d sequences are shorter than window=%d and give nothing.", short, length)
    shift = min(options.shift or length, len(items))
    windows = np.maximum((counts - length) // shift + 1, 0)
    starts = np.repeat(np.cumsum(counts) - counts, windows) + shift * places_within(windows)
    return items, narrow(starts)


def _is_folded_by_key(dataset: StoredDataset, index: Index) -> bool:
    if dataset.view.choice.fold is None or not dataset.manifest.options.get("folds"):
        return False
    return any(table["group"].null_count for _, table in index.parts("group"))


def _are_all_slices(index: Index) -> bool:
    return all(
        volume_of(key) for _, table in index.parts("key") for key in table["key"].to_pylist()
    )


def _natural_ranks(index: Index) -> np.ndarray:
    """Returns each record's place in the natural order of the samples' keys, then by its own."""

    def sortable(table: pa.Table) -> pa.ChunkedArray:
        pairs = zip(table["sample"].to_pylist(), table["key"].to_pylist(), strict=True)
        values = [
            natural_bytes(key if volume_of(key) else sample) + key.encode() for sample, key in pairs
        ]
        return pa.chunked_array([values], pa.binary())

    order = sorted_positions(sortable(table) for _, table in index.parts("sample", "key"))
    return narrow(np.argsort(order))


def natural_bytes(key: str) -> bytes:
    """Returns bytes that sort as `natsort` sorts the key, whatever is appended to them."""
    parts = []
    for part in _natural_parts(key):
        if isinstance(part, str):
            parts.append(b"\1%b\0" % part.encode())
        else:
            digits = str(part).encode()
            parts.append(b"\1" + len(digits).to_bytes(2) + digits)
    return b"".join(parts) + b"\0"


def _sequence_numbers(index: Index, items: Items, *, spans_splits: bool) -> np.ndarray:
    """Returns each item's sequence. They are numbered in the order of their first items.

    Each place of a tile has a sequence of its own, whether the build or the reader cuts it.
    """
    of_records = np.empty(len(index), np.int64)
    known: dict[tuple[str | None, str, str], int] = {}
    for position, name in enumerate(_sequence_names(index, spans_splits=spans_splits)):
        of_records[position] = known.setdefault(name, len(known))
    origins, of_geometries = number_shapes(*np.array([each.origin for each in items.geometries]).T)
    codes = of_records[items.positions] * len(origins) + of_geometries[items.geometry_numbers]
    numbers = number(narrow(codes))[1]
    firsts = np.unique(numbers, return_index=True)[1]
    return narrow(np.argsort(np.argsort(firsts)))[numbers]


def _sequence_names(index: Index, *, spans_splits: bool) -> Iterator[tuple[str | None, str, str]]:
    """Yields each record's split, its volume, group or folder, and the suffix of its tile."""
    for shard, table in index.parts("sample", "key", "group"):
        for row in table.to_pylist():
            group = row["group"] or posixpath.dirname(row["sample"])
            tile = row["key"].removeprefix(image_of_region(row["sample"]))
            volume, tile_of_slice = parse_slice_key(row["key"])
            if volume:
                group, tile = f"{volume}@z", tile_of_slice
            yield None if spans_splits else shard.split, group, tile
