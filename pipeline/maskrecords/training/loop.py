"""The steps of a run, with its progress, TensorBoard logs and checkpoints."""

import contextlib
import logging
import math
import tempfile
import time
from collections.abc import Callable, Iterator

import tensorflow as tf

from maskrecords import storage
from maskrecords.errors import DataError, MaskRecordsError
from maskrecords.training.checkpoints import CheckpointFile
from maskrecords.training.learner import Learner
from maskrecords.training.planning import TrainingPlan
from maskrecords.training.progress import training_progress

_LOG = logging.getLogger(__name__)

_REPORTS = 10
_SECONDS_PER_CHECKPOINT = 300

Record = Callable[[int, dict[str, float]], None]


def steps_done(checkpoint: CheckpointFile) -> int:
    """Returns the steps that a checkpoint has behind it, which are all that the input needs."""
    step = tf.Variable(0, dtype=tf.int64)
    checkpoint.restore(tf.train.Checkpoint(step=step))
    return int(step)


def fit(
    plan: TrainingPlan,
    learner: Learner,
    batches: tf.data.Dataset,
    held_out: tf.data.Dataset | None,
    checkpoint: CheckpointFile,
    record: Record,
) -> tuple[int, float]:
    """Trains to the plan's last step, and returns the steps taken in all and the last mean loss.

    The `batches` of a resumed run must start after its `steps_done`.
    """
    iterator = iter(batches)
    step, loss = tf.Variable(0, dtype=tf.int64), tf.Variable(0.0)
    state = tf.train.Checkpoint(learner=learner.variables, step=step, loss=loss)
    if plan.options.resume and checkpoint.can_resume():
        checkpoint.restore(state)
        _LOG.info("Resuming after step %d of %d.", step, plan.steps)

    steps_per_report = plan.steps_per_epoch * math.ceil(plan.epochs / _REPORTS)
    losses, deadline = [], time.monotonic() + _SECONDS_PER_CHECKPOINT
    with training_progress(plan, int(step)) as advance, _plain_errors():
        for done in range(int(step) + 1, plan.steps + 1):
            losses.append(learner.step(next(iterator)))
            advance(losses[-1])
            is_reported = done % steps_per_report == 0 or done == plan.steps
            if not is_reported and time.monotonic() < deadline:
                continue
            figures = {"loss/train": _finite(float(tf.reduce_mean(losses)), done)}
            step.assign(done)
            loss.assign(figures["loss/train"])
            checkpoint.save(state)
            if is_reported and held_out is not None:
                figures["loss/eval"] = float(tf.reduce_mean([*map(learner.measure, held_out)]))
            shown = ", ".join(f"{name[5:]} loss {value:.4f}" for name, value in figures.items())
            _LOG.info("Epoch %d of %d: %s", plan.epoch_of(done), plan.epochs, shown)
            record(done, figures)
            losses, deadline = [], time.monotonic() + _SECONDS_PER_CHECKPOINT
    return int(step), float(loss)


def _finite(loss: float, step: int) -> float:
    if not math.isfinite(loss):
        raise MaskRecordsError(
            f"Expected a finite loss, found {loss} by step {step:,}, so no model was exported. "
            "Lower --learning-rate."
        )
    return loss


@contextlib.contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except tf.errors.ResourceExhaustedError as error:
        raise MaskRecordsError(
            "The device ran out of memory. Lower --batch-size or --size, or use --resize tile."
        ) from error
    except tf.errors.InvalidArgumentError as error:
        # The input's own checks reach us as failed assertions within TensorFlow's text.
        _, found, rest = error.message.partition("assertion failed: [")
        if not found:
            raise
        raise DataError(rest.partition("]\n")[0]) from error


@contextlib.contextmanager
def tensorboard(folder: str) -> Iterator[Record]:
    """Yields a function that logs figures at a step. Each run adds a file of its own."""
    with tempfile.TemporaryDirectory() as scratch:
        # TensorFlow cannot write to every kind of storage, and the file stays small.
        writer = tf.summary.create_file_writer(scratch)

        def record(step: int, figures: dict[str, float]) -> None:
            with writer.as_default(step):
                for name, value in figures.items():
                    tf.summary.scalar(name, value)
            writer.flush()
            for file in storage.list_files(scratch):
                storage.copy(storage.join(scratch, file.path), storage.join(folder, file.path))

        with contextlib.closing(writer):
            yield record
