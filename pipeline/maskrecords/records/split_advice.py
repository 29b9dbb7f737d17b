"""Says which options would put samples into each split or fold, for data that left one empty."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from maskrecords.records.dataset import StoredDataset
from maskrecords.records.slices import ShardRows
from maskrecords.samples.geometry import Shape

_COLUMNS = ("sample", "group", "is_unknown", "original_height", "original_width")
_ADVISED_REGIONS = 25
_ADVISED_TILE = 256
_LARGE_IMAGE = 1024 * 1024


def how_to_divide(shards: Iterable[ShardRows], options: Mapping[str, Any], parts: int) -> str:
    """Returns a sentence. `options` are a manifest's, and ask for `parts` splits or folds."""
    return _advice((shard.read(_COLUMNS) for shard in shards), options, parts, "")


def how_to_cut(shards: Iterable[ShardRows], options: Mapping[str, Any], parts: int) -> str:
    """Does the same where there are known to be too few images or groups."""
    _, shape = _look_at((shard.read(_COLUMNS) for shard in shards), parts)
    return _cutting_advice(shape, options, parts, "")


def how_to_get_train_and_eval(dataset: StoredDataset) -> str:
    """Returns a sentence for a data set that lacks one of those two splits."""
    tables = (table for _, table in dataset.index().parts(*_COLUMNS))
    return _advice(tables, dataset.manifest.options, 2, "--splits train=0.8,eval=0.2 ")


def _advice(tables: Iterable[pa.Table], options: Mapping[str, Any], parts: int, flags: str) -> str:
    groups, shape = _look_at(tables, parts)
    if groups < parts:
        return _cutting_advice(shape, options, parts, flags)
    # With the same options, an update would move no sample.
    seed = (options.get("split_seed") or 0) + 1
    anew = f"--split-seed {seed}" if options.get("stratify") else "--stratify"
    return f"Build again with {flags}{anew}, which gives each split a share."


def _cutting_advice(shape: Shape, options: Mapping[str, Any], parts: int, flags: str) -> str:
    tile, overlap = options.get("size"), options.get("overlap", 0)
    if options.get("resize") != "tile":
        tile, overlap = (_ADVISED_TILE,) * 2 if math.prod(shape) >= _LARGE_IMAGE else None, 0
        flags += f"--size {_ADVISED_TILE} --resize tile "
    if tile and (side := _region_side(shape, tile, overlap, parts)):
        return (
            f"To divide each image by regions that share no pixel, build again with {flags}"
            f"--split-regions {side}."
        )
    return "An image or a group is never divided, so more of them are needed."


def _look_at(tables: Iterable[pa.Table], enough: int) -> tuple[int, Shape]:
    """Returns the number of groups that can be divided, up to `enough`, and the largest image."""
    known, unknown = dict[str, Shape](), dict[str, Shape]()
    for table in tables:
        rows = zip(*(table[name].to_pylist() for name in _COLUMNS), strict=True)
        for key, group, is_unknown, height, width in rows:
            shapes, name = unknown if is_unknown else known, group or key
            if len(shapes) < enough:
                shapes[name] = max(shapes.get(name, (0, 0)), (height, width), key=math.prod)
        if len(known) == enough:
            break
    shapes = known or unknown
    return len(shapes), max(shapes.values(), key=math.prod, default=(0, 0))


def _region_side(shape: Shape, tile: Shape, overlap: int, parts: int) -> int | None:
    """Returns a side that whole tiles fill, and that gives enough regions to balance."""
    side, wanted = max(tile), max(_ADVISED_REGIONS, parts)
    steps = (math.isqrt(math.prod(shape) // wanted) - side) // (side - overlap)
    side += max(steps, 0) * (side - overlap)
    # A rest that is smaller than a tile is too little for a split, so it is not counted.
    counts = (max(length - one, 0) // side + 1 for length, one in zip(shape, tile, strict=True))
    return side if math.prod(counts) >= parts else None
