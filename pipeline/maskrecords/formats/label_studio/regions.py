"""The results of one annotation as a drawing. Coordinates are percentages of the image's sides."""

from typing import Any

import numpy as np

from maskrecords.formats.label_studio.brushes import BrushCode
from maskrecords.samples import rasterizing
from maskrecords.sources import names
from maskrecords.sources.drawings import figures
from maskrecords.sources.drawings.drawing import Drawing, DrawnShape, filled_fields
from maskrecords.sources.drawings.figures import Ellipse, Figure, Polygon, packed
from maskrecords.text import listed

_GEOMETRY = names.vocabulary("x y width height rotation radiusX radiusY points rle")
_UNKNOWN_GEOMETRY = names.vocabulary("imageDataURL vertices sequence")
_READ_FIELDS = _GEOMETRY | names.vocabulary(
    "id type from_name to_name origin original_width original_height image_rotation format closed"
)


def drawing_of(results: list[dict[str, Any]]) -> Drawing:
    regions: dict[str, list[dict[str, Any]]] = {}
    tags, unread = [], set()
    for result in results:
        if odd := sorted(_UNKNOWN_GEOMETRY & result.keys()):
            raise ValueError(f"a region given as {odd[0]}, which only an export as COCO can hold")
        fields = {name for name in filled_fields(result, _READ_FIELDS) if not _is_labels(name)}
        if _GEOMETRY & result.keys():
            # A region comes once for each control that says something of it.
            geometry = {name: result[name] for name in sorted(_GEOMETRY & result.keys())}
            regions.setdefault(repr((result.get("id"), geometry)), []).append(result)
        else:
            tags += [str(choice) for choice in result.get("choices") or ()]
            fields.discard("choices")
        unread |= fields
    sizes = {
        (int(one["original_height"]), int(one["original_width"]))
        for one, *_ in regions.values()
        if one.get("original_height") or "rle" not in one
    }
    if len(sizes) > 1:
        raise ValueError(f"regions for images of the sizes {listed(sorted(sizes))}")
    shapes = tuple(DrawnShape(_class_of(same), _figure_of(same[0])) for same in regions.values())
    return Drawing(shapes, min(sizes, default=None), tuple(tags), frozenset(unread))


def _is_labels(field: str) -> bool:
    return field.endswith("labels")


def _class_of(results: list[dict[str, Any]]) -> str:
    """A region without a label may have been given a choice of its own."""
    lists = [value for one in results for name, value in one.items() if _is_labels(name) and value]
    lists = lists or [one["choices"] for one in results if one.get("choices")]
    found = sorted({str(label).strip() for labels in lists for label in labels})
    if len(found) > 1:
        raise ValueError(f"a region with the labels {listed(found)}, of which it can keep one")
    return found[0] if found else ""


def _figure_of(region: dict[str, Any]) -> Figure:
    if "rle" in region:
        return BrushCode(bytes(region["rle"]))
    sides = np.array([region["original_width"], region["original_height"]], float)

    def pixels(across: str, down: str) -> np.ndarray:
        return np.array([region[across], region[down]], float) / 100 * sides

    degrees = float(region.get("rotation") or 0)
    if "points" in region:
        return Polygon(packed(np.array(region["points"], float).reshape(-1, 2) / 100 * sides))
    if "radiusX" in region:
        centre, radii = pixels("x", "y").tolist(), pixels("radiusX", "radiusY").tolist()
        return Ellipse(centre[0], centre[1], radii[0], radii[1], degrees)
    if "height" not in region:
        return figures.POINTS
    corner = pixels("x", "y")
    corners = rasterizing.corners_of([*corner, *(corner + pixels("width", "height"))])
    return figures.rectangle(rasterizing.turned(corners, corner, degrees))
