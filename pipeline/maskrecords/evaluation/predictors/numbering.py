"""Which class each value of a label image, or each category id of COCO results, stands for."""

from collections.abc import Collection, Mapping
from typing import Any

from maskrecords.errors import UsageError
from maskrecords.evaluation.predictors.predictor import Scope
from maskrecords.scoring.confusion import BACKGROUND
from maskrecords.sources.masks.meaning import (
    MaskMeaning,
    describe,
    is_background_name,
    parse_colour,
)
from maskrecords.text import listed

Numbering = dict[int, str]

_CITYSCAPES = {
    "road": 0x804080, "sidewalk": 0xF423E8, "building": 0x464646, "wall": 0x66669C,
    "fence": 0xBE9999, "pole": 0x999999, "traffic light": 0xFAAA1E, "traffic sign": 0xDCDC00,
    "vegetation": 0x6B8E23, "terrain": 0x98FB98, "sky": 0x4682B4, "person": 0xDC143C,
    "rider": 0xFF0000, "car": 0x00008E, "truck": 0x000046, "bus": 0x003C64, "train": 0x005064,
    "motorcycle": 0x0000E6, "bicycle": 0x770B20,
}  # fmt: skip


class UnknownValuesError(UsageError):
    """No reading has a class for every value."""


def name_values(
    origin: str, found: Collection[int], scope: Scope, *, is_map: bool, is_colour: bool = False
) -> Numbering:
    """Returns the class of each value that was found, by `--values` or the one reading that fits.

    `is_map` is for the values of pixels, among which the background has one.
    """
    readings = _colour_readings(scope) if is_colour else _readings(scope, is_map=is_map)
    if scope.options.values is not None:
        numbering = _given(scope, readings)
        if others := sorted({*found} - numbering.keys() - {0}):
            shown = listed((describe(value, is_colour) for value in others), 10)
            scope.notes.warn(
                f"{origin}: --values gives no class to {shown}, which count as background."
            )
        return {value: numbering.get(value, BACKGROUND) for value in found}

    if 0 not in found or (is_map and scope.has_background):
        readings.pop("from-zero", None)
    classes = scope.dataset.manifest.class_names[1:]
    if is_map and len(classes) == 1 == len(only := {*found} - {0}):
        readings[f"{describe(min(only), is_colour)}={classes[0]}"] = {
            0: BACKGROUND,
            min(only): classes[0],
        }
    fitting = {
        name: {value: numbering[value] for value in sorted(found)}
        for name, numbering in readings.items()
        if numbering.keys() >= {*found}
    }
    # COCO's results have the ids of the file that they are scored against.
    if not is_map and scope.stored.manifest.layout == "coco" and "source" in fitting:
        return fitting["source"]
    if fitting and all(one == next(iter(fitting.values())) for one in fitting.values()):
        return next(iter(fitting.values()))
    raise _refusal(origin, found, fitting or readings, is_colour, fits=bool(fitting))


def given_numbering(scope: Scope) -> Numbering:
    """Returns what `values` says of a function's class ids, by default those of `input_fn`."""
    readings = _readings(scope, is_map=True)
    return readings["ids"] if scope.options.values is None else _given(scope, readings)


def _given(scope: Scope, readings: Mapping[str, Numbering]) -> Numbering:
    given = scope.options.values
    is_reading = isinstance(given, str) and given in readings
    return readings[given] if is_reading else _parse(given, scope, readings)


def _readings(scope: Scope, *, is_map: bool) -> dict[str, Numbering]:
    chosen, stored = scope.dataset.manifest, scope.stored.manifest
    zero = {0: BACKGROUND} if is_map else {}
    readings = {
        "ids": zero | {entry.id: entry.name for entry in chosen.classes},
        "from-zero": {entry.id - 1: entry.name for entry in chosen.classes},
    }
    if scope.dataset.view.classes:
        readings["stored-ids"] = zero | {e.id: _chosen(scope, e.name) for e in stored.classes}
    source = {
        e.source_id: _chosen(scope, e.name) for e in stored.classes if e.source_id is not None
    }
    meaning = MaskMeaning(**stored.mask_meaning)
    if source and not meaning.by_colour:
        others = [value for value, name in meaning.names.items() if not meaning.is_class(name)]
        others = [*others, *meaning.background.values, *meaning.ignore.values] if is_map else []
        readings["source"] = zero | dict.fromkeys(others, BACKGROUND) | source
    return readings


def _colour_readings(scope: Scope) -> dict[str, Numbering]:
    stored = scope.stored.manifest
    meaning = MaskMeaning(**stored.mask_meaning)
    table = {colour: name for name, _, colour, _ in stored.class_table if colour is not None}
    named = meaning.names if meaning.by_colour else table
    source = dict.fromkeys([0, *meaning.background.colours, *meaning.ignore.colours], BACKGROUND)
    for colour, name in named.items():
        if name in stored.class_names[1:]:
            source[colour] = _chosen(scope, name)
        elif not meaning.is_class(name):
            source[colour] = BACKGROUND
    readings = {"source": source} if named else {}
    numbered = [entry for entry in stored.classes if entry.source_id is not None]
    voc = {_voc_colour(entry.source_id or 0): _chosen(scope, entry.name) for entry in numbered}
    streets = {_CITYSCAPES[n]: _chosen(scope, n) for n in stored.class_names if n in _CITYSCAPES}
    for name, colours in (("voc", voc), ("cityscapes", streets)):
        if colours:
            readings[name] = {0: BACKGROUND} | colours
    return readings


def _voc_colour(value: int) -> int:
    """VOC deals a value's bits to red, green and blue in turn, each from its highest bit down."""
    return sum((value >> bit & 1) << (23 - 8 * (bit % 3) - bit // 3) for bit in range(8))


def _chosen(scope: Scope, name: str) -> str:
    renames = scope.dataset.view.classes
    return name if renames is None else renames.get(name, BACKGROUND)


def _parse(given: Any, scope: Scope, readings: Collection[str]) -> Numbering:
    """Reads `7=road,#ff0000=car`, names that count from 0, or a mapping."""
    if not isinstance(given, Mapping):
        parts = given.split(",") if isinstance(given, str) else list(given)
        split = [str(part).partition("=") for part in parts]
        given = {
            (first if has_value else str(place)): (name if has_value else first)
            for place, (first, has_value, name) in enumerate(split)
        }
    known, numbering = {*scope.dataset.manifest.class_names, *scope.stored.manifest.class_names}, {}
    for value, name in given.items():
        text, name = str(value).strip(), str(name).strip()
        number = int(text) if text.removeprefix("-").isdecimal() else parse_colour(text)
        name = BACKGROUND if name not in known and is_background_name(name) else name
        if number is None or name not in known:
            forms = " or ".join([*readings, "a list of VALUE=CLASS"])
            raise UsageError(
                f"--values: expected {forms}, found {text if number is None else name!r}. The "
                f"classes are {listed(map(repr, scope.dataset.manifest.class_names), 20)}."
            )
        numbering[number] = scope.chosen_name(name) or BACKGROUND
    return numbering


def _refusal(
    origin: str,
    found: Collection[int],
    readings: Mapping[str, Numbering],
    is_colour: bool,
    *,
    fits: bool,
) -> UsageError:
    def shown(numbering: Numbering) -> str:
        pairs = sorted(numbering.items())
        return listed((f"{describe(value, is_colour)} is {name}" for value, name in pairs), 4)

    values = listed((describe(value, is_colour) for value in sorted(found)), 10)
    choices = "".join(f"\n  --values {name}: {shown(one)}" for name, one in readings.items())
    choices += "\n  --values VALUE=CLASS,...: as you list them"
    if fits:
        return UsageError(
            f"{origin}: expected values with one meaning, found {values}, which can be read in "
            f"several ways. Give one of these:{choices}"
        )
    return UnknownValuesError(
        f"{origin}: expected the numbers of the data set's classes, found {values}. Give one of "
        f"these, and any value that it does not name is background:{choices}"
    )
