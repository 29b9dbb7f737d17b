"""The exports that other tools train on or label in, read back by us and by other libraries."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_array_equal
from PIL import Image
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO

import maskrecords
from maskrecords.exporting import outlines
from maskrecords.samples import runs
from tests.support.arrays import decode
from tests.support.surveys import PHOTO, block, write


def filled(polygons, shape):
    codes = coco_masks.frPyObjects([np.ravel(p).astype(float).tolist() for p in polygons], *shape)
    return coco_masks.decode(coco_masks.merge(codes)) > 0


@given(hnp.arrays(bool, hnp.array_shapes(min_dims=2, max_dims=2, max_side=9)).filter(np.any))
def test_pycocotools_fills_the_outlines_of_any_mask_back_exactly(mask):
    pieces = outlines.polygons(runs.from_mask(mask))
    assert_array_equal(filled(pieces, mask.shape), mask)
    assert_array_equal(filled([outlines.joined(pieces)], mask.shape), mask)


def things(sample):
    return [(one.label, one.runs.tolist()) for one in sample.instances]


@pytest.mark.parametrize(
    "options", [{"format": "yolo"}, {"format": "cvat"}, {"format": "coco", "polygons": True}]
)
def test_an_export_is_read_back_with_the_same_pixels_masks_and_splits(built, tmp_path, options):
    maskrecords.export(built.out, tmp_path, **options)
    found, rejected = decode(tmp_path)
    by_name = {key.rpartition("/")[2]: sample for key, sample in found.items()}

    assert not rejected
    assert len(found) == len(built.truths)
    for sample in maskrecords.read_samples(built.out):
        again = by_name[sample.key]
        assert (again.split, things(again)) == (sample.split, things(sample))
        assert_array_equal(again.image, sample.image)


def test_class_maps_hold_the_later_of_two_classes_and_are_read_back(built, tmp_path):
    maskrecords.export(built.out, tmp_path, format="class-maps")
    ids = {row["name"]: row["id"] for row in json.loads((tmp_path / "classes.json").read_text())}
    found, _ = decode(tmp_path)

    def painted(sample):
        values = np.zeros(sample.image.shape[:2], np.uint8)
        for one in sample.instances:
            values[one.to_mask()] = ids[one.label]
        return values

    for sample in maskrecords.read_samples(built.out):
        key = f"{sample.split.replace('eval', 'val')}/{sample.key}"
        assert_array_equal(np.asarray(Image.open(tmp_path / f"masks/{key}.png")), painted(sample))
        assert_array_equal(painted(found[key]), painted(sample))


@pytest.mark.slow
def test_yolos_classes_count_from_zero_and_cocos_from_one(built, tmp_path):
    maskrecords.export(built.out, tmp_path / "yolo", format="yolo")
    assert yaml.safe_load((tmp_path / "yolo/data.yaml").read_text())["names"] == {
        0: "cell",
        1: "dust",
    }

    maskrecords.build(tmp_path / "yolo", tmp_path / "out", workers=0)
    maskrecords.export(tmp_path / "out", tmp_path / "coco", format="coco")
    categories = COCO(tmp_path / "coco/annotations/instances_train.json").cats
    assert {number: one["name"] for number, one in categories.items()} == {1: "cell", 2: "dust"}


@pytest.mark.slow
def test_an_export_of_a_test_split_has_what_ultralytics_and_datumaro_require(tmp_path):
    write(tmp_path / "src", {"test/images/a.png": PHOTO, "test/masks/a.png": block()})
    maskrecords.build(tmp_path / "src", tmp_path / "out", workers=0)
    for name in ("yolo", "cvat"):
        maskrecords.export(tmp_path / "out", tmp_path / name, format=name)
        assert [one.split for one in decode(tmp_path / name)[0].values()] in (["test"], ["eval"])

    assert {"train", "val"} <= yaml.safe_load((tmp_path / "yolo/data.yaml").read_text()).keys()
    root = ElementTree.parse(tmp_path / "cvat/annotations.xml")
    assert root.findtext("meta/project/tasks/task/subset") == "test"
