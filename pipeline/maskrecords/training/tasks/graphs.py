"""What makes up each task, from its targets to its metric."""

import dataclasses
import math
from collections.abc import Callable, Sequence

import keras
import tensorflow as tf

from maskrecords.samples.geometry import Shape
from maskrecords.serving import answers
from maskrecords.serving.description import Description, TaskName
from maskrecords.serving.views import Views
from maskrecords.training.tasks import losses, networks, scoring
from maskrecords.training.tasks.metrics import Scores
from maskrecords.training.tasks.networks import Dimensions

_GRID_STRIDES = (4, 8, 16)
_CELLS_AN_OBJECT = 3


@dataclasses.dataclass(frozen=True)
class Task:
    """One kind of model.

    Attributes:
        targets: What it asks `input_fn` for.
        output_shape: The shape of the logits for an input of some (height, width).
        network: The reference network, given its input's and output's shapes and its width.
        loss: Of the logits on a batch.
        answer: The exported model's outputs for one image.
        score: The metrics of those outputs.
        main_metric: The one of them to judge a model by.
    """

    targets: tuple[str, ...]
    output_shape: Callable[[Description, Shape], Dimensions]
    network: Callable[[Dimensions, Dimensions, int], keras.Model]
    loss: Callable[[tf.Tensor, losses.Batch], tf.Tensor]
    answer: Callable[[Views, answers.Network, Description], answers.Answer]
    score: Callable[[scoring.Answered, Sequence[str]], Scores]
    main_metric: str


def _grid_shape(model: Description, frame: Shape) -> Dimensions:
    """Larger objects get larger cells, since their centres cannot be told to a few pixels."""
    wanted = math.sqrt(math.prod(model.anchors[0])) / _CELLS_AN_OBJECT
    stride = min(_GRID_STRIDES, key=lambda stride: abs(math.log(stride / wanted)))
    rows, columns = (math.ceil(side / stride) for side in frame)
    return rows, columns, len(model.anchors), 4 + len(model.classes)


TASKS: dict[TaskName, Task] = {
    "segment": Task(
        targets=("semantic", "weights"),
        output_shape=lambda model, frame: (*frame, len(model.classes)),
        network=networks.unet,
        loss=losses.segment,
        answer=answers.segment,
        score=scoring.segment,
        main_metric="iou",
    ),
    "instances": Task(
        targets=("semantic", "boundary", "weights"),
        output_shape=lambda model, frame: (*frame, len(model.classes) + 1),
        network=networks.unet,
        loss=losses.instances,
        answer=answers.instances,
        score=scoring.instances,
        main_metric="mask_ap",
    ),
    "detect": Task(
        targets=("grid", "weights"),
        output_shape=_grid_shape,
        network=networks.detector,
        loss=losses.detect,
        answer=answers.detect,
        score=scoring.detect,
        main_metric="box_map",
    ),
    "classify": Task(
        targets=("label",),
        output_shape=lambda model, frame: (len(model.classes),),
        network=networks.classifier,
        loss=losses.classify,
        answer=answers.classify,
        score=scoring.classify,
        main_metric="accuracy",
    ),
}
