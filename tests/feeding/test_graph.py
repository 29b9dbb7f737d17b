import logging
import shutil

import keras
import numpy as np
import pytest
import tensorflow as tf

import maskrecords
from maskrecords import input_fn, ops
from tests.support.batches import samples_in
from tests.support.dense import build_dense, random_dense


def standardized(image, samples):
    pixels = np.concatenate([sample.image.reshape(-1, 3) for sample in samples.values()])
    return (image - pixels.mean(axis=0)) / pixels.std(axis=0)


@pytest.mark.parametrize("size", [24, 96], ids=["plain", "xla"])
def test_images_are_padded_with_zeros_and_then_standardized(clips, size):
    for sample in samples_in(input_fn(clips.out, targets="key", augment=f"crop={size}")):
        padded = clips.samples[sample["key"]].padded((size, size)).image
        assert sample["image"].dtype == np.float32
        np.testing.assert_allclose(sample["image"], standardized(padded, clips.samples), atol=1e-5)


def on_top(inputs):
    import tensorflow_transform as tft

    # XLA has no strings, so this also shows that scaling does without it where it must.
    red = tf.strings.to_number(tf.strings.as_string(inputs["pixel"][:, :1], precision=6))
    return {
        "pixel": 2 * red,
        "relative_width": tft.scale_by_min_max(tf.cast(inputs["width"], tf.float32)),
        "label_index": tft.compute_and_apply_vocabulary(inputs["label"]),
    }


@pytest.mark.slow
def test_a_preprocessing_fn_replaces_pixels_and_adds_targets(tmp_path):
    rng = np.random.default_rng(0)
    labels = ["night", "day", "night"]
    samples = {f"s{n}": random_dense(rng, (6, 4 + n), 1, label=labels[n]) for n in range(3)}
    out = build_dense(tmp_path, samples, preprocessing_fn=on_top)
    batches = input_fn(out, targets=("relative_width", "label_index"), augment="crop=64")
    stream = iter(batches)
    tf.train.Checkpoint(stream=stream).save(tmp_path / "checkpoint")
    batch = next(stream)
    np.testing.assert_allclose(batch["relative_width"], [0, 0.5, 1])
    np.testing.assert_array_equal(batch["label_index"], [0, 1, 0])
    images = np.array([sample.padded((64, 64)).image for sample in samples.values()])
    np.testing.assert_allclose(
        batch["image"], 2 * standardized(images, samples)[..., :1], atol=1e-4
    )


def less_the_images_own_mean(inputs):
    return {"pixel": inputs["pixel"] - inputs["mean"]}


@pytest.mark.slow
def test_a_scaling_that_serving_could_not_repeat_is_refused(tmp_path):
    samples = {"s": random_dense(np.random.default_rng(0), (4, 4), 1)}
    out = build_dense(tmp_path, samples, preprocessing_fn=less_the_images_own_mean)
    with pytest.raises(maskrecords.UsageError, match="found one that uses other inputs"):
        input_fn(out)
    assert input_fn(out, normalize="none").cardinality() == 1


@pytest.mark.slow
def test_another_graph_decides_the_scaling_and_the_ids(clips, tmp_path, caplog):
    other = {"s": random_dense(np.random.default_rng(0), (30, 30), 1, label="night")}
    other["s"].objects[0] = ("cat", *other["s"].objects[0][1:])
    folder = maskrecords.open_dataset(build_dense(tmp_path, other)).transform_folder()
    with caplog.at_level(logging.WARNING):
        batches = input_fn(clips.out, targets=("key", "boxes", "label"), transform=folder)
    assert "knows none of the classes ['ant', 'bee']" in caplog.text
    for sample in samples_in(batches):
        source = clips.samples[sample["key"]]
        np.testing.assert_allclose(sample["image"], standardized(source.image, other), atol=1e-5)
        cats = sum(name == "cat" for name, _, _ in source.objects)
        assert sample["classes"].tolist() == [1] * cats + [0] * (3 - cats)
        assert sample["label"] == (0 if source.label == "night" else -1)


def test_the_layer_scales_inside_a_model_that_outlives_the_data_set(clips, tmp_path):
    out = shutil.copytree(clips.out, tmp_path / "out")
    images = np.array([sample.image for sample in clips.samples.values()])
    expected = standardized(images, clips.samples)
    model = keras.Sequential([keras.Input((None, None, 3), dtype="uint8"), ops.Standardize(out)])
    np.testing.assert_allclose(tf.function(model, jit_compile=True)(images), expected, atol=1e-5)
    model.save(tmp_path / "model.keras")
    shutil.rmtree(out)
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    loaded.export(tmp_path / "exported", verbose=False)
    served = tf.saved_model.load(tmp_path / "exported")
    np.testing.assert_allclose(served.serve(images), expected, atol=1e-5)
