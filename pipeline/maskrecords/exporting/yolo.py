"""YOLO as Ultralytics reads it: `data.yaml`, `images/<split>/` and `labels/<split>/`."""

from collections.abc import Sequence

import numpy as np
import yaml

from maskrecords.exporting import outlines, trees
from maskrecords.exporting.contents import Contents
from maskrecords.exporting.file_names import safe_paths
from maskrecords.samples.geometry import Shape
from maskrecords.samples.sample import Instance
from maskrecords.sources.splits import UNLABELLED
from maskrecords.storage.destination import Destination


def write(contents: Contents, destination: Destination) -> None:
    manifest, totals = contents.manifest, contents.totals
    if manifest.labels and not totals.instances and not contents.has_chosen_classes:
        return _write_class_folders(contents, destination)
    ids = {entry.name: number for number, entry in enumerate(manifest.classes)}
    has_masks, folders = totals.box_only < totals.instances, set()
    for item, folder, stem in trees.placed_items(contents):
        folders.add(folder)
        destination.write(f"images/{folder}/{stem}.{item.extension}", item.image.data)
        if item.sample.is_labelled:
            objects = (one for one in item.sample.instances if not one.is_crowd)
            text = "".join(
                polygon_line(ids[one.label], one)
                if has_masks
                else box_line(ids[one.label], one.pixel_box, one.shape)
                for one in objects
            )
            destination.write(f"labels/{folder}/{stem}.txt", text.encode())

    config: dict[str, object] = {"task": "segment" if has_masks else "detect"}
    config |= {name: f"images/{name}" for name in ("train", "val", "test") if name in folders}
    if "val" not in config and (stand_in := "train" if "train" in config else "test") in config:
        config["val"] = config[stand_in]
        contents.notes.append(
            f"Ultralytics needs a val split, so data.yaml gives {stand_in} as that."
        )
    config.setdefault("train", "")  # Without the key, it would not even validate.
    if manifest.channels > 4:
        config["channels"] = manifest.channels
    config["names"] = {number: name for name, number in ids.items()}
    destination.write(
        "data.yaml", yaml.safe_dump(config, allow_unicode=True, sort_keys=False).encode()
    )

    if manifest.depth > 8:
        contents.notes.append("The images keep their values, but Ultralytics expects 8 bits.")
    contents.note(totals.crowds, "crowd", "YOLO has no crowds, so {} became background.")
    contents.note(
        totals.with_ignored,
        "sample",
        "YOLO has no ignored pixels: those of {} count as background.",
    )
    contents.note(
        totals.regions, "class-map region", "YOLO has only objects, so {} became objects."
    )
    contents.note(
        totals.box_only if has_masks else 0,
        "box-only instance",
        "YOLO needs a polygon for every instance or for none, so {} got a filled box.",
    )
    contents.note(totals.with_label, "sample", "The whole-image labels of {} are left out.")
    return None


def polygon_line(class_id: int, instance: Instance) -> str:
    # Ultralytics cuts off fractions, so no corner may fall short of its pixel by rounding.
    corners = outlines.joined(outlines.polygons(instance.runs))
    return _line(class_id, np.minimum(corners + 0.01, instance.shape[::-1]), instance.shape)


def box_line(class_id: int, box: Sequence[float], shape: Shape) -> str:
    top, left, bottom, right = box
    points = [[(left + right) / 2, (top + bottom) / 2], [right - left, bottom - top]]
    return _line(class_id, np.array(points), shape)


def _line(class_id: int, points: np.ndarray, shape: Shape) -> str:
    numbers = (points / shape[::-1]).ravel().tolist()
    return f"{class_id} {' '.join(f'{number:.7g}' for number in numbers)}\n"


def _write_class_folders(contents: Contents, destination: Destination) -> None:
    """Ultralytics reads whole-image labels from `<split>/<label>/`, with no YAML file."""
    labels = safe_paths(contents.manifest.label_names, nested=False, is_reserved=lambda _: False)
    for item, folder, stem in trees.placed_items(contents):
        label = item.sample.label
        home = f"{folder}/{labels[label]}" if label else UNLABELLED
        destination.write(f"{home}/{stem}.{item.extension}", item.image.data)
    contents.note_renamed(labels, "label", "the data set")
