"""IoU, accuracy and COCO's average precision, gathered one image at a time. NumPy only."""

import collections
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
_RECALLS = np.linspace(0, 1, 101)


class Scores(NamedTuple):
    """Metrics by name, overall and for each class that has something to score."""

    overall: dict[str, float]
    per_class: dict[str, dict[str, float]]


class Agreement:
    """Counts, for each class id, how often it is true, predicted and both."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._counts = np.zeros((3, len(names)), np.int64)

    def add(self, truth: np.ndarray, predicted: np.ndarray) -> None:
        """Adds the class ids of some pixels, or of some images."""
        for row, ids in enumerate([truth, predicted, truth[truth == predicted]]):
            self._counts[row] += np.bincount(ids, minlength=len(self._names))

    def iou(self) -> Scores:
        """Returns IoU over all pixels. `iou` treats all classes but the first as one foreground."""
        true, predicted, both = self._counts.tolist()
        per_class = {
            name: {"iou": both[index] / union}
            for index, name in enumerate(self._names)
            if (union := true[index] + predicted[index] - both[index])
        }
        in_either = sum(true) - both[0]
        in_both = sum(true[1:]) + sum(predicted[1:]) - in_either
        overall = {
            "iou": in_both / in_either if in_either else 1.0,
            "mean_iou": _mean([scores["iou"] for scores in per_class.values()]),
        }
        return Scores(overall, per_class)

    def accuracy(self) -> Scores:
        """Returns accuracy. That of a single class is its recall."""
        true, _, both = self._counts.tolist()
        per_class = {
            name: {"accuracy": both[index] / true[index]}
            for index, name in enumerate(self._names)
            if true[index]
        }
        overall = {
            "accuracy": sum(both) / max(sum(true), 1),
            "balanced_accuracy": _mean([scores["accuracy"] for scores in per_class.values()]),
        }
        return Scores(overall, per_class)


class Overlaps(NamedTuple):
    """How the P predicted objects of an image overlap its T true ones, in any unit of area.

    `intersections` is `[P, T]`. `unlabelled` is the share of each prediction on ignored pixels.
    """

    intersections: np.ndarray
    predicted_areas: np.ndarray
    true_areas: np.ndarray
    unlabelled: np.ndarray


class AveragePrecision:
    """COCO's AP over IoU 0.5 to 0.95, with no cap on an image's predictions.

    A prediction that matches no object is neither a hit nor a miss if it lies on a crowd of its
    class or on ignored pixels.
    """

    def __init__(self) -> None:
        self._objects: collections.Counter[str] = collections.Counter()
        self._scores: dict[str, list[np.ndarray]] = collections.defaultdict(list)
        self._outcomes: dict[str, list[np.ndarray]] = collections.defaultdict(list)

    def add(
        self,
        predicted: Sequence[str],
        scores: np.ndarray,
        true: Sequence[str],
        is_crowd: np.ndarray,
        overlaps: Overlaps,
    ) -> None:
        """Adds an image, given the class names of its predicted and true objects."""
        shared, areas = overlaps.intersections, overlaps.predicted_areas[:, None]
        wholes = np.where(is_crowd, areas, areas + overlaps.true_areas - shared)
        ious = shared / np.maximum(wholes, np.finfo(float).tiny)
        ranking = np.argsort(-scores, kind="stable")
        for name in {*predicted, *true}:
            rows = ranking[np.array(predicted, object)[ranking] == name]
            is_of_class = np.array(true, object) == name
            objects, crowds = is_of_class & ~is_crowd, is_of_class & is_crowd
            on_crowd = ious[rows][:, crowds].max(axis=1, initial=0)
            excused = np.maximum(on_crowd, overlaps.unlabelled[rows])
            self._objects[name] += int(objects.sum())
            self._scores[name].append(scores[rows])
            self._outcomes[name].append(_match(ious[rows][:, objects], excused))

    def scores(self, metric: str) -> Scores:
        """Returns `metric`, and `metric` + "50" at an IoU of 0.5 alone."""
        per_class = {}
        for name, objects in sorted((+self._objects).items()):
            ranking = np.argsort(-np.concatenate(self._scores[name]), kind="stable")
            outcomes = np.concatenate(self._outcomes[name])[ranking]
            areas = [_area_under_curve(column, objects) for column in outcomes.T]
            per_class[name] = {metric: _mean(areas), f"{metric}50": areas[0]}
        overall = {
            key: _mean([scores[key] for scores in per_class.values()])
            for key in (metric, f"{metric}50")
        }
        return Scores(overall, per_class)


def _match(ious: np.ndarray, excused: np.ndarray) -> np.ndarray:
    """Returns `[P, thresholds]`, 1 for a hit, -1 for a miss and 0 for neither; rows are ranked."""
    outcomes = np.where(excused[:, None] >= IOU_THRESHOLDS, 0, -1).astype(np.int8)
    # Of equal matches, pycocotools takes the last.
    ious = ious[:, ::-1]
    is_free = np.ones((len(IOU_THRESHOLDS), ious.shape[1]), bool)
    for row in np.flatnonzero(ious.max(axis=1, initial=0) >= IOU_THRESHOLDS[0]):
        available = ious[row] * is_free
        is_hit = available.max(axis=1) >= IOU_THRESHOLDS
        is_free[is_hit, available.argmax(axis=1)[is_hit]] = False
        outcomes[row, is_hit] = 1
    return outcomes


def _area_under_curve(outcomes: np.ndarray, objects: int) -> float:
    hits = np.cumsum(outcomes[outcomes != 0] > 0)
    precisions = np.append(hits / np.arange(1, len(hits) + 1), 0)
    envelope = np.maximum.accumulate(precisions[::-1])[::-1]
    return float(envelope[np.searchsorted(hits / objects, _RECALLS)].mean())


def _mean(values: Sequence[float]) -> float:
    return sum(values) / max(len(values), 1)
