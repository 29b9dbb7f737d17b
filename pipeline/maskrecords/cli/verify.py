"""`maskrecords verify`."""

import dataclasses
import sys

import click

from maskrecords.cli.running import json_option, print_json, verbose_option, version_option
from maskrecords.versions.verifying import verify


@click.command()
@click.argument("out")
@version_option
@json_option
@verbose_option
def command(out: str, version: int | None, as_json: bool) -> None:
    """Check every file of the data set in OUT against its manifest.

    Exits with 1 if one is missing or damaged. The next build then repairs it.

    \b
    Example:
      maskrecords verify records/
    """
    result = verify(out, version=version)
    if as_json:
        print_json({"ok": result.ok, **dataclasses.asdict(result)})
    elif result.ok:
        click.echo(f"Version {result.version} is whole: {result.shards:,} shards checked.")
    else:
        for damage in result.damage:
            click.echo(f"{damage.path}: {damage.problem}")
        click.echo(
            f"Version {result.version} is damaged. Run its build command again to repair it."
        )
    sys.exit(0 if result.ok else 1)
