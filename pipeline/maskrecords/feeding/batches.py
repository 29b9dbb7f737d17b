"""Gives a batch the form that was asked for: scaled, ragged, in windows, or for `model.fit`."""

from typing import Any

import tensorflow as tf

from maskrecords.feeding.loaded import LoadedBatch
from maskrecords.feeding.scaling import Scaling
from maskrecords.feeding.targets import Targets
from maskrecords.planning.request import MAPS, Request


def make_batch(loaded: LoadedBatch, request: Request, scale: Scaling) -> Any:
    """Returns a dict of the image and the targets, or a tuple for `model.fit`."""
    options, targets = request.options, Targets(loaded, request)

    def finish(name: str, value: Any) -> Any:
        if options.batching == "ragged" and name in ("image", "weights", *MAPS):
            value = _ragged(value, loaded.shapes)
        elif options.batching == "ragged" and name == "stack":
            value = _ragged_stack(value, loaded.shapes)
        return _fold(value, options.window) if options.window else value

    image = finish("image", scale(loaded.images))
    if not options.as_supervised:
        return {"image": image, **{name: finish(name, targets[name]) for name in request.names}}

    names = [name for name in request.names if name != "weights"]
    if len(set(options.targets) - {"weights"}) == 1:
        names = names[:1]
    values = {name: targets[name] for name in names}
    if "label" in values:
        # Keras's losses refuse the label -1, even if its weight is 0.
        values["label"] = tf.maximum(values["label"], 0)
    weights = {name: _weights_of(name, targets) for name in names if request.is_weighted}
    for name in (name for name in names if name in request.facts and request.facts[name].has_gaps):
        is_missing = tf.math.is_nan(values[name])
        values[name] = tf.where(is_missing, tf.zeros_like(values[name]), values[name])
        has_gap = tf.reduce_any(is_missing, axis=list(range(1, is_missing.shape.rank)))
        weights[name] = "", tf.cast(~has_gap, tf.float32)
    parts = [{name: finish(name, value) for name, value in values.items()}]
    if request.is_weighted:
        parts.append({name: finish(*weights[name]) for name in names})
    return image, *(part if len(names) > 1 else part[names[0]] for part in parts)


def _weights_of(name: str, targets: Targets) -> tuple[str, tf.Tensor]:
    if name in MAPS:
        return "weights", targets.weights()
    return "", targets.label_weights() if name == "label" else targets.sample_weights()


def _ragged(padded: tf.Tensor, shapes: tf.Tensor) -> tf.RaggedTensor:
    """Returns `[B, (H), (W), ...]` without the padding below and to the right of each shape."""
    heights, widths = tf.unstack(shapes, axis=1)
    canvas = tf.shape(padded)
    has_row = tf.sequence_mask(heights, canvas[1])
    is_inside = has_row[:, :, None] & tf.sequence_mask(widths, canvas[2])[:, None]
    pixels = tf.ensure_shape(tf.boolean_mask(padded, is_inside), [None, *padded.shape[3:]])
    lengths = [tf.ensure_shape(heights, padded.shape[:1]), tf.repeat(widths, heights)]
    return tf.RaggedTensor.from_nested_row_lengths(pixels, lengths, validate=False)


def _ragged_stack(stack: tf.Tensor, shapes: tf.Tensor) -> tf.RaggedTensor:
    count, canvas = stack.shape[1], tf.shape(stack)
    planes = tf.reshape(stack, [-1, canvas[2], canvas[3], 1])
    return _fold(_ragged(planes, tf.repeat(shapes, count, axis=0)), count)


def _fold(value: Any, length: int) -> Any:
    """Returns `[B, length, ...]` for `[B * length, ...]`."""
    if isinstance(value, tf.RaggedTensor):
        return tf.RaggedTensor.from_uniform_row_length(value, length, validate=False)
    known = [value.shape[0] // length if value.shape[0] else None, length, *value.shape[1:]]
    shape = tf.shape(value, tf.int64)
    shape = tf.concat([[shape[0] // length, length], shape[1:]], axis=0)
    if not isinstance(value, tf.SparseTensor):
        return tf.ensure_shape(tf.reshape(value, shape), known)
    first, rest = value.indices[:, :1], value.indices[:, 1:]
    indices = tf.concat([first // length, first % length, rest], axis=1)
    folded = tf.SparseTensor(indices, value.values, shape)
    folded.set_shape(known)
    return folded
