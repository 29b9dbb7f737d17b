"""Generated pictures with the broad shapes and fine grain of a photo, for tests of likeness."""

import numpy as np
from PIL import Image

from tests.support.sources import Truth

SIDE = 192
HTML_KEY = '"><img src=x onerror=document.title=1>'
HTML_CLASS = "<svg onload=document.title=2> & 'co'"


def box(top, left, height, width):
    mask = np.zeros((SIDE, SIDE), bool)
    mask[top : top + height, left : left + width] = True
    return mask


def texture(seed, cells):
    """Random values of 0 to 120, `cells` to a side, smoothly enlarged."""
    coarse = np.random.default_rng([seed, cells]).integers(0, 120, (cells, cells, 3), np.uint8)
    return np.asarray(Image.fromarray(coarse).resize((SIDE, SIDE), Image.Resampling.BILINEAR))


def scene(seed, name="cell"):
    """A picture with one mask, both unlike those of any other seed."""
    mask = box(10 + seed, 20, 30, 20 + 2 * (seed % 50))
    return Truth(texture(seed, 5) + texture(seed, 40), [(name, mask)])
