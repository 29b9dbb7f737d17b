import json

import numpy as np
import pytest
from PIL import Image

import maskrecords
from tests.support.lessons import scene
from tests.support.sources import nearest, save_image

pytestmark = pytest.mark.slow

THRESHOLDS = {
    "segment": ("iou", 0.8),
    "instances": ("mask_ap50", 0.6),
    "detect": ("box_map50", 0.6),
    "classify": ("accuracy", 0.9),
}


@pytest.mark.parametrize("task", THRESHOLDS)
def test_a_reference_model_learns_what_shuffled_labels_cannot_teach(taught, task):
    metric, threshold = THRESHOLDS[task]
    learnt, guessed = (taught(task, shuffled)[1] for shuffled in (False, True))

    assert guessed.metrics[metric] < threshold < learnt.metrics[metric]
    assert all(learnt.main_metric in learnt.per_class[name] for name in ("blue", "red"))


@pytest.fixture
def predicted(taught, tmp_path):
    """Predicts a new scene at three times the trained size, cut to be wider than high."""
    truth = scene(np.random.default_rng(3), (24, 32))
    path = save_image(tmp_path / "new.png", nearest(truth.image, (72, 96)))

    def predict(task):
        result = maskrecords.predict(taught(task)[0], path, tmp_path / "predictions")
        return [(name, nearest(mask, (72, 96))) for name, mask in truth.masks], result.files[
            str(path)
        ]

    return predict


def iou(one, other):
    return (one & other).sum() / (one | other).sum()


def test_predict_tells_touching_instances_apart(predicted):
    masks, (png, listing) = predicted("instances")
    numbers = np.asarray(Image.open(png))
    with open(listing) as file:
        found = json.load(file)["instances"]

    assert [each["id"] for each in found] == np.unique(numbers)[1:].tolist()
    for name, mask in masks:
        best = max(found, key=lambda each: iou(numbers == each["id"], mask))
        rows, columns = np.nonzero(numbers == best["id"])
        assert iou(numbers == best["id"], mask) > 0.6
        assert best["label"] == name
        assert best["pixel_box"] == [rows.min(), columns.min(), rows.max() + 1, columns.max() + 1]


def test_predict_gives_boxes_in_the_images_own_pixels(predicted):
    masks, (listing,) = predicted("detect")
    with open(listing) as file:
        report = json.load(file)

    def filled(box):
        mask = np.zeros((72, 96), bool)
        mask[box[0] : box[2], box[1] : box[3]] = True
        return mask

    assert (report["height"], report["width"]) == (72, 96)
    for name, mask in masks:
        best = report["instances"][:2]
        assert max(iou(filled(b["pixel_box"]), mask) for b in best if b["label"] == name) > 0.5


def test_predict_names_the_label(predicted):
    masks, (listing,) = predicted("classify")
    with open(listing) as file:
        report = json.load(file)

    assert report["label"] == masks[0][0]
    assert report["probabilities"][report["label"]] > 0.5
    assert sum(report["probabilities"].values()) == pytest.approx(1, abs=1e-5)
