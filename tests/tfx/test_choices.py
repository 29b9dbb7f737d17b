"""What the library can build and choose, through the pipeline and from one file."""

import json
import shutil
from pathlib import Path

import nibabel
import numpy as np
import pytest
import tensorflow_transform as tft
import yaml

import maskrecords
from maskrecords_tfx import run_pipeline
from maskrecords_tfx.cli import group
from tests.support.pipelines import quick_config, run_stages
from tests.support.sources import write_source
from tests.support.surveys import PHOTO, ids, write

pytestmark = pytest.mark.slow


def verdict_of(result):
    return json.loads(
        Path(result["artifacts"]["evaluator"]["evaluation"], "verdict.json").read_text()
    )


def test_a_run_says_which_class_table_it_read_and_what_changed(tmp_path, cli):
    files = {f"src/images/{number}.png": PHOTO for number in range(4)}
    files |= {f"src/masks/{number}.png": ids(1, 2) for number in range(4)}
    config = {"src": "src", "root": "root", "build": {"classes": "own.csv", "workers": 0}}
    write(tmp_path, files | {"own.csv": "1,cat\n2,dog", "all.json": config})
    outcome = cli("run", "--config", tmp_path / "all.json", "--stage", "data", command=group)
    assert f"from {tmp_path}/own.csv" in outcome.out

    write(tmp_path, {"src/masks/0.png": ids(2)})
    outcome = cli("run", "--config", tmp_path / "all.json", "--stage", "data", command=group)
    assert "Changes 0 added, 0 removed, 1 changed" in outcome.out


def test_both_models_are_judged_on_the_fold_keys_and_classes_of_the_new_one(src, tmp_path, cli):
    keys = [f"s{number:03}" for number in range(14)]
    (tmp_path / "keys.csv").write_text("key,weight\n" + "".join(f"{key},2\n" for key in keys))
    (src / "notes.txt").write_text("Not a sample.")
    choice = {"fold": 1, "keys": "keys.csv", "sampling": "weight", "map": {"dust": "cell"}}
    config = {
        "src": "src",
        "root": "root",
        "build": {"size": [32, 32], "workers": 0, "folds": 3, "splits": {"train": 1}},
        "train": {"steps": 2, "width": 4, "augment": {"flip": True}, **choice},
        "blessing": {"allow-constant": True, "gallery": 2},
    }
    (tmp_path / "all.yaml").write_text(yaml.safe_dump(config))

    def run(*flags):
        outcome = cli("run", "--config", tmp_path / "all.yaml", "--json", *flags, command=group)
        assert outcome.status == 0, outcome.err
        return outcome.json

    first = run()
    table = maskrecords.open_dataset(tmp_path / "root/dataset").table()
    assert list(first["per_class"]) == ["background", "cell"]
    assert verdict_of(first)["candidate"]["samples"] == len(table.query("fold == 1 & key in @keys"))
    examples = Path(first["artifacts"]["example-gen"]["examples"])
    assert json.loads((examples / "unused.jsonl").read_text())["path"] == "notes.txt"
    assert first["data"]["files"]["listed"] == sum(path.is_file() for path in src.rglob("*"))
    assert Path(first["page"]).is_file()

    (tmp_path / "keys.csv").write_text("key,weight\n" + "".join(f"{key},2\n" for key in keys[3:]))
    second = run("--fold", 2)
    scored = table[table["fold"] == 2]["key"].isin(keys[3:]).sum()
    verdict = verdict_of(second)
    assert (verdict["candidate"]["samples"], verdict["baseline"]["samples"]) == (scored, scored)
    assert list(verdict["baseline"]["per_class"]) == ["background", "cell"]


def test_a_model_that_cannot_be_judged_is_not_trained(src, tmp_path):
    with pytest.raises(maskrecords.UsageError, match="The eval split is trained on"):
        run_pipeline(quick_config(src, tmp_path / "root", train={"split": "train,eval"}))
    assert not list(tmp_path.glob("root/artifacts/trainer/**/saved_model.pb"))


def test_a_merged_data_set_is_taken_as_it_is(tmp_path):
    for name, classes in (("a", ("cell",)), ("b", ("dust",))):
        write_source(tmp_path / name, 12, classes=classes, prefix=name)
        options = {"size": 32, "workers": 0, "splits": "train=0.7,val=0.3"}
        maskrecords.build(tmp_path / name, tmp_path / f"{name}-out", **options)
    merged = tmp_path / "merged"
    (tmp_path / "own.py").write_text("def twice(inputs):\n    return {'twice': 2 * inputs['mean']}")
    parts = [tmp_path / "a-out", tmp_path / "b-out"]
    maskrecords.merge(parts, merged, workers=0, preprocessing_fn=f"{tmp_path}/own.py:twice")

    with pytest.raises(maskrecords.UsageError, match="no options for a build, found size"):
        run_stages(quick_config(merged, tmp_path / "root"), "data")
    config = quick_config(merged, tmp_path / "root", {"size": None}, {"known_classes": True})
    result = run_pipeline(config)
    assert (result.data["samples"], len(result.per_class)) == (24, 3)
    description = json.loads(Path(result.pushed, "maskrecords.json").read_text())
    assert description["choice"]["known_classes"]
    graph = tft.TFTransformOutput(result.artifacts["transform"]["transform_graph"])
    assert "twice" in graph.transformed_feature_spec()


def test_signed_volumes_and_their_table_of_metadata(tmp_path):
    rng, src = np.random.default_rng(0), tmp_path / "src"
    for folder in ("images", "labels"):
        (src / folder).mkdir(parents=True)
    for case in range(8):
        mask = (rng.random((20, 20, 6)) < 0.3).astype(np.uint8)
        image = (rng.integers(-1000, -900, mask.shape) + 1200 * mask.astype(int)).astype(np.int16)
        for folder, values in (("images", image), ("labels", mask)):
            nibabel.save(nibabel.Nifti1Image(values, np.eye(4)), src / folder / f"c{case}.nii.gz")

    def ages(first):
        rows = "".join(f"c{case},{first + case}\n" for case in range(8))
        (tmp_path / "ages.csv").write_text(f"id,age\n{rows}")

    ages(20)
    build = {"metadata": tmp_path / "ages.csv", "stratify": True}
    config = quick_config(src, tmp_path / "root", build, {"normalize": "window=-1000:400"})
    result = run_pipeline(config)
    assert (result.data["dtype"], result.data["samples"], result.blessed) == ("int16", 48, True)

    ages(50)
    examples = run_stages(config, "data").artifacts["example-gen"]["examples"]
    shutil.rmtree(tmp_path / "root/dataset")
    assert maskrecords.open_dataset(examples).table()["age"].min() == 50
