"""Gives text that has no type, such as a table's cells, the one type that its whole column fits."""

import collections
import dataclasses
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from maskrecords.text import listed

_MOST_WORDS = 3
_ROWS_AT_ONCE = 1000
_MISSING = frozenset(("na", "n/a", "#n/a", "<na>", "nan", "null", "none"))
# Zeros in front, a plus, over 15 digits and `12E3` are how codes are written.
_WHOLE = r"(?:0|[1-9]\d{0,14})"
_MINUS, _GAPS = "\u2212", "' \u00a0\u202f"


def _fraction(mark: str, other: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{other}{_GAPS}]\d{{3}})+"
    return rf"(?:{_WHOLE}|{grouped})?[{mark}]\d+(?:e[-+]?\d+)?"


_FORM = re.compile(
    rf"(?P<bool>true|false)|[-{_MINUS}]?(?:(?P<int>{_WHOLE})|(?P<power>{_WHOLE}e[-+]\d+|inf)"
    rf"|(?P<point>{_fraction('.', ',')})|(?P<comma>{_fraction(',', '.')}))",
    re.IGNORECASE | re.ASCII,
)
_THOUSANDS = re.compile(rf"[-{_MINUS}]?[1-9]\d{{0,2}}[.,]\d{{3}}")
_GROUPING = re.compile(rf"[.,{_GAPS}](?=.*[.,])")
_NUMBERS = frozenset(("int", "power"))


@dataclasses.dataclass
class Column:
    """What the cells of a column have shown, in whichever order and portions they came.

    Attributes:
        forms: The ways in which it writes numbers or booleans, each with its least example. One
            that ends in `?` has a point or a comma that need not mark decimals.
        words: Some of its other cells. Once they are many, no further cell is looked at.
        has_semicolons: Semicolons part its cells from the others.
    """

    forms: dict[str, str] = dataclasses.field(default_factory=dict)
    words: set[str] = dataclasses.field(default_factory=set)
    has_semicolons: bool = False

    def add(self, cells: Iterable[str], separator: str = ",") -> None:
        """Semicolons part the cells in the countries that write 1.234,5."""
        self.has_semicolons |= separator == ";"
        for cell in set(cells) - {""}:
            if len(self.words) > _MOST_WORDS:
                return
            if not (match := _FORM.fullmatch(cell)):
                self.words.update([] if cell.lower() in _MISSING else [cell])
                continue
            form = str(match.lastgroup)
            is_open = _THOUSANDS.fullmatch(cell) if separator == ";" else form == "comma"
            self._add_form(f"{form}?" if is_open else form, cell)

    def _add_form(self, form: str, cell: str) -> None:
        self.forms[form] = min(cell, self.forms.get(form, cell))

    def join(self, other: "Column") -> None:
        self.words |= other.words
        self.has_semicolons |= other.has_semicolons
        for form, cell in other.forms.items():
            self._add_form(form, cell)

    @property
    def reader(self) -> Callable[[str], Any]:
        """The function that gives a filled cell's value, or None if the cell says it has none."""
        forms = self.forms.keys()
        if self.words or not forms:
            return str
        if forms == {"bool"}:
            return _as_bool
        if forms == {"int"}:
            return _as_int
        is_plain = forms <= _NUMBERS or any(
            mark in forms and forms <= {*_NUMBERS, mark, f"{mark}?"} for mark in ("point", "comma")
        )
        return _as_float if is_plain else str

    def doubt(self) -> str | None:
        """Says why it is text, if it may have been meant to hold numbers."""
        numbers = {form: cell for form, cell in self.forms.items() if form != "bool"}
        if self.reader is not str or not numbers or len(self.words) > _MOST_WORDS:
            return None
        if any(word.isascii() and word.isdecimal() for word in self.words):
            return None  # These are codes, such as 007.
        if self.words or "bool" in self.forms:
            words = sorted(self.words) or [self.forms["bool"]]
            return (
                f"it has {listed(map(repr, words))} among its numbers. To have numbers, mend such "
                "cells or leave them empty"
            )
        marked = sorted(cell for form, cell in numbers.items() if form not in _NUMBERS)
        also = ", and put commas between the cells" if self.has_semicolons else ""
        return (
            f"{listed(map(repr, marked))} can be read in two ways. To have numbers, write them as "
            f"in 1200 or 1234.5, with no mark between the thousands{also}"
        )


def _as_bool(cell: str) -> bool | None:
    return {"true": True, "false": False}.get(cell.lower())


def _as_int(cell: str) -> int | None:
    return None if cell.lower() in _MISSING else int(cell.replace(_MINUS, "-"))


def _as_float(cell: str) -> float | None:
    if cell.lower() in _MISSING:
        return None
    return float(_GROUPING.sub("", cell).replace(",", ".").replace(_MINUS, "-"))


def describe_doubts(columns: Mapping[str, Column]) -> list[str]:
    doubts = ((name, column.doubt()) for name, column in sorted(columns.items()))
    return [f"The metadata {name!r} is text, since {doubt}." for name, doubt in doubts if doubt]


def watched(
    rows: Iterable[tuple[int, Sequence[str]]], columns: Sequence[Column], separator: str
) -> Iterator[tuple[int, Sequence[str]]]:
    """Passes a table's rows on, and adds their cells to `columns`."""
    remaining = iter(rows)
    while batch := list(itertools.islice(remaining, _ROWS_AT_ONCE)):
        for place, column in enumerate(columns):
            column.add((cells[place] for _, cells in batch), separator)
        yield from batch


def field_names(header: Sequence[str], places: Iterable[int]) -> dict[int, str]:
    """Names the columns at some places. The second that is called `age` becomes `age_2`."""
    found: dict[int, str] = {}
    for place in places:
        numbered = (f"{header[place]}_{number}" for number in itertools.count(2))
        free = (name for name in numbered if name not in header and name not in found.values())
        found[place] = next(free) if header[place] in found.values() else header[place]
    return found


def row_reader(
    names: Mapping[int, str], columns: Mapping[str, Column]
) -> Callable[[Sequence[str]], dict[str, Any]]:
    """Returns the function that gives the metadata in a row's cells."""
    readers = [(place, name, columns[name].reader) for place, name in names.items()]

    def read(cells: Sequence[str]) -> dict[str, Any]:
        values = ((name, reader(cells[place])) for place, name, reader in readers if cells[place])
        return {name: value for name, value in values if value is not None}

    return read


def typed(records: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Reads the text in the records of one document as cells. Other values stay as they are."""
    cells = collections.defaultdict(set)
    for name, value in (field for record in records for field in record.items()):
        if isinstance(value, str):
            cells[name].add(value)
    readers = {}
    for name, found in cells.items():
        (column := Column()).add(found)
        readers[name] = column.reader
    return [
        {name: readers[name](v) if v and isinstance(v, str) else v for name, v in record.items()}
        for record in records
    ]
