"""The functions that make up each task. Its other facts are in `serving.tasks`."""

import dataclasses
import math
from collections.abc import Callable, Sequence

import keras
import tensorflow as tf

from maskrecords.samples.geometry import Shape
from maskrecords.serving import answers
from maskrecords.serving.batches import Batches
from maskrecords.serving.description import Description
from maskrecords.serving.tasks import TaskName
from maskrecords.training.tasks import losses, networks
from maskrecords.training.tasks.networks import Dimensions, Encoder

_GRID_STRIDES = (4, 8, 16)
_CELLS_PER_OBJECT = 3
_BOX_CHANNELS = tuple(("box", name) for name in ("y", "x", "height", "width", "objectness"))

Channel = str | tuple[str, str]
"""What one logit stands for: a class, by its name, or something that no class can be called."""


@dataclasses.dataclass(frozen=True)
class TaskFunctions:
    """How one kind of model is built, trained and served.

    Attributes:
        output_shape: Returns the shape of the logits for an input of some (height, width).
        channels: Returns what lies along the last axis of the logits.
        network: Builds the reference network from its input shape, output shape and encoder.
        loss: Returns the loss of the logits on a batch. That of masks also takes a `name`.
        answer: Returns the exported model's outputs for one image.
    """

    output_shape: Callable[[Description, Shape], Dimensions]
    channels: Callable[[Description], Sequence[Channel]]
    network: Callable[[Dimensions, Dimensions, Encoder], keras.Model]
    loss: Callable[..., tf.Tensor]
    answer: Callable[[Batches, Description], answers.Answer]


def _grid_shape(model: Description, frame: Shape) -> Dimensions:
    """Gives larger objects larger cells, because their centres are harder to locate exactly."""
    wanted = math.sqrt(math.prod(model.anchors[0])) / _CELLS_PER_OBJECT
    stride = min(_GRID_STRIDES, key=lambda stride: abs(math.log(stride / wanted)))
    rows, columns = (math.ceil(side / stride) for side in frame)
    return rows, columns, len(model.anchors), 4 + len(model.classes)


FUNCTIONS: dict[TaskName, TaskFunctions] = {
    "segment": TaskFunctions(
        output_shape=lambda model, frame: (*frame, len(model.classes)),
        channels=lambda model: model.classes,
        network=networks.unet,
        loss=losses.segment,
        answer=answers.segment,
    ),
    "instances": TaskFunctions(
        output_shape=lambda model, frame: (*frame, len(model.classes) + 1),
        channels=lambda model: (*model.classes, ("object", "core")),
        network=networks.unet,
        loss=losses.instances,
        answer=answers.instances,
    ),
    "detect": TaskFunctions(
        output_shape=_grid_shape,
        channels=lambda model: (*_BOX_CHANNELS, *model.classes[1:]),
        network=networks.detector,
        loss=losses.detect,
        answer=answers.detect,
    ),
    "classify": TaskFunctions(
        output_shape=lambda model, frame: (len(model.classes),),
        channels=lambda model: model.classes,
        network=networks.classifier,
        loss=losses.classify,
        answer=answers.classify,
    ),
}
