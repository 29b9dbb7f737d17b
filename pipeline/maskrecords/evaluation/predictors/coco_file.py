"""Reads a list of COCO detections, or a whole COCO file whose annotations have scores."""

import contextlib
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from maskrecords import storage
from maskrecords.errors import DataError
from maskrecords.formats.coco.annotations import CocoObject, read_object
from maskrecords.samples.geometry import Shape
from maskrecords.sources import names, texts
from maskrecords.sources.listing import PICTURE_EXTENSIONS


class Detection(NamedTuple):
    """`image` and `category` are names where the file has them, and otherwise its numbers."""

    image: str | int
    category: str | int
    score: float | None
    box: tuple[float, ...] | None
    mask: CocoObject | None
    shape: Shape | None


def read_detections(path: str) -> Iterator[Detection]:
    document, place = texts.parse_json(path, storage.read_bytes(path)), "its top"
    try:
        if not isinstance(document, dict):
            document = {"annotations": document}
        images = {one["id"]: one for one in document.get("images", ())}
        categories = {one["id"]: one["name"] for one in document.get("categories", ())}
        for number, entry in enumerate(document["annotations"], 1):
            place = f"detection {number:,}"
            yield _detection({**images.get(entry.get("image_id"), {}), **entry}, categories)
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        fault = f"no {error}" if isinstance(error, KeyError) else error
        raise DataError(
            f"{path}: expected a list of detections with image_id, category_id, score, and bbox or "
            f"segmentation, found a fault at {place}: {fault}. Write it as COCO's results."
        ) from None


def _detection(entry: Mapping[str, Any], categories: Mapping[Any, str]) -> Detection:
    mask = read_object(dict(entry), "object") if entry.get("segmentation") else None
    mask, box = mask if mask and mask.kind != "box" else None, None
    if entry.get("bbox") or not mask:
        left, top, across, down = map(float, entry["bbox"])
        box = top, left, top + down, left + across
        if min(across, down) < 0:
            raise ValueError(f"the bbox {entry['bbox']}, which is not x, y, width and height")
    score = None if entry.get("score") is None else float(entry["score"])
    if not all(map(math.isfinite, [*(box or ()), score or 0])):
        raise ValueError("a score or a box that is no finite number")
    shape = mask.shape if mask else None
    if not shape and entry.get("height") and entry.get("width"):
        shape = int(entry["height"]), int(entry["width"])
    name = entry.get("category_name") or categories.get(entry.get("category_id"))
    category = str(name) if name else _number_or_text(entry["category_id"])
    return Detection(_image_of(entry), category, score, box, mask, shape)


def _image_of(entry: Mapping[str, Any]) -> str | int:
    if entry.get("key"):
        return str(entry["key"])
    image = entry.get("file_name") or _number_or_text(entry["image_id"])
    if isinstance(image, str) and names.extension_of(image) in PICTURE_EXTENSIONS:
        return names.without_extension(image.replace("\\", "/"))
    return image


def _number_or_text(value: Any) -> str | int:
    """Digits with a leading zero are a file's name."""
    text = texts.as_text(value)
    with contextlib.suppress(ValueError):
        if str(int(text)) == text:
            return int(text)
    return text
