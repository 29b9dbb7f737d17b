import json

import numpy as np
import pytest

import maskrecords
from tests.support.detections import CATEGORIES, coco_scores, shapes_of, write_coco
from tests.support.sources import save_image

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def coco(tmp_path_factory):
    folder = tmp_path_factory.mktemp("coco")
    annotations, results = write_coco(folder / "src", seed=0)
    maskrecords.build(folder / "src", folder / "out", workers=0)
    return folder / "out", annotations, results


@pytest.fixture
def score(coco, tmp_path):
    def run(results, out=coco[0], **options):
        (path := tmp_path / "results.json").write_text(json.dumps(results))
        return maskrecords.evaluate(path, out, **options)

    return run


def without(field, results):
    return [{name: value for name, value in one.items() if name != field} for one in results]


@pytest.mark.parametrize("seed", range(1, 4))
def test_the_scores_equal_those_of_pycocotools(seed, score, tmp_path):
    annotations, results = write_coco(tmp_path / "src", seed)
    maskrecords.build(tmp_path / "src", tmp_path / "out", workers=0)
    for task, kind, metric in (("instances", "segm", "mask_ap"), ("detect", "bbox", "box_map")):
        for most in (100, 1):
            oracle = coco_scores(annotations, results, kind, most)
            expected = oracle.eval["precision"][..., 0, 0]

            found = score(results, tmp_path / "out", task=task, max_detections=most)

            assert 0.02 < expected.mean() < 0.95
            assert [found.metrics[metric + ending] for ending in ("", "50", "75")] == pytest.approx(
                [expected.mean(), expected[0].mean(), expected[5].mean()]
            )
            by_class = [found.per_class[name][metric] for name in CATEGORIES.values()]
            assert by_class == pytest.approx(expected.mean(axis=(0, 1)))
            hits = counted = objects = 0
            for image in filter(None, oracle.evalImgs):
                counts = (np.array(image["dtScores"]) >= 0.5) & ~image["dtIgnore"][0].astype(bool)
                hits += (counts & (image["dtMatches"][0] > 0)).sum()
                counted, objects = counted + counts.sum(), objects + (image["gtIgnore"] == 0).sum()
            assert found.metrics["precision"] == pytest.approx(hits / counted)
            assert found.metrics["recall"] == pytest.approx(hits / objects)


def test_the_task_follows_from_what_the_results_hold(coco, score):
    results = coco[2]
    assert score(without("bbox", results)).metrics == score(results, task="instances").metrics
    assert score(without("segmentation", results)).metrics == score(results, task="detect").metrics
    assert score([]).metrics["mask_ap"] == 0
    with pytest.raises(maskrecords.UsageError, match="those of the task detect"):
        score(without("segmentation", results), task="instances")


def test_images_and_classes_may_be_given_by_name(coco, score):
    _, annotations, results = coco
    document = json.loads(annotations.read_text())
    stems = {image["id"]: image["file_name"][:-4] for image in document["images"]}
    by_number = score([{**one, "image_id": int(stems[one["image_id"]])} for one in results])
    assert "taken as the images' names" in by_number.notes[0]
    by_stem = [{**one, "image_id": stems[one["image_id"]]} for one in results]
    renumbered = {
        "images": [{**image, "id": -image["id"]} for image in document["images"]],
        "categories": [{"id": id + 1, "name": name} for id, name in CATEGORIES.items()],
        "annotations": [
            {**one, "image_id": -one["image_id"], "category_id": one["category_id"] + 1}
            for one in results
        ],
    }
    assert score(by_stem).metrics == score(renumbered).metrics == score(results).metrics
    assert by_number.metrics == score(results).metrics


@pytest.mark.parametrize(
    "shape", [{"size": 96}, {"size": 24, "resize": "tile", "overlap": 4}], ids=["fit", "tiles"]
)
def test_results_at_the_original_size_are_moved_as_the_labels_were(coco, score, tmp_path, shape):
    _, annotations, _ = coco
    maskrecords.build(annotations.parents[1], tmp_path / "out", workers=0, **shape)
    labels = json.loads(annotations.read_text())["annotations"]
    perfect = [{**one, "score": 1} for one in labels if not one["iscrowd"]]

    result = score(perfect, tmp_path / "out")

    assert result.metrics["mask_ap"] == 1
    assert f"{shape['size']}x{shape['size']}" in result.scored_at
    if "resize" not in shape:
        boxes = without("segmentation", perfect)
        with pytest.raises(maskrecords.UsageError, match="Give --coordinates"):
            score(boxes, tmp_path / "out")
        assert score(boxes, tmp_path / "out", coordinates="original").metrics["box_map50"] == 1


def test_chosen_classes_hold_for_the_results_too(coco, score):
    everything, some = score(coco[2]), score(coco[2], classes={"bee": "insect"})
    assert some.metrics["mask_ap"] == everything.per_class["bee"]["mask_ap"]
    assert set(some.confusion) == {"background", "insect"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"image_id": 55}, "expected the ids or names of the samples"),
        ({"category_id": 44}, "found 44. Give one of these"),
        ({"score": float("nan")}, "detection 1: a score or a box"),
        ({"bbox": [5, 5, -1, 2]}, "not x, y, width and height"),
        ({"bbox": [0.1, 0.1, 0.5, 0.5]}, "only fractions"),
        (shapes_of(np.ones((9, 9), bool)), r"expected \(height, width\) \(37, 45\)"),
    ],
)
def test_results_that_do_not_fit_are_refused(score, change, message):
    entry = {"image_id": 100, "category_id": 2, "score": 1, "bbox": [1, 1, 5, 5]}
    with pytest.raises(maskrecords.MaskRecordsError, match=message):
        score([entry | change])


def test_what_is_left_out_is_said(coco, score):
    stray = {**coco[2][0], "image_id": 55}
    notes = " ".join(score([*coco[2], stray], max_detections=1).notes)
    assert "the objects of 1 image are left out" in notes
    assert "only the best 1 count" in notes


def test_an_unknown_name_and_boxes_of_two_corners_are_pointed_out(coco, score):
    def as_corners(box):
        return [*box[:2], box[0] + box[2], box[1] + box[3]]

    results = without("segmentation", coco[2])
    corners = score([{**one, "bbox": as_corners(one["bbox"])} for one in results])
    named = score([{**one, "category_name": "Ant"} for one in results])

    assert "may give two corners" in corners.notes[0]
    assert "predicts 'Ant', which the data set does not have" in named.notes[-1]
    assert "two corners" not in " ".join(named.notes)


def test_ids_that_may_mean_other_images_are_not_taken_in_silence(score, tmp_path):
    results, out = {}, tmp_path / "out"
    for split, names in (("train", "56"), ("valid", "21")):
        images = [{"id": id, "file_name": f"{name}.png"} for id, name in enumerate(names, 1)]
        results[split] = [
            {"id": id, "image_id": id, "category_id": 1, "bbox": [3 * id * int(name) % 20, 2, 5, 5]}
            for id, name in enumerate(names, 1)
        ]
        for name in names:
            save_image(tmp_path / "src" / split / f"{name}.png", np.zeros((30, 30), np.uint8))
        document = {"images": images, "annotations": results[split]}
        document["categories"] = [{"id": 1, "name": "a"}]
        (tmp_path / "src" / split / "_annotations.coco.json").write_text(json.dumps(document))
    maskrecords.build(tmp_path / "src", out, workers=0)

    with pytest.raises(maskrecords.UsageError, match="Give --image-ids source"):
        score(results["valid"], out)
    result = score(results["valid"], out, image_ids="source")

    assert result.metrics["box_map"] == 1
    assert "others have them too, such as 5." in result.notes[0]

    for split, names in (("train", "56"), ("valid", "21")):
        named = [
            {**one, "file_name": f"{n}.png"} for one, n in zip(results[split], names, strict=True)
        ]
        (tmp_path / f"{split}.json").write_text(json.dumps(named))
    files = [tmp_path / "valid.json", tmp_path / "train.json"]
    both, one = (maskrecords.find_suspects(each, out) for each in (files, files[0]))
    assert (both.table["suspicion"].tolist(), both.unjudged, one.unjudged) == ([0] * 4, 0, 2)
