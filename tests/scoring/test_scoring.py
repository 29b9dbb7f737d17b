from types import SimpleNamespace

import numpy as np
import pytest

from maskrecords.samples import runs
from maskrecords.samples.geometry import Geometry
from maskrecords.samples.sample import Instance, Sample
from maskrecords.scoring import overlaps
from maskrecords.scoring.metrics import METRICS, of_one_class
from maskrecords.scoring.prediction import Prediction
from maskrecords.scoring.rules import Rules
from maskrecords.scoring.scorers import SCORERS
from tests.support.oracles import sklearn
from tests.support.sources import random_mask

NAMES = ["background", "a", "b", "c"]
SHAPE = (37, 45)


def sample_of(instances=(), key="key", **fields):
    image = np.zeros((*SHAPE, 1), np.uint8)
    return Sample(key, image, Geometry.identity(SHAPE), tuple(instances), **fields)


def instance_of(name, mask, **kind):
    return Instance(name, runs.from_mask(mask), SHAPE, **kind)


def box(top, left, bottom, right):
    mask = np.zeros(SHAPE, bool)
    mask[top:bottom, left:right] = True
    return mask


def objects(*found):
    instances = [instance_of(name, mask) for name, mask, _ in found]
    return Prediction.of_masks(SHAPE, instances, [score for *_, score in found])


def class_map(ids):
    return Prediction.of_answer({"size": np.array(SHAPE), "class_map": ids}, NAMES)


def scorer_of(task, cases, benchmark="coco", parts=(), **rules):
    manifest = SimpleNamespace(class_names=NAMES, layout="any", parts=parts)
    scorer = SCORERS[task](Rules(manifest, benchmark, **rules))
    return scorer, [scorer.add(sample, prediction) for sample, prediction in cases]


def scores_of(*arguments, **rules):
    return scorer_of(*arguments, **rules)[0].scores()


def assert_confusion(scorer, true, found, names):
    nested = scorer.confusion.nested()
    ours = [[nested.get(row, {}).get(column, 0) for column in names] for row in names]
    np.testing.assert_array_equal(ours, sklearn.confusion_matrix(true, found))


@pytest.mark.parametrize("benchmark", ["coco", "cityscapes"])
@pytest.mark.parametrize("seed", range(3))
def test_the_metrics_of_pixels_equal_scikit_learns(seed, benchmark):
    rng = np.random.default_rng(seed)
    cases, pixels = [], []
    for _ in range(20):
        ignore, truth, instances = random_mask(rng, SHAPE), np.zeros(SHAPE, int), []
        is_scored = ~ignore
        for id in rng.integers(1, 4, rng.integers(6)):
            mask, is_crowd = random_mask(rng, SHAPE), rng.random() < 0.2
            instances.append(instance_of(NAMES[id], mask, is_crowd=is_crowd))
            truth[mask] = id
            is_scored &= ~(mask & is_crowd & (benchmark == "coco"))
        guess = np.where(rng.random(SHAPE) < 0.7, truth, rng.integers(0, 4, SHAPE))
        cases.append((sample_of(instances, ignore=runs.from_mask(ignore)), class_map(guess)))
        pixels.append(np.stack([truth[is_scored], guess[is_scored]]))
    true, found = np.hstack(pixels)
    oracles = {
        "iou": sklearn.jaccard_score,
        "dice": sklearn.f1_score,
        "precision": sklearn.precision_score,
        "recall": sklearn.recall_score,
    }

    scorer, scored = scorer_of("segment", cases, benchmark)

    overall, per_class = scorer.scores()
    assert overall == pytest.approx(
        {name: oracle(true > 0, found > 0) for name, oracle in oracles.items()}
        | {f"mean_{n}": oracles[n](true, found, average="macro") for n in ("iou", "dice")}
        | {"pixel_accuracy": sklearn.accuracy_score(true, found)}
    )
    for name, oracle in oracles.items():
        expected = oracle(true, found, average=None)
        assert [per_class[each][name] for each in NAMES] == pytest.approx(expected)
    assert_confusion(scorer, true, found, NAMES)
    for one, pair in zip(scored, pixels, strict=True):
        expected = sklearn.jaccard_score(*pair, labels=[1, 2, 3], average="macro")
        assert one.figures["score"] == pytest.approx(expected)
    constants = [sklearn.jaccard_score(true, 0 * true + id, average="macro") for id in range(4)]
    assert (scorer.judged_by(), scorer.constant_score()) == (
        "mean_iou",
        pytest.approx(max(constants)),
    )


def test_without_a_background_pixel_wrong_classes_show_in_the_metric_that_judges():
    left = box(0, 0, 37, 20)
    sample = sample_of([instance_of("a", left), instance_of("b", ~left)])

    wrong, _ = scorer_of("segment", [(sample, class_map(1 + left))])
    nearly, _ = scorer_of("segment", [(sample, class_map((2 - left) * ~box(0, 0, 1, 1)))])

    assert (wrong.scores().overall["iou"], wrong.scores().overall[wrong.judged_by()]) == (1, 0)
    assert nearly.scores().overall["mean_iou"] == pytest.approx(1 - 0.5 / left.sum())


@pytest.mark.parametrize("seed", range(3))
def test_the_metrics_of_labels_equal_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    true = rng.choice(NAMES, 200, p=[0.7, 0.1, 0.1, 0.1])
    found = np.where(rng.random(200) < 0.6, true, rng.choice(NAMES, 200))
    pairs = zip(true.tolist(), found.tolist(), strict=True)

    scorer, _ = scorer_of(
        "classify", [(sample_of(label=one), Prediction(SHAPE, label=guess)) for one, guess in pairs]
    )

    overall, per_class = scorer.scores()
    assert overall == pytest.approx(
        {
            "accuracy": sklearn.accuracy_score(true, found),
            "balanced_accuracy": sklearn.balanced_accuracy_score(true, found),
            "mean_f1": sklearn.f1_score(true, found, average="macro"),
        }
    )
    expected = sklearn.precision_recall_fscore_support(true, found, labels=NAMES)
    for metric, values in zip(("precision", "recall", "f1"), expected, strict=False):
        assert [per_class[name][metric] for name in NAMES] == pytest.approx(values)
    assert_confusion(scorer, true, found, sorted(NAMES))
    assert scorer.constant_score() == 1 / 4


def test_intersections_of_runs_equal_those_of_dense_masks():
    rng = np.random.default_rng(0)
    for _ in range(50):
        first, second = (rng.random((rng.integers(5), *SHAPE)) < rng.random() ** 3 for _ in "ab")
        found = overlaps.intersections(
            [*map(runs.from_mask, first)], [*map(runs.from_mask, second)]
        )
        np.testing.assert_array_equal(found, np.einsum("pyx,tyx->pt", 1 * first, 1 * second))


@pytest.mark.parametrize(("task", "metric"), [("instances", "mask_ap"), ("detect", "box_map")])
def test_a_prediction_on_ignored_pixels_is_no_miss_and_a_region_is_no_object(task, metric):
    real, unknown = box(0, 0, 9, 9), box(20, 20, 30, 30)
    instances = [instance_of("a", real), instance_of("b", box(0, 30, 9, 40), is_region=True)]
    prediction = objects(("a", real, 0.5), ("a", unknown, 0.9))

    ignored = scores_of(task, [(sample_of(instances, ignore=runs.from_mask(unknown)), prediction)])
    labelled = scores_of(task, [(sample_of(instances), prediction)])

    assert list(ignored.per_class) == ["a"]
    assert set(ignored.overall.values()) == {1}
    assert (labelled.overall[metric], labelled.overall["precision"]) == (0.5, 0.5)


@pytest.mark.parametrize("task", ["instances", "detect"])
def test_each_object_has_an_outcome(task):
    places = [box(0, left, 9, left + 8) for left in range(0, 45, 9)]
    sample = sample_of([instance_of("a", mask) for mask in places[:4]])
    prediction = objects(
        ("a", places[0], 0.9), ("b", places[1], 0.9), ("a", places[2], 0.2), ("a", places[4], 0.7)
    )

    scorer, (scored,) = scorer_of(task, [(sample, prediction)])

    assert scored.true == ["found", "wrong class", "missed", "missed"]
    assert scored.predicted == ["found", "wrong class", "not scored", "extra"]
    expected = {"a": {"a": 1, "b": 1, "background": 2}, "background": {"a": 1}}
    assert scorer.confusion.nested() == expected
    assert scored.figures["score"] == scorer.scores().overall["f1"] == 2 / 7


def test_a_difficult_object_excuses_only_a_match_under_vocs_rules():
    easy, difficult = box(0, 0, 9, 9), box(10, 10, 35, 40)
    sample = sample_of([instance_of("a", easy), instance_of("a", difficult, is_crowd=True)])
    found = [("a", difficult, 0.9), ("a", difficult, 0.8), ("a", box(12, 12, 16, 16), 0.7)]
    cases = [(sample, objects(*found, ("a", easy, 0.6)))]

    voc, coco = (scores_of("detect", cases, rules).overall for rules in ("voc", "coco"))

    assert (voc["voc_map"], voc["box_map50"], coco["box_map50"]) == (0.5, 0.5, 1)


def test_voc_gives_no_second_best_match_and_takes_the_whole_area():
    first, second, apart = box(0, 0, 10, 20), box(0, 4, 10, 24), box(20, 0, 30, 9)
    sample = sample_of([instance_of("a", mask) for mask in (first, second, apart)])
    prediction = objects(("a", first, 0.9), ("a", box(0, 1, 10, 21), 0.8), ("a", apart, 0.7))

    scores = scores_of("detect", [(sample, prediction)], "voc").overall

    assert (scores["voc_map"], scores["box_map50"]) == (pytest.approx((1 + 2 / 3) / 3), 1)


@pytest.mark.parametrize("task", ["segment", "instances", "detect"])
def test_predicting_a_class_that_a_sample_does_not_label_is_no_error(task):
    left, right = box(0, 0, 9, 9), box(20, 20, 30, 30)
    prediction = objects(("a", left, 0.5), ("b", right, 0.9))
    partly = sample_of([instance_of("a", left)], key="part/key")
    fully = sample_of([instance_of("a", left), instance_of("b", right)])
    cases, parts = (
        [(partly, prediction), (fully, prediction)],
        [SimpleNamespace(prefix="part/", classes="a")],
    )

    excused = scores_of(task, cases, parts=parts, known_classes=True)

    assert set(excused.overall.values()) == {1}
    assert scores_of(task, cases, parts=parts).per_class["b"]["precision"] == 0.5


@pytest.mark.parametrize("task", METRICS)
def test_the_metrics_that_can_be_named_are_those_that_are_scored(task):
    mask = box(0, 0, 9, 9)
    prediction = Prediction(SHAPE, label="a") if task == "classify" else objects(("a", mask, 1))

    overall, per_class = scores_of(
        task, [(sample_of([instance_of("a", mask)], label="a"), prediction)], "voc"
    )

    assert sorted(overall) == sorted(METRICS[task])
    assert {of_one_class(name) for name in overall} <= per_class["a"].keys()


def test_the_pixels_of_objects_count_under_those_of_another_class():
    rng, cases, pixels = np.random.default_rng(0), [], []
    for _ in range(10):
        true, found = (np.array([random_mask(rng, SHAPE) for _ in "aab"]) for _ in range(2))
        ignore = random_mask(rng, SHAPE)
        sample = sample_of(map(instance_of, "aab", true), ignore=runs.from_mask(ignore))
        cases.append((sample, objects(*zip("aab", found, [1, 1, 1], strict=True))))
        pixels.append(np.array([true, found])[..., ~ignore])
    pixels = np.concatenate(pixels, axis=2)

    overall, per_class = scores_of("instances", cases)

    for scores, rows in ((overall, [0, 1, 2]), (per_class["a"], [0, 1]), (per_class["b"], [2])):
        pair = pixels[:, rows].any(axis=1)
        expected = sklearn.jaccard_score(*pair), sklearn.f1_score(*pair)
        assert (scores["iou"], scores["dice"]) == pytest.approx(expected)
