"""`maskrecords predict`."""

import dataclasses
from typing import Any

import click

from maskrecords.cli.flags import flags_of, given
from maskrecords.cli.running import json_option, loading_tensorflow, print_json, verbose_option
from maskrecords.decoding.limits import Limits
from maskrecords.errors import DataError
from maskrecords.evaluation.prediction import predict
from maskrecords.serving.description import read_description


@click.command()
@click.argument("model_dir", metavar="MODEL")
@click.argument("images", nargs=-1, required=True, metavar="IMAGE...")
@click.option("--out", required=True, metavar="DIR", help="The folder to write predictions to.")
@flags_of(Limits, omit={"max_instances"})
@json_option
@verbose_option
def command(
    model_dir: str, images: tuple[str, ...], out: str, as_json: bool, **limits: Any
) -> None:
    """Run the model in MODEL on images, or on folders of them.

    \b
    For each image, at its own size:
      segment     DIR/<stem>.png, a class id for each pixel
      instances   DIR/<stem>.png, an object's number for each pixel, and DIR/<stem>.json
      detect      DIR/<stem>.json, with boxes, classes and scores
      classify    DIR/<stem>.json, with the label and every probability

    \b
    Example:
      maskrecords predict model/ photos/*.jpg --out predictions/
    """
    read_description(model_dir)
    with loading_tensorflow():
        import maskrecords.serving.exported  # noqa: F401

    result = predict(model_dir, images, out, **given(limits))
    click.echo(f"Wrote predictions for {len(result.files):,} images to {out}", err=as_json)
    if as_json:
        print_json(dataclasses.asdict(result))
    if result.rejections:
        raise DataError(f"{len(result.rejections):,} images could not be used; see above.")
