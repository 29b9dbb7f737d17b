"""How the predicted objects of an image overlap its true ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from maskrecords.samples import runs
from maskrecords.samples.runs import Runs
from maskrecords.samples.sample import Instance
from maskrecords.scoring.prediction import Prediction


class Overlaps(NamedTuple):
    """The areas of P predicted objects and T true ones.

    `intersections` is `[P, T]`. `unlabelled` is the share of each prediction on ignored pixels.
    """

    intersections: np.ndarray
    predicted_areas: np.ndarray
    true_areas: np.ndarray
    unlabelled: np.ndarray

    def ious(self, is_crowd: np.ndarray) -> np.ndarray:
        """Returns `[P, T]`. For a crowd, it is the share of the prediction that lies on it."""
        shared, areas = self.intersections, self.predicted_areas[:, None]
        wholes = np.where(is_crowd, areas, areas + self.true_areas - shared)
        return shared / np.maximum(wholes, np.finfo(float).tiny)


def of_masks(prediction: Prediction, objects: Sequence[Instance], ignore: Runs) -> Overlaps:
    """Ignored pixels are left out of every area."""
    found, true = [one.runs for one in prediction.instances], [one.runs for one in objects]
    for place in np.flatnonzero(intersections(true, [ignore])).tolist():
        true[place] = runs.without(true[place], ignore, prediction.shape)
    shared = intersections(found, [*true, ignore])
    whole, true_areas = (np.array([*map(runs.area, masks)], float) for masks in (found, true))
    ignored = shared[:, -1]
    return Overlaps(shared[:, :-1], whole - ignored, true_areas, ignored / np.maximum(whole, 1))


def of_boxes(prediction: Prediction, objects: Sequence[Instance], ignore: Runs) -> Overlaps:
    found, true = prediction.boxes, runs.measure([one.runs for one in objects])[1]
    lows = np.maximum(found[:, None, :2], true[:, :2])
    highs = np.minimum(found[:, None, 2:], true[:, 2:])
    unlabelled = np.zeros(len(found))
    if len(ignore):
        filled = [runs.from_box(*box) for box in found.round().astype(int).clip(0).tolist()]
        areas = np.array([*map(runs.area, filled)])
        unlabelled = intersections(filled, [ignore])[:, 0] / np.maximum(areas, 1)
    return Overlaps(
        np.maximum(highs - lows, 0).prod(axis=2),
        (found[:, 2:] - found[:, :2]).prod(axis=1),
        (true[:, 2:] - true[:, :2]).prod(axis=1),
        unlabelled,
    )


def intersections(first: Sequence[Runs], second: Sequence[Runs]) -> np.ndarray:
    """Returns the pixels that each mask of one list shares with each mask of the other."""
    (starts, stops, owners), (begins, ends, others) = _stretches(first), _stretches(second)
    lows = np.searchsorted(np.maximum.accumulate(ends), starts, side="right")
    counts = np.maximum(np.searchsorted(begins, stops) - lows, 0)
    one, other = np.repeat(np.arange(len(starts)), counts), runs.ranges(lows, counts)
    shared = np.minimum(stops[one], ends[other]) - np.maximum(starts[one], begins[other])
    pairs, shape = owners[one] * len(second) + others[other], (len(first), len(second))
    return np.bincount(pairs, shared.clip(0), shape[0] * shape[1]).reshape(shape)


def _stretches(masks: Sequence[Runs]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns where the masks' runs start and stop on one line, in order, and whose each is."""
    joined, counts = runs.join(masks)
    rows, starts, stops = joined.astype(np.int64).T
    order = np.argsort(rows << 32 | starts)
    owners = np.repeat(np.arange(len(masks)), counts)
    return (rows << 32 | starts)[order], (rows << 32 | stops)[order], owners[order]
