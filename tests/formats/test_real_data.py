"""Third-party data sets against figures that Pillow, pycocotools and tifffile gave."""

import json

import numpy as np
import pytest

from tests.support.arrays import decode, volume_in
from tests.support.surveys import read


@pytest.fixture
def noted(real_data):
    return lambda name: json.loads((real_data / "notes" / f"{name}.json").read_text())["samples"]


def test_coco(real_data, noted):
    found = read(real_data / "coco")
    ids = dict(found.survey.classes)
    assert found.labels.keys() == noted("coco").keys()
    for key, note in noted("coco").items():
        assert [(ids[i.label], i.area, i.is_crowd) for i in found.labels[key].instances] == list(
            zip(note["category_ids"], note["instance_areas"], note["iscrowd"], strict=True)
        )
        assert found.entries[key].source_id == note["image_id"]


def test_yolo(real_data, noted):
    assert read(real_data / "yolo_donut").areas == {
        key: list(zip(note["class_names"], note["instance_areas"], strict=True))
        for key, note in noted("yolo_donut").items()
    }


def test_stardist(real_data, noted):
    found = read(real_data / "stardist_tiff", mask_values="instances")
    flat = {key: note for key, note in noted("stardist_tiff").items() if "2d" in key}
    assert found.labels.keys() == noted("stardist_tiff").keys()
    for key, note in flat.items():
        assert [area for _, area in found.areas[key]] == note["instance_areas"]
        assert (found.pixels[key].dtype, found.pixels[key].sum()) == (
            note["image_dtype"],
            note["image_sum"],
        )
    volume = noted("stardist_tiff")[key := "stardist/data/images/img3d"]
    samples, _ = decode(real_data / "stardist_tiff", mask_values="instances", depth=16)
    image, mask = volume_in(samples, key)
    assert (image.sum(), np.count_nonzero(mask)) == (volume["image_sum"], volume["area_sum"])


def test_oxford_pets(real_data, noted):
    found = read(real_data / "oxford_pets")
    assert (found.labels.keys(), found.rejected) == (noted("oxford_pets").keys(), {})
    for key, note in noted("oxford_pets").items():
        counts = note["class_pixel_counts"]
        assert (found.areas[key], found.ignored(key)) == ([("pet", counts["1"])], counts["3"])
        assert found.image_labels[key] == note["label"]


def test_exif(real_data, noted):
    found = read(real_data / "exif")
    for key, note in noted("exif").items():
        grey = found.pixels[key][::3, ::3] @ [0.299, 0.587, 0.114]
        assert found.pixels[key].shape[:2] == (note["height"], note["width"])
        quadrants = [q.mean() for half in np.split(grey, 2) for q in np.split(half, 2, axis=1)]
        np.testing.assert_allclose(quadrants, note["upright_quadrant_grey"], atol=1.5)
