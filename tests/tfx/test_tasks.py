"""The other tasks, and a user's own code, through the whole pipeline and its command."""

import fcntl
import json
import sys

import numpy as np
import pytest
import tensorflow_transform as tft

from maskrecords_tfx import create_pipeline, run_pipeline
from maskrecords_tfx.cli import group
from tests.support import pipelines
from tests.support.pipelines import QUICK_FLAGS, quick_config
from tests.support.sources import save_image

OWN_CODE = """
import keras
import tensorflow_transform as tft

def network(input_shape, output_shape):
    image = keras.Input(input_shape)
    colour = keras.layers.GlobalAveragePooling2D()(image)
    return keras.Model(image, keras.layers.Dense(output_shape[-1])(colour))

def brightness(inputs):
    return {"brightness": tft.scale_to_0_1(inputs["mean"])}
"""


@pytest.mark.slow
def test_another_task_is_pushed_only_on_request(src, tmp_path, cli):
    root = tmp_path / "root"
    first = run_pipeline(quick_config(src, root, train={"task": "instances"}))
    assert (first.main_metric, pipelines.pushed(root)) == ("mask_ap", [first.pushed])

    arguments = ["run", src, root, *QUICK_FLAGS, "--task", "detect"]
    refused = cli(*arguments, command=group)
    assert refused.status == 0
    assert "Not pushed: " in refused.out
    assert "its task is instances, not detect" in refused.out
    assert cli(*arguments, "--json", command=group).json["steps"]["evaluator"] == "ran"

    replaced = cli(*arguments, "--max-regression", 1, "--json", command=group).json
    assert (replaced["main_metric"], replaced["steps"]["trainer"]) == ("box_map", "cached")
    assert pipelines.pushed(root) == [first.pushed, replaced["pushed"]]


@pytest.mark.slow
def test_own_network_and_preprocessing_from_a_config_file(tmp_path, cli, monkeypatch):
    for number in range(24):
        name, level = (("dark", 20), ("light", 220))[number % 2]
        image = np.full((12, 16, 3), level + number, np.uint8)
        save_image(tmp_path / "src" / name / f"{number}.png", image)
    (tmp_path / "own.py").write_text(OWN_CODE)
    config = {
        "src": "src",
        "root": "root",
        "build": {"size": 16, "workers": 0, "preprocessing_fn": "own.py:brightness"},
        "train": {"task": "classify", "model": "own.py:network", "learning_rate": 0.2},
        "blessing": {"min_score": 1, "min_class_score": 1},
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    monkeypatch.chdir(tmp_path)
    # TFX reads the process's own arguments, and knows another -v.
    monkeypatch.setattr(sys, "argv", ["maskrecords-tfx", "run", "-v"])

    result = cli("run", "--config", "config.json", "--epochs", 10, "--json", command=group).json
    assert result["metrics"]["accuracy"] == 1
    assert pipelines.pushed(tmp_path / "root") == [result["pushed"]]
    graph = tft.TFTransformOutput(result["artifacts"]["transform"]["transform_graph"])
    assert "brightness" in graph.transformed_feature_spec()


@pytest.mark.parametrize(("name", "ending"), [("model", "/own.py:network"), ("backbone", "")])
def test_editing_a_network_or_its_weights_changes_the_trainers_cache_key(tmp_path, name, ending):
    def key():
        train = {name: f"{tmp_path}{ending}"}
        pipeline = create_pipeline(quick_config("src", tmp_path, train=train))
        [trainer] = [step for step in pipeline.components if step.id == "trainer"]
        return trainer.exec_properties["custom_config"]

    (tmp_path / "own.py").write_text(OWN_CODE)
    first = key()
    assert key() == first
    (tmp_path / "own.py").write_text(OWN_CODE.replace("Average", "Max"))
    assert key() != first


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere", "root"], "found nothing there"),
        (["src", "root [1]"], "TFX reads as a pattern"),
        (["src", "src/s000/images/image.png"], "found a file"),
        (["src", "root", "--model", "absent:network"], "--model: expected"),
    ],
)
def test_a_wrong_call_ends_with_status_2(src, cli, monkeypatch, arguments, message):
    monkeypatch.chdir(src.parent)
    outcome = cli("run", *arguments, command=group)
    assert outcome.status == 2
    assert message in outcome.err


def test_a_second_run_in_the_same_root_is_refused(src, tmp_path, cli):
    with open(tmp_path / ".maskrecords", "w") as marker:
        fcntl.flock(marker, fcntl.LOCK_EX)
        outcome = cli("run", src, tmp_path, command=group)
    assert outcome.status == 1
    assert "another run is using this ROOT" in outcome.err
