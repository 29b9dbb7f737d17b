"""Metadata as targets, in both readers."""

import json

import numpy as np
import pytest

from maskrecords import ArrayDataset, UsageError, input_fn
from tests.support.batches import samples_in
from tests.support.dense import build_dense, random_dense

pytestmark = pytest.mark.slow

FIELDS = {
    "a": {
        "age": 47,
        "visits": 2,
        "visit": 20240101123,
        "dose": 0.5,
        "site": "007",
        "ill": True,
        "count": 9,
        "at": [1, 2],
    },
    "b": {"age": 2**40, "site": "é", "ill": False, "count": 8},
    "c": {"age": -3, "visits": 1, "dose": 2, "ill": True, "count": 7, "at": [3.5, 4]},
}
EXPECTED = {
    "age": np.array([47, 2**40, -3]),
    "visits": np.float32([2, np.nan, 1]),
    "visit": np.array([20240101123, np.nan, np.nan]),
    "dose": np.float32([0.5, np.nan, 2]),
    "site": np.array(["007", "é", ""]),
    "ill": np.array([True, False, True]),
    "metadata.count": np.array([9, 8, 7]),
    "at": np.float32([[1, 2], [np.nan, np.nan], [3.5, 4]]),
}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("facts"), np.random.default_rng(0)
    lines = (json.dumps({"key": key, **fields}) for key, fields in FIELDS.items())
    (folder / "facts.jsonl").write_text("\n".join(lines))
    samples = {key: random_dense(rng, (4, 6), 1) for key in FIELDS}
    return build_dense(folder, samples, metadata=folder / "facts.jsonl")


@pytest.mark.parametrize("read", [ArrayDataset, lambda *a, **k: samples_in(input_fn(*a, **k))])
@pytest.mark.parametrize(
    ("options", "rows"),
    [({}, [0, 1, 2]), ({"keys": ["c", "a"], "size": (4, 3), "resize": "tile"}, [0, 0, 2, 2])],
)
def test_each_field_has_its_values_in_one_type_whichever_samples_are_read(out, read, options, rows):
    found = list(read(out, targets=(*EXPECTED, "count"), **options))
    for name, values in EXPECTED.items():
        column = np.array([sample[name] for sample in found])
        np.testing.assert_array_equal(column, values[rows], err_msg=name, strict=True)
    assert found[0]["count"].ndim == 3


def test_a_missing_number_is_not_learned(out):
    ((_, targets, weights),) = input_fn(out, targets=("dose", "at", "age"), as_supervised=True)
    assert targets["dose"].numpy().tolist() == [0.5, 0, 2]
    assert targets["at"].numpy().tolist() == [[1, 2], [0, 0], [3.5, 4]]
    found = {name: value.numpy().tolist() for name, value in weights.items()}
    assert found == {"dose": [1, 0, 1], "at": [1, 0, 1], "age": [1, 1, 1]}


def test_a_misspelt_field_is_answered_with_the_fields(out):
    with pytest.raises(UsageError, match=r"metadata 'age', 'at', 'metadata.count',.* found 'Age'"):
        ArrayDataset(out, targets="Age")
