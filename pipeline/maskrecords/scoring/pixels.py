"""A sample's labels and a prediction as two class maps."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self

import numpy as np

from maskrecords.samples import runs
from maskrecords.samples.geometry import Shape
from maskrecords.samples.sample import Instance, Sample
from maskrecords.scoring.confusion import BACKGROUND, Confusion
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
        crowds = [one.runs for one in sample.instances if one.is_crowd]
        left_out = [sample.ignore, *([] if rules.benchmark == "cityscapes" else crowds)]
        is_scored = ~runs.to_mask(runs.union(left_out), shape)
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


def _paint(instances: Iterable[Instance], shape: Shape, places: Mapping[str, int]) -> np.ndarray:
    painted = np.zeros(shape, np.min_scalar_type(len(places)))
    for one in instances:
        if len(one.runs):
            top, bottom = one.runs[0, 0], one.runs[-1, 0] + 1
            rows = runs.to_mask(one.runs - (top, 0, 0), (bottom - top, shape[1]))
            painted[top:bottom][rows] = places[one.label]
    return painted
