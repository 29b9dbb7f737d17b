"""The options of `predict`."""

from typing import Any, Literal, Self

import pydantic

from maskrecords.decoding.limits import Limits
from maskrecords.options import PathText, option
from maskrecords.scoring.rules import MIN_CONFIDENCE

Format = Literal["png", "coco", "rle-csv", "labelme", "yolo"]


class PredictOptions(Limits):
    """What `maskrecords predict` writes, and how it reads a source."""

    format: Format = option(
        "png",
        "Label images and JSON, COCO results and annotations, Kaggle's table of run lengths, "
        "LabelMe's JSON, or Ultralytics' YOLO.",
    )
    overlay: bool = option(False, "Also draw each prediction on its image, as <stem>.overlay.jpg.")
    probabilities: bool = option(
        False, "Also write each class's probability at each pixel, as <stem>.probabilities.tif."
    )
    csv: PathText | None = option(
        None, "Also write each object's class, score, area and centre to this file.", "FILE"
    )
    min_confidence: float = option(
        MIN_CONFIDENCE,
        "Objects with a lower score are only in the default format and in COCO's results.",
        ge=0,
        le=1,
    )
    copy_images: bool | None = option(
        None, "Put the images beside their predictions. It is the default for labelme and yolo."
    )
    palette: bool = option(False, "Give each id in a label image a colour, for a viewer to show.")
    rle_order: Literal["columns", "rows"] | None = option(
        None, "Whether run lengths count pixels down columns, as by default, or along rows."
    )
    coordinates: Literal["original", "stored"] | None = option(
        None, "For a data set: give predictions in the source's pixels, or in those of its export."
    )
    layout: Any = option(
        None, "The layout of a source, as for `build`. `images` takes every picture.", "NAME"
    )

    @property
    def copies_images(self) -> bool:
        return self.format in ("labelme", "yolo") if self.copy_images is None else self.copy_images

    @property
    def needs_pixels(self) -> bool:
        return self.overlay or self.copies_images

    @pydantic.model_validator(mode="after")
    def _check_format(self) -> Self:
        for name, format in (("palette", "png"), ("rle_order", "rle-csv")):
            if getattr(self, name) and self.format != format:
                raise ValueError(
                    f"{self.spell(name)} applies to --format {format}, found {self.format}."
                )
        if self.copy_images and self.format == "png":
            raise ValueError("--copy-images applies to every --format but png. Leave it out.")
        return self
