"""`suspects`: ranks samples by how confidently a model that never saw them disagrees."""

import dataclasses
import functools
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, cast

import numpy as np
import pandas as pd

from maskrecords import console
from maskrecords.errors import UsageError
from maskrecords.evaluation import disagreement, publishing, scoping
from maskrecords.evaluation.disagreement import Disagreement, Problem, Sketches
from maskrecords.evaluation.options import EvaluateOptions
from maskrecords.evaluation.predictors.opening import Source, open_predictor
from maskrecords.evaluation.predictors.predictor import Predictor, Scope
from maskrecords.evaluation.recalling import AS_TRAINED, Remembered
from maskrecords.records.choosing.choice import ALL, Classes, Keys, Splits
from maskrecords.samples import runs
from maskrecords.samples.sample import Instance, Sample
from maskrecords.scoring.confusion import BACKGROUND
from maskrecords.scoring.pixels import ClassMaps
from maskrecords.scoring.prediction import Prediction
from maskrecords.scoring.results import Review, Spool
from maskrecords.scoring.rules import Rules
from maskrecords.scoring.samples import scored_rows
from maskrecords.scoring.scorers import SCORERS
from maskrecords.serving.tasks import TASKS
from maskrecords.text import counted

_FOLDS = "Build with --folds 5, train a model with each --fold, and give all five here."


@dataclasses.dataclass(frozen=True, kw_only=True)
class Suspects:
    """Samples in the order in which their labels should be checked.

    Attributes:
        table: `key`, `split`, `suspicion` from 0 to 1, `problem`, `detail`, and the `model` that
            judged the sample. The highest suspicion comes first.
        unjudged: The number of samples that every model was trained on, which are not in it.
    """

    table: pd.DataFrame = dataclasses.field(repr=False, compare=False)
    version: int
    unjudged: int
    notes: tuple[str, ...]


def find_suspects(
    models: Source | Sequence[Source],
    out: str | os.PathLike[str],
    split: Splits = ALL,
    *,
    version: int | None = None,
    keys: Keys = None,
    classes: Classes | Remembered = AS_TRAINED,
    known_classes: bool | Remembered = AS_TRAINED,
    **options: Any,
) -> Suspects:
    """Ranks samples by how likely their labels are to be wrong, and says in what way.

    Each sample is judged by the first of the models that was not trained on it, so one model for
    each fold covers the train split. The arguments are otherwise those of `evaluate`.
    """
    is_one = isinstance(models, str | os.PathLike) or callable(models)
    sources = cast(list[Source], [models] if is_one else models)
    if not sources:
        raise UsageError("Expected a model or predictions, found an empty list.")
    # A folder of predictions may be one fold's.
    settings = EvaluateOptions(**{"missing": "skip", **options})
    scope, trained = scoping.open_scope(sources, out, split, version, keys, classes, None, settings)
    predictors = [open_predictor(source, scope) for source in sources]
    rules = scoping.rules_for(scope, predictors, known_classes, trained)
    judges, unjudged = _judges(scope, predictors)

    with tempfile.TemporaryFile() as file:
        spool, sketches, rows = Spool(file), Sketches(), []
        for sample, predictor in _judged_samples(scope, judges):
            prediction = predictor.predict(sample)
            found = _judge(sample, prediction, predictor, rules, sketches)
            rows.append((sample.key, sample.split, *found, predictor.name))
            if settings.report:
                spool[sample.key] = [SCORERS[predictor.task](rules).add(sample, prediction)]
        table = pd.DataFrame(rows, columns=["key", "split", *Disagreement._fields, "model"])
        table["problem"] = table["problem"].map(str)
        partners = sketches.partners()
        for row in np.flatnonzero(table["key"].isin(partners)):
            table.loc[row, "detail"] = f"The labels fit the image of {partners[table['key'][row]]}."
        table = table.sort_values("suspicion", ascending=False, kind="stable", ignore_index=True)
        notes = scope.notes.sentences
        review = Review(scope.dataset, rules, table, "suspicion", ("prediction",), spool, notes)
        publishing.publish(review, settings)
    return Suspects(
        table=table, version=scope.dataset.manifest.version, unjudged=unjudged, notes=notes
    )


def _judges(scope: Scope, predictors: Sequence[Predictor]) -> tuple[dict[str, Predictor], int]:
    """Returns the first predictor that can judge each record, and how many none can."""
    judges, everything = dict[str, Predictor](), set[str]()
    for predictor in predictors:
        if (learned := predictor.learned()) is None:
            scope.notes.add(f"{predictor.name} is taken not to have learned from these samples.")
        keys = [row.summary.key for row in scored_rows(scope.dataset, scope.split, predictor.task)]
        everything.update(keys)
        for key in set(keys) - (learned or set()) - predictor.lacking:
            judges.setdefault(key, predictor)
    if not judges:
        raise UsageError(
            "Expected samples that a model was not trained on, found none among "
            f"{len(everything):,}. {_FOLDS}"
        )
    if unjudged := len(everything) - len(judges):
        scope.notes.warn(
            f"{unjudged:,} of {counted(len(everything), 'sample')} cannot be judged, since each "
            f"model was trained on them or has no prediction for them. {_FOLDS}"
        )
    return judges, unjudged


def _judged_samples(
    scope: Scope, judges: Mapping[str, Predictor]
) -> Iterator[tuple[Sample, Predictor]]:
    with console.progress("Judging labels", len(judges)) as advance:
        for row in scope.dataset.rows(scope.split):
            if predictor := judges.get(row.summary.key):
                yield scope.dataset.sample(row), predictor
                advance(1)


def _judge(
    sample: Sample, prediction: Prediction, predictor: Predictor, rules: Rules, sketches: Sketches
) -> Disagreement:
    if TASKS[predictor.task].unit == "image":
        return disagreement.of_label(sample.label or "", prediction)
    if TASKS[predictor.task].unit == "object":
        objects = tuple(one for one in sample.instances if one.is_crowd or not one.is_region)
        sample = dataclasses.replace(sample, instances=objects)
    if predictor.task == "detect":
        sample = dataclasses.replace(sample, instances=tuple(map(_filled, sample.instances)))
        prediction = dataclasses.replace(
            prediction, instances=tuple(map(_filled, prediction.instances))
        )
    maps = ClassMaps.of(sample, prediction, rules)
    # Where labels of several classes overlap, each of them is right.
    for one in sample.instances:
        pixels, place = runs.flat_indices(one.runs, maps.true.shape[1]), maps.names.index(one.label)
        maps.true.put(pixels[maps.predicted.take(pixels) == place], place)
    if chances := predictor.probabilities(sample):
        margins = disagreement.margins_of(maps, _in_chosen_classes(chances, predictor.scope))
    else:
        margins = disagreement.margins_of_objects(prediction.confident(rules.min_confidence))
    found = disagreement.of_pixels(maps, margins)
    if found.problem == Problem.SWAPPED:
        sketches.add(sample.key, maps)
    return found


def _filled(one: Instance) -> Instance:
    return one.moved(runs.from_box(*one.pixel_box), one.shape) if len(one.runs) else one


def _in_chosen_classes(chances: Mapping[str, np.ndarray], scope: Scope) -> dict[str, np.ndarray]:
    parts: dict[str, list[np.ndarray]] = {}
    for name, chance in chances.items():
        parts.setdefault(scope.chosen_name(name) or BACKGROUND, []).append(chance)
    return {name: functools.reduce(np.add, each) for name, each in parts.items()}
