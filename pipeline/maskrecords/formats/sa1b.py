"""SA-1B, and what Segment Anything's tools write: a JSON file of masks for each image."""

import dataclasses
import re
from typing import Any, NamedTuple

from maskrecords.decoding.limits import Limits
from maskrecords.formats.coco.annotations import CocoObject, decode_rle, read_object
from maskrecords.samples.runs import Runs
from maskrecords.samples.sample import DEFAULT_CLASS
from maskrecords.sources import names, texts
from maskrecords.sources.drawings.drawing import Drawing, DrawnShape, filled_fields
from maskrecords.sources.drawings.figures import Box, Canvas, Figure, Pieces, Polygon
from maskrecords.sources.drawings.shape_files import ShapeFile, ShapeFiles
from maskrecords.sources.hashing import stored_as
from maskrecords.sources.metadata.fields import other_fields
from maskrecords.storage.local import File

_SIGNATURE = re.compile(
    rb'^\W*\{\s*"image"\s*:\s*\{[^{}]*\}\s*,\s*"annotations"\s*:\s*\['
    rb'|^\W*\{\s*"annotations"\s*:\s*\[.*("predicted_iou"|\]\s*,\s*"image"\s*:\s*\{)',
    re.DOTALL,
)
_READ_FIELDS = names.vocabulary("image annotations id segmentation bbox area")


class _Rle(NamedTuple):
    code: CocoObject

    def fill(self, canvas: Canvas) -> Runs:
        canvas.frame.check_stated_shape(self.code.shape, "its masks")
        return decode_rle(self.code, canvas.frame)


def _figure_of(annotation: dict[str, Any]) -> Figure:
    one = read_object(annotation, DEFAULT_CLASS)
    if one.kind == "box":
        return Box(*memoryview(one.parts[0]).cast("d"))
    return Pieces(tuple(map(Polygon, one.parts))) if one.kind == "polygons" else _Rle(one)


@stored_as("Sa1bFile", "file class_field")
@dataclasses.dataclass(frozen=True)
class _MaskList(ShapeFile):
    form = "SA-1B's image and annotations"

    def parse(self, data: bytes, limits: Limits) -> Drawing:
        content = texts.parse_json(self.file.path, data)
        annotations, image = content["annotations"], content["image"]
        shapes = tuple(
            DrawnShape("", _figure_of(one), fields=_class_fields(one)) for one in annotations
        )
        unread = set().union(*(filled_fields(one, _READ_FIELDS) for one in (content, *annotations)))
        size = int(image["height"]), int(image["width"])
        classes = {name for shape in shapes for name, _ in shape.fields}
        metadata = other_fields(image, ("file_name", "height", "width"))
        return Drawing(shapes, size, unread=frozenset(unread - classes), metadata=metadata)


def _class_fields(annotation: dict[str, Any]) -> tuple[tuple[str, str], ...]:
    """SA-1B has no classes, but data sets that borrow its form add them."""
    named = (name for name in annotation if re.match("class|category|label", name))
    return tuple((name, texts.as_text(annotation[name])) for name in named)


class Sa1b(ShapeFiles):
    name = "sa-1b"
    looks_for = "x.json with an image and its annotations, beside x.jpg"
    tool, annotation = "SA-1B", _MaskList
    extensions = ("json",)

    def has_signature(self, file: File, start: bytes) -> bool:
        return bool(_SIGNATURE.search(start))
