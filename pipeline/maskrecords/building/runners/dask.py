"""Runs a job on a Dask cluster."""

import contextlib
import logging
import time
from collections.abc import Callable
from typing import Any

import apache_beam as beam
import distributed
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.dask.dask_runner import DaskOptions, DaskRunner

from maskrecords.building.runners import current_sample, supervision
from maskrecords.errors import MaskRecordsError
from maskrecords.internals.beam import new_pipeline

_LOG = logging.getLogger(__name__)

_CONNECT_SECONDS = 10
_POLL_SECONDS = 1
_PATIENCE_SECONDS = 120


def run_on_dask(
    options: PipelineOptions, roots: int, add_steps: Callable[[beam.Pipeline], None], name: str
) -> None:
    """Returns once the job has finished, and raises if the cluster has no worker left."""
    dask = options.view_as(DaskOptions)
    if not dask.npartitions and not dask.partition_size:
        # The runner's default would put up to 128 roots, and so all the work, on one worker.
        dask.npartitions = roots
    dask.name = dask.name or name
    if dask.address:
        is_given = isinstance(dask.timeout, int)
        _check_scheduler(dask.address, dask.timeout if is_given else _CONNECT_SECONDS)
    pipeline = new_pipeline(DaskRunner(), options)
    add_steps(pipeline)
    with contextlib.closing(_DaskJob(pipeline, dask.name)) as job:
        supervision.supervise(job)


def _check_scheduler(address: str, seconds: int) -> None:
    try:
        distributed.Client(address, timeout=seconds, set_as_default=False).close()
    except OSError:
        raise MaskRecordsError(
            f"Expected a Dask scheduler at {address}, found no answer within {seconds} s. Start "
            "it or correct --dask_client_address; --dask_connection_timeout waits longer."
        ) from None


class _DaskJob:
    """Dask has no jobs as such. It knows the work by the client that wants it."""

    def __init__(self, pipeline: beam.Pipeline, name: str) -> None:
        self._pipeline = pipeline
        self._description = f"Dask job named {name}"
        self._result: Any = None
        self._last_seen = 0.0
        self._workers: set[str] = set()

    def describe(self) -> str:
        return self._description

    def submit(self) -> None:
        self._result = self._pipeline.run()
        client = self._result.client
        self._description = f"Dask job of {client.id} at {client.scheduler.address}"
        self._last_seen = time.monotonic()
        _LOG.info("The %s is running.", self._description)

    def has_finished(self) -> bool:
        client, futures = self._result.client, self._result.futures
        with contextlib.suppress(TimeoutError):
            distributed.wait(futures, timeout=_POLL_SECONDS)
        if all(future.done() for future in futures):
            self._result.wait_until_finish()
            _LOG.info("The job is finished.")
            return True
        processing = client.processing()
        for worker in self._workers - processing.keys():
            _LOG.warning("The Dask worker %s is gone, and its work will be done again.", worker)
        self._workers = set(processing)
        if processing:
            self._last_seen = time.monotonic()
            if not any(processing.values()):
                # After a worker dies, Dask may leave its queue alone until some task ends.
                client.submit(int, pure=False).result(_PATIENCE_SECONDS)
        elif time.monotonic() - self._last_seen > _PATIENCE_SECONDS:
            raise MaskRecordsError(
                f"The Dask cluster has had no worker for {_PATIENCE_SECONDS} s. Start one, "
                "then run the command again to go on from the finished work."
            )
        return False

    def cancel(self) -> None:
        """Dask lets a cancelled task run to its end, so tasks are asked to leave off."""
        client = self._result.client
        keys = [future.key for future in self._result.futures]
        self._result.cancel()
        while client.run_on_scheduler(_knows_any, keys):
            time.sleep(0.1)
        while True:
            wanted = {key for tasks in client.processing().values() for key in tasks}
            running = {key for tasks in client.run(_heed_cancellation).values() for key in tasks}
            if running <= wanted:
                return
            time.sleep(0.2)

    def close(self) -> None:
        if self._result:
            self._result.client.close()


def _knows_any(keys: list[Any], dask_scheduler: Any) -> bool:
    return any(key in dask_scheduler.tasks for key in keys)


def _heed_cancellation(dask_worker: Any) -> list[Any]:
    """Makes a worker's cancelled tasks end at their next sample. Returns its running tasks."""
    current_sample.stop_when(_is_cancelled)
    return [task.key for task in dask_worker.state.all_running_tasks]


def _is_cancelled() -> bool:
    try:
        worker = distributed.get_worker()
    except ValueError:
        return False  # This thread is not one of Dask's.
    return worker.state.tasks[worker.get_current_task()].state == "cancelled"
