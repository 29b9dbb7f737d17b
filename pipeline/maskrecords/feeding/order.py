"""The order of the batches. Only indices are shuffled, so a full shuffle is cheap."""

import numpy as np
import tensorflow as tf

from maskrecords.errors import UsageError
from maskrecords.feeding.planning import EpochPlan
from maskrecords.ops.geometry import plain_python


@plain_python
def batch_indices(
    plan: EpochPlan, batch_size: int, context: tf.distribute.InputContext
) -> tf.data.Dataset:
    """Returns one worker's batches as pairs of int64 `[B]`: entries of the plan, and epochs."""
    options, workers = plan.options, context.num_input_pipelines
    if options.training and len(plan.entries) < workers:
        raise UsageError(
            f"input_context: expected a sample for each of {workers} workers, found "
            f"{len(plan.entries)} in the split {options.split!r}. Train with fewer workers."
        )
    entries = np.arange(context.input_pipeline_id, len(plan.entries), workers)
    buckets = np.zeros(len(plan.entries), np.int64)
    if options.batching == "bucket":
        buckets = np.unique(plan.canvases, axis=0, return_inverse=True)[1]
    if options.training:
        return _endless(entries, buckets, batch_size, options.seed)
    return _once(entries, buckets, batch_size)


def _once(entries: np.ndarray, buckets: np.ndarray, batch_size: int) -> tf.data.Dataset:
    """Returns one pass. Batches are ordered by their first entry; a bucket's last may be short."""
    batches: list[list[int]] = []
    filling: dict[int, list[int]] = {}
    for entry, bucket in zip(entries.tolist(), buckets[entries].tolist(), strict=True):
        if bucket not in filling or len(filling[bucket]) == batch_size:
            filling[bucket] = []
            batches.append(filling[bucket])
        filling[bucket].append(entry)
    ordered = tf.constant([entry for batch in batches for entry in batch], tf.int64)
    edges = np.cumsum([0, *map(len, batches)])

    def batch(start: tf.Tensor, stop: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        chosen = ordered[start:stop]
        return chosen, tf.zeros_like(chosen)

    return tf.data.Dataset.from_tensor_slices((edges[:-1], edges[1:])).map(batch)


def _endless(
    entries: np.ndarray, buckets: np.ndarray, batch_size: int, seed: int
) -> tf.data.Dataset:
    """Returns endless epochs. The rest of one epoch goes into the next one's first batch."""
    everything, bucket_of = tf.constant(entries), tf.constant(buckets)

    def shuffled(epoch: tf.Tensor) -> tf.data.Dataset:
        key = tf.stack([tf.constant(seed, tf.int64), epoch])
        order = tf.random.experimental.stateless_shuffle(everything, key, alg="philox")
        return tf.data.Dataset.from_tensor_slices((order, tf.fill(tf.shape(order), epoch)))

    stream = tf.data.Dataset.counter().flat_map(shuffled)
    if buckets.any():
        batches = stream.group_by_window(
            lambda entry, _: bucket_of[entry],
            lambda _, bucket: bucket.batch(batch_size, drop_remainder=True),
            batch_size,
        )
    else:
        batches = stream.batch(batch_size, drop_remainder=True)
    # Never reached, but it makes the cardinality infinite, so Keras asks for steps_per_epoch.
    return batches.repeat()
