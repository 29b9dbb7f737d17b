"""CVAT for images 1.1: `annotations.xml`, with `images/<split>/`, as a CVAT project imports it."""

import re
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from maskrecords.errors import UsageError
from maskrecords.exporting import trees
from maskrecords.exporting.contents import Contents
from maskrecords.formats.cvat import CROWD_ATTRIBUTE
from maskrecords.samples.sample import Instance, Sample
from maskrecords.sources.masks.meaning import IGNORE
from maskrecords.sources.splits import UNLABELLED
from maskrecords.storage.destination import Destination

_NOT_XML = re.compile("[\x00-\x1f\ufffe\uffff]")


def write(contents: Contents, destination: Destination) -> None:
    with destination.open("annotations.xml") as file:
        file.write(
            b'<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n<version>1.1</version>\n'
        )
        file.write(_as_line(_meta(contents)))
        for number, (item, folder, stem) in enumerate(trees.placed_items(contents)):
            name = f"{stem}.{item.extension}"
            destination.write(f"images/{folder}/{name}", item.image.data)
            file.write(_as_line(_image(item.sample, id=str(number), name=name, subset=folder)))
        file.write(b"</annotations>\n")
    totals = contents.totals
    contents.note(
        totals.with_ignored, "sample", f"CVAT has no ignored pixels: those of {{}} are {IGNORE}."
    )
    contents.note(
        totals.regions, "class-map region", "CVAT has only objects, so {} became objects."
    )


def _as_line(element: Element) -> bytes:
    return f"{tostring(element, 'unicode')}\n".encode()


def _with_texts(parent: Element, tag: str, **texts: str) -> Element:
    element = SubElement(parent, tag)
    for name, text in texts.items():
        SubElement(element, name).text = text
    return element


def _meta(contents: Contents) -> Element:
    manifest, totals, meta = contents.manifest, contents.totals, Element("meta")
    subsets = [*trees.split_folders(contents).values(), *[UNLABELLED] * bool(totals.unlabelled)]
    project = _with_texts(
        meta, "project", name="maskrecords", subsets="\n".join(dict.fromkeys(subsets))
    )
    tasks = SubElement(project, "tasks")  # Datumaro finds the subsets only here.
    for number, subset in enumerate(dict.fromkeys(subsets)):
        _with_texts(tasks, "task", id=str(number), name=subset, subset=subset)
    labels = SubElement(project, "labels")
    classes = [*manifest.class_names[1:], *[IGNORE] * bool(totals.with_ignored)]
    for name in dict.fromkeys([*classes, *manifest.label_names]):
        if _NOT_XML.search(name):
            raise UsageError(
                f"--format cvat: expected names that XML can hold, found {name!r}. Rename that "
                "class in the source, or export as coco."
            )
        label = _with_texts(labels, "label", name=name, type="any" if name in classes else "tag")
        attributes = SubElement(label, "attributes")
        if totals.crowds and name in classes:
            fields = {"mutable": "False", "input_type": "checkbox", "default_value": "false"}
            _with_texts(attributes, "attribute", name=CROWD_ATTRIBUTE, **fields, values="false")
    return meta


def _image(sample: Sample, **fields: str) -> Element:
    height, width = shape = sample.geometry.size
    image = Element("image", fields, width=str(width), height=str(height))
    ignored = [Instance(IGNORE, sample.ignore, shape)] if len(sample.ignore) else []
    for instance in (*sample.instances, *ignored):
        top, left, bottom, right = instance.pixel_box
        if instance.has_mask:
            box = {"left": left, "top": top, "width": right - left, "height": bottom - top}
            tag, place = "mask", {"rle": _lengths(instance), **box}
        else:
            tag, place = "box", {"xtl": left, "ytl": top, "xbr": right, "ybr": bottom}
        values = {"label": instance.label, "occluded": 0, **place, "z_order": 0}
        element = SubElement(image, tag, {name: str(value) for name, value in values.items()})
        if instance.is_crowd:
            SubElement(element, "attribute", name=CROWD_ATTRIBUTE).text = "true"
    if sample.label:
        SubElement(image, "tag", label=sample.label)
    return image


def _lengths(instance: Instance) -> str:
    """Returns the lengths of 0s and 1s in turn, along the rows of the instance's box."""
    top, left, bottom, right = instance.pixel_box
    found, size = instance.runs.astype(np.int64), (bottom - top) * (right - left)
    # Where a run goes on into the next row, its stop and the next start cancel out.
    edges = (found[:, :1] - top) * (right - left) + found[:, 1:] - left
    edges, repeats = np.unique(edges, return_counts=True)
    lengths = np.diff(edges[(repeats == 1) & (edges < size)], prepend=0, append=size)
    return ", ".join(map(str, lengths.tolist()))
