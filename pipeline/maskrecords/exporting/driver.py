"""Writes a data set in another format."""

import dataclasses
import os
from typing import Any

from maskrecords import console
from maskrecords.errors import UsageError
from maskrecords.exporting import class_maps, coco, cvat, folders, model_garden, yolo
from maskrecords.exporting.contents import Contents
from maskrecords.exporting.options import ExportOptions
from maskrecords.records.choosing.choice import Classes, Keys, Splits, split_names
from maskrecords.records.dataset import StoredDataset, open_dataset
from maskrecords.records.manifest import Split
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
        samples: The number of samples that were exported.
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
    split: Splits = None,
    keys: Keys = None,
    classes: Classes = None,
    fold: int | None = None,
    version: int | None = None,
    **options: Any,
) -> ExportResult:
    """Writes a data set in another format, replacing only what an earlier export wrote.

    Args:
        out: The data set's folder.
        folder: Where to write.
        split: Export only this split, or these.
        keys: Export only these records, or all tiles and slices of these samples.
        classes: The names of the classes to keep, or a dict that gives each a new name.
        fold: Write this fold as the split `eval`, and the other folds as `train`.
        version: The current version unless an earlier one is named.
        **options: `format`, which is "coco", "yolo", "class-maps", "cvat", "model-garden" or
            "folders", and for COCO `polygons`.
    """
    settings = ExportOptions(**options)
    dataset = open_dataset(out, version, keys=keys, classes=classes, fold=fold)
    splits = _filled_splits(dataset, split)
    samples = sum(counts.samples for counts in splits.values())
    with (
        console.progress("Exporting", samples) as advance,
        writing_to(folder, settings.format) as destination,
    ):
        contents = Contents(dataset, list(splits), settings, advance)
        _WRITERS[settings.format](contents, destination)
        contents.note_records()
    return ExportResult(
        path=destination.root,
        format=settings.format,
        version=dataset.manifest.version,
        samples=samples,
        instances=sum(counts.instances for counts in splits.values()),
        notes=(*contents.notes, *destination.notes, *filter(None, [destination.replacement])),
    )


def _filled_splits(dataset: StoredDataset, split: Splits) -> dict[str, Split]:
    stored = dataset.manifest.splits
    names = split_names(dataset.root, split, stored)
    if filled := {name: stored[name] for name in names if stored[name].samples}:
        return filled
    found = {name: counts.samples for name, counts in stored.items()}
    raise UsageError(
        f"{dataset.root}: expected some of the chosen samples in {' or '.join(names)}, found the "
        f"splits {found}. Export another split, or choose other samples."
    )
