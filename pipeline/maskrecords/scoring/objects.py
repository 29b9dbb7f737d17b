"""Matches predicted objects with true ones, and keeps the totals."""

import collections
import enum
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from maskrecords.samples.runs import Runs
from maskrecords.samples.sample import Instance, Sample
from maskrecords.scoring import average_precision as ap
from maskrecords.scoring.confusion import BACKGROUND, Confusion, Scores, mean, of_objects
from maskrecords.scoring.overlaps import Overlaps
from maskrecords.scoring.prediction import Prediction
from maskrecords.scoring.rules import Rules


class Outcome(enum.StrEnum):
    """What became of a true or a predicted object, at an IoU of 0.5."""

    FOUND = "found"
    MISSED = "missed"
    EXTRA = "extra"
    WRONG_CLASS = "wrong class"
    NOT_SCORED = "not scored"


class Matched(NamedTuple):
    """An outcome for each instance of a sample, and for each of its prediction."""

    true: list[Outcome]
    predicted: list[Outcome]
    confusion: Confusion


class Matcher:
    """Scores objects by their masks or by their boxes. `metric` is what their AP is called.

    Attributes:
        confusion: A missed object is predicted as the background, and an extra one is truly that.
        most_detections: The most predictions of one class in one image.
    """

    def __init__(
        self,
        metric: str,
        measure: Callable[[Prediction, Sequence[Instance], Runs], Overlaps],
        rules: Rules,
    ) -> None:
        self._metric, self._measure, self._rules = metric, measure, rules
        self._coco = ap.AveragePrecision(ap.sampled_area)
        self._voc = ap.AveragePrecision(ap.whole_area)
        self.confusion, self.most_detections = Confusion(), 0

    def add(self, sample: Sample, prediction: Prediction) -> Matched:
        rules, is_voc = self._rules, self._rules.benchmark == "voc"
        overlaps = self._measure(prediction, sample.instances, sample.ignore)
        true, found = (
            np.array([one.label for one in side.instances], object) for side in (sample, prediction)
        )
        is_crowd = np.array([one.is_crowd for one in sample.instances], bool)
        is_object = ~is_crowd & np.array([not one.is_region for one in sample.instances], bool)
        ious = overlaps.ious(is_crowd & (not is_voc))
        unknown = rules.unknown(sample.key, set(found))

        partners = np.full(len(found), ap.EXCUSED)
        ranking = np.argsort(-prediction.scores, kind="stable")
        for name in {*found, *true}:
            rows = ranking[found[ranking] == name]
            self.most_detections = max(self.most_detections, len(rows))
            rows, is_of_class = rows[: rules.max_detections], true == name
            columns, scores = np.flatnonzero(is_of_class & is_object), prediction.scores[rows]
            on_crowd = ious[rows][:, is_of_class & is_crowd].max(axis=1, initial=0)
            excuses = np.maximum(np.maximum(on_crowd, overlaps.unlabelled[rows]), name in unknown)
            matches = ap.match_as_coco(ious[rows][:, columns], excuses)
            self._coco.add(name, len(columns), scores, matches)
            partners[rows] = [columns[match] if match >= 0 else match for match in matches[:, 0]]
            if is_voc:
                rivals = is_of_class & (is_object | is_crowd)
                matches = ap.match_as_voc(ious[rows][:, rivals], is_crowd[rivals])
                matches[(matches == ap.MISS) & (partners[rows, None] == ap.EXCUSED)] = ap.EXCUSED
                self._voc.add(name, len(columns), scores, matches)

        partners[prediction.scores < rules.min_confidence] = ap.EXCUSED
        _pair_other_classes(partners, ranking, ious * is_object * (found[:, None] != true))
        matched = _outcomes(partners, true, found, is_object)
        self.confusion.add(matched.confusion)
        return matched

    def scores(self) -> Scores:
        """Only the classes that have a true object are listed and averaged."""
        metric, counted, voc = self._metric, of_objects(self.confusion), self._voc.by_class()
        per_class = {
            name: {metric: mean(areas), f"{metric}50": areas[0], f"{metric}75": areas[5]}
            | ({"voc_map": voc[name][0]} if voc else {})
            for name, areas in self._coco.by_class().items()
        }
        names = [metric, f"{metric}50", f"{metric}75", *(["voc_map"] if voc else [])]
        overall = {key: mean(scores[key] for scores in per_class.values()) for key in names}
        return Scores(
            overall | counted.overall,
            {name: scores | counted.per_class[name] for name, scores in per_class.items()},
        )


def _pair_other_classes(partners: np.ndarray, ranking: np.ndarray, ious: np.ndarray) -> None:
    """Gives each prediction that is left the object of another class that it covers."""
    rows = ranking[partners[ranking] == ap.MISS]
    columns = np.setdiff1d(np.arange(ious.shape[1]), partners)
    matches = ap.match_as_coco(ious[rows][:, columns], np.zeros(len(rows)))[:, 0]
    partners[rows[matches >= 0]] = columns[matches[matches >= 0]]


def _outcomes(
    partners: np.ndarray, true: np.ndarray, found: np.ndarray, is_object: np.ndarray
) -> Matched:
    of_true = [Outcome.MISSED if counts else Outcome.NOT_SCORED for counts in is_object]
    of_found, pairs = [], collections.Counter[tuple[str, str]]()
    for name, partner in zip(found, partners.tolist(), strict=True):
        if partner == ap.EXCUSED:
            of_found.append(Outcome.NOT_SCORED)
        elif partner == ap.MISS:
            of_found.append(Outcome.EXTRA)
            pairs[BACKGROUND, name] += 1
        else:
            of_true[partner] = Outcome.FOUND if true[partner] == name else Outcome.WRONG_CLASS
            of_found.append(of_true[partner])
            pairs[true[partner], name] += 1
    missed = (name for name, one in zip(true, of_true, strict=True) if one == Outcome.MISSED)
    pairs.update((name, BACKGROUND) for name in missed)
    return Matched(of_true, of_found, Confusion(pairs))
