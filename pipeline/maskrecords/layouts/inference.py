"""Decides what a data set's mask values mean, from the options, a class table and a few files."""

import dataclasses
import hashlib
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from maskrecords.errors import SampleError, UsageError
from maskrecords.layouts import names, soft_masks
from maskrecords.layouts.class_tables import ClassTable
from maskrecords.layouts.entry import Entry
from maskrecords.layouts.layout import Convention
from maskrecords.layouts.mask_files import MaskFiles
from maskrecords.layouts.mask_values import (
    IGNORE,
    Choice,
    MaskMeaning,
    colours_of,
    describe,
    is_background_name,
    parse_colour,
)
from maskrecords.layouts.options import SourceOptions
from maskrecords.layouts.source import Source, choose, in_threads
from maskrecords.samples import runs
from maskrecords.samples.label_images import LabelImage, read_label_images
from maskrecords.samples.sample import DEFAULT_CLASS
from maskrecords.storage import File

_PROBED_SAMPLES = 48
_MOST_UNNAMED_COLOURS = 64
_DOUBTFUL_NAMES = ("void", "unlabeled", "unlabelled", "unknown", "undefined", "ignore", "ignored")


class Probe(NamedTuple):
    """A mask file without its runs: `mask.values` holds each of its values once, zero included."""

    mask: LabelImage
    is_soft: bool


def probe_files(source: Source, files: Sequence[File]) -> list[Probe]:
    """Looks into mask files. A damaged one is left for the build to reject."""

    def probe(file: File) -> Probe | None:
        try:
            contents = [(file.path, source.reader.read(file))]
            mask = next(read_label_images(contents, source.reader.limits))
        except SampleError:
            return None
        is_soft = soft_masks.is_soft(mask)
        has_zero = runs.area(mask.runs) < mask.shape[0] * mask.shape[1]
        values = np.unique(np.append(mask.values.astype(np.int64), np.zeros(int(has_zero), int)))
        return Probe(dataclasses.replace(mask, runs=runs.NO_RUNS, values=values), is_soft)

    return [found for found in in_threads(probe, files) if found]


def _mask_files(entry: Entry) -> list[MaskFiles]:
    return [a for a in entry.annotations if isinstance(a, MaskFiles) and a.label != IGNORE]


def _probe(source: Source, entries: Sequence[Entry]) -> list[Probe]:
    def files_of(entry: Entry) -> list[File]:
        return [file for masks in _mask_files(entry) for file in masks.files]

    chosen = [files_of(entry) for entry in choose(entries, _PROBED_SAMPLES, lambda e: e.key)]
    each = max(2, _PROBED_SAMPLES // len(chosen))
    probes = probe_files(
        source, [f for files in chosen for f in choose(files, each, lambda file: file.path)]
    )
    if any(probe.mask.values.any() for probe in probes):
        return probes
    # Where objects are rare, the largest files are those that have some.
    largest = sorted((f for entry in entries for f in files_of(entry)), key=lambda f: -f.size)
    return probe_files(source, largest[:8])


def _choice(given: Sequence[str], known: Mapping[str, int | None] | None, flag: str) -> Choice:
    """Sorts what the user gave into values, colours and class names."""
    values, colours, chosen = [], [], []
    for text in given:
        same = [name for name in known or () if names.fold(name) == names.fold(text)]
        if (colour := parse_colour(text)) is not None:
            colours.append(colour)
        elif re.fullmatch(r"-?\d+", text):
            values.append(int(text))
            chosen += same or [name for name, id_ in (known or {}).items() if id_ == int(text)]
        elif same or known is None:
            chosen += same or [text]
        else:
            classes = f"one of the classes {names.listed(known, 12)}" if known else "a class"
            raise UsageError(
                f"{flag}: expected a value, a colour such as 255,0,0, or {classes}, found "
                f"{text!r}.{'' if known else ' No class is named here; give --classes.'}"
            )
    return Choice(values=tuple(values), colours=tuple(colours), names=tuple(chosen))


def decide_meaning(
    source: Source,
    convention: Convention,
    table: ClassTable | None,
    known: Mapping[str, int | None] | None,
    entries: Sequence[Entry],
    pinned: Mapping[str, Any] | None,
) -> tuple[MaskMeaning, list[str]]:
    """Returns the meaning of a source's masks, and the unnamed classes that were seen in them.

    Args:
        source: The source.
        convention: What its layout says about its masks.
        table: Its class table.
        known: The source's id for each class that it names; None if there may be other classes.
        entries: Its samples.
        pinned: The previous version's meaning. It stands while the options and the table do.
    """
    options = source.options
    background = _choice(options.background, known, "--background")
    ignore = _choice(options.ignore, known, "--ignore")
    if both := set(options.background) & set(options.ignore):
        raise UsageError(f"Expected {min(both)!r} in --background or in --ignore, found both.")
    masked = [entry for entry in entries if entry.annotations and _mask_files(entry)]
    if not masked:
        numbered = table.numbered() if table and convention.is_numbered else {}
        return MaskMeaning(names=numbered, background=background, ignore=ignore), []

    given = (options.mask_values, options.background, options.ignore, table and table.rows)
    basis = hashlib.sha256(repr((given, convention)).encode()).hexdigest()[:16]
    if pinned and pinned.get("basis") == basis:
        return MaskMeaning.model_validate(pinned), []
    probes = _probe(source, masked)
    ignore = ignore.model_copy(
        update={
            "values": (*ignore.values, *sorted({*convention.ignore} - {*background.values})),
            "colours": (*ignore.colours, *convention.ignore_colours),
        }
    )
    is_settled = any(probe.mask.values.any() for probe in probes)
    meaning = MaskMeaning(background=background, ignore=ignore, basis=basis * is_settled)
    has_classes = any(masks.label != DEFAULT_CLASS for masks in _mask_files(masked[0]))
    is_one_each = has_classes or convention.one_object_a_file
    return _infer(options, convention, table, probes, meaning, is_one_each)


def describe_meaning(meaning: MaskMeaning, table: ClassTable | None) -> str:
    if meaning.values == "binary":
        return "Masks are binary: each file is one instance."
    if meaning.values == "instances":
        return "Mask values are instances: each value in a file is one object."
    if not table:
        return "Mask values are classes, named by their value. --classes FILE gives them names."
    pairs = (
        f"{describe(value, meaning.by_colour)} {name}" for value, name in meaning.names.items()
    )
    return f"Mask values are classes, from {table.path}: {names.listed(pairs, 4)}."


def _with_zero_as_background(meaning: MaskMeaning) -> MaskMeaning:
    """Zero is the background unless something else is, or zero is something else."""
    background, ignore = meaning.background, meaning.ignore
    is_taken = 0 in meaning.names or 0 in ignore.all_colours()
    has_other = background.values or background.colours
    if is_taken or has_other or any(map(meaning.is_background, meaning.names.values())):
        return meaning
    return meaning.model_copy(update={"background": background.model_copy(update={"values": (0,)})})


def _left(probe: Probe, meaning: MaskMeaning) -> np.ndarray:
    """Returns the values that are neither background nor ignored."""
    mask = probe.mask
    values = np.array([0, 255]) if probe.is_soft else mask.values
    if probe.is_soft:
        mask = dataclasses.replace(mask, is_colour=False)
    return values[~meaning.background.covers(mask, values) & ~meaning.ignore.covers(mask, values)]


def _infer(
    options: SourceOptions,
    convention: Convention,
    table: ClassTable | None,
    probes: list[Probe],
    given: MaskMeaning,
    is_one_each: bool,
) -> tuple[MaskMeaning, list[str]]:
    plain = _with_zero_as_background(given)
    shown = [probe for probe in probes if not probe.mask.is_bilevel] or probes
    found = sorted({value for probe in shown for value in _left(probe, plain).tolist()})
    is_colour = any(probe.mask.is_colour and not probe.is_soft for probe in probes)
    is_binary = len(found) <= 1
    kind = options.mask_values or convention.values
    if kind is None and table:
        listed: set[int | None] = {*table.numbered(), len(table.rows)}
        listed |= {row.colour for row in table.rows} | {c & 255 for c in _greys(table)}
        is_listed = bool(found) and found[0] in listed and not any(p.is_soft for p in probes)
        kind = "classes" if not is_binary or (is_listed and not is_one_each) else None

    if kind == "classes" and table:
        return _with_table(table, probes, given), []
    if kind == "classes":
        if is_colour and len(found) > _MOST_UNNAMED_COLOURS:
            raise _doubt(probes, plain, found, is_colour)
        meaning = plain.model_copy(update={"values": kind, "by_colour": is_colour})
        return meaning, [] if is_colour else [str(value) for value in found]
    if kind is None and not is_binary:
        raise _doubt(probes, plain, found, is_colour)
    classes = [row.name for row in table.rows if plain.is_class(row.name)] if table else []
    update = {
        "values": kind or "binary",
        "foreground": None if kind else found[0] if found else 255,
        "default_class": classes[0] if len(classes) == 1 else None,
    }
    return plain.model_copy(update=update), []


def _greys(table: ClassTable) -> list[int]:
    colours = (row.colour for row in table.rows if row.colour is not None)
    return [colour for colour in colours if colour == (colour & 255) * 0x010101]


def _doubt(
    probes: list[Probe], meaning: MaskMeaning, found: list[int], is_colour: bool
) -> UsageError:
    example = max(probes, key=lambda probe: len(_left(probe, meaning))).mask
    if any(0 in probe.mask.values for probe in probes):
        found = sorted({0, *found})
    values = names.listed((describe(value, is_colour) for value in found), 12)
    if is_colour:
        return UsageError(
            f"The masks, such as {example.path}, hold the colours {values}, and nothing says what "
            "they mean. Give --classes FILE, with a line `name,red,green,blue` for each class; or "
            "--mask-values instances if each colour is one object; or --mask-values binary."
        )
    hint = " If 255 marks pixels that are not labelled, add --ignore 255." * (found[-1] == 255)
    return UsageError(
        f"The masks, such as {example.path}, hold the values {values}"
        f"{f' (up to {found[-1]})' * (len(found) > 12)}, and nothing says what they mean. Give "
        "--mask-values instances if each value is one object, --mask-values classes if it is a "
        f"class (--classes FILE names them), or --mask-values binary if all are foreground.{hint}"
    )


def _with_table(table: ClassTable, probes: list[Probe], given: MaskMeaning) -> MaskMeaning:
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
    meaning = _with_zero_as_background(meaning)
    chosen = () if by_colour else (*meaning.background.values, *meaning.ignore.values)
    for value, name in entries.items():
        if name.strip("_").lower() in _DOUBTFUL_NAMES and meaning.is_class(name):
            if value not in chosen:
                raise UsageError(
                    f"{table.path}: the entry {name!r} can mean the background, or pixels that are "
                    f"not labelled. Give --background {name} to learn them as background, or "
                    f"--ignore {name} to leave them out of losses and metrics."
                )
    if not by_colour:
        left = [set(_left(probe, meaning).tolist()) - set(entries) for probe in probes]
        # A stray file is rejected later. Values that many files share are a gap in the table.
        if sum(map(bool, left)) > len(left) / 2:
            unknown = sorted(set().union(*left))
            raise UsageError(
                f"{table.path}: expected a class for each value in the masks, found none for "
                f"{names.listed(unknown, 12)}, as in {probes[left.index(max(left, key=len))].mask.path}. "
                f"Give --classes a table that has them, or --ignore {unknown[-1]}, or "
                "--mask-values instances if each value is one object."
            )
    return meaning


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
        shown = {v for probe in probes for v in _left(probe, given).tolist()} - {0}
        if not colours or shown <= set(table.numbered()):
            return False
    seen = {c for p in probes for c in colours_of(p.mask, _left(p, given)).tolist()} - {0}
    return 2 * len(seen & set(colours)) > len(seen) or not seen


def _first_value(table: ClassTable, probes: list[Probe], given: MaskMeaning) -> int:
    """Says whether a list of names without values starts at 0 or, leaving that out, at 1."""
    first = table.rows[0]
    is_special = is_background_name(first.name) or first.name.strip("_").lower() in _DOUBTFUL_NAMES
    if first.value is not None or is_special or not given.is_class(first.name):
        return 0
    found = {value for probe in probes for value in _left(probe, given).tolist()}
    count = len(table.rows)
    if any(map(is_background_name, (row.name for row in table.rows))) or found - {255} == set(
        range(count)
    ):
        return int(0 not in found and count in found)
    if count in found or 0 in given.background.values or 0 in given.ignore.values:
        return 1
    raise UsageError(
        f"{table.path}: expected to tell whether {first.name!r} is the value 0 or 1, found "
        f"{count} names and the values {names.listed(sorted(found), 12)}. Start each line with "
        "its value, or give --background 0 if the names start at 1."
    )
