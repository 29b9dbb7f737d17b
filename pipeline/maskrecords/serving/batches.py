"""Runs a network on the views of an image, a batch at a time."""

import math
from collections.abc import Callable, Sequence

import tensorflow as tf

from maskrecords.serving import loops
from maskrecords.serving.views import View, Views

Network = Callable[[tf.Tensor], tf.Tensor]
"""A function from the stored pixels of a batch of views to their float32 logits."""

BATCH_PIXELS = 2**17
BATCH_LOGITS = 2**23


class Batches:
    """A network and the `views` that it is to run on.

    A batch holds as many views as `BATCH_PIXELS` and `BATCH_LOGITS` allow, and at least one.

    Attributes:
        logits_shape: The shape of one view's logits.
        values_per_view: The number of those logits.
    """

    def __init__(self, views: Views, network: Network) -> None:
        self.views = views
        self._network = tf.function(network, autograph=False).get_concrete_function(views.spec)
        self.logits_shape = self._network.structured_outputs.shape[1:]
        self.values_per_view = math.prod(self.logits_shape)
        pixels = math.prod(views.spec.shape[1:3])
        self._size = max(min(BATCH_PIXELS // pixels, BATCH_LOGITS // self.values_per_view), 1)

    def gather(
        self,
        function: Callable[[View, tf.Tensor], Sequence[tf.Tensor]],
        chosen: tf.Tensor | None = None,
        known: tf.Tensor | None = None,
    ) -> list[tf.Tensor]:
        """Calls a function on each view and its logits, and joins each result along axis 0.

        It takes the views whose indices are `chosen`, or else all. If `known` is not empty, it
        has their logits, and the network does not run.
        """
        indices = tf.range(self.views.count) if chosen is None else chosen

        def run(number: tf.Tensor) -> list[tf.Tensor]:
            part = slice(number * self._size, (number + 1) * self._size)
            batch = indices[part]

            def compute() -> tf.Tensor:
                return self._logits_of(batch)

            if known is None:
                logits = compute()
            else:
                logits = tf.cond(tf.shape(known)[0] > 0, lambda: known[part], compute)
            return loops.collect(
                tf.size(batch), lambda at: function(self.views.view(batch[at]), logits[at])
            )

        return loops.collect(loops.parts(tf.size(indices), self._size), run, at_once=2)

    def _logits_of(self, indices: tf.Tensor) -> tf.Tensor:
        return self._network(self.views.pixels(indices))


class KnownBatches(Batches):
    """Views whose `logits` are there already, because no graph can hold what gave them."""

    def __init__(self, views: Views, logits: tf.Tensor) -> None:
        self.views, self._logits, self._size = views, logits, 1
        self.logits_shape = logits.shape[1:]
        self.values_per_view = math.prod(self.logits_shape)

    def _logits_of(self, indices: tf.Tensor) -> tf.Tensor:
        return tf.gather(self._logits, indices)
