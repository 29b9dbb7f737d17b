"""Reads what a user's function returns for a batch `[B, H, W, C]`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from maskrecords.errors import UsageError
from maskrecords.evaluation.predictors.numbering import Numbering, given_numbering
from maskrecords.evaluation.predictors.predictor import Scope
from maskrecords.samples import runs
from maskrecords.samples.geometry import Shape
from maskrecords.samples.sample import Instance
from maskrecords.scoring.confusion import BACKGROUND
from maskrecords.scoring.prediction import Prediction
from maskrecords.serving.tasks import TaskName
from maskrecords.text import listed

_LEAST_CHANCE = 1e-7
_SLACK = 1e-3
# Boxes in fractions may reach a little past the image, but not as far as those in pixels.
_MOST_FRACTION = 2


class Outputs:
    """Turns each form of output into logits or objects, and refuses any other."""

    def __init__(self, name: str, scope: Scope) -> None:
        self._name, self._scope, self._manifest = name, scope, scope.dataset.manifest
        self._numbering = given_numbering(scope) if self._manifest.classes else {}

    def task_of(self, output: Any, batch: Sequence[int]) -> TaskName:
        if _is_objects(output):
            return "instances" if "masks" in output[0] else "detect"
        array = self._array(output, batch)
        if array.ndim <= 2:
            return "classify"
        asks_for_objects = self._scope.options.task in ("instances", "detect")
        return "instances" if asks_for_objects and _is_map_of_ids(array) else "segment"

    def read(self, output: Any, batch: Sequence[int], task: TaskName) -> list[Any]:
        """Returns float32 logits for each image, or for a task of objects a `Prediction`."""
        shape = batch[1], batch[2]
        if _is_objects(output):
            if len(output) != batch[0]:
                raise self._error(f"a dict for each of {batch[0]} images", len(output))
            return [self._objects(fields, shape) for fields in output]
        array = self._array(output, batch)
        if task == "classify":
            if self._scope.options.values is not None:
                raise self._error("labels in the data set's order, and no values=", "values=")
            labels = self._manifest.label_names
            return list(self._logits(array, dict(enumerate(labels)), labels))
        if array.shape[1:3] != shape:
            raise self._error(
                f"maps of the shape {(*batch[:3],)}, with any classes on a last axis",
                f"{array.shape}. Transpose or resize them in the function",
            )
        if task == "instances":
            return [self._numbered(ids.reshape(shape)) for ids in array]
        array = array.reshape(batch[:3] if _is_map_of_ids(array) else (*batch[:3], -1))
        numbering = {0: BACKGROUND} | self._numbering if array.ndim == 3 else self._numbering
        return list(self._logits(array, numbering, self._manifest.class_names))

    def _array(self, output: Any, batch: Sequence[int]) -> np.ndarray:
        array = np.asarray(None if isinstance(output, Mapping | tuple) else output)
        if array.dtype.kind not in "biuf" or array.shape[:1] != (batch[0],) or array.ndim > 4:
            found = array.shape if array.dtype.kind in "biuf" else type(output).__name__
            raise self._error(
                f"an array or a list of dicts with a row for each image of the batch {(*batch,)}",
                found,
            )
        if not np.isfinite(array).all():
            raise self._error("finite numbers", "NaN or infinity")
        return array

    def _logits(self, array: np.ndarray, numbering: Numbering, names: Sequence[str]) -> np.ndarray:
        """Takes ids, or on the last axis a probability or a logit for each. Gives the `names`'."""
        if array.dtype.kind != "f" and array.ndim in (1, 3):
            self._check_ids(array, numbering)
            places = np.zeros(max(numbering) + 1, int)
            places[[*numbering]] = [names.index(name) for name in numbering.values()]
            chances = places[array.astype(int)][..., None] == np.arange(len(names))
            return np.where(chances, 0, np.log(_LEAST_CHANCE)).astype(np.float32)
        array = array.astype(np.float32).reshape(len(array), *array.shape[1:] or (1,))
        are_chances, kinds = _are_chances(array), array.shape[-1]
        channels = [name for _, name in sorted(numbering.items())]
        if kinds == 1 and len(channels) == 2:
            array = np.concatenate([1 - array if are_chances else 0 * array, array], axis=-1)
        elif kinds == len(channels) - 1 and array.ndim == 4 and not self._scope.has_background:
            channels = channels[1:]
        elif kinds != len(channels):
            raise self._error(
                f"integer ids, or a last axis with a value for each of {channels}",
                f"floats with {kinds} on it. If it has other classes, name them with values=",
            )
        logits = np.log(np.maximum(array, _LEAST_CHANCE)) if are_chances else array
        joined = np.full((*logits.shape[:-1], len(names)), logits.min() - 100, np.float32)
        for channel, name in enumerate(channels):
            column = joined[..., names.index(name)]
            np.logaddexp(column, logits[..., channel], out=column)
        return joined

    def _numbered(self, ids: np.ndarray) -> Prediction:
        name, shape = self._only_class("an object's number for each pixel"), ids.shape
        areas = runs.by_value(*runs.from_values(ids)).values()
        return Prediction.of_masks(shape, [Instance(name, area, shape) for area in areas])

    def _objects(self, fields: Mapping[str, Any], shape: Shape) -> Prediction:
        """Only torchvision says `labels`, and its boxes are left, top, right, bottom in pixels."""
        arrays = {name: np.asarray(value) for name, value in fields.items()}
        classes = "labels" if "labels" in arrays else "classes"
        if others := sorted(arrays.keys() - {"masks", "boxes", classes, "scores"}):
            raise self._error("the keys masks or boxes, classes and scores", repr(others[0]))
        if not arrays.keys() & {"masks", "boxes"}:
            raise self._error("masks or boxes", sorted(arrays))
        if len(counts := {len(array) for array in arrays.values()}) > 1:
            raise self._error("a row for each object", {n: a.shape for n, a in arrays.items()})
        count = counts.pop()
        scores = arrays.get("scores", np.ones(count)).astype(float).tolist()
        names = self._names(arrays.get(classes), count)
        if "masks" in arrays:
            areas = self._masks(arrays["masks"], shape)
            objects = [Instance(name, area, shape) for name, area in zip(names, areas, strict=True)]
            found = Prediction.of_masks(shape, objects, scores)
        elif classes == "labels":
            boxes = arrays["boxes"].astype(float).reshape(count, 4)[:, [1, 0, 3, 2]]
            if count and boxes.max() <= _MOST_FRACTION < min(shape):
                raise self._error("`labels` with torchvision's boxes, in pixels", "fractions")
            found = Prediction.of_boxes(shape, names, boxes, scores)
        else:
            boxes = arrays["boxes"].astype(float).reshape(count, 4)
            if not (np.abs(boxes) <= _MOST_FRACTION).all():
                fault = f"{np.abs(boxes).max():g}. Divide them by the image's sides"
                raise self._error("boxes as ymin, xmin, ymax, xmax from 0 to 1", fault)
            found = Prediction.of_boxes(shape, names, boxes * np.tile(shape, 2), scores)
        return found.subset([place for place, name in enumerate(names) if name != BACKGROUND])

    def _names(self, classes: np.ndarray | None, count: int) -> list[str]:
        if classes is None:
            return [self._only_class("no `classes`")] * count
        if classes.dtype.kind not in "biuf":
            return [str(name) for name in classes]
        is_given = self._scope.options.values is not None
        self._check_ids(classes, {n: name for n, name in self._numbering.items() if n or is_given})
        return [self._numbering[int(id)] for id in classes]

    def _masks(self, masks: np.ndarray, shape: Shape) -> list[runs.Runs]:
        if len(masks) and masks.shape[1:] not in (shape, (1, *shape)):
            raise self._error(f"masks of the shape {(len(masks), *shape)}", masks.shape)
        threshold = 0.5 if _are_chances(masks) else 0
        return [runs.from_mask(mask.reshape(shape) > threshold) for mask in masks]

    def _check_ids(self, ids: np.ndarray, numbering: Numbering) -> None:
        if len(others := ids[~np.isin(ids, [*numbering])]):
            raise self._error(
                f"the class ids {listed(sorted(numbering), 10)}",
                f"{others.max()}. Name its classes with values=, or if a map numbers objects, give "
                'task="instances"',
            )

    def _only_class(self, found: str) -> str:
        if len(self._manifest.classes) != 1:
            raise self._error("a dict with the `classes` of each image's objects", found)
        return self._manifest.class_names[1]

    def _error(self, expected: str, found: object) -> UsageError:
        return UsageError(f"{self._name}: expected it to return {expected}, found {found}.")


def _are_chances(array: np.ndarray) -> bool:
    """Rounding may take a probability a little past 1."""
    return bool(array.min(initial=0) >= -_SLACK and array.max(initial=0) <= 1 + _SLACK)


def _is_objects(output: Any) -> bool:
    return isinstance(output, list) and bool(output) and isinstance(output[0], Mapping)


def _is_map_of_ids(array: np.ndarray) -> bool:
    return array.dtype.kind != "f" and array.shape[3:] in ((), (1,))
