import itertools
import subprocess
import sys

import pytest
import tensorflow as tf

import maskrecords
from maskrecords import UsageError, input_fn
from tests.support.batches import keys_in

pytestmark = pytest.mark.slow

KEYS = {"targets": "key", "normalize": "none"}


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
print(next(iter(input_fn(sys.argv[1], device="/cpu:1")))["image"].device[-5:])
print([name for name in ("apache_beam", "tensorflow_transform", "tfx") if name in sys.modules])
"""


def test_sparse_targets_are_distributed_and_reading_loads_no_beam(clips):
    command = [sys.executable, "-c", ON_TWO_DEVICES, clips.out]
    result = subprocess.run(command, capture_output=True, text=True)
    pixels = sum(mask.sum() for sample in clips.samples.values() for _, _, mask in sample.objects)
    assert result.stdout.split() == [str(pixels), str(pixels), "CPU:1", "[]"], result.stderr
