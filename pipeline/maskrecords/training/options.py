"""The options of a training run."""

from typing import Any, Literal, Self

import pydantic

from maskrecords.errors import UsageError
from maskrecords.options import PathText, option
from maskrecords.planning.augment import Augment
from maskrecords.samples.geometry import ShapeOptions, Size
from maskrecords.samples.normalization import NormalizationText
from maskrecords.serving.tasks import TaskName


class TrainOptions(ShapeOptions):
    """The options of `maskrecords train`.

    `size`, `resize` and `overlap` work as in a build, but apply to the stored images.
    """

    size: Size | None = option(
        None,
        "The size of the network's input. The default is the size that the data set was built "
        "with, or else one that holds its images, up to 256 pixels per side.",
        "N|HxW",
    )
    task: TaskName = option(
        "segment", "Predict a class per pixel, a mask or a box per object, or a label per image."
    )
    epochs: int | None = option(
        None, "Passes over the train split. By default, larger data sets get fewer.", ge=1
    )
    batch_size: int = option(8, "The samples in each step, over all devices.", ge=1)
    learning_rate: float = option(
        0.005, "Adam's peak rate, between a warm-up and a cosine decay.", gt=0, allow_inf_nan=False
    )
    augment: Any = option(
        None,
        "Random changes, such as flip,turn,scale,color or flip=both,crop=96,foreground.",
        "NAME,...",
    )
    normalize: NormalizationText = option(
        "standard",
        "How the model scales pixel values: standard, unit, none, imagenet, mean=M,deviation=D, "
        "window=LOW:HIGH or percentiles=LOW:HIGH.",
        "RULE",
    )
    seed: int = option(0, "Seeds the weights, the order and the augmentation.", ge=0, lt=2**31)
    width: int = option(16, "Channels in the reference model's first layer.", ge=1)
    model: Any = option(
        None,
        "Your own network: a function from (input_shape, output_shape) to a Keras model.",
        "MODULE:FUNCTION",
    )
    warm_start: PathText | None = option(
        None, "Start from the weights of this exported model, where their shapes fit.", "MODEL"
    )
    checkpoints: PathText | None = option(
        None, "Keep the checkpoint here instead of in MODEL/checkpoints.", "DIR"
    )
    resume: bool = option(False, "Go on from the checkpoint, if there is one.")
    logs: PathText | None = option(
        None, "Write TensorBoard's logs here instead of in MODEL/logs.", "DIR"
    )
    strategy: Literal["default", "mirrored"] = option(
        "default", "Train on one device, or on every GPU of this machine."
    )
    precision: Literal["float32", "mixed_float16", "mixed_bfloat16"] = option(
        "float32", "The precision to train in. The exported model is always float32."
    )
    xla: bool = option(False, "Compile the training step with XLA.")

    @pydantic.model_validator(mode="after")
    def _check_augment(self) -> Self:
        """Keeps the form that was given, so that text stays serializable."""
        try:
            Augment.parse(self.augment)
        except UsageError as error:
            raise ValueError(f"--augment: {error}") from None
        return self
