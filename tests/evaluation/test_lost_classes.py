"""The gate holds back a model whose choices leave out a class that the last pushed one has."""

import json

import numpy as np
import pytest

import maskrecords
from maskrecords.evaluation.blessing import BlessingOptions, judge
from maskrecords.evaluation.recalling import chosen_names
from maskrecords.serving import choices
from maskrecords.serving.description import DESCRIPTION
from maskrecords.training.planning import plan_training
from tests.support.networks import brightness, export_formula
from tests.support.sources import save_image

pytestmark = pytest.mark.slow

KEYS = [f"s{number:02}" for number in range(12)]
WITHOUT_DUST = KEYS[1::2]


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
    assert "leave out 'dust'" in reason
    assert judge(partial, whole, out, BlessingOptions(max_regression=1)).blessed
    assert judge(whole, partial, out, BlessingOptions()).blessed


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ({}, {"cell", "dust"}),
        ({"keys": KEYS[:9]}, {"cell", "dust"}),
        ({"keys": WITHOUT_DUST}, {"cell"}),
        ({"classes": ["dust"]}, {"dust"}),
        ({"classes": {"cell": "thing", "dust": "thing"}}, {"cell", "dust"}),
        ({"classes": {"cell": "dust", "dust": None}}, {"cell"}),
        ({"task": "classify"}, {"clean", "dusty"}),
        ({"task": "classify", "classes": {"clean": "a", "dusty": "b"}}, {"clean", "dusty"}),
        ({"classes": ["clean"]}, {"cell"}),
    ],
)
def test_the_names_that_a_choice_admits(out, tmp_path, choice, expected):
    plan = plan_training(out, tmp_path / "model", **choice)
    (tmp_path / DESCRIPTION).write_text(plan.description.model_dump_json())
    (tmp_path / choices.KEYS).write_bytes(plan.data.key_file() or b"")
    assert chosen_names(str(tmp_path), out) == expected
