"""Runs a job on Flink.

Beam's job server neither tells Flink's id for a job nor passes a cancellation on, so both go
through Flink's REST API.
"""

import contextlib
import logging
import socket
import time
import urllib.error
from collections.abc import Callable
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import (
    FlinkRunnerOptions,
    PipelineOptions,
    PortableOptions,
)

from maskrecords.building.beam.options import FlinkJobOptions
from maskrecords.building.runners import supervision
from maskrecords.building.runners.beam_job import BeamJob
from maskrecords.building.runners.flink_api import ENDED, FlinkApi
from maskrecords.building.runners.job_servers import JobServer
from maskrecords.errors import MaskRecordsError

_LOG = logging.getLogger(__name__)

_INSIDE_THE_JOB_SERVER = ("[auto]", "[local]", "[collection]")
_SUBMISSIONS = 3
_ASSUMED_SLOTS = 8


def check_cluster(options: PipelineOptions) -> None:
    """Raises if nothing answers at `--flink_master`. Flink's client would try for minutes."""
    master = options.view_as(FlinkRunnerOptions).flink_master
    if master in _INSIDE_THE_JOB_SERVER:
        return
    try:
        socket.create_connection(FlinkApi(master).address, timeout=10).close()
    except (OSError, ValueError) as error:
        raise MaskRecordsError(
            f"Expected Flink's REST API at {master}, found no answer ({error}). Start the "
            "cluster or correct --flink_master."
        ) from None


def run_on_flink(
    runner: Any,
    options: PipelineOptions,
    server: JobServer,
    roots: int,
    add_steps: Callable[[beam.Pipeline], None],
    name: str,
) -> None:
    _set_defaults(options, server, roots)
    for remaining in reversed(range(_SUBMISSIONS)):
        job = _FlinkJob(runner, options, add_steps, name, server)
        try:
            supervision.supervise(job)
            return
        except supervision.JobFailed:
            # Beam's retry options have no effect on a batch job, so only the cluster's can help.
            if not remaining or not job.lacked_a_restart():
                raise
        _LOG.warning(
            "The job failed, and Flink has no restart strategy, so it is submitted again from the "
            "start. Set restart-strategy.type on the cluster to redo only what was lost."
        )


def _set_defaults(options: PipelineOptions, server: JobServer, roots: int) -> None:
    """Spreads the job over the cluster. Flink's own default is a single task."""
    flink, job = options.view_as(FlinkRunnerOptions), options.view_as(FlinkJobOptions)
    # With each step's output on disk, tasks restart one by one and can take turns in a slot.
    job.execution_mode_for_batch = job.execution_mode_for_batch or "BATCH_FORCED"
    slots = []
    if flink.flink_master not in _INSIDE_THE_JOB_SERVER:
        with contextlib.suppress(OSError):
            slots = [one["slotsNumber"] for one in FlinkApi(flink.flink_master).task_managers()]
            if not slots:
                _LOG.warning("Flink has no task manager. The job will wait for one.")
    elif server.is_ours:
        return
    if flink.parallelism == -1 and job.execution_mode_for_batch == "BATCH_FORCED":
        # Keys are dealt to tasks by a hash, so twice as many tasks as slots even out the load.
        flink.parallelism = 2 * max(1, min(sum(slots) or _ASSUMED_SLOTS, roots))
    elif flink.parallelism == -1 and slots:
        flink.parallelism = max(1, min(sum(slots), roots))
    if slots and "sdk_worker_parallelism" not in options.get_all_options(drop_default=True):
        # A task manager's slots would otherwise share one Python process.
        options.view_as(PortableOptions).sdk_worker_parallelism = max(1, *slots)


class _FlinkJob(BeamJob):
    def __init__(
        self,
        runner: Any,
        options: PipelineOptions,
        add_steps: Callable[[beam.Pipeline], None],
        name: str,
        server: JobServer,
    ) -> None:
        super().__init__(runner, options, add_steps, name, f"at {server.endpoint}")
        self._server = server
        self._master = options.view_as(FlinkRunnerOptions).flink_master
        self._api: FlinkApi | None = None
        self._id = ""
        self._last_failure = 0

    def describe(self) -> str:
        if self._api and self._id:
            return f"Flink job {self._id} ({self.name}) at {self._api.url}"
        return f"Flink job named {self.name}"

    def submit(self) -> None:
        super().submit()
        with contextlib.suppress(Exception):
            self._api = self._find_api()

    def _find_api(self) -> FlinkApi | None:
        master = self._master
        if master == "[auto]":
            master = self._server.option_of(self.name, "flink_master") or master
        if master in _INSIDE_THE_JOB_SERVER:
            return None
        api = FlinkApi(master)
        try:
            api.task_managers()
        except OSError as error:
            _LOG.warning(
                "Flink's REST API at %s gave no answer (%s), so this command cannot cancel its "
                "job. Check that Flink is running, and give a --flink_master that both this "
                "machine and the job server can reach.",
                api.url,
                error,
            )
            return None
        return api

    def _show(self, state: str) -> None:
        """Shows Flink's state in place of the job server's, which is "running" throughout."""
        if self._api is None:
            super()._show(state)
            return
        with contextlib.suppress(OSError):
            if job := self._api.job_named(self.name):
                self._id = job["jid"]
                super()._show(job["state"])
                if job["state"] not in (*ENDED, "FAILING", "INITIALIZING"):
                    self._show_failures(self._api)

    def _show_failures(self, api: FlinkApi) -> None:
        failures = api.failures(self._id)
        if failures and failures[0]["timestamp"] > self._last_failure:
            self._last_failure = failures[0]["timestamp"]
            cause = supervision.summary_of(failures[0]["stacktrace"])
            _LOG.warning("A task failed, and Flink will run it again: %s.", cause)

    def has_finished(self) -> bool:
        try:
            return super().has_finished()
        except supervision.JobFailed:
            # The job server also reports a failure when it has only lost sight of the job.
            with contextlib.suppress(OSError):
                job = self._api.job_named(self.name) if self._api else None
                if job and job["state"] not in ENDED:
                    cause = supervision.summary_of(self.failure)
                    raise RuntimeError(f"The job server lost the job: {cause}") from None
            raise

    def lacked_a_restart(self) -> bool:
        """Whether the job failed for a reason other than Python's, and Flink made no retry."""
        with contextlib.suppress(OSError):
            if self._api and self._id and "Traceback" not in self.failure:
                return "NoRestartBackoffTimeStrategy" in self._api.fatal_failure(self._id)
        return False

    def cancel(self) -> None:
        if self._api is None:
            super().cancel()
            if not (self._server.is_ours and self._master in _INSIDE_THE_JOB_SERVER):
                raise RuntimeError("only Flink's REST API can, and --flink_master led to none")
            return
        # The job server may still be handing the job over, and cannot be stopped from doing so.
        while not (job := self._api.job_named(self.name)):
            if self._has_ended():
                return
            time.sleep(0.2)
        self._id = job["jid"]
        while job and job["state"] not in ENDED:
            # Flink refuses while it sets the job up, or if the job has just ended.
            with contextlib.suppress(urllib.error.HTTPError):
                self._api.cancel(self._id)
            time.sleep(0.2)
            job = self._api.job_named(self.name)
