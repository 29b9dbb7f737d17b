"""The small JSON file that says what an exported model is. Reading it needs no TensorFlow."""

import os
from typing import Annotated, Literal

import pydantic

from maskrecords import storage
from maskrecords.decoding.pictures import PixelFormat
from maskrecords.errors import DataError, UsageError
from maskrecords.samples.geometry import Shape, ShapeOptions
from maskrecords.serving.tasks import TaskName

DESCRIPTION = "maskrecords.json"

# A relative path with no part that is "." or "..": these files get deleted and copied.
_Inside = Annotated[str, pydantic.Field(pattern=r"^(variables/|assets/)?\.?[^/.][^/]*$")]


class Description(pydantic.BaseModel, frozen=True, use_attribute_docstrings=True):
    """What a model takes, what it answers and what it was trained on."""

    format: Literal["maskrecords-model"] = "maskrecords-model"
    format_version: Literal[1] = 1
    task: TaskName
    classes: tuple[str, ...]
    """The class names by id. "background" comes first, unless the task is classify."""
    channels: int
    depth: int
    geometry: tuple[ShapeOptions, ...]
    """The steps from an image to the network's input: the build's, then the training's."""
    anchors: tuple[tuple[float, float], ...] = ()
    """A detector's (height, width) priors, in pixels of its input."""
    dataset: str
    dataset_version: int
    files: tuple[_Inside, ...] = ()
    """The files of the SavedModel, relative to its folder."""

    @property
    def size(self) -> Shape:
        """The (height, width) of the network's input."""
        size = self.geometry[-1].size
        assert size is not None
        return size

    @property
    def pixels(self) -> PixelFormat:
        return PixelFormat(self.channels, self.depth)


def read_description(model_dir: str | os.PathLike[str]) -> Description:
    """Returns the description of the model in a folder."""
    folder = storage.locate(model_dir)
    path = storage.join(folder, DESCRIPTION)
    if not storage.stat(path):
        raise UsageError(
            f"{folder}: expected a model, found no {DESCRIPTION}. "
            "Give the MODEL folder of a finished `maskrecords train OUT MODEL`."
        )
    try:
        return Description.model_validate_json(storage.read_bytes(path))
    except ValueError as error:
        raise DataError(
            f"{path}: expected a model's description, found a damaged file or a newer format. "
            "Upgrade maskrecords, or train the model again."
        ) from error
