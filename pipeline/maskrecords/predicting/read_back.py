"""Reads the label images and JSON files that `predict` wrote, which name their classes."""

import io
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import PngImagePlugin

from maskrecords import storage
from maskrecords.decoding.label_images import read_label_images
from maskrecords.decoding.limits import Limits
from maskrecords.decoding.png import SIGNATURE
from maskrecords.errors import SampleError
from maskrecords.predicting.file_names import ANNOTATIONS, COPIES, RESULTS
from maskrecords.predicting.prediction_files import CLASSES, STAMP
from maskrecords.samples import runs
from maskrecords.samples.runs import Runs
from maskrecords.samples.sample import Instance
from maskrecords.scoring.prediction import Prediction
from maskrecords.serving.tasks import TaskName
from maskrecords.sources import texts
from maskrecords.sources.names import extension_of, relative_to


def coco_results_in(folder: str, paths: Sequence[str]) -> str | None:
    """Returns the results file, if these are the files of `--format coco` and no others."""
    names = {relative_to(folder, path) for path in paths}
    others = {name for name in names if not name.startswith(COPIES)} - {ANNOTATIONS}
    return storage.join(folder, RESULTS) if others == {RESULTS} else None


def task_of(paths: Sequence[str]) -> TaskName | None:
    """Returns the task of one image's files, or None if they are another tool's."""
    report, picture = _parts(paths)
    if report is not None:
        return "classify" if "label" in report else "instances" if picture else "detect"
    return "segment" if picture and _class_names(picture) else None


def read(paths: Sequence[str]) -> Prediction:
    """Takes files that `task_of` knows."""
    try:
        return _read(*_parts(paths))
    except (LookupError, TypeError, ValueError) as error:
        raise SampleError(
            paths[0],
            f"expected a prediction as `predict` wrote it, found one that was changed ({error!r}). "
            "Predict again into a new folder.",
        ) from None


def _read(report: dict[str, Any] | None, picture: str | None) -> Prediction:
    areas: dict[int, Runs] = {}
    if picture:
        (mask,) = read_label_images([(picture, storage.read_bytes(picture))], Limits())
        shape, areas = mask.shape, runs.by_value(mask.runs, mask.values)
    if report is None:
        names = _class_names(picture or "")
        return Prediction.of_regions(shape, {names[id]: area for id, area in areas.items()})
    shape = shape if picture else (report["height"], report["width"])
    if "label" in report:
        return Prediction(shape, label=report["label"], probabilities=report["probabilities"])
    found = report["instances"]
    if not picture:
        boxes = np.reshape([one["box"] for one in found], (-1, 4)) * np.tile(shape, 2)
        labels, scores = ([one[name] for one in found] for name in ("label", "score"))
        return Prediction.of_boxes(shape, labels, boxes, scores)
    by_id = {one["id"]: one for one in found}
    objects = [Instance(by_id[id]["label"], area, shape) for id, area in areas.items()]
    return Prediction.of_masks(shape, objects, [by_id[id]["score"] for id in areas])


def _parts(paths: Sequence[str]) -> tuple[dict[str, Any] | None, str | None]:
    """Returns our JSON file's content, and the picture's path."""
    report, picture = None, None
    for path in paths:
        if extension_of(path) != "json":
            picture = path
            continue
        found = texts.parse_json(path, storage.read_bytes(path))
        if isinstance(found, dict) and STAMP in found and found.keys() & {"instances", "label"}:
            report = found
    return report, picture


def _class_names(path: str) -> list[str]:
    if not (data := storage.read_bytes(path)).startswith(SIGNATURE):
        return []
    try:
        with PngImagePlugin.PngImageFile(io.BytesIO(data)) as png:
            return json.loads(png.info.get(CLASSES, "[]"))
    except (OSError, SyntaxError, ValueError):
        return []  # The decoder says what is wrong with it.
