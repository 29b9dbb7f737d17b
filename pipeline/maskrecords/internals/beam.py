"""The private parts of Apache Beam: its option parsers, its local workers and its introspection."""

import argparse
import contextlib
import inspect
import shutil
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.pipeline import Pipeline
from apache_beam.portability import python_urns
from apache_beam.runners.portability.fn_api_runner import worker_handlers
from apache_beam.runners.worker import sdk_worker
from apache_beam.transforms import core


def add_pipeline_options(parser: argparse.ArgumentParser) -> None:
    """Declares the flags of every class of pipeline options that has been imported."""
    for options in PipelineOptions.__subclasses__():
        add_flags = options._add_argparse_args
        # Some classes call a method that only Beam's own parser has.
        with contextlib.suppress(AttributeError):
            add_flags(parser)


def new_pipeline(runner: Any, options: PipelineOptions) -> Pipeline:
    """Returns a pipeline that leaves no temporary folder behind if it is never run.

    Beam makes that folder at once, and deletes it only at the end of `run`.
    """
    pipeline = Pipeline(runner, options)
    weakref.finalize(pipeline, shutil.rmtree, pipeline.local_tempdir, ignore_errors=True)
    return pipeline


def file_system_options() -> Any:
    """Returns the options that a pipeline or a worker gave Beam's file systems, or None."""
    return FileSystems._pipeline_options


def start_local_workers_with(start: Callable[[str, str], None]) -> None:
    """Makes `multi_processing` mode call `start(address, worker_id)` and not start a shell."""

    @worker_handlers.WorkerHandler.register_environment(python_urns.SUBPROCESS_SDK, bytes)
    class Handler(worker_handlers.GrpcWorkerHandler):
        def __init__(self, command: bytes, *arguments: Any) -> None:
            super().__init__(*arguments)

        def host_from_worker(self) -> str:
            return "127.0.0.1"

        def start_worker(self) -> None:
            start(self.control_address, self.worker_id)

        def stop_worker(self) -> None:
            """The worker ends with its process group."""


def job_id_of(result: Any) -> str:
    """Returns the id of a submitted job. Only Dataflow's result has a public way to tell it."""
    return result.job_id() if hasattr(result, "job_id") else result._job_id


def run_worker(address: str, worker_id: str) -> None:
    sdk_worker.SdkHarness(address, worker_id=worker_id).run()


@contextlib.contextmanager
def remembering_signatures() -> Iterator[None]:
    """Beam inspects every method of every step some eight times, a fifth of an analysis's time."""
    find, known = core.get_function_args_defaults, {}

    def find_once(function: Any) -> tuple[list[str], list[Any]]:
        if not (inspect.ismethod(function) and inspect.isfunction(function.__func__)):
            return find(function)
        if function.__func__ not in known:
            known[function.__func__] = find(function)
        names, defaults = known[function.__func__]
        return list(names), list(defaults)

    core.get_function_args_defaults = find_once
    try:
        yield
    finally:
        core.get_function_args_defaults = find
