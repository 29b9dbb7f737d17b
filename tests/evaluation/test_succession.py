"""What holds a model back although its scores keep up with the last pushed one's."""

import json

import numpy as np
import pytest

import maskrecords
from maskrecords.evaluation.blessing import BlessingOptions, judge
from maskrecords.evaluation.succession import check_comparable, lost_classes
from maskrecords.serving.choices import TrainedChoice
from maskrecords.training.planning import plan_training
from tests.support.networks import brightness, export_formula
from tests.support.sources import save_image

pytestmark = pytest.mark.slow

KEYS = [f"s{number:02}" for number in range(12)]
WITHOUT_DUST = KEYS[1::2]
MERGED = {"cell": "thing", "dust": "thing"}
SWAPPED = {"cell": "dust", "dust": "cell"}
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


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (None, MERGED),
        (MERGED, MERGED),
        (SWAPPED, SWAPPED),
        ({"cell": "dust", "dust": "dust"}, MERGED),
    ],
)
def test_a_model_whose_answers_the_new_map_translates_is_compared(out, tmp_path, old, new):
    models = (described(out, tmp_path, {"classes": classes}) for classes in (new, old))
    assert check_comparable(*models) is None


@pytest.mark.parametrize(
    ("old", "new", "names"),
    [
        (MERGED, None, "'cell' as 'thing', and the new model as 'cell'"),
        (None, SWAPPED, "'cell' as 'cell', and the new model as 'dust'"),
    ],
)
def test_a_model_whose_right_answers_would_count_as_errors_is_not(out, tmp_path, old, new, names):
    models = (described(out, tmp_path, {"classes": classes}) for classes in (new, old))
    with pytest.raises(maskrecords.UsageError, match=names):
        check_comparable(*models)


def test_a_map_of_a_name_that_no_sample_has_any_more_may_go(out, tmp_path):
    plain = described(out, tmp_path, {})
    mended = TrainedChoice(classes={"cell": "cell", "dust": "dust", "dsut": "dust"})
    new = plain.model_copy(update={"classes": (*plain.classes, "dsut")})
    assert check_comparable(new, plain.model_copy(update={"choice": mended})) is None
