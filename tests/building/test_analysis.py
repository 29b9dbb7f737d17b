import imagecodecs
import numpy as np
import pytest
import tensorflow as tf
import tensorflow_transform as tft

import maskrecords
from tests.support.sources import Truth, write_sample

pytestmark = pytest.mark.slow


def run_graph(out, **inputs):
    """Applies the saved graph through tf.Transform's own loader."""
    output = tft.TFTransformOutput(maskrecords.open_dataset(out).transform_folder())
    return output.transform_raw_features(inputs, drop_unused_features=True)


def test_statistics_are_those_of_the_train_pixels_without_padding(built, tmp_path):
    maskrecords.build(built.src, tmp_path, size=32, workers=0)
    train = list(maskrecords.read_samples(tmp_path, "train"))
    assert len(train) < 20
    pixels, counts = [], np.zeros(3)
    for sample in train:
        height, width = sample.geometry.scaled
        pixels.append(sample.image[:height, :width].reshape(-1, 3))
        counts[0] += height * width - np.any([i.to_mask() for i in sample.instances], axis=0).sum()
        for instance in sample.instances:
            counts[["cell", "dust"].index(instance.label) + 1] += instance.to_mask().sum()
    pixels = np.concatenate(pixels)

    statistics = maskrecords.open_dataset(tmp_path).manifest.statistics
    assert statistics.mean == pytest.approx(pixels.mean(axis=0), rel=1e-6)
    assert statistics.deviation == pytest.approx(pixels.std(axis=0), rel=1e-6)
    assert statistics.class_frequencies == pytest.approx(counts / counts.sum(), rel=1e-6)
    assert statistics.class_weights == pytest.approx(counts.sum() / (3 * counts), rel=1e-6)

    scaled = run_graph(tmp_path, pixel=tf.constant(pixels, tf.float32))["pixel"]
    np.testing.assert_allclose(scaled, (pixels - pixels.mean(0)) / pixels.std(0), atol=1e-5)


def test_a_constant_channel_and_a_faint_16_bit_signal(tmp_path):
    rng = np.random.default_rng(0)
    images = rng.normal((60_000, 65_535, 0), (20, 0, 0), (5, 30, 30, 3)).astype(np.uint16)
    for number, image in enumerate(images):
        path = tmp_path / f"src/{number}/images/image.png"
        path.parent.mkdir(parents=True)
        path.write_bytes(imagecodecs.png_encode(image))
    options = {"layout": "sample-folders", "splits": "train=1", "workers": 0}
    maskrecords.build(tmp_path / "src", tmp_path / "out", **options)
    statistics = maskrecords.open_dataset(tmp_path / "out").manifest.statistics
    assert statistics.deviation == pytest.approx((images[..., 0].std(), 1, 1), rel=1e-4)
    scaled = run_graph(tmp_path / "out", pixel=tf.constant(images[0, 0], tf.float32))["pixel"]
    assert not scaled[:, 1:].numpy().any()


def test_a_class_seen_only_in_eval_gets_an_id(own):
    key = next(maskrecords.read_samples(own.out, "eval")).key
    image = own.truths[key].image
    write_sample(own.src, key, Truth(image, [("aardvark", image[..., 0] > 50)]))
    maskrecords.build(own.src, own.out, workers=0)
    names = tf.sparse.from_dense([["dust", "aardvark", "cell"]])
    assert run_graph(own.out, **{"class": names})["class_id"].values.numpy().tolist() == [2, 3, 1]
    statistics = maskrecords.open_dataset(own.out).manifest.statistics
    assert (statistics.class_frequencies[3], statistics.class_weights[3]) == (0, 1)


def test_without_a_train_split_the_rest_is_analyzed_and_the_note_says_so(own):
    result = maskrecords.build(own.src, own.out, splits={"eval": 1}, workers=0)
    pixels = np.concatenate([truth.image.reshape(-1, 3) for truth in own.truths.values()])
    assert "There is no train split, so the statistics are those of eval." in result.notes
    statistics = maskrecords.open_dataset(own.out).manifest.statistics
    assert statistics.mean == pytest.approx(pixels.mean(axis=0), rel=1e-6)


def test_a_user_s_function_is_analyzed_on_top_and_again_when_its_file_changes(own, tmp_path):
    heights = np.array([s.image.shape[0] for s in maskrecords.read_samples(own.out, "train")])
    file = tmp_path / "mine.py"
    for analyzer, expected in (("mean", heights.mean()), ("max", heights.max())):
        file.write_text(
            "import tensorflow as tf, tensorflow_transform as tft\n"
            "def extra(features):\n"
            "    height = tf.cast(features['height'], tf.float32)\n"
            f"    return {{'relative_height': height / tft.{analyzer}(height)}}\n"
        )
        result = maskrecords.build(own.src, own.out, preprocessing_fn=f"{file}:extra", workers=0)
        assert (result.decoded, result.changed) == (0, True)
        found = run_graph(own.out, height=tf.constant([10], tf.int64))["relative_height"]
        assert found.numpy() == pytest.approx([10 / expected])
