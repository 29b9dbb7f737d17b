"""Notices a binary mask whose object and background seem to be swapped."""

from collections.abc import Sequence

import numpy as np

from maskrecords.decoding.label_images import LabelImage
from maskrecords.errors import SampleError
from maskrecords.samples import runs
from maskrecords.sources.masks.meaning import as_argument, colours_of

_WHITE, _BLACK = 0xFFFFFF, 0


def flags_for_background(mask: LabelImage, value: int) -> str:
    """Returns the flags that make a mask's value the background of a binary data set."""
    flag = f"--background {as_argument(mask, value)}"
    return flag if mask.palette is None and not mask.is_colour else f"--mask-values binary {flag}"


def doubts_about(masks: Sequence[LabelImage]) -> list[str]:
    """Returns a warning for each mask that seems inverted, or raises if its palette agrees."""
    warnings = []
    for mask in masks:
        # Few masks have a run in every row, and that is the quickest thing to tell.
        if len(mask.runs) < mask.shape[0] or not _surrounds_the_rest(mask):
            continue
        if mask.palette is not None and _shows_black_on_white(mask):
            raise SampleError(
                mask.path,
                "expected index 0 to be the background, found that it shows white inside a black "
                f"border. If white is the object, give {flags_for_background(mask, 1)}.",
            )
        warnings.append(
            f"{mask.path}: its object covers the whole border and most of the image, unlike a "
            "usual mask. If the mask is inverted, invert it back."
        )
    return warnings


def _surrounds_the_rest(mask: LabelImage) -> bool:
    height, width = mask.shape
    is_large = 0.75 * height * width < runs.area(mask.runs) < height * width
    return is_large and not runs.at_border(runs.complement(mask.runs, mask.shape), mask.shape).any()


def _shows_black_on_white(mask: LabelImage) -> bool:
    return colours_of(mask, np.array([0, mask.values[0]])).tolist() == [_WHITE, _BLACK]
