"""Exports a network with its geometry and tf.Transform graph, as a SavedModel of plain ops."""

import functools
import tempfile
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from maskrecords import storage
from maskrecords.ops.decoding import dtype_of
from maskrecords.ops.graph import TransformGraph
from maskrecords.ops.scaling import Scaler
from maskrecords.serving import answers, model_folder, payloads
from maskrecords.serving.answers import Answer
from maskrecords.serving.batches import Batches
from maskrecords.serving.choices import KEYS
from maskrecords.serving.description import Description
from maskrecords.serving.tasks import TASKS
from maskrecords.serving.views import Views


def export(
    network: keras.Model,
    graph: TransformGraph,
    model: Description,
    interpret: Callable[[Batches, Description], Answer],
    folder: str,
    key_file: bytes | None = None,
) -> None:
    """Writes the model to a folder. docs/serving.md lists its signatures."""
    image = tf.TensorSpec([None, None, model.channels], dtype_of(model.pixels), "pixels")
    scaler = Scaler(model.normalize, model.pixels, graph)

    # Traced by itself, the network is stored once for all signatures.
    @_traced(tf.TensorSpec([None, *model.size, model.channels], dtype_of(scaler.pixels)))
    def logits(pixels: tf.Tensor) -> tf.Tensor:
        return tf.cast(network(scaler.scale(pixels), training=False), tf.float32)

    @_traced(image)
    def answer(pixels: tf.Tensor) -> Answer:
        outputs = interpret(Batches(views_of(pixels, model, scaler), logits), model)
        return {**outputs, "size": tf.shape(pixels)[:2], "class_names": tf.constant(model.classes)}

    @_traced(image)
    def probabilities(pixels: tf.Tensor) -> Answer:
        return answers.probabilities(Batches(views_of(pixels, model, scaler), logits), model)

    @_traced(tf.TensorSpec([None], tf.string, "images"))
    def from_files(images: tf.Tensor) -> Answer:
        return _for_each(answer, payloads.decode_file, images, model)

    @_traced(tf.TensorSpec([None], tf.string, "examples"))
    def from_examples(examples: tf.Tensor) -> Answer:
        return _for_each(answer, payloads.decode_example, examples, model)

    arrays = (
        tf.TensorSpec([None, *image.shape], payloads.array_type(model.pixels), "pixels"),
        tf.TensorSpec([None, 2], tf.int32, "size"),
    )

    @_traced(*arrays)
    def from_arrays(pixels: tf.Tensor, size: tf.Tensor) -> Answer:
        return _for_each(answer, payloads.decode_array, (pixels, size), model)

    @_traced(*arrays)
    def probabilities_from_arrays(pixels: tf.Tensor, size: tf.Tensor) -> Answer:
        return _for_each(probabilities, payloads.decode_array, (pixels, size), model)

    @_traced(tf.TensorSpec([], tf.string, "image"))
    def inputs(image: tf.Tensor) -> Answer:
        return {"views": preprocess(graph, model, image)}

    saved = tf.Module()
    saved.graph = graph
    # Bare variables, so that loading needs neither Keras nor the code of a user's layers.
    saved.weights = [weight.value for weight in network.weights]
    saved.state = [variable.value for variable in network.variables]
    signatures = {
        "serving_default": from_files,
        "examples": from_examples,
        "arrays": from_arrays,
        "pixels": answer,
        "preprocess": inputs,
    }
    if TASKS[model.task].mask_output:
        signatures["probabilities"] = probabilities
        signatures["arrays_probabilities"] = probabilities_from_arrays
    with tempfile.TemporaryDirectory() as scratch:
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(saved, scratch, signatures, options)
        if key_file:
            storage.write_bytes(storage.join(scratch, KEYS), key_file, durable=False)
        model_folder.publish(scratch, folder, model)


def preprocess(graph: TransformGraph, model: Description, file: tf.Tensor) -> tf.Tensor:
    """Returns float32 `[views, h, w, C]`, all that the network is shown of an image file."""
    scaler = Scaler(model.normalize, model.pixels, graph)
    views = views_of(payloads.decode_file(file, model.pixels), model, scaler)
    return scaler.scale(views.pixels(tf.range(views.count)))


def views_of(image: tf.Tensor, model: Description, scaler: Scaler) -> Views:
    covers = TASKS[model.task].unit != "image"
    return Views(
        image, model.geometry, scaler, covers=covers, is_built_to_size=model.is_built_to_size
    )


def _traced(*specs: tf.TensorSpec) -> Callable[[Callable[..., Any]], Any]:
    """Also checks the inputs' shapes, which a signature does not do by itself."""

    def trace(function: Callable[..., Any]) -> Any:
        @functools.wraps(function)
        def checked(*inputs: tf.Tensor) -> Any:
            return function(*map(tf.ensure_shape, inputs, (spec.shape for spec in specs)))

        return tf.function(checked, input_signature=specs, autograph=False)

    return trace


def _for_each(
    answer: Any, decode: Callable[..., tf.Tensor], batch: Any, model: Description
) -> Answer:
    """Answers a batch. Maps and lists are padded with zeros or "" to the largest."""
    single = answer.get_concrete_function().structured_outputs
    maps = {name for name, output in single.items() if output.shape[:2].as_list() == [None, None]}

    def spec_of(name: str, output: tf.Tensor) -> Any:
        if name in maps:
            return tf.RaggedTensorSpec(output.shape, output.dtype, ragged_rank=1)
        if output.shape.is_fully_defined():
            return tf.TensorSpec(output.shape, output.dtype)
        return tf.RaggedTensorSpec(output.shape, output.dtype, ragged_rank=0)

    def one(payload: Any) -> Answer:
        outputs = answer(decode(payload, model.pixels))
        return {
            name: tf.RaggedTensor.from_tensor(value) if name in maps else value
            for name, value in outputs.items()
        }

    specs = {name: spec_of(name, output) for name, output in single.items()}
    return {
        name: value.to_tensor() if isinstance(value, tf.RaggedTensor) else value
        for name, value in tf.map_fn(one, batch, fn_output_signature=specs).items()
    }
