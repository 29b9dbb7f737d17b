"""A job that is reached through Beam's own interface: on a job server, or on Dataflow."""

import logging
import time
import uuid
from collections.abc import Callable
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import GoogleCloudOptions, PipelineOptions
from apache_beam.runners.runner import PipelineState

from maskrecords.building.runners.supervision import JobFailed, summary_of
from maskrecords.internals.beam import job_id_of, new_pipeline

_LOG = logging.getLogger(__name__)


class BeamJob:
    """`place` says where the job runs, as in "at localhost:8099"."""

    def __init__(
        self,
        runner: Any,
        options: PipelineOptions,
        add_steps: Callable[[beam.Pipeline], None],
        name: str,
        place: str,
    ) -> None:
        # Every runner takes the job's name from this option. No two jobs may share one.
        self.name = f"{name}-{uuid.uuid4().hex[:8]}"
        options.view_as(GoogleCloudOptions).job_name = self.name
        self.failure = ""
        self._place = place
        self._pipeline = new_pipeline(runner, options)
        self._result: Any = None
        self._state = ""
        add_steps(self._pipeline)

    def describe(self) -> str:
        return f"job {job_id_of(self._result) if self._result else self.name} {self._place}"

    def submit(self) -> None:
        self._result = self._pipeline.run()

    def has_finished(self) -> bool:
        state = self._result.state
        self._show(state)
        if not PipelineState.is_terminal(state):
            return False
        raised = None
        try:
            self._result.wait_until_finish()
        except Exception as error:
            self.failure, raised = str(error), error
        if state == PipelineState.DONE:
            return True
        if state != PipelineState.FAILED:
            raise self._failed("was cancelled by someone else") from raised
        cause = self.failure.partition("in state FAILED: ")[2] or self.failure
        raise self._failed(f"failed: {summary_of(cause)}") from raised

    def cancel(self) -> None:
        self._result.cancel()
        while not self._has_ended():
            time.sleep(0.5)

    def _has_ended(self) -> bool:
        return PipelineState.is_terminal(self._result.state)

    def _show(self, state: str) -> None:
        """Logs a change of state. The first line also says where the job is."""
        if state != self._state:
            subject = "job" if self._state else self.describe()
            _LOG.info("The %s is %s.", subject, state.lower())
            self._state = state

    def _failed(self, what: str) -> JobFailed:
        return JobFailed(
            f"The {self.describe()} {what}. Nothing was published; mend the cause (--verbose "
            "shows more), then run the command again to go on from the finished work."
        )
