"""Notices a mask in which a flag or a table may miss the pixels that it is meant for."""

import numpy as np

from maskrecords.decoding.label_images import LabelImage
from maskrecords.sources.masks.meaning import MaskMeaning, as_argument


def doubts_about_ignored(mask: LabelImage, values: np.ndarray, meaning: MaskMeaning) -> list[str]:
    """Warns of a value that only shows as an ignored one. It may as well be a label."""
    shown = meaning.only_shows(meaning.ignore, mask, values)
    if not shown.any() or (meaning.by_colour and meaning.names):
        return []
    shown &= ~meaning.ignore.covers(mask, values) & ~meaning.find_background(mask, values)
    return [
        f"{mask.path}: its value {value} is read as a label, but shows the same grey as an ignored "
        f"value. If it is not labelled either, add --ignore {as_argument(mask, value)}."
        for value in np.unique(values[shown]).tolist()
    ]


def doubts_about_whole(mask: LabelImage, values: np.ndarray) -> list[str]:
    """Takes the values of a binary mask that is all object, and warns if they draw a shape."""
    distinct = np.unique(values).tolist()
    if len(distinct) != 2:
        return []
    first, second = (as_argument(mask, value) for value in distinct)
    return [
        f"{mask.path}: all of it is the object, since neither of its two values is the background. "
        f"Give --background {first} or --background {second}, or save it like the other masks."
    ]


def doubts_about_greys(mask: LabelImage) -> list[str]:
    """Takes a mask whose classes go by colour, and warns if viewers show it inverted."""
    if not mask.is_negative:
        return []
    return [
        f"{mask.path}: the file says that 0 is white, and is read as if 0 were black. If the greys "
        "that a viewer shows are the labels, save it as PNG."
    ]
