"""`maskrecords predict`."""

from typing import Any

import click

from maskrecords.cli.flags import flags_of, given
from maskrecords.cli.running import loading_tensorflow, output_options, print_result
from maskrecords.decoding.limits import Limits
from maskrecords.errors import DataError
from maskrecords.predicting.driver import predict
from maskrecords.serving.description import read_description
from maskrecords.text import counted


@click.command()
@click.argument("model_dir", metavar="MODEL")
@click.argument("images", nargs=-1, required=True, metavar="IMAGE...")
@click.option("--out", required=True, metavar="DIR", help="The folder to write predictions to.")
@flags_of(Limits, omit={"max_instances"})
@output_options
def command(
    model_dir: str, images: tuple[str, ...], out: str, as_json: bool, **limits: Any
) -> None:
    """Run the model in MODEL on images, or on folders of them.

    \b
    It writes these files for each image, at the image's own size:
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
    line = f"Wrote predictions for {counted(len(result.files), 'image')} to {out}"
    print_result([line], result, as_json)
    if result.rejections:
        raise DataError(f"{counted(len(result.rejections), 'image')} could not be used; see above.")
