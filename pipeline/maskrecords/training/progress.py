"""Shows how far a run is: as a bar on a terminal, and otherwise in a line now and then."""

import contextlib
import logging
import math
import sys
import time
from collections.abc import Callable, Iterator
from typing import SupportsFloat

from maskrecords import console
from maskrecords.training.planning import TrainingPlan

_LOG = logging.getLogger(__name__)

_SHORTEST_PAUSE, _LONGEST_PAUSE = 15, 300


@contextlib.contextmanager
def training_progress(plan: TrainingPlan, done: int) -> Iterator[Callable[[SupportsFloat], None]]:
    """Yields a function to call with the loss of each step after the first `done`."""
    if not sys.stderr.isatty():
        yield ProgressLines(plan, done).add
        return
    with console.progress("Training", plan.steps) as advance:
        advance(done)
        yield lambda _: advance(1)


class ProgressLines:
    """Logs the step, the mean loss since the line before, and the time that is left."""

    def __init__(
        self, plan: TrainingPlan, done: int, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._plan, self._done, self._clock = plan, done, clock
        self._first_step = done + 1
        self._start = self._last_line = 0.0
        # Reading a loss waits for the device, so they are read only for a line.
        self._losses: list[SupportsFloat] = []

    def add(self, loss: SupportsFloat) -> None:
        self._done += 1
        self._losses.append(loss)
        plan, now = self._plan, self._clock()
        if self._done == self._first_step:
            # The first step also traces the graph, so it says nothing about the pace.
            self._start = self._last_line = now
            return
        # The lines thin out, so that a day's run leaves some hundreds.
        pause = min(max(_SHORTEST_PAUSE, (now - self._start) / 10), _LONGEST_PAUSE)
        if now - self._last_line < pause or self._done == plan.steps:
            return
        pace = (now - self._start) / (self._done - self._first_step)
        mean = sum(map(float, self._losses)) / len(self._losses)
        _LOG.info(
            f"Step {self._done:,} of {plan.steps:,}, in epoch {plan.epoch_of(self._done):,}: "
            f"loss {mean:.4f}, about {_duration(pace * (plan.steps - self._done))} left"
        )
        self._last_line, self._losses = now, []


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{math.ceil(seconds)} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
