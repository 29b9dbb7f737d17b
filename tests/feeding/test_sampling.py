"""Weighted and single epochs."""

import collections
import itertools

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

from maskrecords import ArrayDataset, UsageError, input_fn
from maskrecords.feeding.order import batch_indices
from tests.support.batches import keys_in, samples_in
from tests.support.dense import LABELS, build_dense, random_dense
from tests.support.plans import plan_of

KEYS = {"targets": "key", "normalize": "none", "training": True}


def entries(out, weights=None, workers=1, worker=0, batch_size=4, **options):
    plan = plan_of(out, training=True, **options)
    return batch_indices(plan, batch_size, tf.distribute.InputContext(workers, worker), weights)


def flat(batches):
    return [(int(e), int(epoch)) for pair in batches for e, epoch in zip(*pair, strict=True)]


@pytest.mark.slow
def test_each_epoch_draws_an_entry_as_often_as_its_weight_says_and_never_alike(clips):
    weights = np.random.default_rng(0).exponential(size=21) * (np.arange(21) % 4 > 0)
    weights /= weights.mean()
    drawn = flat(entries(clips.out, weights, batch_size=21).take(300))
    assert len(set(drawn)) == len(drawn)
    counts = np.array(
        [np.bincount(e, minlength=21) for e in np.reshape(drawn, (300, 21, 2))[..., 0]]
    )
    assert (np.abs(counts - weights) < 1).all()
    np.testing.assert_allclose(counts.mean(axis=0), weights, atol=0.1)

    assert flat(entries(clips.out, weights, skip=5).take(9)) == drawn[20:56]
    shares = (flat(entries(clips.out, weights, 2, worker, epoch=3)) for worker in (0, 1))
    assert sorted(itertools.chain(*shares)) == sorted(drawn[63:84])


@pytest.mark.slow
@pytest.mark.parametrize("batching", ["ragged", "bucket"])
def test_one_epoch_has_a_known_length_and_each_sample_once(mixed, batching):
    batches = entries(mixed.out, epoch=2, batching=batching)
    found = [flat([pair]) for pair in batches]
    assert len(batches) == len(found)
    assert sorted(itertools.chain(*found)) == [(entry, 2) for entry in range(31)]
    later = entries(mixed.out, epoch=2, batching=batching, skip=3)
    assert ([flat([pair]) for pair in later], len(later)) == (found[3:], len(found) - 3)
    if batching == "ragged":
        assert flat(batches) == flat(
            entries(mixed.out, batching=batching, batch_size=31).skip(2).take(1)
        )


@pytest.mark.slow
def test_a_new_epoch_comes_with_each_pass_and_again_in_each_run(clips):
    def passes():
        batches = input_fn(clips.out, epoch="new", batch_size=8, **KEYS)
        assert len(batches) == 3
        return [keys_in(batches) for _ in range(3)]

    found = passes()
    assert [sorted(keys) for keys in found] == [sorted(clips.samples)] * 3
    assert len(set(map(tuple, found))) == 3
    assert passes() == found


@pytest.mark.slow
def test_a_weighted_iterator_resumes_from_a_checkpoint(clips, tmp_path):
    sampling = dict.fromkeys(clips.samples, 0) | {"a_frame1": 1, "b_frame2": 2}
    options = {"sampling": sampling, "augment": "crop=4,paste,rotate", "batch_size": 7, **KEYS}
    first, second = (iter(input_fn(clips.out, **options)) for _ in range(2))
    assert collections.Counter(keys_in(itertools.islice(first, 3))) == {
        "a_frame1": 7,
        "b_frame2": 14,
    }
    next(first)
    path = tf.train.Checkpoint(iterator=first).save(tmp_path / "checkpoint")
    tf.train.Checkpoint(iterator=second).restore(path).assert_consumed()
    expected, found = (list(samples_in(itertools.islice(one, 4))) for one in (first, second))
    np.testing.assert_equal(found, expected)


@pytest.fixture(scope="module")
def skewed(tmp_path_factory):
    """12 images of ants, 3 of bees, 1 of a cat and a crowd of ants, and 4 of nothing."""
    rng, samples = np.random.default_rng(0), {}
    for number, name in enumerate(["ant"] * 12 + ["bee"] * 3 + ["cat"] + ["none"] * 4):
        sample = random_dense(rng, (6, 6), 2 * (name != "none"), label=LABELS[number < 2])
        sample.objects = [(name, *rest) for _, *rest in sample.objects]
        samples[f"{name}{number:02}"] = sample
    samples["cat15"].objects.append(("ant", "crowd", np.ones((6, 6), bool)))
    return build_dense(tmp_path_factory.mktemp("skewed"), samples)


def shares(out, sampling="balanced", **options):
    samples, totals = ArrayDataset(out, **options), collections.Counter()
    keys = ArrayDataset(out, **options | {"targets": "key"})
    for sample, weight in zip(keys, samples.sampling_weights(sampling), strict=True):
        totals[sample["key"][:-2]] += weight / len(samples)
    return dict(totals)


def test_balancing_gives_each_class_an_equal_share_and_empty_images_no_more_than_theirs(skewed):
    third = 0.8 / 3
    assert shares(skewed) == pytest.approx({"ant": third, "bee": third, "cat": third, "none": 0.2})
    assert shares(skewed, classes=["bee"])["bee"] == pytest.approx(0.5)
    assert shares(skewed, classes={"ant": "x", "bee": "x", "cat": "y"})["cat"] == pytest.approx(0.4)
    by_label = ArrayDataset(skewed, targets="label").sampling_weights()
    np.testing.assert_allclose(by_label, [5, 5, *[10 / 18] * 18])


def test_weights_come_by_key_or_in_the_order_of_the_keys(skewed):
    table = pd.DataFrame({"key": ["cat15", "ant00", "bee12"], "weight": [1, 3, 0]})
    expected = pytest.approx({"ant": 0.75, "bee": 0, "cat": 0.25})
    for sampling in (table["weight"], [1, 3, 0], table.set_index("key")["weight"]):
        assert shares(skewed, sampling, keys=table["key"]) == expected
    assert shares(skewed, table["weight"], keys=table["key"].sort_values()) == expected
    assert shares(skewed, table["weight"], keys=table["key"][1:]) == {"ant": 1, "bee": 0}
    for keys, weights in ((set(table["key"]), [1, 3, 0]), (table["key"][:2], table["weight"][1:])):
        with pytest.raises(UsageError, match="without keys"):
            shares(skewed, weights, keys=keys)


@pytest.mark.parametrize(
    ("sampling", "said"),
    [
        ("even", "found 'even'"),
        ([1] * 20, "without keys"),
        ({"ant00": 1}, "found none for 19 keys: 'ant01'"),
        ({"ant00": -1}, "from 0 up for 'ant00'"),
        ({"ant00": float("nan")}, "from 0 up"),
        (pd.Series([1, 2], ["ant00", "ant00"]), "one weight for 'ant00'"),
    ],
)
def test_weights_that_cannot_be_used(skewed, sampling, said):
    with pytest.raises(UsageError, match=said):
        input_fn(skewed, training=True, sampling=sampling)


@pytest.mark.parametrize("options", [{"sampling": "balanced"}, {"epoch": 0}])
def test_only_training_is_weighted_or_shuffled(skewed, options):
    with pytest.raises(UsageError, match="applies to training=True"):
        input_fn(skewed, **options)
