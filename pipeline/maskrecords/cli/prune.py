"""`maskrecords prune`."""

import click
from rich.filesize import decimal

from maskrecords.cli.running import output_options, print_result
from maskrecords.versions.pruning import prune


@click.command()
@click.argument("out")
@click.option(
    "--keep", default=1, show_default=True, metavar="N", help="How many versions to keep."
)
@click.option("--merge", is_flag=True, help="First merge small shards, as a new version.")
@output_options
def command(out: str, keep: int, merge: bool, as_json: bool) -> None:
    """Delete old versions of the data set in OUT, to free their space.

    A job that is still reading a deleted version fails, so keep as many as may be in use.

    \b
    Example:
      maskrecords prune records/ --keep 3 --merge
    """
    result = prune(out, keep=keep, merge=merge)
    if as_json:
        print_result([], result, as_json)
        return
    if result.merged_shards:
        click.echo(f"Merged {result.merged_shards:,} small shards as version {result.kept[-1]}.")
    click.echo(f"Versions removed: {len(result.removed):,}. Freed: {decimal(result.freed_bytes)}.")
    click.echo(f"Versions kept: {', '.join(map(str, result.kept))}.")
