"""`maskrecords update`."""

from typing import Any

import click

from maskrecords.building.driver import update
from maskrecords.cli.build import TAKES_BEAM_OPTIONS, build_flags, prepare
from maskrecords.cli.build_summary import summary
from maskrecords.cli.flags import given
from maskrecords.cli.running import print_result


@click.command(context_settings=TAKES_BEAM_OPTIONS)
@click.argument("out")
@build_flags
def command(out: str, as_json: bool, **options: Any) -> None:
    """Build the data set in OUT again, from its stored source and with its stored options.

    A flag overrides the stored option. Beam's options are not stored.

    \b
    Example:
      maskrecords update records/
    """
    prepare({"OUT": out}, options)
    result = update(out, **given(options))
    print_result(summary(result, out), result, as_json)
