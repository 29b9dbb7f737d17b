"""`ArrayDataset` equals `input_fn`, and both equal the dense oracle, whatever is chosen."""

import itertools

import numpy as np
import pytest
import tensorflow as tf

import maskrecords
from maskrecords import ArrayDataset, Augment, input_fn
from tests.support.arrays import geotiff
from tests.support.batches import (
    EVERYTHING,
    WITHOUT_BOXES,
    assert_matches,
    assert_same_rows,
    rows_of,
    samples_in,
)
from tests.support.dense import CLASSES, build_dense
from tests.support.surveys import block, write


def random_case(seed, samples):
    """Returns arguments for either reader, the samples that they should give, and their classes."""
    rng = np.random.default_rng(seed)
    keys = rng.choice(list(samples), rng.integers(1, 15), replace=False).tolist()
    kept = rng.permutation(CLASSES)[: rng.integers(1, 4)].tolist()
    names = {name: str(rng.choice(["one", "two", *CLASSES])) for name in kept}
    options = {**EVERYTHING, "keys": keys, "classes": names}
    if seed % 2:
        options["targets"] = WITHOUT_BOXES
    expected = {key: samples[key].renamed(names) for key in sorted(keys)}
    if mode := [None, "fit", "stretch", "crop", "short-side"][seed % 5]:
        size = (11, 11) if mode == "short-side" else tuple(rng.integers(1, 50, 2).tolist())
        options |= {"size": size, "resize": mode}
        expected = {key: sample.resized(size, mode) for key, sample in expected.items()}
    return options, expected, list(dict.fromkeys(names.values()))


def assert_oracle(found, expected, classes):
    assert [sample["key"] for sample in found] == list(expected)
    for sample in found:
        assert_matches(sample, expected[sample["key"]], levels=1, classes=classes)


@pytest.mark.parametrize("seed", range(30))
def test_arrays_equal_the_oracle_under_any_choice(mixed, seed):
    options, expected, classes = random_case(seed, mixed.samples)
    samples = ArrayDataset(mixed.out, **options)
    assert samples.class_names == ["background", *classes]
    assert_oracle(list(rows_of(samples)), expected, classes)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(100, 106))
def test_batches_equal_the_oracle_and_the_arrays_under_any_choice(mixed, seed):
    options, expected, classes = random_case(seed, mixed.samples)
    batches = input_fn(mixed.out, batching="bucket", batch_size=4, **options)
    found = sorted(samples_in(batches), key=lambda sample: sample["key"])
    assert_oracle(found, expected, classes)
    assert_same_rows(rows_of(ArrayDataset(mixed.out, **options)), found, levels=1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "levels"),
    [
        ({"augment": "flip=both,turn,paste=0.8,rotate=180,elastic=0.1", "batching": "ragged"}, 1),
        ({"augment": "scale=0.5:2,crop=14,foreground=0.7,turn", "classes": ["cat", "ant"]}, 1),
        ({"augment": "paste,crop=9x20,color,hue,gamma,blur", "class_weights": True}, 2),
        ({"augment": "scale,flip,rotate,blur", "size": 130, "max_instances": 2}, 2),
        ({"augment": "flip", "size": 16, "resize": "tile", "overlap": 4}, 0),
        ({"augment": "crop=9,foreground=1,elastic", "window": 3, "shift": 2}, 1),
    ],
    ids=["warps", "windows", "colours", "compiled", "tiles", "sequences"],
)
def test_both_readers_draw_the_same_augmentation(mixed, options, levels):
    options = {**EVERYTHING, "seed": -3, **options}
    batches = input_fn(mixed.out, training=True, epoch=7, batch_size=5, **options)
    options.pop("batching", None)
    samples = ArrayDataset(mixed.out, **options)
    samples.set_epoch(7)

    def by_key(rows):
        return sorted(rows, key=lambda row: np.ravel(row["key"]).tolist())

    assert_same_rows(by_key(rows_of(samples)), by_key(samples_in(batches)), levels)


@pytest.mark.slow
def test_collating_equals_padding_to_a_bucket(mixed, tmp_path):
    out = build_dense(tmp_path, mixed.samples, size=20, resize="short-side")
    options = {"targets": tuple(set(EVERYTHING["targets"]) - {"grid"})}
    samples = ArrayDataset(out, **options)
    found = samples.collate(list(samples))
    shapes = found.pop("shape")
    assert shapes.tolist() == [list(sample["image"].shape[:2]) for sample in samples]
    (batch,) = input_fn(out, batch_size=99, batching="bucket", buckets=1, **options)
    assert found.pop("key") == [key.decode() for key in batch.pop("key").numpy()]
    found["sparse"], batch["sparse"] = (
        found["sparse"].to_dense(),
        tf.sparse.to_dense(batch["sparse"]),
    )
    assert found.keys() == batch.keys()
    for name, value in found.items():
        np.testing.assert_allclose(value, batch[name].numpy(), 0, 1e-6, err_msg=name, strict=True)


@pytest.mark.slow
def test_each_scaling_agrees_where_pixels_are_missing(tmp_path):
    bands = np.random.default_rng(0).normal([5, 50], [1, 20], (3, 12, 16, 2)).astype("f4")
    bands[0, block(1) > 0], bands[1, block(2) > 0, 1] = -9999, np.nan
    files = {f"images/{n}.tif": geotiff(one, -9999) for n, one in enumerate(bands)}
    src = write(tmp_path / "src", files | {f"masks/{n}.png": block() for n in range(3)})
    maskrecords.build(src, tmp_path / "out", workers=0, splits="train=1")
    rules = ["standard", "mean=4:40,deviation=2", "window=4:44", "percentiles=2:90", "none"]
    augments = [None, Augment(rotate=30, paste=1, gamma=0.5, blur=1)]
    for normalize, augment in zip(rules, itertools.cycle(augments), strict=False):
        options = {"targets": "weights", "size": 20, "normalize": normalize, "augment": augment}
        found = rows_of(ArrayDataset(tmp_path / "out", **options))
        assert_same_rows(found, samples_in(input_fn(tmp_path / "out", **options)), levels=1e-3)
