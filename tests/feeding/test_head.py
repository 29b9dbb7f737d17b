import collections

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

from maskrecords import UsageError, head

Dataset = tf.data.Dataset
Point = collections.namedtuple("Point", "x y")


def test_nested_structures_become_columns_and_small_values_stay_values():
    rows = Dataset.range(9).map(
        lambda n: ({"name": "é", "at": Point(0.1, [n, n + 1])}, (n > 0, b"\xff\x00", None))
    )
    table = head(rows, 2)
    assert isinstance(table, pd.DataFrame)
    assert table.to_dict("list") == {
        "0.name": ["é", "é"],
        "0.at.x": [0.1, 0.1],
        "0.at.y": [[0, 1], [1, 2]],
        "1.0": [False, True],
        "1.1": ["2 bytes", "2 bytes"],
        "1.2": [None, None],
    }


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        (np.arange(40, dtype=np.uint8).reshape(2, 20), "uint8 [2, 20], 0 to 39"),
        (np.float32([np.nan, -1.5] + [2] * 18), "float32 [20], -1.5 to 2, 1 NaN"),
        (tf.ones([20], tf.bfloat16), "bfloat16 [20], 1 to 1"),
        (np.arange(20) < 3, "bool [20], 3 true"),
        (np.zeros((99, 0), np.int32), "int32 [99, 0]"),
        (["a"] * 20, "string [20], from 'a'"),
        ("x" * 500, "x" * 80 + "..."),
        (tf.ragged.constant([[1], [], [2, 3]]), [[1], [], [2, 3]]),
        (tf.ragged.range([3, 30]), "ragged int32 [2, 3-30], 0 to 29"),
        (tf.SparseTensor([[1, 0], [0, 1]], [7, 8], [2, 2]), [[0, 8], [7, 0]]),
        (
            tf.SparseTensor([[1, 0], [5, 1]], [7, 8], [10**6, 10**6]),
            "sparse int32 [1000000, 1000000], 2 values, 7 to 8",
        ),
    ],
)
def test_large_values_become_dtype_shape_and_range(value, cell):
    assert head(Dataset.from_tensors(value))["value"].tolist() == [cell]


def test_windows_show_their_elements():
    rows = Dataset.range(7).map(lambda n: {"n": n, "image": tf.fill([5, 5], n)})
    assert head(rows.window(3, shift=2), 2).to_dict("list") == {
        "n": [[0, 1, 2], [2, 3, 4]],
        "image": ["3 x int64 [5, 5], 0 to 2", "3 x int64 [5, 5], 2 to 4"],
    }
    assert head(Dataset.range(4).window(2).window(2))["value"].tolist() == [[[0, 1], [2, 3]]]
    assert head(Dataset.from_tensors(Dataset.counter()))["value"][0] == [*range(16), "..."]


def test_it_reads_only_what_it_shows():
    read = []

    def endless():
        while True:
            read.append(len(read))
            yield read[-1]

    rows = Dataset.from_generator(endless, output_signature=tf.TensorSpec([], tf.int32))
    assert head(rows.batch(2), 3)["value"].tolist() == [[0, 1], [2, 3], [4, 5]]
    assert len(read) == 6


def test_an_empty_dataset_keeps_its_columns():
    table = head(Dataset.from_tensors({"a": 1, "b": 2}).take(0))
    assert (list(table), len(table)) == (["a", "b"], 0)


def test_no_column_is_hidden_in_a_terminal_and_text_stays_text_in_a_notebook():
    row = {f"column{n}": f"<b>{n}</b>" + "x" * 60 for n in range(30)}
    table = head(Dataset.from_tensors(row))
    assert all(value in repr(table) for value in row.values())
    assert "&lt;b&gt;15&lt;/b&gt;" + "x" * 60 in table._repr_html_()


def test_wrong_calls():
    with pytest.raises(UsageError, match="found str"):
        head("records/")
    with pytest.raises(UsageError, match="found -1"):
        head(Dataset.counter(), -1)


def test_the_command_shows_the_first_samples(built, cli):
    shown = cli("head", built.out, "-n", 3, "--json").json
    assert shown["total"] == 20
    for sample, (key, truth) in zip(shown["samples"], list(built.truths.items())[:3], strict=True):
        assert (sample["key"], sample["shape"]) == (key, list(truth.image.shape))
        assert sample["classes"] == collections.Counter(name for name, _ in truth.masks)
        covered = np.any([mask for _, mask in truth.masks], axis=0).mean()
        assert sample["foreground"] == pytest.approx(covered)
    lines = cli("head", built.out).out.splitlines()
    assert [line.split()[0] for line in lines[:-1]] == ["key", *list(built.truths)[:5]]
    assert lines[-1] == "5 of 20 samples, version 1."


def test_the_command_refuses_wrong_calls(built, cli, tmp_path):
    assert cli("head", tmp_path).status == 2
    assert "expected one of the splits" in cli("head", built.out, "--split", "nope").err
