"""The options of `export`."""

from typing import Literal

from maskrecords.options import Options, option


class ExportOptions(Options):
    """Everything that `maskrecords export` can be told."""

    format: Literal["coco", "model-garden", "folders"] = option(
        ..., "COCO JSON with RLE masks, TFRecords for Model Garden, or a folder for each sample."
    )
