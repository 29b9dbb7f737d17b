"""The public ops, and the scaling of a data set's graph, as Keras layers."""

import base64
import io
import os
import pathlib
import shutil
import tempfile
import weakref
import zipfile
from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from maskrecords import storage
from maskrecords.decoding.pixel_types import PixelFormat, as_value_of
from maskrecords.ops import geometry
from maskrecords.ops.geometry import Method, Mode, SizeLike
from maskrecords.ops.graph import SAVED_MODEL, TransformGraph
from maskrecords.ops.scaling import Scaler
from maskrecords.records.dataset import open_dataset
from maskrecords.samples.geometry import parse_size

_serializable = keras.saving.register_keras_serializable("maskrecords")


class _Sized(keras.layers.Layer):
    """A layer that brings images to a size."""

    def __init__(self, size: SizeLike, **options: Any) -> None:
        super().__init__(**options)
        self.size = parse_size(size)

    def _sides(self, shape: Sequence[int | None]) -> Sequence[int | None]:
        return self.size

    def compute_output_spec(self, images: keras.KerasTensor) -> keras.KerasTensor:
        *batch, height, width, channels = images.shape
        return keras.KerasTensor((*batch, *self._sides((height, width)), channels), images.dtype)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "size": self.size}


class _Scaling(_Sized):
    """A layer that resamples images."""

    mode: Mode

    def __init__(self, size: SizeLike, *, method: Method = "bilinear", **options: Any) -> None:
        super().__init__(size, **options)
        self.method = method
        # XLA has no antialiased resize; this makes Keras's jit_compile="auto" do without it.
        self.supports_jit = method == "nearest"

    def _sides(self, shape: Sequence[int | None]) -> Sequence[int | None]:
        return geometry.resized_shape(shape, self.size, self.mode)

    def call(self, images: tf.Tensor) -> tf.Tensor:
        return geometry.resize(images, self.size, self.mode, method=self.method)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "method": self.method}


@_serializable
class Resize(_Scaling):
    """`ops.resize` as a layer."""

    def __init__(self, size: SizeLike, mode: Mode = "fit", **options: Any) -> None:
        super().__init__(size, **options)
        self.mode = mode

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "mode": self.mode}


@_serializable
class ResizeShortSide(_Scaling):
    """`ops.resize_short_side` as a layer."""

    mode = "short-side"


@_serializable
class Fit(_Scaling):
    """`ops.fit` as a layer."""

    mode = "fit"


@_serializable
class CenterCrop(_Sized):
    """`ops.center_crop` as a layer."""

    def call(self, images: tf.Tensor) -> tf.Tensor:
        return geometry.center_crop(images, self.size)


@_serializable
class Pad(_Sized):
    """`ops.pad` as a layer."""

    def call(self, images: tf.Tensor) -> tf.Tensor:
        return geometry.pad(images, self.size)


@_serializable
class CenterSquare(keras.layers.Layer):
    """`ops.center_square` as a layer."""

    def call(self, images: tf.Tensor) -> tf.Tensor:
        return geometry.center_square(images)

    def compute_output_spec(self, images: keras.KerasTensor) -> keras.KerasTensor:
        *batch, height, width, channels = images.shape
        sides = geometry.square_shape((height, width))
        return keras.KerasTensor((*batch, *sides, channels), images.dtype)


@_serializable
class Standardize(keras.layers.Layer):
    """Runs a tf.Transform graph's scaling inside a model, on `input_fn(normalize="none")`.

    A saved model carries its own copy of the graph.

    Args:
        source: The folder of a data set, or of a tf.Transform output.
        version: The data set's version, by default the current one.
        no_data: The value of missing pixels, which become 0. A data set's folder gives its own.
    """

    def __init__(
        self,
        source: str | os.PathLike[str],
        *,
        version: int | None = None,
        no_data: float | None = None,
        **options: Any,
    ) -> None:
        # Under mixed precision, Keras would round 16-bit values before they are scaled.
        super().__init__(**{**options, "autocast": False})
        folder = storage.locate(source)
        if not os.path.isdir(os.path.join(folder, SAVED_MODEL)):
            dataset = open_dataset(folder, version)
            folder = dataset.transform_folder()
            no_data = dataset.manifest.no_data if no_data is None else no_data
        self.graph, self.no_data = TransformGraph(folder), no_data
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as files:
            for path in sorted(pathlib.Path(folder, SAVED_MODEL).rglob("*")):
                files.write(path, path.relative_to(folder))
        self._archive = base64.b64encode(archive.getvalue()).decode()

    def call(self, images: tf.Tensor) -> tf.Tensor:
        images = tf.convert_to_tensor(images)
        value = as_value_of(self.no_data, images.dtype.name)
        pixels = PixelFormat(self.graph.channels, images.dtype.name, value)
        return tf.cast(Scaler("standard", pixels, self.graph).scale(images), self.compute_dtype)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "graph": self._archive, "no_data": self.no_data}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Standardize":
        options, folder = dict(config), tempfile.mkdtemp(prefix="maskrecords-graph-")
        with zipfile.ZipFile(io.BytesIO(base64.b64decode(options.pop("graph")))) as files:
            files.extractall(folder)
        layer = cls(folder, **options)
        # An export copies the graph's vocabulary files, so they must last as long as it does.
        weakref.finalize(layer.graph, shutil.rmtree, folder, ignore_errors=True)
        return layer
