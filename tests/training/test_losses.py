import numpy as np
import pytest
import tensorflow as tf
from scipy.ndimage import binary_dilation
from scipy.special import expit, log_softmax, softmax

from maskrecords import ops
from maskrecords.training import assembly
from maskrecords.training.options import TrainOptions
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
    semantic = rng.integers(0, 3, (2, 6, 7), np.int32)
    return {
        "semantic": semantic,
        "instance_map": np.sign(semantic),
        "boundary": rng.integers(0, 2, (2, 6, 7), np.uint8),
        "weights": rng.integers(0, 2, (2, 6, 7)).astype(np.float32),
    }


def named(task, name):
    return assembly.make_loss(TrainOptions(task=task, loss=name))


@pytest.mark.parametrize(
    ("name", "shares"),
    [(None, (1, 1)), ("cross-entropy+dice", (1, 1)), ("cross-entropy", (1, 0)), ("dice", (0, 1))],
)
def test_the_losses_of_masks_equal_numpy_on_the_pixels_that_have_weight(rng, name, shares):
    batch, logits = maps(rng), rng.normal(size=(2, 6, 7, 4))
    kept = batch["weights"] > 0
    logs, truth = log_softmax(logits[kept], axis=1), np.eye(4)[batch["semantic"][kept]]
    dice = 2 * (np.exp(logs) * truth).sum(0) / (np.exp(logs).sum(0) + truth.sum(0) + 1)
    of_classes = np.dot(shares, [-(logs * truth).sum(1).mean(), 1 - dice[1:3].mean()])
    core_logits = rng.normal(size=(2, 6, 7, 1))
    chances = expit(core_logits[kept][:, 0])
    cores = ((batch["semantic"] > 0) & (batch["boundary"] == 0))[kept]
    entropy = -np.log(np.where(cores, chances, 1 - chances)).mean()
    dice = 2 * chances[cores].sum() / (chances.sum() + cores.sum() + 1)

    segment, _ = gradient(named("segment", name), logits, batch)
    instances, _ = gradient(named("instances", name), np.append(logits, core_logits, -1), batch)

    assert segment == pytest.approx(of_classes, rel=1e-5)
    assert instances == pytest.approx(of_classes + np.dot(shares, [entropy, 1 - dice]), rel=1e-5)


@pytest.mark.parametrize(("loss", "channels"), [(losses.segment, 3), (losses.instances, 4)])
def test_pixels_of_weight_0_teach_nothing(rng, loss, channels):
    batch, logits = maps(rng), rng.normal(size=(2, 6, 7, channels))

    _, slopes = gradient(loss, logits, batch)
    value, none = gradient(loss, logits, {**batch, "weights": 0 * batch["weights"]})

    np.testing.assert_array_equal(slopes.any(axis=-1), batch["weights"] > 0)
    assert (value, none.any()) == (0, False)


def test_the_gaps_between_close_objects_weigh_more_for_the_cores(rng):
    numbers = np.zeros((1, 12, 20), np.int32)
    numbers[0, :6, :5], numbers[0, 1:7, 5:10], numbers[0, 8:, 8:12], numbers[0, :4, 16:] = (
        3,
        1,
        2,
        4,
    )
    cores = (numbers > 0) & (rng.random(numbers.shape) < 0.5)
    batch = {"semantic": np.sign(numbers), "instance_map": numbers, "boundary": np.uint8(~cores)}
    batch["weights"] = np.ones(numbers.shape, np.float32)
    near = sum(binary_dilation(numbers == each, np.ones((1, 5, 5))) for each in range(1, 5))
    weights = np.where((near > 1) & ~cores, 15, 1)

    _, slopes = gradient(named("instances", "cross-entropy"), np.zeros((1, 12, 20, 3)), batch)

    np.testing.assert_allclose(slopes[..., -1], (0.5 - cores) * weights / weights.sum(), rtol=1e-5)


def test_regions_are_background_to_the_instances_loss(rng):
    batch, logits = maps(rng), rng.normal(size=(2, 6, 7, 4))
    numbered = {"instance_map": batch["semantic"], "num_instances": np.int32([1, 1])}

    found, _ = gradient(losses.instances, logits, batch | numbered)

    without = dict.fromkeys(("semantic", "instance_map"), batch["semantic"] % 2)
    assert found == gradient(losses.instances, logits, batch | without)[0]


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


KNOWN = np.uint8([[1, 1, 0], [1, 1, 1]])


def assert_equals_oracle(loss, oracle, logits, batch):
    """Compares the values, and the gradient with central differences in float64."""
    value, slopes = gradient(loss, logits, batch)
    steps = 1e-5 * np.eye(logits.size).reshape(-1, *logits.shape)
    expected = [(oracle(logits + step) - oracle(logits - step)) / 2e-5 for step in steps]
    assert value == pytest.approx(oracle(logits), rel=1e-5)
    np.testing.assert_allclose(slopes.ravel(), expected, atol=1e-5)


def test_the_marginal_segment_loss_and_its_gradient_equal_numpy(rng):
    batch = maps(rng) | {"known_classes": KNOWN}
    batch["semantic"][0] %= 2
    kept, truth = batch["weights"] > 0, np.eye(3)[batch["semantic"]]

    def oracle(logits):
        chances, is_background = softmax(logits, axis=-1), batch["semantic"][0] == 0
        chances[0, is_background] = chances[0, is_background] @ np.eye(3)[[0, 1, 0]]
        found, true = chances[kept], truth[kept]
        dice = 2 * (found * true).sum(0) / (found.sum(0) + true.sum(0) + 1)
        return -np.log((found * true).sum(1)).mean() + 1 - dice[1:].mean()

    assert_equals_oracle(losses.segment, oracle, rng.normal(size=(2, 6, 7, 3)), batch)


def test_the_marginal_objectness_loss_and_its_gradient_equal_numpy(rng):
    grid = np.zeros((2, 3, 3, 1, 7), np.float32)
    batch = {"grid": grid, "weights": np.ones((2, 6, 6), np.float32), "known_classes": KNOWN}

    def oracle(logits):
        of_known = (softmax(logits[..., 5:], axis=-1) * KNOWN[:, None, None, None, 1:]).sum(-1)
        wrong = expit(logits[..., 4]) * of_known
        return -(wrong**2 * np.log(1 - wrong)).sum()

    assert_equals_oracle(losses.detect, oracle, rng.normal(size=grid.shape), batch)


@pytest.mark.parametrize("task", ["segment", "instances", "detect"])
def test_only_where_a_class_is_unknown_is_finding_it_on_the_background_free(rng, task):
    semantic = np.zeros((2, 16, 16), np.int32)
    semantic[:, :4, :4] = 1
    boxes = [[[0, 0, 0.25, 0.25]]] * 2
    grid = ops.encode_grid(boxes, [[1]] * 2, size=4, anchors=[[0.2, 0.2]], num_classes=2).numpy()
    batch = {"semantic": semantic, "boundary": 0 * semantic, "grid": grid}
    batch |= {"instance_map": semantic, "weights": np.ones(semantic.shape, np.float32)}
    nothing, found = {
        "segment": ([30, 0, 0], [0, 0, 30]),
        "instances": ([30, 0, 0, -30], [0, 0, 30, 30]),
        "detect": ([0, 0, 0, 0, -30, 0, 0], [0, 0, 0, 0, 10, 0, 30]),
    }[task]
    logits = rng.normal(size=grid.shape if task == "detect" else (2, 16, 16, len(found)))
    logits[:, -1] = nothing

    def loss(sample=(), **known):
        changed = logits.copy()
        changed[list(sample), -1] = found
        return gradient(getattr(losses, task), changed, batch | known)[0]

    assert loss([0], known_classes=KNOWN) == pytest.approx(loss(known_classes=KNOWN), abs=1e-4)
    assert loss([1], known_classes=KNOWN) > loss(known_classes=KNOWN) + 0.5
    assert loss([0], known_classes=KNOWN | 1) == pytest.approx(loss([0]), rel=1e-5)
