"""Makes the parts of a training run from its plan: its classes, batches and network."""

import logging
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
from maskrecords.serving.exported import ExportedModel
from maskrecords.serving.tasks import TASKS
from maskrecords.training.options import TrainOptions
from maskrecords.training.planning import TRAIN, TrainingPlan
from maskrecords.training.tasks.functions import FUNCTIONS
from maskrecords.training.tasks.networks import Dimensions

_LOG = logging.getLogger(__name__)


def describe(plan: TrainingPlan, graph: TransformGraph) -> Description:
    """Returns the model's description, with the class ids that the graph gives."""
    model = plan.description
    if not plan.transform:
        return model
    if TASKS[model.task].unit == "image":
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
    """Returns endless, augmented batches of the train split, or one pass over another split."""
    task, options = TASKS[model.task], plan.options
    arguments: dict[str, Any] = {"targets": task.targets, **dict(model.geometry[-1])}
    if plan.has_regions:
        arguments["targets"] += task.region_targets
    if "grid" in task.targets:
        arguments["grid_size"] = FUNCTIONS[model.task].output_shape(model, plan.frame)[:2]
        arguments["anchors"] = np.divide(model.anchors, plan.frame)
    return input_fn(
        plan.dataset.root,
        split,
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


def make_network(
    options: TrainOptions, model: Description, frame: Shape, channels: int, precision: str
) -> keras.Model:
    """Returns the reference network, or the user's network after checking its shapes."""
    task = FUNCTIONS[model.task]
    shapes = (*frame, channels), task.output_shape(model, frame)
    previous = keras.config.dtype_policy()
    keras.config.set_dtype_policy(precision)
    try:
        if options.model is None:
            return task.network(*shapes, options.width)
        return _users_network(options.model, *shapes)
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


def warm_start(network: keras.Model, model_dir: str) -> None:
    """Copies each weight of an exported model that has the same position and shape."""
    pairs = zip(network.weights, ExportedModel(model_dir).weights, strict=False)
    fitting = [(weight, value) for weight, value in pairs if tuple(weight.shape) == value.shape]
    if not fitting:
        raise UsageError(
            f"--warm-start: expected weights that fit this network, found none in {model_dir}. "
            "Give the --width or --model that it was trained with."
        )
    for weight, value in fitting:
        weight.assign(value)
    _LOG.info("Copied %d of %d weights from %s.", len(fitting), len(network.weights), model_dir)
