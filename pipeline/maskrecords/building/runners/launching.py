"""Runs a Beam job on the runner that the options name."""

import os
from collections.abc import Callable, Sequence

import apache_beam as beam
from apache_beam.options.pipeline_options import DirectOptions, PipelineOptions, StandardOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

from maskrecords import storage
from maskrecords.building.beam.options import DASK, LOCAL, runner_kind
from maskrecords.building.runners import local


def run(
    beam_args: Sequence[str],
    workers: int | None,
    roots: int,
    add_steps: Callable[[beam.Pipeline], None],
    name: str,
) -> None:
    """Returns once the job has finished, and raises if it failed.

    Args:
        beam_args: Beam's flags.
        workers: The value of `--workers`. Unless it is 0, this must be a helper process.
        roots: How many independent pieces of work the graph starts from.
        add_steps: Adds a linear graph without side inputs to a pipeline.
        name: A word for the job's name, such as "write".
    """
    options = PipelineOptions(list(beam_args))
    storage.configure(beam_args)
    runner = options.view_as(StandardOptions).runner
    if runner_kind(runner) == DASK:
        from maskrecords.building.runners.dask import run_on_dask

        run_on_dask(options, roots, add_steps)
        return
    if runner_kind(runner) == LOCAL:
        runner = _local_runner(options, " ".join(beam_args), workers, roots)
    pipeline = beam.Pipeline(runner, options)
    add_steps(pipeline)
    pipeline.run().wait_until_finish()


def _local_runner(
    options: PipelineOptions, given: str, workers: int | None, roots: int
) -> FnApiRunner:
    """Returns the engine behind `DirectRunner`, which itself would first download Prism."""
    direct = options.view_as(DirectOptions)
    if "--direct_num_workers" not in given or not direct.direct_num_workers:
        wanted = _cores() if workers is None else workers
        direct.direct_num_workers = max(1, min(wanted, roots))
    if "--direct_running_mode" not in given and direct.direct_num_workers > 1:
        direct.direct_running_mode = "multi_processing"
    if direct.direct_running_mode == "multi_processing" and workers != 0:
        local.fork_workers(direct.direct_num_workers)
    return FnApiRunner()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
