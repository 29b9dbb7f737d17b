"""What holds a model back although its scores keep up with the last pushed one's."""

import json

import numpy as np
import pytest

import maskrecords
from maskrecords.evaluation.blessing import BlessingOptions, judge
from maskrecords.evaluation.succession import check_comparable, lost_classes
from maskrecords.training.planning import plan_training
from tests.support.networks import brightness, export_formula
from tests.support.sources import save_image

pytestmark = pytest.mark.slow

KEYS = [f"s{number:02}" for number in range(12)]
WITHOUT_DUST = KEYS[1::2]
MERGED = {"cell": "thing", "dust": "thing"}
CLASSIFY = {"task": "classify"}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """Every sample has a bright cell. Every other one has dark dust too, and the label dusty."""
    folder = tmp_path_factory.mktemp("lost")
    boxes = {"cell": [[2, 2], [7, 7]], "dust": [[10, 10], [13, 13]]}
    for number, key in enumerate(KEYS):
        image = np.full((16, 16), number, np.uint8)
        image[2:8, 2:8] = 255
        save_image(folder / f"src/{key}.png", image)
        label, names = ("clean", ["cell"]) if key in WITHOUT_DUST else ("dusty", boxes)
        shapes = [{"label": n, "shape_type": "rectangle", "points": boxes[n]} for n in names]
        document = {"imagePath": f"{key}.png", "flags": {label: True}, "shapes": shapes}
        (folder / f"src/{key}.json").write_text(json.dumps(document))
    maskrecords.build(folder / "src", folder / "out", workers=0, splits="train=0.5,eval=0.5")
    return str(folder / "out")


def export(out, folder, classes, **options):
    return str(export_formula(out, folder, brightness(classes), **options))


def test_keys_that_leave_a_class_out_hold_a_model_back_until_it_is_accepted(out, tmp_path):
    whole = export(out, tmp_path / "whole", 3)
    partial = export(out, tmp_path / "partial", 3, keys=WITHOUT_DUST)

    verdict = judge(partial, whole, out, BlessingOptions())

    assert verdict.candidate.metrics == verdict.baseline.metrics
    (reason,) = verdict.reasons
    assert "learned 'dust'" in reason
    assert judge(partial, whole, out, BlessingOptions(max_regression=1)).blessed
    assert judge(whole, partial, out, BlessingOptions()).blessed


def described(out, tmp_path, choice):
    return plan_training(out, tmp_path / "model", **choice).description


@pytest.mark.parametrize(
    ("old", "new", "lost"),
    [
        ({}, {}, []),
        ({}, {"keys": KEYS[:9]}, []),
        ({}, {"keys": WITHOUT_DUST}, ["dust"]),
        ({"keys": WITHOUT_DUST}, {"keys": WITHOUT_DUST}, []),
        ({}, {"classes": ["dust"]}, ["cell"]),
        ({}, {"classes": MERGED}, []),
        ({"classes": MERGED}, {"classes": {"cell": "thing"}}, ["dust"]),
        ({}, {"classes": {"cell": "dust", "dust": None}}, ["dust"]),
        ({}, {"classes": ["clean"]}, ["dust"]),
        (CLASSIFY, {**CLASSIFY, "classes": {"clean": "a", "dusty": "b"}}, []),
    ],
)
def test_the_classes_that_a_choice_loses(out, tmp_path, old, new, lost):
    assert lost_classes(described(out, tmp_path, new), described(out, tmp_path, old), out) == lost


def test_a_key_outside_the_train_split_teaches_nothing(out, tmp_path):
    held_out = list(maskrecords.open_dataset(out).table("eval")["key"])
    assert set(held_out) - set(WITHOUT_DUST)
    new = described(out, tmp_path, {"keys": {*WITHOUT_DUST, *held_out}})
    assert lost_classes(new, described(out, tmp_path, {}), out) == ["dust"]


def test_a_model_of_release_0_1_is_taken_to_know_the_classes_that_the_data_has(out, tmp_path):
    whole = described(out, tmp_path, {})
    old = whole.model_copy(update={"classes": (*whole.classes, "gone"), "learned_classes": None})
    assert lost_classes(whole, old, out) == []
    assert lost_classes(described(out, tmp_path, {"keys": WITHOUT_DUST}), old, out) == ["dust"]


def test_a_model_is_not_compared_under_other_names_than_it_was_trained_with(out, tmp_path):
    plain, merged = (described(out, tmp_path, choice) for choice in ({}, {"classes": MERGED}))
    check_comparable(merged, plain)
    check_comparable(merged, merged)
    with pytest.raises(maskrecords.UsageError, match="a map of 'cell' to 'thing'"):
        check_comparable(plain, merged)
