import re

import numpy as np
import pytest
import scipy.ndimage

import maskrecords
from maskrecords.evaluation.blessing import BlessingOptions, judge
from tests.support.networks import brightness, export_formula
from tests.support.sources import save_image

pytestmark = pytest.mark.slow

ONE_CLASS = {"cell": "thing", "dust": "thing"}
TILES = {"size": 16, "resize": "tile", "overlap": 4}


@pytest.fixture(scope="module")
def model(built, tmp_path_factory):
    return export_formula(built.out, tmp_path_factory.mktemp("model"), brightness(3), size=24)


def score(built, function, **options):
    options = {"classes": ONE_CLASS, "normalize": "none", **options}
    return maskrecords.evaluate(function, built.out, "all", **options)


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (lambda images: images[..., 0] > 127, {}),
        (lambda images: images[..., :1] / 255, {}),
        (lambda images: (images[..., 0] > 127) * 1.0000001, {}),
        (lambda images: np.where(images[..., 0] > 127, 26, 7), {"values": "7=background,26=dust"}),
        (
            lambda images: (images[..., :1] - 127.5) * [1, -1, 1],
            {"values": ["cell", "background", "dust"]},
        ),
        (lambda images: images[..., 0] - 127.5, TILES),
        (lambda images: (images[..., :1] - 127.5) * [-1, 1], {}),
        (lambda images: (images[..., :1] > 127).astype(int), TILES),
    ],
)
def test_a_function_may_give_ids_probabilities_or_logits(built, function, options):
    result = score(built, function, **options)
    assert (result.task, result.samples, result.metrics["iou"]) == ("segment", 20, 1)


def test_a_function_is_resized_and_scaled_as_an_exported_model_is(built, model):
    statistics = maskrecords.open_dataset(built.out).manifest.statistics
    shapes = set()

    def network(images):
        shapes.add(images.shape[1:])
        return brightness(3)(images * statistics.deviation + statistics.mean)

    result = maskrecords.evaluate(network, built.out, "all", size=24, against=model)

    assert shapes == {(24, 24, 3)}
    assert 0.5 < result.metrics["iou"] < 1
    assert result.metrics == pytest.approx(result.against.other.metrics, abs=1e-3)


def numbered(images):
    return np.stack([scipy.ndimage.label(image[..., 0] > 127)[0] for image in images])


def as_dicts(images, field):
    found = []
    for numbers in numbered(images):
        masks = numbers == np.arange(1, numbers.max() + 1)[:, None, None]
        spans = scipy.ndimage.find_objects(numbers)
        boxes = [(y.start, x.start, y.stop, x.stop) for y, x in spans]
        shapes = {"masks": masks, "boxes": np.reshape(boxes, (-1, 4)) / np.tile(numbers.shape, 2)}
        shapes["masks"] = np.where(masks, 0.3, -4)
        found.append({field: shapes[field], "classes": ["object"] * len(masks)})
    return found


def as_torchvision(images):
    sides = np.tile(images.shape[1:3], 2)
    boxes = [(one["boxes"] * sides)[:, [1, 0, 3, 2]] for one in as_dicts(images, "boxes")]
    return [{"boxes": each, "labels": np.ones(len(each), int)} for each in boxes]


def test_a_functions_objects_are_joined_from_tiles(tmp_path):
    ids = np.kron(np.arange(1, 36).reshape(5, 7), np.pad(np.ones((4, 4), int), (0, 5)))
    save_image(tmp_path / "src/images/a.png", ids > 0)
    save_image(tmp_path / "src/masks/a.png", ids.astype(np.uint8))
    out = tmp_path / "out"
    maskrecords.build(tmp_path / "src", out, workers=0, mask_values="instances")

    for function, task in (
        (numbered, "instances"),
        (lambda images: as_dicts(images, "masks"), None),
        (lambda images: as_dicts(images, "boxes"), None),
        (as_torchvision, None),
    ):
        for shape in ({}, {"size": 20, "resize": "tile", "overlap": 8}, {"size": (90, 126)}):
            result = maskrecords.evaluate(
                function, out, "all", task=task, normalize="none", **shape
            )
            assert result.confusion == {"object": {"object": 35}}
            assert result.metrics[result.main_metric] == 1


def test_a_function_may_classify(lesson):
    result = maskrecords.evaluate(
        lambda images: images.mean(axis=(1, 2))[:, [2, 0]], lesson("classify")
    )
    assert (result.task, result.metrics["accuracy"], result.constant_score) == ("classify", 1, 0.5)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda images: np.moveaxis(images, 3, 1), "Transpose"),
        (lambda images: images * 1.0, "floats with 3 on it"),
        (lambda images: images[..., 0], 'give task="instances"'),
        (lambda images: {"out": images}, "found dict"),
        (lambda images: images[..., 0] * np.nan, "NaN"),
        (lambda images: [{"boxes": [[0, 0, 9, 9]]}], "Divide them"),
        (lambda images: [{"boxes": [[0, 0, 1, 1]], "labels": [1]}], "found fractions"),
    ],
)
def test_other_outputs_are_refused(built, function, message):
    with pytest.raises(maskrecords.UsageError, match=message):
        score(built, function)


def test_samples_that_were_trained_on_are_counted_in_another_build_too(built, model, tmp_path):
    trained = {sample.key for sample in maskrecords.read_samples(built.out, "train")}
    maskrecords.build(built.src, tmp_path / "out", workers=0, size=32, splits="val=1")

    result = maskrecords.evaluate(model, tmp_path / "out")

    assert set(result.table.query("trained_on")["key"]) == trained
    assert f"trained on {len(trained)} of the 20 samples" in result.notes[-1]
    assert result.scored_at == "the stored size, 32x32 by --resize fit"
    assert maskrecords.evaluate(model, built.out).trained_on == 0


def test_the_gate_sees_wrong_classes_where_no_pixel_is_background(tmp_path):
    rng = np.random.default_rng(0)
    for number in range(12):
        is_sky = np.arange(16)[:, None] + np.zeros(16) < rng.integers(3, 13)
        save_image(tmp_path / f"src/{number}/images/image.png", is_sky)
        save_image(tmp_path / f"src/{number}/masks/sky/0.png", is_sky)
        save_image(tmp_path / f"src/{number}/masks/road/0.png", ~is_sky)
    out = tmp_path / "out"
    maskrecords.build(tmp_path / "src", out, workers=0, splits="train=0.5,eval=0.5")
    good, ruined = (
        str(
            export_formula(
                out, tmp_path / str(sign), lambda x, s=sign: (x - 127.5) * np.float32([0, -s, s])
            )
        )
        for sign in (1, -1)
    )

    first, second = (judge(model, None, str(out), BlessingOptions()) for model in (good, ruined))

    assert (first.blessed, first.metric) == (True, "mean_iou")
    assert (second.blessed, second.candidate.metrics["iou"]) == (False, 1)
    assert "no better than" in second.reasons[0]
    lenient = BlessingOptions(allow_constant=True)
    (reason,) = judge(ruined, good, str(out), lenient, str(tmp_path / "page"), "nightly").reasons
    assert "for the last pushed model" in reason
    text = re.sub("<[^>]*>", "", (tmp_path / "page/index.html").read_text())
    for line in (f"A The new model: {ruined}", f"B The last pushed model: {good}", reason):
        assert line in text
    assert "Scores on nightly" in text
