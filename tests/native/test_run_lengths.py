"""Run lengths down the columns against dense masks. `test_coco.py` compares with pycocotools."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from maskrecords.native.run_lengths import expand_counts, runs_along_rows
from maskrecords.samples import runs


@given(st.integers(1, 9), st.integers(1, 9), st.data())
def test_runs_equal_those_of_the_dense_mask(height, width, data):
    place = st.integers(0, height * width)
    edges = np.sort(np.array(data.draw(st.lists(st.tuples(place, place))), int), axis=None)
    switches = np.bincount(edges, minlength=height * width + 1)[:-1]
    mask = (switches.cumsum() % 2).reshape(width, height).T
    np.testing.assert_array_equal(runs_along_rows(edges, height), runs.from_mask(mask))


@pytest.mark.parametrize("edges", [[1], [3, 2], [-1, 2], [0, 2**63 - 1]])
def test_other_edges_are_refused(edges):
    with pytest.raises(ValueError, match="sorted pairs"):
        runs_along_rows(np.array(edges), 4)


@pytest.mark.parametrize(
    ("text", "fault"),
    [(b"1/", "damaged"), (b"1p", "damaged"), (b"1P", "damaged"), (b"P" * 12 + b"1", "too large")],
)
def test_a_faulty_string_is_refused(text, fault):
    with pytest.raises(ValueError, match=fault):
        expand_counts(text)
