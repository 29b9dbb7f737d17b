"""Decides what a data set's mask values mean, from the options, a class table and a few files."""

import collections
import re
from collections.abc import Mapping, Sequence

from maskrecords.decoding.label_images import LabelImage
from maskrecords.errors import UsageError
from maskrecords.samples.sample import DEFAULT_CLASS
from maskrecords.sources.decisions import Ground, undecided
from maskrecords.sources.entry import Entry
from maskrecords.sources.hashing import digest, serialize
from maskrecords.sources.last_version import LastVersion
from maskrecords.sources.layout import Layout
from maskrecords.sources.masks import palettes, soft_masks
from maskrecords.sources.masks.background import check_background, check_given_background
from maskrecords.sources.masks.class_maps import check_depths, meaning_from_table
from maskrecords.sources.masks.class_tables import ClassTable
from maskrecords.sources.masks.meaning import (
    GREY,
    Choice,
    MaskMeaning,
    colours_of,
    describe,
    parse_colour,
)
from maskrecords.sources.masks.probing import Probe, mask_files_of, probe_entries
from maskrecords.sources.masks.table_files import found_table_files
from maskrecords.sources.misreadings import goes_by_greys, has_misread_file, may_lack_a_class
from maskrecords.text import counted, fold, listed

_MOST_UNNAMED_COLOURS = 64
_LEAST_AGREEING = 16


def _choice(given: Sequence[str], known: Mapping[str, int | None] | None, flag: str) -> Choice:
    """Sorts what the user gave into values, colours and class names."""
    values, colours, chosen = [], [], []
    for text in given:
        same = [name for name in known or () if fold(name) == fold(text)]
        if (colour := parse_colour(text)) is not None:
            colours.append(colour)
        elif re.fullmatch(r"-?\d+", text):
            values.append(int(text))
            chosen += same or [name for name, id_ in (known or {}).items() if id_ == int(text)]
        elif same or known is None:
            chosen += same or [text]
        else:
            classes = f"one of the classes {listed(known, 12)}" if known else "a class"
            raise UsageError(
                f"{flag}: expected a value, a colour such as 255,0,0, or {classes}, found "
                f"{text!r}.{'' if known else ' No class is named here; give --classes.'}"
            )
    return Choice(values=tuple(values), colours=tuple(colours), names=tuple(chosen))


def decide_meaning(
    layout: Layout,
    table: ClassTable | None,
    known: Mapping[str, int | None] | None,
    entries: Sequence[Entry],
) -> tuple[MaskMeaning, list[str]]:
    """Returns the meaning of a source's masks, and the unnamed classes that were seen in them.

    `known` holds the source's id for each class that it names, or is None if there may be other
    classes. The last version's meaning is kept while the options and the table are the same.
    """
    source, convention = layout.source, layout.convention
    options, last = source.options, source.last.meaning
    background = _choice(options.background, known, "--background")
    if layout.dropped_classes:
        names = (*background.names, *layout.dropped_classes)
        background = background.model_copy(update={"names": names})
    ignore = _choice(options.ignore, known, "--ignore")
    if both := set(options.background) & set(options.ignore):
        raise UsageError(f"Expected {min(both)!r} in --background or in --ignore, found both.")
    masked = [entry for entry in entries if entry.annotations and mask_files_of(entry)]
    if not masked:
        numbered = table.numbered() if table and convention.is_numbered else {}
        return MaskMeaning(names=numbered, background=background, ignore=ignore), []

    given = (options.mask_values, options.background, options.ignore, table and table.rows)
    basis = digest(serialize((given, convention, *filter(None, [options.palette]))), 16)
    first = source.last.decisions.get("first_value")
    is_sound = not _rests_on_misreading(source.last, masked)
    if last and is_sound and last.basis == basis and options.first_value in (None, first):
        ground: Ground = "option" if options.mask_values else "last version"
        layout.decisions.record("mask_values", last.values, ground)
        for option in ("palette", "first_value"):
            if (value := source.last.decisions.get(option)) is not None:
                layout.decisions.record(option, value, "last version")
        return last, []
    has_classes = any(masks.label != DEFAULT_CLASS for masks in mask_files_of(masked[0]))
    is_one_object_per_file = has_classes or convention.one_object_per_file
    probes = probe_entries(source, masked, drops_palettes=False)
    crisp = [probe.mask for probe in probes if not probe.is_soft]
    drops_palettes, palette = palettes.decide_palette(layout, table, crisp, is_one_object_per_file)
    if drops_palettes:
        probes = probe_entries(source, masked, drops_palettes)
    values = (*ignore.values, *sorted({*convention.ignore} - {*background.values}))
    colours = (*ignore.colours, *convention.ignore_colours)
    ignore = Choice(values=values, colours=colours, names=ignore.names)
    is_settled = any(probe.mask.values.any() for probe in probes)
    meaning = MaskMeaning(
        background=background,
        ignore=ignore,
        drops_palettes=drops_palettes,
        palette=palette,
        basis=basis if is_settled else "",
    )
    probes = _believing_classes(probes, table, options.mask_values)
    meaning, unnamed = _infer(layout, table, probes, meaning, is_one_object_per_file)
    if options.background:
        layout.notes += check_given_background(probes, meaning)
    elif meaning.values == "binary":
        layout.notes += check_background(probes, meaning)
    if meaning.values == "classes":
        _check_one_source_of_classes(masked)
    if options.mask_values:
        layout.decisions.record("mask_values", meaning.values, "option")
    elif meaning.values != "binary":
        declarer = table.path if table else "the way that the masks are named"
        layout.decisions.record("mask_values", meaning.values, "declared", f"{declarer} says so")
    elif probes:
        seen = f"the {counted(len(probes), 'mask')} looked at hold one value and the background"
        layout.decisions.record("mask_values", meaning.values, "evidence", seen)
    return meaning, unnamed


def _rests_on_misreading(last: LastVersion, entries: Sequence[Entry]) -> bool:
    """Whether the last version's meaning was decided from what is now read otherwise."""
    if last.trusts_meaning or not last.meaning:
        return False
    masks = (Entry(entry.key, annotations=entry.annotations) for entry in entries)
    is_suspect = goes_by_greys(last.meaning) or may_lack_a_class(last.meaning)
    return is_suspect or any(map(has_misread_file, masks))


def _check_one_source_of_classes(entries: Sequence[Entry]) -> None:
    """Raises if an image has masks of several classes by their names, and by their values too."""
    for entry in entries:
        if len(parts := mask_files_of(entry)) > 1 and len({part.label for part in parts}) > 1:
            raise undecided(
                f"both the values and the names of {listed((p.files[0].path for p in parts), 3)} "
                "could give their classes",
                {
                    "--masks with a glob for one file an image": "the values of those do",
                    "--mask-values binary": "each file is one object, of its name's class",
                },
            )


def _believing_classes(
    probes: list[Probe], table: ClassTable | None, kind: str | None
) -> list[Probe]:
    """Values that an option or a table gives a meaning are no antialiasing, however thin."""
    rows = table.rows if table else ()
    values, colours = {row.value for row in rows} - {0}, {row.colour for row in rows} - {0}

    def is_declared(mask: LabelImage) -> bool:
        named = zip(mask.values.tolist(), colours_of(mask, mask.values).tolist(), strict=True)
        count = sum(value in values or colour in colours for value, colour in named)
        return not mask.is_lossy and (count > 1 if kind is None else kind != "binary")

    return [p._replace(is_soft=False) if p.is_soft and is_declared(p.mask) else p for p in probes]


def describe_meaning(meaning: MaskMeaning, table: ClassTable | None, splits_objects: bool) -> str:
    if meaning.values == "binary":
        instance = "connected area" if splits_objects else "file"
        return f"Masks are binary: each {instance} is one instance."
    if meaning.values == "instances":
        return "Mask values are instances: each value in a file is one object."
    if not table:
        zero = ", and 0 is the background" if 0 in meaning.background.values else ""
        return (
            f"Mask values are classes, named by their value{zero}. --classes FILE gives them "
            "names, and --classes voc those of Pascal VOC."
        )
    pairs = (f"{describe(code, meaning.by_colour)} {name}" for code, name in meaning.names.items())
    return f"Mask values are classes, from {table.path}: {listed(pairs, 4)}."


def _infer(
    layout: Layout,
    table: ClassTable | None,
    probes: list[Probe],
    given: MaskMeaning,
    is_one_object_per_file: bool,
) -> tuple[MaskMeaning, list[str]]:
    plain = given.with_zero_as_background()
    shown = [probe for probe in probes if not probe.mask.is_bilevel] or probes
    found = sorted({value for probe in shown for value in probe.foreground(plain).tolist()})
    is_colour = any(probe.mask.is_colour and not probe.is_soft for probe in probes)
    is_binary = len(found) <= 1
    kind = layout.source.options.mask_values or layout.convention.values
    if not (kind or table or is_binary) and (usual := _usual_value(shown, plain)) is not None:
        found, is_binary = [usual], True
    if kind is None and table and not table.rows[0].folder:
        in_table: set[int | None] = {*table.numbered(), len(table.rows)}
        in_table |= {row.colour for row in table.rows} | {c & 255 for c in _greys(table)}
        is_listed = bool(found) and found[0] in in_table and not any(p.is_soft for p in probes)
        kind = "classes" if not is_binary or (is_listed and not is_one_object_per_file) else None

    if kind == "classes" and table:
        return meaning_from_table(table, probes, given, layout), []
    drawn = [probe.mask for probe in probes if probe.mask.values.any()]
    if drawn and all(map(soft_masks.is_lost, drawn)):
        raise UsageError(
            f"The masks, such as {drawn[0].path}, are lossy files such as JPEGs with no value "
            "from 128 up, so their labels cannot be told from noise. Export them again as PNG."
        )
    if kind == "classes":
        if is_colour and len(found) > _MOST_UNNAMED_COLOURS:
            raise _ambiguity(probes, plain, found, is_colour)
        meaning = plain.model_copy(update={"values": kind, "by_colour": is_colour})
        if is_colour:
            return meaning, []
        check_depths(probes, meaning)
        return meaning, [str(value) for value in found]
    if kind is None and not is_binary:
        error = _ambiguity(probes, plain, found, is_colour)
        empty = next(iter(found_table_files(layout.source)), None) if not table else None
        raise UsageError(f"{error} {empty.path} lists no class.") if empty else error
    classes = [row.name for row in table.rows if plain.is_class(row.name)] if table else []
    if (last := layout.source.last.meaning) and last.default_class in classes:
        classes = [last.default_class]
    update = {
        "values": kind or "binary",
        "foreground": None if kind else found[0] if found else 255,
        "has_soft_edges": kind == "binary" and _have_soft_edges(probes),
        "default_class": classes[0] if len(classes) == 1 else None,
    }
    return plain.model_copy(update=update), []


def _have_soft_edges(probes: list[Probe]) -> bool:
    """A faint or thin shape does not show by itself that it is antialiased, but its set does."""
    varied = [probe.is_soft for probe in probes if len(probe.mask.values) > 2]
    return 2 * sum(varied) > len(varied)


def _usual_value(probes: list[Probe], meaning: MaskMeaning) -> int | None:
    """Returns the single value that all masks but one have. That one is rejected later."""
    seen = [values for probe in probes if (values := tuple(probe.foreground(meaning).tolist()))]
    values, count = collections.Counter(seen).most_common(1)[0]
    is_usual = len(values) == 1 and count >= max(_LEAST_AGREEING, len(seen) - 1)
    return values[0] if is_usual else None


def _greys(table: ClassTable) -> list[int]:
    colours = (row.colour for row in table.rows if row.colour is not None)
    return [colour for colour in colours if colour == (colour & 255) * GREY]


def _ambiguity(
    probes: list[Probe], meaning: MaskMeaning, found: list[int], is_colour: bool
) -> UsageError:
    example = max(probes, key=lambda probe: len(probe.foreground(meaning))).mask
    hint = ""
    if any(0 in probe.mask.values for probe in probes):
        found = sorted({0, *found})
    elif meaning.background.values == (0,):
        hint = " No pixel is 0, so name the background, if there is one, with --background."
    if is_colour and len(found) > _MOST_UNNAMED_COLOURS:
        hint = " If they are photos and no masks, give --layout class-folders or --layout images."
    values = listed((describe(value, is_colour) for value in found), 12)
    if is_colour:
        return UsageError(
            f"The masks, such as {example.path}, hold the colours {values}, and nothing says what "
            "they mean. Give --classes FILE, with a line `name,red,green,blue` for each class; or "
            "--mask-values classes to name each class by its colour; or "
            f"--mask-values instances if each colour is one object; or --mask-values binary.{hint}"
        )
    if found[0] < 0:
        hint += f" If {found[0]} marks pixels that are not labelled, add --ignore={found[0]}."
    if 0 in found and 0 in meaning.background.values:
        hint += (
            " 0 is taken as the background. If it is a class too, give --classes a file with "
            "a line such as `0 sky` for each value, and --ignore any that is not labelled."
        )
    if found[-1] == 255:
        hint += " If 255 marks pixels that are not labelled, add --ignore 255."
    if len(found) > 12:
        values += f" (up to {found[-1]})"
    return UsageError(
        f"The masks, such as {example.path}, hold the values {values}, and nothing says what they "
        "mean. Give --mask-values instances if each value is one object, --mask-values classes if "
        "it is a class (--classes FILE names them), or --mask-values binary if all are "
        f"foreground (antialiased masks are cut at half).{hint}"
    )
