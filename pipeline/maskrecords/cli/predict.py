"""`maskrecords predict`."""

from typing import Any

import click

from maskrecords import storage
from maskrecords.cli.choosing.flags import choice_flags, pop_choice
from maskrecords.cli.flags import flags_of, given
from maskrecords.cli.running import loading_tensorflow, output_options, print_result, version_option
from maskrecords.errors import DataError
from maskrecords.predicting.options import PredictOptions
from maskrecords.serving.description import read_description
from maskrecords.text import counted


@click.command()
@click.argument("model_dir", metavar="MODEL")
@click.argument("images", nargs=-1, required=True, metavar="IMAGE...|OUT")
@click.option("--out", required=True, metavar="DIR", help="The folder to write predictions to.")
@flags_of(PredictOptions, omit={"max_instances"})
@choice_flags("For a data set: predict only on these splits.")
@version_option
@output_options
def command(
    model_dir: str, images: tuple[str, ...], out: str, as_json: bool, **options: Any
) -> None:
    """Run the model in MODEL on images, on folders of them, on a source or on the data set OUT.

    \b
    By default it writes these files for each image, at the image's own size:
      segment     DIR/<stem>.png, a class id for each pixel
      instances   DIR/<stem>.png, an object's number for each pixel, and DIR/<stem>.json
      detect      DIR/<stem>.json, with boxes, classes and scores
      classify    DIR/<stem>.json, with the label and every probability

    The other formats can be corrected in a labelling tool and built again. A file that someone
    has corrected is never replaced.

    \b
    Examples:
      maskrecords predict model/ photos/*.jpg --out predictions/ --overlay
      maskrecords predict model/ new/ --out to-correct/ --format labelme
      maskrecords predict model/ records/ --split test --out results/ --format coco
    """
    from maskrecords.predicting.driver import predict
    from maskrecords.predicting.finding.records import find_dataset

    read_description(model_dir)
    choices = given({name: options[name] for name in ("keys", "keep", "map")})
    dataset = find_dataset([*map(storage.locate, images)], choices)
    choice = pop_choice(dataset or "", options["version"], options)
    with loading_tensorflow():
        import maskrecords.serving.exported  # noqa: F401

    result = predict(model_dir, images, out, **choice, **given(options))
    written = sum(map(bool, result.files.values()))
    lines = [f"Wrote predictions for {counted(written, 'image')} to {out}"]
    has_label_images = result.task in ("segment", "instances") and options["format"] in (
        None,
        "png",
    )
    if written and has_label_images and not (options["overlay"] or options["palette"]):
        lines.append("Their ids look black in a viewer. To see them, give --overlay or --palette.")
    print_result(lines, result, as_json)
    if result.rejections:
        raise DataError(f"{counted(len(result.rejections), 'image')} could not be used; see above.")
