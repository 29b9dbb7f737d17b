"""Draws the panels of a batch side by side, with a heading, captions and a legend."""

import functools
import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from maskrecords.reporting import drawing
from maskrecords.reporting.panels import Panel

_SIDE = 288
_GAP = 12
_MARGIN = 20
_LINE = 20
_LEAST_COLUMNS = 2
_MOST_COLUMNS = 8

_PAGE, _BACKDROP, _INK, _DIM_INK = "#14181f", "#232934", "#e7eaf0", "#97a1b1"


def draw_sheet(
    panels: Sequence[Panel], heading: Sequence[str], classes: Sequence[str], labels: Sequence[str]
) -> Image.Image:
    """Returns the sheet. `classes` and `labels` are names by id; other ids appear as numbers."""
    columns = max(min(len(panels), 4), min(math.isqrt(len(panels)), _MOST_COLUMNS))
    width = max(columns, _LEAST_COLUMNS) * (_SIDE + _GAP) - _GAP
    ids = sorted({mark.class_id for panel in panels for mark in panel.marks if mark.class_id})
    # One class would make all masks alike, so each instance then has a colour of its own.
    colours = {class_id: place for place, class_id in enumerate(ids)} if len(ids) > 1 else {}
    # With more classes than colours a legend would be ambiguous, so each panel names its own.
    has_legend = len(colours) <= len(drawing.COLOURS)
    legend = list(_flow([_name(classes, i) for i in colours], width)) if has_legend else []
    if len(ids) == 1:
        heading = [*heading, f"Class: {_name(classes, ids[0])}"]

    shapes = [drawing.shown_shape(panel.image.shape[:2], _SIDE) for panel in panels]
    panel_height = max(height for height, _ in shapes)
    captions = [_caption(panel, labels) for panel in panels]
    caption_height = _LINE + 4 if any(map(any, captions)) else 0
    cell = panel_height + caption_height + _GAP
    legend_top = _MARGIN + _LINE * len(heading) + 4
    top = legend_top + _LINE * (legend[-1][1] + 1 if legend else 0) + _GAP
    height = top + math.ceil(len(panels) / columns) * cell - _GAP + _MARGIN
    sheet = Image.new("RGB", (width + 2 * _MARGIN, height), _PAGE)
    pen = ImageDraw.Draw(sheet)

    for number, line in enumerate(heading):
        place = _MARGIN, _MARGIN + _LINE * number
        pen.text(place, _fitted(line, width), _DIM_INK if number else _INK, _font())
    for colour, (x, row, name) in enumerate(legend):
        x, y = _MARGIN + x, legend_top + _LINE * row
        pen.rounded_rectangle((x, y + 3, x + 10, y + 13), 2, drawing.colour_of(colour))
        pen.text((x + 16, y), name, _INK, _font())

    pictures = _as_eight_bits([drawing.visible_bands(panel.image) for panel in panels])
    for number, (panel, shape, pixels) in enumerate(zip(panels, shapes, pictures, strict=True)):
        x, y = _MARGIN + number % columns * (_SIDE + _GAP), top + number // columns * cell
        pen.rectangle((x, y, x + _SIDE - 1, y + panel_height - 1), _BACKDROP)
        picture = _overlaid(drawing.draw_image(pixels, shape), panel, colours)
        if not has_legend:
            _write_names(picture, panel, colours, classes)
        sheet.paste(picture, (x + (_SIDE - shape[1]) // 2, y + (panel_height - shape[0]) // 2))
        key, label = captions[number]
        label = _fitted(label, _SIDE // 2 if key else _SIDE)
        indent = _font().getlength(label) + 8 if label else 0
        pen.text((x, y + panel_height + 5), label, _INK, _font())
        pen.text(
            (x + indent, y + panel_height + 5), _fitted(key, _SIDE - indent), _DIM_INK, _font()
        )
    return sheet


def _as_eight_bits(images: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
    """Maps the whole batch by one rule, so that changes of brightness and colour stay visible."""
    if images[0].dtype == np.uint8:
        return images
    images = [np.nan_to_num(image.astype(np.float32), posinf=0, neginf=0) for image in images]
    low = np.min([image.min(axis=(0, 1)) for image in images], axis=0)
    high = np.max([image.max(axis=(0, 1)) for image in images], axis=0)
    # Only standardizing, which leaves negative values, scales each channel on its own.
    if low.min() >= 0:
        low, high = 0, high.max()
    scale = 255 / np.maximum(high - low, 1e-12)
    return [np.rint((image - low) * scale).astype(np.uint8) for image in images]


def _overlaid(image: Image.Image, panel: Panel, colours: Mapping[int, int]) -> Image.Image:
    places = [colours.get(mark.class_id or 0, mark.number) for mark in panel.marks]
    coloured = [(mark.mask, place) for mark, place in zip(panel.marks, places, strict=True)]
    masks = drawing.draw_masks(coloured, panel.image.shape[:2], image.size[::-1], panel.unlearned)
    image = Image.alpha_composite(image.convert("RGBA"), masks.convert("RGBA")).convert("RGB")
    pen = ImageDraw.Draw(image, "RGBA")
    for mark, place in zip(panel.marks, places, strict=True):
        if mark.box:
            top, left, bottom, right = np.rint(np.multiply(mark.box, image.size[::-1] * 2))
            corners = left, top, max(left, right - 1), max(top, bottom - 1)
            opacity = "a0" if len(mark.mask) else "ff"
            pen.rectangle(corners, outline=drawing.colour_of(place) + opacity)
    return image


def _write_names(
    picture: Image.Image, panel: Panel, colours: Mapping[int, int], classes: Sequence[str]
) -> None:
    """Lists the panel's classes down its left edge, each on its colour."""
    pen = ImageDraw.Draw(picture)
    ids = sorted({mark.class_id for mark in panel.marks if mark.class_id})
    for line, class_id in enumerate(ids):
        name, y = _fitted(_name(classes, class_id), _SIDE // 2), line * (_LINE - 3)
        corners = 0, y, _font().getlength(name) + 6, y + _LINE - 5
        pen.rectangle(corners, drawing.colour_of(colours[class_id]))
        pen.text((3, y), name, _PAGE, _font())


def _caption(panel: Panel, labels: Sequence[str]) -> tuple[str, str]:
    return str(panel.key or ""), "" if panel.label is None else _name(labels, panel.label)


def _name(names: Sequence[str], number: int) -> str:
    return names[number] if 0 <= number < len(names) else f"id {number}"


def _flow(names: Sequence[str], width: int) -> Iterator[tuple[float, int, str]]:
    """Yields the x, the line and the text of each entry of a legend."""
    x, row = 0.0, 0
    for name in names:
        text = _fitted(name, _SIDE)
        length = 16 + _font().getlength(text)
        if x + length > width:
            x, row = 0, row + 1
        yield x, row, text
        x += length + 18


def _fitted(text: str, width: float) -> str:
    """Returns the text cut to a width, with escapes for characters that the font lacks."""
    text = text[:400].encode("unicode_escape").decode()
    if _font().getlength(text) <= width:
        return text
    while text and _font().getlength(f"{text}...") > width:
        text = text[:-1]
    return f"{text}..."


@functools.cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(13)
