"""A Keras ResNet that computes what timm's does, with the layers that its weights call for."""

import itertools

import keras
import numpy as np
from keras import layers

from maskrecords.errors import DataError
from maskrecords.text import listed
from maskrecords.training.backbones.files import Backbone

_STAGES = 4
_RGB = 3
_STATISTICS = ("weight", "bias", "running_mean", "running_var")
# PyTorch's defaults for batch normalization, in Keras's terms.
_EPSILON, _MOMENTUM = 1e-5, 0.9


def load_encoder(backbone: Backbone, channels: int) -> keras.Model:
    """Returns a model from scaled images of any size to their features at strides 2 to 32."""
    image = keras.Input((None, None, channels))
    try:
        levels = _ResNet(backbone.read_weights()).levels(image)
    except ValueError as error:
        raise DataError(
            f"{backbone.weights_path}: expected the weights of timm's {backbone.architecture}, "
            f"found others ({error}). Use the file that belongs to its config.json."
        ) from error
    return keras.Model(image, levels, name=backbone.architecture)


class _ResNet:
    """Makes a layer of each tensor, and raises `ValueError` if one is missing or left over."""

    def __init__(self, weights: dict[str, np.ndarray]) -> None:
        self._unused = {
            name: tensor
            for name, tensor in weights.items()
            if not name.startswith("fc.") and not name.endswith(".num_batches_tracked")
        }

    def levels(self, image: keras.KerasTensor) -> list[keras.KerasTensor]:
        first = _for_channels(self._take("conv1.weight"), image.shape[-1])
        levels = [layers.ReLU()(self._convolve(image, first, "bn1", stride=2))]
        # After a ReLU, padding with zeros changes no maximum.
        features = layers.MaxPooling2D(3, strides=2)(layers.ZeroPadding2D(1)(levels[0]))
        for stage in range(1, _STAGES + 1):
            features = self._block(features, f"layer{stage}.0", stride=1 if stage == 1 else 2)
            for name in (f"layer{stage}.{number}" for number in itertools.count(1)):
                if f"{name}.conv1.weight" not in self._unused:
                    break
                features = self._block(features, name, stride=1)
            levels.append(features)
        if self._unused:
            raise ValueError(f"no layer takes {listed(self._unused, 3)}")
        return levels

    def _block(self, features: keras.KerasTensor, name: str, stride: int) -> keras.KerasTensor:
        shortcut = features
        if f"{name}.downsample.0.weight" in self._unused:
            kernel = self._take(f"{name}.downsample.0.weight")
            shortcut = self._convolve(features, kernel, f"{name}.downsample.1", stride)
        is_bottleneck = f"{name}.conv3.weight" in self._unused
        for number, step in enumerate((1, stride, 1) if is_bottleneck else (stride, 1), 1):
            if number > 1:
                features = layers.ReLU()(features)
            kernel = self._take(f"{name}.conv{number}.weight")
            features = self._convolve(features, kernel, f"{name}.bn{number}", step)
        return layers.ReLU()(layers.Add()([features, shortcut]))

    def _convolve(
        self, features: keras.KerasTensor, kernel: np.ndarray, norm_name: str, stride: int
    ) -> keras.KerasTensor:
        """Adds a convolution with a kernel `[out, in, size, size]`, and its batch normalization."""
        channels, _, size, _ = kernel.shape
        padding = "same" if stride == 1 else "valid"
        if stride > 1 and size > 1:
            # With a stride, Keras's "same" pads one side more, and PyTorch pads both alike.
            features = layers.ZeroPadding2D(size // 2)(features)
        convolution = layers.Conv2D(
            channels, size, stride, padding, use_bias=False, kernel_initializer="zeros"
        )
        norm = layers.BatchNormalization(epsilon=_EPSILON, momentum=_MOMENTUM)
        features = norm(convolution(features))
        convolution.set_weights([kernel.transpose(2, 3, 1, 0)])
        norm.set_weights([self._take(f"{norm_name}.{part}") for part in _STATISTICS])
        return features

    def _take(self, name: str) -> np.ndarray:
        if name not in self._unused:
            raise ValueError(f"there is no {name}")
        return self._unused.pop(name).astype(np.float32)


def _for_channels(kernel: np.ndarray, channels: int) -> np.ndarray:
    """Adapts the first kernel, so that an image with equal channels gives the same features.

    The channels of a deeper image take the red, green and blue filters in turn, and those that take
    the same filter share its weight. One or two channels each get a share of all three.
    """
    if kernel.shape[1:2] != (_RGB,):
        raise ValueError(f"conv1.weight has the shape {kernel.shape}, which is not for RGB")
    if channels < _RGB:
        return np.repeat(kernel.sum(axis=1, keepdims=True) / channels, channels, axis=1)
    colours = np.arange(channels) % _RGB
    return kernel[:, colours] / np.bincount(colours)[colours, None, None].astype(np.float32)
