"""The page about predictions, with errors that were planted."""

import pandas as pd
import pytest

import maskrecords
from tests.reporting.written import columns_in, drawing_of, filled
from tests.support.planted_errors import CONFUSED, EXTRA, FOUND, MISSED
from tests.support.scenes import HTML_CLASS, SIDE, box

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("task", ["instances", "detect", "segment"])
def test_each_error_is_drawn_where_it_is(planted, tmp_path, task):
    result = maskrecords.evaluate(planted / "a.json", planted / "out", task=task, report=tmp_path)
    layers = drawing_of(tmp_path, "s2")["layers"]
    found = {}
    for shape in layers["errors-a"]["shapes"]:
        top, left, bottom, right = map(round, shape["box"])
        assert (shape["path"] is None) == (task == "detect")
        area = (
            filled(shape["path"], (SIDE, SIDE))
            if shape["path"]
            else box(top, left, bottom - top, right - left)
        )
        found[shape["about"].partition(":")[0]] = area.tobytes(), shape["tag"]
    assert found == {
        "Found": (FOUND.tobytes(), ""),
        "Missed": (MISSED.tobytes(), "cell"),
        "Extra": (EXTRA.tobytes(), "cell"),
        "Wrong class": (CONFUSED.tobytes(), f"{HTML_CLASS}, taken for cell"),
    }
    assert layers["prediction-a"]["note"] == "Not drawn: 1 object with a score under 0.5."
    table = pd.read_csv(tmp_path / "samples.csv")
    assert table["key"].tolist() == ["s1", "s2", "s0", "s3"]
    assert columns_in(tmp_path)["score"] == pytest.approx(result.table["score"], abs=1e-6)


def test_past_the_bound_the_worst_and_the_greatest_gains_are_drawn(planted, tmp_path):
    maskrecords.evaluate(planted / "a.json", planted / "out", report=tmp_path, gallery=2)
    assert columns_in(tmp_path)["picture"] == [None, 0, 1, None]
    maskrecords.evaluate(
        planted / "a.json", planted / "out", against=planted / "b.json", report=tmp_path, gallery=2
    )
    assert columns_in(tmp_path)["picture"] == [1, 0, None, None]
