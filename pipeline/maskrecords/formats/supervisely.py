"""Supervisely's own format, with `ann/x.jpg.json` for `img/x.jpg`, and its export of masks."""

import base64
import contextlib
import dataclasses
import functools
import re
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from maskrecords import extras
from maskrecords.decoding import png
from maskrecords.decoding.label_images import read_label_images
from maskrecords.decoding.limits import Limits
from maskrecords.errors import Rejection, SampleError
from maskrecords.formats.parallel.layout import ParallelFolders
from maskrecords.samples import rasterizing, runs
from maskrecords.samples.metadata import cleaned
from maskrecords.samples.runs import Runs
from maskrecords.sources import names, texts
from maskrecords.sources.drawings import figures
from maskrecords.sources.drawings.drawing import Drawing, DrawnShape, expecting, filled_fields
from maskrecords.sources.drawings.figures import Box, Canvas, Figure, Mark, Pieces, packed
from maskrecords.sources.drawings.layout import Overview, tag_fields
from maskrecords.sources.drawings.shape_files import ShapeFile, ShapeFiles
from maskrecords.sources.entry import Entry
from maskrecords.sources.hashing import stored_as
from maskrecords.sources.metadata.fields import gathered
from maskrecords.sources.source import Source
from maskrecords.storage.local import File

_SIGNATURE = re.compile(rb'"classTitle"|^(?=.*"objects"\s*:\s*\[\s*\])(?=.*"tags").*"size"', re.S)
_COLOURS = "obj_class_to_machine_color.json"
_RENDERED = re.compile(rf"(?:^|/)(masks_(machine|human|instances)/|{re.escape(_COLOURS)}$)")
_BOOKKEEPING = re.compile(r"(?:^|/)(meta/[^/]*|img_info/[^/]*|key_id_map)\.json$")
_AREAS = ("bitmap", "alpha_mask", "polygon", "multipolygon", "rectangle", "oriented_bbox", "any")
_MARKS = {"point": figures.POINTS, "graph": Mark("skeletons"), "cuboid_2d": Mark("cuboids")}
_READ_FIELDS = names.vocabulary(
    "size tags objects id key classId classTitle geometryType shape bitmap points parts angle "
    "labelerLogin createdAt updatedAt nodes"
)


@stored_as("SuperviselyBitmap", "data left top")
class _Bitmap(NamedTuple):
    """A PNG of the object's box, deflated and in Base64. Any opacity is part of the object."""

    data: str
    left: int
    top: int

    def fill(self, canvas: Canvas) -> Runs:
        frame, data = canvas.frame, base64.b64decode(self.data)
        if not data.startswith(png.SIGNATURE):
            try:
                data = zlib.decompressobj().decompress(data, frame.files.limits.max_file_bytes)
            except zlib.error as error:
                raise ValueError(f"a damaged bitmap ({error})") from None
        mask = next(read_label_images([(frame.path, data)], frame.files.limits))
        return runs.placed(mask.runs, self.top, self.left, frame.shape)


@stored_as("SuperviselyPolygon", "exterior holes")
class _Polygon(NamedTuple):
    """Its points name pixels. OpenCV fills it with its outline, and its holes with theirs."""

    exterior: bytes
    holes: tuple[bytes, ...] = ()

    def fill(self, canvas: Canvas) -> Runs:
        cv2 = extras.require("cv2", "Filling a polygon as Supervisely does")
        rings = [canvas.points(ring) for ring in (self.exterior, *self.holes)]
        if len(rings[0]) < 3:
            return runs.NO_RUNS
        exterior, *holes = (np.floor(ring).astype(np.int32) for ring in rings if len(ring))
        mask = cv2.fillPoly(np.zeros(canvas.frame.shape, np.uint8), [exterior], 1)
        top, bottom = exterior[:, 1].min().clip(0), exterior[:, 1].max().clip(0) + 1
        rows = cv2.fillPoly(mask, holes, 0)[top:bottom]
        return runs.placed(runs.from_mask(rows), top, 0, mask.shape)


def _polygon(points: dict[str, Any]) -> _Polygon:
    return _Polygon(packed(points["exterior"]), tuple(map(packed, points.get("interior") or ())))


def _figure_of(one: dict[str, Any]) -> Figure:
    kind = one.get("geometryType") or _kind_of(one)
    if kind in ("bitmap", "alpha_mask"):
        return _Bitmap(one["bitmap"]["data"], *map(int, one["bitmap"]["origin"]))
    if kind == "polygon":
        return _polygon(one["points"])
    if kind == "multipolygon":
        return Pieces(tuple(map(_polygon, one["parts"])))
    if kind == "line":
        return figures.line(_polygon(one["points"]))
    if kind in ("rectangle", "oriented_bbox"):
        points = one["points"]["exterior"] if kind == "rectangle" else one["points"]
        left, top, right, bottom = (
            np.sort(np.floor(np.array(points, float)), axis=0).ravel().tolist()
        )
        if kind == "rectangle":
            return Box(left, top, right + 1, bottom + 1)
        centre = (left + right) // 2, (top + bottom) // 2
        corners = rasterizing.corners_of((left, top, right, bottom))
        return _Polygon(packed(rasterizing.turned(corners, centre, np.degrees(one["angle"]))))
    if kind not in _MARKS:
        raise ValueError(f"an object of the unknown kind {kind!r}")
    return _MARKS[kind]


def _kind_of(one: dict[str, Any]) -> str:
    """Early exports name the kind only in `meta.json`."""
    if one.get("bitmap"):
        return "bitmap"
    return {1: "point", 2: "rectangle"}.get(len(one["points"]["exterior"]), "polygon")


@stored_as("SuperviselyFile", "file class_field")
@dataclasses.dataclass(frozen=True)
class _AnnotationFile(ShapeFile):
    form = "Supervisely's objects"

    def parse(self, data: bytes, limits: Limits) -> Drawing:
        content = texts.parse_json(self.file.path, data)
        content = content.get("annotation", content)
        shapes, tags, unread = [], [], filled_fields(content, _READ_FIELDS)
        for one in content["objects"]:
            shapes.append(DrawnShape(one["classTitle"].strip(), _figure_of(one)))
            unread |= {
                f"an object's {name}" for name in filled_fields(one, _READ_FIELDS - {"tags"})
            }
        values = []
        for tag in content.get("tags") or ():
            if isinstance(tag, dict) and tag.get("value") is not None:
                values.append((tag["name"], tag["value"]))
            else:
                tags.append(tag["name"] if isinstance(tag, dict) else tag)
        size = int(content["size"]["height"]), int(content["size"]["width"])
        metadata = cleaned(tag_fields(tags) | gathered(values))
        return Drawing(tuple(shapes), size, tuple(tags), frozenset(unread), metadata)


class Supervisely(ShapeFiles):
    name = "supervisely"
    looks_for = "ann/x.jpg.json with img/x.jpg"
    tool, annotation = "Supervisely", _AnnotationFile
    refines = ("parallel", "supervisely-masks")
    extensions = ("json",)
    keeps_tags = True

    def has_signature(self, file: File, start: bytes) -> bool:
        return bool(_SIGNATURE.search(start))

    def candidates(self) -> list[File]:
        return [file for file in super().candidates() if not _BOOKKEEPING.search(file.path)]

    @functools.cached_property
    def _documents(self) -> dict[str, File]:
        return {file.path: file for file in self.source.listing.others}

    @functools.cached_property
    def _project(self) -> tuple[list[str], list[str]]:
        """The classes, and the tags that an image may have and that take no value."""
        classes, tags = list[str](), list[str]()
        for path, file in self._documents.items():
            if names.name_of(path) == "meta.json":
                with expecting(path, "Supervisely's classes"):
                    project = texts.parse_json(path, self.source.reader.read(file))
                    areas = (one for one in project["classes"] if one["shape"] in _AREAS)
                    classes += (one["title"].strip() for one in areas)
                    tags += (one["name"] for one in project.get("tags") or () if _is_mark(one))
                self.use(file)
        return classes, tags

    def declared_classes(self) -> list[str]:
        return self._project[0]

    def metadata_of(self, file: File, overview: Overview) -> dict[str, Any]:
        """`meta/x.jpg.json` holds what was uploaded with the image."""
        own = tag_fields((), self._project[1]) | dict(overview.metadata or {})
        dataset = names.folder_of(names.folder_of(file.path))
        if other := self._documents.get(names.below(dataset, f"meta/{names.name_of(file.path)}")):
            with contextlib.suppress(SampleError):  # It is then listed as unused.
                content = texts.parse_json(other.path, self.source.reader.read(other))
                if isinstance(content, dict):
                    self.use(other)
                    return gathered([*own.items(), *cleaned(content).items()])
        return own

    def scan(self) -> Iterator[Entry | Rejection]:
        files = self.source.files
        self.leave(_matching(_BOOKKEEPING, files), "It holds no labels.")
        self.leave(_matching(_RENDERED, files), "The same labels are read from `ann`.")
        return super().scan()


def _is_mark(tag: Any) -> bool:
    is_plain = isinstance(tag, dict) and tag.get("value_type") == "none"
    return is_plain and tag.get("applicable_type") != "objectsOnly"


class SuperviselyMasks(ParallelFolders):
    name = "supervisely-masks"
    looks_for = f"masks_machine/x.png with img/x.jpg and {_COLOURS}"
    refines = ("parallel",)
    chosen_by = ()

    def __init__(self, source: Source) -> None:
        tables = [file for file in source.documents("json") if names.name_of(file.path) == _COLOURS]
        self._table = tables[0].path if len(tables) == 1 else None
        if self._table and any(names.name_of(path) == "masks_machine" for path in source.folders):
            source = source.with_defaults(
                images="**/img", masks="**/masks_machine", classes=self._table
            )
        super().__init__(source)

    def evidence(self) -> str | None:
        return self._table if self.source.options.masks else None

    def scan(self) -> Iterator[Entry | Rejection]:
        self.leave(_matching(_RENDERED, self.source.files), "`masks_machine` is read instead.")
        return super().scan()


def _matching(pattern: re.Pattern[str], files: list[File]) -> list[File]:
    return [file for file in files if pattern.search(file.path)]
