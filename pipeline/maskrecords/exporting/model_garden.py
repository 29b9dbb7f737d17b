"""TFRecords as TensorFlow's Model Garden and Object Detection API read them, and a label map."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from typing import Any

from google.protobuf import text_encoding

from maskrecords.errors import UsageError
from maskrecords.exporting import masks
from maskrecords.exporting.contents import Contents, ExportedSample
from maskrecords.records import examples, framing, keys
from maskrecords.records.keys import Feature
from maskrecords.samples import runs
from maskrecords.storage.destination import Destination

_SHA256 = Feature("image/key/sha256", "bytes")
_LABEL_ID = Feature("image/class/label", "int64")
_CLASS_ID = Feature("image/object/class/label", "int64", "instances")
_MASK = Feature("image/object/mask", "bytes", "instances")

_SHARD_BYTES = 128 << 20


def write(contents: Contents, destination: Destination) -> None:
    manifest, totals = contents.manifest, contents.totals
    if not manifest.pixels.suits_png:
        raise UsageError(
            f"--format model-garden holds at most 4 channels of 8 or 16 bits, found "
            f"{manifest.pixels}. Export as coco or folders, which write TIFF."
        )
    class_ids = contents.class_ids(manifest.classes, lowest=1)
    label_ids = contents.class_ids(manifest.labels, lowest=0)
    for name, ids in (("label_map.pbtxt", class_ids), ("image_label_map.pbtxt", label_ids)):
        if ids:
            destination.write(name, _label_map(ids))
    has_masks = totals.box_only < totals.instances
    for split in contents.splits:
        positions = contents.positions(split)
        count = min(len(positions), math.ceil(contents.lengths[positions].sum() / _SHARD_BYTES))
        for number in range(count):
            with destination.open(f"{split}-{number:05}-of-{count:05}.tfrecord") as file:
                for item in contents.items(positions[number::count]):
                    file.write(framing.frame(_record(item, class_ids, label_ids, has_masks)))

    if manifest.depth > 8 or manifest.channels in (2, 4):
        contents.notes.append(
            f"The images keep their {manifest.channels} x {manifest.depth} bits a pixel, but Model "
            "Garden decodes them to 8-bit RGB."
        )
    contents.note(
        totals.with_ignored,
        "sample",
        "This format has no ignored pixels: those of {} count as background.",
    )
    contents.note(
        totals.regions,
        "class-map region",
        "This format has only objects, so {} became objects.",
    )
    contents.note(
        totals.box_only if has_masks else 0,
        "box-only instance",
        "This format needs a mask for every instance or for none, so {} got a filled box.",
    )
    contents.note(
        totals.with_group,
        "sample",
        "This format has no groups, so those of {} are left out.",
    )


def _label_map(ids: Mapping[str, int]) -> bytes:
    return "".join(
        f'item {{\n  id: {number}\n  name: "{text_encoding.CEscape(name.encode(), False)}"\n}}\n'
        for name, number in ids.items()
    ).encode()


def _record(
    item: ExportedSample,
    class_ids: Mapping[str, int],
    label_ids: Mapping[str, int],
    has_masks: bool,
) -> bytes:
    sample, instances = item.sample, item.sample.instances
    height, width = sample.geometry.size
    areas, boxes = runs.measure([instance.runs for instance in instances])
    ymin, xmin, ymax, xmax = (boxes / (height, width, height, width)).T.tolist()
    features: dict[Feature, Sequence[Any]] = {
        keys.KEY: [sample.key.encode()],
        keys.FILENAME: [f"{sample.key}.{item.extension}".encode()],
        keys.SOURCE_ID: [b"%d" % item.id],
        keys.ENCODED: [item.image.data],
        keys.FORMAT: [item.image.format.encode()],
        _SHA256: [hashlib.sha256(item.image.data).hexdigest().encode()],
        keys.HEIGHT: [height],
        keys.WIDTH: [width],
        keys.CLASS: [instance.label.encode() for instance in instances],
        _CLASS_ID: [class_ids[instance.label] for instance in instances],
        keys.AREA: areas.tolist(),
        keys.YMIN: ymin,
        keys.XMIN: xmin,
        keys.YMAX: ymax,
        keys.XMAX: xmax,
        keys.IS_CROWD: [int(instance.is_crowd) for instance in instances],
    }
    if has_masks:
        features[_MASK] = [masks.to_png(one.runs, one.shape, 1) for one in instances]
    if sample.label is not None:
        features |= {keys.LABEL: [sample.label.encode()], _LABEL_ID: [label_ids[sample.label]]}
    return examples.serialize(features)
