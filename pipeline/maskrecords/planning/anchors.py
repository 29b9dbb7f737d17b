"""Anchor shapes for the `grid` target, fitted to a data set's train boxes. NumPy only."""

import math
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from maskrecords.errors import UsageError
from maskrecords.planning.options import ShapeKeywords
from maskrecords.planning.totals import OBJECT_COLUMNS, count_objects
from maskrecords.records import examples, keys
from maskrecords.records.choosing.choice import Classes
from maskrecords.records.dataset import StoredDataset, open_dataset
from maskrecords.records.index import Index, Row
from maskrecords.samples.geometry import ShapeOptions

# This many samples are ample to fit a few anchors, and the limit keeps the start quick.
_MAX_SAMPLES = 1000
_MAX_ROUNDS = 100


def fit_anchors(
    out: str | os.PathLike[str],
    count: int = 3,
    *,
    size: Any = None,
    resize: str = "fit",
    version: int | None = None,
    classes: Classes = None,
) -> np.ndarray:
    """Returns the anchors that `input_fn(out, anchors=count)` uses, for `ops.decode_grid`.

    Give the other arguments as you give them to `input_fn`. The result is `[count, 2]`:
    (height, width) as fractions of the image, smallest first.
    """
    if not isinstance(count, int) or count < 1:
        raise UsageError(f"count: expected a whole number from 1 up, found {count!r}.")
    dataset = open_dataset(out, version, classes=classes)
    return anchors_of(dataset, count, ShapeKeywords(size=size, resize=resize))


def anchors_of(dataset: StoredDataset, count: int, shape: ShapeOptions) -> np.ndarray:
    """Fits anchors to the splits that the graph was analyzed on, whichever samples are read."""
    dataset = dataset.whole()
    return anchors_in(dataset, dataset.manifest.statistics.splits, count, shape)


def anchors_in(
    dataset: StoredDataset, splits: Sequence[str], count: int, shape: ShapeOptions
) -> np.ndarray:
    indices = [dataset.index(split) for split in splits]
    candidates = [_with_boxes(index) for index in indices]
    if not (total := sum(map(len, candidates))):
        raise UsageError(
            f"{dataset.root}: expected train boxes to fit anchors to, found none; crowds and the "
            "regions of class maps have no box. Build from instance masks, or give "
            "anchors=[(height, width), ...]."
        )
    step, passed, sides = math.ceil(total / _MAX_SAMPLES), 0, []
    for index, positions in zip(indices, candidates, strict=True):
        rows = index.rows(positions[-passed % step :: step])
        sides += [_box_sides(dataset, row, shape) for row in rows]
        passed += len(positions)
    return _cluster(np.concatenate(sides), count)


def _with_boxes(index: Index) -> np.ndarray:
    """Returns the positions of the records that have a box, in key order."""
    has_box = [count_objects(table) > 0 for _, table in index.parts(*OBJECT_COLUMNS)]
    order = index.key_order()
    return order[np.concatenate(has_box)[order]] if has_box else order


def _box_sides(dataset: StoredDataset, row: Row, shape: ShapeOptions) -> np.ndarray:
    record, summary = examples.Parsed(dataset.record(row)), row.summary
    sides = keys.YMIN, keys.XMIN, keys.YMAX, keys.XMAX
    boxes = np.array([record[side] for side in sides]).T
    if (kept := dataset.view.classes) is not None:
        boxes = boxes[[name.decode() in kept for name in record[keys.CLASS]]]
    boxes = np.delete(boxes, [*summary.crowds, *summary.regions], axis=0)
    geometry = shape.geometries(summary.shape)[0]
    return np.minimum((boxes[:, 2:] - boxes[:, :2]) * geometry.scaled / geometry.size, 1)


def _cluster(sides: np.ndarray, count: int) -> np.ndarray:
    """k-means by the overlap of shapes, started from quantiles of area so that it needs no seed."""
    areas = sides.prod(axis=1)
    anchors = sides[np.argsort(areas)[(2 * np.arange(count) + 1) * len(sides) // (2 * count)]]
    for _ in range(_MAX_ROUNDS):
        shared = np.minimum(sides[:, None], anchors).prod(axis=2)
        overlaps = shared / (areas[:, None] + anchors.prod(axis=1) - shared)
        nearest, previous = overlaps.argmax(axis=1), anchors.copy()
        for index in np.unique(nearest):
            anchors[index] = np.median(sides[nearest == index], axis=0)
        if len(idle := np.setdiff1d(np.arange(count), nearest)):
            anchors[idle[0]] = sides[overlaps.max(axis=1).argmin()]
        if np.array_equal(anchors, previous):
            break
    return anchors[np.argsort(anchors.prod(axis=1), kind="stable")]
