"""The entries that an epoch's batches are made of, checked against the way they are batched."""

import dataclasses
import functools
import logging

import numpy as np

from maskrecords.errors import UsageError
from maskrecords.planning import buckets
from maskrecords.planning.items import Items, list_items, narrow, number_shapes
from maskrecords.planning.options import InputOptions
from maskrecords.planning.totals import Totals
from maskrecords.planning.windows import find_windows
from maskrecords.records.dataset import StoredDataset
from maskrecords.samples.geometry import Shape
from maskrecords.text import counted, listed

_LOG = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class EpochPlan:
    """The entries that batches are made of. Its properties let the graph skip needless work.

    An entry is one item, or a window of items that follow one another.

    Attributes:
        items: The samples, in key order or, for windows, one sequence after the other.
        totals: What their records hold.
        starts: The place in `items` of each entry's first item.
        canvases: `[N, 2]`, the distinct shapes that entries are padded to.
        canvas_numbers: The place in `canvases` of each entry's shape.
    """

    items: Items
    totals: Totals
    starts: np.ndarray
    canvases: np.ndarray
    canvas_numbers: np.ndarray
    options: InputOptions

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def canvas(self) -> Shape | None:
        """The shape of every batch, if they all have one."""
        height, width = self.canvases[0].tolist()
        is_uniform = len(self.canvases) == 1 and self.options.batching != "ragged"
        return (height, width) if is_uniform else None

    @property
    def suits_xla(self) -> bool:
        """Whether XLA pays off. It is several times as fast, but compiles 0.1 s for each shape."""
        options = self.options
        pixels = int(self.canvases.prod(axis=1).max()) * options.batch_size * options.frames
        return options.batching != "ragged" and len(self.canvases) <= 16 and pixels >= 2**16

    @property
    def compiled_window(self) -> Shape | None:
        """The shape of every scaled image's window, if that is large enough for XLA to pay off.

        XLA rounds differently, so the answer must not depend on the batch size.
        """
        is_large = self.canvases[0].prod() >= 2**14
        is_fixed = self.options.batching == "fixed"
        return self.canvas if is_fixed and is_large and self.scales else None

    @property
    def repeats_records(self) -> bool:
        """Whether batches often hold a record several times."""
        options = self.options
        if options.resize == "tile" or (options.shift or options.frames) < options.frames:
            return True
        # In training, a bucket with too few entries for a batch is filled from several epochs.
        has_buckets = options.batching == "bucket"
        fewest = np.bincount(self.canvas_numbers).min() if has_buckets else len(self)
        return options.training and bool(fewest < options.batch_size)

    @property
    def scales(self) -> bool:
        return bool(self.options.augment.scale) or any(
            geometry.scaled != geometry.original for geometry in self.items.geometries
        )

    @property
    def crops(self) -> bool:
        """Whether some window is not its whole scaled image."""
        return self.options.augment.moves_window or any(
            geometry.size != geometry.scaled for geometry in self.items.geometries
        )

    @functools.cached_property
    def may_pad(self) -> bool:
        """Whether a batch can hold pixels that are not part of an image."""
        augment = self.options.augment
        if augment.function or augment.warps or (augment.scale and augment.scale[0] < 1):
            return True
        if self.totals.has_padding:
            return True
        contents = narrow(np.array([geometry.content for geometry in self.items.geometries]))
        if self.options.batching == "ragged":
            return bool((contents < _frames(self.items, self.options)).any())
        least = _over_entries(np.minimum, contents, self.items, self.starts, self.options.frames)
        return bool((least < narrow(self.canvases)[self.canvas_numbers]).any())


def plan_epoch(dataset: StoredDataset, options: InputOptions) -> EpochPlan:
    """Lists an epoch's entries, or raises `UsageError` if they cannot be batched as asked."""
    index = dataset.index(options.split)
    labelled_only = options.training and dataset.manifest.has_labels
    items, totals = list_items(index, options, labelled_only=labelled_only)
    _check_choice(dataset, options.split)
    _check_samples(dataset.root, options.split, len(index), totals.samples)
    if options.window:
        items, starts = find_windows(dataset, items, options)
    else:
        starts = narrow(np.arange(len(items)))

    frames = _frames(items, options)
    canvases, numbers = number_shapes(
        *_over_entries(np.maximum, frames, items, starts, options.frames).T
    )
    if options.batching == "fixed":
        is_read = np.zeros(len(items), bool)
        for frame in range(options.frames):
            is_read[frame:][starts] = True
        _check_one_shape(dataset.root, frames[items.geometry_numbers[is_read]])
    elif options.buckets:
        padded = buckets.pad_up(canvases, np.bincount(numbers), options.buckets)
        canvases, bucket_numbers = number_shapes(*padded.T)
        numbers = bucket_numbers[numbers]
    if options.batching == "bucket" and options.training and options.epoch is None:
        _warn_of_rare_shapes(np.bincount(numbers), options.batch_size)
    if options.augment.turn and options.batching != "ragged":
        _check_square(frames[items.geometry_numbers])
    return EpochPlan(items, totals, starts, canvases, numbers, options)


def _check_choice(dataset: StoredDataset, split: str) -> None:
    """Says so if the split leaves out some of the chosen keys, or has nothing of the fold."""
    read, chosen = len(dataset.index(split)), len(dataset.index())
    if not read and dataset.view.choice.keys is None and dataset.view.choice.fold is not None:
        raise UsageError(
            f"{dataset.root}: expected samples in the split {split!r} with fold="
            f"{dataset.view.choice.fold}, found none. Choose another fold, or build with --folds."
        )
    if dataset.view.choice.keys is None or read == chosen:
        return
    where = listed(name for name, found in dataset.manifest.splits.items() if found.samples)
    if not read:
        raise UsageError(
            f"{dataset.root}: expected some of the keys in the split {split!r}, found them only in "
            f'{where}. Name such a split, or read split="all".'
        )
    _LOG.info(f"The keys choose {counted(chosen, 'record')}; the split {split!r} has {read:,}.")


def _check_samples(root: str, split: str, stored: int, usable: int) -> None:
    if not stored:
        raise UsageError(
            f"{root}: expected samples in the split {split!r}, found none. "
            'Read split="all", or build again with more samples or other --splits.'
        )
    if not usable:
        raise UsageError(
            f"{root}: expected labelled samples to train on in the split {split!r}, found only "
            "ones whose labels are not known. Read another split, or leave out training=True."
        )
    if unknown := stored - usable:
        _LOG.info("Training leaves out %s whose labels are not known.", counted(unknown, "sample"))


def _frames(items: Items, options: InputOptions) -> np.ndarray:
    """Returns `[geometries, 2]`: the shape that each one gives, once it is cropped."""
    return narrow(np.array([options.augment.crop or each.size for each in items.geometries]))


def _over_entries(
    choose: np.ufunc, shapes: np.ndarray, items: Items, starts: np.ndarray, length: int
) -> np.ndarray:
    """Returns `[entries, 2]`: each entry's least or greatest sides, given each geometry's."""
    of_frames = (shapes[items.geometry_numbers[frame:][starts]] for frame in range(length))
    return functools.reduce(choose, of_frames)


def _list_shapes(frames: np.ndarray) -> str:
    """Lists the commonest shapes first, and equally common ones in the order of the samples."""
    shapes, numbers = number_shapes(*frames.T)
    _, firsts, counts = np.unique(numbers, return_index=True, return_counts=True)
    order = np.lexsort((firsts, -counts))
    return listed((f"{shapes[n, 0]}x{shapes[n, 1]} ({counts[n]:,})" for n in order), 10)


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


def _warn_of_rare_shapes(counts: np.ndarray, batch_size: int) -> None:
    if len(counts) > 1 and (rare := counts[counts < batch_size].sum()):
        _LOG.warning(
            f"{rare} samples have a shape too rare to fill a batch of {batch_size}, so their "
            "batches repeat them. Set buckets= to pad them to a few common sizes."
        )
