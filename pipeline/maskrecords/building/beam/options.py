"""Checks the command-line options that are meant for Beam."""

import argparse
from collections.abc import Sequence

from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.runner import create_runner

from maskrecords.errors import UsageError
from maskrecords.internals.beam import add_pipeline_options

LOCAL, DASK, FLINK, SPARK, DATAFLOW = "direct", "dask", "flink", "spark", "dataflow"


class FlinkJobOptions(PipelineOptions):
    """An option of Flink's job server that Beam's Python side does not declare."""

    @classmethod
    def _add_argparse_args(cls, parser: argparse.ArgumentParser) -> None:
        modes = ["PIPELINED", "PIPELINED_FORCED", "BATCH", "BATCH_FORCED"]
        parser.add_argument("--execution_mode_for_batch", choices=modes)


def runner_kind(name: str | None) -> str:
    """Returns LOCAL, DASK or another runner's short name, for any spelling that Beam takes."""
    kind = (name or LOCAL).rpartition(".")[2].lower().removesuffix("runner")
    return LOCAL if kind in ("switchingdirect", "fnapi") else kind


def unknown_arguments(arguments: Sequence[str]) -> list[str]:
    """Returns the arguments that no class of Beam options takes, and raises on wrong values."""
    if any("dask" in argument.lower().partition("/")[0] for argument in arguments):
        _declare_dask_options()
    parser = argparse.ArgumentParser(
        add_help=False, allow_abbrev=False, exit_on_error=False, conflict_handler="resolve"
    )
    add_pipeline_options(parser)
    try:
        known, unknown = parser.parse_known_args(arguments)
        if runner_kind(known.runner) not in (LOCAL, DASK):
            create_runner(known.runner)
    except (argparse.ArgumentError, ImportError, ValueError) as error:
        raise UsageError(f"Beam's options: {error}") from None
    if getattr(known, "address", None) and runner_kind(known.runner) != DASK:
        raise UsageError("--dask_client_address has no effect alone. Add --runner DaskRunner.")
    if runner_kind(known.runner) == "portable" and not known.job_endpoint:
        raise UsageError(
            "--runner PortableRunner needs a job server. Add --job_endpoint HOST:PORT."
        )
    return unknown


def _declare_dask_options() -> None:
    try:
        import apache_beam.runners.dask.dask_runner  # noqa: F401
    except ImportError as error:
        raise UsageError(
            "The Dask runner needs Dask, which is not installed. Install maskrecords with its "
            "`dask` extra, here and on every worker."
        ) from error
