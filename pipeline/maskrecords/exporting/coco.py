"""COCO: `annotations/instances_<split>.json`, with RLE or polygons, beside `images/`."""

import itertools
import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from typing import Any

from maskrecords.exporting import masks, outlines
from maskrecords.exporting.contents import Contents, ExportedSample
from maskrecords.formats.coco.documents import EXPORTED
from maskrecords.samples import runs
from maskrecords.samples.sample import Instance
from maskrecords.sources.listing import PICTURE_EXTENSIONS
from maskrecords.sources.masks.meaning import IGNORE
from maskrecords.sources.names import extension_of
from maskrecords.storage.destination import Destination


def write(contents: Contents, destination: Destination) -> None:
    # A folder called `a.png` would be in the way of the image of `a`.
    stems = contents.renamed_keys(lambda name: extension_of(name) in PICTURE_EXTENSIONS)
    # Ultralytics subtracts 1 from each id, and torchvision takes 0 for the background.
    ids = contents.class_ids(contents.manifest.classes, lowest=1)
    ignoring = contents.totals.with_ignored
    if ignoring:
        ids[IGNORE] = max(ids.values(), default=0) + 1
    categories = [{"id": number, "name": name, "supercategory": ""} for name, number in ids.items()]

    # pycocotools takes an annotation id of 0 for "no match".
    numbers = itertools.count(1)
    for split in contents.splits:
        # The lists of a large split would fill the memory, so the second waits in a file.
        with (
            destination.open(f"annotations/instances_{split}.json") as file,
            tempfile.TemporaryFile() as pictures,
        ):
            file.write(b'{"annotations": [')
            separator = "\n"
            for place, item in enumerate(contents.items(contents.positions(split))):
                file_name = f"{stems.get(item.sample.key, item.sample.key)}.{item.extension}"
                destination.write(f"images/{file_name}", item.image.data)
                picture = json.dumps(_picture(item, file_name))
                pictures.write(f"{', ' if place else ''}{picture}".encode())
                for annotation in _annotations(item, ids, contents.options.polygons):
                    text = json.dumps({"id": next(numbers), **annotation})
                    file.write((separator + text).encode())
                    separator = ",\n"
            info = {"description": EXPORTED, "split": split}
            fields = json.dumps({"info": info, "licenses": [], "categories": categories})[1:-1]
            file.write(f'\n], {fields}, "images": ['.encode())
            pictures.seek(0)
            shutil.copyfileobj(pictures, file)
            file.write(b"]}\n")

    contents.note_renamed(stems, "key", "each image's field `key`")
    contents.note(
        ignoring, "sample", f"COCO has no ignored pixels: those of {{}} are a crowd of {IGNORE}."
    )
    contents.note(
        contents.totals.regions,
        "class-map region",
        "Other readers take the {} for objects; maskrecords reads their field `is_region`.",
    )
    contents.note(
        contents.totals.with_label,
        "sample",
        "COCO has no whole-image labels: those of {} are in the extra field `label`.",
    )


def _picture(item: ExportedSample, file_name: str) -> dict[str, Any]:
    sample = item.sample
    height, width = sample.geometry.size
    fields = {"id": item.id, "file_name": file_name, "height": height, "width": width}
    extra: dict[str, Any] = {"key": sample.key, "label": sample.label, "group": sample.group}
    extra["metadata"] = item.metadata or None
    if not sample.is_labelled:
        fields["is_labelled"] = False
    return fields | {name: value for name, value in extra.items() if value is not None}


def _annotations(
    item: ExportedSample, ids: Mapping[str, int], as_polygons: bool
) -> Iterator[dict[str, Any]]:
    sample = item.sample
    instances = list(sample.instances)
    if len(sample.ignore):
        instances.append(Instance(IGNORE, sample.ignore, sample.geometry.size, is_crowd=True))
    areas, boxes = runs.measure([instance.runs for instance in instances])
    for instance, area, box in zip(instances, areas.tolist(), boxes.tolist(), strict=True):
        top, left, bottom, right = box
        annotation = {
            "image_id": item.id,
            "category_id": ids[instance.label],
            "iscrowd": int(instance.is_crowd),
            "area": area,
            "bbox": [left, top, right - left, bottom - top],
        }
        yield annotation | segmentation(instance, as_polygons)


def segmentation(instance: Instance, as_polygons: bool) -> dict[str, Any]:
    """Returns the fields of an annotation that hold its mask, if it has one."""
    fields: dict[str, Any] = {}
    # COCO's readers expect a crowd as RLE.
    if instance.has_mask and as_polygons and not instance.is_crowd:
        pieces = outlines.polygons(instance.runs)
        fields["segmentation"] = [piece.ravel().tolist() for piece in pieces]
    elif instance.has_mask:
        fields["segmentation"] = masks.to_coco_rle(instance.runs, instance.shape)
    if instance.is_region:
        fields["is_region"] = True
    return fields
