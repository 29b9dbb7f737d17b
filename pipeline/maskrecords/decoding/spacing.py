"""The size of a pixel in millimetres, and where the kinds of TIFF file state it."""

import contextlib
import math
from typing import Any, NamedTuple

import defusedxml.ElementTree
import tifffile

_MILLIMETRES = {
    "pm": 1e-9,
    "å": 1e-7,
    "nm": 1e-6,
    "mm": 1,
    "cm": 10,
    "m": 1000,
    "meter": 1000,
    **dict.fromkeys(("um", "\u00b5m", "\u03bcm", "\\u00b5m", "micron", "microns"), 0.001),
}
# Inches are missing from both, since programs write 72 or 300 to the inch without knowing any.
_RESOLUTION_UNITS = {3: 10, 4: 1, 5: 0.001}
_MAP_UNITS = {9001: 1000, 9002: 304.8, 9003: 1200_000 / 3937}


class Spacing(NamedTuple):
    """The distances from one slice, row and column to the next, as far as they are known."""

    along: float | None = None
    down: float | None = None
    across: float | None = None


UNKNOWN = Spacing()


def usable(length: Any, unit: float = 1) -> float | None:
    """Returns a positive number, rounded to the digits of a float32, or else None."""
    with contextlib.suppress(TypeError, ValueError):
        if 0 < (number := float(length) * unit) < math.inf:
            return float(f"{number:.7g}")
    return None


def spacing_fields(along: float | None, down: float | None, across: float | None) -> dict[str, Any]:
    """A pixel's two sides have a field apart, so that images and volumes give it one length."""
    fields: dict[str, Any] = {"spacing": [down, across]} if down and across else {}
    return fields | {"slice_spacing": along} if along else fields


def of_tiff(tiff: tifffile.TiffFile) -> Spacing:
    """A file whose description is faulty still has its pixels."""
    with contextlib.suppress(ValueError, TypeError, LookupError, SyntaxError, ArithmeticError):
        if tiff.is_ome:
            return _of_ome(tiff.ome_metadata or "")
        if tiff.is_geotiff:
            return _of_map(tiff.geotiff_metadata or {})
        return _of_resolution(tiff.series[0].keyframe.tags, tiff.imagej_metadata or {})
    return UNKNOWN


def _of_ome(xml: str) -> Spacing:
    pixels = defusedxml.ElementTree.fromstring(xml).findall("{*}Image/{*}Pixels")[0]

    def length(name: str) -> float | None:
        unit = pixels.get(f"{name}Unit", "um")
        return usable(pixels.get(name), _MILLIMETRES.get(unit.lower(), 0))

    return Spacing(*(length(f"PhysicalSize{axis}") for axis in "ZYX"))


def _of_map(keys: dict[str, Any]) -> Spacing:
    """A map in degrees has no one length for a pixel, and names no linear unit."""
    unit = _MAP_UNITS[keys["ProjLinearUnitsGeoKey"]]
    if "ModelPixelScale" in keys:
        across, down = keys["ModelPixelScale"][:2]
    else:
        across, down = map(math.hypot, *(row[:2] for row in keys["ModelTransformation"][:2]))
    return Spacing(None, usable(abs(down), unit), usable(abs(across), unit))


def _of_resolution(tags: tifffile.TiffTags, imagej: dict[str, Any]) -> Spacing:
    """ImageJ names the unit in its description, where another axis may have its own."""

    def unit(axis: str) -> float:
        if name := imagej.get(f"{axis}unit") or imagej.get("unit"):
            return _MILLIMETRES.get(str(name).lower(), 0)
        return _RESOLUTION_UNITS.get(tags.valueof("ResolutionUnit"), 0)

    def side(axis: str) -> float | None:
        pixels, length = tags[f"{axis.upper()}Resolution"].value
        return usable(length / pixels, unit(axis))

    return Spacing(usable(imagej.get("spacing"), unit("z")), side("y"), side("x"))
