"""Compares a sample's labels with a prediction pixel by pixel."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self

import numpy as np

from maskrecords.samples import runs
from maskrecords.samples.geometry import Shape
from maskrecords.samples.runs import Runs
from maskrecords.samples.sample import Instance, Sample
from maskrecords.scoring.confusion import BACKGROUND, Confusion, Counts
from maskrecords.scoring.overlaps import intersections
from maskrecords.scoring.prediction import Prediction
from maskrecords.scoring.rules import Rules

_PIXELS_AT_ONCE = 2**20


class ClassMaps(NamedTuple):
    """`true` and `predicted` are `[H, W]` places in `names`, which has the background first."""

    names: list[str]
    true: np.ndarray
    predicted: np.ndarray
    is_scored: np.ndarray

    @classmethod
    def of(cls, sample: Sample, prediction: Prediction, rules: Rules) -> Self:
        """Where instances overlap, the later label and the likelier prediction are on top."""
        shape, found = prediction.shape, prediction.confident(rules.min_confidence).instances
        names = [BACKGROUND, *sorted({one.label for one in (*sample.instances, *found)})]
        places = {name: place for place, name in enumerate(names)}
        true, predicted = _paint(sample.instances, shape, places), _paint(found, shape, places)
        is_scored = ~runs.to_mask(_left_out(sample, rules), shape)
        if unknown := rules.unknown(sample.key, set(names[1:])):
            is_scored &= (true > 0) | ~np.isin(predicted, [places[name] for name in unknown])
        return cls(names, true, predicted, is_scored)

    def confusion(self) -> Confusion:
        true, predicted = self.true[self.is_scored], self.predicted[self.is_scored]
        kinds = len(self.names)
        counts = np.zeros(kinds**2, np.int64)
        for start in range(0, len(true), _PIXELS_AT_ONCE):
            part = slice(start, start + _PIXELS_AT_ONCE)
            pairs = true[part].astype(np.intp) * kinds + predicted[part]
            counts += np.bincount(pairs, minlength=kinds**2)
        return Confusion(
            {
                (self.names[pair // kinds], self.names[pair % kinds]): int(counts[pair])
                for pair in np.flatnonzero(counts).tolist()
            }
        )


def objects_of(sample: Sample) -> tuple[Instance, ...]:
    """Leaves out the regions of a class map, which are background to a task of objects."""
    return tuple(one for one in sample.instances if one.is_crowd or not one.is_region)


def covered(sample: Sample, prediction: Prediction, rules: Rules) -> dict[str | None, Counts]:
    """Counts the pixels of each class's objects, and under None those of all objects.

    Unlike in a class map, an object that lies under one of another class keeps its pixels.
    """
    found = prediction.confident(rules.min_confidence).instances
    unknown, left_out = (
        rules.unknown(sample.key, {one.label for one in found}),
        _left_out(sample, rules),
    )
    sides = objects_of(sample), [one for one in found if one.label not in unknown]
    counts: dict[str | None, Counts] = {}
    for name in {None, *(one.label for side in sides for one in side)}:
        areas = [runs.union([i.runs for i in side if name in (None, i.label)]) for side in sides]
        if len(left_out):
            areas = [runs.without(area, left_out, prediction.shape) for area in areas]
        shared = int(intersections(areas[:1], areas[1:])[0, 0])
        counts[name] = Counts(runs.area(areas[0]), runs.area(areas[1]), shared)
    return counts


def _left_out(sample: Sample, rules: Rules) -> Runs:
    crowds = [one.runs for one in sample.instances if one.is_crowd]
    return runs.union([sample.ignore, *([] if rules.benchmark == "cityscapes" else crowds)])


def _paint(instances: Iterable[Instance], shape: Shape, places: Mapping[str, int]) -> np.ndarray:
    painted = np.zeros(shape, np.min_scalar_type(len(places)))
    for one in instances:
        if len(one.runs):
            top, bottom = one.runs[0, 0], one.runs[-1, 0] + 1
            rows = runs.to_mask(one.runs - (top, 0, 0), (bottom - top, shape[1]))
            painted[top:bottom][rows] = places[one.label]
    return painted
