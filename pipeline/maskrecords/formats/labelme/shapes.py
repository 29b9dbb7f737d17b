"""A LabelMe file's shapes, drawn as LabelMe draws them, and the image that it may hold."""

import base64
import dataclasses
import math
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from maskrecords.decoding.label_images import read_label_images
from maskrecords.errors import SampleError
from maskrecords.samples import rasterizing, runs
from maskrecords.samples.runs import Runs
from maskrecords.samples.sample import Instance
from maskrecords.sources import texts
from maskrecords.sources.entry import DEGENERATE_POLYGONS, FileReader, Frame, Labels, check_finite
from maskrecords.sources.hashing import stored_as
from maskrecords.sources.masks.meaning import is_background_name
from maskrecords.storage.local import File

_LINE_WIDTH = 10
_POINT_RADIUS = 5
_LEAST_POINTS = {
    "polygon": 3,
    "oriented_rectangle": 4,
    "rotation": 4,
    "rectangle": 2,
    "circle": 2,
    "line": 2,
    "linestrip": 2,
    "point": 1,
    "points": 1,
    "mask": 1,
}


class OtherJsonError(SampleError):
    """A JSON file is sound, but is not one of LabelMe's."""


def read_document(file: File, files: FileReader) -> dict[str, Any]:
    document = texts.parse_json(file.path, files.read(file))
    if not isinstance(document, dict) or not isinstance(document.get("shapes"), list):
        reason = "expected a LabelMe file, found JSON without `shapes`. Move it away."
        raise OtherJsonError(file.path, reason)
    return document


@stored_as("ImageData", "file")
@dataclasses.dataclass(frozen=True)
class ImageData:
    """The image inside a LabelMe file."""

    file: File

    @property
    def path(self) -> str:
        return self.file.path

    def extract(self, files: FileReader) -> bytes:
        try:
            return base64.b64decode(read_document(self.file, files)["imageData"])
        except (KeyError, TypeError, ValueError) as error:
            reason = f"expected imageData in Base64, found a fault ({error}). Save it again."
            raise SampleError(self.path, reason) from None


@stored_as("BitmapData", "file")
class BitmapData(ImageData):
    """A BMP or PNM image, which format 1 may have misread. Its own name has it decoded again."""


def kind_of_image(image_data: Any) -> type[ImageData] | None:
    """Takes a document's `imageData`. In Base64, `BM` starts as `Qk`, and `P5` as `UD`."""
    if not image_data:
        return None
    return BitmapData if str(image_data).startswith(("Qk", "UD")) else ImageData


@stored_as("LabelMeFile", "file")
@dataclasses.dataclass(frozen=True)
class LabelMeFile:
    """Shapes with one label and group id are one instance. `_background_` erases earlier ones."""

    file: File

    def draw(self, frame: Frame, labels: Labels) -> None:
        document = read_document(self.file, frame.files)
        frame.files.limits.check_instances(self.file.path, len(document["shapes"]))
        groups: dict[tuple[str, object], list[Runs]] = {}
        try:
            if document.get("imageHeight") and document.get("imageWidth"):
                stated = int(document["imageHeight"]), int(document["imageWidth"])
                frame.check_shape(self.file.path, stated)
            for place, shape in enumerate(document["shapes"]):
                label, group = str(shape["label"] or "").strip(), shape.get("group_id")
                if not label:
                    raise ValueError("a shape with an empty label")
                if not len(area := _runs_of(shape, self.file.path, frame)):
                    labels.tallies[DEGENERATE_POLYGONS] += 1
                elif is_background_name(label):
                    for parts in groups.values():
                        parts[:] = [runs.without(runs.union(parts), area, frame.shape)]
                else:
                    identity = label, place if group is None else str(group)
                    groups.setdefault(identity, []).append(area)
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
            found = f"a shape without {error}" if isinstance(error, KeyError) else error
            reason = f"expected LabelMe's shapes, found {found}. Mend it in LabelMe."
            raise SampleError(self.file.path, reason) from None
        for (label, _), parts in groups.items():
            labels.instances.append(Instance(label, runs.union(parts), frame.shape))


def _runs_of(shape: dict[str, Any], path: str, frame: Frame) -> Runs:
    kind = shape.get("shape_type") or "polygon"
    if kind not in _LEAST_POINTS:
        raise ValueError(f"the shape type {kind!r}")
    points = np.array(shape["points"], np.float64).reshape(-1, 2)
    check_finite(shape["label"], points)
    if len(points) < _LEAST_POINTS[kind]:
        return runs.NO_RUNS
    if kind == "mask":
        return _placed_mask(base64.b64decode(shape["mask"]), points[0], path, frame)
    if _LEAST_POINTS[kind] > 2:
        spans = points - points[0]
        if not np.any(spans[:-1, 0] * spans[1:, 1] != spans[:-1, 1] * spans[1:, 0]):
            return runs.NO_RUNS
        points = rasterizing.clipped(points, frame.shape)
    elif np.abs(points).max() > 100 * max(*frame.shape, 1000):
        raise ValueError(f"a {kind} that reaches far outside the image")
    radius = math.dist(*points[:2]) if kind == "circle" else _POINT_RADIUS
    points = points[:1] if kind == "circle" else points

    # The canvas holds just the shape.
    margin = radius + _LINE_WIDTH
    size = frame.shape[::-1]
    corner = np.clip(points.min(axis=0, initial=math.inf) - margin, 0, size).astype(int)
    extent = np.clip(points.max(axis=0, initial=-math.inf) + margin, 0, size).astype(int) - corner
    if extent.min() <= 0:
        return runs.NO_RUNS
    canvas = Image.new("L", tuple(extent.tolist()))
    _draw(ImageDraw.Draw(canvas), kind, points - corner, radius)
    return runs.from_mask(np.asarray(canvas)) + corner[[1, 0, 0]].astype(np.int32)


def _draw(pen: ImageDraw.ImageDraw, kind: str, points: np.ndarray, radius: float) -> None:
    if kind in ("circle", "point", "points"):
        for x, y in points.tolist():
            pen.ellipse([x - radius, y - radius, x + radius, y + radius], fill=1, outline=1)
    elif kind == "rectangle":
        pen.rectangle([*points.min(axis=0), *points.max(axis=0)], fill=1, outline=1)
    elif kind in ("line", "linestrip"):
        pen.line(points.reshape(-1).tolist(), fill=1, width=_LINE_WIDTH)
    else:
        pen.polygon(points.reshape(-1).tolist(), fill=1, outline=1)


def _placed_mask(data: bytes, corner: np.ndarray, path: str, frame: Frame) -> Runs:
    mask = next(read_label_images([(path, data)], frame.files.limits))
    return runs.placed(mask.runs, int(corner[1]), int(corner[0]), frame.shape)
