"""Fits a class table to the masks that it describes: by value or by colour, from 0 or 1."""

import collections
from collections.abc import Mapping

import numpy as np

from maskrecords.errors import UsageError
from maskrecords.sources.decisions import Evidence
from maskrecords.sources.layout import Layout
from maskrecords.sources.masks.chosen_classes import is_doubtful, with_chosen_classes
from maskrecords.sources.masks.class_tables import ClassTable
from maskrecords.sources.masks.mask_files import match_colours
from maskrecords.sources.masks.meaning import MaskMeaning, colours_of, describe, is_background_name
from maskrecords.sources.masks.probing import Probe
from maskrecords.text import counted, listed


def meaning_from_table(
    table: ClassTable, probes: list[Probe], given: MaskMeaning, layout: Layout
) -> MaskMeaning:
    """Returns the meaning of class maps whose classes a table names."""
    colours = {row.colour: row.name for row in reversed(table.rows) if row.colour is not None}
    by_colour = _goes_by_colour(table, probes, given, colours)
    entries = colours if by_colour else table.numbered(_first_value(table, probes, given, layout))
    meaning = given.model_copy(
        update={"values": "classes", "names": dict(sorted(entries.items())), "by_colour": by_colour}
    )
    meaning = with_chosen_classes(meaning, table, probes, layout)
    chosen = () if by_colour else (*meaning.background.values, *meaning.ignore.values)
    for value, name in entries.items():
        if is_doubtful(name) and meaning.is_class(name) and value not in chosen:
            raise UsageError(
                f"{table.path}: the entry {name!r} can mean the background, or pixels that are "
                f"not labelled. Give --background {name} to learn them as background, or "
                f"--ignore {name} to leave them out of losses and metrics."
            )
    if by_colour:
        _check_colours(table, probes, meaning)
    else:
        check_depths(probes, meaning)
        _check_coverage(table, probes, meaning)
    return meaning


def check_depths(probes: list[Probe], meaning: MaskMeaning) -> None:
    """Raises if a grey mask of few bits shows the classes' values, but holds other numbers."""
    shallow = [probe for probe in probes if probe.mask.white and probe.mask.palette is None]
    deep = (probe for probe in probes if not probe.mask.white)
    known = {*meaning.names, *(v for probe in deep for v in probe.foreground(meaning).tolist())}
    for probe in shallow:
        values = np.setdiff1d(probe.foreground(meaning), [0])
        greys = (colours_of(probe.mask, values) & 255).tolist()
        if known.isdisjoint(values.tolist()) and not known.isdisjoint(greys):
            raise UsageError(
                f"{probe.mask.path}: expected values such as {listed(greys, 8)}, found "
                f"{listed(values.tolist(), 8)}, which show as those greys since the file has under "
                "8 bits a pixel. Save such masks with 8 bits, or give --classes a table of "
                f"colours, with lines such as `road {greys[0]} {greys[0]} {greys[0]}`."
            )


def _check_coverage(table: ClassTable, probes: list[Probe], meaning: MaskMeaning) -> None:
    """Raises if most masks have values that the table lacks. A stray mask is rejected later."""
    left = {p.mask.path: set(p.foreground(meaning).tolist()) - meaning.names.keys() for p in probes}
    paths = [path for path, values in left.items() if values]
    if 2 * len(paths) > len(left):
        unknown = sorted(set().union(*left.values()))
        raise UsageError(
            f"{table.path}: expected a class for each value in the masks, found none for "
            f"{listed(unknown, 12)}, as in {paths[0]}. Give --classes a table that has them, "
            f"or --ignore {unknown[-1]}, or --mask-values instances if each value is one object."
        )


def _check_colours(table: ClassTable, probes: list[Probe], meaning: MaskMeaning) -> None:
    """Raises if most of what is drawn has colours that the table lacks. Less is ignored later."""
    unknown: collections.Counter[int] = collections.Counter()
    drawn = 0.0
    for mask, _, areas, _ in probes:
        matches = match_colours(mask, mask.values, meaning)
        for colour, name, area in zip(
            colours_of(mask, mask.values).tolist(), matches, areas, strict=True
        ):
            drawn += 0 if name and meaning.is_background(name) else area
            if name is None:
                unknown[colour] += area
    # Blended edges have many colours, none of which covers much.
    common = [colour for colour, area in unknown.most_common() if area > drawn / 100]
    if 2 * sum(unknown[colour] for colour in common) > drawn:
        colours = [describe(colour, is_colour=True) for colour in common]
        raise UsageError(
            f"{table.path}: expected a class for each colour in the masks, found none for "
            f"{listed(colours, 12)}. Give --classes a table that has them or, if such pixels are "
            f"no class, --background '{colours[0]}' or --ignore '{colours[0]}'."
        )


def _goes_by_colour(
    table: ClassTable, probes: list[Probe], given: MaskMeaning, colours: Mapping[int, str]
) -> bool:
    if coloured := [probe.mask.path for probe in probes if probe.mask.is_colour]:
        if not colours:
            raise UsageError(
                f"{table.path}: expected a colour for each class, since masks such as "
                f"{coloured[0]} hold colours, found none. Write `name,red,green,blue` lines."
            )
        return True
    if not colours or table.rows[0].value is not None:
        shown = {v for probe in probes for v in probe.foreground(given).tolist()} - {0}
        if not colours or 2 * len(shown & table.numbered().keys()) >= len(shown):
            return False
    seen = {c for p in probes for c in colours_of(p.mask, p.foreground(given)).tolist()} - {0}
    return 2 * len(seen & set(colours)) > len(seen) or not seen


def _first_value(table: ClassTable, probes: list[Probe], given: MaskMeaning, layout: Layout) -> int:
    """Returns the value, 0 or 1, of the first name in a list that gives no values."""
    first, last = table.rows[0], layout.source.last.meaning
    if first.value is not None:
        return 0
    if last and not last.by_colour and layout.source.options.first_value is None:
        for value in (0, 1):
            if last.names.get(value) == first.name:
                return layout.decisions.record("first_value", value, "last version")
    return layout.decisions.decide("first_value", lambda: _numbering(table, probes, given))


def _numbering(table: ClassTable, probes: list[Probe], given: MaskMeaning) -> Evidence[int]:
    first, count = table.rows[0].name, len(table.rows)
    if is_background_name(first) or is_doubtful(first) or not given.is_class(first):
        return Evidence(f"{table.path} starts with {first!r}", {}, declared=0)
    found = {value for probe in probes for value in probe.foreground(given).tolist()}
    seen = f"{table.path} has {counted(count, 'name')} for the values {listed(sorted(found), 12)}"
    if any(is_background_name(row.name) for row in table.rows):
        return Evidence(seen, {}, declared=int(0 not in found and count in found))

    readings = {0: f"{first!r} is the value 0", 1: f"{first!r} is 1, and 0 is the background"}
    at_border = sum(probe.borders[probe.mask.values == 0].sum() for probe in probes)
    is_zero_around = 2 * at_border > sum(probe.borders.sum() for probe in probes)
    is_zero_taken = 0 in given.background.values or 0 in given.ignore.values
    if is_zero_taken or (count in found and (is_zero_around or 0 not in found)):
        del readings[0]
    elif found - {255} == set(range(count)) and not is_zero_around:
        del readings[1]
    elif count in found:
        readings[0] += f". Add --ignore {count} if that marks pixels that are not labelled"
    return Evidence(seen, readings)
