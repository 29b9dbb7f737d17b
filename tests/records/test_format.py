"""The stored format, as plain TensorFlow and the published schemas see it."""

import copy
import json
import pickle
import random
import shutil
from pathlib import Path

import jsonschema
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow_metadata.proto.v0 import schema_pb2
from tensorflow_transform.tf_metadata import schema_utils

import maskrecords
from scripts import write_schemas
from tests.support.sources import assert_samples_equal_truths


def records_of(out):
    return tf.data.TFRecordDataset(sorted(map(str, out.rglob("*.tfrecord"))))


def test_the_schemas_are_those_of_the_code():
    stored = {path.name: path.read_text() for path in write_schemas.FOLDER.iterdir()}
    assert stored == write_schemas.schema_files(), "Run scripts/write_schemas.py."


def test_manifests_and_the_receipts_of_format_1_fit_their_schemas(built):
    old = Path(__file__).with_name("fixtures") / "format-1"
    files = {
        "manifest": [built.out / "manifest.json", built.out / "versions/1.json"],
        "receipt": list(old.glob("shards/*.json")),
    }
    for name, paths in files.items():
        schema = json.loads((write_schemas.FOLDER / f"{name}.schema.json").read_text())
        assert len(paths) == 2
        for path in paths:
            jsonschema.validate(json.loads(path.read_text()), schema)


def test_plain_pandas_reads_the_receipts_as_one_table(built):
    table = pd.concat(map(pd.read_parquet, built.out.glob("shards/*.parquet"))).set_index("key")
    assert sorted(table.index) == sorted(built.truths)
    manual = (write_schemas.FOLDER.parent / "docs/format.md").read_text()
    assert all(f"`{column}`" in manual for column in table)
    for key, truth in built.truths.items():
        row = table.loc[key]
        assert (row["height"], row["width"]) == truth.image.shape[:2]
        assert list(zip(row["classes"], row["areas"], strict=True)) == [
            (name, mask.sum()) for name, mask in truth.masks
        ]


def test_rows_are_a_list_in_all_but_their_memory(built):
    rows, keys = maskrecords.open_dataset(built.out).rows(), sorted(built.truths)
    assert [row.summary.key for row in rows] == keys
    assert [rows[n].summary.key for n in (0, -1, np.int64(3))] == [keys[0], keys[-1], keys[3]]
    assert [row.summary.key for row in rows[2:9:3]] == keys[2:9:3]
    with pytest.raises(IndexError):
        rows[20]
    as_list = list(rows)
    assert pickle.loads(pickle.dumps(rows)) == copy.copy(rows) == as_list
    assert rows[:1] + rows == [as_list[0], *as_list]
    for either in (rows, as_list):
        random.Random(0).shuffle(either)
        either.pop()
    assert (list(rows), len(rows)) == (as_list, 19)


def test_plain_tensorflow_reads_records_by_the_schema(built):
    text = (write_schemas.FOLDER / "record.pbtxt").read_text()
    spec = schema_utils.schema_as_feature_spec(
        text_format.Parse(text, schema_pb2.Schema())
    ).feature_spec
    seen = []
    for record in records_of(built.out):
        features = tf.train.Example.FromString(record.numpy()).features.feature
        assert set(features) == set(spec) - {"image/dtype", "image/no_data"}
        row = tf.io.parse_single_example(record, spec)
        seen.append(row["image/key"][0].numpy().decode())
        truth = built.truths[seen[-1]]
        np.testing.assert_array_equal(tf.io.decode_png(row["image/encoded"][0]), truth.image)
        runs = tf.reshape(tf.io.decode_raw(row["image/object/runs"][0], tf.int32), [-1, 3])
        masks = tf.RaggedTensor.from_row_lengths(runs, row["image/object/num_runs"].values)
        for index, (found, (name, mask)) in enumerate(
            zip(masks.to_list(), truth.masks, strict=True)
        ):
            pixels = [[y, x] for y, start, stop in found for x in range(start, stop)]
            assert pixels == np.argwhere(mask).tolist()
            names = ("class/text", "area", "bbox/ymin", "bbox/xmin", "bbox/ymax", "bbox/xmax")
            label, area, *box = (row[f"image/object/{n}"].values[index].numpy() for n in names)
            assert (label.decode(), area) == (name, mask.sum())
            corners = np.array([np.min(pixels, axis=0), np.max(pixels, axis=0) + 1]) / mask.shape
            np.testing.assert_allclose(box, corners.ravel(), rtol=1e-6)
    assert sorted(seen) == sorted(built.truths)


def test_a_data_set_can_move(built, tmp_path):
    moved = shutil.copytree(built.out, tmp_path / "moved [here] é")
    assert str(built.out) not in (moved / "manifest.json").read_text()
    assert_samples_equal_truths(maskrecords.read_samples(moved), built.truths)


def test_a_newer_format_is_refused_by_readers_and_builds(built, tmp_path):
    out = shutil.copytree(built.out, tmp_path / "out")
    (out / "manifest.json").write_text('{"format_version": 3, "anything": "else"}')
    for use in (maskrecords.read_samples, lambda out: maskrecords.build(built.src, out)):
        with pytest.raises(maskrecords.DataError, match=r"found 3\. .* upgrade maskrecords"):
            use(out)


def test_wrong_folders_splits_and_versions_are_named_at_once(built, tmp_path):
    with pytest.raises(maskrecords.UsageError, match=r"no manifest\.json"):
        maskrecords.read_samples(tmp_path)
    with pytest.raises(maskrecords.UsageError, match=r"'train', 'eval', 'all'.*found 'dev'"):
        maskrecords.read_samples(built.out, "dev")
    with pytest.raises(maskrecords.UsageError, match=r"versions \[1\], found 2"):
        maskrecords.read_samples(built.out, version=2)
