import numpy as np
import pytest
import tensorflow as tf

from maskrecords import input_fn
from maskrecords.feeding.resampling import Resampler
from tests.support.batches import EVERYTHING, assert_matches, samples_in
from tests.support.dense import bilinear, build_dense, cut, random_dense


@pytest.mark.parametrize(("channels", "size"), [(3, (16, 24)), (1, (13, 7))])
def test_windows_are_within_one_level_of_pillow(channels, size):
    rng = np.random.default_rng(0)
    scaled = rng.integers(1, 40, (80, 2))
    stored = np.ceil(scaled * 2 ** rng.uniform(-3, 3, scaled.shape)).astype(np.int64)
    # Whole and half factors use every tap that their count allows.
    stored[:7] = np.array([1, 1.5, 2, 3, 4, 6, 8])[:, None] * 40
    scaled[:7], stored[0, 0], stored[7] = 40, 39, 1
    origin, flips = rng.integers(0, np.maximum(scaled - size, 0) + 1), rng.random((80, 2)) < 0.5
    resampler = Resampler(*map(tf.constant, (stored, scaled, origin, flips)), size)
    for n in np.flatnonzero((stored != scaled).any(axis=1)):
        image = rng.integers(0, 256, (*stored[n], channels), np.uint8)
        image = image // 128 * 255 if n % 2 else image
        assert resampler.suits(n)
        found = resampler.window(tf.constant(image), n).numpy()
        expected = cut(bilinear(image, tuple(scaled[n].tolist())), origin[n], size)
        expected = np.flip(expected, tuple(np.flatnonzero(flips[n])))
        assert found.shape == expected.shape
        assert np.abs(found.astype(int) - expected).max() <= 1, (stored[n], scaled[n])


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Images that a size of 130 enlarges, leaves alone, shrinks, and shrinks too far for XLA."""
    rng = np.random.default_rng(0)
    shapes = [(1, 1), (60, 90), (130, 130), (170, 140), (40, 1100)]
    samples = {f"s{n}": random_dense(rng, shape, 2, label="day") for n, shape in enumerate(shapes)}
    return build_dense(tmp_path_factory.mktemp("photos"), samples), samples


@pytest.mark.slow
def test_compiled_scaling_gives_the_batches_of_plain_scaling(photos):
    out, _ = photos
    options = {**EVERYTHING, "size": 130, "augment": "scale,flip=both,turn", "training": True}
    compiled, plain = (
        list(samples_in(input_fn(out, batching=batching, batch_size=5, **options).take(6)))
        for batching in ("fixed", "bucket")
    )
    for found, expected in zip(compiled, plain, strict=True):
        assert np.abs(found.pop("image").astype(int) - expected.pop("image")).max() <= 1
        np.testing.assert_equal(found, expected)


@pytest.mark.slow
@pytest.mark.parametrize("resize", ["fit", "stretch"])
def test_compiled_scaling_resizes_as_the_dense_computation_does(photos, resize):
    out, samples = photos
    for sample in samples_in(input_fn(out, size=130, resize=resize, **EVERYTHING)):
        expected = samples[sample["key"]].resized((130, 130), resize)
        assert_matches(sample, expected, levels=1, length=2)


@pytest.mark.slow
def test_compiled_scaling_resumes_from_a_checkpoint(photos, tmp_path):
    batches = input_fn(photos[0], size=130, batch_size=2, training=True, normalize="none")
    stream, resumed = iter(batches), iter(batches)
    next(stream)
    path = tf.train.Checkpoint(stream=stream).save(tmp_path / "checkpoint")
    tf.train.Checkpoint(stream=resumed).restore(path)
    for _ in range(6):
        np.testing.assert_array_equal(next(resumed)["image"], next(stream)["image"])
