"""Whether the labels in palette masks are their indices or their colours.

Labelling tools give every mask one palette, so both say the same. A tool that shrinks or edits a
picture gives it a palette of its own, in which an index may show any colour.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np

from maskrecords.decoding.label_images import LabelImage
from maskrecords.errors import SampleError
from maskrecords.samples import runs
from maskrecords.sources.decisions import Evidence
from maskrecords.sources.layout import Layout
from maskrecords.sources.masks.class_tables import ClassTable
from maskrecords.sources.masks.meaning import GREY, TOLERANCE, colours_of, describe, parse_colour
from maskrecords.sources.masks.soft_masks import paint
from maskrecords.text import listed

_LEAST_STEP = 4
_READINGS = {
    "colours": "each file has a palette of its own, and a colour means the same in all",
    "indices": "the colours are only for show",
}


def shown_colours(mask: LabelImage) -> dict[int, int]:
    """Returns the colour of 0 and of each index in a mask, unless each is just its own grey."""
    if mask.palette is None:
        return {}
    indices = np.union1d(mask.values, [0])
    colours = colours_of(mask, indices)
    if len(indices) > 1 and (colours == indices * GREY).all():
        return {}
    return dict(zip(indices.tolist(), colours.tolist(), strict=True))


def _differ(one: int, other: int) -> bool:
    return any(abs((one >> bits & 255) - (other >> bits & 255)) > TOLERANCE for bits in (0, 8, 16))


def decide_palette(
    layout: Layout,
    table: ClassTable | None,
    masks: Sequence[LabelImage],
    is_one_object_per_file: bool,
) -> tuple[bool, dict[int, int]]:
    """Returns whether masks are read as colours and, if nothing had to be decided, their palette.

    That palette holds only the indices that mean the same in every file.
    """
    options = layout.source.options
    if options.palette:
        return layout.decisions.record("palette", options.palette, "option") == "colours", {}
    kind = options.mask_values or layout.convention.values
    are_objects = is_one_object_per_file and all(len(mask.values) <= 2 for mask in masks)
    only_zero_counts = kind != "classes" and bool(kind or are_objects)
    if only_zero_counts and any(parse_colour(text) is not None for text in options.background):
        return False, {}

    shown = [
        (index, colour, mask.path)
        for mask in masks
        for index, colour in shown_colours(mask).items()
        if index == 0 or not only_zero_counts
    ]
    declared = "colours" if _lists_all(table, masks) else None
    evidence = _disagreement(shown, declared) or _packed_greys(masks, shown, declared)
    coloured = next((mask.path for mask in masks if mask.is_colour), None)
    if coloured and shown and (evidence or not (kind or table)):
        evidence = Evidence(f"{coloured} has colours and no indices", {"colours": ""})
    if evidence:
        return layout.decisions.decide("palette", lambda: evidence) == "colours", {}
    return False, {index: colour for index, colour, _ in sorted(shown)}


def _disagreement(
    shown: Sequence[tuple[int, int, str]], declared: str | None
) -> Evidence[str] | None:
    """Looks for an index that shows different colours in different files."""
    first: dict[int, tuple[int, str]] = {}
    for index, colour, path in shown:
        usual, other = first.setdefault(index, (colour, path))
        if _differ(colour, usual):
            seen = (
                f"the index {index} shows {describe(usual, True)} in {other}, and "
                f"{describe(colour, True)} in {path}"
            )
            return Evidence(seen, _READINGS, declared)
    return None


def _packed_greys(
    masks: Sequence[LabelImage], shown: Sequence[tuple[int, int, str]], declared: str | None
) -> Evidence[str] | None:
    """Looks for greys too alike to be for show. A tool that shrinks a grey mask leaves those."""
    moved = {path for index, colour, path in shown if colour != index * GREY}
    for mask in (mask for mask in masks if mask.path in moved):
        greys, hues = np.divmod(colours_of(mask, mask.values), GREY)
        are_alike = not hues.any() and (np.diff(np.unique(greys)) <= TOLERANCE).any()
        if are_alike and not _is_ramp(mask.values, greys):
            seen = (
                f"{mask.path} has a palette of the greys {listed(greys.tolist(), 8)}, at the "
                f"indices {listed(mask.values.tolist(), 8)}"
            )
            return Evidence(seen, _READINGS, declared)
    return None


def _is_ramp(indices: np.ndarray, greys: np.ndarray) -> bool:
    """Greys that rise in even, clear steps are for show, even if many classes share the range."""
    step = greys[-1] / indices[-1]
    return bool(step >= _LEAST_STEP and np.allclose(greys, indices * step, atol=1))


def _lists_all(table: ClassTable | None, masks: Sequence[LabelImage]) -> bool:
    known = {0, *(row.colour for row in table.rows)} if table else set()
    return all(known.issuperset(shown_colours(mask).values()) for mask in masks)


def checked(mask: LabelImage, palette: dict[int, int]) -> LabelImage:
    """Returns a mask, unless an index shows another colour than in the data set's other masks."""
    for index, colour in shown_colours(mask).items() if palette else ():
        if _differ(colour, palette.get(index, colour)):
            raise SampleError(
                mask.path,
                f"expected the index {index} to show {describe(palette[index], True)} as in other "
                f"masks, found {describe(colour, True)}. Give --palette colours if the colours are "
                "the labels, or --palette indices if they are only for show.",
            )
    return mask


def in_colours(mask: LabelImage) -> LabelImage:
    """Returns a palette mask as if it had been saved without a palette."""
    if mask.palette is None:
        return mask
    found, colours = runs.from_values(colours_of(mask, paint(mask.runs, mask.values, mask.shape)))
    is_colour = bool((colours != (colours & 255) * GREY).any())
    values = colours if is_colour else colours & 255
    return dataclasses.replace(
        mask, runs=found, values=values, palette=None, is_colour=is_colour, white=None
    )
