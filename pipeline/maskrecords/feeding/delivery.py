"""The dataset's last step, which hands its batches to a device and its length to a caller."""

import logging
from typing import Any

import tensorflow as tf

from maskrecords import cuda
from maskrecords.errors import UsageError
from maskrecords.internals.keras import is_asked_for_an_epochs_length

_LOG = logging.getLogger(__name__)

_PAIRS = " Unless your model takes a dict, give as_supervised=True too."


def only_gpu(element_spec: Any) -> str | None:
    """Returns the GPU, unless a strategy places the batches or they cannot go there."""
    gpus = tf.config.list_logical_devices("GPU")
    if not tf.config.list_physical_devices("GPU") and cuda.has_driver():
        _LOG.warning(f"No GPU was found. {cuda.why_no_gpu()} device=None hides this warning.")
    is_plain = all(
        isinstance(spec, tf.TensorSpec) and spec.dtype != tf.string
        for spec in tf.nest.flatten(element_spec)
    )
    is_usable = len(gpus) == 1 and is_plain and not tf.distribute.has_strategy()
    return gpus[0].name if is_usable else None


def deliver(batches: tf.data.Dataset, device: str | None, endless_epoch: int) -> tf.data.Dataset:
    """Prefetches to a device. `endless_epoch` counts an epoch's batches if they never end, or is 0.

    TensorFlow loses the length on the way to a device, and no op that could restore it may follow
    there. So the Python object answers for it, which is what `len` and Keras ask.
    """
    if not device and not endless_epoch:
        return batches
    length = batches.cardinality()
    if device:
        if "GPU" in device.upper() and not tf.config.list_logical_devices("GPU"):
            _LOG.warning(f"device is {device!r}, but no GPU was found. {cuda.why_no_gpu()}")
        batches = batches.apply(tf.data.experimental.prefetch_to_device(device, 2))

    def cardinality() -> tf.Tensor:
        if endless_epoch and is_asked_for_an_epochs_length():
            raise UsageError(
                "Expected Keras to be told where an epoch ends, since training=True gives batches "
                'for ever. Give epoch="new" to input_fn, or steps_per_epoch='
                f"{endless_epoch} to fit. To validate or evaluate, leave out training=True."
                f"{_PAIRS if isinstance(batches.element_spec, dict) else ''}"
            )
        return length

    batches.cardinality = cardinality
    return batches
