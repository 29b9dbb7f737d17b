"""Chooses the devices that a run trains on."""

import contextlib
import functools
import logging
from collections.abc import Sequence

import tensorflow as tf

from maskrecords import cuda
from maskrecords.errors import UsageError
from maskrecords.text import counted
from maskrecords.training.options import TrainOptions

_LOG = logging.getLogger(__name__)


def find_devices(options: TrainOptions) -> list[str]:
    """Returns the names of the devices to train on, or raises if GPUs are lacking."""
    gpus, cpus = ([d.name for d in tf.config.list_logical_devices(kind)] for kind in ("GPU", "CPU"))
    return choose_devices(options, gpus, cpus)


def choose_devices(options: TrainOptions, gpus: Sequence[str], cpus: Sequence[str]) -> list[str]:
    if options.gpus and len(gpus) < options.gpus:
        fix = f"Give --gpus {len(gpus)}." if gpus else cuda.why_no_gpu()
        raise UsageError(
            f"--gpus: expected {counted(options.gpus, 'GPU')}, found {len(gpus) or 'none'}. {fix}"
        )
    usable = list(gpus[: options.gpus] or cpus)
    devices = usable if options.gpus or options.strategy == "mirrored" else usable[:1]
    if options.batch_size % len(devices):
        raise UsageError(
            f"--batch-size: expected a multiple of the {len(devices)} devices that share each "
            f"batch, found {options.batch_size}."
        )
    return devices


def announce(options: TrainOptions, devices: Sequence[str]) -> None:
    gpus = tf.config.get_visible_devices("GPU")
    models = {tf.config.experimental.get_device_details(gpu).get("device_name") for gpu in gpus}
    names = ", ".join(name.removeprefix("/device:") for name in devices)
    model = f" ({', '.join(sorted(filter(None, models)))})" if "GPU" in names else ""
    _LOG.info(f"Devices: {names}{model}{', mirrored' if len(devices) > 1 else ''}.")
    if options.gpus is not None:
        return
    if len(gpus) > len(devices):
        _LOG.info(f"There are {len(gpus)} GPUs. --gpus {len(gpus)} would train on all of them.")
    elif not gpus and (cuda.has_driver() or options.strategy == "mirrored"):
        _LOG.warning(f"No GPU was found, so this run uses the CPU. {cuda.why_no_gpu()}")


def placed(options: TrainOptions) -> contextlib.AbstractContextManager[None]:
    """Keeps a run off the GPU, which TensorFlow would prefer, if it asks for none."""
    return tf.device("CPU:0") if options.gpus == 0 else contextlib.nullcontext()


def make_strategy(devices: Sequence[str]) -> tf.distribute.Strategy:
    return _mirrored(tuple(devices)) if len(devices) > 1 else tf.distribute.get_strategy()


@functools.cache
def _mirrored(devices: tuple[str, ...]) -> tf.distribute.Strategy:
    """Returns one strategy per process. A second would reuse the keys of its collective ops."""
    return tf.distribute.MirroredStrategy(list(devices))
