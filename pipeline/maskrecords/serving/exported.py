"""An exported model, loaded for use on NumPy images."""

import os

import numpy as np
import tensorflow as tf

from maskrecords import storage
from maskrecords.decoding.pictures import Picture, conform
from maskrecords.errors import DataError
from maskrecords.ops.saved_models import load_saved_model
from maskrecords.serving import model_folder
from maskrecords.serving.description import read_description


class ExportedModel:
    """The SavedModel in a folder, with the `description` of its task, classes and geometry."""

    def __init__(self, model_dir: str | os.PathLike[str]) -> None:
        folder = storage.locate(model_dir)
        self.description = read_description(folder)
        with model_folder.local_copy(folder, self.description) as local:
            try:
                self._saved = load_saved_model(local)
            except (OSError, ValueError, IndexError, tf.errors.OpError) as error:
                raise DataError(
                    f"{folder}: expected a SavedModel, found one that TensorFlow cannot load "
                    f"({error}). Copy the folder again, or train again with --resume."
                ) from error

    @property
    def weights(self) -> list[np.ndarray]:
        """The network's weights, in Keras's order."""
        return [weight.numpy() for weight in self._saved.weights]

    def pixels_of(self, path: str, picture: Picture) -> tf.Tensor:
        """Returns a copy of a picture, brought to the model's channels and type."""
        return tf.constant(conform(path, picture, self.description.pixels))

    def answer(self, pixels: tf.Tensor) -> dict[str, np.ndarray]:
        """Returns the outputs for what `pixels_of` gave."""
        outputs = self._saved.signatures["pixels"](pixels=pixels)
        return {name: np.asarray(value) for name, value in outputs.items()}

    def probabilities(self, pixels: tf.Tensor) -> np.ndarray | None:
        """Returns `[H, W, K]`, or None for a task without masks and for a model of release 0.1."""
        signature = self._saved.signatures.get("probabilities")
        return None if signature is None else np.asarray(signature(pixels=pixels)["probabilities"])
