"""Networks for `--model`, and exported models whose answers are known without training."""

import keras
import numpy as np
import tensorflow as tf

from maskrecords.ops.graph import TransformGraph
from maskrecords.ops.scaling import Scaler
from maskrecords.samples.geometry import ShapeOptions
from maskrecords.serving import saving
from maskrecords.serving.batches import Batches
from maskrecords.serving.description import Description
from maskrecords.serving.views import Views
from maskrecords.training.planning import plan_training
from maskrecords.training.tasks.functions import FUNCTIONS


def pointwise(input_shape, output_shape):
    """Dropout and batch statistics give it state beyond its trained weights."""
    return keras.Sequential(
        [
            keras.Input(input_shape),
            keras.layers.Conv2D(8, 1, activation="relu"),
            keras.layers.BatchNormalization(momentum=0.8),
            keras.layers.Dropout(0.1),
            keras.layers.Conv2D(output_shape[-1], 1),
        ]
    )


def export_formula(out, model_dir, formula, *, classes=None, changes=None, **options):
    """Exports a network whose logits are `formula` of the stored pixel values `[B, H, W, C]`."""
    plan = plan_training(out, model_dir, **options)
    model, statistics = plan.description, plan.dataset.manifest.statistics
    if classes:
        model = model.model_copy(update={"classes": classes})
    model = model.model_copy(update=changes)
    mean, deviation = np.float32(statistics.mean), np.float32(statistics.deviation)
    image = keras.Input((*model.size, model.channels))
    network = keras.Model(image, formula(image * deviation + mean))
    graph = TransformGraph(plan.dataset.transform_folder())
    answer = FUNCTIONS[model.task].answer
    saving.export(network, graph, model, answer, str(model_dir), plan.data.key_file())
    return model_dir


def brightness(classes, bright_class=1):
    """Returns the formula that gives a class to the pixels whose first channel is above 127.5."""
    signs = np.full(classes, 0, np.float32)
    signs[0], signs[bright_class] = -1, 1
    return lambda pixels: (pixels[..., :1] - 127.5) / 64 * signs


def model_of(steps, task="segment", classes=("background", "bright"), **fields):
    return Description(
        task=task,
        classes=classes,
        channels=1,
        depth=8,
        geometry=[ShapeOptions(**each) for each in steps],
        dataset="",
        dataset_version=1,
        **fields,
    )


def answering(model, formula):
    """Returns a function from a grey image to its answer, through a graph that is not saved."""

    @tf.function(input_signature=[tf.TensorSpec([None, None, 1], tf.uint8)], autograph=False)
    def answer(image):
        views = Views(image, model.geometry, Scaler("none", model.pixels, graph=None), covers=True)
        batches = Batches(views, lambda pixels: formula(tf.cast(pixels, tf.float32)))
        return FUNCTIONS[model.task].answer(batches, model)

    return lambda image: {
        name: value.numpy() for name, value in answer(np.uint8(image)[..., None]).items()
    }
