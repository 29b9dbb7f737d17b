import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from maskrecords.samples import geometry, runs
from tests.support.sources import nearest

shapes = st.tuples(st.integers(1, 14), st.integers(1, 14))
stacks = st.tuples(st.integers(0, 4), shapes).flatmap(lambda s: arrays.arrays(bool, (s[0], *s[1])))
masks = shapes.flatmap(lambda shape: arrays.arrays(bool, shape))


def runs_by_loop(mask):
    found = []
    for row, pixels in enumerate(mask):
        for column in np.flatnonzero(pixels):
            if found and found[-1][0] == row and found[-1][2] == column:
                found[-1][2] += 1
            else:
                found.append([row, column, column + 1])
    return found


@given(masks)
def test_runs_equal_a_plain_loop_and_give_the_mask_back(mask):
    found = runs.from_mask(mask)
    assert found.tolist() == runs_by_loop(mask)
    assert runs.area(found) == mask.sum()
    np.testing.assert_array_equal(runs.to_mask(found, mask.shape), mask, strict=True)


@given(shapes.flatmap(lambda shape: arrays.arrays(np.int32, shape, elements=st.integers(-1, 2))))
def test_runs_of_values_keep_touching_values_apart(image):
    found, values = runs.from_values(image)
    assert 0 not in values
    for value in (-1, 1, 2):
        assert found[values == value].tolist() == runs_by_loop(image == value)


@given(stacks)
def test_union_and_complement_equal_dense_logic(stack):
    union = runs.union([runs.from_mask(mask) for mask in stack])
    assert union.tolist() == runs_by_loop(stack.any(axis=0))
    assert runs.complement(union, stack.shape[1:]).tolist() == runs_by_loop(~stack.any(axis=0))


@given(stacks)
def test_areas_and_boxes_equal_those_of_the_pixels(stack):
    filled = [mask for mask in stack if mask.any()]
    areas, boxes = runs.measure([runs.from_mask(mask) for mask in filled])
    pixels = [np.argwhere(mask) for mask in filled]
    assert areas.tolist() == [len(found) for found in pixels]
    assert boxes.tolist() == [[*found.min(axis=0), *found.max(axis=0) + 1] for found in pixels]


@given(st.tuples(*[st.integers(0, 6)] * 4))
def test_a_box_is_its_slice(box):
    top, left, bottom, right = box
    mask = np.zeros((6, 6), bool)
    mask[top:bottom, left:right] = True
    assert runs.from_box(*box).tolist() == runs_by_loop(mask)


@given(stacks, shapes, st.sampled_from(["fit", "stretch", "crop", "short-side", "tile"]))
def test_moving_runs_equals_moving_dense_masks(stack, size, resize):
    size = size[0] if resize == "short-side" else size
    for move in geometry.ShapeOptions(size=size, resize=resize).geometries(stack.shape[1:]):
        moved = runs.transform([runs.from_mask(mask) for mask in stack], move)
        (top, left), (height, width) = move.origin, move.size
        expected = [nearest(m, move.scaled)[top : top + height, left : left + width] for m in stack]
        assert [found.tolist() for found in moved] == [runs_by_loop(mask) for mask in expected]
