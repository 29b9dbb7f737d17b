from fractions import Fraction

import numpy as np
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from maskrecords import ops
from tests.support.dense import ANCHORS, grid_of

# On a side of 42 pixels, many centres fall exactly between two cells.
SPANS = st.lists(st.integers(0, 42), min_size=2, max_size=2, unique=True).map(sorted)
OBJECTS = st.lists(st.tuples(SPANS, SPANS, st.integers(1, 3)), max_size=12)


@settings(max_examples=60)
@given(OBJECTS, st.tuples(st.integers(1, 7), st.integers(1, 7)))
def test_dense_and_sparse_equal_numpy_and_decode_to_the_boxes(objects, cells):
    boxes = [[Fraction(n, 42) for n in (y[0], x[0], y[1], x[1])] for y, x, _ in objects]
    classes = [class_id for _, _, class_id in objects]
    padded = np.float32([[*boxes, [0] * 4]]), np.int32([[*classes, 0]])
    options = {"size": cells, "anchors": ANCHORS, "num_classes": 3}
    dense = ops.encode_grid(*padded, **options)
    sparse = ops.encode_grid(*padded, **options, sparse=True)
    np.testing.assert_allclose(dense[0], grid_of(boxes, classes, cells), atol=1e-5)
    np.testing.assert_array_equal(tf.sparse.to_dense(sparse), dense)

    decoded = ops.decode_grid(sparse, ANCHORS)
    is_box = decoded.scores.numpy() == 1
    assert is_box.sum() == dense[..., 4].numpy().sum()
    for box, class_id in zip(decoded.boxes[is_box], decoded.classes[is_box], strict=True):
        assert (*np.rint(box * 42), class_id) in [
            (y[0], x[0], y[1], x[1], c) for y, x, c in objects
        ]


def test_of_two_boxes_in_one_slot_the_later_is_kept():
    boxes = [[[0.1, 0.1, 0.3, 0.3], [0.0, 0.1, 0.4, 0.2]]]
    grid = ops.encode_grid(boxes, [[1, 2]], size=1, anchors=[(0.4, 0.1)], num_classes=2)
    np.testing.assert_allclose(grid[0, 0, 0, 0], [0.2, 0.15, 0, 0, 1, 0, 1], atol=1e-6)
