"""The order of the batches. Training's order is computed, so no epoch is ever listed."""

import math
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from maskrecords.errors import UsageError
from maskrecords.ops.geometry import plain_python
from maskrecords.planning.epochs import EpochPlan
from maskrecords.planning.items import narrow, places_within
from maskrecords.planning.options import EPOCHS

# Two places are moved alike in every round with a chance of one in 2 to this power.
_ROUNDS = 24
# About this many places are permuted together, which spreads the cost of running each op.
_PLACES_AT_ONCE = 2048
# Weights are whole numbers of this part of a draw.
_UNIT = 2**24

_Pair = tuple[tf.Tensor, tf.Tensor]
_Shuffle = Callable[[tf.Tensor, tf.Tensor], _Pair]


@plain_python
def batch_indices(
    plan: EpochPlan,
    batch_size: int,
    context: tf.distribute.InputContext,
    weights: np.ndarray | None = None,
) -> tf.data.Dataset:
    """Returns one worker's batches as pairs of int64 `[B]`: entries of the plan, and epochs.

    `weights` says how often training draws each entry in an epoch.
    """
    options, workers = plan.options, context.num_input_pipelines
    if options.training and len(plan) < workers:
        raise UsageError(
            f"input_context: expected a sample for each of {workers} workers, found "
            f"{len(plan)} in the split {options.split!r}. Train with fewer workers."
        )
    share = range(context.input_pipeline_id, len(plan), workers)
    has_buckets = options.batching == "bucket" and len(plan.canvases) > 1
    if not options.training and has_buckets:
        return _once_by_bucket(share, plan.canvas_numbers, batch_size).skip(options.skip)
    if not options.training:
        return _once(share[options.skip * batch_size :], batch_size)
    shuffle = _make_shuffle(share, options.seed, weights)
    buckets = plan.canvas_numbers if has_buckets else None
    if options.epoch is not None:
        batches = _one_epoch(plan, shuffle, len(share), batch_size, buckets)
        if buckets is not None and weights is not None:
            return batches
        sizes = np.bincount(buckets[share.start :: workers]) if buckets is not None else len(share)
        length = int(np.sum(-(-sizes // batch_size))) - options.skip
        return batches.apply(tf.data.experimental.assert_cardinality(max(length, 0)))
    if buckets is not None:
        stream = _endless(shuffle, len(share), _PLACES_AT_ONCE, 0).unbatch()
        batches = _by_bucket(stream, buckets, batch_size, is_endless=True).skip(options.skip)
    else:
        batches = _endless(shuffle, len(share), batch_size, options.skip)
    # Never reached, but it makes the cardinality infinite instead of unknown.
    return batches.repeat()


def look_up(table: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    """Returns the values at some places of a table of narrow integers, as int64."""
    return tf.cast(tf.gather(table, places), tf.int64)


def _once(share: range, batch_size: int) -> tf.data.Dataset:
    """Returns one pass, whose last batch may be short."""
    stride = batch_size * share.step

    def batch(first: tf.Tensor) -> _Pair:
        entries = tf.range(first, tf.minimum(first + stride, share.stop), share.step)
        return entries, tf.zeros_like(entries)

    return tf.data.Dataset.range(share.start, share.stop, stride).map(batch)


def _once_by_bucket(share: range, buckets: np.ndarray, batch_size: int) -> tf.data.Dataset:
    """Returns one pass. Batches are ordered by their first entry; a bucket's last may be short."""
    buckets = buckets[share.start :: share.step]
    places, counts = narrow(np.argsort(buckets, kind="stable")), np.bincount(buckets)
    ends, batches = np.cumsum(counts), -(-counts // batch_size)
    starts = np.repeat(ends - counts, batches) + batch_size * places_within(batches)
    stops = np.minimum(starts + batch_size, np.repeat(ends, batches))
    edges = narrow(np.c_[starts, stops][np.argsort(places[starts])])
    places_table, edges_table = tf.constant(places), tf.constant(edges)

    def batch(number: tf.Tensor) -> _Pair:
        start, stop = tf.unstack(look_up(edges_table, number))
        entries = share.start + share.step * look_up(places_table, tf.range(start, stop))
        return entries, tf.zeros_like(entries)

    return tf.data.Dataset.range(len(edges)).map(batch)


def _make_shuffle(share: range, seed: int, weights: np.ndarray | None) -> _Shuffle:
    """Returns the function from a worker's steps in their epochs to entries and epochs."""
    edges = None
    if weights is not None:
        ends = np.cumsum(weights)
        edges = tf.constant(np.rint(np.r_[0, ends / ends[-1]] * len(weights) * _UNIT), tf.int64)

    def shuffle(steps: tf.Tensor, epochs: tf.Tensor) -> _Pair:
        keys = _hash(epochs, seed, share.start)
        places = share.start + share.step * permute(steps, len(share), keys)
        if edges is None:
            return places, epochs
        # Evenly spaced points fall on the weights, laid end to end. So an entry of weight 2.3 is
        # drawn two or three times in each epoch, and each time counts as another for augmentation.
        points = places * _UNIT + _hash(epochs, seed) % _UNIT
        entries = tf.searchsorted(edges, points, "right", tf.int64) - 1
        return entries, epochs + (points - tf.gather(edges, entries)) // _UNIT * EPOCHS

    return shuffle


def _endless(shuffle: _Shuffle, length: int, batch_size: int, skip: int) -> tf.data.Dataset:
    """Returns endless epochs. The rest of one epoch goes into the next one's first batch."""
    count = math.ceil(_PLACES_AT_ONCE / batch_size) * batch_size

    def batches_from(first: tf.Tensor) -> _Pair:
        steps = first + tf.range(count, dtype=tf.int64)
        entries, epochs = shuffle(steps % length, steps // length)
        return tf.reshape(entries, [-1, batch_size]), tf.reshape(epochs, [-1, batch_size])

    return tf.data.Dataset.counter(skip * batch_size, count).map(batches_from).unbatch()


def _one_epoch(
    plan: EpochPlan, shuffle: _Shuffle, length: int, batch_size: int, buckets: np.ndarray | None
) -> tf.data.Dataset:
    """Returns the epoch that the options name. Its last batch, or each bucket's, may be short."""
    options = plan.options
    skipped = options.skip * batch_size if buckets is None else 0

    def stream_of(epoch: tf.Tensor) -> tf.data.Dataset:
        def entries_from(first: tf.Tensor) -> _Pair:
            steps = tf.range(first, tf.minimum(first + _PLACES_AT_ONCE, length))
            return shuffle(steps, tf.fill(tf.shape(steps), epoch % EPOCHS))

        return tf.data.Dataset.range(skipped, length, _PLACES_AT_ONCE).map(entries_from).unbatch()

    if options.epoch == "new":
        epochs = tf.data.Dataset.random(options.seed, rerandomize_each_iteration=True).take(1)
    else:
        epochs = tf.data.Dataset.from_tensors(tf.constant(options.epoch, tf.int64))
    stream = epochs.flat_map(stream_of)
    if buckets is None:
        return stream.batch(batch_size)
    return _by_bucket(stream, buckets, batch_size, is_endless=False).skip(options.skip)


def _by_bucket(
    stream: tf.data.Dataset, buckets: np.ndarray, batch_size: int, *, is_endless: bool
) -> tf.data.Dataset:
    table = tf.constant(buckets)
    return stream.group_by_window(
        lambda entry, _: look_up(table, entry),
        lambda _, bucket: bucket.batch(batch_size, drop_remainder=is_endless),
        batch_size,
    )


def permute(places: tf.Tensor, size: int | tf.Tensor, keys: tf.Tensor) -> tf.Tensor:
    """Returns where the permutation of `[0, size)` that each key names sends each place.

    This is the swap-or-not shuffle. A round pairs each place with its mirror image about a random
    point, and tosses a coin for each pair to swap it. So it is a bijection at every size.

    Args:
        places: int64 `[N]` in `[0, size)`.
        size: The number of places, from 1.
        keys: int64 `[N]`.
    """

    def swap_or_not(keys: tf.Tensor, places: tf.Tensor) -> _Pair:
        keys = _hash(keys)
        partners = (keys % size - places) % size
        is_swapped = _hash(keys, tf.maximum(places, partners)) < 0
        return keys, tf.where(is_swapped, partners, places)

    _, moved = tf.while_loop(
        lambda *_: True, swap_or_not, (keys, places), maximum_iterations=_ROUNDS
    )
    return moved


def _hash(first: tf.Tensor, *others: int | tf.Tensor) -> tf.Tensor:
    """Returns an int64 for each row of some int64 columns. TensorFlow never changes this hash."""
    columns = [tf.broadcast_to(tf.convert_to_tensor(x, tf.int64), tf.shape(first)) for x in others]
    hashes = tf.bitcast(tf.fingerprint(tf.stack([first, *columns], axis=1)), tf.int64)
    return tf.ensure_shape(hashes, first.shape)
