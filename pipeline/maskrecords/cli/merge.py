"""`maskrecords merge`."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import click

from maskrecords.cli import build_summary
from maskrecords.cli.build import prepare
from maskrecords.cli.flags import flags_of, given
from maskrecords.cli.running import output_options, print_result
from maskrecords.merging.driver import MergeResult, merge
from maskrecords.merging.options import MergeOptions


def summary(result: MergeResult, out: str) -> Iterator[str]:
    # The warnings were logged before the copying began.
    lines = build_summary.summary(dataclasses.replace(result, warnings=[]), out)
    yield next(lines)
    yield f"  {'parts':<10} {', '.join(f'{name} {n:,}' for name, n in result.parts.items())}"
    if result.version is not None:
        yield f"  {'copied':<10} {result.copied:,}"
    yield from lines


@click.command()
@click.argument("datasets", nargs=-1, required=True, metavar="DATASET...")
@click.argument("out")
@flags_of(MergeOptions)
@click.option("--dry-run", is_flag=True, help="Show the classes and the warnings, and stop there.")
@output_options
def command(datasets: tuple[str, ...], out: str, as_json: bool, **options: Any) -> None:
    """Join built data sets into one in OUT, by the names of their classes.

    No image is decoded, and every sample stays in its split. A later run copies only what has
    changed.

    \b
    Examples:
      maskrecords merge cells/ nuclei/ both/
      maskrecords merge a/records b/records both/ --names a,b --map Cell=cell --absent b:dust
    """
    prepare({}, options)
    result = merge(datasets, out, **given(options))
    print_result(summary(result, out), result, as_json)
