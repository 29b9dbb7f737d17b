"""The table of `--csv`: a row for each object, or for each image of a classifier."""

import posixpath
from collections.abc import Iterator
from typing import Any

import numpy as np

from maskrecords import storage
from maskrecords.predicting.output_folder import adding_to
from maskrecords.predicting.writers.writer import Predicted, Run, Writer
from maskrecords.samples import runs
from maskrecords.samples.runs import Runs
from maskrecords.storage import ownership
from maskrecords.text import csv_bytes

_OF_IMAGES = ("key", "class", "score")
_OF_OBJECTS = (
    *("key", "id", "class", "score", "area", "centre_x", "centre_y"),
    *("left", "top", "right", "bottom"),
)


class ObjectTable(Writer):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._path = storage.locate(run.options.csv or "")
        home, name = posixpath.split(self._path)
        ownership.check_folder(home, "--csv")
        folder = run.stack.enter_context(adding_to(home, name))
        self._file = run.stack.enter_context(folder.open(name))
        self._file.write(csv_bytes([_OF_IMAGES if run.task.unit == "image" else _OF_OBJECTS]))
        self._lacks_scores = False

    def add(self, one: Predicted) -> list[str]:
        self._file.write(csv_bytes(self._rows(one)))
        return [self._path]

    def _rows(self, one: Predicted) -> Iterator[list[Any]]:
        found = one.objects
        if found.label is not None:
            yield [one.key, found.label, round(found.probabilities[found.label], 6)]
        columns = self._ids(one), found.instances, self._scores(one), found.boxes.tolist()
        for number, instance, score, box in zip(*columns, strict=True):
            top, left, bottom, right = box
            area, centre = (bottom - top) * (right - left), ((left + right) / 2, (top + bottom) / 2)
            if instance.has_mask:
                area, centre = instance.area, _centre(instance.runs)
            figures = (_short(value) for value in (area, *centre, left, top, right, bottom))
            yield [one.key, number, instance.label, score and round(score, 6), *figures]

    def _ids(self, one: Predicted) -> list[int]:
        """An object has the id that the default format gives it."""
        if not self.run.task.mask_output:
            return [place + 1 for place in one.places]
        if self.run.task.unit == "object":
            firsts = (instance.runs[0] for instance in one.objects.instances)
            return [int(one.answer["instance_map"][row, column]) for row, column, _ in firsts]
        return list(range(1, len(one.objects.instances) + 1))

    def _scores(self, one: Predicted) -> list[float | None]:
        """An area of a class map has the mean probability of its class."""
        found, chances = one.objects, one.answer.get("chances")
        if self.run.task.unit != "pixel":
            return found.scores.tolist()
        if chances is None:
            self._lacks_scores = True
            return [None] * len(found.instances)
        by_pixel, classes = chances.reshape(-1, chances.shape[2]), self.run.model.classes
        width = found.shape[1]
        return [
            float(by_pixel[runs.flat_indices(area.runs, width), classes.index(area.label)].mean())
            for area in found.instances
        ]

    def finish(self) -> None:
        if self._lacks_scores:
            self.run.notes.append(
                f"{self._path} has no scores, since this model was exported without probabilities. "
                "Repeat its `train` command with --resume to export it again."
            )


def _centre(area: Runs) -> tuple[float, float]:
    """Returns the mean (x, y) of the pixels' centres."""
    rows, starts, stops = area.T.astype(np.int64)
    x, y = np.average([(starts + stops) / 2, rows + 0.5], axis=1, weights=stops - starts)
    return float(x), float(y)


def _short(value: float) -> float:
    return int(value) if value == int(value) else round(value, 2)
