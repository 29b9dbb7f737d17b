"""Turns stored values into a model's input. Training and serving share this one class."""

import tensorflow as tf

from maskrecords.decoding.pixel_types import PixelFormat
from maskrecords.ops import geometry, no_data
from maskrecords.ops.graph import TransformGraph
from maskrecords.samples.normalization import Normalization


class Scaler:
    """Carries out a normalization.

    Each stored image goes through `prepare`, then through any geometry, and at last `scale`.

    Attributes:
        stored: The format of the stored images.
        pixels: The format of images between `prepare` and `scale`.
        prepares: Whether `prepare` changes anything.
    """

    def __init__(self, normalize: str, stored: PixelFormat, graph: TransformGraph) -> None:
        self._rule = Normalization.parse(normalize).for_images(stored.channels, stored.dtype)
        self.stored, self._graph = stored, graph
        self.prepares = self._rule.name == "percentiles"
        self.pixels = PixelFormat(stored.channels, "float32") if self.prepares else stored

    def prepare(self, image: tf.Tensor, content: tf.Tensor) -> tf.Tensor:
        """Takes the percentiles of `[H, W, C]` to 0 and 1. Padding starts at `content`."""
        if not self.prepares:
            return image
        inside = image[: content[0], : content[1]]
        missing = no_data.find(inside, self.stored.no_data)
        values = tf.cast(inside, tf.float32)
        # A row of zeros stands in for the pixels of an image that has none.
        known = tf.boolean_mask(values, ~missing[..., 0])
        known = tf.transpose(tf.pad(known, [[0, tf.maximum(1 - tf.shape(known)[0], 0)], [0, 0]]))
        low, high = (_percentile(known, rank) for rank in self._rule.bounds)
        # Without clipping, a slice that is nearly empty would get values in the thousands.
        spread = tf.clip_by_value(tf.math.divide_no_nan(values - low, high - low), 0, 1)
        scaled = tf.where(high > low, spread, tf.cast(values > low, tf.float32))
        scaled = tf.where(missing, float("nan"), scaled)
        padded = geometry.window(scaled, (0, 0), geometry.shape_of(image))
        return tf.ensure_shape(padded, image.shape)

    def resample(self, image: tf.Tensor, shape: tf.Tensor) -> tf.Tensor:
        """Scales a prepared `[H, W, C]` image to a shape."""
        return resample(image, shape, self.pixels)

    def scale(self, images: tf.Tensor) -> tf.Tensor:
        """Returns float32 `[..., C]`, with 0 where a pixel is missing. "none" changes nothing."""
        if self._rule.name == "none":
            return images
        if not self.pixels.may_lack_data:
            return self._scale(images)
        missing = no_data.find(images, self.pixels.no_data)
        return no_data.blanked(self._scale(images), missing)

    def _scale(self, images: tf.Tensor) -> tf.Tensor:
        name, bounds, mean, deviation = self._rule
        if name == "standard":
            return self._graph.scale(images)
        values = tf.cast(images, tf.float32)
        if name == "window":
            return (tf.clip_by_value(values, *bounds) - bounds[0]) / (bounds[1] - bounds[0])
        return (values - mean) / deviation if name == "fixed" else values


def resample(image: tf.Tensor, shape: tf.Tensor, pixels: PixelFormat) -> tf.Tensor:
    if pixels.may_lack_data:
        return no_data.resample(image, shape, pixels.no_data)
    return geometry.scale(image, shape)


def _percentile(rows: tf.Tensor, rank: float) -> tf.Tensor:
    """Returns one value for each row of `[C, N]`, interpolated as `numpy.percentile` does."""
    place = tf.cast(tf.shape(rows)[1] - 1, tf.float64) * (rank / 100)
    below, above = (
        tf.raw_ops.NthElement(input=rows, n=tf.cast(whole, tf.int32))
        for whole in (tf.floor(place), tf.math.ceil(place))
    )
    return below + (above - below) * tf.cast(place % 1, tf.float32)
