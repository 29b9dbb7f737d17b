"""The reference networks. Each maps `[B, *input_shape]` to logits `[B, *output_shape]`.

They share one encoder, so a model of one task can warm-start another.
"""

import dataclasses
import math

import keras
from keras import layers

Dimensions = tuple[int, ...]

_HALVINGS = 4
# Few cells hold an object. A low first guess keeps empty cells from dominating at first.
_FIRST_GRID_LOGIT = -4.0


@dataclasses.dataclass(frozen=True)
class Encoder:
    """Gives an image's features.

    Attributes:
        width: The channels at stride 1. They double with the stride, up to eight times as many.
        pretrained: A model from an image to its features at strides 2, 4 and so on. Without one,
            the encoder is a few convolutions with random weights.
    """

    width: int
    pretrained: keras.Model | None = None

    def levels(self, image: keras.KerasTensor) -> list[keras.KerasTensor]:
        """Returns features at strides 1, 2, 4 and so on."""
        levels = [_convolve(image, self.width)]
        if self.pretrained:
            # Narrowed, so that the decoder costs the same for every backbone.
            for level, features in enumerate(self.pretrained(image), 1):
                levels.append(_convolve(features, self._channels(level), size=1))
            return levels
        for channels in map(self._channels, range(1, _HALVINGS + 1)):
            levels.append(_convolve(_convolve(levels[-1], channels, strides=2), channels))
        return levels

    def deepest(self, image: keras.KerasTensor) -> keras.KerasTensor:
        return (self.pretrained or self.levels)(image)[-1]

    def _channels(self, level: int) -> int:
        return self.width * min(2**level, 8)


def unet(input_shape: Dimensions, output_shape: Dimensions, encoder: Encoder) -> keras.Model:
    """Returns logits `[H, W, K]` for an image of any size."""
    image = keras.Input(input_shape)
    features = _decode(encoder.levels(image))
    return keras.Model(image, layers.Conv2D(output_shape[-1], 1)(features), name="unet")


def detector(input_shape: Dimensions, output_shape: Dimensions, encoder: Encoder) -> keras.Model:
    """Returns logits `[rows, columns, anchors, 4 + 1 + classes]` from a shortened U-Net."""
    image = keras.Input(input_shape)
    level = min(round(math.log2(input_shape[0] / output_shape[0])), _HALVINGS)
    # The grid divides the image evenly, and the strides line up with it only at this size.
    aligned = layers.Resizing(output_shape[0] << level, output_shape[1] << level)(image)
    features = _decode(encoder.levels(aligned)[level:])
    anchors, values = output_shape[2:]
    bias = [0.5, 0.5, 0.0, 0.0, _FIRST_GRID_LOGIT] + [0.0] * (values - 5)
    head = layers.Conv2D(anchors * values, 1, kernel_initializer="zeros")
    logits = layers.Reshape(output_shape)(head(features))
    head.bias.assign(bias * anchors)
    return keras.Model(image, logits, name="detector")


def classifier(input_shape: Dimensions, output_shape: Dimensions, encoder: Encoder) -> keras.Model:
    """Returns logits `[K]`."""
    image = keras.Input(input_shape)
    features = layers.GlobalAveragePooling2D()(encoder.deepest(image))
    return keras.Model(image, layers.Dense(output_shape[0])(features), name="classifier")


def _convolve(
    features: keras.KerasTensor, channels: int, strides: int = 1, size: int = 3
) -> keras.KerasTensor:
    features = layers.Conv2D(channels, size, strides, padding="same", use_bias=False)(features)
    # Keras's own momentum needs a thousand steps before the moving statistics can be used.
    return layers.ReLU()(layers.BatchNormalization(momentum=0.9)(features))


def _decode(levels: list[keras.KerasTensor]) -> keras.KerasTensor:
    """Returns features at the stride of the first level."""
    features = levels[-1]
    for skip in reversed(levels[:-1]):
        _, height, width, channels = skip.shape
        features = layers.Conv2DTranspose(channels, 2, strides=2)(features)
        if height % 2 or width % 2:
            features = layers.Cropping2D(((0, height % 2), (0, width % 2)))(features)
        features = _convolve(features + skip, channels)
    return features
