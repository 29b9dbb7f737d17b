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
from maskrecords.evaluation.doubts import raise_doubts
from maskrecords.evaluation.options import EvaluateOptions
from maskrecords.evaluation.predictors.opening import Source, open_predictor
from maskrecords.evaluation.predictors.predictor import Predictor, Scope
from maskrecords.evaluation.recalling import AS_TRAINED, Remembered
from maskrecords.records.choosing.choice import ALL, Classes, Keys, Splits
from maskrecords.samples import runs
from maskrecords.samples.sample import Instance, Sample
from maskrecords.scoring.confusion import BACKGROUND
from maskrecords.scoring.pixels import ClassMaps, objects_of
from maskrecords.scoring.prediction import Prediction
from maskrecords.scoring.results import Review, Spool
from maskrecords.scoring.rules import Rules
from maskrecords.scoring.samples import scored_rows
from maskrecords.scoring.scorers import SCORERS
from maskrecords.serving.tasks import TASKS
from maskrecords.text import counted

_FOLDS = "a model with each --fold, and give them all here."
_NONE = "there is no prediction for them."


@dataclasses.dataclass(frozen=True, kw_only=True)
class Suspects:
    """Samples in the order in which their labels should be checked.

    Attributes:
        table: `key`, `split`, `suspicion` from 0 to 1, `problem`, `detail`, and the `model` that
            judged the sample. The highest suspicion comes first.
        unjudged: The number of samples that no model could judge, which are not in it.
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
    scorers = {predictor: SCORERS[predictor.task](rules) for predictor in predictors}

    with tempfile.TemporaryFile() as file:
        spool, sketches, rows = Spool(file), Sketches(), []
        for sample, predictor in _judged_samples(scope, judges):
            prediction = predictor.predict(sample)
            found = _judge(sample, prediction, predictor, rules, sketches)
            rows.append((sample.key, sample.split, *found, predictor.name))
            scored = scorers[predictor].add(sample, prediction)
            if settings.report:
                spool[sample.key] = [scored]
        for predictor, scorer in scorers.items():
            raise_doubts(predictor, scorer)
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
    """Returns the first predictor that can judge each record, and how many none can.

    A results file is silent both on an image without objects and on one that it is not for. It is
    taken to be for the splits and folds of which it names any image.
    """
    judges, fallbacks, everything = dict[str, Predictor](), dict[str, Predictor](), set[str]()
    trained = set[str]()
    for predictor in predictors:
        if (learned := predictor.learned()) is None:
            scope.notes.add(f"{predictor.name} is taken not to have learned from these samples.")
        rows = scored_rows(scope.dataset, scope.split, predictor.task)
        parts = {row.summary.key: (row.shard.split, row.source.fold) for row in rows}
        everything.update(parts)
        trained.update(learned or ())
        own = parts.keys() - (learned or set()) - predictor.lacking
        covered = {parts[key] for key in own - predictor.silent}
        for key in own:
            if parts[key] in covered:
                (fallbacks if key in predictor.silent else judges).setdefault(key, predictor)
    judges = fallbacks | judges
    unjudged = everything - judges.keys()
    first = "Train" if scope.dataset.manifest.folds else "Build with --folds 5, train"
    cause = f"every model was trained on them. {first} {_FOLDS}" if unjudged & trained else _NONE
    if not judges:
        raise UsageError(f"Expected samples to judge, found none, since {cause}")
    if unjudged:
        some = f"{len(unjudged):,} of {counted(len(everything), 'sample')}"
        scope.notes.warn(f"{some} cannot be judged, since {cause}")
    return judges, len(unjudged)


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
        sample = dataclasses.replace(sample, instances=objects_of(sample))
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
