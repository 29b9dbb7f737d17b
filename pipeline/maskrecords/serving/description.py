"""The small JSON file that says what an exported model is. Reading it needs no TensorFlow."""

import os
from typing import Annotated, Literal

import pydantic

from maskrecords import storage
from maskrecords.decoding.array_options import ArrayOptions
from maskrecords.decoding.pixel_types import PixelFormat, unsigned_type
from maskrecords.errors import DataError, UsageError
from maskrecords.samples.geometry import Shape, ShapeOptions
from maskrecords.serving.choices import TrainedChoice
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
    learned_classes: tuple[str, ...] | None = None
    """Those that its training samples had. Release 0.1 did not record them."""
    channels: int
    depth: int
    dtype: str = pydantic.Field(default_factory=unsigned_type)
    no_data: float | None = None
    """The value that marks a missing pixel, as NaN does too."""
    normalize: str = "standard"
    """How the model scales pixel values, in the form that `input_fn` takes."""
    backbone: str | None = None
    """The name or folder of the pretrained encoder that it started from."""
    architecture: str | None = None
    """That encoder's kind, such as "resnet18"."""
    arrays: ArrayOptions = ArrayOptions()
    """How the build read volumes and missing pixels."""
    joins_channels: bool = False
    """Each channel of an image was a file of its own, as in nnU-Net."""
    channel_files: tuple[str, ...] = ()
    """The names of those files, where each case has a folder of them."""
    is_built_to_size: bool = False
    """The first step of `geometry` is the build's."""
    geometry: tuple[ShapeOptions, ...]
    """The steps from an image to the network's input: the build's, then the training's."""
    anchors: tuple[tuple[float, float], ...] = ()
    """A detector's (height, width) priors, in pixels of its input."""
    dataset: str
    dataset_version: int
    dataset_analysis: str | None = None
    """That version's `analysis`, by which the data set is known after it has moved."""
    dataset_folds: int = 0
    choice: TrainedChoice = TrainedChoice()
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
        return PixelFormat(self.channels, self.dtype, self.no_data)


def read_description(model_dir: str | os.PathLike[str]) -> Description:
    """Returns the description of the model in a folder."""
    folder = storage.locate(model_dir)
    path = storage.join(folder, DESCRIPTION)
    if not storage.stat(path):
        raise UsageError(
            f"{folder}: expected a model, found no {DESCRIPTION}. "
            "Give the MODEL folder of a finished `maskrecords train OUT MODEL`, or one of the "
            "numbered folders in a pipeline's serving/."
        )
    try:
        return Description.model_validate_json(storage.read_bytes(path))
    except ValueError as error:
        raise DataError(
            f"{path}: expected a model's description, found a damaged file or a newer format. "
            "Upgrade maskrecords, or train the model again."
        ) from error
