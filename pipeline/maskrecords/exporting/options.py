"""The options of `export`."""

from typing import Literal

from maskrecords.options import Options, option


class ExportOptions(Options):
    """The options of `maskrecords export`."""

    format: Literal["coco", "model-garden", "folders"] = option(
        ..., "Required: COCO JSON with RLE masks, Model Garden's TFRecords, or sample folders."
    )
