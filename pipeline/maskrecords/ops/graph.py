"""A saved tf.Transform graph, loaded with TensorFlow alone."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from maskrecords.errors import UsageError
from maskrecords.internals.tensorflow import first_trace
from maskrecords.ops.geometry import plain_python
from maskrecords.ops.saved_models import load_saved_model, local_folder
from maskrecords.ops.summary_rows import DTYPES, INPUTS, PIXEL

SAVED_MODEL = "transform_fn"
"""The folder of the graph within a tf.Transform output."""


class TransformGraph(tf.Module):
    """The graph that training and serving share. A module that holds it exports it too.

    Attributes:
        folder: The tf.Transform output that it came from.
        channels: The number of channels of the images that it scales.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        super().__init__()
        self.folder = os.fspath(folder)
        path = local_folder(os.path.join(self.folder, SAVED_MODEL))
        if not tf.saved_model.contains_saved_model(path):
            raise UsageError(
                f"{self.folder}: expected the output of tf.Transform, found no SavedModel in "
                f"{SAVED_MODEL}/. Give the folder that holds {SAVED_MODEL}/."
            )
        with tf.init_scope():
            self._saved = load_saved_model(path)
        inputs = self._function.structured_input_signature[0][0]
        if inputs.keys() != INPUTS.keys():
            raise UsageError(
                f"{self.folder}: expected a graph with the inputs {sorted(INPUTS)}, found "
                f"{sorted(inputs)}. Analyze with the preprocessing_fn of maskrecords."
            )
        self.channels: int = inputs[PIXEL].shape[-1]
        self._is_checked = False

    @property
    def _function(self) -> Any:
        return first_trace(self._saved.transform_fn)

    @property
    def output_names(self) -> list[str]:
        return sorted(self._function.structured_outputs)

    def __call__(self, rows: Mapping[str, Any]) -> dict[str, Any]:
        """Returns every output for a batch of summary rows (see `summary_rows.feature_spec`)."""
        return self._saved.transform_fn(dict(rows))

    @plain_python
    def scale(self, images: tf.Tensor) -> tf.Tensor:
        """Returns the graph's `pixel` output, float32, for stored values `[..., C]`."""
        if not self._is_checked:
            with tf.init_scope():
                self._check_scaling()
            self._is_checked = True
        images = tf.convert_to_tensor(images)
        pixels = tf.reshape(tf.cast(images, tf.float32), [-1, self.channels])
        scaled = tf.cast(self({**self._blank_row(), PIXEL: pixels})[PIXEL], tf.float32)
        # A user's function may change the number of channels.
        channels = self._function.structured_outputs[PIXEL].shape[-1]
        scaled = tf.reshape(scaled, tf.concat([tf.shape(images)[:-1], [channels]], axis=0))
        return tf.ensure_shape(scaled, images.shape[:-1].concatenate([channels]))

    @plain_python
    def constant(self, name: str) -> tf.Tensor:
        """Returns an output that is the same for every row, such as `class_weights`."""
        return self(self._blank_row())[name][0]

    def class_ids(self, names: Sequence[str]) -> tf.Tensor:
        """Returns the ids of object classes; 0 for one that the graph does not know."""
        return self(self._blank_row(names))["class_id"].values

    def label_id(self, name: str) -> tf.Tensor:
        """Returns the id of a whole-image label; -1 if the graph does not know it."""
        return self({**self._blank_row(), "label": tf.constant([name])})["label_id"][0]

    def _check_scaling(self) -> None:
        """Checks that `pixel` depends on no record or other pixel, which serving could not give."""
        results = []
        for other in (1, 200):
            row = self._blank_row(["a"] * other, number=other)
            pixels = tf.constant([[100.0] * self.channels, [other] * self.channels])
            results.append(self({**row, PIXEL: pixels})[PIXEL][0])
        if not np.array_equal(results[0], results[1], equal_nan=True):
            raise UsageError(
                f"{self.folder}: expected a preprocessing_fn whose `pixel` output follows from "
                "that pixel and analyzed constants, found one that uses other inputs or pixels. "
                'Build without that part, or read with normalize="none" and scale in the model.'
            )

    def _blank_row(self, classes: Sequence[str] = (), number: int = 0) -> dict[str, Any]:
        """Returns a made-up row, because the graph needs every input whichever output is used."""
        count = len(classes)
        indices = tf.constant([[0, index] for index in range(count)], tf.int64, [count, 2])
        shapes: dict[Any, list[int]] = {
            "instances": [count],
            "channels": [1, self.channels],
            1: [1],
        }
        row = {}
        for name, feature in INPUTS.items():
            filler = {"class": classes, "label": ""}.get(name, number)
            values = tf.constant(filler, DTYPES[feature.kind], shapes[feature.length])
            is_sparse = feature.length == "instances"
            row[name] = tf.SparseTensor(indices, values, [1, count]) if is_sparse else values
        return row
