import numpy as np
import pytest
import tensorflow as tf
from scipy import ndimage

from maskrecords.serving.components import label_components, split_objects

traced = tf.function(label_components, input_signature=[tf.TensorSpec([None, None], tf.int32)])


@pytest.mark.parametrize("shape", [(1, 1), (1, 30), (30, 1), (41, 57)])
@pytest.mark.parametrize("density", [0, 0.3, 0.6, 1])
def test_components_equal_scipy(shape, density):
    mask = np.random.default_rng(0).random(shape) < density

    np.testing.assert_array_equal(traced(mask.astype(np.int32)), ndimage.label(mask)[0])


def test_touching_objects_are_split_between_their_cores_and_a_thin_one_is_kept():
    expected = np.zeros((9, 14), np.int32)
    expected[:5, :6], expected[:5, 6:], expected[7, 2:9] = 1, 2, 3
    cores = np.any([ndimage.binary_erosion(expected == n) for n in (1, 2, 3)], axis=0)

    np.testing.assert_array_equal(split_objects(expected > 0, cores), expected)
