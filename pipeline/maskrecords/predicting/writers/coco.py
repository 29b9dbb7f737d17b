"""COCO: `results.json` to be scored, and `annotations.json` to be corrected and built."""

import itertools
import json
import shutil
import tempfile
from collections.abc import Iterator
from typing import Any, BinaryIO

from maskrecords.exporting.coco import segmentation
from maskrecords.exporting.ids import ImageIds, class_ids
from maskrecords.predicting.file_names import ANNOTATIONS, COPIES, RESULTS
from maskrecords.predicting.finding.sources import trained_on
from maskrecords.predicting.writers.writer import ImageCopy, Predicted, Run, Writer
from maskrecords.records.codec import id_from_key
from maskrecords.scoring.prediction import Prediction
from maskrecords.serving.tasks import Task
from maskrecords.text import counted, listed


class _JsonList:
    """Writes a list an item at a time."""

    def __init__(self, file: BinaryIO) -> None:
        self.file, self._separator = file, b"\n"
        file.write(b"[")

    def add(self, item: dict[str, Any]) -> None:
        self.file.write(self._separator + json.dumps(item).encode())
        self._separator = b",\n"

    def close(self) -> None:
        self.file.write(b"\n]")


class Coco(Writer):
    @staticmethod
    def holds(task: Task) -> bool:
        return task.unit != "image"

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._categories, self._ids = _category_ids(run), ImageIds()
        self._renumbered: list[str] = []
        # pycocotools takes an annotation id of 0 for "no match".
        self._numbers = itertools.count(1)
        self._results = _JsonList(run.stack.enter_context(run.folder.open(RESULTS)))
        self._file = run.stack.enter_context(run.folder.open(ANNOTATIONS))
        self._file.write(b'{"annotations": ')
        self._annotations = _JsonList(self._file)
        waiting = tempfile.TemporaryFile()  # noqa: SIM115
        self._images = _JsonList(run.stack.enter_context(waiting))

    def add(self, one: Predicted) -> list[str]:
        paths = [self.run.folder.path(name) for name in (RESULTS, ANNOTATIONS)]
        file_name = one.file_name or f"{one.stem}.png"
        if self.run.options.copies_images:
            copy = ImageCopy(one, COPIES)
            paths += copy.write()
            file_name = copy.name.removeprefix(COPIES)
        wanted = id_from_key(one.key) if one.id is None else one.id
        if (number := self._ids.take(one.key, wanted)) != wanted:
            self._renumbered.append(one.key)
        height, width = one.prediction.shape
        image = {"key": one.key, "height": height, "width": width}
        self._images.add({"id": number, "file_name": file_name, **image})
        for name, fields in self._entries(one.prediction, as_polygons=False):
            self._results.add({"image_id": number, **fields, "category_name": name, **image})
        for _, fields in self._entries(one.confident, as_polygons=True):
            annotation = {"id": next(self._numbers), "image_id": number, "iscrowd": 0}
            self._annotations.add(annotation | fields)
        return paths

    def _entries(
        self, found: Prediction, *, as_polygons: bool
    ) -> Iterator[tuple[str, dict[str, Any]]]:
        columns = found.instances, found.scores.tolist(), found.boxes.tolist()
        for instance, score, (top, left, bottom, right) in zip(*columns, strict=True):
            across, down = right - left, bottom - top
            fields = {
                "category_id": self._categories[instance.label],
                "score": score,
                "bbox": [left, top, across, down],
                "area": instance.area if instance.has_mask else across * down,
            }
            yield instance.label, fields | segmentation(instance, as_polygons)

    def finish(self) -> None:
        for items in (self._results, self._annotations, self._images):
            items.close()
        categories = [
            {"id": number, "name": name, "supercategory": ""}
            for name, number in self._categories.items()
        ]
        info = {"description": "Predictions of maskrecords"}
        fields = json.dumps({"info": info, "licenses": [], "categories": categories})[1:-1]
        self._file.write(f', {fields}, "images": '.encode())
        self._images.file.seek(0)
        shutil.copyfileobj(self._images.file, self._file)
        self._file.write(b"}\n")
        if self._renumbered:
            self.run.notes.append(
                f"New ids went to {counted(len(self._renumbered), 'image')} whose id another one "
                f"has: {listed(self._renumbered, 3)}. To keep them, predict one split at a time."
            )


def _category_ids(run: Run) -> dict[str, int]:
    """Returns the ids of the input's classes or, for plain images, of the model's data set."""
    table, is_coco, names = run.batch.categories, run.batch.is_coco, run.model.classes[1:]
    if not table and (manifest := trained_on(run.model)):
        table, is_coco = manifest.classes, manifest.layout == "coco"
    ids = class_ids(table, None if is_coco else 1, run.notes)
    if not ids.keys() & {*names}:
        run.notes.append("The category ids are the model's own, which count from 1.")
        return {name: number for number, name in enumerate(names, 1)}
    if others := [name for name in names if name not in ids]:
        ids.update(zip(others, itertools.count(max(ids.values()) + 1)))
        run.notes.append(f"New ids went to the model's other classes: {listed(map(repr, others))}.")
    return ids
