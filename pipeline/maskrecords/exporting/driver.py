"""Writes a data set in another format."""

import dataclasses
import os
from typing import Any

from maskrecords import console
from maskrecords.exporting import class_maps, coco, cvat, folders, model_garden, yolo
from maskrecords.exporting.contents import Contents
from maskrecords.exporting.options import ExportOptions
from maskrecords.records.dataset import open_dataset
from maskrecords.storage.destination import writing_to

_WRITERS = {
    "coco": coco.write,
    "yolo": yolo.write,
    "class-maps": class_maps.write,
    "cvat": cvat.write,
    "model-garden": model_garden.write,
    "folders": folders.write,
}


@dataclasses.dataclass(frozen=True)
class ExportResult:
    """What `export` wrote.

    Attributes:
        path: The folder that was written to.
        samples: The number of samples in the version that was exported.
        instances: The number of their instances.
        notes: What was changed, or what the format cannot hold.
    """

    path: str
    format: str
    version: int
    samples: int
    instances: int
    notes: tuple[str, ...]


def export(
    out: str | os.PathLike[str],
    folder: str | os.PathLike[str],
    *,
    version: int | None = None,
    **options: Any,
) -> ExportResult:
    """Writes a data set in another format, replacing only what an earlier export wrote.

    Args:
        out: The data set's folder.
        folder: Where to write.
        version: The current version unless an earlier one is named.
        **options: `format`, which is "coco", "yolo", "class-maps", "cvat", "model-garden" or
            "folders", and for COCO `polygons`.
    """
    settings = ExportOptions(**options)
    dataset = open_dataset(out, version)
    samples = sum(split.samples for split in dataset.manifest.splits.values())
    with (
        console.progress("Exporting", samples) as advance,
        writing_to(folder, settings.format) as destination,
    ):
        contents = Contents(dataset, settings, advance)
        _WRITERS[settings.format](contents, destination)
        contents.note_records()
    return ExportResult(
        path=destination.root,
        format=settings.format,
        version=dataset.manifest.version,
        samples=samples,
        instances=sum(split.instances for split in dataset.manifest.splits.values()),
        notes=(*contents.notes, *destination.notes, *filter(None, [destination.replacement])),
    )
