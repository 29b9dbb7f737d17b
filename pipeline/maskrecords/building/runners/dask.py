"""Runs a pipeline on a Dask cluster."""

import contextlib
import time
from collections.abc import Callable

import apache_beam as beam
import distributed
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.dask.dask_runner import DaskOptions, DaskRunner

from maskrecords.errors import MaskRecordsError

_POLL_SECONDS = 1
_PATIENCE_SECONDS = 120


def run_on_dask(
    options: PipelineOptions, roots: int, add_steps: Callable[[beam.Pipeline], None]
) -> None:
    """Returns once the pipeline has finished, and raises if the cluster has no worker left."""
    dask = options.view_as(DaskOptions)
    if not dask.npartitions and not dask.partition_size:
        # The runner's default would put up to 128 roots, and so all the work, on one worker.
        dask.npartitions = roots
    pipeline = beam.Pipeline(DaskRunner(), options)
    add_steps(pipeline)
    result = pipeline.run()
    with result.client as client:
        last_seen = time.monotonic()
        while not all(future.done() for future in result.futures):
            with contextlib.suppress(TimeoutError):
                distributed.wait(result.futures, timeout=_POLL_SECONDS)
            if processing := client.processing():
                last_seen = time.monotonic()
                if not any(processing.values()):
                    # After a worker dies, Dask may leave its queue alone until some task ends.
                    client.submit(int, pure=False).result(_PATIENCE_SECONDS)
            elif time.monotonic() - last_seen > _PATIENCE_SECONDS:
                raise MaskRecordsError(
                    f"The Dask cluster has had no worker for {_PATIENCE_SECONDS} s. Start one, "
                    "then run the command again to go on from the finished work."
                )
        result.wait_until_finish()
