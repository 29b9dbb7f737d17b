"""Runs a Beam job on the runner that the options name."""

import contextlib
import os
from collections.abc import Callable, Sequence
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import (
    DebugOptions,
    DirectOptions,
    GoogleCloudOptions,
    PipelineOptions,
    PortableOptions,
    StandardOptions,
)
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.runners.portability.portable_runner import PortableRunner
from apache_beam.runners.runner import create_runner

from maskrecords import storage
from maskrecords.building.beam.options import DASK, DATAFLOW, FLINK, LOCAL, SPARK, runner_kind
from maskrecords.building.runners import flink, job_servers, local, supervision
from maskrecords.building.runners.beam_job import BeamJob
from maskrecords.internals.beam import new_pipeline
from maskrecords.internals.grpc import listening_on_loopback_only

AddSteps = Callable[[beam.Pipeline], None]


def run(
    beam_args: Sequence[str], workers: int | None, roots: int, add_steps: AddSteps, name: str
) -> None:
    """Returns once the job has finished, and raises if it failed. An interrupt cancels it.

    Args:
        beam_args: Beam's flags.
        workers: The value of `--workers`. Unless it is 0, this must be a helper process.
        roots: How many independent pieces of work the graph starts from.
        add_steps: Adds a linear graph without side inputs to a pipeline.
        name: A word for the job's name, such as "write".
    """
    options = PipelineOptions(list(beam_args))
    storage.configure(beam_args)
    runner_name = options.view_as(StandardOptions).runner
    kind = runner_kind(runner_name)
    name = f"{options.view_as(GoogleCloudOptions).job_name or 'maskrecords'}-{name}"
    if kind == DASK:
        from maskrecords.building.runners.dask import run_on_dask

        run_on_dask(options, roots, add_steps, name)
        return
    if kind == LOCAL:
        runner = _local_runner(options, " ".join(beam_args), workers, roots)
    else:
        runner = create_runner(runner_name)
    # Beam opens ports for workers on this machine, and would take code from anyone who calls.
    with contextlib.nullcontext() if _has_docker(options) else listening_on_loopback_only():
        if isinstance(runner, PortableRunner):
            _run_portable(kind, runner, options, roots, add_steps, name)
        elif kind == DATAFLOW:
            supervision.supervise(BeamJob(runner, options, add_steps, name, "on Dataflow"))
        else:
            pipeline = new_pipeline(runner, options)
            add_steps(pipeline)
            pipeline.run().wait_until_finish()


def _has_docker(options: PipelineOptions) -> bool:
    """A container may have to reach this process through another interface than loopback."""
    return options.view_as(PortableOptions).environment_type == "DOCKER"


def _run_portable(
    kind: str, runner: Any, options: PipelineOptions, roots: int, add_steps: AddSteps, name: str
) -> None:
    # Beam would run `pip freeze` for each job, to put the list in the workers' logs.
    options.view_as(DebugOptions).add_experiment("disable_logging_submission_environment")
    endpoint = options.view_as(PortableOptions).job_endpoint
    given = options.get_all_options(drop_default=True)
    with contextlib.ExitStack() as stack:
        server = None
        if endpoint and endpoint != "embed":
            server = job_servers.connect(options)
        elif not endpoint and kind in (FLINK, SPARK) and not given.get(f"{kind}_submit_uber_jar"):
            if kind == FLINK:
                flink.check_cluster(options)
            server = stack.enter_context(job_servers.started(kind, options))
        if server and server.is_for_flink():
            flink.run_on_flink(runner, options, server, roots, add_steps, name)
        else:
            place = f"at {server.endpoint}" if server else f"on {type(runner).__name__}"
            supervision.supervise(BeamJob(runner, options, add_steps, name, place))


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
