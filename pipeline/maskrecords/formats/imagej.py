"""The ROIs of ImageJ and Fiji: `.roi` files, or the zip file that the ROI Manager saves."""

import dataclasses
import io
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from maskrecords import extras
from maskrecords.decoding.limits import Limits
from maskrecords.sources import names
from maskrecords.sources.drawings import figures
from maskrecords.sources.drawings.drawing import Drawing, DrawnShape
from maskrecords.sources.drawings.figures import Ellipse, Figure, Mark, Rings
from maskrecords.sources.drawings.shape_files import ShapeFile, ShapeFiles, without_role
from maskrecords.sources.hashing import stored_as
from maskrecords.storage.local import File

_ZIPPED = re.compile(rb"PK\x03\x04.*\.roi", re.DOTALL)
_POINTS_TAKEN = (1, 1, 2, 3, 0)  # By a move, a line, a quadratic and a cubic curve, and a close.
_CURVE_STEPS = np.linspace(0, 1, 65)[1:, None]


def _curve(points: np.ndarray) -> np.ndarray:
    """Returns points along the Bézier curve that has these `[N, 2]` control points."""
    levels = points[:, None]
    while len(levels) > 1:
        levels = levels[:-1] * (1 - _CURVE_STEPS) + levels[1:] * _CURVE_STEPS
    return levels[0]


def _rings_of_path(numbers: np.ndarray) -> list[np.ndarray]:
    """Reads the outline of a composite ROI, in which each segment starts with its kind."""
    rings: list[list[np.ndarray]] = []
    at = 0
    while at < len(numbers):
        kind = int(numbers[at])
        points = numbers[at + 1 : (at := at + 1 + 2 * _POINTS_TAKEN[kind])].reshape(-1, 2)
        if kind == 0:
            rings.append([])
        if len(points):
            rings[-1].append(_curve(np.vstack([rings[-1][-1][-1], points])) if kind > 1 else points)
    return [np.vstack(ring) for ring in rings]


def _rounded_rectangle(roi: Any) -> np.ndarray:
    start, stop = np.array([[roi.left, roi.top], [roi.right, roi.bottom]], float)
    radii = np.minimum(roi.rounded_rect_arc_size, stop - start) / 2
    angles = (np.arange(256) + 0.5) * np.pi / 128
    outward = np.column_stack([np.cos(angles), np.sin(angles)])
    return np.where(outward > 0, stop - radii, start + radii) + outward * radii


def _spline(points: np.ndarray) -> np.ndarray:
    """ImageJ spaces a spline's knots by the square roots of the distances between its points."""
    from scipy.interpolate import CubicSpline

    closed = np.vstack([points, points[:1]])
    steps = np.maximum(np.sqrt(np.hypot(*np.diff(closed, axis=0).T)), 0.001)
    knots = np.concatenate([[0], np.cumsum(steps)])
    count = max(100, int((steps**2).sum() / 2))
    return CubicSpline(knots, closed, bc_type="periodic")(np.linspace(0, knots[-1], count))


def _figure_of(roi: Any) -> Figure:
    kind = roi.roitype.name
    if roi.subtype.name in ("TEXT", "IMAGE", "ARROW"):
        return Mark("texts, arrows and pictures")
    if roi.multi_coordinates is not None:
        return Rings.of(_rings_of_path(roi.multi_coordinates.astype(float)))
    if kind == "OVAL":
        across, down = (roi.right - roi.left) / 2, (roi.bottom - roi.top) / 2
        return Ellipse(roi.left + across, roi.top + down, across, down)
    if kind == "RECT":
        return Rings.of([_rounded_rectangle(roi)])
    if kind in ("POLYGON", "FREEHAND", "TRACED"):
        points = roi.coordinates().astype(float)
        is_fitted = roi.options & type(roi.options).SPLINE_FIT and len(points) > 2
        return Rings.of([_spline(points) if is_fitted else points])
    if kind in ("FREELINE", "POLYLINE"):
        return figures.line(Rings.of([roi.coordinates()]))
    return figures.POINTS if kind == "POINT" else Mark("straight lines and angles")


def _fields_of(roi: Any, file_stem: str, image_stem: str) -> Iterator[tuple[str, str]]:
    """ImageJ names a ROI by its position or its file, and people number theirs, as in `cell-2`."""
    name = roi.name or file_stem
    bare = {names.without_extension(without_role(name)), without_role(name), name}
    name = re.sub(r"(^|[-_ ]*)\d[-_ \d]*$", "", name).strip()
    if name and bare.isdisjoint(("", image_stem)):
        yield "name", name
    if roi.group:
        yield "group", str(roi.group)


def _plane_of(roi: Any) -> int | None:
    """A ROI of a plain stack has one position. That of a hyperstack has one for each axis."""
    number = max(roi.z_position, roi.t_position) or roi.position
    return number - 1 if number > 0 else None


def _members(data: bytes, limits: Limits, path: str) -> Iterator[tuple[str, bytes]]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            found = [one for one in archive.infolist() if one.filename.lower().endswith(".roi")]
            limits.check_instances(path, len(found))
            limits.check_bytes(path, sum(one.file_size for one in found))
            for one in found:
                if not names.name_of(one.filename).startswith("._"):
                    yield names.stem_of(one.filename), archive.read(one)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ValueError(f"a damaged zip file ({error})") from None


@stored_as("RoiFile", "file class_field image_stem")
@dataclasses.dataclass(frozen=True)
class _RoiFile(ShapeFile):
    image_stem: str = ""
    form = "ImageJ's ROIs"

    def parse(self, data: bytes, limits: Limits) -> Drawing:
        roifile, path = extras.require("roifile", "Reading ImageJ's ROIs"), self.file.path
        is_zip = names.extension_of(path) == "zip"
        shapes = []
        members = _members(data, limits, path) if is_zip else [(names.stem_of(path), data)]
        for name, content in members:
            try:
                roi = roifile.ImagejRoi.frombytes(content)
            except struct.error as error:
                raise ValueError(f"a ROI that is cut short ({error})") from None
            fields = tuple(_fields_of(roi, name, self.image_stem))
            shapes.append(DrawnShape("", _figure_of(roi), fields=fields, plane=_plane_of(roi)))
        return Drawing(tuple(shapes))


class ImageJ(ShapeFiles):
    name = "imagej"
    looks_for = "x.roi, x.zip or x_rois.zip for x.tif"
    tool, annotation = "ImageJ", _RoiFile
    extensions = ("roi", "zip")
    may_be_several = ("roi",)

    def annotation_of(self, file: File, images: list[File]) -> ShapeFile:
        return _RoiFile(file, image_stem=names.stem_of(images[0].path) if images else "")

    def has_signature(self, file: File, start: bytes) -> bool:
        return start.startswith(b"Iout") or bool(_ZIPPED.match(start[:1000]))
