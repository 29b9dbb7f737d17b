"""The passes over pixels against NumPy and Pillow."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from maskrecords.native.pixels import shrink_to_grey, sum_channels, without_opaque_alpha


def noise(*shape):
    return np.random.default_rng(shape).integers(0, 256, shape, np.uint8)


@given(st.integers(0, 300), st.integers(1, 4))
def test_sums_equal_numpys(count, channels):
    values = noise(count, 2 * channels)[:, ::2]
    wide = values.astype(np.int64)
    np.testing.assert_array_equal(sum_channels(values), [wide.sum(0), (wide**2).sum(0)])


def test_the_sums_of_a_large_white_image_do_not_overflow():
    totals = sum_channels(np.full((3000, 4001, 1), 255, np.uint8))
    assert totals.tolist() == [[3000 * 4001 * 255], [3000 * 4001 * 255**2]]


@given(st.integers(8, 300), st.integers(8, 700), st.sampled_from([1, 3]))
def test_shrinking_equals_pillows(height, width, channels):
    image = noise(height, width, channels) // 2 + noise(1, width, 1) // 2
    grey = Image.fromarray(image if channels == 3 else image[..., 0]).convert("L")
    expected = grey.resize((8, height), Image.Resampling.BOX).resize((8, 8), Image.Resampling.BOX)
    np.testing.assert_array_equal(shrink_to_grey(image, 8), expected)


@given(st.integers(1, 9), st.integers(1, 40), st.data())
def test_alpha_is_dropped_only_if_every_pixel_is_opaque(height, width, data):
    image = noise(width, height, 4).swapaxes(0, 1)
    image[..., 3] = 255
    np.testing.assert_array_equal(without_opaque_alpha(image), image[..., :3])
    image[data.draw(st.integers(0, height - 1)), data.draw(st.integers(0, width - 1)), 3] = 254
    assert without_opaque_alpha(image) is None


def test_arrays_that_the_loops_would_overrun_are_refused():
    for wrong in (np.zeros((9, 9, 5), np.uint8), np.zeros((9, 9, 3), np.uint16)):
        for function in (sum_channels, without_opaque_alpha, lambda one: shrink_to_grey(one, 8)):
            with pytest.raises(TypeError, match="uint8"):
                function(wrong)
    with pytest.raises(ValueError, match="8x8"):
        shrink_to_grey(noise(7, 9, 3), 8)
