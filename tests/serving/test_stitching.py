"""Answers equal those from whole maps, however the batches and the strips are cut."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import ndimage, special

from maskrecords.serving import batches, components, stitching
from tests.support import dense_answers
from tests.support.networks import answering, model_of

pytestmark = pytest.mark.slow

SIZE = (12, 10)
SHAPES = [(1, 1), (3, 47), (47, 3), SIZE, (53, 67)]


def cut_finely(monkeypatch):
    monkeypatch.setattr(batches, "BATCH_PIXELS", 4 * np.prod(SIZE))
    monkeypatch.setattr(stitching, "STRIP_PIXELS", 200)
    monkeypatch.setattr(components, "CHUNK_PIXELS", 101)


def blobs(shape, seed=0):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 2)
    return np.uint8(np.clip(128 + 500 * noise, 0, 255))


def names(kinds):
    return tuple(map(str, range(kinds)))


def formula_for(kinds):
    """Logits of the classes and the core. They depend on the place in the view, so seams show."""
    offsets = np.random.default_rng(0).normal(0, 0.3, (*SIZE, kinds + 1)).astype("f4")
    slopes = np.float32([-1, *[1] * kinds])
    offsets[..., -1] -= 0.8
    return lambda pixels: (pixels - 128) / 40 * slopes + offsets


def chances_of(logits):
    return special.softmax(logits[..., :-1], -1), special.expit(logits[..., -1])


def assert_instances(found, chances, cores):
    expected = dense_answers.instances(chances, cores)
    assert found["num_instances"] == len(expected["classes"])
    for name in ("instance_map", "classes"):
        assert_array_equal(found[name], expected[name], name)
    for name in ("boxes", "scores"):
        assert_allclose(found[name], expected[name], 1e-4, err_msg=name)


@pytest.mark.parametrize(("kinds", "overlap"), [(2, 0), (4, 3), (300, 4)])
def test_tiles_give_what_a_dense_stitch_gives(monkeypatch, kinds, overlap):
    cut_finely(monkeypatch)
    steps, formula = [{"size": SIZE, "resize": "tile", "overlap": overlap}], formula_for(kinds)
    segment = answering(model_of(steps, "segment", names(kinds)), lambda x: formula(x)[..., :-1])
    instances = answering(model_of(steps, "instances", names(kinds)), formula)

    for image in (*map(blobs, SHAPES), np.zeros((30, 30)), np.full((30, 30), 255)):
        logits = dense_answers.stitched(image, SIZE, overlap, formula)
        assert_array_equal(segment(image)["class_map"], logits[..., :-1].argmax(-1))
        assert_instances(instances(image), *chances_of(logits))


def test_an_enlarged_view_gives_what_pillow_interpolates(monkeypatch):
    cut_finely(monkeypatch)
    logits = formula_for(2)(np.float32(blobs(SIZE, 3)[..., None]))
    model = model_of([{"size": SIZE, "resize": "stretch"}], "instances")

    found = answering(model, lambda pixels: 0 * pixels + logits)(np.zeros((53, 67)))

    def enlarged(values):
        return np.asarray(Image.fromarray(values).resize((67, 53), Image.Resampling.BILINEAR))

    chances, cores = chances_of(logits)
    assert found["num_instances"] > 0
    assert_instances(
        found, np.dstack([*map(enlarged, chances.transpose(2, 0, 1))]), enlarged(cores)
    )


@pytest.mark.parametrize(
    "steps",
    [
        [{"size": SIZE, "resize": "fit"}],
        [{"size": SIZE, "resize": "crop"}],
        [{"size": 25, "resize": "tile", "overlap": 4}, {"size": SIZE, "resize": "crop"}],
        [{"size": 30, "resize": "crop"}, {"size": SIZE, "resize": "tile", "overlap": 3}],
    ],
    ids=lambda steps: "+".join(each["resize"] for each in steps),
)
def test_no_bit_depends_on_where_batches_and_strips_are_cut(monkeypatch, steps):
    model, images = model_of(steps, "instances", names(4)), [*map(blobs, SHAPES)]
    whole = [*map(answering(model, formula_for(4)), images)]
    cut_finely(monkeypatch)

    np.testing.assert_equal([*map(answering(model, formula_for(4)), images)], whole)


@pytest.mark.parametrize(("limit", "value"), [("BATCH_PIXELS", 3 * 120), ("BATCH_LOGITS", 3 * 240)])
def test_a_batch_is_as_large_as_the_limits_allow(monkeypatch, limit, value):
    monkeypatch.setattr(batches, limit, value)
    model = model_of([{"size": SIZE, "resize": "tile"}])

    def whether_three(pixels):
        return 0 * pixels + tf.one_hot(tf.cast(tf.shape(pixels)[0] == 3, tf.int32), 2)

    found = answering(model, whether_three)(np.zeros((12, 70)))["class_map"]

    assert_array_equal(found[0], np.arange(70) < 60)


def test_a_label_is_the_mean_over_all_batches(monkeypatch):
    cut_finely(monkeypatch)
    image, model = blobs((36, 30)), model_of([{"size": SIZE, "resize": "tile"}], "classify")

    found = answering(model, lambda pixels: tf.reduce_mean(pixels, (1, 2)) * [0, 0.01])(image)

    means = image.reshape(3, 12, 3, 10).mean((1, 3))
    assert_allclose(found["probabilities"][1], special.expit(means / 100).mean(), 1e-5)


def test_calls_at_the_same_time_share_no_map():
    answer = answering(model_of([{"size": SIZE, "resize": "tile"}], "instances"), formula_for(2))
    images = [blobs((53, 67), seed) for seed in range(12)]
    in_turn = [*map(answer, images)]

    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_equal([*pool.map(answer, images)], in_turn)
