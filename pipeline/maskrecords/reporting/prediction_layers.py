"""The layers that show a prediction, and where it differs from the labels."""

from collections.abc import Iterator, Mapping

import numpy as np

from maskrecords.reporting.layers import Layer, Mark, marks_of
from maskrecords.samples import runs
from maskrecords.samples.sample import Sample
from maskrecords.scoring.objects import Outcome
from maskrecords.scoring.pixels import ClassMaps
from maskrecords.scoring.prediction import Prediction
from maskrecords.scoring.rules import Rules
from maskrecords.scoring.scorers import Scored
from maskrecords.text import counted

# The three kinds of error stay apart for eyes that confuse red and green.
OUTCOME_COLOURS = {
    Outcome.FOUND: "#4ade80",
    Outcome.MISSED: "#38bdf8",
    Outcome.EXTRA: "#fb5c7d",
    Outcome.WRONG_CLASS: "#facc15",
    Outcome.NOT_SCORED: "#aab2c0",
}
_NO_ERRORS = (Outcome.FOUND, Outcome.NOT_SCORED)
_LIKELIEST = 5


def of_prediction(
    prediction: Prediction, rules: Rules, by_class: Mapping[str, str] | None
) -> Layer:
    if prediction.label is not None:
        return Layer(title=_with_chance(prediction.label, prediction), note=_likeliest(prediction))
    sure = prediction.confident(rules.min_confidence)
    drawn = sure.subset([place for place, one in enumerate(sure.instances) if len(one.runs)])
    marks = []
    for mark, score, box in zip(
        marks_of(drawn.instances, by_class), drawn.scores, drawn.boxes.tolist(), strict=True
    ):
        if mark.is_object:
            tag, about = f"{mark.tag} {score:.2f}".strip(), f"{mark.about}, score {score:.3f}"
            mark = mark._replace(tag=tag, about=about, box=mark.box and box)
        marks.append(mark)
    left_out = {
        f"with a score under {rules.min_confidence:g}": len(prediction.scores) - len(sure.scores),
        "with no pixel": len(sure.scores) - len(drawn.scores),
    }
    notes = (f"Not drawn: {counted(n, 'object')} {why}." for why, n in left_out.items() if n)
    return Layer(marks, note=" ".join(notes))


def _with_chance(name: str, prediction: Prediction) -> str:
    chances = prediction.probabilities
    return f"{name} {chances[name]:.2f}" if name in chances else name


def _likeliest(prediction: Prediction) -> str:
    names = sorted(prediction.probabilities, key=lambda name: -prediction.probabilities[name])
    chances = ", ".join(_with_chance(name, prediction) for name in names[:_LIKELIEST])
    return chances and f"The likeliest are {chances}."


def of_errors(sample: Sample, scored: Scored, rules: Rules) -> Layer:
    """Shows what the task counts: the whole image, objects or pixels."""
    prediction = scored.prediction
    if "correct" in scored.figures:
        guess = _with_chance(prediction.label or "nothing", prediction)
        is_right = scored.figures["correct"]
        title = f"right: {guess}" if is_right else f"{sample.label}, taken for {guess}"
        return Layer(title=title, note=_likeliest(prediction))
    if "missed" in scored.figures:
        return Layer(list(_object_errors(sample, scored, rules)), sample.ignore)
    maps = ClassMaps.of(sample, prediction, rules)
    return Layer(list(_pixel_errors(maps)), runs.from_mask(~maps.is_scored))


def _mark(area: runs.Runs, outcome: Outcome, tag: str, about: str) -> Mark:
    is_faint = outcome in _NO_ERRORS
    about = f"{outcome.capitalize()}: {about}"
    colour = OUTCOME_COLOURS[outcome]
    return Mark(area, colour, str(outcome), "" if is_faint else tag, about, is_faint=is_faint)


def _object_errors(sample: Sample, scored: Scored, rules: Rules) -> Iterator[Mark]:
    """Yields each object once: as it was predicted, or as it is labelled if it was not."""
    prediction, by_boxes = scored.prediction, "iou" not in scored.figures
    has_names = len(rules.manifest.classes) > 1
    confused = []
    for one, outcome in zip(sample.instances, scored.true, strict=True):
        if outcome == Outcome.WRONG_CLASS:
            confused.append(one)
        elif outcome == Outcome.MISSED or one.is_crowd:
            about = f"{one.label}{' (crowd)' * one.is_crowd}, {one.area:,} px"
            mark = _mark(one.runs, outcome, one.label if has_names else "", about)
            yield mark._replace(box=one.pixel_box if by_boxes or not one.has_mask else None)
    true_boxes = runs.measure([one.runs for one in confused])[1]
    for one, outcome, score, box in zip(
        prediction.instances, scored.predicted, prediction.scores, prediction.boxes, strict=True
    ):
        if score < rules.min_confidence or not len(one.runs):
            continue
        name = one.label
        if outcome == Outcome.WRONG_CLASS:
            true = confused[np.abs(true_boxes - box).sum(axis=1).argmin()]
            name = f"{true.label}, taken for {name}"
        tag = name if has_names or outcome == Outcome.WRONG_CLASS else ""
        mark = _mark(one.runs, outcome, tag, f"{name}, score {score:.3f}")
        yield mark._replace(box=box.tolist() if by_boxes or not one.has_mask else None)


def _pixel_errors(maps: ClassMaps) -> Iterator[Mark]:
    """Yields the pixels of each pair of a true and a predicted class."""
    kinds = len(maps.names)
    pairs = (
        maps.true.astype(np.min_scalar_type(kinds**2)) * kinds + maps.predicted
    ) * maps.is_scored
    for pair, area in runs.by_value(*runs.from_values(pairs)).items():
        true, predicted = divmod(pair, kinds)
        name = maps.names[true or predicted]
        if true == predicted:
            outcome = Outcome.FOUND
        elif true and predicted:
            outcome, name = Outcome.WRONG_CLASS, f"{name}, taken for {maps.names[predicted]}"
        else:
            outcome = Outcome.MISSED if true else Outcome.EXTRA
        mark = _mark(area, outcome, name if kinds > 2 else "", f"{name}, {runs.area(area):,} px")
        yield mark._replace(is_object=False)
