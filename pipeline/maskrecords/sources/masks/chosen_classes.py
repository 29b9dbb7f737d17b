"""Finds the classes of a table that are background or ignored by their colour or their number.

A number can be a mask's value, a grey, or a row of the table, and those may be different classes.
"""

import shlex
from collections.abc import Iterator, Sequence

import numpy as np

from maskrecords.sources.decisions import undecided
from maskrecords.sources.layout import Layout
from maskrecords.sources.masks.class_tables import ClassRow, ClassTable
from maskrecords.sources.masks.meaning import GREY, Choice, MaskMeaning, colours_of, describe
from maskrecords.sources.masks.probing import Probe

_DOUBTFUL_NAMES = ("void", "unlabeled", "unlabelled", "unknown", "undefined", "ignore", "ignored")


def is_doubtful(name: str) -> bool:
    """Whether a name can mean the background as well as pixels that are not labelled."""
    return name.strip("_").lower() in _DOUBTFUL_NAMES


def with_chosen_classes(
    meaning: MaskMeaning, table: ClassTable, probes: Sequence[Probe], layout: Layout
) -> MaskMeaning:
    """Adds those classes' names to `background` and `ignore`, and the default background."""
    resolve = _by_colour if meaning.by_colour else _by_value
    choices = {
        field: resolve(getattr(meaning, field), field, table, probes, layout)
        for field in ("background", "ignore")
    }
    meaning = meaning.model_copy(update=choices)
    plain = meaning.with_zero_as_background()
    if plain == meaning or not meaning.by_colour or _shown(0, probes).isdisjoint(meaning.names):
        return plain
    # The index 0 shows a class, so only black is the background.
    black = meaning.background.model_copy(update={"colours": (0,)})
    return meaning.model_copy(update={"background": black})


def _by_value(
    choice: Choice, field: str, table: ClassTable, probes: Sequence[Probe], layout: Layout
) -> Choice:
    """A number that was given, and that no mask holds, stands for the class of its grey."""
    held = {value for probe in probes for value in probe.mask.values.tolist()}
    greys = {value * GREY: value for value in choice.values}
    names = list(choice.names)
    for value, row in _numbered(table):
        number = None if row.colour is None else greys.get(row.colour)
        if row.colour in choice.colours or number == value:
            names.append(row.name)
        elif number is None or number in held:
            continue
        elif is_doubtful(row.name):
            names.append(row.name)
        elif _is_given(number, field, layout):
            names.append(row.name)
            layout.notes.append(
                f"--{field} {number} is taken as the colour of {row.name!r} in {table.path}, "
                "since no mask that was looked at holds that value."
            )
    return choice.model_copy(update={"names": tuple(names)})


def _by_colour(
    choice: Choice, field: str, table: ClassTable, probes: Sequence[Probe], layout: Layout
) -> Choice:
    """A number stands for its grey, and for its row. Raises if those are different pixels."""
    choice = _sparing_classes(choice, field, table, probes, layout)
    drawn = {colour for p in probes if p.mask.is_colour for colour in p.mask.values.tolist()}
    names = list(choice.names)
    for value, row in _numbered(table):
        is_coloured = row.colour in choice.all_colours()
        if not is_coloured and value in choice.values and value * GREY in drawn:
            grey = describe(value * GREY, is_colour=True)
            raise undecided(
                f"--{field} {value} can mean the colour {grey}, or {row.name!r} in {table.path}",
                {
                    f"--{field} {shlex.quote(grey)}": "it is the colour",
                    f"--{field} {shlex.quote(row.name)}": "it is the class",
                },
            )
        if is_coloured or value in choice.values:
            names.append(row.name)
    return choice.model_copy(update={"names": tuple(names)})


def _sparing_classes(
    choice: Choice, field: str, table: ClassTable, probes: Sequence[Probe], layout: Layout
) -> Choice:
    """Keeps an index of the masks, or a convention's void, from meaning the class of its grey."""
    classes = {row.colour: row.name for row in table.rows if not is_doubtful(row.name)}
    values, colours = list(choice.values), list(choice.colours)
    for value in choice.values:
        if (name := classes.get(value * GREY)) is None:
            continue
        shown = _shown(value, probes)
        if shown and value * GREY not in shown:
            values.remove(value)
            colours += sorted(shown)
        elif _is_given(value, field, layout):
            continue
        elif shown:
            layout.notes.append(
                f"The index {value} is not labelled, and shows the colour of {name!r} in "
                f"{table.path}. So that class is ignored too, until the table gives its value."
            )
        else:
            values.remove(value)
            layout.notes.append(
                f"The grey {value} is the class {name!r}, as {table.path} says. If it marks pixels "
                f"that are not labelled, give --ignore {value}."
            )
    return choice.model_copy(update={"values": tuple(values), "colours": tuple(colours)})


def _shown(index: int, probes: Sequence[Probe]) -> set[int]:
    """Returns the colours that an index shows in the masks that have a palette, and hold it."""
    masks = (p.mask for p in probes if p.mask.palette is not None and index in p.mask.values)
    return {int(colours_of(mask, np.array([index]))[0]) for mask in masks}


def _numbered(table: ClassTable) -> Iterator[tuple[int, ClassRow]]:
    for place, row in enumerate(table.rows):
        yield place if row.value is None else row.value, row


def _is_given(value: int, field: str, layout: Layout) -> bool:
    """A value that no flag gives is that of the layout's convention."""
    return field == "background" or str(value) in layout.source.options.ignore
