"""The options of `export`."""

from typing import Literal, Self

import pydantic

from maskrecords.options import Options, option


class ExportOptions(Options):
    """The options of `maskrecords export`."""

    format: Literal["coco", "yolo", "class-maps", "cvat", "model-garden", "folders"] = option(
        ...,
        "Required: COCO JSON, Ultralytics' YOLO, images with a class map each, CVAT's XML, Model "
        "Garden's TFRecords, or sample folders.",
    )
    polygons: bool = option(False, "Write COCO's masks as polygons, in place of RLE.")

    @pydantic.model_validator(mode="after")
    def _check_polygons(self) -> Self:
        if self.polygons and self.format != "coco":
            raise ValueError(f"--polygons applies to --format coco, found {self.format}.")
        return self
