"""`ops.scaling` in NumPy. The graph's standardizing is done with the manifest's statistics."""

import numpy as np

from maskrecords.decoding.pixel_types import PixelFormat
from maskrecords.errors import UsageError
from maskrecords.records.manifest import Manifest
from maskrecords.samples import no_data
from maskrecords.samples.geometry import Shape
from maskrecords.samples.normalization import Normalization


class Scaler:
    """Each stored image goes through `prepare`, then through any geometry, and at last `scale`.

    Attributes:
        pixels: The format of images between `prepare` and `scale`.
    """

    def __init__(self, normalize: str, manifest: Manifest) -> None:
        self._stored = stored = manifest.pixels
        self._rule = Normalization.parse(normalize).for_images(stored.channels, stored.dtype)
        if self._rule.name == "standard":
            self._rule = _standard(manifest)
        prepares = self._rule.name == "percentiles"
        self.pixels = PixelFormat(stored.channels, "float32") if prepares else stored

    def prepare(self, image: np.ndarray, content: Shape) -> np.ndarray:
        """Takes the percentiles of `[H, W, C]` to 0 and 1. Padding starts at `content`."""
        if self._rule.name != "percentiles":
            return image
        inside = image[: content[0], : content[1]]
        missing, values = no_data.find(inside, self._stored.no_data), inside.astype(np.float32)
        known, prepared = no_data.without(values, missing), np.zeros(image.shape, np.float32)
        if len(known):
            low, high = np.percentile(known, self._rule.bounds, axis=0).astype(np.float32)
            spread = ((values - low) / np.where(high > low, high - low, 1)).clip(0, 1)
            values = np.where(high > low, spread, values > low)
        if missing is not None:
            values[missing] = np.nan
        prepared[: content[0], : content[1]] = values
        return prepared

    def scale(self, image: np.ndarray) -> np.ndarray:
        """Returns float32 `[H, W, C]`, with 0 where a pixel is missing. "none" changes nothing."""
        name, bounds, mean, deviation = self._rule
        if name == "none":
            return np.ascontiguousarray(image)
        missing = no_data.find(image, self.pixels.no_data)
        known = image if missing is None else np.where(missing[..., None], 0, image)
        values = known.astype(np.float32, order="C")
        if name == "window":
            mean, deviation = (bounds[0],), (bounds[1] - bounds[0],)
            values.clip(bounds[0], bounds[1], out=values)
        if mean:
            # NumPy is slow to broadcast along a short last axis, so whole rows are scaled.
            rows, (_, width, channels) = values.reshape(len(values), -1), values.shape
            rows -= np.tile(np.array(mean, np.float32), width * channels // len(mean))
            rows /= np.tile(np.array(deviation, np.float32), width * channels // len(deviation))
        if missing is not None:
            values[missing] = 0
        return values


def _standard(manifest: Manifest) -> Normalization:
    statistics = manifest.statistics
    rule = Normalization("fixed", mean=statistics.mean, deviation=statistics.deviation)
    if function := manifest.options.get("preprocessing_fn"):
        raise UsageError(
            f'normalize: "standard" is the scaling of the preprocessing_fn {function}, which only '
            f'TensorFlow can run. Give another, such as the built-in one: normalize="{rule}".'
        )
    return rule
