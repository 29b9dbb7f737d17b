import json
import shutil

import numpy as np
import pytest
import tensorflow as tf
import tifffile
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import maskrecords
from maskrecords.serving.exported import ExportedModel
from maskrecords.training import assembly, checkpoints
from maskrecords.training.planning import plan_training
from tests.support.networks import brightness, export_formula, pointwise
from tests.support.sources import random_truth, save_image, write_source

pytestmark = pytest.mark.slow

POINTWISE = "tests.support.networks:pointwise"


def test_the_command_trains_a_users_model_on_mixed_sizes(built, cli, tmp_path):
    model = tmp_path / "model"
    model.mkdir()
    (model / "notes.txt").write_text("mine")
    flags = ["--model", POINTWISE, "--epochs", 40, "--learning-rate", 0.05, "--json"]
    places = ["--logs", tmp_path / "logs", "--checkpoints", tmp_path / "state"]

    outcome = cli("train", built.out, model, *flags, *places, "--augment", "flip,crop=24")

    assert outcome.status == 0, outcome.err
    assert outcome.json["metrics"]["iou"] > 0.8
    shown = [line.split(":")[0].strip() for line in outcome.err.splitlines() if line[:2] == "  "]
    assert (shown[:2], len(shown)) == (["eval mean_iou", "eval iou"], 5)
    assert set(outcome.json["per_class"]) == {"background", "cell", "dust"}
    assert {path.name for path in model.iterdir()} == {
        *("saved_model.pb", "fingerprint.pb", "variables", "maskrecords.json", "notes.txt")
    }
    logs = EventAccumulator(str(tmp_path / "logs")).Reload()
    assert {"loss/train", "loss/eval", "eval/iou"} <= set(logs.Tags()["tensors"])
    logged = tf.make_ndarray(logs.Tensors("eval/iou")[-1].tensor_proto)
    assert logged == pytest.approx(outcome.json["metrics"]["iou"])


def test_three_deep_five_channel_images_with_no_eval_split(cli, tmp_path):
    rng, src, out = np.random.default_rng(0), tmp_path / "src", tmp_path / "out"
    for key in ("train/a", "train/b", "train/c", "test/d"):
        mask = random_truth(rng, (19, 35), 1).masks[0][1]
        save_image(src / key / "mask.png", mask)
        pixels = rng.integers(0, 900, (19, 35, 5), np.uint16) + mask[..., None] * np.uint16(3000)
        tifffile.imwrite(src / key / "image.tif", pixels, photometric="minisblack", planarconfig=1)
    maskrecords.build(src, out, workers=0)
    shutil.copytree(src / "train/a", src / "train/later")
    maskrecords.build(src, out, workers=0)
    flags = ["--width", 4, "--epochs", 60, "--learning-rate", 0.02, "--version", 1, "--json"]

    outcome = cli("train", out, tmp_path / "model", *flags)

    assert (outcome.status, outcome.json["metrics"]) == (0, {})
    assert "on 3 samples of 19x35" in outcome.err
    assert "no labelled eval split" in outcome.err
    assert json.loads((tmp_path / "model/maskrecords.json").read_text())["dataset_version"] == 1
    maskrecords.predict(tmp_path / "model", src / "test/d/image.tif", tmp_path / "predicted")
    assert (np.asarray(Image.open(tmp_path / "predicted/image.png")) == mask).mean() > 0.9


def test_an_interrupted_run_resumes_to_the_same_weights(built, cli, tmp_path, monkeypatch):
    options = {"model": POINTWISE, "epochs": 4, "augment": "flip", "size": 16, "resize": "tile"}
    whole = maskrecords.train(built.out, tmp_path / "model", resume=True, **options)
    expected = ExportedModel(tmp_path / "model").weights
    save = checkpoints.CheckpointFile.save

    def save_and_interrupt(self, state):
        # Release 0.1.0 also saved its iterator, which no later input could restore.
        state.batches = iter(tf.data.Dataset.range(3))
        # Nor did it have these settings.
        del self._settings["backbone"], self._settings["loss"]
        save(self, state)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(checkpoints.CheckpointFile, "save", save_and_interrupt)
        with pytest.raises(KeyboardInterrupt):
            maskrecords.train(built.out, tmp_path / "model", **options)
    with pytest.raises(maskrecords.UsageError, match="batch_size 8, now 4"):
        maskrecords.train(built.out, tmp_path / "model", resume=True, batch_size=4, **options)
    flags = [part for name, value in options.items() for part in (f"--{name}", value)]
    outcome = cli("train", built.out, tmp_path / "model", "--resume", *flags)

    assert f"Resuming after step {whole.steps // 4} of {whole.steps}" in outcome.err
    assert f"eval iou: {whole.metrics['iou']:.3f}" in outcome.out
    for found, weight in zip(ExportedModel(tmp_path / "model").weights, expected, strict=True):
        np.testing.assert_allclose(found, weight, atol=1e-5)


def test_a_warm_start_with_another_graph_keeps_what_was_learnt(taught, lesson, tmp_path):
    """The new data set has only `red`, which is id 1 in it and id 2 in the model's graph."""
    for folder in (lesson().parent / "src").glob("*/*/masks/red"):
        sample = folder.parents[1]
        shutil.copytree(sample, tmp_path / "src" / sample.parent.name / sample.name)
    maskrecords.build(tmp_path / "src", tmp_path / "out", workers=0)
    earlier, graph = taught("segment")[0], maskrecords.open_dataset(lesson()).transform_folder()
    options = {"width": 8, "epochs": 1, "learning_rate": 1e-9, "warm_start": earlier}

    result = maskrecords.train(tmp_path / "out", tmp_path / "model", transform=graph, **options)

    assert ExportedModel(tmp_path / "model").description.classes == ("background", "class 1", "red")
    assert result.per_class["red"]["iou"] > 0.6


def test_evaluate_matches_classes_by_name(built, tmp_path):
    truths = write_source(tmp_path / "src", 6, classes=["dust"])
    maskrecords.build(tmp_path / "src", tmp_path / "out", workers=0, splits="test=1")
    model = export_formula(built.out, tmp_path / "model", brightness(3, 2), size=16, resize="tile")

    scores = maskrecords.evaluate(model, tmp_path / "out", "test")

    assert (scores.samples, scores.main_metric) == (len(truths), "iou")
    ious = {name: figures["iou"] for name, figures in scores.per_class.items()}
    assert ious == {"background": 1, "dust": 1}
    assert maskrecords.evaluate(model, built.out, "all").per_class["cell"]["iou"] == 0
    with pytest.raises(maskrecords.UsageError, match="expected one of the splits"):
        maskrecords.evaluate(model, tmp_path / "out")


def test_a_damaged_shard_and_a_diverging_run_end_in_messages(built, cli, tmp_path):
    out, flags = (
        shutil.copytree(built.out, tmp_path / "out"),
        ["--model", POINTWISE, "--epochs", 30],
    )

    outcome = cli("train", out, tmp_path / "model", *flags, "--learning-rate", "1e37")
    assert (outcome.status, "Lower --learning-rate" in outcome.err) == (1, True), outcome.err

    shard = next(out.glob("shards/train-*.tfrecord"))
    shard.write_bytes(shard.read_bytes()[::-1])
    outcome = cli("train", out, tmp_path / "model", *flags)
    assert outcome.status == 1
    assert outcome.err.splitlines()[-1].startswith(f"Error: {shard}: expected")
    assert outcome.err.endswith("to repair it.\n")
    assert not (tmp_path / "model/saved_model.pb").exists()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda: None, "found the error"),
        (lambda input_shape, output_shape: None, "found NoneType"),
        (lambda input_shape, _: pointwise(input_shape, [9]), r"\(8, 8, 3\), found \(8, 8, 9\)"),
    ],
)
def test_a_users_model_of_the_wrong_form_is_refused(built, tmp_path, model, message):
    plan = plan_training(built.out, tmp_path, model=model, size=8)

    with pytest.raises(maskrecords.UsageError, match=message):
        assembly.make_network(plan, plan.description, plan.frame, 3, "float32")
