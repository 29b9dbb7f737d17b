"""`maskrecords verify`."""

import sys

import click

from maskrecords.cli.running import output_options, print_result, version_option
from maskrecords.text import counted
from maskrecords.versions.verifying import verify


@click.command()
@click.argument("out")
@version_option
@output_options
def command(out: str, version: int | None, as_json: bool) -> None:
    """Check every file of the data set in OUT against its manifest.

    Exits with 1 if one is missing or damaged. The next build then repairs it.

    \b
    Example:
      maskrecords verify records/
    """
    result = verify(out, version=version)
    if as_json:
        print_result([], {"ok": result.ok, **vars(result)}, as_json)
    elif result.ok:
        click.echo(f"Version {result.version} is whole: {counted(result.shards, 'shard')} checked.")
    else:
        for damage in result.damage:
            click.echo(f"{damage.path}: {damage.problem}")
        click.echo(f"Version {result.version} is damaged. Build or merge it again to repair it.")
    sys.exit(0 if result.ok else 1)
