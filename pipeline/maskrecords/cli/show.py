"""`maskrecords show`."""

from typing import Any

import click

import maskrecords
from maskrecords.cli.flags import given
from maskrecords.cli.running import (
    json_option,
    loading_tensorflow,
    print_json,
    verbose_option,
    version_option,
)


@click.command()
@click.argument("out")
@click.option("--out", "path", default="batch.png", show_default=True, metavar="FILE")
@click.option("-n", type=click.IntRange(1, 256), default=16, show_default=True)
@version_option
@json_option
@verbose_option
def command(out: str, path: str, as_json: bool, **options: Any) -> None:
    """Draw what a model receives from the data set OUT, as a PNG.

    \b
    Example:
      maskrecords show records/ --out batch.png
    """
    with loading_tensorflow():
        import tensorflow  # noqa: F401
    maskrecords.show(out, path=path, **given(options))
    click.echo(f"Wrote {path}", err=as_json)
    if as_json:
        print_json({"path": path})
