"""`maskrecords export`."""

from typing import Any

import click

from maskrecords.cli.choosing.flags import choice_flags, pop_choice
from maskrecords.cli.flags import flags_of, given
from maskrecords.cli.running import output_options, print_result, version_option
from maskrecords.exporting.options import ExportOptions
from maskrecords.text import counted


@click.command()
@click.argument("out")
@click.argument("folder", metavar="DIR")
@flags_of(ExportOptions)
@choice_flags("Export only these splits.")
@version_option
@output_options
def command(out: str, folder: str, as_json: bool, **options: Any) -> None:
    """Write the data set OUT to DIR in another format.

    It replaces only files that an earlier export wrote, and says what the format cannot hold.

    \b
    Examples:
      maskrecords export records/ coco/ --format coco
      maskrecords export records/ yolo/ --format yolo --fold 0 --keep person
      maskrecords export records/ garden/ --format model-garden --version 3
    """
    from maskrecords.exporting.driver import export

    choice = pop_choice(out, options["version"], options)
    result = export(out, folder, **choice, **given(options))
    lines = [
        f"Exported {counted(result.samples, 'sample')} and {counted(result.instances, 'instance')} "
        f"of version {result.version} to {result.path} as {result.format}",
        *(f"Note: {note}" for note in result.notes),
    ]
    print_result(lines, result, as_json)
