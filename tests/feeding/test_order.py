import collections
import dataclasses
import itertools
import math
import shutil
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

import maskrecords
from maskrecords import UsageError, input_fn
from maskrecords.feeding.order import batch_indices, permute
from maskrecords.records.receipts import read_receipt, receipt_name
from tests.support.batches import keys_in
from tests.support.plans import plan_of

pytestmark = pytest.mark.slow

KEYS = {"targets": "key", "normalize": "none"}


def permutations(size, count):
    places, keys = np.tile(np.arange(size), count), np.repeat(np.arange(count), size)
    return permute(tf.constant(places), size, tf.constant(keys)).numpy().reshape(count, size)


def test_the_permutation_is_a_bijection_at_every_size():
    sizes = np.array([*range(1, 131), 255, 256, 257, 4096, 65_537])
    places, size_of = np.concatenate([np.arange(size) for size in sizes]), np.repeat(sizes, sizes)
    moved = permute(*map(tf.constant, (places, size_of, size_of * -7919))).numpy()
    np.testing.assert_array_equal(moved[np.lexsort((moved, size_of))], places)


@pytest.mark.parametrize("size", [2, 3, 4])
def test_every_order_of_a_few_samples_is_as_likely(size):
    counts = collections.Counter(map(tuple, permutations(size, 400 * math.factorial(size))))
    assert len(counts) == math.factorial(size)
    # That is four standard deviations.
    assert all(abs(count - 400) < 80 for count in counts.values())


def test_a_long_order_keeps_no_trace_of_the_places_or_of_another_order():
    size = 20_000
    one, other = permutations(size, 2)
    for before, after in ((np.arange(size), one), (one, other), (one[:-1], one[1:])):
        assert abs(np.corrcoef(before, after)[0, 1]) < 0.03
        # In a random order, the distances take all but 1 / e of their possible values.
        assert len(set((after - before) % size)) / size == pytest.approx(1 - 1 / math.e, abs=0.015)


def test_the_batches_do_not_depend_on_how_the_records_fall_into_shards(clips, tmp_path):
    out = shutil.copytree(clips.out, tmp_path / "out")
    manifest, shards = maskrecords.open_dataset(out).manifest, []
    for shard in manifest.shards:
        receipt = read_receipt(str(out / shard.receipt))
        for rows in np.array_split(np.random.default_rng(0).permutation(shard.samples), 3):
            data = dataclasses.replace(receipt, table=receipt.table.take(rows)).encode()
            path = f"shards/{receipt_name(shard.split, data)}.parquet"
            (out / path).write_bytes(data)
            shards.append(shard.model_copy(update={"receipt": path, "samples": len(rows)}))
    text = manifest.model_copy(update={"shards": tuple(shards)}).model_dump_json()
    (out / "manifest.json").write_text(text)

    options = {"training": True, "batch_size": 30, "augment": "flip", **KEYS}
    expected, found = (next(iter(input_fn(each, **options))) for each in (clips.out, out))
    assert keys_in([found]) == keys_in([expected])
    np.testing.assert_array_equal(found["image"], expected["image"])


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("batching", ["ragged", "bucket"])
def test_skipping_batches_gives_the_later_ones(mixed, training, batching):
    def batches(skip, count):
        plan = plan_of(mixed.out, training=training, batching=batching, skip=skip)
        indices = batch_indices(plan, 3, tf.distribute.InputContext(2, 1)).take(count)
        return [np.stack(pair).tolist() for pair in indices]

    # Training's 700 batches are more than are permuted at once.
    expected = batches(0, 700)[2:]
    assert expected
    assert batches(2, 698) == expected


def test_each_epoch_is_a_new_order_of_all_samples_decided_by_the_seed(clips):
    def three_epochs(seed):
        batches = input_fn(clips.out, training=True, batch_size=9, seed=seed, **KEYS)
        assert batches.cardinality() == tf.data.INFINITE_CARDINALITY
        return keys_in(batches.take(7))

    keys = three_epochs(5)
    epochs = [tuple(keys[start : start + 21]) for start in (0, 21, 42)]
    assert [sorted(epoch) for epoch in epochs] == [sorted(clips.samples)] * 3
    assert len(set(epochs)) == 3
    tf.random.set_seed(123)
    assert keys == three_epochs(5) != three_epochs(6)


@pytest.mark.parametrize(
    "options",
    [{"training": True, "size": 12}, {"training": True, "batching": "bucket"}, {"size": 12}],
    ids=["fixed", "bucket", "once"],
)
def test_a_checkpointed_iterator_resumes_with_the_very_next_batch(mixed, tmp_path, options):
    def iterator():
        targets = ("key", "semantic", "sparse")
        return iter(input_fn(mixed.out, batch_size=2, targets=targets, augment="flip", **options))

    def upcoming(stream):
        parts = tf.nest.flatten(list(itertools.islice(stream, 25)), expand_composites=True)
        return [part.numpy().tolist() for part in parts]

    first, second = iterator(), iterator()
    for _ in range(5):
        next(first)
    path = tf.train.Checkpoint(iterator=first).save(tmp_path / "checkpoint")
    tf.train.Checkpoint(iterator=second).restore(path).assert_consumed()
    expected = upcoming(first)
    assert expected
    assert upcoming(second) == expected


@pytest.mark.parametrize("training", [False, True])
def test_more_workers_than_shards_share_the_samples(clips, training):
    assert len(maskrecords.open_dataset(clips.out).shards()) < 3
    shares = []
    for worker in range(3):
        context = tf.distribute.InputContext(3, worker, num_replicas_in_sync=3)
        batches = input_fn(
            clips.out, batch_size=6, training=training, input_context=context, **KEYS
        )
        assert len(next(iter(batches))["key"]) == 2
        shares.append(set(keys_in(batches.take(12))))
    assert sorted(itertools.chain(*shares)) == sorted(clips.samples)


def test_a_worker_with_no_sample(clips):
    context = tf.distribute.InputContext(30, 29)
    assert keys_in(input_fn(clips.out, input_context=context, **KEYS)) == []
    with pytest.raises(UsageError, match="each of 30 workers"):
        input_fn(clips.out, training=True, input_context=context, **KEYS)


ON_TWO_DEVICES = """
import sys
import tensorflow as tf
from maskrecords import input_fn

(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])

def batches(context=None):
    options = {"targets": ("sparse", "grid"), "sparse_grid": True, "batch_size": 6}
    return input_fn(sys.argv[1], input_context=context, **options)

@tf.function
def count(batch):
    sizes = strategy.run(lambda b: tf.size(b["sparse"].values), (batch,))
    return strategy.reduce("sum", sizes, axis=None)

for shared in (
    strategy.distribute_datasets_from_function(batches),
    strategy.experimental_distribute_dataset(batches()),
):
    print(sum(int(count(batch)) for batch in shared))
resized = input_fn(sys.argv[1], size=130, batch_size=6, normalize="none")
first = next(iter(strategy.experimental_distribute_dataset(resized)))["image"]
print((tf.concat(first.values, 0) == next(iter(resized))["image"]).numpy().all())
print(next(iter(input_fn(sys.argv[1], device="/cpu:1")))["image"].device[-5:])
print([name for name in ("apache_beam", "tensorflow_transform", "tfx") if name in sys.modules])
"""


def test_sparse_and_resized_batches_are_distributed_and_reading_loads_no_beam(clips):
    command = [sys.executable, "-c", ON_TWO_DEVICES, clips.out]
    result = subprocess.run(command, capture_output=True, text=True)
    pixels = sum(mask.sum() for sample in clips.samples.values() for _, _, mask in sample.objects)
    expected = [str(pixels), str(pixels), "True", "CPU:1", "[]"]
    assert result.stdout.split() == expected, result.stderr
