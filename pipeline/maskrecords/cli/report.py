"""`maskrecords report`."""

from typing import Any

import click

from maskrecords.cli.flags import flags_of, given
from maskrecords.cli.running import output_options, print_result, version_option
from maskrecords.reporting.options import ReportOptions
from maskrecords.text import counted


@click.command()
@click.argument("out")
@click.argument("folder", metavar="DIR")
@flags_of(ReportOptions)
@version_option
@output_options
def command(out: str, folder: str, as_json: bool, **options: Any) -> None:
    """Write a page about the data set OUT to DIR/index.html.

    It shows findings, counts, plots, a gallery, the rejected files and what changed, and opens
    from disk with no server and no network.

    \b
    Example:
      maskrecords report records/ report/
    """
    from maskrecords.reporting.page import report

    result = report(out, folder, **given(options))
    lines = [
        f"Wrote {result.path}",
        f"  It lists {counted(result.samples, 'sample')}, and has pictures of {result.shown:,}.",
        *(
            f"  {found.severity.title()}: {found.title} ({counted(len(found.samples), 'sample')})"
            for found in result.findings
        ),
        *(f"Note: {note}" for note in result.notes),
    ]
    print_result(lines, result, as_json)
