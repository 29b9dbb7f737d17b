"""Each task's loss on one batch of `input_fn`. What has weight 0 does not count.

If the batch has `known_classes`, a sample's background may hold any class that is unknown in it.
The loss there is marginal: it asks only that background and those classes together be likely.
"""

from collections.abc import Mapping

import tensorflow as tf

from maskrecords.training.options import USUAL_LOSS, LossName

Batch = Mapping[str, tf.Tensor]

_NEIGHBOUR_WEIGHT = 0.25
_GAP_WEIGHT, _GAP_WINDOW = 15, 5
# Minus infinity would make the gradient of an empty sum NaN.
_LOG_OF_ZERO = -1e9


def segment(logits: tf.Tensor, batch: Batch, name: LossName = USUAL_LOSS) -> tf.Tensor:
    """Returns cross-entropy, Dice loss or their sum. Dice keeps small classes from neglect."""
    weights, truth = batch["weights"], tf.one_hot(batch["semantic"], logits.shape[-1])
    # TensorFlow's kernels are slow along a short last axis, and fast along a first one.
    logits, truth = (tf.transpose(tensor, [3, 0, 1, 2]) for tensor in (logits, truth))
    logs = logits - tf.reduce_logsumexp(logits, axis=0)
    if "known_classes" in batch:
        excused = tf.transpose(_unknown(batch))[..., None, None] * truth[0]
        entropy, chances = -_log_sum(logs, truth + excused, axis=0), tf.exp(logs) * (1 - excused)
    else:
        entropy, chances = -tf.reduce_sum(truth * logs, axis=0), tf.exp(logs)
    return _chosen(name, _mean(entropy, weights), _dice(chances[1:], truth[1:], weights))


def instances(logits: tf.Tensor, batch: Batch, name: LossName = USUAL_LOSS) -> tf.Tensor:
    """Returns `segment`, plus the same loss on the last channel, which marks objects' insides.

    There the gaps between close objects weigh more. They are few pixels, but one that is missed
    joins two objects.
    """
    semantic, weights, numbers = batch["semantic"], batch["weights"], batch["instance_map"]
    if "num_instances" in batch:
        # Class-map regions are numbered after the objects. They are not objects to be found.
        is_object = numbers <= batch["num_instances"][:, None, None]
        semantic, numbers = tf.where(is_object, semantic, 0), tf.where(is_object, numbers, 0)
    cores = tf.cast((semantic > 0) & (batch["boundary"] == 0), tf.float32)
    core_logits = logits[..., -1]
    weights *= tf.where(_is_near_two(numbers) & (cores == 0), float(_GAP_WEIGHT), 1.0)
    if "known_classes" in batch:
        may_hide_objects = tf.reduce_max(_unknown(batch), axis=1)[:, None, None]
        weights *= 1 - may_hide_objects * tf.cast(semantic == 0, tf.float32)
    entropy = _mean(tf.nn.sigmoid_cross_entropy_with_logits(cores, core_logits), weights)
    dice = _dice(tf.sigmoid(core_logits)[None], cores[None], weights)
    of_classes = segment(logits[..., :-1], {**batch, "semantic": semantic}, name)
    return of_classes + _chosen(name, entropy, dice)


def detect(logits: tf.Tensor, batch: Batch) -> tf.Tensor:
    """Returns focal loss on objectness, plus L1 on boxes and cross-entropy on their classes."""
    grid = batch["grid"]
    is_object, objectness = grid[..., 4], logits[..., 4]
    weights = tf.maximum(is_object, _at_cell_centres(batch["weights"], grid.shape[1:3])[..., None])
    miss, class_logs = is_object - tf.sigmoid(objectness), tf.nn.log_softmax(logits[..., 5:])
    entropy = tf.nn.sigmoid_cross_entropy_with_logits(is_object, objectness)
    if "known_classes" in batch:
        # An empty cell is wrong only by the chance of an object whose class is known.
        excused = _unknown(batch)[:, None, None, None, 1:] * (1 - is_object[..., None])
        log_excused = _log_sum(class_logs, excused, axis=-1)
        miss *= 1 - tf.exp(log_excused)
        entropy -= tf.nn.softplus(objectness + log_excused)
    focus = tf.square(miss)
    focal = tf.reduce_sum(weights * focus * entropy) / tf.maximum(tf.reduce_sum(is_object), 1)

    spread = _spread(grid)
    shares = weights * spread[..., 4] * tf.maximum(is_object, _NEIGHBOUR_WEIGHT)
    distance = tf.reduce_sum(tf.abs(logits[..., :4] - spread[..., :4]) * [0.5, 0.5, 1, 1], axis=-1)
    confusion = -tf.reduce_sum(spread[..., 5:] * class_logs, axis=-1)
    return focal + _mean(distance + confusion, shares)


def classify(logits: tf.Tensor, batch: Batch) -> tf.Tensor:
    """Returns cross-entropy over the images that have a label."""
    truth = tf.one_hot(batch["label"], logits.shape[-1])
    entropy = -tf.reduce_sum(truth * tf.nn.log_softmax(logits), axis=-1)
    return _mean(entropy, tf.reduce_sum(truth, axis=-1))


def _chosen(name: LossName, entropy: tf.Tensor, dice: tf.Tensor) -> tf.Tensor:
    return {"cross-entropy": entropy, "dice": dice, "cross-entropy+dice": entropy + dice}[name]


def _is_near_two(numbers: tf.Tensor) -> tf.Tensor:
    """Returns where the window around a pixel of an instance map holds several objects."""

    def highest(values: tf.Tensor) -> tf.Tensor:
        return tf.nn.max_pool2d(values[..., None], _GAP_WINDOW, 1, "SAME")[..., 0]

    ids = tf.cast(numbers, tf.float32)
    return highest(ids) > -highest(tf.where(ids > 0, -ids, ids.dtype.min))


def _unknown(batch: Batch) -> tf.Tensor:
    """Returns float32 `[B, 1 + classes]`, which is 1 where a sample does not label a class."""
    return 1 - tf.cast(batch["known_classes"], tf.float32)


def _log_sum(logs: tf.Tensor, counted: tf.Tensor, axis: int) -> tf.Tensor:
    """Returns the logarithm of the summed probabilities of the classes where `counted` is 1."""
    return tf.reduce_logsumexp(logs + (1 - counted) * _LOG_OF_ZERO, axis=axis)


def _mean(values: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    return tf.math.divide_no_nan(tf.reduce_sum(values * weights), tf.reduce_sum(weights))


def _dice(probabilities: tf.Tensor, truth: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """Returns 1 - Dice of `[K, B, H, W]`, as the mean over the classes that the batch holds."""
    shared, predicted, true = (
        tf.reduce_sum(values * weights, axis=[1, 2, 3])
        for values in (probabilities * truth, probabilities, truth)
    )
    return _mean(1 - 2 * shared / (predicted + true + 1), tf.sign(true))


def _at_cell_centres(weights: tf.Tensor, cells: tf.TensorShape) -> tf.Tensor:
    for axis, count in enumerate(cells, 1):
        centres = (2 * tf.range(count) + 1) * weights.shape[axis] // (2 * count)
        weights = tf.gather(weights, centres, axis=axis)
    return weights


def _spread(grid: tf.Tensor) -> tf.Tensor:
    """Gives empty cells the box of a neighbour, so that a near miss still finds the right box."""
    _, rows, columns, _, values = grid.shape
    padded = tf.pad(grid, [[0, 0], [1, 1], [1, 1], [0, 0], [0, 0]])
    for down, right in ((0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (1, -1), (-1, 1), (-1, -1)):
        other = padded[:, 1 + down : 1 + down + rows, 1 + right : 1 + right + columns]
        moved = other + tf.constant([down, right] + [0] * (values - 2), tf.float32)
        grid += (1 - grid[..., 4:5]) * other[..., 4:5] * moved
    return grid
