"""Fits a class table to the masks that it describes: by value or by colour, from 0 or 1."""

from collections.abc import Mapping

from maskrecords.errors import UsageError
from maskrecords.sources.masks.class_tables import ClassTable
from maskrecords.sources.masks.meaning import MaskMeaning, colours_of, is_background_name
from maskrecords.sources.masks.probing import Probe
from maskrecords.text import listed

_DOUBTFUL_NAMES = ("void", "unlabeled", "unlabelled", "unknown", "undefined", "ignore", "ignored")


def meaning_from_table(table: ClassTable, probes: list[Probe], given: MaskMeaning) -> MaskMeaning:
    """Returns the meaning of class maps whose classes a table names."""
    colours = {row.colour: row.name for row in reversed(table.rows) if row.colour is not None}
    by_colour = _goes_by_colour(table, probes, given, colours)
    entries = colours if by_colour else table.numbered(_first_value(table, probes, given))
    for place, row in enumerate(table.rows):
        value = place if row.value is None else row.value
        for field in ("background", "ignore"):
            choice = getattr(given, field)
            if row.colour in choice.all_colours() or (by_colour and value in choice.values):
                choice = choice.model_copy(update={"names": (*choice.names, row.name)})
                given = given.model_copy(update={field: choice})
    meaning = given.model_copy(
        update={"values": "classes", "names": dict(sorted(entries.items())), "by_colour": by_colour}
    )
    meaning = meaning.with_zero_as_background()
    chosen = () if by_colour else (*meaning.background.values, *meaning.ignore.values)
    for value, name in entries.items():
        if _is_doubtful(name) and meaning.is_class(name) and value not in chosen:
            raise UsageError(
                f"{table.path}: the entry {name!r} can mean the background, or pixels that are "
                f"not labelled. Give --background {name} to learn them as background, or "
                f"--ignore {name} to leave them out of losses and metrics."
            )
    if not by_colour:
        _check_coverage(table, probes, meaning)
    return meaning


def _is_doubtful(name: str) -> bool:
    return name.strip("_").lower() in _DOUBTFUL_NAMES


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


def _first_value(table: ClassTable, probes: list[Probe], given: MaskMeaning) -> int:
    """Returns the value, 0 or 1, of the first name in a list that gives no values."""
    first = table.rows[0]
    is_special = is_background_name(first.name) or _is_doubtful(first.name)
    if first.value is not None or is_special or not given.is_class(first.name):
        return 0
    found = {value for probe in probes for value in probe.foreground(given).tolist()}
    count = len(table.rows)
    has_background = any(is_background_name(row.name) for row in table.rows)
    if has_background or found - {255} == set(range(count)):
        return int(0 not in found and count in found)
    if count in found or 0 in given.background.values or 0 in given.ignore.values:
        return 1
    raise UsageError(
        f"{table.path}: expected to tell whether {first.name!r} is the value 0 or 1, found "
        f"{count} names and the values {listed(sorted(found), 12)}. Start each line with "
        "its value, or give --background 0 if the names start at 1."
    )
