import logging

import numpy as np
import pytest
import tensorflow as tf

import maskrecords
from maskrecords import UsageError, input_fn
from tests.support.batches import EVERYTHING, WITHOUT_BOXES, assert_matches, samples_in
from tests.support.dense import ANCHORS, build_dense, random_dense, targets_of


@pytest.mark.parametrize("targets", [WITHOUT_BOXES, EVERYTHING["targets"]], ids=["all", "objects"])
def test_every_target_at_original_sizes(mixed, targets):
    options = {**EVERYTHING, "targets": targets}
    found = list(samples_in(input_fn(mixed.out, batching="bucket", batch_size=4, **options)))
    assert sorted(sample["key"] for sample in found) == list(mixed.samples)
    for sample in found:
        assert_matches(sample, mixed.samples[sample["key"]])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mode", "size"),
    [("fit", (21, 26)), ("stretch", (7, 50)), ("crop", (19, 12)), ("short-side", (9, 9))],
)
def test_every_target_when_resized(mixed, mode, size):
    batching = "bucket" if mode == "short-side" else "fixed"
    batches = input_fn(mixed.out, size=size, resize=mode, batching=batching, **EVERYTHING)
    found = list(samples_in(batches))
    assert len(found) == len(mixed.samples)
    for sample in found:
        assert_matches(sample, mixed.samples[sample["key"]].resized(size, mode), levels=1)


@pytest.mark.slow
def test_tiles_cover_each_image(mixed):
    batches = input_fn(mixed.out, size=16, resize="tile", overlap=4, **EVERYTHING)
    covered = {key: ~sample.content for key, sample in mixed.samples.items()}
    for tile in samples_in(batches):
        key, _, corner = tile["key"].partition("@")
        top, left = map(int, corner.split("_"))
        whole = mixed.samples[key]
        assert_matches(tile, whole.placed(whole.content.shape, (top, left), (16, 16)))
        covered[key][top : top + 16, left : left + 16] = True
    assert all(pixels.all() for pixels in covered.values())


@pytest.mark.slow
def test_padding_that_was_stored_has_weight_zero_after_another_resize(mixed, tmp_path):
    out = build_dense(tmp_path, mixed.samples, size=24)
    for sample in samples_in(input_fn(out, size=(30, 17), **EVERYTHING)):
        expected = mixed.samples[sample["key"]].resized((24, 24), "fit").resized((30, 17), "fit")
        length = maskrecords.open_dataset(out).manifest.max_instances
        assert_matches(sample, expected, levels=1, length=length)


def test_raw_batches_come_in_key_order_with_static_shapes_in_training(clips):
    found = list(samples_in(input_fn(clips.out, batch_size=8, sparse_grid=True, **EVERYTHING)))
    assert [sample["key"] for sample in found] == sorted(clips.samples)
    for sample in found:
        assert_matches(sample, clips.samples[sample["key"]], length=3)
    spec = input_fn(clips.out, training=True, sparse_grid=True, **EVERYTHING).element_spec
    assert [name for name, each in spec.items() if not each.shape.is_fully_defined()] == []


def test_a_low_max_instances_keeps_the_first_and_says_how_many_it_cuts(mixed, caplog):
    options = {**EVERYTHING, "targets": ("stack", "sparse", "instance_map", "grid", "key")}
    with caplog.at_level(logging.WARNING):
        batches = input_fn(mixed.out, batching="bucket", max_instances=2, **options)
    cut = sum(len(sample.objects) > 2 for sample in mixed.samples.values())
    assert f"cuts {cut} of {len(mixed.samples)} samples" in caplog.text
    for sample in samples_in(batches):
        assert_matches(sample, mixed.samples[sample["key"]], length=2)


def test_class_weights(mixed):
    weights = maskrecords.open_dataset(mixed.out).manifest.statistics.class_weights
    options = {"targets": ("weights", "key"), "normalize": "none", "class_weights": True}
    for sample in samples_in(input_fn(mixed.out, batching="bucket", **options)):
        assert_matches(sample, mixed.samples[sample["key"]], class_weights=weights)


def test_supervised_batches_have_weights_only_where_any_is_zero(clips):
    image, target = next(iter(input_fn(clips.out, as_supervised=True, targets="boxes")))
    assert (image.shape, target.shape) == ((16, 20, 20, 3), (16, 3, 4))
    assert len(input_fn(clips.out, as_supervised=True, size=10).element_spec) == 2
    _, _, weights = next(iter(input_fn(clips.out, as_supervised=True, size=(10, 15))))
    np.testing.assert_array_equal(weights, np.broadcast_to(np.arange(15) < 10, (16, 10, 15)))


def test_several_supervised_targets_have_weights_of_their_own(mixed):
    options = {"targets": ("union", "label"), "batch_size": 99, "size": 8}
    _, targets, weights = next(iter(input_fn(mixed.out, as_supervised=True, **options)))
    expected = [
        targets_of(sample.resized((8, 8), "fit"), 6, with_boxes=False)
        for sample in mixed.samples.values()
    ]
    np.testing.assert_array_equal(targets["union"], [each["union"] for each in expected])
    np.testing.assert_array_equal(weights["union"], [each["weights"] for each in expected])
    np.testing.assert_array_equal(targets["label"], [max(each["label"], 0) for each in expected])
    np.testing.assert_array_equal(weights["label"], [each["label"] >= 0 for each in expected])


def test_sparse_targets_survive_further_steps(clips):
    options = {**EVERYTHING, "targets": ("sparse", "grid", "key"), "sparse_grid": True}
    batches = input_fn(clips.out, **options).unbatch().shuffle(9, seed=0).batch(5).prefetch(1)
    assert isinstance(batches.element_spec["grid"], tf.SparseTensorSpec)
    found = list(samples_in(batches))
    assert len(found) == len(clips.samples)
    for sample in found:
        assert_matches(sample, clips.samples[sample["key"]], length=3)


@pytest.mark.slow
def test_boxes_without_masks_serve_box_targets_only(tmp_path):
    rng = np.random.default_rng(2)
    samples = {f"s{n}": random_dense(rng, (9, 12), 3, ("box",)) for n in range(5)}
    out = build_dense(tmp_path, samples)
    options = {**EVERYTHING, "targets": ("boxes", "grid", "weights", "key")}
    for sample in samples_in(input_fn(out, **options)):
        assert_matches(sample, samples[sample["key"]], length=3)
    with pytest.raises(UsageError, match="only a box in 5 samples, such as 's0'"):
        input_fn(out, targets="mini_masks")
    with pytest.raises(UsageError, match="expected whole-image labels"):
        input_fn(out, targets="label")


@pytest.mark.slow
def test_a_data_set_with_no_instance_at_all(tmp_path):
    rng = np.random.default_rng(3)
    samples = {f"s{n}": random_dense(rng, (5, 4), 0, label="day") for n in range(3)}
    out = build_dense(tmp_path, samples)
    options = {**EVERYTHING, "augment": "crop=3,foreground,turn"}
    batch = next(samples_in(input_fn(out, **options)))
    assert batch["grid"].shape == (4, 5, len(ANCHORS), 5)
    assert [name for name in sorted(batch) if np.any(batch[name] != 0)] == [
        "image",
        "key",
        "weights",
    ]
    with pytest.raises(UsageError, match="expected train boxes to fit anchors to"):
        input_fn(out, targets="grid")


@pytest.mark.slow
def test_fitted_anchors_find_the_planted_shapes_and_decode_the_grid(tmp_path):
    samples = {f"s{n}": random_dense(np.random.default_rng(n), (40, 20), 0) for n in range(9)}
    sides = [(2, 2), (4, 16), (30, 10)]
    for n, sample in enumerate(samples.values()):
        mask = np.zeros((40, 20), bool)
        mask[n : n + sides[n % 3][0], 1 : 1 + sides[n % 3][1]] = True
        sample.objects.append(("ant", "object", mask))
    out = build_dense(tmp_path, samples)
    anchors = maskrecords.fit_anchors(out, 3, size=40)
    np.testing.assert_allclose(anchors, np.divide(sides, 40), atol=1e-6)
    batch = next(iter(input_fn(out, size=40, targets=("grid", "boxes"))))
    decoded = maskrecords.ops.decode_grid(batch["grid"], anchors)
    np.testing.assert_allclose(decoded.boxes[decoded.scores > 0], batch["boxes"][:, 0], atol=1e-6)
