"""Writes the files of one sample: its picture, a thumbnail, and the layers over both."""

import io
from collections.abc import Mapping

import numpy as np
from PIL import Image

from maskrecords.reporting import drawing, site
from maskrecords.reporting.layers import Layer
from maskrecords.samples import no_data
from maskrecords.samples.sample import Sample
from maskrecords.storage.destination import Destination

MOST_SIDE = 2048

_THUMBNAIL_SIDE = 400
_MOST_GAIN = 8


def write_sample(
    destination: Destination, number: int, sample: Sample, layers: Mapping[str, Layer]
) -> float:
    """Returns the factor that brightens the picture.

    The picture has the stored resolution, up to `MOST_SIDE`, and none of the padding.
    """
    height, width = shape = sample.geometry.content
    bands = drawing.visible_bands(sample.image[:height, :width])
    pixels = no_data.as_eight_bits(bands, sample.no_data)
    picture = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    for suffix, side, quality in (("", MOST_SIDE, 92), ("-small", _THUMBNAIL_SIDE, 85)):
        picture.thumbnail((side, side), Image.Resampling.BILINEAR)
        file = io.BytesIO()
        picture.save(file, "JPEG", quality=quality, subsampling=0)
        destination.write(f"samples/{number}{suffix}.jpg", file.getvalue())
    gain, is_reduced = _gain(picture), max(shape) > MOST_SIDE
    drawn = {
        "height": height,
        "width": width,
        "gain": gain,
        "note": f"The picture is reduced to {MOST_SIDE:,} pixels." if is_reduced else "",
        "layers": {name: layer.for_page(shape) for name, layer in layers.items()},
    }
    site.write_data(destination, f"samples/{number}.js", "drawings.receive", number, drawn)
    return gain


def _gain(picture: Image.Image) -> float:
    """Returns the factor that would bring the brightest parts to white."""
    counts = np.cumsum(np.reshape(picture.histogram(), (-1, 256)).sum(axis=0))
    bright = int(np.searchsorted(counts, 0.999 * counts[-1]))
    return round(min(255 / max(bright, 1), _MOST_GAIN), 2)
