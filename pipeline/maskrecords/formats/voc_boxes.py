"""Pascal VOC's XML files of boxes, one per image, as LabelImg, CVAT and Roboflow write them."""

import dataclasses
from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np

from maskrecords.errors import Rejection, SampleError
from maskrecords.sources import names, texts
from maskrecords.sources.drawings.figures import Polygon, turned_box
from maskrecords.sources.entry import Entry, Frame, Labels
from maskrecords.sources.hashing import stored_as
from maskrecords.sources.layout import Layout, Rank, SourceClass
from maskrecords.sources.matching.label_files import pair_label_files
from maskrecords.sources.parts.naming import BY_STEM
from maskrecords.sources.source import choose_files
from maskrecords.storage.local import File

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_READ_FIELDS = names.vocabulary("name bndbox difficult polygon attributes")
_FILE_FIELDS = names.vocabulary("object size folder filename path source owner segmented")
_OTHER_SHAPES = names.vocabulary("robndbox rotation angle segm segmentation mask points")
_NOT_SET = ("", "0", "0.0", "false", "unspecified")


def _is_set(element: Element | None) -> bool:
    return element is not None and (
        len(element) > 0 or (element.text or "").strip().lower() not in _NOT_SET
    )


def _attributes(one: Element) -> dict[str, Element | None]:
    """Returns the fields that CVAT adds to an object."""
    found = one.iterfind("attributes/attribute")
    return {part.findtext("name") or "": part.find("value") for part in found}


def _filled_fields(one: Element) -> set[str]:
    own = {part.tag for part in one if _is_set(part)}
    return own | {
        f"attributes/{name}" for name, value in _attributes(one).items() if _is_set(value)
    }


@stored_as("VocFile", "file")
@dataclasses.dataclass(frozen=True)
class VocFile:
    """An XML file, whose boxes count pixels from 1 and include their last row and column."""

    file: File

    def draw(self, frame: Frame, labels: Labels) -> None:
        root = texts.parse_xml(self.file.path, frame.files.read(self.file))
        try:
            sides = (root.findtext(f"size/{side}") or 0 for side in ("height", "width"))
            height, width = (int(float(side)) for side in sides)
            if height and width:
                frame.check_shape(self.file.path, (height, width))
            objects = root.findall("object")
            frame.files.limits.check_instances(self.file.path, len(objects))
            for one in objects:
                _draw_object(one, frame, labels)
        except (ValueError, OverflowError) as error:
            raise SampleError(
                self.file.path,
                f"expected VOC's XML, with a name and a bndbox for each object, found {error}. "
                "Mend it, or export it again.",
            ) from None


@stored_as("VocFileWithDetails", "file")
class VocFileWithDetails(VocFile):
    """A file with a field that format 1 did not read. Its own name has it decoded again."""


def _draw_object(one: Element, frame: Frame, labels: Labels) -> None:
    name, fields = (one.findtext("name") or "").strip(), _filled_fields(one)
    corners = [one.findtext(f"bndbox/{corner}") or "" for corner in _CORNERS]
    if others := sorted(fields & _OTHER_SHAPES):
        raise ValueError(f"<{others[0]}>, which is not read and would change the box")
    if not name or not all(corners):
        raise ValueError("an object that lacks them")
    # VOC's benchmark does not score a difficult object, which is how a crowd is treated.
    if is_crowd := "difficult" in fields:
        labels.tallies["difficult objects marked as crowds (see --crowds)"] += 1
    if "polygon" in fields:
        count = len(one.findall("polygon/*")) // 2
        numbers = [one.findtext(f"polygon/{a}{n + 1}") or "" for n in range(count) for a in "xy"]
        labels.add_polygons(name, [list(map(float, numbers))], frame.shape, is_crowd=is_crowd)
        return
    left, top, right, bottom = map(float, corners)
    rotation = _attributes(one).get("rotation")
    degrees = float(rotation.text or "") if rotation is not None and _is_set(rotation) else 0
    box = turned_box([left - 1, top - 1, right, bottom], degrees)
    if isinstance(box, Polygon):
        labels.add_polygons(name, [np.frombuffer(box.points)], frame.shape, is_crowd=is_crowd)
    else:
        labels.add_box(name, box, frame.shape, is_crowd=is_crowd)


class VocBoxes(Layout):
    name = "voc-boxes"
    looks_for = "x.xml with <bndbox>, for x.jpg"
    rank = Rank.BOXES
    extensions = ("xml",)
    unlabelled = "skip"
    has_other_classes = False
    spells_classes = True
    naming = BY_STEM

    def evidence(self) -> str | None:
        probed = choose_files(self.source.documents("xml"), 8)
        return next((file.path for file in probed if b"<bndbox>" in self.source.peek(file)), None)

    def scan(self) -> Iterator[Entry | Rejection]:
        annotations, classes = {}, set()
        details = {"difficult", "polygon", "attributes/rotation", *_OTHER_SHAPES}
        for file in self.source.documents("xml"):
            try:
                root = texts.parse_xml(file.path, self.source.reader.read(file))
            except SampleError:
                root = Element("annotation")  # It is rejected when it is drawn.
            objects = root.findall("object")
            if objects or root.tag.lower() == "annotation":
                classes |= {(one.findtext("name") or "").strip() for one in objects}
                fields = set().union(*map(_filled_fields, objects))
                self.unread_fields["VOC's objects"] |= fields - _READ_FIELDS - details
                self.unread_fields["VOC's files"] |= _filled_fields(root) - _FILE_FIELDS
                annotations[file] = VocFileWithDetails(file) if fields & details else VocFile(file)
        self.classes = [SourceClass(name) for name in sorted(classes - {""})]
        return pair_label_files(self, annotations)
