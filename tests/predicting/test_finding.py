"""Which images `predict` takes from a source or a data set, and what it calls them."""

import base64
import json
import logging
import time

import numpy as np
import pytest
import tifffile
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import maskrecords
from maskrecords import console
from maskrecords.formats.detection import survey_source
from maskrecords.predicting.finding.files import find_files
from maskrecords.predicting.options import PredictOptions
from maskrecords.predicting.stems import file_stems
from maskrecords.sources.options import SourceOptions
from tests.support import formats, paints
from tests.support.networks import model_of
from tests.support.sources import nearest, write_source
from tests.support.surveys import write

slow = pytest.mark.slow
PIXELS = np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8)


def find(*paths, out="/nowhere", **options):
    """Returns the inputs by the stems of their files, and the notes."""
    settings, notes = PredictOptions(**options), []
    batch = find_files([*map(str, paths)], str(out), model_of([{"size": 8}]), settings, notes)
    stems = file_stems(batch.inputs, settings.format, notes)
    return {stems[one.key]: one for one in batch.inputs}, " ".join(notes)


@pytest.mark.parametrize("layout", formats.WRITERS)
def test_a_source_gives_the_keys_and_the_images_of_a_build(tmp_path, layout):
    scene = formats.random_scene(np.random.default_rng(0))
    src = write(tmp_path, formats.WRITERS[layout](scene))
    survey = survey_source(src, SourceOptions())

    found = {one.key: one for one in find(src)[0].values()}

    assert sorted(found) == [entry.key for entry in survey.entries]
    for entry in survey.entries:
        (plane,), (picture,) = found[entry.key].read(), survey.loader.pictures(entry)
        np.testing.assert_array_equal(plane.picture.pixels, picture.pixels)
        assert plane.id == entry.source_id


def test_masks_and_earlier_predictions_are_left_out_and_counted(tmp_path):
    truths = write_source(tmp_path, 6)
    write(tmp_path, {"found/s000.png": PIXELS, "s000/images/image.overlay.jpg": PIXELS})

    found, notes = find(tmp_path, out=tmp_path / "found")

    masks = sum(len(truth.masks) for truth in truths.values())
    assert list(found) == list(truths)
    assert "layout sample-folders, so its masks" in notes
    assert f"{masks} files" in notes
    assert len(find(tmp_path, out=tmp_path / "found", layout="images")[0]) == 6 + masks


@pytest.mark.parametrize(
    "stems",
    [
        ["a/image", "b/image"],
        ["a/images/a", "b/images/b"],
        ["cat/1", "cat/2", "dog/1"],
        ["images/a", "other/b", "12:30"],
        ["train/a", "val/b", "test2/c"],
    ],
)
def test_a_folder_without_masks_keeps_its_structure(tmp_path, stems):
    write(tmp_path, {f"{stem}.png": PIXELS for stem in stems} | {"manifest.json": "{}"})
    assert sorted(find(tmp_path)[0]) == sorted(stems)


def test_photos_that_share_a_stem_are_no_masks_of_each_other(tmp_path):
    photo = np.random.default_rng(0).integers(0, 256, (40, 40, 3), np.uint8)
    names = ["a.jpg", "a.png", "b.jpg", "b.png"]
    assert list(find(write(tmp_path, dict.fromkeys(names, photo)))[0]) == names
    assert list(find(write(tmp_path, dict.fromkeys(names[1::2], photo[..., 0] > 99)))[0]) == [*"ab"]


@pytest.mark.parametrize(
    "stems", [["images/a", "images/b", "masks/c"], ["a", "a_blur", "b", "b_blur"]]
)
def test_a_source_whose_masks_are_unclear_is_taken_whole_with_a_note(tmp_path, stems):
    found, notes = find(write(tmp_path, {f"{stem}.png": PIXELS for stem in stems}))
    assert (list(found), "Every picture" in notes) == (stems, True)


def test_a_coco_file_gives_its_images_and_its_folder_their_unlabelled_neighbours(tmp_path):
    images = [{"id": 5, "file_name": "a.png", "key": "../up"}]
    boxes = [{"image_id": 5, "category_id": 1, "bbox": [0, 0, 4, 4], "iscrowd": 1}]
    document = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "x"}]}
    write(tmp_path / "odd", {"a.png": PIXELS, "labels.json": document})
    del images[0]["key"]
    write(tmp_path / "src", {"a.png": PIXELS, "b.png": PIXELS, "labels.json": document})

    assert list(find(tmp_path / "src")[0]) == ["a", "b"]
    assert list(find(tmp_path / "src/labels.json")[0]) == ["a"]
    (stem,), notes = find(tmp_path / "odd")
    assert "/" not in stem
    assert stem in notes


def test_an_image_inside_a_labelme_file_is_found(tmp_path):
    document = {"shapes": [], "imageData": base64.b64encode(formats.png(PIXELS)).decode()}
    found, _ = find(write(tmp_path, {"a.json": document}))
    np.testing.assert_array_equal(found["a"].read()[0].picture.pixels, PIXELS)


@pytest.fixture(scope="module")
def resized(painted, tmp_path_factory):
    out = tmp_path_factory.mktemp("resized")
    maskrecords.build(painted.src, out, size=24, workers=0)
    return out


def mask_ap(truth_file, results_file):
    truth = COCO(truth_file)
    scoring = COCOeval(truth, truth.loadRes(str(results_file)), "segm")
    scoring.evaluate(), scoring.accumulate(), scoring.summarize()
    return scoring.stats[0]


@slow
@pytest.mark.parametrize("format", ["png", "coco"])
@pytest.mark.parametrize("task", ["segment", "instances", "detect"])
def test_predictions_score_as_their_model_does(painted, resized, painter, tmp_path, task, format):
    model, options = painter(task), {"format": format, "overlay": True}
    for number, (given, out) in enumerate([(painted.src, painted.out), (resized, resized)]):
        maskrecords.predict(model, given, tmp_path / str(number), **options)

        found = maskrecords.evaluate(tmp_path / str(number), out)
        expected = maskrecords.evaluate(model, out)
        assert found.metrics == pytest.approx(expected.metrics, abs=1e-9)
        assert found.confusion == expected.confusion
        assert expected.metrics[expected.main_metric] > 0


@slow
def test_pycocotools_scores_results_against_the_source_and_the_export(
    painted, resized, painter, tmp_path
):
    model, source = painter("instances"), painted.src / "annotations/instances_val.json"
    maskrecords.export(resized, tmp_path / "export", format="coco")

    def results(given, **options):
        maskrecords.predict(model, given, tmp_path / "found", format="coco", **options)
        return tmp_path / "found/results.json"

    whole = maskrecords.evaluate(model, painted.out).metrics["mask_ap"]
    assert mask_ap(source, results(source)) == pytest.approx(whole)
    assert mask_ap(source, results(painted.out, split="eval")) == pytest.approx(whole)
    assert 0.1 < mask_ap(source, results(resized, split="eval")) < whole
    stored = results(resized, split="eval", coordinates="stored")
    assert mask_ap(tmp_path / "export/annotations/instances_eval.json", stored) == pytest.approx(
        maskrecords.evaluate(model, resized).metrics["mask_ap"]
    )


@slow
def test_a_data_set_takes_the_flags_of_a_choice(painted, painter, cli, tmp_path):
    (tmp_path / "keys.txt").write_text("p00\np01\np03\n")
    flags = "--split", "eval", "--keys", tmp_path / "keys.txt", "--map", "blue=sky", "--keep", "sky"

    for task in ("segment", "instances"):
        out = tmp_path / task
        outcome = cli("predict", painter(task), painted.out, "--out", out, *flags, "--json")
        assert (list(outcome.json["files"]), outcome.json["classes"]) == (
            ["p01", "p03"],
            ["background", "sky"],
        )
        scores = [
            cli("evaluate", one, painted.out, *flags, "--json") for one in (out, painter(task))
        ]
        assert scores[0].json["metrics"] == pytest.approx(scores[1].json["metrics"])
    np.testing.assert_array_equal(
        Image.open(tmp_path / "segment/p01.png"), painted.truths["p01"][1] == 2
    )

    for inputs in ([painted.photos, *flags], [painted.photos, "--fold", 0], [painted.out] * 2):
        outcome = cli("predict", painter("segment"), *inputs, "--out", tmp_path / "no")
        assert (outcome.status, "expected a data set" in outcome.err) == (2, True)


@slow
def test_resized_records_give_the_sources_size_unless_their_images_are_copied(
    painted, resized, painter, tmp_path
):
    model, chosen = painter("segment"), {"keys": ["p00"]}
    maskrecords.predict(model, resized, tmp_path / "png", probabilities=True, **chosen)
    result = maskrecords.predict(model, resized, tmp_path / "me", format="labelme", **chosen)

    image = next(maskrecords.read_samples(resized, **chosen)).image[:17]
    ids = nearest(np.argmax(paints.segment(np.float32(image)), -1), (40, 56))
    np.testing.assert_array_equal(Image.open(tmp_path / "png/p00.png"), ids)
    np.testing.assert_array_equal(
        tifffile.imread(tmp_path / "png/p00.probabilities.tif").argmax(0), ids
    )
    np.testing.assert_array_equal(Image.open(tmp_path / "me/p00.png"), image)
    assert json.loads((tmp_path / "me/p00.json").read_text())["imageHeight"] == 17
    assert "holds resized images" in result.notes[0]
    with pytest.raises(maskrecords.UsageError, match="give `predict` the source"):
        maskrecords.predict(model, resized, tmp_path, format="yolo", coordinates="original")


@slow
def test_a_piped_run_says_which_slice_it_has_reached(painter, cli, tmp_path, monkeypatch):
    volume = np.random.default_rng(0).integers(0, 256, (6, 8, 8), np.uint8)
    tifffile.imwrite(tmp_path / "scan.tif", volume, imagej=True, metadata={"axes": "ZYX"})
    monkeypatch.setattr(console, "_LINE_SECONDS", 1e-3)

    flags = "--out", tmp_path / "out", "--format", "yolo"
    outcome = cli("predict", painter("segment"), tmp_path / "scan.tif", *flags)

    assert "Predicting: 0 of 1 after" in outcome.err
    assert "now at slice" in outcome.err
    np.testing.assert_array_equal(Image.open(tmp_path / "out/images/scan@z0005.png"), volume[5])


def test_progress_is_logged_during_one_long_step(monkeypatch, caplog):
    monkeypatch.setattr(console, "_LINE_SECONDS", 0.05)
    with caplog.at_level(logging.INFO, "maskrecords"), console.progress("Waiting", 1, ticks=True):
        for _ in range(3000):
            if caplog.messages:
                break
            time.sleep(0.01)
    assert caplog.messages[0].startswith("Waiting: 0 of 1 after")
