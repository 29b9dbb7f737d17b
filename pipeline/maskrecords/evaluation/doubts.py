"""Signs, in the finished scores, that predictions were read in another way than was meant."""

import numpy as np
import scipy.optimize

from maskrecords.evaluation.predictors.predictor import Predictor
from maskrecords.scoring.confusion import BACKGROUND, Confusion
from maskrecords.scoring.scorers import Scorer
from maskrecords.serving.tasks import TASKS
from maskrecords.text import listed


def raise_doubts(predictor: Predictor, scorer: Scorer) -> None:
    notes, task = predictor.scope.notes, TASKS[predictor.task]
    for note in scorer.notes():
        notes.add(f"{predictor.name}: {note}")
    known = task.class_names(predictor.scope.dataset.manifest)
    if others := [name for name in scorer.confusion.by_class() if name not in known]:
        notes.warn(
            f"{predictor.name} predicts {listed(map(repr, others))}, which the data set does not "
            "have, and that counts as an error. If it has them by other names, give --map."
        )
    swaps = _better_names(scorer.confusion, task.unit == "object") if predictor.has_numbers else []
    if swaps:
        renames = listed(f"{ours!r} were {theirs!r}" for ours, theirs in swaps)
        notes.warn(
            f"{predictor.name} may number its classes in another way than was taken. Most errors "
            f"would go if {renames}. If so, name its values with --values."
        )


def _better_names(confusion: Confusion, is_of_objects: bool) -> list[tuple[str, str]]:
    """Returns other names for the predicted classes, if they would undo most confusions."""
    names = [name for name in confusion.by_class() if name != BACKGROUND or not is_of_objects]
    counts = np.zeros((len(names), len(names)), np.int64)
    places = {name: place for place, name in enumerate(names)}
    for (true, predicted), count in confusion.counts.items():
        if true in places and predicted in places:
            counts[places[predicted], places[true]] = count
    rows, columns = scipy.optimize.linear_sum_assignment(counts, maximize=True)
    errors, fewest = counts.sum() - counts.trace(), counts.sum() - counts[rows, columns].sum()
    if not errors > 2 * fewest:
        return []
    pairs = zip(rows.tolist(), columns.tolist(), strict=True)
    return [(names[row], names[new]) for row, new in pairs if row != new and counts[row, new]]
