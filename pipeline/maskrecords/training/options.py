"""The options of a training run."""

from typing import Any, Literal, Self

import pydantic

from maskrecords.errors import UsageError
from maskrecords.options import PathText, option
from maskrecords.planning.augment import Augment
from maskrecords.samples.geometry import ShapeOptions, Size
from maskrecords.samples.normalization import NormalizationText
from maskrecords.serving.tasks import TASKS, TaskName

LossName = Literal["cross-entropy+dice", "cross-entropy", "dice"]
USUAL_LOSS: LossName = "cross-entropy+dice"

_RATE, _RATE_WITH_BACKBONE = 0.005, 0.003


class TrainOptions(ShapeOptions):
    """The options of `maskrecords train`.

    `size`, `resize` and `overlap` work as in a build, but apply to the stored images.
    """

    RIVALS = (("epochs", "steps"), ("backbone", "model"))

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
    steps: int | None = option(None, "The batches to train on, instead of --epochs.", ge=1)
    batch_size: int = option(8, "The samples in each step, over all devices.", ge=1)
    learning_rate: float | None = option(
        None,
        "Adam's peak rate, between a warm-up and a cosine decay.  "
        f"[default: {_RATE}, or {_RATE_WITH_BACKBONE} with --backbone]",
        gt=0,
        allow_inf_nan=False,
    )
    loss: LossName | None = option(
        None, f"The loss on masks, for segment and instances.  [default: {USUAL_LOSS}]"
    )
    augment: Any = option(
        None,
        "Random changes, such as flip,turn,scale,color or flip=both,crop=96,foreground.",
        "NAME,...",
    )
    normalize: NormalizationText | None = option(
        None,
        "How the model scales pixel values: standard, unit, none, imagenet, mean=M,deviation=D, "
        "window=LOW:HIGH or percentiles=LOW:HIGH.  [default: standard, or a backbone's own]",
        "RULE",
    )
    seed: int = option(0, "Seeds the weights, the order and the augmentation.", ge=0, lt=2**31)
    width: int = option(16, "Channels in the reference model's first layer.", ge=1)
    backbone: PathText | None = option(
        None,
        "A pretrained encoder: a ResNet on Hugging Face, such as timm/resnet18.a1_in1k, or a "
        "folder with its files.",
        "NAME|DIR",
        path="folder",
        min_length=1,
    )
    model: Any = option(
        None,
        "Your own network: a function from (input_shape, output_shape) to a Keras model.",
        "MODULE:FUNCTION",
        path="reference",
    )
    warm_start: PathText | None = option(
        None,
        "Start from the weights of this exported model, where their shapes fit.",
        "MODEL",
        path="folder",
    )
    checkpoints: PathText | None = option(
        None, "Keep the checkpoint here instead of in MODEL/checkpoints.", "DIR"
    )
    resume: bool = option(False, "Go on from the checkpoint, if there is one.")
    logs: PathText | None = option(
        None, "Write TensorBoard's logs here instead of in MODEL/logs.", "DIR"
    )
    gpus: int | None = option(
        None,
        "Train on this many GPUs, and fail if there are fewer. 0 is the CPU. The default is one "
        "GPU if there is any.",
        ge=0,
    )
    strategy: Literal["default", "mirrored"] = option(
        "default", "Train on one device, or on every GPU of this machine."
    )
    precision: Literal["float32", "mixed_float16", "mixed_bfloat16"] = option(
        "float32", "The precision to train in. The exported model is always float32."
    )
    xla: bool = option(False, "Compile the training step with XLA.")

    @property
    def peak_rate(self) -> float:
        """A pretrained encoder gets a lower rate, so that it keeps what it has learned."""
        return self.learning_rate or (_RATE_WITH_BACKBONE if self.backbone else _RATE)

    @pydantic.model_validator(mode="after")
    def _check_loss(self) -> Self:
        if self.loss and not TASKS[self.task].mask_output:
            raise ValueError(
                f"--loss: expected a task that predicts masks, found --task {self.task}, which has "
                "only one loss. Leave out --loss."
            )
        return self

    @pydantic.model_validator(mode="after")
    def _check_augment(self) -> Self:
        """Keeps the form that was given, so that text stays serializable."""
        try:
            Augment.parse(self.augment)
        except UsageError as error:
            raise ValueError(f"--augment: {error}") from None
        return self
