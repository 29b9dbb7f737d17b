"""The annotations of one image of a COCO file."""

import array
import dataclasses
import itertools
import math
from typing import Any, ClassVar, NamedTuple

import numpy as np

from maskrecords.errors import SampleError
from maskrecords.native.run_lengths import expand_counts
from maskrecords.samples import rasterizing, runs
from maskrecords.samples.geometry import Shape
from maskrecords.samples.runs import Runs
from maskrecords.samples.sample import Instance
from maskrecords.sources.drawings.figures import Box, Polygon, turned_box
from maskrecords.sources.entry import Frame, Labels
from maskrecords.sources.hashing import stored_as
from maskrecords.sources.masks.mask_files import check_exact
from maskrecords.sources.masks.mask_reading import read_masks
from maskrecords.sources.masks.meaning import GREY
from maskrecords.storage.local import File

_OTHER_SHAPES = frozenset(
    ("rotation", "angle", "theta", "rbox", "obb", "poly", "polygon", "points", "mask", "rle")
)
_DETECTRON_XYWH = 1
_SLACK_PIXELS = 8


@stored_as("CocoObject", "label is_crowd is_region kind parts shape")
class CocoObject(NamedTuple):
    """One annotation. Its numbers are packed, which makes it a quarter of the size.

    Attributes:
        kind: "polygons", "lengths" or "string" (the two kinds of RLE), or "box".
        parts: Each polygon or the box as float64, the lengths as int64, or the string.
        shape: The (height, width) that an RLE was made for.
        stated: The `bbox` and `area` beside a mask as float32, or zeros, to check it against.
    """

    label: str
    is_crowd: bool
    is_region: bool
    kind: str
    parts: tuple[bytes, ...]
    shape: Shape | None = None
    stated: bytes = b""


def _floats(numbers: Any) -> bytes:
    try:
        return array.array("d", numbers).tobytes()
    except TypeError:  # Some tools write [x, y] pairs, or numbers as text.
        return np.array(numbers, np.float64).tobytes()


def is_set(flag: Any) -> bool:
    return flag not in (None, 0, "0", "", "false", "False")


def read_object(annotation: dict[str, Any], label: str) -> CocoObject:
    """Raises KeyError, TypeError or ValueError on an annotation of another form."""
    kinds = label, is_set(annotation.get("iscrowd")), is_set(annotation.get("is_region"))
    outline = annotation.get("segmentation")
    if isinstance(outline, list) and len(outline) == 1 and isinstance(outline[0], dict):
        outline = outline[0]
    if not outline or outline == [[]]:
        box = _read_box(annotation)
        if isinstance(box, Polygon):
            return CocoObject(*kinds, "polygons", (box.points,))
        return CocoObject(*kinds, "box", (_floats(box),))
    stated = _stated_figures(annotation)
    if isinstance(outline, dict):
        counts, (height, width) = outline["counts"], map(int, outline["size"])
        if isinstance(counts, str):
            return CocoObject(*kinds, "string", (counts.encode(),), (height, width), stated)
        lengths = np.array(counts, np.int64).tobytes()
        return CocoObject(*kinds, "lengths", (lengths,), (height, width), stated)
    polygons = outline if isinstance(outline[0], list) else [outline]
    if len(polygons) > 2 and all(len(part) == 2 for part in polygons):
        polygons = [list(itertools.chain(*polygons))]
    return CocoObject(*kinds, "polygons", tuple(map(_floats, polygons)), None, stated)


def _read_box(annotation: dict[str, Any]) -> Box | Polygon:
    """Returns the box of an annotation that has no mask, or its outline if it is slanted."""
    if others := sorted(name for name in _OTHER_SHAPES & annotation.keys() if annotation[name]):
        raise ValueError(f"the field {others[0]!r}, which is not read and would change a box")
    if len(box := annotation.get("bbox") or ()) != 4:
        raise ValueError(f"no segmentation, and a bbox of {len(box)} numbers in place of 4")
    if annotation.get("bbox_mode", _DETECTRON_XYWH) != _DETECTRON_XYWH:
        raise ValueError("a bbox_mode other than x, y, width, height")
    left, top, across, down = map(float, box)
    area, between = _as_float(annotation.get("area")), (across - left) * (down - top)
    is_too_small = 0 < area < 0.9 * across * down
    if is_too_small and across > left and math.isclose(area, between, rel_tol=1e-3):
        raise ValueError(f"the bbox {box}, whose area shows that it gives two corners")
    corners = [left, top, left + across, top + down]
    degrees = float(attributes_of(annotation).get("rotation") or 0)
    return turned_box(corners, degrees)


def attributes_of(annotation: dict[str, Any]) -> dict[str, Any]:
    """Returns the fields that CVAT adds."""
    attributes = annotation.get("attributes")
    return attributes if isinstance(attributes, dict) else {}


def _as_float(value: Any) -> float:
    return float(value) if isinstance(value, int | float) else 0


def _stated_figures(annotation: dict[str, Any]) -> bytes:
    box = annotation.get("bbox")
    box = box if isinstance(box, list) and len(box) == 4 else [0] * 4
    return array.array("f", map(_as_float, [*box, annotation.get("area")])).tobytes()


@stored_as("CocoObjects", "shape objects")
@dataclasses.dataclass(frozen=True)
class CocoObjects:
    """An image's annotations, and the (height, width) that the file gives the image."""

    shape: Shape | None
    objects: tuple[CocoObject, ...]
    has_no_files: ClassVar[bool] = True

    def draw(self, frame: Frame, labels: Labels) -> None:
        frame.files.limits.check_instances(frame.path, len(self.objects))
        for shape in {self.shape, *(one.shape for one in self.objects)}:
            frame.check_stated_shape(shape, "its COCO annotations")
        if min(frame.shape) > 1 and all(map(_is_in_fractions, self.objects)):
            raise SampleError(
                frame.path,
                "expected COCO coordinates in pixels, found only fractions from 0 to 1. Multiply "
                "them by the image's width and height.",
            )
        masks = []
        for one in self.objects:
            count = len(labels.instances)
            flags = {"is_crowd": one.is_crowd, "is_region": one.is_region}
            if one.kind == "polygons":
                polygons = [np.frombuffer(part) for part in one.parts]
                labels.add_polygons(one.label, polygons, frame.shape, **flags)
            elif one.kind == "box":
                corners = np.frombuffer(one.parts[0]).tolist()
                labels.add_box(one.label, corners, frame.shape, **flags)
            else:
                area = decode_rle(one, frame)
                labels.instances.append(Instance(one.label, area, frame.shape, **flags))
            if one.stated:
                masks += [(one, drawn) for drawn in labels.instances[count:] if len(drawn.runs)]
        labels.warnings += _disagreements(frame, masks)


def _disagreements(frame: Frame, masks: list[tuple[CocoObject, Instance]]) -> list[str]:
    """Returns a warning if a mask is far from the box or the area that is stated beside it."""
    stated = np.frombuffer(b"".join(one.stated for one, _ in masks), np.float32).reshape(-1, 5)
    corners, sides, area = stated[:, 1::-1], stated[:, 3:1:-1], stated[:, 4]
    areas, boxes = runs.measure([instance.runs for _, instance in masks])
    box = np.hstack([corners, corners + sides]).clip(0, 2 * frame.shape)
    is_moved = np.abs(box - boxes).max(axis=1) > np.maximum(_SLACK_PIXELS, sides.max(axis=1) / 2)
    # Some tools give the box's area in place of the mask's.
    most = np.maximum(areas, (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)) + _SLACK_PIXELS**2
    is_scaled = (area > 2 * most) | (2 * (area + _SLACK_PIXELS**2) < areas)
    odd = np.flatnonzero((is_moved & sides.all(axis=1)) | (is_scaled & (area > 0)))
    return [
        f"{frame.path}: the mask of a {masks[index][0].label!r} does not fit its own bbox or area. "
        "The mask was kept; check that it was made for this image."
        for index in odd[:1].tolist()
    ]


def _is_in_fractions(one: CocoObject) -> bool:
    if one.kind not in ("polygons", "box"):
        return False
    numbers = np.frombuffer(b"".join(one.parts))
    # A box is held as its corners, so a centre and a size in fractions can pass 1.
    most = 2 if one.kind == "box" else 1.1
    return bool(np.abs(numbers).max(initial=0) < most and (numbers % 1).any())


def decode_rle(one: CocoObject, frame: Frame) -> Runs:
    data = one.parts[0]
    try:
        is_string = one.kind == "string"
        counts = expand_counts(data) if is_string else np.frombuffer(data, np.int64)
        return rasterizing.from_counts(counts, frame.shape)
    except ValueError as error:
        raise SampleError(
            frame.path,
            f"expected an RLE of {frame.shape[0]}x{frame.shape[1]} pixels for its {one.label!r}, "
            f"found {error}. Export the annotation again.",
        ) from None


@stored_as("Segment", "id label is_crowd is_region")
class Segment(NamedTuple):
    id: int
    label: str
    is_crowd: bool
    is_region: bool


@stored_as("PanopticMap", "file segments")
@dataclasses.dataclass(frozen=True)
class PanopticMap:
    """A PNG whose colours are segment ids, red lowest. Pixels of no segment are not labelled."""

    file: File
    segments: tuple[Segment, ...]

    def draw(self, frame: Frame, labels: Labels) -> None:
        mask = next(read_masks([self.file], frame, labels))
        check_exact(mask)
        ids = mask.values.astype(np.int64)
        known_ids = {segment.id for segment in self.segments}
        if mask.is_colour:
            ids = ids >> 16 | ids & 0xFF00 | (ids & 0xFF) << 16
        elif not known_ids >= set(ids.tolist()) and known_ids >= set((ids * GREY).tolist()):
            ids *= GREY  # The colours were all greys, so the file was saved with one channel.
        areas = runs.by_value(mask.runs, ids)
        if unknown := areas.keys() - known_ids:
            raise SampleError(
                mask.path,
                f"expected only the ids in its segments_info, found {min(unknown)} too. Export "
                "the PNG and the JSON again, together.",
            )
        labels.ignore.append(runs.complement(mask.runs, frame.shape))
        for id_, label, is_crowd, is_region in self.segments:
            area = areas.get(id_, runs.NO_RUNS)
            labels.instances.append(Instance(label, area, frame.shape, is_crowd, is_region))
