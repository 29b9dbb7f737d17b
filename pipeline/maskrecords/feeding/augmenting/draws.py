"""`planning.draws` as graph ops, for a whole batch."""

import tensorflow as tf

from maskrecords.ops.hashing import mix
from maskrecords.ops.rectangles import owners_of, ranges
from maskrecords.planning.draws import salts


class Draws:
    """Random numbers for each sample of a batch, which do not depend on the rest of the batch.

    A sample uses the numbers of its window's first sample, whose index is in `leaders`.
    """

    def __init__(self, seed: int, keys: tf.Tensor, epochs: tf.Tensor, frames: int) -> None:
        self._seed = seed
        self.leaders = tf.range(tf.size(keys)) // frames * frames
        lengths = tf.strings.length(keys)
        letters = tf.cast(tf.io.decode_raw(tf.strings.reduce_join(keys), tf.uint8), tf.int32)
        placed = tf.cast(ranges(0 * lengths, lengths) * 256 + letters, tf.uint64)
        sums = tf.math.unsorted_segment_sum(mix(placed), owners_of(lengths), tf.size(keys))
        identities = mix(sums + tf.cast(epochs, tf.uint64))
        self._identities = tf.gather(identities, self.leaders)[:, None]

    def integers(self, name: str, count: int) -> tf.Tensor:
        """Returns int64 `[B, count]` in `[0, 2**53)`."""
        mixed = mix(self._identities + tf.constant(salts(self._seed, name, count)))
        return tf.cast(tf.bitwise.right_shift(mixed, tf.constant(11, tf.uint64)), tf.int64)

    def uniform(self, name: str, low: float = 0, high: float = 1, count: int = 1) -> tf.Tensor:
        """Returns float64 `[B, count]` in `[low, high)`."""
        return low + (high - low) / 2**53 * tf.cast(self.integers(name, count), tf.float64)
