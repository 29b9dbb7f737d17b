import collections
import logging

import numpy as np
import pytest
import tensorflow as tf

from maskrecords import UsageError, input_fn
from maskrecords.planning.buckets import pad_up
from tests.support.batches import EVERYTHING, assert_matches, keys_in, samples_in
from tests.support.dense import build_dense, cut, random_dense


def test_fixed_batches_of_mixed_shapes_fail_at_once_with_the_ways_out(mixed):
    with pytest.raises(UsageError) as refusal:
        input_fn(mixed.out)
    for part in ("23x31 (6)", "37x18 (6)", "size=", 'batching="bucket"', 'batching="ragged"'):
        assert part in str(refusal.value)


@pytest.mark.slow
def test_padding_up_to_buckets_loses_no_sample(mixed):
    found = list(samples_in(input_fn(mixed.out, batching="bucket", buckets=3, **EVERYTHING)))
    assert sorted(sample["key"] for sample in found) == list(mixed.samples)
    assert len({sample["image"].shape for sample in found}) == 3
    for sample in found:
        assert_matches(sample, mixed.samples[sample["key"]].padded(sample["image"].shape[:2]))


def test_buckets_are_chosen_where_the_shapes_cluster():
    shapes = np.array([(480, 640), (470, 633), (640, 480), (630, 470), (99, 100), (100, 98)])
    ones = np.ones(len(shapes), int)
    expected = [[480, 640]] * 2 + [[640, 480]] * 2 + [[100, 100]] * 2
    assert pad_up(shapes, ones, 3).tolist() == expected
    assert pad_up(shapes, ones, 50).tolist() == shapes.tolist()
    assert (
        pad_up(shapes, ones, [(640, 640), (128, 128)]).tolist() == [[640] * 2] * 4 + [[128] * 2] * 2
    )
    squares = np.array([(10, 10), (20, 20), (30, 30)])
    assert pad_up(squares, np.array([9, 1, 1]), 2)[:, 0].tolist() == [10, 30, 30]
    assert pad_up(squares, np.array([1, 9, 1]), 2)[:, 0].tolist() == [20, 20, 30]
    with pytest.raises(UsageError, match=r"none for 4 of them. Add the size \(640, 640\)"):
        pad_up(shapes, ones, [(128, 128)])


def test_training_buckets_are_full_and_draw_every_sample_as_often(mixed, caplog):
    options = {"batching": "bucket", "batch_size": 2, "targets": "key", "training": True}
    with caplog.at_level(logging.WARNING):
        batches = list(input_fn(mixed.out, **options).take(5 * len(mixed.samples)))
    assert "13 samples have a shape too rare" in caplog.text
    assert {len(batch["key"]) for batch in batches} == {2}
    counts = collections.Counter(keys_in(batches))
    assert counts.keys() == mixed.samples.keys()
    assert set(counts.values()) <= {9, 10, 11}


@pytest.mark.slow
def test_ragged_batches_keep_every_shape(mixed):
    batches = input_fn(mixed.out, batching="ragged", batch_size=7, **EVERYTHING)
    assert isinstance(batches.element_spec["image"], tf.RaggedTensorSpec)
    found = list(samples_in(batches))
    assert [sample["key"] for sample in found] == list(mixed.samples)
    for sample in found:
        expected = mixed.samples[sample["key"]]
        height, width = expected.content.shape
        assert sample["sparse"].sum() == sample["stack"].sum()
        sample["sparse"] = sample["sparse"][:, :height, :width]
        assert_matches(sample, expected)


def test_windows_are_consecutive_in_natural_order_and_within_a_group(clips, caplog):
    with caplog.at_level(logging.WARNING):
        batches = input_fn(clips.out, window=4, shift=3, batch_size=2, **EVERYTHING)
    assert "1 sequences are shorter than window=4" in caplog.text
    assert batches.element_spec["image"].shape.as_list() == [None, 4, 20, 20, 3]
    windows = list(samples_in(batches))
    starts = [("a", 0), ("a", 3), ("a", 6), ("b", 0), ("b", 3)]
    assert [window["key"].tolist() for window in windows] == [
        [f"{clip}_frame{start + n}" for n in range(4)] for clip, start in starts
    ]
    for window in windows:
        for n, key in enumerate(window["key"]):
            frame = {name: value[n] for name, value in window.items()}
            assert_matches(frame, clips.samples[key], length=3)


def test_one_draw_moves_every_frame_of_a_window(clips):
    options = {"window": 5, "training": True, "batch_size": 4, "normalize": "none"}
    batches = input_fn(clips.out, augment="flip,turn,crop=6,foreground=1", **options)
    assert batches.element_spec["semantic"].shape == (4, 5, 6, 6)
    places = np.concatenate([batch["image"][..., :2] for batch in batches.take(3)])
    assert (places == places[:, :1]).all()
    assert len({window.tobytes() for window in places}) > 6


@pytest.mark.slow
def test_windows_refuse_the_holes_of_a_hashed_split_and_keep_to_folders(tmp_path):
    rng = np.random.default_rng(0)
    samples = {
        f"{clip}/f{n}": random_dense(rng, (3, width), 1)
        for clip, width in (("x", 4), ("y", 2))
        for n in range(11)
    }
    out = build_dense(tmp_path, samples, splits={"train": 0.5, "eval": 0.5})
    with pytest.raises(UsageError, match="--group-by"):
        input_fn(out, window=2)
    with pytest.raises(UsageError, match="at most 11"):
        input_fn(out, "all", window=12)
    options = {"window": 10, "shift": 1, "targets": "key", "normalize": "none"}
    windows = list(samples_in(input_fn(out, "all", batching="ragged", **options)))
    assert [window["key"].tolist() for window in windows] == [
        [f"{clip}/f{start + n}" for n in range(10)] for clip in "xy" for start in (0, 1)
    ]
    for window in windows:
        np.testing.assert_array_equal(window["image"], [samples[k].image for k in window["key"]])


def test_a_crop_gives_mixed_shapes_one_size(mixed):
    options = {"targets": "key", "normalize": "none", "augment": "crop=50"}
    for sample in samples_in(input_fn(mixed.out, **options)):
        expected = cut(mixed.samples[sample["key"]].image, (0, 0), (50, 50))
        np.testing.assert_array_equal(sample["image"], expected)


@pytest.mark.slow
def test_batches_that_repeat_records_hold_the_samples_of_batches_that_do_not(mixed):
    options = {**EVERYTHING, "training": True, "augment": "crop=12,foreground,flip"}
    repeating, plain = (
        list(samples_in(input_fn(mixed.out, batch_size=size, **options).take(160 // size)))
        for size in (80, 16)
    )
    np.testing.assert_equal(repeating, plain)
