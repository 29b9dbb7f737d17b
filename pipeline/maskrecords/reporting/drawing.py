"""Pictures of images and masks, for the report and for contact sheets."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageColor

from maskrecords.samples import runs
from maskrecords.samples.geometry import Shape, fit, stretch
from maskrecords.samples.runs import NO_RUNS, Runs

COLOURS = (
    "#38bdf8", "#fb923c", "#4ade80", "#f472b6", "#facc15", "#a78bfa",
    "#2dd4bf", "#f87171", "#bef264", "#e879f9", "#93b4ff", "#e7c9a0",
)  # fmt: skip
"""The colours of masks. They are light enough to show on a photo and to carry dark text."""

_FILL_ALPHA = 72
_HATCH_PERIOD = 8

_RGB = [ImageColor.getrgb(colour)[:3] for colour in COLOURS]
_PALETTE = np.array(
    [
        (0, 0, 0, 0),
        *((*rgb, _FILL_ALPHA) for rgb in _RGB),
        *((*rgb, 255) for rgb in _RGB),
        (0, 0, 0, 90),
        (190, 198, 210, 80),
    ],
    np.uint8,
)
_DARK_HATCH = len(_PALETTE) - 2


def colour_of(place: int) -> str:
    return COLOURS[place % len(COLOURS)]


def shown_shape(shape: Shape, side: int) -> Shape:
    """Returns the shape scaled so that its long side is `side`."""
    return fit(shape, (side, side)).scaled


def visible_bands(image: np.ndarray) -> np.ndarray:
    """Returns the first three channels of `[..., C]`, or the first where there are fewer."""
    return image[..., : 3 if image.shape[-1] >= 3 else 1]


def draw_image(pixels: np.ndarray, shape: Shape) -> Image.Image:
    """Returns uint8 `[H, W, 1 or 3]` at another shape. A tiny image keeps sharp pixels."""
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    is_tiny = shape[0] >= 3 * image.height
    method = Image.Resampling.NEAREST if is_tiny else Image.Resampling.BILINEAR
    return image.resize(shape[::-1], method)


def draw_masks(
    coloured_masks: Sequence[tuple[Runs, int]],
    source: Shape,
    shape: Shape,
    ignored: Runs = NO_RUNS,
    line: int = 1,
) -> Image.Image:
    """Returns a transparent picture of masks: tinted, outlined, and hatched where ignored.

    Each mask comes with the number of its colour. The masks are scaled from the shape `source`
    to `shape`, and small ones are drawn over large ones. `line` is the width of the outlines.
    """
    ordered = sorted(coloured_masks, key=lambda pair: -runs.area(pair[0]))
    unscaled = [ignored, *(mask for mask, _ in ordered)]
    hatched, *masks = runs.transform(unscaled, stretch(source, shape))
    owners = np.zeros(shape, np.int32)
    for number, mask in enumerate(masks, 1):
        if len(mask):
            top, bottom = mask[0, 0], mask[-1, 0] + 1
            owners[top:bottom][runs.to_mask(mask - (top, 0, 0), (bottom - top, shape[1]))] = number

    is_edge = np.zeros(shape, bool)
    for edges, numbers in ((is_edge, owners), (is_edge.T, owners.T)):
        differs = numbers[line:] != numbers[:-line]
        edges[line:] |= differs
        edges[:-line] |= differs
    fills = np.array([0, *(1 + colour % len(COLOURS) for _, colour in ordered)], np.uint8)
    indices = fills[owners]
    is_edge &= owners > 0
    indices[is_edge] += len(COLOURS)
    if len(hatched):
        rows, columns = np.nonzero(runs.to_mask(hatched, shape) & ~is_edge)
        indices[rows, columns] = _DARK_HATCH + ((rows + columns) // line % _HATCH_PERIOD < 2)
    picture = Image.fromarray(indices)
    picture.putpalette(_PALETTE.tobytes(), "RGBA")
    return picture
