import json
from pathlib import Path

import numpy as np
import pytest

import maskrecords
from maskrecords.training.options import TrainOptions
from maskrecords.training.planning import plan_training
from tests.support.sources import save_image, write_source


def test_mixed_sizes_get_an_input_that_holds_them(built, tmp_path):
    plan = plan_training(built.out, tmp_path)

    assert [(s.size, s.resize) for s in plan.description.geometry] == [((48, 64), "fit")]
    assert plan.steps >= 200


@pytest.mark.slow
def test_large_images_are_scaled_down_by_default(tmp_path):
    write_source(tmp_path / "src", 2, shapes=[(300, 400)])
    maskrecords.build(tmp_path / "src", tmp_path / "out", workers=0, splits="train=1")

    assert plan_training(tmp_path / "out", tmp_path / "model").description.size == (192, 256)


@pytest.mark.parametrize(
    "given",
    [
        {"size": "32x48", "augment": "flip,crop=16", "model": "nets:mine", "xla": True},
        {"backbone": Path("resnet"), "steps": 7, "loss": "dice", "normalize": "standard"},
    ],
)
def test_options_survive_json(given):
    options = TrainOptions(**given)

    assert TrainOptions(**json.loads(options.model_dump_json())) == options


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (
            ["--task", "classify"],
            "Use --task segment or --task instances or --task detect, or build",
        ),
        (["--augment", "wobble"], "--augment: Expected"),
        (["--epochs", "0"], "--epochs: expected"),
        (["--epochs", "2", "--steps", "9"], "--epochs or --steps, found both"),
        (["--backbone", "a/b", "--model", "c:d"], "--backbone or --model, found both"),
        (["--loss", "dice", "--task", "detect"], "Leave out --loss"),
        (["--resize", "tile"], "needs a size"),
        (["--version", "9"], "expected one of the versions"),
        (["--warm-start", "nowhere"], "expected a model"),
    ],
)
def test_a_wrong_call_is_refused_before_anything_is_written(built, cli, tmp_path, flags, message):
    outcome = cli("train", built.out, tmp_path / "model", *flags)

    assert (outcome.status, message in outcome.err) == (2, True), outcome.err
    assert not (tmp_path / "model").exists()


def class_maps(src):
    save_image(src / "images/a.png", np.zeros((8, 8, 3), np.uint8))
    save_image(src / "masks/a.png", np.arange(64, dtype=np.uint8).reshape(8, 8) % 3)
    return {"mask_values": "classes", "splits": "train=1"}


def boxes(src):
    save_image(src / "images/a.png", np.zeros((8, 8, 3), np.uint8))
    (src / "labels").mkdir()
    (src / "labels/a.txt").write_text("0 0.5 0.5 0.5 0.5\n")
    (src / "data.yaml").write_text("names: [thing]\n")
    return {"splits": "train=1"}


def only_test(src):
    write_source(src, 2)
    return {"splits": "test=1"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("write", "task", "message"),
    [
        (class_maps, "instances", "expected single objects .* Use --task segment"),
        (boxes, "segment", "only a box .* Use --task detect"),
        (only_test, "segment", "split named 'train'.* --splits"),
    ],
)
def test_a_task_that_the_data_cannot_serve_is_refused_with_the_fix(tmp_path, write, task, message):
    maskrecords.build(tmp_path / "src", tmp_path / "out", workers=0, **write(tmp_path / "src"))

    with pytest.raises(maskrecords.UsageError, match=message):
        plan_training(tmp_path / "out", tmp_path / "model", task=task)


@pytest.mark.parametrize(
    "name",
    [
        "saved_model.pb",
        "maskrecords.json",
        "variables/variables.index",
        "checkpoints/checkpoint.zip",
    ],
)
def test_someone_elses_file_in_the_model_folder_is_kept(built, cli, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")

    outcome = cli("train", built.out, tmp_path)

    assert (outcome.status, "Move it away" in outcome.err) == (2, True)
    assert (tmp_path / name).read_text() == "mine"
