"""`images/<split>/` with `masks/<split>/`, in which each pixel's value is the id of its class."""

import json

import numpy as np

from maskrecords.errors import UsageError
from maskrecords.exporting import trees
from maskrecords.exporting.contents import Contents
from maskrecords.records.images import encode_image
from maskrecords.samples import runs
from maskrecords.sources.masks.meaning import IGNORE
from maskrecords.storage.destination import Destination


def write(contents: Contents, destination: Destination) -> None:
    totals, names = contents.totals, contents.manifest.class_names
    # Samples that were chosen for having no object get blank maps.
    if totals.box_only == totals.instances and (totals.box_only or len(names) == 1):
        raise UsageError(
            "--format class-maps needs masks, found only boxes or whole-image labels. Export as "
            "yolo, coco or cvat."
        )
    if len(names) > 65535:
        raise UsageError(f"--format class-maps holds 65,534 classes, found {len(names) - 1:,}.")
    dtype = np.uint8 if len(names) <= 255 else np.uint16
    ids = {name: number for number, name in enumerate(names)} | {IGNORE: int(np.iinfo(dtype).max)}
    table = [{"id": number, "name": name} for name, number in ids.items()]
    destination.write("classes.json", json.dumps(table, indent=2, ensure_ascii=False).encode())

    overlapping = 0
    for item, folder, stem in trees.placed_items(contents):
        sample, (height, width) = item.sample, item.sample.geometry.size
        destination.write(f"images/{folder}/{stem}.{item.extension}", item.image.data)
        if not sample.is_labelled:
            continue
        values, overlaps = np.zeros(height * width, dtype), False
        # A box says only that its object lies somewhere in it, so any mask goes over it.
        for one in sorted(sample.instances, key=lambda one: one.has_mask and not one.is_crowd):
            pixels = runs.flat_indices(one.runs, width)
            value = ids[one.label if one.has_mask and not one.is_crowd else IGNORE]
            overlaps |= bool(np.isin(values[pixels], (0, value, ids[IGNORE]), invert=True).any())
            values[pixels] = value
        values[runs.flat_indices(sample.ignore, width)] = ids[IGNORE]
        overlapping += overlaps
        mask = encode_image(values.reshape(height, width, 1), "png")
        destination.write(f"masks/{folder}/{stem}.png", mask.data)

    objects = totals.instances - totals.regions - totals.crowds - totals.box_only
    merged = "A class map keeps only the class of {}, and does not tell objects apart."
    contents.note(max(objects, 0), "object", merged)
    contents.note(overlapping, "sample", "Where classes overlap, as in {}, the later one is kept.")
    ignored = f"is written as not labelled, with the value {ids[IGNORE]}."
    contents.note(totals.crowds, "crowd", f"The area of {{}} {ignored}")
    contents.note(totals.box_only, "box-only instance", f"The area of {{}} {ignored}")
    contents.note(totals.with_label, "sample", "The whole-image labels of {} are left out.")
