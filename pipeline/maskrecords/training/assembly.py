"""Makes the parts of a training run from its plan: its classes, batches, network and loss."""

import functools
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from maskrecords.errors import UsageError
from maskrecords.feeding.inputs import input_fn
from maskrecords.ops.graph import TransformGraph
from maskrecords.options import load_callable
from maskrecords.planning.augment import Augment
from maskrecords.samples.geometry import Shape
from maskrecords.serving.description import Description
from maskrecords.serving.tasks import TASKS
from maskrecords.training.backbones.resnet import load_encoder
from maskrecords.training.choices import TRAIN
from maskrecords.training.options import TrainOptions
from maskrecords.training.planning import TrainingPlan
from maskrecords.training.tasks.functions import FUNCTIONS
from maskrecords.training.tasks.losses import Batch
from maskrecords.training.tasks.networks import Dimensions, Encoder


def describe(plan: TrainingPlan, graph: TransformGraph) -> Description:
    """Returns the model's description, with the class ids that the graph gives unless chosen."""
    model = plan.description
    has_labels = TASKS[model.task].unit == "image"
    if not plan.transform or (model.choice.labels if has_labels else model.choice.classes):
        return model
    if has_labels:
        count = len(graph.constant("label_weights")) if "label_weights" in graph.output_names else 0
        names = {int(graph.label_id(name)): name for name in model.classes}
    else:
        count = len(graph.constant("class_weights"))
        ids = graph.class_ids(model.classes[1:]).numpy().tolist()
        names = {**dict(zip(ids, model.classes[1:], strict=True)), 0: model.classes[0]}
    classes = tuple(names.get(id, f"class {id}") for id in range(count))
    return model.model_copy(update={"classes": classes})


def make_batches(
    plan: TrainingPlan, model: Description, split: str, skip: int = 0
) -> tf.data.Dataset:
    """Returns endless, augmented batches for `TRAIN`, or one pass over the held-out split."""
    task, options = TASKS[model.task], plan.options
    arguments: dict[str, Any] = {"targets": task.targets, **dict(model.geometry[-1])}
    if plan.has_regions:
        arguments["targets"] += task.region_targets
    if model.choice.known_classes:
        arguments["targets"] += ("known_classes",)
    if "grid" in task.targets:
        arguments["grid_size"] = FUNCTIONS[model.task].output_shape(model, plan.frame)[:2]
        arguments["anchors"] = np.divide(model.anchors, plan.frame)
    if split == TRAIN:
        arguments |= plan.dataset.view.choice.keywords(split=plan.data.splits)
        arguments["sampling"] = plan.data.sampling
    else:
        arguments |= (plan.held_out or plan.dataset).view.choice.keywords(split=split)
    return input_fn(
        plan.dataset.root,
        batch_size=options.batch_size,
        training=split == TRAIN,
        augment=plan.augment if split == TRAIN else Augment(crop=plan.augment.crop),
        normalize=model.normalize,
        seed=options.seed,
        skip=skip,
        version=model.dataset_version,
        transform=plan.transform,
        device=None,
        **arguments,
    )


def make_loss(options: TrainOptions) -> Callable[[tf.Tensor, Batch], tf.Tensor]:
    loss = FUNCTIONS[options.task].loss
    return functools.partial(loss, name=options.loss) if options.loss else loss


def make_network(
    plan: TrainingPlan, model: Description, frame: Shape, channels: int, precision: str
) -> keras.Model:
    """Returns the reference network, or the user's network after checking its shapes."""
    task, options = FUNCTIONS[model.task], plan.options
    shapes = (*frame, channels), task.output_shape(model, frame)
    previous = keras.config.dtype_policy()
    keras.config.set_dtype_policy(precision)
    try:
        if options.model is not None:
            return _users_network(options.model, *shapes)
        pretrained = load_encoder(plan.backbone, channels) if plan.backbone else None
        return task.network(*shapes, Encoder(options.width, pretrained))
    finally:
        keras.config.set_dtype_policy(previous)


def _users_network(
    reference: Any, input_shape: Dimensions, output_shape: Dimensions
) -> keras.Model:
    function = load_callable(reference, "model")
    expected = (
        f"--model: expected function(input_shape, output_shape) to return a Keras model from "
        f"{input_shape} to logits {output_shape}"
    )
    try:
        found = network = function(input_shape, output_shape)
        if isinstance(network, keras.Model):
            # Calling it also builds a subclassed model.
            found = network(tf.zeros([1, *input_shape]))
    except (TypeError, ValueError) as error:
        raise UsageError(f"{expected}, found the error: {error}") from error
    shape = tuple(found.shape[1:]) if tf.is_tensor(found) else type(found).__name__
    if shape != output_shape:
        raise UsageError(f"{expected}, found {shape}. Give its last layer that shape.")
    return network
