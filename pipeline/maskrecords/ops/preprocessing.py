"""The `preprocessing_fn` that tf.Transform analyzes. Only an analysis imports this module."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf
import tensorflow_transform as tft

from maskrecords.ops.summary_rows import PIXEL, index_in

PreprocessingFn = Callable[[dict[str, Any]], Mapping[str, Any]]


def make_preprocessing_fn(
    classes: Sequence[str], labels: Sequence[str], on_top: PreprocessingFn | None = None
) -> PreprocessingFn:
    """Returns the function from summary rows to features.

    Its outputs are `pixel` (standardized), `class_id` (sparse), `label_id` (-1 for none), and the
    analyzed constants, repeated for each row: `channel_mean`, `channel_deviation`,
    `class_frequencies`, `class_weights` and, if there are labels, `label_frequencies` and
    `label_weights`.

    Args:
        classes: The names of the object classes with ids 1, 2, ...
        labels: The names of the whole-image labels with ids 0, 1, ...
        on_top: A user's function. It gets the inputs and our outputs in one dict. What it
            returns is added to our outputs, and replaces those of the same name.
    """

    def preprocessing_fn(inputs: dict[str, Any]) -> dict[str, Any]:
        class_id = inputs["class"].with_values(index_in(inputs["class"].values, classes) + 1)
        label_id = index_in(inputs["label"], labels)
        count = tf.cast(inputs["num_pixels"], tf.float64)[:, None]
        means = tf.cast(inputs["mean"], tf.float64)
        # Float32 sums of squares lose the variance of 16-bit images; float64 sums keep it.
        columns = [
            count,
            count * means,
            count * (tf.cast(inputs["variance"], tf.float64) + means**2),
            _class_pixels(inputs, class_id, len(classes)),
            tf.one_hot(label_id, len(labels), dtype=tf.float64),
        ]
        # Each analyzer adds stages to the pipeline, so there is one, over all columns.
        widths = [1, means.shape[1], means.shape[1], 1 + len(classes), len(labels)]
        table = tf.ensure_shape(tf.concat(columns, axis=1), [None, sum(widths)])
        totals = tft.sum(table, reduce_instance_dims=False, name="totals")
        pixels, sums, squares, class_pixels, label_counts = tf.split(totals, widths)

        mean = tf.math.divide_no_nan(sums, pixels)
        variance = tf.math.divide_no_nan(squares, pixels) - mean**2
        is_constant = variance <= 1e-14 * mean**2
        constants = {
            "channel_mean": mean,
            "channel_deviation": tf.sqrt(tf.where(is_constant, tf.ones_like(mean), variance)),
            **_balance("class", class_pixels),
            **(_balance("label", label_counts) if labels else {}),
        }
        constants = {name: tf.cast(value, tf.float32) for name, value in constants.items()}
        rows = tf.size(label_id)
        outputs = {
            PIXEL: (inputs[PIXEL] - constants["channel_mean"]) / constants["channel_deviation"],
            "class_id": class_id,
            "label_id": label_id,
            **{name: tf.tile(value[None], [rows, 1]) for name, value in constants.items()},
        }
        return {**outputs, **on_top({**inputs, **outputs})} if on_top else outputs

    return preprocessing_fn


def _class_pixels(inputs: Mapping[str, Any], class_id: tf.SparseTensor, classes: int) -> tf.Tensor:
    """Returns float64 `[rows, 1 + classes]`: the pixels of each class, crowds left out."""
    background = tf.cast(inputs["num_background"], tf.float64)[:, None]
    is_counted = tf.cast(tf.equal(inputs["is_crowd"].values, 0), tf.float64)
    return tf.tensor_scatter_nd_add(
        tf.pad(background, [[0, 0], [0, classes]]),
        tf.stack([class_id.indices[:, 0], class_id.values], axis=1),
        tf.cast(inputs["area"].values, tf.float64) * is_counted,
    )


def _balance(name: str, counts: tf.Tensor) -> dict[str, tf.Tensor]:
    """Returns frequencies, and weights that give every class that occurs the same total weight.

    The weights average 1 over the data. A class that does not occur has weight 1.
    """
    frequencies = tf.math.divide_no_nan(counts, tf.reduce_sum(counts))
    occurring = tf.math.count_nonzero(counts, dtype=tf.float64)
    weights = tf.math.reciprocal_no_nan(occurring * frequencies)
    return {
        f"{name}_frequencies": frequencies,
        f"{name}_weights": tf.where(counts > 0, weights, tf.ones_like(weights)),
    }
