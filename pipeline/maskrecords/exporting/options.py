"""The options of `export`."""

from typing import Literal

from maskrecords.options import Options, option


class ExportOptions(Options):
    """The options of `maskrecords export`."""

    format: Literal["coco", "model-garden", "folders"] = option(
        ..., "COCO JSON with RLE masks, TFRecords for Model Garden, or a folder for each sample."
    )
