"""Tells the kinds of predictions apart."""

import os
from collections.abc import Callable, Sequence
from typing import Any

from maskrecords import storage
from maskrecords.errors import UsageError
from maskrecords.evaluation.predictors.coco_results import CocoResults
from maskrecords.evaluation.predictors.folders import PredictionFolder, prediction_files
from maskrecords.evaluation.predictors.predictor import Predictor, Scope
from maskrecords.predicting.read_back import coco_results_in
from maskrecords.records.paths import MANIFEST
from maskrecords.serving.description import DESCRIPTION
from maskrecords.serving.model_folder import GRAPH
from maskrecords.sources.names import extension_of

Source = str | os.PathLike[str] | Callable[..., Any]
"""A model's folder, a folder of predictions, a COCO results file, or a function."""


def model_folder_of(source: Source) -> str | None:
    """Returns the folder of a model that `train` wrote, and None for anything else."""
    if callable(source):
        return None
    folder = storage.locate(source)
    is_model = not storage.stat(folder) and storage.stat(storage.join(folder, DESCRIPTION))
    return folder if is_model else None


def open_predictor(source: Source, scope: Scope) -> Predictor:
    """Loads TensorFlow only for a model or a function."""
    if callable(source):
        from maskrecords.evaluation.predictors.functions import Function

        return Function(source, scope)
    if folder := model_folder_of(source):
        from maskrecords.evaluation.predictors.models import Model

        return Model(folder, scope)
    path = storage.locate(source)
    if storage.stat(path):
        return CocoResults(path, scope)
    files = prediction_files(path, scope.options.files)
    if results := coco_results_in(path, files):
        return CocoResults(results, scope)
    if len(files) == 1 and CocoResults.suits(files[0]):
        return CocoResults(files[0], scope)
    return PredictionFolder(path, files, scope)


def check_exists(source: Source, globs: Sequence[str]) -> None:
    """Comes before the data set is opened, so that two swapped arguments are named as such."""
    if callable(source) or model_folder_of(source):
        return
    path = storage.locate(source)
    if not storage.stat(path):
        _check_folder(path, globs)
    elif extension_of(path) != "json":
        raise UsageError(
            f"{path}: expected a folder, or a COCO results file that ends in .json. Give the "
            "folder that holds the label images, or in Python a model of another library as a "
            "function. Tables and YOLO's text files are not read as predictions."
        )


def _check_folder(path: str, globs: Sequence[str]) -> None:
    if storage.stat(storage.join(path, MANIFEST)):
        found, fix = "a data set", "The model comes first: `maskrecords evaluate MODEL OUT`."
    elif storage.stat(storage.join(path, GRAPH)):
        found = f"a SavedModel with no {DESCRIPTION}"
        fix = "Load it in Python, and give `evaluate` a function that calls it."
    elif not prediction_files(path, globs):
        found = f"no {DESCRIPTION}, no label image and no JSON file"
        fix = (
            "Give the MODEL of `maskrecords train`, or predictions as PNG or as COCO results, "
            "which Ultralytics writes with save_json=True."
        )
    else:
        return
    raise UsageError(f"{path}: expected a model or predictions, found {found}. {fix}")
