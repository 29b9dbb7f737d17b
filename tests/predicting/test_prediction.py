import shutil

import numpy as np
import pytest
import tifffile
from PIL import Image, PngImagePlugin

import maskrecords
from maskrecords.predicting import prediction_files
from maskrecords.serving.description import read_description
from tests.support.networks import brightness, export_formula
from tests.support.sources import save_image

pytestmark = pytest.mark.slow

CLASSES = ("background", *(f"class {n}" for n in range(1, 301)))


@pytest.fixture(scope="module")
def model(built, tmp_path_factory):
    """Gives class 300 to bright pixels, through tiles."""
    folder, formula = tmp_path_factory.mktemp("model"), brightness(len(CLASSES), 300)
    return export_formula(built.out, folder, formula, classes=CLASSES, size=16, resize="tile")


def blocks(seed=0):
    return np.kron(np.random.default_rng(seed).integers(0, 2, (3, 5)), np.ones((8, 8))) > 0


def assert_predicts(path, mask):
    np.testing.assert_array_equal(Image.open(path), mask * 300)


def test_predict_takes_what_build_takes_and_keeps_ids_above_255(model, cli, tmp_path):
    mask, turned = blocks(), Image.Exif()
    turned[0x0112] = 6
    save_image(tmp_path / "in/turned.JPG", np.rot90(mask), exif=turned, quality=95)
    save_image(tmp_path / "in/more/größe [1].bmp", mask)
    tifffile.imwrite(tmp_path / "in/deep.tif", mask * np.uint16(65535))
    Image.fromarray(mask).convert("P").save(tmp_path / "in/palette.gif")
    (tmp_path / "in/notes.txt").write_text("not an image")

    for _ in range(2):
        outcome = cli("predict", model, tmp_path / "in", "--out", tmp_path / "in/out", "--json")

    assert (outcome.status, len(outcome.json["files"])) == (0, 4)
    assert "deep.tif: scaled from 16 bits to the model's 8" in outcome.err
    for name in ("turned", "more/größe [1]", "deep", "palette"):
        assert_predicts(tmp_path / f"in/out/{name}.png", mask)


def test_images_with_one_stem_each_get_a_prediction(model, cli, tmp_path):
    names = {
        "a/image.png": "a/image.png",
        "b/image.png": "b/image.png",
        "a/photo.bmp": "photo.bmp.png",
        "a/photo.png": "photo.png.png",
        "a/alone.png": "alone.png",
    }
    paths = [save_image(tmp_path / name, blocks(seed)) for seed, name in enumerate(names)]

    outcome = cli("predict", model, *paths, paths[0], "--out", tmp_path / "out")

    assert outcome.status == 0
    assert "4 of 5 images share a stem" in outcome.err
    for seed, name in enumerate(names.values()):
        assert_predicts(tmp_path / "out" / name, blocks(seed))


def test_a_bad_image_is_named_and_the_others_are_predicted(model, cli, tmp_path):
    good, bad = save_image(tmp_path / "good.png", blocks()), tmp_path / "bad.png"
    bad.write_bytes(good.read_bytes()[:60])

    outcome = cli("predict", model, bad, good, "--out", tmp_path / "out", "--json")

    assert outcome.status == 1
    assert [each["path"] for each in outcome.json["rejections"]] == [str(bad)]
    assert_predicts(tmp_path / "out/good.png", blocks())


def test_only_untouched_predictions_are_replaced(model, cli, tmp_path):
    first, second = (save_image(tmp_path / f"{n}/x.png", blocks(n)) for n in (1, 2))
    target = tmp_path / "out/x.png"
    maskrecords.predict(model, first, target.parent)

    assert (
        "other images of the same stem" in cli("predict", model, second, "--out", target.parent).err
    )
    assert_predicts(target, blocks(2))

    with Image.open(target) as picture:
        notes, corrected = PngImagePlugin.PngInfo(), np.asarray(picture)[::-1]
        for name, text in picture.info.items():
            notes.add_text(name, text)
    save_image(target, corrected, pnginfo=notes)
    for foreign, message in ((target, "maskrecords did not write"), (first, "the image itself")):
        before = foreign.read_bytes()
        outcome = cli("predict", model, first, "--out", foreign.parent)
        assert (outcome.status, foreign.read_bytes()) == (2, before)
        assert message in outcome.err


def test_a_json_file_is_ours_until_it_is_changed(model, tmp_path):
    description = read_description(model).model_copy(update={"task": "detect"})
    answer = {"size": [9, 9], "boxes": [[0, 0, 0.3, 1]], "classes": [7], "scores": [0.5]}
    data = prediction_files.encode(
        "é.png", {k: np.array(v) for k, v in answer.items()}, description
    )
    path = tmp_path / "x.json"

    path.write_bytes(data[".json"])
    assert prediction_files.predicted_image(str(path)) == "é.png"
    for other in (data[".json"].replace(b"class 7", b"class 8"), b"[1]", b"\xff", b""):
        path.write_bytes(other)
        with pytest.raises(maskrecords.UsageError, match="did not write"):
            prediction_files.predicted_image(str(path))


def test_mistakes_are_plain_messages(model, built, cli, tmp_path):
    image = save_image(tmp_path / "x.png", blocks())
    half, cut = (shutil.copytree(model, tmp_path / name) for name in ("half", "cut"))
    (half / "saved_model.pb").unlink()
    (cut / "saved_model.pb").write_bytes((model / "saved_model.pb").read_bytes()[:999])

    for folder, path, out, status, message in [
        (built.out, image, tmp_path / "out", 2, "expected a model"),
        (model, tmp_path / "no.png", tmp_path / "out", 2, "no.png: expected an image"),
        (model, image, image, 2, "found a file"),
        (half, image, tmp_path / "out", 1, "found no saved_model.pb"),
        (cut, image, tmp_path / "out", 1, "cannot load"),
    ]:
        outcome = cli("predict", folder, path, "--out", out)
        assert (outcome.status, message in outcome.err) == (status, True), outcome.err


@pytest.mark.slow
def test_folders_whose_names_look_like_globs(taught, lesson, tmp_path):
    model, trained = taught("segment")
    model = shutil.copytree(model, tmp_path / "model [1]\\a")
    out = shutil.copytree(lesson(), tmp_path / "out [1]\\a")
    assert maskrecords.evaluate(model, out).metrics == trained.metrics
    assert next(iter(maskrecords.input_fn(out, size=8)))["image"].shape[1:3] == (8, 8)
