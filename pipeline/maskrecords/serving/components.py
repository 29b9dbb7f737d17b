"""Connected components in plain TensorFlow ops, so that a SavedModel can tell objects apart.

One flat map is changed in place and read a chunk at a time. Beside it are only lists that grow
with the objects' outlines. A place is a pixel's index in that map.
"""

import functools
from collections.abc import Callable

import tensorflow as tf

from maskrecords.serving import canvas, loops

# The marks of foreground pixels that have no number yet. The background is 0.
CORE, EDGE, _QUEUED = -1, -2, -3

CHUNK_PIXELS = 2**20


def split_objects(marks: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Numbers the objects in an int32 `[H, W]` map of marks from 1, and returns their count too.

    Each 4-connected core is an object, and they are numbered in reading order. An edge pixel
    goes to the nearest core, and in a tie to the higher number. An area of foreground that is
    too thin to have a core becomes one object, which is numbered after those that have one.
    The numbers overwrite the marks.
    """
    shape = tf.shape(marks)
    ids, count = _number(tf.reshape(marks, [-1]), shape, CORE, tf.constant(0))
    ids, count = _number(_grow(ids, shape), shape, EDGE, count)
    return tf.reshape(ids, shape), count


def places_of(is_set: tf.Tensor) -> tf.Tensor:
    """Returns the int32 indices at which a bool vector is true."""
    return tf.cast(tf.reshape(tf.where(is_set), [-1]), tf.int32)


def _number(
    ids: tf.Tensor, shape: tf.Tensor, mark: int, count: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Numbers the areas that have a mark from `count + 1` on, and returns the new count too."""

    def is_joined(places: tf.Tensor, others: tf.Tensor) -> tf.Tensor:
        return (others != places) & (tf.gather(ids, others) == mark)

    starts = _select(ids, mark, lambda places: ~is_joined(places, _beside(places, shape)[0]))

    def run_at(places: tf.Tensor) -> tf.Tensor:
        return tf.searchsorted(starts, places, side="right") - 1

    # Two runs that touch do so at the start of one of them, so one pixel links them.
    runs, linked = [], []
    for others in _above_and_below(starts, shape):
        runs.append(places_of(is_joined(starts, others)))
        linked.append(run_at(tf.gather(others, runs[-1])))
    roots = _roots(tf.size(starts), tf.concat(runs, 0), tf.concat(linked, 0))
    is_root = tf.cast(roots == tf.range(tf.size(roots)), tf.int32)
    numbers = count + tf.gather(tf.cumsum(is_root), roots)

    def fill(ids: tf.Tensor, chunk: tf.Tensor) -> tf.Tensor:
        places = _marked(ids, mark, chunk)
        return canvas.put(ids, places, tf.gather(numbers, run_at(places)))

    chunks = loops.parts(shape[0] * shape[1], CHUNK_PIXELS)
    return loops.fold(chunks, fill, ids), count + tf.reduce_sum(is_root)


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


def _grow(ids: tf.Tensor, shape: tf.Tensor) -> tf.Tensor:
    """Spreads the numbers over the edge pixels, one ring of pixels at a time."""

    def neighbours(places: tf.Tensor) -> list[tf.Tensor]:
        return [*_beside(places, shape), *_above_and_below(places, shape)]

    def highest_around(ids: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
        return functools.reduce(tf.maximum, (tf.gather(ids, each) for each in neighbours(places)))

    def spread(ids: tf.Tensor, ring: tf.Tensor) -> list[tf.Tensor]:
        ids, next_ring = canvas.put(ids, ring, highest_around(ids, ring)), []
        for others in neighbours(ring):
            found = tf.gather(others, places_of(tf.gather(ids, others) == EDGE))
            ids = canvas.put(ids, found, tf.fill(tf.shape(found), _QUEUED))
            next_ring.append(found)
        return [ids, tf.concat(next_ring, 0)]

    first_ring = _select(ids, EDGE, lambda places: highest_around(ids, places) > 0)
    return tf.while_loop(
        lambda _, ring: tf.size(ring) > 0, spread, [ids, first_ring], parallel_iterations=1
    )[0]


def _beside(places: tf.Tensor, shape: tf.Tensor) -> list[tf.Tensor]:
    """Returns the places to the left and to the right. At the border, a place is its own."""
    columns = places % shape[1]
    return [
        tf.where(columns > 0, places - 1, places),
        tf.where(columns < shape[1] - 1, places + 1, places),
    ]


def _above_and_below(places: tf.Tensor, shape: tf.Tensor) -> list[tf.Tensor]:
    width = shape[1]
    return [
        tf.where(places >= width, places - width, places),
        tf.where(places < (shape[0] - 1) * width, places + width, places),
    ]


def _select(ids: tf.Tensor, mark: int, is_wanted: Callable[[tf.Tensor], tf.Tensor]) -> tf.Tensor:
    """Returns, in order, the places that have a mark and pass a test."""

    def select(chunk: tf.Tensor) -> list[tf.Tensor]:
        places = _marked(ids, mark, chunk)
        return [tf.gather(places, places_of(is_wanted(places)))]

    return loops.collect(loops.parts(tf.size(ids), CHUNK_PIXELS), select)[0]


def _marked(ids: tf.Tensor, mark: int, chunk: tf.Tensor) -> tf.Tensor:
    start = chunk * CHUNK_PIXELS
    length = tf.minimum(tf.size(ids) - start, CHUNK_PIXELS)
    return start + places_of(ids[start : start + length] == mark)
