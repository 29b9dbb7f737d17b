"""Each format, read by its own consumers and by a build."""

import json

import numpy as np
import pandas as pd
import pytest
import tifffile
import yaml
from hypothesis import given
from hypothesis.extra import numpy as arrays
from PIL import Image, ImageDraw
from pycocotools.coco import COCO
from scipy import ndimage, special

import maskrecords
from maskrecords.exporting import outlines
from maskrecords.formats.detection import survey_source
from maskrecords.samples import runs
from maskrecords.sources.accounting.unused import check_unused
from maskrecords.sources.options import SourceOptions
from tests.support import paints
from tests.support.folders import file_contents
from tests.support.sources import save_image

slow = pytest.mark.slow


def as_built(src, **options):
    """Returns the pixels, the label and the instances that a build reads for each key."""
    survey, found = survey_source(src, SourceOptions(**options)), {}
    check_unused(survey.root, survey.unused)
    assert not survey.rejections
    for entry in survey.entries:
        (picture,) = survey.loader.pictures(entry)
        labels = survey.loader.labels(entry, picture)
        assert entry.is_labelled
        assert not labels.warnings
        found[entry.key] = picture.pixels, entry.label, labels.instances
    return found


def default_files(model, images, out):
    maskrecords.predict(model, images, out)
    return {path.stem: json.loads(path.read_text()) for path in out.glob("*.json")}


@given(arrays.arrays(bool, arrays.array_shapes(min_dims=2, max_dims=2, max_side=9)).filter(np.any))
def test_pillow_fills_inner_polygons_back_exactly_unless_they_are_joined(mask):
    canvas = Image.new("L", mask.shape[::-1])
    for points in outlines.inner_polygons(runs.from_mask(mask)):
        assert np.linalg.matrix_rank(points - points[0]) == 2
        ImageDraw.Draw(canvas).polygon(points.ravel().tolist(), fill=1, outline=1)
    filled = np.asarray(canvas, bool)

    has_corner_contacts = ndimage.label(mask)[1] != ndimage.label(mask, np.ones((3, 3)))[1]
    if not has_corner_contacts and (ndimage.binary_fill_holes(mask) == mask).all():
        np.testing.assert_array_equal(filled, mask)


@slow
@pytest.mark.parametrize("format", ["coco", "rle-csv", "labelme", "yolo"])
@pytest.mark.parametrize("task", ["segment", "instances"])
def test_a_build_reads_the_predicted_masks_back(painted, painter, tmp_path, task, format):
    model, out = painter(task), tmp_path / "out"
    extras = {"overlay": True, "probabilities": True}
    maskrecords.predict(model, painted.src, out, format=format, copy_images=True, **extras)

    found, reports = as_built(out), default_files(model, painted.photos, tmp_path / "png")
    assert found.keys() == painted.truths.keys()
    for key, (pixels, _, instances) in found.items():
        image, ids = painted.truths[key]
        if task == "instances":
            numbers = np.asarray(Image.open(tmp_path / f"png/{key}.png"))
            expected = [(one["label"], numbers == one["id"]) for one in reports[key]["instances"]]
        elif format in ("labelme", "yolo"):
            expected = paints.areas_of(ids)
        else:
            expected = [(paints.CLASSES[id], ids == id) for id in np.unique(ids[ids > 0])]
        np.testing.assert_array_equal(pixels, image)
        assert [one.label for one in instances] == [name for name, _ in expected]
        for one, (_, mask) in zip(instances, expected, strict=True):
            np.testing.assert_array_equal(one.to_mask(), mask)


@slow
@pytest.mark.parametrize("format", ["coco", "labelme", "yolo"])
def test_a_build_reads_the_confident_boxes_back(painted, painter, tmp_path, format):
    model, out = painter("detect"), tmp_path / "out"
    result = maskrecords.predict(
        model, painted.photos, out, format=format, copy_images=True, min_confidence=0.3
    )

    reports, doubts = default_files(model, painted.photos, tmp_path / "png"), 0
    for key, (_, _, instances) in as_built(out).items():
        expected = [one for one in reports[key]["instances"] if one["score"] >= 0.3]
        doubts += len(reports[key]["instances"]) - len(expected)
        assert [one.label for one in instances] == [one["label"] for one in expected]
        assert [[*one.pixel_box] for one in instances] == [one["pixel_box"] for one in expected]
    assert 0 < doubts < sum(len(report["instances"]) for report in reports.values())
    assert f": {doubts} in all" in result.notes[-1]


@slow
def test_a_classifier_gives_flags_and_a_table_and_refuses_the_rest(painted, painter, cli, tmp_path):
    model, table = painter("classify"), tmp_path / "labels.csv"
    maskrecords.predict(
        model, painted.photos, tmp_path / "out", format="labelme", csv=table, overlay=True
    )

    reports = default_files(model, painted.photos, tmp_path / "png")
    labels = {key: report["label"] for key, report in reports.items()}
    assert {*labels.values()} == {"red", "blue"}
    assert {key: label for key, (_, label, _) in as_built(tmp_path / "out").items()} == labels
    for key, name, score in pd.read_csv(table).itertuples(index=False):
        assert (
            score
            == reports[key]["probabilities"][name]
            == max(reports[key]["probabilities"].values())
        )
    for flags in (["--format", "yolo"], ["--probabilities"], ["--rle-order", "rows"]):
        outcome = cli("predict", model, painted.photos, "--out", tmp_path / "no", *flags)
        assert (outcome.status, flags[0] in outcome.err) == (2, True)
    assert not (tmp_path / "no").exists()


@slow
@pytest.mark.parametrize("order", ["columns", "rows"])
def test_run_lengths_are_kaggles(painted, painter, tmp_path, order):
    image, ids = np.zeros((5, 4, 3), np.uint8), np.ones((5, 4), bool)
    ids[1, 2], image[..., 0], image[1, 2] = False, 255, 0
    paths = [save_image(tmp_path / "full.png", image), save_image(tmp_path / "=a.png", image * 0)]

    result = maskrecords.predict(
        painter("segment"), paths, tmp_path, format="rle-csv", rle_order=order
    )

    code = {"columns": "1 11 13 8", "rows": "1 6 8 13"}[order]
    expected = f"ImageId,EncodedPixels,Class\nfull,{code},red\n'=a,,\n"
    assert (tmp_path / "predictions.csv").read_text() == expected
    assert "formula: =a" in result.notes[-1]


@slow
def test_annotations_name_the_images_where_they_are(painted, painter, tmp_path):
    model = painter("segment")
    maskrecords.predict(model, painted.photos, tmp_path / "coco", format="coco")
    maskrecords.predict(model, painted.photos, tmp_path / "me", format="labelme", copy_images=False)

    coco = COCO(tmp_path / "coco/annotations.json")
    assert {one["name"]: one["id"] for one in coco.cats.values()} == paints.CATEGORIES
    for annotation in coco.anns.values():
        ids = painted.truths[coco.imgs[annotation["image_id"]]["key"]][1]
        class_id = paints.CLASSES.index(coco.cats[annotation["category_id"]]["name"])
        np.testing.assert_array_equal(coco.annToMask(annotation), ids == class_id)
    assert not [*tmp_path.rglob("*.png")]
    for found in (as_built(tmp_path / "coco", images=painted.photos), as_built(tmp_path / "me")):
        assert [np.array_equal(found[k][0], one[0]) for k, one in painted.truths.items()] == [
            1
        ] * 12


@slow
def test_probabilities_the_table_and_pictures_agree_with_the_pixels(painted, painter, tmp_path):
    table = tmp_path / "tables/objects.csv"
    extras = {"overlay": True, "probabilities": True, "csv": table, "palette": True}
    maskrecords.predict(painter("segment"), painted.photos, tmp_path, **extras)

    rows = pd.read_csv(table)
    for key, (image, ids) in painted.truths.items():
        chances = special.softmax(np.asarray(paints.segment(np.float32(image))), -1)
        with tifffile.TiffFile(tmp_path / f"{key}.probabilities.tif") as file:
            np.testing.assert_allclose(file.asarray(), chances.transpose(2, 0, 1), atol=1e-4)
            assert file.imagej_metadata["Labels"] == paints.CLASSES
        own = rows[rows["key"] == key].to_numpy()
        for row, (name, mask) in zip(own, paints.areas_of(ids), strict=True):
            (ys, xs), score = np.nonzero(mask), chances[mask, paints.CLASSES.index(name)].mean()
            box = xs.min(), ys.min(), xs.max() + 1, ys.max() + 1
            figures = mask.sum(), xs.mean() + 0.5, ys.mean() + 0.5, *box
            assert (row[2], row[3]) == (name, pytest.approx(score, abs=1e-4))
            np.testing.assert_allclose(row[4:].astype(float), figures, atol=0.006)

        with Image.open(tmp_path / f"{key}.png") as picture:
            np.testing.assert_array_equal(picture, ids, strict=True)
            np.testing.assert_array_equal(np.asarray(picture.convert("L")) > 100, ids > 0)
            assert len({*map(tuple, np.reshape(picture.getpalette(), (-1, 3)))}) == 256
        # No paint is green, but the colour of each class is in part.
        overlay = np.asarray(Image.open(tmp_path / f"{key}.overlay.jpg"))
        ys, xs = (
            ((np.arange(side) + 0.5) * 640 / max(ids.shape)).astype(int) for side in ids.shape
        )
        np.testing.assert_array_equal(overlay[ys][:, xs, 1] > 28, ids > 0)

    maskrecords.predict(painter("segment"), painted.photos / "p00.png", tmp_path)
    assert Image.open(tmp_path / "p00.png").mode == "L"


@slow
@pytest.mark.parametrize("task", ["instances", "detect"])
def test_the_table_has_the_objects_of_the_json_files(painted, painter, tmp_path, task):
    table, least = tmp_path / "objects.csv", {"instances": 0.9, "detect": 0.3}[task]
    maskrecords.predict(
        painter(task), painted.photos, tmp_path, csv=table, min_confidence=least, overlay=True
    )

    rows, reports = pd.read_csv(table), default_files(painter(task), painted.photos, tmp_path / "a")
    every = [(key, one) for key in sorted(reports) for one in reports[key]["instances"]]
    expected = [[k, o["id"], o["label"], o["score"]] for k, o in every if o["score"] >= least]
    assert rows[["key", "id", "class", "score"]].to_numpy().tolist() == expected
    assert 0 < len(expected) < len(every)
    boxes = [one["pixel_box"] for _, one in every if one["score"] >= least]
    np.testing.assert_allclose(rows[["top", "left", "bottom", "right"]], boxes, atol=0.51)


@slow
@pytest.mark.parametrize(
    ("format", "label_file", "image"),
    [("labelme", "x.json", "x.png"), ("yolo", "labels/x.txt", "images/x.png")],
)
def test_a_corrected_file_is_kept_with_its_image(
    painted, painter, cli, tmp_path, format, label_file, image
):
    src, out = tmp_path / "src", tmp_path / "out"
    arguments = "predict", painter("segment"), src, "--out", out, "--format", format, "--json"
    for name in "xy":
        save_image(src / f"{name}.png", painted.truths["p00"][0])
    cli(*arguments)
    (out / label_file).write_text((out / label_file).read_text() + "\n")
    before = file_contents(out)
    for name in "xy":
        save_image(src / f"{name}.png", painted.truths["p01"][0])

    outcome = cli(*arguments)

    changed = {name for name, data in file_contents(out).items() if data != before[name]}
    others = {name.replace("x.", "y.") for name in (label_file, image)}
    assert changed == {".maskrecords-predictions.json", *others}
    assert (outcome.status, outcome.json["kept"]) == (0, [str(out / label_file)])
    assert "Kept 1 file" in outcome.err

    (out / label_file).unlink()
    save_image(out / image, painted.truths["p02"][0])
    assert "found another picture" in cli(*arguments).json["rejections"][0]["reason"]
    assert not (out / label_file).exists()


@slow
@pytest.mark.parametrize(
    ("format", "name"),
    [("coco", "annotations.json"), ("rle-csv", "predictions.csv"), ("png", "objects.csv")],
)
def test_a_corrected_file_of_all_images_stops_the_run(
    painted, painter, cli, tmp_path, format, name
):
    flags = "--out", tmp_path, "--format", format, "--csv", tmp_path / "objects.csv"
    for image in ("p00.png", "p01.png"):
        assert cli("predict", painter("segment"), painted.photos / image, *flags).status == 0
    (tmp_path / name).write_text((tmp_path / name).read_text() + " ")
    before = file_contents(tmp_path)

    outcome = cli("predict", painter("segment"), painted.photos, *flags)

    assert (outcome.status, f"{name}: expected nothing there" in outcome.err) == (2, True)
    assert file_contents(tmp_path) == before


@slow
@pytest.mark.parametrize("format", ["labelme", "yolo"])
def test_a_second_batch_with_the_same_names_replaces_nothing(painted, painter, tmp_path, format):
    model, out = painter("segment"), tmp_path / "out"
    for day, key in (("one", "p00"), ("two", "p01"), ("moved", "p00")):
        save_image(tmp_path / day / "a.png", painted.truths[key][0])
    maskrecords.predict(model, tmp_path / "one", out, format=format, overlay=True)
    before = file_contents(out)

    other, same = (
        maskrecords.predict(model, tmp_path / d, out, format=format) for d in ("two", "moved")
    )

    assert f"found a copy of {tmp_path / 'one/a.png'}" in other.rejections[0]["reason"]
    assert (same.rejections, file_contents(out)) == ([], before)
    assert list(as_built(out)) == ["a"]


@slow
@pytest.mark.parametrize("listing", ["data.yaml", "mine.yml", "classes.txt"])
def test_labels_go_beside_the_images_that_have_none_in_the_folders_numbering(
    painted, painter, tmp_path, listing
):
    (image, ids), model = painted.truths["p00"], painter("segment")
    for name in ("done.png", "new.BMP"):
        save_image(tmp_path / "images" / name, image)
    (tmp_path / "labels").mkdir()
    (tmp_path / "labels/done.txt").write_text("0 0 0 1 0 1 1\n")
    with pytest.raises(maskrecords.UsageError, match="found none for labels/done"):
        maskrecords.predict(model, tmp_path, tmp_path, format="yolo")
    names = ["green", "blue", "red"]
    text = "\n".join(names) if listing == "classes.txt" else yaml.safe_dump({"names": names})
    (tmp_path / listing).write_text(text)
    before = file_contents(tmp_path)

    maskrecords.predict(model, tmp_path, tmp_path, format="yolo")

    after = file_contents(tmp_path)
    assert after.keys() - before.keys() == {"labels/new.txt", ".maskrecords-predictions.json"}
    assert before.items() <= after.items()
    assert [one.label for one in as_built(tmp_path)["new"][2]] == [
        n for n, _ in paints.areas_of(ids)
    ]
    (tmp_path / listing).write_text(text.replace("red", "pink"))
    with pytest.raises(maskrecords.UsageError, match="the model's classes"):
        maskrecords.predict(model, tmp_path, tmp_path, format="yolo")


@slow
def test_predicting_twice_into_the_images_folder_copies_nothing(painted, painter, tmp_path):
    save_image(tmp_path / "day/images/a.png", painted.truths["p00"][0])
    for _ in range(2):
        maskrecords.predict(painter("segment"), tmp_path, tmp_path, format="labelme")
    with pytest.raises(maskrecords.UsageError, match="Give another folder"):
        maskrecords.predict(painter("segment"), tmp_path, tmp_path, format="yolo")

    expected = {"day/images/a.png", "day/images/a.json", ".maskrecords-predictions.json"}
    assert file_contents(tmp_path).keys() == expected
