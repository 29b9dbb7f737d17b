import numpy as np
import pytest
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from maskrecords.samples import runs
from maskrecords.samples.geometry import Geometry
from maskrecords.samples.sample import Instance, Sample
from maskrecords.training.tasks import scoring
from tests.support.sources import random_mask

NAMES = ["background", "a", "b", "c"]
SHAPE = (37, 45)


def sample_of(instances=(), **fields):
    image = np.zeros((*SHAPE, 1), np.uint8)
    return Sample("key", image, Geometry.identity(SHAPE), tuple(instances), **fields)


def instance_of(name, mask, **kind):
    return Instance(name, runs.from_mask(mask), SHAPE, **kind)


def box(top, left, bottom, right):
    mask = np.zeros(SHAPE, bool)
    mask[top:bottom, left:right] = True
    return mask


def answer_of(masks, classes, scores):
    numbers = np.zeros(SHAPE, np.int32)
    for number, mask in enumerate(masks, 1):
        numbers[mask] = number
    kept, numbers = np.unique(np.append(numbers, 0), return_inverse=True)
    numbers = numbers[:-1].reshape(SHAPE)
    boxes = [instance_of("", numbers == n).box for n in range(1, len(kept))]
    return {
        "instance_map": numbers,
        "boxes": np.reshape(boxes, (-1, 4)) * 0.999,
        "classes": np.array(classes, int)[kept[1:] - 1],
        "scores": np.array(scores, float)[kept[1:] - 1],
    }


def random_case(rng):
    """Overlapping objects and crowds, with predictions that are near, wrong or spurious."""
    true = [(rng.integers(1, 4), random_mask(rng, SHAPE)) for _ in range(rng.integers(6))]
    found = [(rng.integers(1, 4), random_mask(rng, SHAPE)) for _ in range(rng.integers(3))]
    found += [(id, np.roll(mask, rng.integers(3), 1)) for id, mask in true if rng.random() < 0.8]
    instances = [instance_of(NAMES[id], mask, is_crowd=rng.random() < 0.2) for id, mask in true]
    scores = rng.random(len(found)).round(1)
    return sample_of(instances), answer_of([m for _, m in found], [i for i, _ in found], scores)


def coco_precision(cases, kind):
    """Returns pycocotools' `[thresholds, recalls, classes]`."""

    def shapes(mask, corners):
        top, left, bottom, right = np.multiply(corners, SHAPE * 2)
        rle = coco_masks.encode(np.asfortranarray(mask, np.uint8))
        return {"segmentation": rle, "bbox": [left, top, right - left, bottom - top], "area": 1}

    true, found = [], []
    for image, (sample, answer) in enumerate(cases):
        for each in sample.instances:
            fields = {"category_id": NAMES.index(each.label), "iscrowd": int(each.is_crowd)}
            true.append({"image_id": image, **fields, **shapes(each.to_mask(), each.box)})
        for index, corners in enumerate(answer["boxes"]):
            fields = {"category_id": answer["classes"][index], "score": answer["scores"][index]}
            mask = answer["instance_map"] == index + 1
            found.append({"image_id": image, **fields, **shapes(mask, corners)})
    sets = COCO(), COCO()
    for coco, annotations in zip(sets, (true, found), strict=True):
        coco.dataset = {
            "images": [{"id": n, "height": SHAPE[0], "width": SHAPE[1]} for n in range(len(cases))],
            "categories": [{"id": id} for id in (1, 2, 3)],
            "annotations": [{"id": id, **each} for id, each in enumerate(annotations, 1)],
        }
        coco.createIndex()
    evaluation = COCOeval(*sets, kind)
    evaluation.evaluate()
    evaluation.accumulate()
    return evaluation.eval["precision"][..., 0, -1]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("score", "kind", "metric"),
    [(scoring.instances, "segm", "mask_ap"), (scoring.detect, "bbox", "box_map")],
)
def test_average_precision_equals_pycocotools(score, kind, metric, seed):
    rng = np.random.default_rng(seed)
    cases = [random_case(rng) for _ in range(25)]
    expected = coco_precision(cases, kind)

    overall, per_class = score(cases, NAMES)

    assert 0.05 < expected.mean() < 0.95
    assert overall == pytest.approx({metric: expected.mean(), f"{metric}50": expected[0].mean()})
    assert [per_class[name][metric] for name in "abc"] == pytest.approx(expected.mean(axis=(0, 1)))


@pytest.mark.parametrize("score", [scoring.instances, scoring.detect])
def test_a_prediction_on_ignored_pixels_is_no_miss_and_a_region_is_no_object(score):
    real, unknown = box(0, 0, 9, 9), box(20, 20, 30, 30)
    instances = [instance_of("a", real), instance_of("b", box(0, 30, 9, 40), is_region=True)]
    answer = answer_of([real, unknown], [1, 1], [0.5, 0.9])

    ignored = score([(sample_of(instances, ignore=runs.from_mask(unknown)), answer)], NAMES)
    labelled = score([(sample_of(instances), answer)], NAMES)

    assert list(ignored.per_class) == ["a"]
    assert set(ignored.overall.values()) == {1}
    assert set(labelled.overall.values()) == {0.5}


def test_iou_equals_dense_numpy_without_ignored_pixels_and_crowds():
    rng = np.random.default_rng(0)
    cases, true, found = [], [], []
    for _ in range(20):
        instances, ignore = random_case(rng)[0].instances, random_mask(rng, SHAPE)
        truth, is_scored = np.zeros(SHAPE, int), ~ignore
        for instance in instances:
            truth[instance.to_mask()] = NAMES.index(instance.label)
            is_scored &= ~(instance.to_mask() & instance.is_crowd)
        guess = np.where(rng.random(SHAPE) < 0.7, truth, rng.integers(0, 4, SHAPE))
        cases.append((sample_of(instances, ignore=runs.from_mask(ignore)), {"class_map": guess}))
        true += truth[is_scored].tolist()
        found += guess[is_scored].tolist()
    true, found = np.array(true), np.array(found)
    ious = [
        ((true == n) & (found == n)).sum() / ((true == n) | (found == n)).sum() for n in range(4)
    ]

    overall, per_class = scoring.segment(cases, [*NAMES, "absent"])

    foreground = ((true > 0) & (found > 0)).sum() / ((true > 0) | (found > 0)).sum()
    assert overall == pytest.approx({"iou": foreground, "mean_iou": np.mean(ious)})
    assert per_class == {
        name: {"iou": pytest.approx(v)} for name, v in zip(NAMES, ious, strict=True)
    }


def test_accuracy_leaves_out_images_with_no_label():
    pairs = [("a", 0), ("a", 0), ("a", 1), ("b", 1), (None, 0)]
    cases = [(sample_of(label=label), {"label": np.array(guess)}) for label, guess in pairs]

    overall, per_class = scoring.classify(cases, ["a", "b", "c"])

    assert overall == pytest.approx({"accuracy": 3 / 4, "balanced_accuracy": 5 / 6})
    assert per_class == {"a": {"accuracy": 2 / 3}, "b": {"accuracy": 1}}


@pytest.mark.parametrize("score", [scoring.segment, scoring.instances, scoring.detect])
def test_predicting_a_class_that_a_sample_does_not_label_is_no_error(score):
    left, right = box(0, 0, 9, 9), box(20, 20, 30, 30)
    answer = answer_of([left, right], [1, 2], [0.5, 0.9]) | {"class_map": left + 2 * right}
    partly = sample_of([instance_of("a", left)])
    fully = sample_of([instance_of("a", left), instance_of("b", right)])
    cases = [(partly, answer), (fully, answer)]

    excused = score(cases, NAMES, lambda sample: [2] if sample is partly else [])

    assert set(excused.overall.values()) == {1}
    assert set(score(cases, NAMES).per_class["b"].values()) == {0.5}
