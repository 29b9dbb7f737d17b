import numpy as np
import pytest
import yaml
from pycocotools.coco import COCO

import maskrecords
from tests.support.arrays import decode


def area_of(masks, shape):
    return np.any([np.zeros(shape, bool), *masks], axis=0)


@pytest.mark.parametrize("format", ["coco", "yolo", "class-maps", "cvat", "folders"])
def test_an_export_holds_only_the_chosen_samples_and_classes(built, tmp_path, format):
    chosen = list(built.truths)[:12]
    train = [one.key for one in maskrecords.read_samples(built.out, "train") if one.key in chosen]
    choice = {"split": "train", "keys": chosen, "classes": {"dust": "dirt"}}

    result = maskrecords.export(built.out, tmp_path, format=format, **choice)

    found = {key.rpartition("/")[2]: one for key, one in decode(tmp_path)[0].items()}
    assert sorted(found) == train
    assert {one.label for sample in found.values() for one in sample.instances} == {"dirt"}
    dust = {key: [m for name, m in built.truths[key].masks if name == "dust"] for key in train}
    assert (result.samples, result.instances) == (len(train), sum(map(len, dust.values())))
    for key, sample in found.items():
        shape = sample.image.shape[:2]
        masks = [one.to_mask() for one in sample.instances]
        np.testing.assert_array_equal(area_of(masks, shape), area_of(dust[key], shape))
    tables = [path for path in tmp_path.rglob("*") if path.suffix in (".json", ".yaml", ".xml")]
    assert not any("cell" in path.read_text() for path in tables if path.name[0] != ".")


@pytest.mark.slow
def test_model_garden_gets_the_new_ids_and_their_table(built, tmp_path):
    import tensorflow as tf

    classes = {"dust": "dirt", "cell": "cell"}
    maskrecords.export(built.out, tmp_path, format="model-garden", split="val", classes=classes)

    (path,) = tmp_path.glob("*.tfrecord")
    for record in tf.data.TFRecordDataset(str(path)).as_numpy_iterator():
        fields = tf.train.Example.FromString(record).features.feature
        truth = built.truths[fields["image/key"].bytes_list.value[0].decode()]
        ids = [{"dust": 1, "cell": 2}[name] for name, _ in truth.masks]
        assert fields["image/object/class/label"].int64_list.value == ids
    assert path.name.startswith("eval-")
    assert 'id: 1\n  name: "dirt"' in (tmp_path / "label_map.pbtxt").read_text()


def test_keys_outside_the_split_are_refused(built, tmp_path):
    key = next(maskrecords.read_samples(built.out, "train")).key

    with pytest.raises(maskrecords.UsageError, match="chosen samples in eval"):
        maskrecords.export(built.out, tmp_path / "coco", format="coco", split="eval", keys=[key])
    assert not (tmp_path / "coco").exists()


@pytest.mark.slow
def test_a_fold_is_written_as_the_eval_split(built, tmp_path):
    maskrecords.build(built.src, tmp_path / "out", workers=0, folds=3)

    maskrecords.export(tmp_path / "out", tmp_path / "coco", format="coco", fold=1)

    images = COCO(tmp_path / "coco/annotations/instances_eval.json").imgs.values()
    in_fold = [one.key for one in maskrecords.read_samples(tmp_path / "out") if one.fold == 1]
    assert [image["key"] for image in images] == in_fold != []


@pytest.mark.slow
def test_a_split_called_valid_is_yolos_val(built, tmp_path):
    maskrecords.build(built.src, tmp_path / "out", workers=0, splits="train=0.5,valid=0.5")

    maskrecords.export(tmp_path / "out", tmp_path / "yolo", format="yolo")

    assert yaml.safe_load((tmp_path / "yolo/data.yaml").read_text())["val"] == "images/val"
