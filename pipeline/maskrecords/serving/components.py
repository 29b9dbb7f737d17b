"""Connected components in plain TensorFlow ops, so that a SavedModel can tell objects apart."""

import tensorflow as tf


def label_components(values: tf.Tensor) -> tf.Tensor:
    """Numbers the 4-connected areas of equal, non-zero values in an int32 `[H, W]` map.

    The numbers start at 1 and follow the reading order. Pixels that are 0 stay 0.
    """
    is_set = values != 0
    starts = is_set & (values != tf.pad(values[:, :-1], [[0, 0], [1, 0]]))
    counted = tf.cumsum(tf.cast(tf.reshape(starts, [-1]), tf.int32))
    run = tf.where(is_set, tf.reshape(counted, tf.shape(values)), 0)
    # Two runs that touch do so at the start of one of them, so one pixel links them.
    links = tf.where(is_set[1:] & (values[1:] == values[:-1]) & (starts[1:] | starts[:-1]))
    roots = _roots(counted[-1] + 1, tf.gather_nd(run[:-1], links), tf.gather_nd(run[1:], links))
    return tf.gather(tf.unique(roots).idx, run)


def _roots(count: tf.Tensor, left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
    """Returns the lowest node that each node is linked to, by hooking and pointer jumping."""

    def is_split(roots: tf.Tensor) -> tf.Tensor:
        return tf.reduce_any(tf.gather(roots, left) != tf.gather(roots, right))

    def merge(roots: tf.Tensor) -> list[tf.Tensor]:
        one, other = tf.gather(roots, left), tf.gather(roots, right)
        higher, lower = tf.maximum(one, other), tf.minimum(one, other)
        return tf.while_loop(
            lambda parents: tf.reduce_any(parents != tf.gather(parents, parents)),
            lambda parents: [tf.gather(parents, parents)],
            [tf.tensor_scatter_nd_min(roots, higher[:, None], lower)],
        )

    return tf.while_loop(is_split, merge, [tf.range(count)])[0]


def split_objects(foreground: tf.Tensor, cores: tf.Tensor) -> tf.Tensor:
    """Numbers objects from 1, by giving each foreground pixel to the nearest core.

    Both arguments are bool `[H, W]`. The cores are the foreground without the objects' edges.
    An area of foreground that is too thin to have a core becomes one object.
    """
    # A frame of background lets a flat index step to its neighbours without leaving the image.
    foreground, cores = (tf.pad(mask, [[1, 1], [1, 1]]) for mask in (foreground, cores))
    shape = tf.shape(foreground)
    steps = tf.stack([-shape[1], -1, 1, shape[1]])

    def grow(ids: tf.Tensor, waiting: tf.Tensor, _: tf.Tensor) -> list[tf.Tensor]:
        reached = tf.reduce_max(tf.gather(ids, waiting + steps), axis=1)
        ids = tf.tensor_scatter_nd_update(ids, waiting, reached)
        return [ids, tf.boolean_mask(waiting, reached == 0), tf.reduce_any(reached > 0)]

    edges = tf.cast(tf.where(tf.reshape(foreground & ~cores, [-1])), tf.int32)
    seeds = tf.reshape(label_components(tf.cast(cores, tf.int32)), [-1])
    grown, _, _ = tf.while_loop(
        lambda ids, waiting, has_grown: has_grown, grow, [seeds, edges, tf.constant(True)]
    )
    ids = tf.reshape(grown, shape)
    rest = label_components(tf.cast(foreground & (ids == 0), tf.int32))
    return tf.where(rest > 0, rest + tf.reduce_max(ids), ids)[1:-1, 1:-1]
