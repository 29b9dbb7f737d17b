"""What an epoch consists of, worked out from the summary rows before any record is read."""

import collections
import dataclasses
import functools
import logging
import math
import posixpath
from typing import NamedTuple

import natsort
import numpy as np

from maskrecords.errors import UsageError
from maskrecords.feeding import buckets
from maskrecords.feeding.options import InputOptions
from maskrecords.records.dataset import ALL, StoredDataset
from maskrecords.records.index import Row
from maskrecords.samples.geometry import Geometry, Shape
from maskrecords.text import counted, listed

_LOG = logging.getLogger(__name__)


class EpochSample(NamedTuple):
    """One sample of a batch: a record, and the geometry to read it with."""

    key: str
    row: Row
    geometry: Geometry


@dataclasses.dataclass(frozen=True)
class EpochPlan:
    """The entries that batches are made of. Its properties let the graph skip needless work.

    Attributes:
        items: The samples, in key order.
        entries: `[entries, frames]` indices of items. A window has several frames.
        canvases: `[entries, 2]`, the shape that each entry is padded to.
    """

    items: list[EpochSample]
    entries: np.ndarray
    canvases: np.ndarray
    options: InputOptions

    @functools.cached_property
    def geometries(self) -> set[Geometry]:
        return {item.geometry for item in self.items}

    @functools.cached_property
    def canvas(self) -> Shape | None:
        """The shape of every batch, if they all have one."""
        height, width = self.canvases[0].tolist()
        is_uniform = (self.canvases == (height, width)).all()
        return (height, width) if is_uniform and self.options.batching != "ragged" else None

    @functools.cached_property
    def suits_xla(self) -> bool:
        """Whether XLA pays off. It is several times as fast, but compiles 0.1 s for each shape."""
        options, canvases = self.options, np.unique(self.canvases, axis=0)
        pixels = int(canvases.prod(axis=1).max()) * options.batch_size * options.frames
        return options.batching != "ragged" and len(canvases) <= 16 and pixels >= 2**16

    @property
    def scales(self) -> bool:
        return bool(self.options.augment.scale) or any(
            geometry.scaled != geometry.original for geometry in self.geometries
        )

    @property
    def crops(self) -> bool:
        """Whether some window is not its whole scaled image."""
        return self.options.augment.moves_window or any(
            geometry.size != geometry.scaled for geometry in self.geometries
        )

    @functools.cached_property
    def may_pad(self) -> bool:
        """Whether a batch can hold pixels that are not part of an image."""
        augment = self.options.augment
        if augment.function or (augment.scale and augment.scale[0] < 1):
            return True
        if any(row.summary.num_pixels < math.prod(row.summary.shape) for _, row, _ in self.items):
            return True
        contents = np.array([item.geometry.content for item in self.items])
        if self.options.batching == "ragged":
            return bool((contents < _frames(self.items, self.options)).any())
        return bool((contents[self.entries] < self.canvases[:, None]).any())


def plan_epoch(dataset: StoredDataset, options: InputOptions) -> EpochPlan:
    """Lists an epoch's entries, or raises `UsageError` if they cannot be batched as asked."""
    rows = list(dataset.rows(options.split))
    if options.training and dataset.manifest.has_labels:
        rows = _labelled(dataset.root, rows, options.split)
    items = _items(rows, options)
    if not items:
        raise UsageError(
            f"{dataset.root}: expected samples in the split {options.split!r}, found none. "
            'Read split="all", or build again with more samples or other --splits.'
        )
    entries = _windows(dataset, items, options) if options.window else np.c_[: len(items)]
    frames = _frames(items, options)
    canvases = frames[entries].max(axis=1)
    if options.batching == "fixed":
        _check_one_shape(dataset.root, frames[np.unique(entries)])
    elif options.buckets:
        canvases = buckets.pad_up(canvases, options.buckets)
    if options.batching == "bucket" and options.training:
        _warn_of_rare_shapes(canvases, options.batch_size)
    if options.augment.turn and options.batching != "ragged":
        _check_square(frames)
    return EpochPlan(items, entries, canvases, options)


def _labelled(root: str, rows: list[Row], split: str) -> list[Row]:
    labelled = [row for row in rows if row.is_labelled]
    if rows and not labelled:
        raise UsageError(
            f"{root}: expected labelled samples to train on in the split {split!r}, found only "
            "ones whose labels are not known. Read another split, or leave out training=True."
        )
    if unknown := len(rows) - len(labelled):
        _LOG.info("Training leaves out %s whose labels are not known.", counted(unknown, "sample"))
    return labelled


def _items(rows: list[Row], options: InputOptions) -> list[EpochSample]:
    geometries = functools.cache(options.geometries)
    if options.resize != "tile":
        return [EpochSample(row.summary.key, row, geometries(row.summary.shape)[0]) for row in rows]
    return [
        EpochSample(tile.tile_key(row.summary.key), row, tile)
        for row in rows
        for tile in geometries(row.summary.shape)
    ]


def _frames(items: list[EpochSample], options: InputOptions) -> np.ndarray:
    """Returns `[items, 2]`: each one's shape once it is resized and cropped."""
    return np.array([options.augment.crop or item.geometry.size for item in items], np.int64)


def _windows(dataset: StoredDataset, items: list[EpochSample], options: InputOptions) -> np.ndarray:
    manifest, length = dataset.manifest, options.frames
    is_hashed = manifest.split_by == "key"
    is_divided = sum(split.samples > 0 for split in manifest.splits.values()) > 1
    if is_hashed and is_divided and options.split != ALL:
        raise UsageError(
            f"{dataset.root}: expected whole sequences for window={length}, found samples that "
            "were split by a hash of each key, which leaves holes. Build with --group-by to keep "
            'each sequence in one split, or read split="all".'
        )
    sequences = collections.defaultdict(list)
    for index in natsort.index_natsorted([item.row.source.key for item in items]):
        key, row, _ = items[index]
        group = row.source.group or posixpath.dirname(row.source.key)
        tile = key.removeprefix(row.source.key)
        sequences[None if is_hashed else row.shard.split, group, tile].append(index)
    windows = [
        sequence[start : start + length]
        for sequence in sequences.values()
        for start in range(0, len(sequence) - length + 1, options.shift or length)
    ]
    if not windows:
        raise UsageError(
            f"{dataset.root}: expected a sequence of at least window={length} samples, found at "
            f"most {max(map(len, sequences.values()))}. Use a shorter window. A sequence is a "
            "group of --group-by, or else the samples of one folder."
        )
    if short := sum(len(sequence) < length for sequence in sequences.values()):
        _LOG.warning("%d sequences are shorter than window=%d and give nothing.", short, length)
    return np.array(windows)


def _list_shapes(shapes: np.ndarray) -> str:
    counts = collections.Counter(f"{height}x{width}" for height, width in shapes.tolist())
    return listed((f"{shape} ({count:,})" for shape, count in counts.most_common()), 10)


def _check_one_shape(root: str, frames: np.ndarray) -> None:
    if (frames != frames[0]).any():
        raise UsageError(
            f"{root}: expected images of one shape for fixed batches, found "
            f'{_list_shapes(frames)}. Resize them with size=256 (and resize="fit", "stretch", '
            '"crop" or "tile"), put equal shapes together with batching="bucket", or keep every '
            'shape with batching="ragged".'
        )


def _check_square(frames: np.ndarray) -> None:
    if len(oblong := frames[frames[:, 0] != frames[:, 1]]):
        raise UsageError(
            f"augment: expected square images for quarter turns, found {_list_shapes(oblong)}. "
            'Give a square size= or crop, use batching="ragged", or flip both ways instead.'
        )


def _warn_of_rare_shapes(canvases: np.ndarray, batch_size: int) -> None:
    counts = np.unique(canvases, axis=0, return_counts=True)[1]
    if len(counts) > 1 and (rare := counts[counts < batch_size].sum()):
        _LOG.warning(
            f"{rare} samples have a shape too rare to fill a batch of {batch_size}, so their "
            "batches repeat them. Set buckets= to pad them to a few common sizes."
        )
