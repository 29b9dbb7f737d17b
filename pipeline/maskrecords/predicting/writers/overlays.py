"""`<stem>.overlay.jpg`: a prediction drawn on its image, above a legend."""

import collections
import functools
import io
import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from maskrecords.predicting.writers.writer import Predicted, Writer
from maskrecords.reporting import drawing
from maskrecords.samples import no_data
from maskrecords.scoring.prediction import Prediction
from maskrecords.sources.listing import OVERLAY

_LEAST_SIDE, _MOST_SIDE = 640, 2048
_MOST_CLASSES = 1 + len(drawing.COLOURS)
_LONGEST_NAME = 40
_TINT = np.uint8(112)
_PAGE, _INK = "#14181f", "#e7eaf0"

_Font = ImageFont.FreeTypeFont


class Overlays(Writer):
    def add(self, one: Predicted) -> list[str]:
        file = io.BytesIO()
        _draw(one).save(file, "JPEG", quality=90, subsampling=0)
        return self.run.folder.offer(one.stem + OVERLAY, file.getvalue())


def _draw(one: Predicted) -> Image.Image:
    assert one.picture is not None
    found, model, task = one.confident, one.run.model, one.run.task
    side = min(max(*found.shape, _LEAST_SIDE), _MOST_SIDE)
    shape, font = drawing.shown_shape(found.shape, side), _font(side // 45)
    bands = drawing.visible_bands(one.picture.pixels)
    pixels = no_data.as_eight_bits(bands, one.picture.kind.no_data)
    image = drawing.draw_image(pixels, shape).convert("RGB")
    if found.label is not None:
        caption = f"{_printable(found.label)} {found.probabilities[found.label]:.2f}"
        return _with_legend(image, [(caption, None)], font)

    counts = collections.Counter(instance.label for instance in found.instances)
    # A class keeps its colour from one picture to the next, unless there are too few colours.
    names = [n for n in model.classes[1:] if counts[n] or len(model.classes) <= _MOST_CLASSES]
    places = {name: place for place, name in enumerate(names)}
    # One class would make all objects alike, so each then has a colour of its own.
    by_class = task.unit == "pixel" or len(model.classes) > 2
    colours = [places[i.label] if by_class else n for n, i in enumerate(found.instances)]
    if not task.mask_output:
        _draw_boxes(image, found, colours, font)
    else:
        _draw_masks(image, found, colours)
    legend = [
        (
            _printable(name) + ("" if task.unit == "pixel" else f" ({counts[name]:,})"),
            drawing.colour_of(place) if by_class else None,
        )
        for name, place in places.items()
        if counts[name]
    ]
    return _with_legend(image, legend or [("Nothing was found.", None)], font)


def _draw_masks(image: Image.Image, found: Prediction, colours: list[int]) -> None:
    """The image turns grey under a mask, so that its own colour is not taken for the mask's."""
    coloured = [(one.runs, colour) for one, colour in zip(found.instances, colours, strict=True)]
    masks = drawing.draw_masks(coloured, found.shape, image.size[::-1], line=2).convert("RGBA")
    opacity = np.asarray(masks.getchannel("A"))
    image.paste(image.convert("L"), mask=Image.fromarray(opacity > 0))
    image.paste(masks, mask=Image.fromarray(np.maximum(opacity, _TINT * (opacity > 0))))


def _draw_boxes(image: Image.Image, found: Prediction, colours: list[int], font: _Font) -> None:
    """Draws the best box last, and each with its score."""
    pen, scale = ImageDraw.Draw(image), np.tile(np.divide(image.size[::-1], found.shape), 2)
    for place in np.argsort(found.scores, kind="stable"):
        top, left, bottom, right = (found.boxes[place] * scale).tolist()
        colour, text = drawing.colour_of(colours[place]), f"{found.scores[place]:.2f}"
        pen.rectangle((left, top, right, bottom), outline=colour, width=2)
        top = max(0, top - font.size - 2)
        pen.rectangle((left, top, left + font.getlength(text) + 4, top + font.size + 2), colour)
        pen.text((left + 2, top), text, _PAGE, font)


def _with_legend(
    image: Image.Image, entries: Sequence[tuple[str, str | None]], font: _Font
) -> Image.Image:
    """Each entry is a text, and a colour or None."""
    size = round(font.size)
    lengths = [font.getlength(text) + size * (2.5 if colour else 1) for text, colour in entries]
    width = max(image.width, math.ceil(max(lengths)) + size)
    x, y, corners = size / 2, image.height + size // 2, []
    for length in lengths:
        if x + length > width:
            x, y = size / 2, y + 3 * size // 2
        corners.append((x, y))
        x += length
    page = Image.new("RGB", (width, y + 2 * size), _PAGE)
    page.paste(image)
    pen = ImageDraw.Draw(page)
    for (text, colour), (left, top) in zip(entries, corners, strict=True):
        if colour:
            pen.rectangle((left, top + 2, left + size, top + size + 1), colour)
        pen.text((left + 1.5 * size * bool(colour), top), text, _INK, font)
    return page


def _printable(name: str) -> str:
    """The font has only ASCII for certain."""
    text = name.encode("unicode_escape").decode()
    return text if len(text) <= _LONGEST_NAME else f"{text[:_LONGEST_NAME]}..."


@functools.cache
def _font(size: int) -> _Font:
    font = ImageFont.load_default(size)
    assert isinstance(font, _Font)
    return font
