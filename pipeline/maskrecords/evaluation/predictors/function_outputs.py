"""Reads what a user's function returns for a batch `[B, H, W, C]`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from maskrecords.errors import UsageError
from maskrecords.evaluation.predictors.predictor import Scope
from maskrecords.samples import runs
from maskrecords.samples.geometry import Shape
from maskrecords.samples.sample import Instance
from maskrecords.scoring.prediction import Prediction
from maskrecords.serving.tasks import TaskName

_LEAST_CHANCE = 1e-7
# Boxes in fractions may reach a little past the image, but not as far as those in pixels.
_MOST_FRACTION = 2


class Outputs:
    """Turns each form of output into logits or objects, and refuses any other."""

    def __init__(self, name: str, scope: Scope) -> None:
        self._name, self._scope, self._manifest = name, scope, scope.dataset.manifest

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
            return list(self._logits(array, self._manifest.label_names))
        if array.shape[1:3] != shape:
            raise self._error(
                f"maps of the shape {(*batch[:3],)}, with any classes on a last axis",
                f"{array.shape}. Transpose or resize them in the function",
            )
        if task == "instances":
            return [self._numbered(ids.reshape(shape)) for ids in array]
        if _is_map_of_ids(array):
            return list(self._logits(array.reshape(batch[:3]), self._manifest.class_names))
        return list(self._logits(array.reshape(*batch[:3], -1), self._manifest.class_names))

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

    def _logits(self, array: np.ndarray, names: Sequence[str]) -> np.ndarray:
        """Takes ids, or a probability or a logit for each class on the last axis."""
        if array.dtype.kind != "f" and array.ndim in (1, 3):
            self._check_ids(array, names, 0)
            array = array[..., None] == np.arange(len(names))
        array = array.astype(np.float32).reshape(len(array), *array.shape[1:] or (1,))
        are_chances, kinds = array.min() >= 0 and array.max() <= 1, array.shape[-1]
        if kinds == 1 and len(names) == 2:
            array = np.concatenate([1 - array if are_chances else 0 * array, array], axis=-1)
        elif kinds == len(names) - 1 and array.ndim == 4 and not self._scope.has_background:
            none = np.full_like(array[..., :1], 0 if are_chances else array.min() - 100)
            array = np.concatenate([none, array], axis=-1)
        elif kinds != len(names):
            raise self._error(
                f"integer ids, or a last axis with a value for each of {list(names)}",
                f"floats with {kinds} on it",
            )
        return np.log(np.maximum(array, _LEAST_CHANCE)) if are_chances else array

    def _numbered(self, ids: np.ndarray) -> Prediction:
        name, shape = self._only_class("an object's number for each pixel"), ids.shape
        areas = runs.by_value(*runs.from_values(ids)).values()
        return Prediction.of_masks(shape, [Instance(name, area, shape) for area in areas])

    def _objects(self, fields: Mapping[str, Any], shape: Shape) -> Prediction:
        if others := sorted(fields.keys() - {"masks", "boxes", "classes", "scores"}):
            raise self._error("the keys masks or boxes, classes and scores", repr(others[0]))
        if not fields.keys() & {"masks", "boxes"}:
            raise self._error("masks or boxes", sorted(fields))
        arrays = {name: np.asarray(value) for name, value in fields.items()}
        if len(counts := {len(array) for array in arrays.values()}) > 1:
            raise self._error("a row for each object", {n: a.shape for n, a in arrays.items()})
        count = counts.pop()
        scores = arrays.get("scores", np.ones(count)).astype(float).tolist()
        if "classes" in arrays:
            self._check_ids(arrays["classes"], self._manifest.class_names, 1)
            names = [self._manifest.class_names[int(id)] for id in arrays["classes"]]
        else:
            names = [self._only_class("no `classes`")] * count
        if "masks" not in arrays:
            boxes = arrays["boxes"].astype(float).reshape(count, 4)
            if not (np.abs(boxes) <= _MOST_FRACTION).all():
                found = f"{np.abs(boxes).max():g}. Divide them by the image's sides"
                raise self._error("boxes as ymin, xmin, ymax, xmax from 0 to 1", found)
            return Prediction.of_boxes(shape, names, boxes * np.tile(shape, 2), scores)
        masks = arrays["masks"]
        if count and masks.shape[1:] not in (shape, (1, *shape)):
            raise self._error(f"masks of the shape {(count, *shape)}", masks.shape)
        areas = (runs.from_mask(mask.reshape(shape) > 0.5) for mask in masks)
        objects = [Instance(name, area, shape) for name, area in zip(names, areas, strict=True)]
        return Prediction.of_masks(shape, objects, scores)

    def _check_ids(self, ids: np.ndarray, names: Sequence[str], lowest: int) -> None:
        if len(others := ids[(ids < lowest) | (ids >= len(names))]):
            raise self._error(
                f"class ids from {lowest} to {len(names) - 1}",
                f'{others.max()}. If a map numbers objects, give task="instances"',
            )

    def _only_class(self, found: str) -> str:
        if len(self._manifest.classes) != 1:
            raise self._error("a dict with the `classes` of each image's objects", found)
        return self._manifest.class_names[1]

    def _error(self, expected: str, found: object) -> UsageError:
        return UsageError(f"{self._name}: expected it to return {expected}, found {found}.")


def _is_objects(output: Any) -> bool:
    return isinstance(output, list) and bool(output) and isinstance(output[0], Mapping)


def _is_map_of_ids(array: np.ndarray) -> bool:
    return array.dtype.kind != "f" and array.shape[3:] in ((), (1,))
