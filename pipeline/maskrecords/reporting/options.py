"""The options of `report` and `show`."""

from typing import Annotated

import pydantic

from maskrecords.checks.options import FindingOptions
from maskrecords.options import Texts, as_names, option
from maskrecords.samples.geometry import ShapeOptions

PICTURES = 1000
"""How many samples a page has pictures of, by default."""


class ReportOptions(FindingOptions):
    """The options of `maskrecords report`."""

    gallery: int = option(
        PICTURES, "Draw pictures of this many samples. All can be searched.", ge=0, le=100_000
    )
    draw: Texts = option((), "Draw the sample with this key too. May be repeated.", "KEY")


class ShowOptions(ShapeOptions):
    """The arguments of `input_fn` that `maskrecords show` takes, besides the choice of data."""

    augment: str | None = option(
        None,
        "Random changes, such as flip,turn,scale,color or flip=both,crop=96,foreground.",
        "NAME,...",
    )
    targets: Annotated[tuple[str, ...], pydantic.BeforeValidator(as_names)] = option(
        (), "The targets to draw. The default is masks, boxes, weights and labels.", "NAME,..."
    )
    seed: int = option(0, "Seeds the choice of samples and the augmentation.")
