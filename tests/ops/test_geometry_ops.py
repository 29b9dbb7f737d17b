import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from maskrecords import UsageError, ops
from maskrecords.ops.geometry import geometry_of
from maskrecords.samples.geometry import ShapeOptions
from tests.support.dense import bilinear, cut, geometry
from tests.support.sources import nearest

MODES = st.sampled_from(["fit", "stretch", "crop", "short-side"])


def shapes(most):
    return st.tuples(st.integers(1, most), st.integers(1, most))


def noise(shape):
    return np.random.default_rng(shape).integers(0, 256, (*shape, 3), dtype=np.uint8)


def resized(image, size, mode, resample=bilinear):
    scaled, origin, size = geometry(image.shape[:2], size, mode)
    return cut(resample(image, scaled), origin, size)


def centre(image, size):
    """As torchvision does it: pad evenly, with the odd pixel last, and then crop."""
    lacking = np.maximum(np.subtract(size, image.shape[:2]), 0)
    image = np.pad(image, [*((n // 2, (n + 1) // 2) for n in lacking), (0, 0)])
    return cut(image, [round((image.shape[a] - size[a]) / 2) for a in (0, 1)], size)


def assert_within_a_level(found, expected):
    found = np.asarray(found)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    assert np.abs(found.astype(int) - expected).max() <= 1


@given(shapes(30_000), shapes(30_000), MODES)
def test_sizes_equal_those_of_a_build(shape, size, mode):
    size = (size[0],) * 2 if mode == "short-side" else size
    (built,) = ShapeOptions(size=size, resize=mode).geometries(shape)
    found = tuple(tuple(part.numpy()) for part in geometry_of(shape, size, mode))
    assert found == (built.scaled, built.origin, built.size) == geometry(shape, size, mode)


@given(shapes(40), shapes(25), MODES)
def test_resize_equals_pillow_and_the_rule_for_masks(shape, size, mode):
    image, size = noise(shape), (size[0],) * 2 if mode == "short-side" else size
    assert_within_a_level(ops.resize(image, size, mode), resized(image, size, mode))
    found = ops.resize(image, size, mode, method="nearest")
    np.testing.assert_array_equal(found, resized(image, size, mode, nearest))


@settings(max_examples=60)
@given(shapes(12), shapes(12))
def test_crops_equal_numpy(shape, size):
    image = noise(shape)
    np.testing.assert_array_equal(ops.center_crop(image, size), centre(image, size))
    np.testing.assert_array_equal(ops.center_square(image), centre(image, [min(shape)] * 2))


def test_480x640_at_short_side_256_is_256x341():
    assert ops.resize_short_side(tf.zeros([480, 640, 3]), 256).shape == (256, 341, 3)
    assert ops.resize_short_side(tf.zeros([2, 640, 480, 1]), 256).shape == (2, 341, 256, 1)
    assert ops.ResizeShortSide(256)(keras.Input((480, 640, 3))).shape == (None, 256, 341, 3)


CASES = {
    "short-side": (
        lambda image: ops.resize_short_side(image, 7),
        ops.ResizeShortSide(7),
        lambda image: resized(image, (7, 7), "short-side"),
    ),
    "fit": (
        lambda image: ops.fit(image, (6, 9)),
        ops.Fit((6, 9)),
        lambda image: resized(image, (6, 9), "fit"),
    ),
    "nearest": (
        lambda image: ops.resize(image, 5, "crop", method="nearest"),
        ops.Resize(5, "crop", method="nearest"),
        lambda image: resized(image, (5, 5), "crop", nearest),
    ),
    "square": (
        ops.center_square,
        ops.CenterSquare(),
        lambda image: centre(image, [min(image.shape[:2])] * 2),
    ),
    "crop": (
        lambda image: ops.center_crop(image, 8),
        ops.CenterCrop(8),
        lambda image: centre(image, (8, 8)),
    ),
    "pad": (
        lambda image: ops.pad(image, 20),
        ops.Pad(20),
        lambda image: cut(image, (0, 0), (20, 20)),
    ),
}
IMAGES = [noise(shape) for shape in ((1, 1), (13, 20), (17, 4))]


@pytest.mark.parametrize("case", CASES)
def test_in_a_map_with_unknown_shapes(case):
    op, _, oracle = CASES[case]
    files = tf.data.Dataset.from_tensor_slices([tf.io.encode_png(image) for image in IMAGES])
    # decode_image does not even know the rank.
    found = files.map(lambda file: op(tf.io.decode_image(file)))
    for result, image in zip(found, IMAGES, strict=True):
        assert_within_a_level(result, oracle(image))


def test_the_size_may_be_a_tensor():
    image = IMAGES[1]
    found = tf.data.Dataset.range(3, 6).map(
        lambda n: (ops.resize_short_side(image, n), ops.center_crop(image, tf.stack([n, 2])))
    )
    for side, (scaled, cropped) in zip((3, 4, 5), found, strict=True):
        assert_within_a_level(scaled, resized(image, (side, side), "short-side"))
        np.testing.assert_array_equal(cropped, centre(image, (side, 2)))
    assert ops.pad(image, tf.constant([20, 30])).shape == (20, 30, 3)


def test_as_layers_in_a_keras_file_and_a_saved_model(tmp_path):
    batch = keras.Input((None, None, 3), dtype="uint8")
    model = keras.Model(batch, {name: layer(batch) for name, (_, layer, _) in CASES.items()})
    assert model.output["fit"].shape == (None, 6, 9, 3)
    model.save(tmp_path / "model.keras")
    keras.saving.load_model(tmp_path / "model.keras").export(tmp_path / "saved", verbose=False)
    saved = tf.saved_model.load(tmp_path / "saved")
    for image in IMAGES:
        pair = np.stack([image, 255 - image])
        for name, found in saved.serve(pair).items():
            assert_within_a_level(found, np.stack([CASES[name][2](each) for each in pair]))


def test_wrong_calls():
    with pytest.raises(UsageError, match=r"mask\[..., None\]"):
        ops.fit(np.zeros((4, 4)), 2)
    with pytest.raises(UsageError, match="ragged batch"):
        ops.center_square(tf.ragged.stack(IMAGES))
    with pytest.raises(UsageError, match="found 0"):
        ops.center_crop(IMAGES[0], 0)
    with pytest.raises(UsageError, match="found 'cubic'"):
        ops.fit(IMAGES[0], 2, method="cubic")
    with pytest.raises(tf.errors.InvalidArgumentError, match="Use fit"):
        ops.pad(IMAGES[1], 15)
