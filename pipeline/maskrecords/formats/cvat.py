"""CVAT's own export, "CVAT for images 1.1": one XML file with the shapes of every image."""

import collections
import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from maskrecords import extras
from maskrecords.errors import UsageError
from maskrecords.samples import rasterizing, runs
from maskrecords.samples.metadata import cleaned
from maskrecords.samples.runs import Runs
from maskrecords.sources import names, texts
from maskrecords.sources.drawings import figures
from maskrecords.sources.drawings.drawing import Drawing, DrawnShape
from maskrecords.sources.drawings.figures import Canvas, Figure, Mark, Polygon, packed
from maskrecords.sources.drawings.layout import tag_fields
from maskrecords.sources.drawings.project_files import Described, Project, ProjectFiles
from maskrecords.sources.hashing import stored_as
from maskrecords.sources.metadata.cells import typed
from maskrecords.sources.metadata.fields import gathered
from maskrecords.sources.splits import UNLABELLED, split_in

CROWD_ATTRIBUTE = "is_crowd"
_SIGNATURE = re.compile(rb"<annotations>\s*<(version|meta|image |track )")
_AREAS = ("box", "polygon", "mask", "ellipse")
_MARKS = {"points": figures.POINTS, "skeleton": Mark("skeletons"), "cuboid": Mark("cuboids")}
_READ_FIELDS = names.vocabulary(
    "label source z_order group_id rotation points xtl ytl xbr ybr cx cy rx ry rle left top width "
    "height"
)
_NOT_SET = ("", "0", "false")


@stored_as("CvatMask", "lengths top left height width")
class _Mask(NamedTuple):
    """The lengths of 0s and 1s in turn, along the rows of the mask's own box."""

    lengths: str
    top: int
    left: int
    height: int
    width: int

    def fill(self, canvas: Canvas) -> Runs:
        box = self.height, self.width
        canvas.frame.files.limits.check_shape(canvas.frame.path, box)
        lengths = np.array(self.lengths.split(","), np.int64)
        total = sum(lengths.tolist())
        if min(box) < 1 or lengths.min() < 0 or total != self.height * self.width:
            raise ValueError(f"run lengths that add up to {total:,} in a box of {box}")
        edges = np.cumsum(lengths)
        found = rasterizing.from_row_major(edges[:-1:2], edges[1::2], box)
        return runs.placed(found, self.top, self.left, canvas.frame.shape)


@stored_as("CvatEllipse", "x y x_radius y_radius degrees")
class _Ellipse(NamedTuple):
    """CVAT has OpenCV fill an ellipse, with its centre and radii rounded to whole pixels."""

    x: int
    y: int
    x_radius: int
    y_radius: int
    degrees: float

    def fill(self, canvas: Canvas) -> Runs:
        cv2 = extras.require("cv2", "Filling an ellipse as CVAT does")
        if min(self[2:4]) < 0 or max(map(abs, self[:4])) > 10 * max(*canvas.frame.shape, 1000):
            raise ValueError(f"an ellipse at {self[:2]} with the radii {self[2:4]}")
        mask = np.zeros(canvas.frame.shape, np.uint8)
        return runs.from_mask(cv2.ellipse(mask, self[:2], self[2:4], self.degrees, 0, 360, 1, -1))


def _figure_of(shape: Element) -> Figure:
    def numbers(fields: str) -> list[float]:
        return [float(shape.attrib[name]) for name in fields.split()]

    degrees = float(shape.get("rotation") or 0)
    if shape.tag == "box":
        return figures.turned_box(numbers("xtl ytl xbr ybr"), degrees)
    if shape.tag == "ellipse":
        x, y, x_radius, y_radius = map(round, numbers("cx cy rx ry"))
        return _Ellipse(x, y, x_radius, y_radius, degrees)
    if shape.tag == "mask":
        return _Mask(shape.attrib["rle"], *map(int, numbers("top left height width")))
    if shape.tag in ("polygon", "polyline"):
        polygon = Polygon(packed(re.findall(r"[^,;\s]+", shape.attrib["points"])))
        return polygon if shape.tag == "polygon" else figures.line(polygon)
    if shape.tag not in _MARKS:
        raise ValueError(f"a shape of the unknown kind <{shape.tag}>")
    return _MARKS[shape.tag]


def _attributes(shape: Element) -> set[str]:
    """Returns the names of the fields and of the project's own attributes that are set."""
    own = {one.get("name", ""): one.text or "" for one in shape.findall("attribute")}
    found = [*shape.attrib.items(), *own.items()]
    return {name for name, value in found if value.strip().lower() not in _NOT_SET}


def _declared_classes(root: Element) -> list[str]:
    """A label of the type "any" is no class of objects if it is only used for tags or lines."""
    areas = {shape.get("label") for tag in _AREAS for shape in root.iterfind(f"image/{tag}")}
    others = {shape.get("label") for shape in root.iterfind("image/*")} - areas
    return [
        name
        for label in root.iterfind("meta/*/labels/label")
        if (name := label.findtext("name", "").strip()) and name not in others
        if label.findtext("type", "any") in ("any", "rectangle", *_AREAS)
    ]


def _tags_in(parent: Element, path: str) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    """Yields the label of each tag, with the names and values of its attributes."""
    for tag in parent.iterfind(f"{path}[@label]"):
        parts = tag.findall("attribute")
        attributes = [(one.get("name", ""), (one.text or "").strip()) for one in parts]
        yield tag.attrib["label"].strip(), attributes


def _metadata_of(root: Element) -> Iterator[dict[str, Any]]:
    """Yields each image's tags and their attributes. A name in two uses starts with its tag's."""
    labels = root.iterfind("meta/*/labels/label[type='tag']")
    known = {label.findtext("name", "").strip() for label in labels}
    owners = collections.defaultdict(set)
    for label, attributes in _tags_in(root, "image/tag"):
        known.add(label)
        for name, _ in attributes:
            owners[name].add(label)
    shared = {name for name in owners if len(owners[name]) > 1 or name in known}
    tags = [list(_tags_in(image, "tag")) for image in root.iterfind("image")]
    values = typed(
        [
            gathered(
                (f"{label}_{name}" if name in shared else name, value)
                for label, attributes in own
                for name, value in attributes
            )
            for own in tags
        ]
    )
    for own, fields in zip(tags, values, strict=True):
        yield cleaned(tag_fields([label for label, _ in own], sorted(known)) | fields)


def _described(image: Element, task_subset: str, metadata: dict[str, Any]) -> Described:
    """A project's export has a folder for each subset, and a task's has none."""
    subset = image.get("subset", "")
    split = split_in(subset or task_subset)
    return Described(names.below(subset, image.attrib["name"]), image, split, metadata)


class Cvat(ProjectFiles):
    name = "cvat"
    looks_for = "CVAT's annotations.xml"
    tool, form = "CVAT", "CVAT's XML for images"
    extensions = ("xml",)
    keeps_tags = True

    @classmethod
    def has_signature(cls, start: bytes) -> bool:
        return bool(_SIGNATURE.search(start[:4096]))

    @classmethod
    def parse(cls, path: str, data: bytes) -> Project:
        root = texts.parse_xml(path, data)
        if root.find("track") is not None:
            raise UsageError(
                f'{path}: expected "CVAT for images", found "CVAT for video", whose tracks are '
                'not read. Export the task as "CVAT for images 1.1", with its images.'
            )
        subset = root.findtext("meta/task/subset") or root.findtext("meta/job/subset") or ""
        pairs = zip(root.findall("image"), _metadata_of(root), strict=True)
        images = [_described(image, subset, metadata) for image, metadata in pairs]
        unread = {part.tag for part in root} - {"version", "meta", "image"}
        has_labels = root.find("image/*[@label]") is not None
        return Project(images, _declared_classes(root), has_labels, frozenset(unread))

    def drawing_of(self, record: Element) -> Drawing | None:
        if record.get("subset") == UNLABELLED and not len(record):
            return None
        shapes, tags, unread = [], [], set()
        for part in record:
            if "label" not in part.attrib and part.tag not in (*_AREAS, *_MARKS):
                unread.add(part.tag)
                continue
            label, fields = part.attrib["label"].strip(), _attributes(part)
            if part.tag == "tag":
                tags.append(label)
                fields &= part.attrib.keys()
            else:
                group = part.attrib["group_id"] if "group_id" in fields else ""
                layer, is_crowd = int(part.get("z_order") or 0), CROWD_ATTRIBUTE in fields
                shapes.append(DrawnShape(label, _figure_of(part), group, layer, is_crowd))
            if part.tag not in _MARKS:
                unread |= fields - _READ_FIELDS - {CROWD_ATTRIBUTE}
                unread |= {child.tag for child in part} - {"attribute"}
        height, width = (int(record.get(side) or 0) for side in ("height", "width"))
        size = (height, width) if height and width else None
        return Drawing(tuple(shapes), size, tuple(tags), frozenset(unread))
