"""A COCO results file: a list of detections, or a whole COCO file whose annotations have scores."""

import collections
import contextlib
import dataclasses
import functools
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from maskrecords import storage
from maskrecords.decoding.limits import Limits
from maskrecords.errors import DataError, SampleError, UsageError
from maskrecords.evaluation.predictors.naming import Namer
from maskrecords.evaluation.predictors.numbering import name_values
from maskrecords.evaluation.predictors.predictor import Predictor, Scope, as_stored
from maskrecords.formats.coco.annotations import CocoObject, decode_rle, read_object
from maskrecords.records import examples, keys
from maskrecords.records.codec import id_from_key
from maskrecords.samples import runs
from maskrecords.samples.geometry import Shape
from maskrecords.samples.sample import Instance, Sample
from maskrecords.scoring.confusion import BACKGROUND
from maskrecords.scoring.prediction import Prediction
from maskrecords.sources import names, texts
from maskrecords.sources.entry import FileReader, Frame, Labels, ShapeError
from maskrecords.sources.listing import PICTURE_EXTENSIONS
from maskrecords.sources.masks.meaning import IGNORE, MaskMeaning
from maskrecords.text import counted, listed

# A detector's boxes may reach a little past its image.
_OVERHANG = 1.1


class _Detection(NamedTuple):
    """`image` and `category` are names where the file has them, and otherwise its numbers."""

    image: str | int
    category: str | int
    score: float | None
    box: tuple[float, ...] | None
    mask: CocoObject | None
    shape: Shape | None


class CocoResults(Predictor):
    def __init__(self, path: str, scope: Scope) -> None:
        super().__init__(path, scope)
        detections, namer = list(_read(path)), Namer(scope)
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
        if count := sum(not {*pair} & self._by_key.keys() for pair in self._wholes.items()):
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

    def _match(self, detections: list[_Detection], namer: Namer) -> dict[str, list[_Detection]]:
        images = {one.image for one in detections}
        numbers = {image for image in images if isinstance(image, int)}
        found = self._match_numbers(numbers) if numbers else {}
        stems = [image for image in images if isinstance(image, str)]
        found.update(namer.keys_of(self.name, stems).items())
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

    def _match_numbers(self, numbers: set[int]) -> dict[str | int, str]:
        """An id is the source's, or an export's. Ultralytics makes one of a file's name."""
        dataset, by_id, by_name = self.scope.dataset, _sets(), _sets()
        for row in dataset.labelled_rows(self.scope.split):
            key, whole = row.summary.key, self._wholes[row.summary.key]
            if (own := int(examples.Parsed(dataset.record(row))[keys.SOURCE_ID])) != id_from_key(
                key
            ):
                by_id[own].add(whole)
            by_id[id_from_key(key)].add(key)
            by_id[id_from_key(whole)].add(whole)
            if (name := names.name_of(whole)).isdecimal():
                by_name[int(name)].add(whole)
        has_ids = self.scope.stored.manifest.layout == "coco" or numbers & by_id.keys()
        owners = by_id if has_ids else by_name
        for number in numbers:
            if len(owners[number]) > 1:
                raise DataError(
                    f"{self.name}: expected the image_id {number} to be one sample's, found "
                    f"{listed(sorted(owners[number]))}. Score one split at a time, or give each "
                    "detection its sample's `key`."
                )
        return {number: min(owners[number]) for number in numbers if owners[number]}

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
        return as_stored(self.name, self._draw(key, shape), sample, is_of_whole=key != sample.key)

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


def _sets() -> dict[int, set[str]]:
    return collections.defaultdict(set)


def _reach(one: _Detection) -> np.ndarray:
    """Returns the last row and column that an unsized detection reaches."""
    if one.box:
        return np.array(one.box[2:])
    assert one.mask is not None
    return np.frombuffer(b"".join(one.mask.parts)).reshape(-1, 2).max(axis=0, initial=0)[::-1]


def _mask_of(one: _Detection, frame: Frame) -> runs.Runs:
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


def _read(path: str) -> Iterator[_Detection]:
    document, place = texts.parse_json(path, storage.read_bytes(path)), "its top"
    try:
        if not isinstance(document, dict):
            document = {"annotations": document}
        images = {one["id"]: one for one in document.get("images", ())}
        categories = {one["id"]: one["name"] for one in document.get("categories", ())}
        for number, entry in enumerate(document["annotations"], 1):
            place = f"detection {number:,}"
            yield _detection({**images.get(entry.get("image_id"), {}), **entry}, categories)
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        fault = f"no {error}" if isinstance(error, KeyError) else error
        raise DataError(
            f"{path}: expected a list of detections with image_id, category_id, score, and bbox or "
            f"segmentation, found a fault at {place}: {fault}. Write it as COCO's results."
        ) from None


def _detection(entry: Mapping[str, Any], categories: Mapping[Any, str]) -> _Detection:
    mask = read_object(dict(entry), "object") if entry.get("segmentation") else None
    mask, box = mask if mask and mask.kind != "box" else None, None
    if entry.get("bbox") or not mask:
        left, top, across, down = map(float, entry["bbox"])
        box = top, left, top + down, left + across
        if min(across, down) < 0:
            raise ValueError(f"the bbox {entry['bbox']}, which is not x, y, width and height")
    score = None if entry.get("score") is None else float(entry["score"])
    if not all(map(math.isfinite, [*(box or ()), score or 0])):
        raise ValueError("a score or a box that is no finite number")
    shape = mask.shape if mask else None
    if not shape and entry.get("height") and entry.get("width"):
        shape = int(entry["height"]), int(entry["width"])
    name = entry.get("category_name") or categories.get(entry.get("category_id"))
    category = str(name) if name else _number_or_text(entry["category_id"])
    return _Detection(_image_of(entry), category, score, box, mask, shape)


def _image_of(entry: Mapping[str, Any]) -> str | int:
    if entry.get("key"):
        return str(entry["key"])
    image = entry.get("file_name") or _number_or_text(entry["image_id"])
    if isinstance(image, str) and names.extension_of(image) in PICTURE_EXTENSIONS:
        return names.without_extension(image.replace("\\", "/"))
    return image


def _number_or_text(value: Any) -> str | int:
    """Digits with a leading zero are a file's name."""
    text = texts.as_text(value)
    with contextlib.suppress(ValueError):
        if str(int(text)) == text:
            return int(text)
    return text
