"""The VGG Image Annotator, versions 1 and 2: its JSON or CSV export, or a saved project."""

import collections
import json
import math
import re
from collections.abc import Iterator
from typing import Any

from maskrecords.samples.metadata import cleaned
from maskrecords.sources import names, texts
from maskrecords.sources.drawings import figures
from maskrecords.sources.drawings.drawing import Drawing, DrawnShape, filled_fields
from maskrecords.sources.drawings.figures import Box, Ellipse, Figure, Polygon, packed
from maskrecords.sources.drawings.project_files import Described, Project, ProjectFiles
from maskrecords.sources.metadata.cells import typed

_SIGNATURE = re.compile(
    rb'"_via_(settings|img_metadata)"|region_shape_attributes|"shape_attributes"'
    rb'|^[^\[]*"filename"[^\[]*"regions"\s*:\s*(\[\s*\]|\{\s*\})'
)
_READ_FIELDS = names.vocabulary("filename size regions file_attributes fileref base64_img_data")
_SHAPE_COLUMN = "region_shape_attributes"


def _figure_of(shape: dict[str, Any]) -> Figure:
    def numbers(fields: str) -> list[float]:
        return [float(shape[name]) for name in fields.split()]

    kind = shape["name"]
    if kind == "rect":
        left, top, width, height = numbers("x y width height")
        return Box(left, top, left + width, top + height)
    if kind == "circle":
        return Ellipse(*numbers("cx cy r r"))
    if kind == "ellipse":
        x, y, x_radius, y_radius = numbers("cx cy rx ry")
        return Ellipse(x, y, x_radius, y_radius, math.degrees(float(shape.get("theta") or 0)))
    if kind in ("polygon", "polyline"):
        if len(shape["all_points_x"]) != len(shape["all_points_y"]):
            raise ValueError("a polygon with more of one coordinate than of the other")
        polygon = Polygon(packed([*zip(shape["all_points_x"], shape["all_points_y"], strict=True)]))
        return polygon if kind == "polygon" else figures.line(polygon)
    if kind != "point":
        raise ValueError(f"a region of the unknown kind {kind!r}")
    return figures.POINTS


def _fields_of(attributes: dict[str, Any] | None) -> Iterator[tuple[str, str]]:
    """A checkbox holds each of its options that is ticked."""
    for name, value in (attributes or {}).items():
        if isinstance(value, dict):
            value = "+".join(sorted(option for option, is_ticked in value.items() if is_ticked))
        if value is not None and (text := texts.as_text(value)):
            yield name, text


def _is_label(attribute: str) -> bool:
    return texts.heading(attribute) in ("class", "label", "category")


def _metadata_of(record: dict[str, Any]) -> dict[str, str]:
    """Attributes of another form reject their sample when it is read."""
    attributes = record.get("file_attributes")
    fields = _fields_of(attributes) if isinstance(attributes, dict) else ()
    return {name: text for name, text in fields if not _is_label(name)}


def _records_of_table(path: str, data: bytes) -> list[dict[str, Any]]:
    """Gives the rows of the CSV export, one for each region, the form of the JSON export."""
    table = texts.parse_table(path, texts.decode(path, data), lambda row: _SHAPE_COLUMN in row)
    if not table:
        raise ValueError(f"no column {_SHAPE_COLUMN}")
    records: dict[str, dict[str, Any]] = collections.defaultdict(lambda: {"regions": []})
    for _, cells in table.rows:
        row = dict(zip((name.lstrip("#") for name in table.header), cells, strict=False))
        record = records[row["filename"]]
        record["filename"] = row["filename"]
        record["file_attributes"] = json.loads(row.get("file_attributes") or "{}")
        if shape := json.loads(row[_SHAPE_COLUMN] or "{}"):
            attributes = json.loads(row["region_attributes"] or "{}")
            record["regions"].append({"shape_attributes": shape, "region_attributes": attributes})
    return list(records.values())


class Via(ProjectFiles):
    name = "via"
    looks_for = "the JSON or CSV file of the VGG Image Annotator"
    tool, form = "VIA", "VIA's regions"
    refines = ("table",)
    extensions = ("json", "csv")

    @classmethod
    def has_signature(cls, start: bytes) -> bool:
        return bool(_SIGNATURE.search(start)) and b'"images"' not in start[:2000]

    @classmethod
    def parse(cls, path: str, data: bytes) -> Project:
        if names.extension_of(path) == "csv":
            records = _records_of_table(path, data)
        else:
            content = texts.parse_json(path, data)
            if isinstance(content, dict):
                content = content.get("_via_img_metadata", content).values()
            records = list(content)
        images = [
            Described(record["filename"], record, metadata=cleaned(metadata))
            for record, metadata in zip(records, typed([*map(_metadata_of, records)]), strict=True)
        ]
        return Project(images, says_empty=any(record.get("regions") for record in records))

    def drawing_of(self, record: dict[str, Any]) -> Drawing:
        regions = record.get("regions") or ()
        shapes, unread = [], filled_fields(record, _READ_FIELDS)
        for region in filter(None, regions.values() if isinstance(regions, dict) else regions):
            fields = tuple(_fields_of(region.get("region_attributes")))
            shapes.append(DrawnShape("", _figure_of(region["shape_attributes"]), fields=fields))
            unread |= filled_fields(region, frozenset(("shape_attributes", "region_attributes")))
        tags = [text for name, text in _fields_of(record.get("file_attributes")) if _is_label(name)]
        return Drawing(tuple(shapes), tags=tuple(tags), unread=frozenset(unread))
