"""The stored format, as plain TensorFlow and the published schemas see it."""

import json
import shutil

import jsonschema
import numpy as np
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


def test_manifest_and_receipts_fit_their_schemas(built):
    for pattern, name in (("manifest.json", "manifest"), ("shards/*.json", "receipt")):
        schema = json.loads((write_schemas.FOLDER / f"{name}.schema.json").read_text())
        files = list(built.out.glob(pattern))
        assert files
        for path in files:
            jsonschema.validate(json.loads(path.read_text()), schema)


def test_plain_tensorflow_reads_records_by_the_schema(built):
    text = (write_schemas.FOLDER / "record.pbtxt").read_text()
    spec = schema_utils.schema_as_feature_spec(
        text_format.Parse(text, schema_pb2.Schema())
    ).feature_spec
    seen = []
    for record in records_of(built.out):
        assert set(tf.train.Example.FromString(record.numpy()).features.feature) == set(spec)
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
    with pytest.raises(maskrecords.UsageError, match=r"'train', 'eval', 'all'.*found 'val'"):
        maskrecords.read_samples(built.out, "val")
    with pytest.raises(maskrecords.UsageError, match=r"versions \[1\], found 2"):
        maskrecords.read_samples(built.out, version=2)
