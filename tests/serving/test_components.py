import hypothesis
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import strategies as st
from scipy import ndimage

from maskrecords.serving import components
from tests.support import dense_answers


@pytest.fixture(scope="module", params=[7, components.CHUNK_PIXELS])
def split(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(components, "CHUNK_PIXELS", request.param)
        traced = tf.function(components.split_objects, autograph=False).get_concrete_function(
            tf.TensorSpec([None, None], tf.int32)
        )

    def split(foreground, cores):
        marks = np.where(cores, components.CORE, components.EDGE) * foreground
        ids, count = traced(tf.constant(marks, tf.int32))
        assert count == np.max(ids)
        return ids

    return split


@pytest.mark.parametrize("shape", [(1, 1), (1, 30), (30, 1), (41, 57)])
@pytest.mark.parametrize("density", [0, 0.3, 0.6, 1])
def test_components_equal_scipy(split, shape, density):
    mask = np.random.default_rng(0).random(shape) < density

    for is_core in (True, False):
        np.testing.assert_array_equal(split(mask, is_core), ndimage.label(mask)[0])


def test_touching_objects_are_split_between_their_cores_and_a_thin_one_is_kept(split):
    expected = np.zeros((9, 14), np.int32)
    expected[:5, :6], expected[:5, 6:], expected[7, 2:9] = 1, 2, 3
    cores = np.any([ndimage.binary_erosion(expected == n) for n in (1, 2, 3)], axis=0)

    np.testing.assert_array_equal(split(expected > 0, cores), expected)


@hypothesis.given(
    shape=st.tuples(st.integers(1, 24), st.integers(1, 24)),
    density=st.sampled_from([0.4, 0.6, 0.8, 1]),
    core_share=st.sampled_from([0.01, 0.1, 0.5]),
    seed=st.integers(0, 999),
)
def test_cores_grow_as_a_dense_dilation_does(split, shape, density, core_share, seed):
    rng = np.random.default_rng(seed)
    foreground = rng.random(shape) < density
    cores = foreground & (rng.random(shape) < core_share)

    expected = dense_answers.split_objects(foreground, cores)
    np.testing.assert_array_equal(split(foreground, cores), expected)
