"""Folders: `<key>/images/*` and `<key>/masks/<class>/*.png`, and two files that list them."""

import json
import posixpath
from collections.abc import Mapping
from typing import Any

from maskrecords.exporting import masks
from maskrecords.exporting.contents import Contents, ExportedSample
from maskrecords.exporting.file_names import safe_paths
from maskrecords.sources.masks.meaning import IGNORE
from maskrecords.storage.destination import Destination

_CLASSES = "classes.json"
_SAMPLES = "samples.jsonl"
_ROLES = frozenset(
    ("images", "image", "imgs", "img", "masks", "mask", "labels", "label", _CLASSES, _SAMPLES)
)
_FOREGROUND = 255


def write(contents: Contents, destination: Destination) -> None:
    folders = contents.renamed_keys(_ROLES.__contains__)
    ids = contents.class_ids(contents.manifest.classes, lowest=0)
    classes = safe_paths(ids, nested=False, is_reserved={IGNORE, *_ROLES}.__contains__)
    if ids:
        table = [{"id": n, "name": name, "folder": classes[name]} for name, n in ids.items()]
        destination.write(_CLASSES, json.dumps(table, indent=2, ensure_ascii=False).encode())
    with destination.open(_SAMPLES) as file:
        for item in contents.items(contents.positions()):
            folder = folders.get(item.sample.key, item.sample.key)
            line = _write_sample(item, folder, classes, destination)
            file.write(f"{json.dumps(line)}\n".encode())

    contents.note_renamed(folders, "key", _SAMPLES)
    contents.note_renamed(classes, "class name", _CLASSES)
    only_listed = {
        "crowd": contents.totals.crowds,
        "class-map region": contents.totals.regions,
        "box-only instance": contents.totals.box_only,
    }
    for noun, count in only_listed.items():
        contents.note(count, noun, f"Only {_SAMPLES} tells {{}} from the masks of objects.")


def _write_sample(
    item: ExportedSample, folder: str, classes: Mapping[str, str], destination: Destination
) -> dict[str, Any]:
    """Writes a sample's files, and returns its line of the list."""
    sample, shape = item.sample, item.sample.geometry.size
    name = posixpath.basename(folder)
    destination.write(f"{folder}/images/{name}.{item.extension}", item.image.data)
    digits = max(4, len(str(len(sample.instances))))
    listed = []
    for number, instance in enumerate(sample.instances):
        path = f"masks/{classes[instance.label]}/{number:0{digits}}.png"
        destination.write(f"{folder}/{path}", masks.to_png(instance.runs, shape, _FOREGROUND))
        fields: dict[str, Any] = {"path": path}
        if instance.is_crowd:
            fields["is_crowd"] = True
        if instance.is_region:
            fields["is_region"] = True
        if not instance.has_mask:
            fields["has_mask"] = False
        listed.append(fields)
    if len(sample.ignore):
        ignored = masks.to_png(sample.ignore, shape, _FOREGROUND)
        destination.write(f"{folder}/masks/{IGNORE}/0000.png", ignored)
    line = {
        "folder": folder,
        "key": sample.key,
        "split": sample.split,
        "source_id": item.id,
        "label": sample.label,
        "group": sample.group,
        "is_labelled": None if sample.is_labelled else False,
        "metadata": item.metadata or None,
        "masks": listed,
    }
    return {field: value for field, value in line.items() if value is not None}
