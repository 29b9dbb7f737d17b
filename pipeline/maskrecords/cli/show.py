"""`maskrecords show`."""

import importlib
from typing import Any

import click

from maskrecords import storage
from maskrecords.cli.choosing.flags import choice_flags, pop_choice
from maskrecords.cli.flags import flags_of, given
from maskrecords.cli.running import loading_tensorflow, output_options, print_result, version_option
from maskrecords.planning.augment import Augment
from maskrecords.records.dataset import open_dataset
from maskrecords.reporting.options import ShowOptions


@click.command()
@click.argument("out")
@click.option(
    "-o",
    "--out",
    "path",
    default="batch.png",
    metavar="FILE",
    help="The PNG to write. It replaces only a file that show wrote.  [default: batch.png]",
)
@click.option(
    "-n",
    type=click.IntRange(1, 256),
    default=16,
    metavar="N",
    help="Samples to draw.  [default: 16]",
)
@choice_flags("The splits to draw from; train, if there is one.", sampling=True)
@flags_of(ShowOptions)
@version_option
@output_options
def command(out: str, path: str, n: int, version: int | None, as_json: bool, **flags: Any) -> None:
    """Draw a training batch of the data set OUT, as a model receives it, to a PNG.

    \b
    Examples:
      maskrecords show records/
      maskrecords show records/ --size 256 --augment flip,scale,color --out augmented.png
      maskrecords show records/ --keep person --sampling balanced
    """
    choice = pop_choice(out, version, flags)
    options = ShowOptions(**given(flags)).model_dump(exclude_unset=True) | choice
    # A wrong call is refused before the seconds that TensorFlow takes to load.
    Augment.parse(options.get("augment"))
    open_dataset(out, version, fold=choice.get("fold")).shards(choice.get("split"))
    with loading_tensorflow():
        importlib.import_module("maskrecords.feeding.inputs")
        from maskrecords.reporting.showing import show
    sheet = show(out, n=n, path=path, version=version, **options)
    result = {"path": storage.locate(path), "height": sheet.height, "width": sheet.width}
    print_result([f"Wrote {path}"], result, as_json)
