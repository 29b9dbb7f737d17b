"""Our resizing against Pillow's, to the last bit."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from maskrecords.native.resampling import resize

SHAPES = st.tuples(*[st.integers(1, 12) | st.integers(1, 400)] * 2)


def by_pillow(image, shape):
    planes = (Image.fromarray(plane) for plane in np.moveaxis(image, 2, 0))
    return np.dstack([plane.resize(shape[::-1], Image.Resampling.BILINEAR) for plane in planes])


@settings(max_examples=300)
@given(SHAPES, SHAPES, st.integers(1, 6))
def test_every_value_equals_pillows(old, new, channels):
    image = np.random.default_rng(old).integers(0, 256, (*old, channels), np.uint8)[::-1]
    np.testing.assert_array_equal(resize(image, new), by_pillow(image, new))


def test_white_stays_white_however_many_pixels_are_blended():
    assert (resize(np.full((3, 30_000, 3), 255, np.uint8), (2, 3)) == 255).all()


def test_other_arrays_are_refused():
    for image in (np.zeros((4, 4, 3), np.uint16), np.zeros((0, 4, 3), np.uint8)):
        with pytest.raises(TypeError, match="uint8 pixels"):
            resize(image, (2, 2))
