"""`evaluate`: scores a model, a function or predictions on a data set."""

import contextlib
import dataclasses
import os
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from maskrecords.errors import UsageError
from maskrecords.evaluation import comparing, means, publishing, scoping
from maskrecords.evaluation.doubts import raise_doubts
from maskrecords.evaluation.options import EvaluateOptions
from maskrecords.evaluation.predictors.opening import Source, open_predictor
from maskrecords.evaluation.predictors.predictor import Predictor, Scope
from maskrecords.evaluation.recalling import AS_TRAINED, Remembered
from maskrecords.records.choosing.choice import Classes, Keys, Splits
from maskrecords.scoring.results import Evaluation, Review, Samples, Spool
from maskrecords.scoring.samples import scored_rows, with_progress
from maskrecords.scoring.scorers import SCORERS, Scorer
from maskrecords.serving.tasks import TASKS


def evaluate(
    model_dir: Source,
    out: str | os.PathLike[str],
    split: Splits = "eval",
    *,
    against: Source | None = None,
    against_values: Any = None,
    version: int | None = None,
    keys: Keys | Remembered = AS_TRAINED,
    classes: Classes | Remembered = AS_TRAINED,
    fold: int | Remembered | None = AS_TRAINED,
    known_classes: bool | Remembered = AS_TRAINED,
    **options: Any,
) -> Evaluation:
    """Scores a model or predictions on a split of any data set, at the size of the stored images.

    Classes are matched by name, and one that the model does not know scores 0. A choice that is
    not given is the one that the model was trained with, and None reads the data as it is stored.

    Args:
        model_dir: A folder that `train` wrote, a folder of label images, a COCO results file, or a
            function from a batch of images to logits, class ids or objects.
        out: The data set's folder.
        split: A split's name, several, or "all".
        against: Another of those, which is compared with the first sample by sample.
        against_values: Its `values`, if they are not those of the first.
        version: The current version unless an earlier one is named.
        keys: Score only these records or samples. The model's own keys apply to the data set that
            it was trained on, if any of them is in the split.
        classes: The names of the classes to keep, or a dict that gives each a new name.
        fold: Read this fold as the split `eval`. The model's own applies to its own data set.
        known_classes: Count it as no error to predict a class that the data set, or a sample's
            part of it, does not label.
        **options: The other options of `maskrecords evaluate`. A function is given its images as
            `size`, `resize`, `overlap` and `normalize` say, which are those of `input_fn`.

    Raises:
        UsageError: The split holds nothing to score, or the predictions can be read in two ways.
        DataError: A file is damaged or missing, or does not fit its sample.
    """
    sources = [model_dir] if against is None else [model_dir, against]
    settings = EvaluateOptions(**options)
    with scoring(
        sources, out, settings, split, version, keys, classes, fold, known_classes, against_values
    ) as (result, review):
        publishing.publish(review, settings)
    return result


@contextlib.contextmanager
def scoring(
    sources: Sequence[Source],
    out: str | os.PathLike[str],
    settings: EvaluateOptions,
    split: Splits = "eval",
    version: int | None = None,
    keys: Keys | Remembered = AS_TRAINED,
    classes: Classes | Remembered = AS_TRAINED,
    fold: int | Remembered | None = AS_TRAINED,
    known_classes: bool | Remembered = AS_TRAINED,
    against_values: Any = None,
    labelled_only: bool = False,
) -> Iterator[tuple[Evaluation, Review]]:
    """Scores one source, or compares two. The review can be published until the block ends.

    With `labelled_only`, the scores are those of the classes that a scored sample has.
    """
    scope, trained = scoping.open_scope(sources, out, split, version, keys, classes, fold, settings)
    scopes = [scope, scope.with_values(against_values)]
    predictors = [open_predictor(*pair) for pair in zip(sources, scopes, strict=False)]
    _agree_on_task(predictors)
    rules = scoping.rules_for(scope, predictors, known_classes, trained)
    scorers = [SCORERS[predictor.task](rules) for predictor in predictors]
    lacking = frozenset().union(*(predictor.lacking for predictor in predictors))

    with tempfile.TemporaryFile() as file:
        spool = Spool(file)
        tables: list[list[dict[str, Any]]] = [[] for _ in sources]
        rows = scored_rows(scope.dataset, split, predictors[0].task)
        for sample in with_progress(scope.dataset, rows):
            if sample.key in lacking:
                continue
            pairs = zip(predictors, scorers, strict=True)
            scored = [scorer.add(sample, one.predict(sample)) for one, scorer in pairs]
            for table, one in zip(tables, scored, strict=True):
                table.append({"key": sample.key, "split": sample.split, **one.figures})
            if settings.report:
                spool[sample.key] = scored
        if not tables[0]:
            raise UsageError("Expected samples that have both predictions, found none. Add some.")

        result, *others = (
            _conclude(scope, *parts) for parts in zip(predictors, scorers, tables, strict=True)
        )
        if labelled_only:
            result, *others = means.over_labelled_classes([result, *others], scope.notes)
        elif others:
            means.warn_if_unlike(result, others[0], scope.notes)
        result = dataclasses.replace(result, notes=scope.notes.sentences)
        result = comparing.compare(result, others[0]) if others else result
        column, names = "difference" if others else "score", tuple(p.name for p in predictors)
        worst_first = result.table.sort_values(column, kind="stable", ignore_index=True)
        review = Review(
            scope.dataset, rules, worst_first, column, names, spool, result.notes, result
        )
        yield result, review


def _agree_on_task(predictors: Sequence[Predictor]) -> None:
    """Objects with masks are scored by what they have in common with a rival's predictions."""
    tasks = {predictor.task for predictor in predictors}
    if len(tasks) == 1:
        return
    if "instances" not in tasks or "classify" in tasks:
        first, second = predictors
        raise UsageError(
            f"Expected two models that can be compared, found {first.name} for {first.task} and "
            f"{second.name} for {second.task}. Evaluate each by itself."
        )
    (shared,) = tasks - {"instances"}
    predictors[0].scope.notes.add(f"Both are scored as the task {shared}, which both can do.")
    for predictor in predictors:
        predictor.task = shared


def _conclude(
    scope: Scope, predictor: Predictor, scorer: Scorer, rows: list[dict[str, Any]]
) -> Evaluation:
    table, scores, notes = pd.DataFrame(rows), scorer.scores(), scope.notes
    trained_on = None
    if (learned := predictor.learned()) is not None:
        table["trained_on"] = table["key"].isin(learned)
        trained_on = int(table["trained_on"].sum())
    if trained_on:
        notes.warn(
            f"{predictor.name} was trained on {trained_on:,} of the {len(table):,} samples that "
            "are scored, so its scores are too high."
        )
    raise_doubts(predictor, scorer)
    return Evaluation(
        task=predictor.task,
        split=scoping.split_text(scope.split),
        version=scope.dataset.manifest.version,
        samples=Samples.of(table),
        main_metric=TASKS[predictor.task].main_metric,
        metrics=scores.overall,
        per_class=scores.per_class,
        fold=scope.dataset.view.choice.fold,
        name=predictor.name,
        judged_by=scorer.judged_by(),
        constant_score=scorer.constant_score(),
        confusion=scorer.confusion.nested(),
        scored_at=scoping.scored_at(scope.dataset),
        trained_on=trained_on,
    )
