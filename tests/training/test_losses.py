import numpy as np
import pytest
import tensorflow as tf
from scipy.special import log_softmax

from maskrecords import ops
from maskrecords.training.tasks import losses


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def gradient(loss, logits, batch):
    logits = tf.constant(logits, tf.float32)
    with tf.GradientTape() as tape:
        tape.watch(logits)
        value = loss(logits, {name: tf.constant(each) for name, each in batch.items()})
    return float(value), tape.gradient(value, logits).numpy()


def maps(rng):
    return {
        "semantic": rng.integers(0, 3, (2, 6, 7), np.int32),
        "boundary": rng.integers(0, 2, (2, 6, 7), np.uint8),
        "weights": rng.integers(0, 2, (2, 6, 7)).astype(np.float32),
    }


def test_the_segment_loss_equals_numpy_on_the_pixels_that_have_weight(rng):
    batch, logits = maps(rng), rng.normal(size=(2, 6, 7, 4))
    kept = batch["weights"] > 0
    logs, truth = log_softmax(logits[kept], axis=1), np.eye(4)[batch["semantic"][kept]]
    dice = 2 * (np.exp(logs) * truth).sum(0) / (np.exp(logs).sum(0) + truth.sum(0) + 1)

    value, _ = gradient(losses.segment, logits, batch)

    assert value == pytest.approx(-(logs * truth).sum(1).mean() + 1 - dice[1:3].mean(), rel=1e-5)


@pytest.mark.parametrize(("loss", "channels"), [(losses.segment, 3), (losses.instances, 4)])
def test_pixels_of_weight_0_teach_nothing(rng, loss, channels):
    batch, logits = maps(rng), rng.normal(size=(2, 6, 7, channels))

    _, slopes = gradient(loss, logits, batch)
    value, none = gradient(loss, logits, {**batch, "weights": 0 * batch["weights"]})

    np.testing.assert_array_equal(slopes.any(axis=-1), batch["weights"] > 0)
    assert (value, none.any()) == (0, False)


def test_regions_are_background_to_the_instances_loss(rng):
    batch, logits = maps(rng), rng.normal(size=(2, 6, 7, 4))
    numbered = {"instance_map": batch["semantic"], "num_instances": np.int32([1, 1])}

    found, _ = gradient(losses.instances, logits, batch | numbered)

    assert (
        found == gradient(losses.instances, logits, batch | {"semantic": batch["semantic"] % 2})[0]
    )


def test_cells_of_weight_0_teach_the_detector_nothing(rng):
    boxes, weights = [[[0.3, 0.3, 0.6, 0.45]]], np.ones((1, 16, 16), np.float32)
    weights[:, :, 8:] = 0
    grid = ops.encode_grid(boxes, [[2]], size=4, anchors=[[0.2, 0.2]], num_classes=2).numpy()

    _, slopes = gradient(
        losses.detect, rng.normal(size=grid.shape), {"grid": grid, "weights": weights}
    )

    assert slopes[:, :, :2, :, 4].all()
    assert not slopes[:, :, 2:].any()


def test_images_with_no_label_teach_the_classifier_nothing(rng):
    logits = rng.normal(size=(3, 4))

    value, slopes = gradient(losses.classify, logits, {"label": np.int32([2, -1, 0])})

    assert value == pytest.approx(-log_softmax(logits, axis=1)[[0, 2], [2, 0]].mean())
    assert slopes.any(axis=1).tolist() == [True, False, True]
