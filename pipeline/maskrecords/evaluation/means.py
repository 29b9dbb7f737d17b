"""Makes the means of two models comparable.

A mean is over the classes that are labelled or predicted, as in the benchmarks. So where no scored
sample has some class, one pixel of it adds a 0 to one model's mean, and nothing to another's.
"""

import dataclasses
from collections.abc import Sequence

from maskrecords.evaluation.notes import Notes
from maskrecords.scoring.confusion import mean
from maskrecords.scoring.metrics import of_one_class
from maskrecords.scoring.results import Evaluation
from maskrecords.text import listed

_MEANS = ("mean_iou", "mean_dice", "mean_f1")


def over_labelled_classes(results: Sequence[Evaluation], notes: Notes) -> list[Evaluation]:
    """Leaves the classes that no scored sample has out of the means and of `per_class`."""
    if names := set().union(*map(_only_predicted, results)):
        notes.warn(
            f"No scored sample has {listed(map(repr, sorted(names)))}, so the scores are those of "
            "the other classes. A prediction of such a class counts as an error in the true one."
        )
    return [_restricted(result) for result in results]


def warn_if_unlike(first: Evaluation, second: Evaluation, notes: Notes) -> None:
    """Gives the figures that can be compared, if the two means are over different classes."""
    if names := _only_predicted(first) ^ _only_predicted(second):
        metric = next(name for name in _MEANS if name in first.metrics)
        one, other = (_restricted(result).metrics[metric] for result in (first, second))
        notes.warn(
            f"No scored sample has {listed(map(repr, sorted(names)))}. Such a class adds a 0 to "
            "the means of only the model that predicts it, so these cannot be compared. Over the "
            f"labelled classes, {metric} is {one:.4f} against {other:.4f}."
        )


def _only_predicted(result: Evaluation) -> set[str]:
    """Returns the classes that count in the means although no scored sample has them."""
    guesses = set().union(*result.confusion.values())
    averaged = guesses if result.task == "classify" else set(result.per_class)
    return averaged - result.confusion.keys()


def _restricted(result: Evaluation) -> Evaluation:
    per_class = {name: one for name, one in result.per_class.items() if name in result.confusion}
    means = {
        metric: mean(scores[of_one_class(metric)] for scores in per_class.values())
        for metric in _MEANS
        if metric in result.metrics
    }
    return dataclasses.replace(result, metrics=result.metrics | means, per_class=per_class)
