"""GeoJSON whose coordinates are pixels, as QuPath exports it: one file for each image."""

import dataclasses
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from maskrecords.decoding.limits import Limits
from maskrecords.errors import SampleError
from maskrecords.sources import names, texts
from maskrecords.sources.drawings import figures
from maskrecords.sources.drawings.drawing import Drawing, DrawnShape, filled_fields
from maskrecords.sources.drawings.figures import Figure, Mark, Pieces, Rings
from maskrecords.sources.drawings.shape_files import ShapeFile, ShapeFiles
from maskrecords.sources.hashing import stored_as
from maskrecords.sources.masks.meaning import IGNORE
from maskrecords.storage.local import File

_SIGNATURE = re.compile(rb'"type"\s*:\s*"Feature(Collection)?"')
_READ_FIELDS = names.vocabulary("type id features geometry properties bbox name")
_QUPATH_FIELDS = names.vocabulary("objectType object_type isLocked color colorRGB")
_ON_A_MAP = (
    "expected coordinates in pixels, found {}. Burn the shapes into a mask of the image's size, "
    "as `gdal_rasterize` or `rio rasterize --like` does, and build from those masks."
)


def _points(line: Any) -> np.ndarray:
    return np.array([point[:2] for point in line], float)


def _figure_of(geometry: dict[str, Any]) -> Figure:
    kind = geometry["type"]
    if kind == "Polygon":
        return Rings.of(map(_points, geometry["coordinates"]))
    if kind == "LineString":
        return figures.line(Rings.of([_points(geometry["coordinates"])]))
    if kind in ("Point", "MultiPoint"):
        return figures.POINTS
    if kind == "GeometryCollection":
        parts = list(map(_figure_of, geometry["geometries"]))
    elif kind in ("MultiPolygon", "MultiLineString"):
        single = kind.removeprefix("Multi")
        parts = [_figure_of({"type": single, "coordinates": c}) for c in geometry["coordinates"]]
    else:
        raise ValueError(f"a geometry of the unknown type {kind!r}")
    if areas := tuple(part for part in parts if not isinstance(part, Mark)):
        return Pieces(areas)
    return figures.line(Pieces(tuple(parts))) if kind == "MultiLineString" else figures.POINTS


def _fields_of(properties: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for name, value in properties.items():
        if name == "classification" and isinstance(value, dict):
            value = value.get("name") or ": ".join(value.get("names") or ())
            yield from [(name, IGNORE if value == "Ignore*" else value)] if value else []
        elif isinstance(value, str | int) and name not in _QUPATH_FIELDS and value != "":
            yield name, texts.as_text(value)


def _features_of(content: Any) -> list[dict[str, Any]]:
    """QuPath also writes a bare list of features."""
    if isinstance(content, list):
        return content
    return [content] if content["type"] == "Feature" else content["features"]


@stored_as("GeoJsonFile", "file class_field")
@dataclasses.dataclass(frozen=True)
class _FeatureFile(ShapeFile):
    form = "GeoJSON's features"

    def parse(self, data: bytes, limits: Limits) -> Drawing:
        path = self.file.path
        content = texts.parse_json(path, data)
        if isinstance(content, dict) and content.get("crs"):
            raise SampleError(path, _ON_A_MAP.format("a map's system of coordinates (`crs`)"))
        shapes = []
        unread = filled_fields(content, _READ_FIELDS) if isinstance(content, dict) else set()
        for feature in _features_of(content):
            properties = feature.get("properties") or {}
            fields = tuple(_fields_of(properties))
            if geometry := feature["geometry"]:
                plane = geometry.get("plane") or {}
                number = max(plane.get("z", 0), plane.get("t", 0))
                shapes.append(DrawnShape("", _figure_of(geometry), fields=fields, plane=number))
            unread |= filled_fields(feature, _READ_FIELDS)
            unread |= filled_fields(properties, _QUPATH_FIELDS.union(dict(fields)))
        # QuPath names every plane but the first.
        if not any(shape.plane for shape in shapes):
            shapes = [shape._replace(plane=None) for shape in shapes]
        return Drawing(tuple(shapes), unread=frozenset(unread))


class GeoJson(ShapeFiles):
    name = "geojson"
    looks_for = "x.geojson, in pixels, for x.tif"
    tool, annotation = "GeoJSON", _FeatureFile
    extensions = ("geojson", "json")
    takes_only_field = False  # QuPath's `name` is each object's own.

    def has_signature(self, file: File, start: bytes) -> bool:
        return bool(_SIGNATURE.search(start))
