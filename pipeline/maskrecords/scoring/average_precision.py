"""Average precision as COCO and Pascal VOC define it, gathered one image at a time."""

import collections
from collections.abc import Callable

import numpy as np

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
MISS, EXCUSED = -1, -2
"""What a prediction is matched to if that is no object."""

_RECALLS = np.linspace(0, 1, 101)


def match_as_coco(ious: np.ndarray, excuses: np.ndarray) -> np.ndarray:
    """Returns `[P, thresholds]`: each prediction takes the best object that is still free.

    The rows of `ious` are ranked. `excuses` holds each one's overlap with what is not scored.
    """
    matches = np.where(excuses[:, None] >= IOU_THRESHOLDS, EXCUSED, MISS)
    # Of equal matches, pycocotools takes the last.
    ious, last = ious[:, ::-1], ious.shape[1] - 1
    is_free = np.ones((len(IOU_THRESHOLDS), ious.shape[1]), bool)
    for row in np.flatnonzero(ious.max(axis=1, initial=0) >= IOU_THRESHOLDS[0]):
        available = ious[row] * is_free
        is_hit = available.max(axis=1) >= IOU_THRESHOLDS
        best = available.argmax(axis=1)[is_hit]
        is_free[is_hit, best] = False
        matches[row, is_hit] = last - best
    return matches


def match_as_voc(ious: np.ndarray, is_difficult: np.ndarray) -> np.ndarray:
    """Returns `[P, 1]`: each ranked prediction gets the object that it overlaps most, or none."""
    matches, taken = np.full((len(ious), 1), MISS), set()
    for row in np.flatnonzero(ious.max(axis=1, initial=0) >= IOU_THRESHOLDS[0]):
        if is_difficult[best := ious[row].argmax()]:
            matches[row] = EXCUSED
        elif best not in taken:
            matches[row] = best
            taken.add(best)
    return matches


def sampled_area(recalls: np.ndarray, precisions: np.ndarray) -> float:
    """COCO's mean precision at 101 recalls."""
    return float(np.append(precisions, 0)[np.searchsorted(recalls, _RECALLS)].mean())


def whole_area(recalls: np.ndarray, precisions: np.ndarray) -> float:
    """VOC's area under the curve, as since 2010."""
    return float(np.diff(recalls, prepend=0) @ precisions)


class AveragePrecision:
    """Gathers the matches of each class. `area` sums up a curve of precision over recall."""

    def __init__(self, area: Callable[[np.ndarray, np.ndarray], float]) -> None:
        self._area = area
        self._objects: collections.Counter[str] = collections.Counter()
        self._scores: dict[str, list[np.ndarray]] = collections.defaultdict(list)
        self._outcomes: dict[str, list[np.ndarray]] = collections.defaultdict(list)

    def add(self, name: str, objects: int, scores: np.ndarray, matches: np.ndarray) -> None:
        """Adds one class of one image, which has so many `objects` to be found."""
        self._objects[name] += objects
        self._scores[name].append(scores)
        self._outcomes[name].append(np.minimum(matches, 0).astype(np.int8))

    def by_class(self) -> dict[str, list[float]]:
        """Returns the figure at each threshold, for the classes that have an object."""
        areas = {}
        for name, objects in sorted((+self._objects).items()):
            ranking = np.argsort(-np.concatenate(self._scores[name]), kind="stable")
            outcomes = np.concatenate(self._outcomes[name])[ranking]
            areas[name] = [self._of_curve(column, objects) for column in outcomes.T]
        return areas

    def _of_curve(self, outcomes: np.ndarray, objects: int) -> float:
        hits = np.cumsum(outcomes[outcomes != EXCUSED] != MISS)
        precisions = hits / np.arange(1, len(hits) + 1)
        return self._area(hits / objects, np.maximum.accumulate(precisions[::-1])[::-1])
