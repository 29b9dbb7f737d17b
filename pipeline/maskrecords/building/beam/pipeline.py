"""Runs a build's Beam pipeline on the runner that the options name."""

import os
from collections.abc import Sequence

import apache_beam as beam
from apache_beam.options.pipeline_options import DirectOptions, PipelineOptions, StandardOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

from maskrecords import storage
from maskrecords.building.beam import transforms
from maskrecords.building.beam.options import DASK, LOCAL, runner_kind
from maskrecords.building.planning import Plan
from maskrecords.building.runners import local


def run_pipeline(plan: Plan, root: str, saved_scans: Sequence[str], shards: int) -> None:
    """Writes the samples of a saved scan to `shards` shards, and returns once all are written."""
    options = PipelineOptions(list(plan.options.beam_args))
    storage.configure(plan.options.beam_args)
    name = options.view_as(StandardOptions).runner
    if runner_kind(name) == DASK:
        from maskrecords.building.runners.dask import run_on_dask

        run_on_dask(options, len(saved_scans), lambda p: _add_steps(p, plan, root, saved_scans))
        return
    runner = _local_runner(plan, options, shards) if runner_kind(name) == LOCAL else name
    pipeline = beam.Pipeline(runner, options)
    _add_steps(pipeline, plan, root, saved_scans)
    pipeline.run().wait_until_finish()


def _add_steps(pipeline: beam.Pipeline, plan: Plan, root: str, saved_scans: Sequence[str]) -> None:
    _ = (
        pipeline
        | transforms.ScanFolders(plan, saved=saved_scans)
        | transforms.GroupMasks(plan)
        | transforms.NormalizeShapes(plan)
        | transforms.WriteRecords(plan, root)
    )


def _local_runner(plan: Plan, options: PipelineOptions, shards: int) -> FnApiRunner:
    """Returns the engine behind `DirectRunner`, which itself would first download Prism."""
    direct = options.view_as(DirectOptions)
    given = " ".join(plan.options.beam_args)
    if "--direct_num_workers" not in given or not direct.direct_num_workers:
        wanted = _cores() if plan.options.workers is None else plan.options.workers
        direct.direct_num_workers = max(1, min(wanted, shards))
    if "--direct_running_mode" not in given and direct.direct_num_workers > 1:
        direct.direct_running_mode = "multi_processing"
    if direct.direct_running_mode == "multi_processing" and plan.options.workers != 0:
        local.fork_workers(direct.direct_num_workers)
    return FnApiRunner()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
