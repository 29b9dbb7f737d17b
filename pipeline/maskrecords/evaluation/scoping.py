"""Settles which samples are scored, and by which rules."""

import os
from collections.abc import Sequence

from maskrecords.errors import UsageError
from maskrecords.evaluation.notes import Notes
from maskrecords.evaluation.options import FOR_FUNCTIONS, EvaluateOptions
from maskrecords.evaluation.predictors.opening import Source, check_exists, model_folder_of
from maskrecords.evaluation.predictors.predictor import Predictor, Scope
from maskrecords.evaluation.recalling import Remembered, open_for_model
from maskrecords.options import as_names
from maskrecords.planning.totals import add_up
from maskrecords.records.choosing.choice import ALL, Classes, Keys, Splits
from maskrecords.records.choosing.unknown_classes import describe_unknown_classes
from maskrecords.records.dataset import StoredDataset, open_dataset
from maskrecords.samples.geometry import ShapeOptions
from maskrecords.scoring.rules import Rules, benchmark_of
from maskrecords.serving.description import Description, read_description
from maskrecords.serving.tasks import TASKS, TaskName
from maskrecords.text import counted
from maskrecords.training.planning import check_masks


def open_scope(
    sources: Sequence[Source],
    out: str | os.PathLike[str],
    split: Splits,
    version: int | None,
    keys: Keys | Remembered,
    classes: Classes | Remembered,
    fold: int | Remembered | None,
    options: EvaluateOptions,
) -> tuple[Scope, Description | None]:
    """Returns the data, and the first model among the sources, whose choices apply to it."""
    for source in sources:
        check_exists(source, options.files)
    if not any(map(callable, sources)) and (given := options.model_fields_set & {*FOR_FUNCTIONS}):
        raise UsageError(
            f"{min(given)}= says what a function is given, and there is none here. Leave it out."
        )
    stored, notes = open_dataset(out, version), Notes()
    folder = next(filter(None, map(model_folder_of, sources)), None)
    model = read_description(folder) if folder else None
    if folder and model:
        dataset = open_for_model(folder, model, stored, split, keys, classes, fold, notes)
    else:
        dataset = open_dataset(
            stored.root,
            stored.manifest.version,
            keys=None if isinstance(keys, Remembered) else keys,
            classes=None if isinstance(classes, Remembered) else classes,
            fold=None if isinstance(fold, Remembered) else fold,
        )
    totals = add_up(dataset.index(split), labelled_only=True)
    scope = Scope(stored, dataset, split, totals, options, notes)
    if task := options.task or (model.task if model and len(sources) == 1 else None):
        _check_labels(scope, task)
    elif not totals.samples:
        _check_labels(scope, "segment")
    return scope, model


def _check_labels(scope: Scope, task: TaskName) -> None:
    dataset = scope.dataset
    if not TASKS[task].is_labelled(scope.totals):
        others = "keys or classes" if dataset.view.choice != scope.stored.view.choice else "data"
        raise UsageError(
            f"{dataset.root}: expected labels for the task {task} in the split "
            f"{split_text(scope.split)!r}, found none in its "
            f"{counted(len(dataset.index(scope.split)), 'sample')}. Score another split, or other "
            f"{others}."
        )
    check_masks(dataset.root, task, scope.totals)


def rules_for(
    scope: Scope,
    predictors: Sequence[Predictor],
    known_classes: bool | Remembered,
    model: Description | None,
) -> Rules:
    """Also checks that the data has what each predictor is to be scored on."""
    dataset, options = scope.dataset, scope.options
    for predictor in predictors:
        _check_labels(scope, predictor.task)
    if options.values is not None and not any(one.has_numbers for one in predictors):
        raise UsageError(
            "--values: expected predictions whose classes are numbers, found none. Leave it out."
        )
    index = dataset.index(scope.split)
    if unlabelled := len(index) - scope.totals.samples:
        scope.notes.add(f"Left out: {counted(unlabelled, 'sample')} whose labels are not known.")
    if isinstance(known_classes, Remembered):
        known_classes = bool(model and model.choice.known_classes)
        unknown = describe_unknown_classes(dataset.manifest, index)
        if unknown and not known_classes and TASKS[predictors[0].task].unit != "image":
            scope.notes.warn(
                f"In {dataset.root}, {unknown}. Predicting such a class there counts as an error, "
                "unless you give --known-classes."
            )
    benchmark = options.rules or benchmark_of(dataset.manifest)
    if scope.totals.has_crowds and benchmark != "coco":
        scope.notes.add(f"Crowds are scored by the rules of {benchmark}.")
    return Rules(
        dataset.manifest, benchmark, options.min_confidence, options.max_detections, known_classes
    )


def split_text(split: Splits) -> str:
    return ALL if split is None else ",".join(as_names(split))


def scored_at(dataset: StoredDataset) -> str:
    built = ShapeOptions.taken_from(dataset.manifest.options)
    if not built.size:
        return "the original sizes"
    size = "x".join(map(str, built.size))
    if built.resize != "tile":
        return f"the stored size, {size} by --resize {built.resize}"
    shared = f", which share {built.overlap} pixels" if built.overlap else ""
    return f"the original resolution, in tiles of {size}{shared}"
