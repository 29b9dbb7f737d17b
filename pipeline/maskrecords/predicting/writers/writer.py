"""What every writer is given, and what it has to do."""

import abc
import contextlib
import dataclasses
import functools
from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from maskrecords.decoding.pictures import Picture
from maskrecords.errors import SampleError
from maskrecords.exporting.contents import EXTENSIONS, image_file
from maskrecords.predicting.answers import Answer
from maskrecords.predicting.finding.batch import Batch
from maskrecords.predicting.options import PredictOptions
from maskrecords.predicting.output_folder import OutputFolder
from maskrecords.records.images import StoredImage
from maskrecords.samples.components import connected_areas
from maskrecords.samples.sample import Instance
from maskrecords.scoring.prediction import Prediction
from maskrecords.serving.description import Description
from maskrecords.serving.tasks import TASKS, Task
from maskrecords.sources.names import relative_to, without_extension


@dataclasses.dataclass(frozen=True)
class Run:
    """One call of `predict`.

    Attributes:
        model: Its description, with the classes that the predictions have.
        stems: For each input's key, the path of its files without their endings.
        stack: Closes the files that the whole run writes to.
    """

    model: Description
    options: PredictOptions
    batch: Batch
    stems: Mapping[str, str]
    folder: OutputFolder
    stack: contextlib.ExitStack
    notes: list[str]

    @property
    def task(self) -> Task:
        return TASKS[self.model.task]


@dataclasses.dataclass(frozen=True, eq=False)
class Predicted:
    """The model's answer for an image or a slice.

    Attributes:
        origin: The path of its file, or its key if it is a record.
        stem: Its files' path in the output folder, without their endings.
        id: As in `Plane`.
        file_name: As in `Plane`.
        picture: Its pixels, if the options need them.
    """

    run: Run
    origin: str
    key: str
    stem: str
    id: int | None
    file_name: str | None
    picture: Picture | None
    answer: Answer

    @functools.cached_property
    def prediction(self) -> Prediction:
        return Prediction.of_answer(self.answer, self.run.model.classes)

    @functools.cached_property
    def places(self) -> list[int]:
        """Which instances of the prediction reach `--min-confidence`. Every region does."""
        is_sure = self.prediction.scores >= self.run.options.min_confidence
        return np.flatnonzero(is_sure | (self.run.task.unit == "pixel")).tolist()

    @functools.cached_property
    def confident(self) -> Prediction:
        return self.prediction.subset(self.places)

    @functools.cached_property
    def objects(self) -> Prediction:
        """The same, with each connected area of a class map as an object."""
        found = self.confident
        if self.run.task.unit != "pixel":
            return found
        areas = [
            Instance(region.label, area, found.shape)
            for region in found.instances
            for area in connected_areas(region.runs)
        ]
        return Prediction.of_masks(found.shape, areas)


class Writer(abc.ABC):
    """Writes predictions one at a time. It raises on creation if a file is in its way.

    Attributes:
        leaves_out_doubts: Some of its files have only the objects that reach `--min-confidence`.
    """

    leaves_out_doubts: ClassVar[bool] = True

    def __init__(self, run: Run) -> None:
        self.run = run

    @staticmethod
    def holds(task: Task) -> bool:
        """Whether it can hold the predictions of a task."""
        return True

    @abc.abstractmethod
    def add(self, one: Predicted) -> list[str]:
        """Returns the paths of the files that hold this prediction, or raises `SampleError`."""

    def finish(self) -> None:  # noqa: B027
        """Completes the files that hold all predictions."""


class ImageCopy:
    """A prediction's image in the output folder, under the path `name`.

    It is the original if that lies there. Otherwise it is a file that every tool shows alike.
    """

    def __init__(self, one: Predicted, below: str = "") -> None:
        self._folder, self._origin, self._data = one.run.folder, one.origin, b""
        picture, stem = one.picture, below + one.stem
        if one.file_name and without_extension(one.origin) == self._folder.path(stem):
            self.name = relative_to(self._folder.root, one.origin)
            return
        assert picture is not None
        stored = picture.data and StoredImage(picture.data, picture.format, picture.orientation)
        file = image_file(picture.pixels, picture.kind.no_data, stored or None)
        self.name, self._data = f"{stem}.{EXTENSIONS[file.format]}", file.data
        if other := self._folder.other_origin(self.name, self._data, one.origin):
            raise SampleError(
                one.origin,
                f"expected the name {self.name} to be free in {self._folder.root}, found a copy of "
                f"{other} there. Give each batch of images an --out of its own.",
            )

    def write(self) -> list[str]:
        """Returns the path of the copy, if one is needed."""
        if self._data and not self._folder.is_free(self.name, self._data):
            raise SampleError(
                self._folder.path(self.name),
                f"expected a copy of {self._origin} or nothing, found another picture, which the "
                "prediction would not fit. Move it away, or give another --out.",
            )
        return self._folder.offer(self.name, self._data, self._origin) if self._data else []

    def write_with(self, label_file: str, data: bytes) -> list[str]:
        """Also writes its label file. Labels that someone corrected keep their image too."""
        copies = self.write() if self._folder.is_free(label_file, data) else []
        return [*self._folder.offer(label_file, data), *copies]
