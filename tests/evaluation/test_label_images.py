import copy
import csv
import dataclasses
import json
import pickle
import shutil
import subprocess
import sys

import nibabel
import numpy as np
import pandas as pd
import pytest
import scipy.stats

import maskrecords
from tests.support.oracles import sklearn
from tests.support.sources import random_truth, save_image, write_sample

IDS = {"cell": 1, "dust": 2}


def class_map(truth, ids=IDS):
    values = np.zeros(truth.image.shape[:2], np.uint8)
    for name, mask in truth.masks:
        values[mask] = ids[name]
    return values


@pytest.fixture
def write(built, tmp_path):
    def run(make=class_map, name="{}.png", folder="predictions"):
        for key, truth in built.truths.items():
            save_image(tmp_path / folder / name.format(key), make(truth))
        return tmp_path / folder

    return run


def shifted(truth):
    return np.roll(class_map(truth), 2, axis=1)


def test_a_folder_is_scored_sample_by_sample(built, write):
    result = maskrecords.evaluate(write(shifted), built.out, "all")

    pairs = [(class_map(one).ravel(), shifted(one).ravel()) for one in built.truths.values()]
    ious = [sklearn.jaccard_score(a > 0, b > 0, zero_division=1) for a, b in pairs]
    assert result.table["key"].tolist() == sorted(built.truths)
    assert result.table["iou"].tolist() == pytest.approx(ious)
    expected = sklearn.jaccard_score(*np.hstack(pairs), average="macro")
    assert result.metrics[result.judged_by] == pytest.approx(expected)
    assert (result.scored_at, result.trained_on, result.notes) == ("the original sizes", None, ())


def test_samples_is_still_a_number_and_leads_to_the_table(built, write):
    result = maskrecords.evaluate(write(), built.out, "all")
    samples = result.samples

    assert (samples, f"{samples}", samples + 1, len(samples)) == (20, "20", 21, 20)
    assert np.average([0, 1], weights=[samples, samples]) == 0.5
    assert pd.DataFrame([{"count": samples}])["count"].sum() == 20
    assert json.loads(json.dumps(dataclasses.asdict(result)))["samples"] == 20
    assert {"key", "iou", "dice"} <= set(samples.columns)
    for again in (copy.deepcopy(result), pickle.loads(pickle.dumps(result))):
        assert again == result
        assert again.samples.set_index("key")["iou"]["s003"] == 1


@pytest.mark.parametrize(
    "name", ["{}.tif", "deep/er/{}.PNG", "{}_pred.png", "pred_{}.png", "{}/image.png"]
)
def test_files_are_found_by_their_samples_names(built, write, name):
    assert maskrecords.evaluate(write(name=name), built.out).metrics["mean_iou"] == 1


def test_a_missing_prediction_stops_unless_one_says_what_it_means(built, write):
    folder = write()
    (folder / "s001.png").rename(folder / "other.png")
    with pytest.raises(maskrecords.DataError, match="none for 1 of 20 samples: s001"):
        maskrecords.evaluate(folder, built.out, "all")

    skipped, empty = (
        maskrecords.evaluate(folder, built.out, "all", missing=how) for how in ("skip", "empty")
    )

    assert (skipped.samples, skipped.metrics["iou"]) == (19, 1)
    assert empty.table.query("iou < 1")["key"].tolist() == ["s001"]
    assert "Left out: 1 other file" in skipped.notes[0]


@pytest.mark.parametrize(
    ("make", "name", "message"),
    [
        (lambda truth: class_map(truth)[1:], "{}.png", r"expected \(height, width\)"),
        (class_map, "{}.jpg", "lossy"),
        (lambda truth: class_map(truth) * 9, "{}.png", "found 0, 9, 18. Give one of these"),
        (class_map, "x{}.png", "named after each sample"),
    ],
)
def test_files_that_do_not_fit_are_refused(built, write, make, name, message):
    with pytest.raises(maskrecords.MaskRecordsError, match=message):
        maskrecords.evaluate(write(make, name), built.out, "all")


def test_two_files_for_a_sample_are_refused(built, write):
    write(name="a/{}.png")
    with pytest.raises(maskrecords.DataError, match="one prediction for the sample 's000'"):
        maskrecords.evaluate(write(name="b/{}.png"), built.out, "all")


@pytest.mark.parametrize(
    "values", ["2=cell, 1=dust", "background,dust,cell", {2: "cell", 1: "dust"}]
)
def test_another_order_of_classes_is_pointed_out_and_can_be_named(built, write, values):
    folder = write(lambda truth: class_map(truth, {"cell": 2, "dust": 1}))

    assert "'cell' were 'dust'" in maskrecords.evaluate(folder, built.out, "all").notes[0]
    assert maskrecords.evaluate(folder, built.out, "all", values=values).metrics["mean_iou"] == 1


def test_colours_can_be_named(built, write):
    colours = np.uint8([(0, 0, 0), (255, 0, 0), (0, 0, 9)])
    folder = write(lambda truth: colours[class_map(truth)])
    result = maskrecords.evaluate(folder, built.out, values="#ff0000=cell,#000009=dust")
    assert result.metrics["mean_iou"] == 1


def test_one_class_takes_black_and_white_or_numbered_objects_but_no_probabilities(built, write):
    def numbered(truth):
        return np.max(
            [0 * class_map(truth), *(m * np.uint8(9 + n) for n, (_, m) in enumerate(truth.masks))],
            0,
        )

    def score(make):
        classes = {"cell": "thing", "dust": "thing"}
        return maskrecords.evaluate(write(make), built.out, "all", classes=classes)

    binary, objects = score(lambda truth: class_map(truth) > 0), score(numbered)

    assert (binary.task, binary.judged_by, binary.metrics["iou"]) == ("segment", "iou", 1)
    assert (objects.task, objects.metrics["iou"]) == ("instances", 1)
    assert objects.metrics["f1"] > 0.8
    with pytest.raises(maskrecords.UsageError, match="cut them at a threshold"):
        score(lambda truth: truth.image[..., 0])


@pytest.mark.slow
@pytest.mark.parametrize("shape", [{"size": 32}, {"size": 16, "resize": "tile"}], ids=str)
def test_predictions_may_have_the_original_size_or_the_stored_one(built, write, tmp_path, shape):
    maskrecords.build(built.src, tmp_path / "out", workers=0, **shape)
    maskrecords.export(tmp_path / "out", tmp_path / "maps", format="class-maps")
    for folder in (write(), tmp_path / "maps/masks"):
        assert maskrecords.evaluate(folder, tmp_path / "out", "all").metrics["mean_iou"] == 1


@pytest.mark.slow
def test_cityscapes_counts_groups_and_asks_how_its_classes_are_numbered(tmp_path):
    ids = np.full((20, 30), 7, np.uint16)
    ids[:5], ids[5:10], ids[10:12], ids[19] = 26000, 26, 23, 4
    save_image(
        tmp_path / "src/leftImg8bit/val/a/a_1_2_leftImg8bit.png", np.zeros((20, 30, 3), np.uint8)
    )
    save_image(tmp_path / "src/gtFine/val/a/a_1_2_gtFine_instanceIds.png", ids)
    maskrecords.build(tmp_path / "src", tmp_path / "out", workers=0)
    label_ids, train_ids = np.full((2, 20, 30), [[[7]], [[0]]], np.uint8)
    label_ids[:5], label_ids[10:12], train_ids[:5], train_ids[10:12] = 26, 23, 13, 10
    save_image(tmp_path / "labels/a_1_2_gtFine_labelIds.png", label_ids)
    save_image(tmp_path / "train/a_1_2_leftImg8bit.png", train_ids)

    with pytest.raises(maskrecords.UsageError, match="--values from-zero: 0 is road, 10 is sky"):
        maskrecords.evaluate(tmp_path / "train", tmp_path / "out")
    colours = np.zeros((27, 3), np.uint8)
    colours[[7, 23, 26]] = (128, 64, 128), (70, 130, 180), (0, 0, 142)
    save_image(tmp_path / "colours/a_1_2.png", colours[label_ids])
    for folder, values in (("labels", None), ("colours", None), ("train", "from-zero")):
        result = maskrecords.evaluate(tmp_path / folder, tmp_path / "out", values=values)
        ious = {name: scores["iou"] for name, scores in result.per_class.items()}
        assert ious == {"car": 5 / 10, "road": 7 / 12, "sky": 1}


def test_two_folders_are_compared_sample_by_sample(built, write, cli, tmp_path):
    good, bad = write(folder="good"), write(shifted, folder="bad")
    table = tmp_path / "samples.csv"

    outcome = cli(
        "evaluate", bad, built.out, "--split=all", "--against", good, "--csv", table, "--json"
    )

    against, p_value = outcome.json["against"], scipy.stats.binomtest(0, 16).pvalue
    assert (against["better"], against["worse"]) == (0, 16)
    assert against["p_value"] == pytest.approx(p_value)
    assert against["other"]["metrics"]["iou"] == 1
    assert "worse on 16 and equal on 4" in outcome.err
    with table.open() as file:
        differences = [float(row["difference"]) for row in csv.DictReader(file)]
    expected = sorted(row["score"] - 1 for row in outcome.json["table"])
    assert differences == pytest.approx(expected, abs=1e-6)
    table.write_text("my own notes")
    assert cli("evaluate", bad, built.out, "--csv", table).status == 2
    assert table.read_text() == "my own notes"


def test_the_command_prints_its_figures_and_loads_no_tensorflow(built, write):
    code = "import atexit, sys; atexit.register(lambda: print('tensorflow' in sys.modules))\n"
    code += "from maskrecords.cli import main; main()"
    arguments = [sys.executable, "-c", code, "evaluate", write(), built.out, "--split", "all"]

    lines = subprocess.run(
        arguments, capture_output=True, text=True, check=True
    ).stdout.splitlines()

    assert lines[0].endswith("for the task segment, at the original sizes")
    assert (lines[1].split(), lines[-1]) == (["mean_iou", "1.000"], "False")


def test_swapped_arguments_are_named(built, write, cli):
    outcome = cli("evaluate", built.out, write())
    assert (outcome.status, "The model comes first" in outcome.err) == (2, True)


def test_of_several_kinds_of_files_the_masks_are_read_or_one_is_asked_for(built, write):
    write(lambda truth: truth.image, "{}.tif")
    folder = write(name="{}_cp_masks.png")
    assert maskrecords.evaluate(folder, built.out).metrics["mean_iou"] == 1
    write(shifted, "{}_pred.png")
    with pytest.raises(maskrecords.DataError, match=r"--files '\*_cp_masks.\*'"):
        maskrecords.evaluate(folder, built.out)
    assert maskrecords.evaluate(folder, built.out, files="*_cp_masks.*").metrics["mean_iou"] == 1


@pytest.mark.parametrize("values", [(3, 4, 4), (0, 1, 255)])
def test_few_values_are_not_taken_for_objects(built, write, values):
    folder = write(lambda truth: np.uint8(values)[class_map(truth)])
    with pytest.raises(maskrecords.UsageError, match="--task instances: each value"):
        maskrecords.evaluate(folder, built.out, "all", classes={"cell": "a", "dust": "a"})


def test_each_of_two_folders_may_have_its_own_numbers(built, write):
    other = write(lambda truth: class_map(truth, {"cell": 7, "dust": 9}), folder="other")
    result = maskrecords.evaluate(write(), built.out, against=other, against_values="7=cell,9=dust")
    assert result.metrics["mean_iou"] == result.against.other.metrics["mean_iou"] == 1


@pytest.mark.slow
def test_a_name_that_two_splits_have_is_never_paired_in_silence(tmp_path):
    rng, out = np.random.default_rng(0), tmp_path / "out"
    for key in (f"{split}/{number}" for split in ("train", "val") for number in range(4)):
        write_sample(tmp_path / "src", key, truth := random_truth(rng, (20, 30), 3))
        save_image(tmp_path / "found" / f"{key}.png", class_map(truth))
    maskrecords.build(tmp_path / "src", out, workers=0, size=16)
    unnamed = shutil.copytree(tmp_path / "found/val", tmp_path / "unnamed")

    result = maskrecords.evaluate(unnamed, out)

    assert (result.metrics["mean_iou"], "may be any of train/0, val/0" in result.notes[0]) == (
        1,
        True,
    )
    assert maskrecords.evaluate(tmp_path / "found/val", out).notes == ()
    with pytest.raises(maskrecords.DataError, match="samples that are not scored"):
        maskrecords.evaluate(tmp_path / "found/train", out)
    with pytest.raises(maskrecords.DataError, match="to name one sample"):
        maskrecords.evaluate(unnamed, out, "all", keys=["train/1", "val/2"])
    for number in range(4):
        save_image(tmp_path / f"stretched/val/{number}.png", np.ones((16, 16), np.uint8))
    assert "on the padding" in maskrecords.evaluate(tmp_path / "stretched", out).notes[0]


@pytest.mark.slow
@pytest.mark.parametrize("shape", [{}, {"size": 8, "resize": "tile"}], ids=str)
def test_a_volume_is_cut_as_the_build_cut_its_image(tmp_path, shape):
    labels, found = np.random.default_rng(0).integers(0, 2, (2, 12, 12, 5), np.uint8)
    for name, values in (("src/images", labels * 99), ("src/labels", labels), ("found", found)):
        (tmp_path / name).mkdir(parents=True)
        nibabel.save(nibabel.Nifti1Image(values, np.eye(4)), tmp_path / name / "a.nii.gz")
    maskrecords.build(tmp_path / "src", tmp_path / "out", workers=0, **shape)

    perfect, other = (
        maskrecords.evaluate(tmp_path / name, tmp_path / "out", "all")
        for name in ("src/labels", "found")
    )

    assert (perfect.metrics["iou"], perfect.samples) == (1, 20 if shape else 5)
    if not shape:
        assert other.metrics["iou"] == sklearn.jaccard_score(labels.ravel(), found.ravel())
