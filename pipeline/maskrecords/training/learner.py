"""The training step of a network, on one device or mirrored on several."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import tensorflow as tf

from maskrecords.training.devices import make_strategy
from maskrecords.training.options import TrainOptions
from maskrecords.training.tasks.losses import Batch

_WARM_UP_SHARE = 0.05


class Learner:
    """Trains a network with Adam. `make_network` takes the name of a Keras dtype policy.

    Attributes:
        variables: Every variable that a step changes.
        step: Learns from a batch, and returns its loss.
        measure: Returns a batch's loss in inference mode, and learns nothing.
    """

    def __init__(
        self,
        make_network: Callable[[str], keras.Model],
        loss: Callable[[tf.Tensor, Batch], tf.Tensor],
        options: TrainOptions,
        steps: int,
        devices: Sequence[str],
    ) -> None:
        self._loss, self._strategy = loss, make_strategy(devices)
        warm_up = max(1, round(_WARM_UP_SHARE * steps))
        rate = keras.optimizers.schedules.CosineDecay(
            options.peak_rate / warm_up,
            max(1, steps - warm_up),
            warmup_target=options.peak_rate,
            warmup_steps=warm_up,
        )
        with self._strategy.scope():
            self.network = make_network(options.precision)
            self._optimizer = keras.optimizers.Adam(rate)
            if options.precision == "mixed_float16":
                self._optimizer = keras.optimizers.LossScaleOptimizer(self._optimizer)
            # Variables that a first call created would cost a second trace.
            self._optimizer.build(self.network.trainable_variables)
        self.variables = [v.value for v in (*self.network.variables, *self._optimizer.variables)]
        # Replicas exchange gradients outside XLA, which cannot compile that.
        self._gradients: Callable[..., Any] = self._differentiate
        if options.xla:
            self._gradients = tf.function(self._differentiate, jit_compile=True, autograph=False)
        self.step = tf.function(self._step, autograph=False)
        self.measure = tf.function(self._measure, autograph=False, reduce_retracing=True)

    def _measure(self, batch: Batch, training: bool = False) -> tf.Tensor:
        logits = self.network(batch["image"], training=training)
        return self._loss(tf.cast(logits, tf.float32), batch)

    def _differentiate(self, batch: Batch) -> tuple[tf.Tensor, list[tf.Tensor]]:
        with tf.GradientTape() as tape:
            loss = self._measure(batch, training=True)
            loss += sum(tf.cast(penalty, tf.float32) for penalty in self.network.losses)
            share = loss / self._strategy.num_replicas_in_sync
            scaled = self._optimizer.scale_loss(share)
        weights = [weight.value for weight in self.network.trainable_variables]
        return share, tape.gradient(scaled, weights, unconnected_gradients="zero")

    def _step(self, batch: Batch) -> tf.Tensor:
        def learn(part: Batch) -> tf.Tensor:
            share, gradients = self._gradients(part)
            self._optimizer.apply(gradients, self.network.trainable_variables)
            return share

        replicas = self._strategy.num_replicas_in_sync
        pieces = {name: tf.split(value, replicas) for name, value in batch.items()}

        def part_of(context: Any) -> Batch:
            return {name: each[context.replica_id_in_sync_group] for name, each in pieces.items()}

        parts = self._strategy.experimental_distribute_values_from_function(part_of)
        return self._strategy.reduce("SUM", self._strategy.run(learn, (parts,)), axis=None)
