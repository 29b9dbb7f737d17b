"""`maskrecords update`."""

from typing import Any

import click

from maskrecords.cli import build_summary, merge
from maskrecords.cli.build import TAKES_BEAM_OPTIONS, build_flags, prepare
from maskrecords.cli.flags import given
from maskrecords.cli.running import print_result
from maskrecords.merging.driver import MergeResult, update


@click.command(context_settings=TAKES_BEAM_OPTIONS)
@click.argument("out")
@build_flags
def command(out: str, as_json: bool, **options: Any) -> None:
    """Build the data set in OUT again, from its stored source and with its stored options.

    A flag overrides the stored option. Beam's options are not stored. A merge is made again from
    the current versions of its parts.

    \b
    Example:
      maskrecords update records/
    """
    prepare({"OUT": out}, options)
    result = update(out, **given(options))
    if isinstance(result, MergeResult):
        print_result(merge.summary(result, out), result, as_json)
    else:
        print_result(build_summary.summary(result, out), result, as_json)
