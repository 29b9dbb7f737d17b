"""Watches a job on a cluster, and cancels it if the build ends before the job does.

A job that outlived its build would go on writing to the data set's folder without the lock.
"""

import contextlib
import contextvars
import dataclasses
import logging
import re
import signal
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from maskrecords.errors import MaskRecordsError

_LOG = logging.getLogger(__name__)

CANCEL_SECONDS = 60
"""How long a build waits for a job to stop."""

_JAVA_CLASSES = re.compile(r"^((java|org)\.[\w.$]+: )+")
_HUNG_UP = re.compile("CANCELLED: client cancelled|Multiplexer hanging up")


class JobFailed(MaskRecordsError):
    """The job ended without finishing its work, so nothing of it is left to cancel."""


class ClusterJob(Protocol):
    def describe(self) -> str:
        """Returns what a user needs to find the job, such as "Flink job 1f3c at HOST"."""

    def submit(self) -> None: ...

    def has_finished(self) -> bool:
        """Logs what has changed, and raises if the job cannot finish."""

    def cancel(self) -> None:
        """Returns once the job writes no more, and raises if that is not certain."""


@dataclasses.dataclass(frozen=True)
class Observer:
    """What the caller of a job wants to hear.

    Attributes:
        on_job: Gets the description of the job that may be running, or "" once none is.
        while_waiting: Is called now and then while the job runs.
    """

    on_job: Callable[[str], None] = lambda description: None
    while_waiting: Callable[[], None] = lambda: None


_observer: contextvars.ContextVar[Observer] = contextvars.ContextVar("observer")


@contextlib.contextmanager
def observed_by(observer: Observer) -> Iterator[None]:
    token = _observer.set(observer)
    try:
        yield
    finally:
        _observer.reset(token)


def supervise(job: ClusterJob) -> None:
    """Submits a job and returns once it has finished. Any exception cancels it."""
    observer = _observer.get(Observer())
    is_submitted = False
    try:
        observer.on_job(job.describe())
        with _first_interrupt_held():
            job.submit()
            is_submitted = True
        start = time.monotonic()
        while not job.has_finished():
            observer.on_job(job.describe())
            observer.while_waiting()
            # A short job should not wait for a poll, and a long one need not be asked as often.
            time.sleep(min(0.2 + (time.monotonic() - start) / 100, 5))
    except JobFailed:
        raise
    except BaseException as error:
        if is_submitted:
            _cancel(job)
        elif not isinstance(error, Exception):
            warn_of(job.describe(), "its submission was interrupted")
        raise
    finally:
        observer.on_job("")


def warn_of(description: str, reason: str) -> None:
    _LOG.warning(
        "The %s may still be running, because %s. Cancel it by hand before you build or prune "
        "this data set again.",
        description,
        reason,
    )


def _cancel(job: ClusterJob) -> None:
    _LOG.info("Cancelling the %s.", job.describe())
    problems = [f"it did not stop within {CANCEL_SECONDS} s"]

    def cancel() -> None:
        try:
            job.cancel()
        except Exception as error:
            problems.append(f"cancelling it failed: {summary_of(error)}")
        else:
            problems.append("")

    # Runners' own calls take no time limit.
    thread = threading.Thread(target=cancel, daemon=True)
    thread.start()
    try:
        thread.join(CANCEL_SECONDS)
    except BaseException:
        warn_of(job.describe(), "the wait for it was interrupted")
        raise
    if problem := problems[-1]:
        warn_of(job.describe(), problem)
    else:
        _LOG.info("The job has stopped.")


def summary_of(error: Exception | str) -> str:
    """Returns the line of a runner's message that says what happened.

    Such a message may hold a worker's Python traceback, which ends with that line, and a Java
    stack trace, which starts with it.
    """
    if callable(details := getattr(error, "details", None)):
        error = details()  # gRPC's errors
    lines = str(error).strip().splitlines()
    starts = [index for index, line in enumerate(lines) if "Traceback (most recent" in line]
    if starts:
        lines = [line for line in lines[starts[-1] + 1 :] if line[:1].strip()]
    line = _JAVA_CLASSES.sub("", lines[0]).rstrip(".") if lines else "no cause was given"
    return "a Python worker died, perhaps for lack of memory" if _HUNG_UP.search(line) else line


@contextlib.contextmanager
def _first_interrupt_held() -> Iterator[None]:
    """Delays a signal to the block's end, since a half-submitted job has no id to cancel it by."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    held = []

    def restore() -> None:
        for number, handler in handlers.items():
            signal.signal(number, handler)

    def hold(number: int, frame: Any) -> None:
        held.append(number)
        restore()

    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    handlers = {number: handler for number, handler in handlers.items() if callable(handler)}
    for number in handlers:
        signal.signal(number, hold)
    try:
        yield
    finally:
        restore()
        for received in held:
            signal.raise_signal(received)
