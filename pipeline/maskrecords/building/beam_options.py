"""Beam's own command-line options."""

import argparse
import contextlib
from collections.abc import Sequence

from apache_beam.options.pipeline_options import PipelineOptions

from maskrecords.errors import UsageError


def unknown_arguments(arguments: Sequence[str]) -> list[str]:
    """Returns the arguments that no class of Beam options takes."""
    if any("dask" in argument.lower() for argument in arguments):
        _declare_dask_options()
    parser = argparse.ArgumentParser(
        add_help=False, allow_abbrev=False, exit_on_error=False, conflict_handler="resolve"
    )
    for options in PipelineOptions.__subclasses__():
        # Some classes add their options through a method of Beam's own parser.
        with contextlib.suppress(AttributeError):
            options._add_argparse_args(parser)
    try:
        return parser.parse_known_args(arguments)[1]
    except argparse.ArgumentError as error:
        raise UsageError(f"Beam's {error}.") from None


def _declare_dask_options() -> None:
    try:
        import apache_beam.runners.dask.dask_runner  # noqa: F401
    except ImportError as error:
        raise UsageError(
            "The Dask runner needs Dask, which is not installed. Install maskrecords with its "
            "`dask` extra, here and on every worker."
        ) from error
