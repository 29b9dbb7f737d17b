"""`maskrecords export`."""

import dataclasses
from typing import Any

import click

from maskrecords.cli.flags import flags_of, given
from maskrecords.cli.running import json_option, print_json, verbose_option, version_option
from maskrecords.exporting.options import ExportOptions
from maskrecords.text import counted


@click.command()
@click.argument("out")
@click.argument("folder", metavar="DIR")
@flags_of(ExportOptions)
@version_option
@json_option
@verbose_option
def command(out: str, folder: str, as_json: bool, **options: Any) -> None:
    """Write the data set OUT to DIR in another format.

    Run again, it replaces its own earlier files and no others. It says what the format cannot hold.

    \b
    Examples:
      maskrecords export records/ coco/ --format coco
      maskrecords export records/ garden/ --format model-garden --version 3
    """
    from maskrecords.exporting.driver import export

    result = export(out, folder, **given(options))
    lines = [
        f"Exported {counted(result.samples, 'sample')} and {counted(result.instances, 'instance')} "
        f"of version {result.version} to {result.path} as {result.format}",
        *(f"Note: {note}" for note in result.notes),
    ]
    click.echo("\n".join(lines), err=as_json)
    if as_json:
        print_json(dataclasses.asdict(result))
