"""A COCO results file, as predictions for the samples that it names."""

import collections
import dataclasses
import functools

import numpy as np

from maskrecords import storage
from maskrecords.decoding.limits import Limits
from maskrecords.errors import DataError, SampleError, UsageError
from maskrecords.evaluation.predictors.coco_file import Detection, read_detections
from maskrecords.evaluation.predictors.image_ids import keys_of_ids
from maskrecords.evaluation.predictors.naming import Namer
from maskrecords.evaluation.predictors.numbering import name_values
from maskrecords.evaluation.predictors.predictor import Predictor, Scope
from maskrecords.formats.coco.annotations import decode_rle
from maskrecords.samples import runs
from maskrecords.samples.geometry import Shape
from maskrecords.samples.sample import Instance, Sample
from maskrecords.scoring.confusion import BACKGROUND
from maskrecords.scoring.prediction import Prediction
from maskrecords.sources import names, texts
from maskrecords.sources.entry import FileReader, Frame, Labels, ShapeError
from maskrecords.sources.masks.meaning import IGNORE, MaskMeaning
from maskrecords.text import counted, listed

# A detector's boxes may reach a little past its image.
_OVERHANG = 1.1
_LEAST_BOXES = 10


class CocoResults(Predictor):
    def __init__(self, path: str, scope: Scope) -> None:
        super().__init__(path, scope)
        detections, namer = list(read_detections(path)), Namer(path, scope)
        self._wholes = namer.wholes
        self._by_key = self._match(detections, namer)
        self._draw = functools.lru_cache(maxsize=1)(self._draw_anew)
        found = [one for group in self._by_key.values() for one in group]
        if found and all(one.mask and one.mask.is_region for one in found):
            self._set_task("segment")
        elif all(one.mask for one in found) and (found or scope.options.task != "detect"):
            self._set_task("instances", scope.task_for_masks())
        else:
            self._set_task("detect")
        numbers = {one.category for one in detections if isinstance(one.category, int)}
        self._names = name_values(path, numbers, scope, is_map=False) if numbers else {}
        self.has_numbers, self._is_original = bool(numbers), self._is_in_original_pixels()
        if count := sum(one.score is None for one in found):
            scope.notes.warn(
                f"{path}: a score of 1 is given to {counted(count, 'object')} with none."
            )
        boxes = np.array([one.box for one in found if one.box and min(one.box) > 0]).reshape(-1, 4)
        if len(boxes) >= _LEAST_BOXES and (boxes[:, 2:] > 2 * boxes[:, :2]).all():
            scope.notes.warn(
                f"{path}: every bbox may give two corners. It is read as x, y, width and height."
            )
        pairs = self._wholes.items()
        self.silent = frozenset(pair[0] for pair in pairs if not {*pair} & self._by_key.keys())
        if count := len(self.silent):
            scope.notes.add(
                f"{path} has no object for {count:,} of {counted(len(self._wholes), 'sample')}."
            )

    @staticmethod
    def suits(path: str) -> bool:
        """Tells such a file from the one prediction of a folder."""
        if names.extension_of(path) != "json":
            return False
        document = texts.parse_json(path, storage.read_bytes(path))
        return not isinstance(document, dict) or "annotations" in document

    def _match(self, detections: list[Detection], namer: Namer) -> dict[str, list[Detection]]:
        images = {one.image for one in detections}
        numbers = {image for image in images if isinstance(image, int)}
        found: dict[str | int, str] = {}
        if numbers:
            found.update(keys_of_ids(self.name, numbers, self._wholes, self.scope).items())
        stems = [image for image in images if isinstance(image, str)]
        found.update(namer.keys_of(stems).items())
        wanted, by_key = {*self._wholes, *self._wholes.values()}, collections.defaultdict(list)
        for one in detections:
            if (key := found.get(one.image)) in wanted:
                by_key[key or ""].append(one)
        if images and not by_key:
            raise DataError(
                f"{self.name}: expected the ids or names of the samples that are scored, such as "
                f"{min(self._wholes.values())!r}, found {listed(sorted(images, key=str), 3)}. Name "
                "their split with --split, or give each detection its sample's `key`."
            )
        if others := [image for image in images if found.get(image) not in wanted]:
            self.scope.notes.add(
                f"{self.name}: the objects of {counted(len(others), 'image')} are left out, for "
                f"lack of a scored sample: {listed(sorted(others, key=str), 3)}."
            )
        return dict(by_key)

    def _is_in_original_pixels(self) -> bool:
        """Boxes and polygons do not say what size their image had, but may fit only one."""
        if given := self.scope.options.coordinates:
            return given == "original"
        fits, is_open = {"original": True, "stored": True}, False
        for row in self.scope.dataset.labelled_rows(self.scope.split):
            summary = row.summary
            unsized = [one for one in self._by_key.get(summary.key, ()) if one.shape is None]
            if unsized and summary.shape != summary.original and self._is_whole(summary.key):
                reach, is_open = np.max([_reach(one) for one in unsized], axis=0), True
                for name, shape in (("original", summary.original), ("stored", summary.shape)):
                    fits[name] &= bool((reach <= _OVERHANG * np.array(shape)).all())
        if is_open and fits["original"] == fits["stored"]:
            raise UsageError(
                f"{self.name}: expected coordinates that fit either the source's images or the "
                f"resized ones of the data set, found that they fit "
                f"{'both' if fits['stored'] else 'neither'}. Give --coordinates original or "
                "--coordinates stored."
            )
        return fits["original"]

    def _is_whole(self, key: str) -> bool:
        return self._wholes.get(key, key) == key

    def _predict(self, sample: Sample) -> Prediction:
        key = sample.key if sample.key in self._by_key else self._wholes[sample.key]
        geometry = sample.geometry
        if key not in self._by_key:
            return Prediction(geometry.content)
        is_original = key != sample.key or (self._is_original and self._is_whole(key))
        stated = (one.shape for one in self._by_key[key] if one.shape)
        shape = next(stated, geometry.original if is_original else geometry.size)
        return self._as_stored(
            self.name, self._draw(key, shape), sample, is_of_whole=key != sample.key
        )

    def _draw_anew(self, key: str, shape: Shape) -> Prediction:
        frame = Frame(f"{self.name}: {key}", shape, FileReader("", Limits()), MaskMeaning())
        named = [(self._name_of(one.category), one) for one in self._by_key[key]]
        kept = [(name, one) for name, one in named if name not in (BACKGROUND, IGNORE)]
        classes, found = [name for name, _ in kept], [one for _, one in kept]
        scores = [1.0 if one.score is None else one.score for one in found]
        if self.task == "detect" and all(one.box for one in found):
            boxes = np.array([one.box for one in found]).reshape(-1, 4)
            if len(boxes) and min(shape) > 2 and boxes.max() <= 2 and (boxes % 1).any():
                raise SampleError(
                    frame.path,
                    "expected boxes in pixels, found only fractions from 0 to 1. Multiply them by "
                    "the image's width and height.",
                )
            return Prediction.of_boxes(shape, classes, boxes, scores)
        masks = [Instance(name, _mask_of(one, frame), shape) for name, one in kept]
        prediction = Prediction.of_masks(shape, masks, scores)
        stated = [one.box or box for one, box in zip(found, prediction.boxes, strict=True)]
        return dataclasses.replace(prediction, boxes=np.reshape(stated, (-1, 4)))

    def _name_of(self, category: str | int) -> str:
        return category if isinstance(category, str) else self._names[category]


def _reach(one: Detection) -> np.ndarray:
    """Returns the last row and column that an unsized detection reaches."""
    if one.box:
        return np.array(one.box[2:])
    assert one.mask is not None
    return np.frombuffer(b"".join(one.mask.parts)).reshape(-1, 2).max(axis=0, initial=0)[::-1]


def _mask_of(one: Detection, frame: Frame) -> runs.Runs:
    if one.mask is None:
        return runs.NO_RUNS
    if one.mask.kind != "polygons":
        frame.check_stated_shape(one.mask.shape, "its other masks")
        return decode_rle(one.mask, frame)
    labels = Labels()
    try:
        labels.add_polygons("object", [*map(np.frombuffer, one.mask.parts)], frame.shape)
    except ShapeError as error:
        raise SampleError(frame.path, str(error)) from None
    return runs.union([instance.runs for instance in labels.instances])
