"""Each task's metrics, gathered one sample at a time. Classes are matched by name."""

import abc
import collections
from collections.abc import Sequence
from typing import Any, NamedTuple

from maskrecords.samples.sample import Sample
from maskrecords.scoring import confusion, overlaps
from maskrecords.scoring.confusion import BACKGROUND, Confusion, Counts, Scores, mean
from maskrecords.scoring.objects import Matcher, Outcome
from maskrecords.scoring.pixels import ClassMaps, covered
from maskrecords.scoring.prediction import Prediction
from maskrecords.scoring.rules import Rules
from maskrecords.serving.tasks import TaskName

_COCO_DETECTIONS = 100


class Scored(NamedTuple):
    """A prediction for one sample, and how it fared.

    Attributes:
        figures: Its cells in the table of samples. `score` is from 0 to 1, and higher is better.
        true: For a task of objects, the outcome of each of the sample's instances.
        predicted: The same for each of the prediction's.
    """

    prediction: Prediction
    figures: dict[str, Any]
    true: Sequence[Outcome] = ()
    predicted: Sequence[Outcome] = ()


class Scorer(abc.ABC):
    """Takes samples with their predictions, and keeps only totals."""

    def __init__(self, rules: Rules) -> None:
        self.rules, self.confusion = rules, Confusion()

    @abc.abstractmethod
    def add(self, sample: Sample, prediction: Prediction) -> Scored: ...

    @abc.abstractmethod
    def scores(self) -> Scores: ...

    @abc.abstractmethod
    def judged_by(self) -> str:
        """Returns the name of the metric that suits the data."""

    def constant_score(self) -> float:
        """Returns the best in that metric that one and the same answer everywhere would reach."""
        twins = []
        for counts in self.confusion.of_constant_answers():
            twins.append(twin := type(self)(self.rules))
            twin.confusion = counts
        return max((twin.scores().overall[self.judged_by()] for twin in twins), default=0.0)

    def notes(self) -> list[str]:
        return []


class _Segment(Scorer):
    def add(self, sample: Sample, prediction: Prediction) -> Scored:
        counts = ClassMaps.of(sample, prediction, self.rules).confusion()
        self.confusion.add(counts)
        ious = [one.iou for name, one in counts.by_class().items() if name != BACKGROUND]
        overall = confusion.of_pixels(counts).overall
        return Scored(prediction, {"score": mean(ious or [1.0]), **overall})

    def scores(self) -> Scores:
        return confusion.of_pixels(self.confusion)

    def judged_by(self) -> str:
        """`iou` does not see one class taken for another."""
        names = {*self.rules.manifest.class_names, *self.confusion.by_class()} - {BACKGROUND}
        return "mean_iou" if len(names) > 1 else "iou"


class _Classify(Scorer):
    def add(self, sample: Sample, prediction: Prediction) -> Scored:
        assert sample.label is not None
        guess = prediction.label or ""
        self.confusion.add(Confusion({(sample.label, guess): 1}))
        is_right, chances = guess == sample.label, prediction.probabilities
        score = chances.get(sample.label, 0.0) if chances else float(is_right)
        figures = {"score": score, "label": sample.label, "predicted": guess, "correct": is_right}
        return Scored(prediction, figures)

    def scores(self) -> Scores:
        return confusion.of_images(self.confusion)

    def judged_by(self) -> str:
        return "balanced_accuracy"


class _Detect(Scorer):
    _metric, _measure = "box_map", staticmethod(overlaps.of_boxes)

    def __init__(self, rules: Rules) -> None:
        self._matcher = Matcher(self._metric, self._measure, rules)
        self.rules, self.confusion = rules, self._matcher.confusion

    def add(self, sample: Sample, prediction: Prediction) -> Scored:
        matched = self._matcher.add(sample, prediction)
        counts = confusion.object_counts(matched.confusion)
        shares = counts.or_perfect()
        figures = {
            "score": shares.dice,
            "precision": shares.precision,
            "recall": shares.recall,
            "objects": counts.true,
            "found": counts.both,
            "missed": matched.true.count(Outcome.MISSED),
            "extra": matched.predicted.count(Outcome.EXTRA),
            "wrong_class": matched.true.count(Outcome.WRONG_CLASS),
        }
        return Scored(prediction, figures, matched.true, matched.predicted)

    def scores(self) -> Scores:
        return self._matcher.scores()

    def judged_by(self) -> str:
        return self._metric

    def constant_score(self) -> float:
        """The constant answer is that there is no object."""
        return 0.0

    def notes(self) -> list[str]:
        most, limit = self._matcher.most_detections, self.rules.max_detections
        crowded = f"An image has {most:,} predictions of one class"
        if limit and most > limit:
            return [f"{crowded}, of which only the best {limit:,} count."]
        if not limit and most > _COCO_DETECTIONS and self.rules.manifest.layout == "coco":
            return [
                f"{crowded}, and all count. For the figures of COCO's own tool, give "
                f"--max-detections {_COCO_DETECTIONS}."
            ]
        return []


class _Instances(_Detect):
    """Scores the objects, and also the pixels that they cover."""

    _metric, _measure = "mask_ap", staticmethod(overlaps.of_masks)

    def __init__(self, rules: Rules) -> None:
        super().__init__(rules)
        self._pixels: dict[str | None, Counts] = collections.defaultdict(Counts)

    def add(self, sample: Sample, prediction: Prediction) -> Scored:
        scored, pixels = super().add(sample, prediction), covered(sample, prediction, self.rules)
        for name, counts in pixels.items():
            self._pixels[name] = Counts.total([self._pixels[name], counts])
        return scored._replace(figures=scored.figures | _overlap(pixels[None].or_perfect()))

    def scores(self) -> Scores:
        overall, per_class = super().scores()
        return Scores(
            overall | _overlap(self._pixels[None].or_perfect()),
            {name: scores | _overlap(self._pixels[name]) for name, scores in per_class.items()},
        )


def _overlap(counts: Counts) -> dict[str, float]:
    return {"iou": counts.iou, "dice": counts.dice}


SCORERS: dict[TaskName, type[Scorer]] = {
    "segment": _Segment,
    "instances": _Instances,
    "detect": _Detect,
    "classify": _Classify,
}
