"""Reads the table that `--metadata` names. It is held as columns, once in each process."""

import dataclasses
import functools
import itertools
import json
import operator
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from maskrecords.errors import DataError, UsageError
from maskrecords.sources import names, table_cells, texts
from maskrecords.sources.listing import start_of
from maskrecords.sources.metadata import cells
from maskrecords.sources.metadata.fields import other_fields
from maskrecords.sources.metadata.naming import is_number, stem_of
from maskrecords.sources.parts.cutting import open_text
from maskrecords.storage.local import File
from maskrecords.text import listed

SAMPLE_HEADINGS = ("key", *table_cells.PATH, "sample", "sampleid")
ID_HEADINGS = ("imageid", "imgid")

_START_BYTES = 1 << 20
_ROWS_AT_ONCE = 10_000
_LONGEST_NAME = 1024
_VAGUE_HEADINGS = ("id", "idcode", "name", "sample", "sampleid")
_MEASURE = re.compile(r"-?\d*[.,]\d+(e[-+]?\d+)?|-\d+", re.IGNORECASE)


class Row(NamedTuple):
    """`name` says what the row is about, and `group` and `fold` are its cells for those options."""

    line: int
    name: str
    group: str
    fold: str
    metadata: dict[str, Any]


class Rival(NamedTuple):
    """A column that is not the one to join by, but looks as if it could be."""

    place: int
    heading: str
    has_numbers: bool


class _Wishes(NamedTuple):
    """The values of `--metadata-column`, `--group-by` and `--fold-column`."""

    column: str | None
    group_by: str | None
    fold_column: str | None

    def fold_place(self, path: str, header: Sequence[str]) -> int | None:
        if not self.fold_column:
            return None
        if (place := texts.column(header, [texts.heading(self.fold_column)])) is None:
            raise UsageError(
                f"--fold-column: expected one of the columns of {path}, {listed(header, 20)}, "
                f"found {self.fold_column!r}."
            )
        return place

    def group_place(self, header: Sequence[str]) -> int | None:
        if not self.group_by or self.group_by in header:
            return header.index(self.group_by) if self.group_by else None
        is_pattern = re.search(r"[^\w -]", self.group_by)
        return None if is_pattern else texts.column(header, [texts.heading(self.group_by)])

    def known_place(self, header: Sequence[str]) -> int | None:
        if self.column:
            return texts.column(header, [texts.heading(self.column)])
        places = texts.column(header, (*SAMPLE_HEADINGS, "group")), self.group_place(header)
        return next((place for place in places if place is not None), None)


@dataclasses.dataclass(frozen=True)
class SideTable:
    """Rows of metadata, each about a sample or about a group.

    Attributes:
        heading: That of the column which says what a row is about.
        names_groups: That column names groups, and not samples.
        has_groups: Another column is the one that `--group-by` names.
        fields: The names of the columns that are metadata.
        rivals: There are none if `--metadata-column` is given.
        cell: Gives the text at a place in a row's content.
    """

    heading: str
    names_groups: bool
    has_groups: bool
    fields: Sequence[str]
    notes: Sequence[str]
    stored: pa.Table
    rivals: Sequence[Rival]
    cell: Callable[[Any, int], str]
    read: Callable[[Any], tuple[str, str, dict[str, Any]]]

    def __len__(self) -> int:
        return len(self.stored)

    def rows(self, stems: Collection[str]) -> Iterator[Row]:
        """Yields the rows whose names have some stems."""
        found = self._having("stem", stems)
        for line, name, content in zip(found["line"], found["name"], found["content"], strict=True):
            yield Row(line, name, *self.read(json.loads(content)))

    def cells_of(self, rival: Rival, stems: Collection[str]) -> Iterator[tuple[str, str]]:
        """Yields the cells of a column that have some stems, each after the name of its row."""
        found = self._having(f"stem {rival.place}", stems)
        for name, content in zip(found["name"], found["content"], strict=True):
            yield name, self.cell(json.loads(content), rival.place)

    def _having(self, column: str, stems: Collection[str]) -> dict[str, list[Any]]:
        is_wanted = pc.is_in(self.stored[column], pa.array(stems, pa.string()))
        return dict(self.stored.select(["line", "name", "content"]).filter(is_wanted).to_pydict())

    def first_names(self, but: Collection[int] = ()) -> list[str]:
        """Returns the names of the first few rows, other than those on some lines."""
        is_left_out = pc.is_in(self.stored["line"], pa.array(but, pa.int64()))
        return self.stored["name"].filter(pc.invert(is_left_out))[:3].to_pylist()


@functools.lru_cache(maxsize=1)
def read_side_table(
    file: File, column: str | None, group_by: str | None, fold_column: str | None
) -> SideTable:
    """Takes the file with its location as its path. Each part of a large source asks for it."""
    path, wishes = file.path, _Wishes(column, group_by, fold_column)
    start = start_of(path, _START_BYTES)
    if start.startswith((b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0")):
        raise UsageError(
            f"{path}: expected CSV or JSON lines for --metadata, found a spreadsheet or another "
            "binary file. Save it as CSV."
        )
    try:
        with open_text(path) as stream:
            text = stream.read(_START_BYTES)
        with open_text(path) as stream:
            if names.extension_of(path) in ("json", "jsonl", "ndjson") or text.startswith('{"'):
                return _read_json_lines(path, stream, wishes)
            return _read_cells(path, text, stream, wishes)
    except UnicodeDecodeError as error:
        raise texts.not_utf8(path, error) from None
    except OSError as error:
        raise DataError(
            f"{path}: expected a readable file, found: {error.strerror or error}. Check its "
            "permissions."
        ) from error


def _read_cells(path: str, start: str, lines: Iterable[str], wishes: _Wishes) -> SideTable:
    def is_wide(row: list[str]) -> bool:
        return sum(map(bool, row)) > 1

    def is_known(row: list[str]) -> bool:
        return is_wide(row) and wishes.known_place(row) is not None

    if not (found := texts.find_header(start, is_known) or texts.find_header(start, is_wide)):
        first = next(texts.lines_of(start), (1, ""))[1]
        raise UsageError(
            f"{path}: expected a table for --metadata, with a header such as filename,age,site, "
            f"found the first line {first[:120]!r}. Add such a header."
        )
    header, rows = texts.stream_table(path, lines, *found)
    place, names_groups, group = _choose_column(path, header, wishes)
    fold = wishes.fold_place(path, header)
    columns = [cells.Column() for _ in header]

    def checked() -> Iterator[tuple[int, Any]]:
        for line, row in cells.watched(rows, columns, found[1]):
            if any(row[len(header) :]):
                raise DataError(
                    f"{path}: expected {len(header)} cells on line {line}, found {len(row)}. Put "
                    "quotation marks around a cell that holds the separator."
                )
            yield line, row

    others = () if wishes.column or names_groups else _other_places(header, place, group, fold)
    stored, rivals = _stored(path, header, checked(), operator.getitem, place, others)
    is_repeated = not names_groups or texts.heading(header[place]) == "group"
    kept = _other_places(header, place if is_repeated else None, fold)
    fields = cells.field_names(header, kept)
    by_name = {name: columns[n] for n, name in fields.items()}
    read = cells.row_reader(fields, by_name)
    return SideTable(
        header[place],
        names_groups,
        group is not None,
        list(by_name),
        cells.describe_doubts(by_name),
        stored,
        rivals,
        operator.getitem,
        lambda row: (
            "" if group is None else table_cells.group_in(row[group]),
            "" if fold is None else row[fold],
            read(row),
        ),
    )


def _read_json_lines(path: str, lines: Iterable[str], wishes: _Wishes) -> SideTable:
    records = ((number, _record(path, number, line)) for number, line in texts.filled_lines(lines))
    if not (first := next(records, None)) or not first[1]:
        raise DataError(f"{path}: expected fields on its first line, found none. Export it again.")
    header = list(first[1])
    place, names_groups, group = _choose_column(path, header, wishes)
    fold = wishes.fold_place(path, header)

    def text(record: dict[str, Any], place: int | None) -> str:
        value = None if place is None else record.get(header[place])
        return "" if value is None else texts.as_text(value)

    others = () if wishes.column or names_groups else _other_places(header, place, group, fold)
    stored, rivals = _stored(path, header, itertools.chain([first], records), text, place, others)
    used = ["group"] if names_groups else [header[place]]
    used += [] if fold is None else [header[fold]]
    return SideTable(
        header[place],
        names_groups,
        group is not None,
        [name for name in header if name not in used],
        (),
        stored,
        rivals,
        text,
        lambda record: (
            table_cells.group_in(text(record, group)),
            text(record, fold),
            other_fields(record, used),
        ),
    )


def _record(path: str, number: int, line: str) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        raise DataError(
            f"{path}: expected one JSON object on each line, found {line[:60]!r} on line {number}. "
            "Mend it, or save the table as CSV."
        )
    return record


def _choose_column(
    path: str, header: Sequence[str], wishes: _Wishes
) -> tuple[int, bool, int | None]:
    """Returns the column to join by, whether it names groups, and the one that gives groups.

    Only the headings count, so that every part of a large source makes the same choice.
    """
    place, group = wishes.known_place(header), wishes.group_place(header)
    if place is None and wishes.column:
        raise UsageError(
            f"--metadata-column: expected one of the columns of {path}, {listed(header, 20)}, "
            f"found {wishes.column!r}."
        )
    if place is None:
        return next((n for n, name in enumerate(header) if name), 0), bool(wishes.group_by), None
    if place == group or texts.heading(header[place]) == "group":
        return place, True, None
    return place, False, group


def _other_places(header: Sequence[str], *used: int | None) -> list[int]:
    return [n for n, name in enumerate(header) if name and n not in used]


def _rivals(
    header: Sequence[str], place: int, others: Iterable[int], values: Callable[[int], set[str]]
) -> Iterator[Rival]:
    """Judges by the `values` in the first rows, so that a wide table stays quick to read.

    Whole numbers rival only whole numbers whose heading leaves open what they count.
    """
    heading, own = texts.heading(header[place]), values(place)
    is_vague = heading in _VAGUE_HEADINGS or heading not in SAMPLE_HEADINGS
    may_count_rows = is_vague and _are_mostly_numbers(own)
    for other in others:
        found = values(other)
        if found and all(_MEASURE.fullmatch(cell) or len(cell) > _LONGEST_NAME for cell in found):
            continue
        has_numbers = _are_mostly_numbers(found)
        if not has_numbers or (may_count_rows and 2 * len(found) >= len(own)):
            yield Rival(other, header[other], has_numbers)


def _are_mostly_numbers(values: Collection[str]) -> bool:
    return 2 * sum(is_number(one) or bool(_MEASURE.fullmatch(one)) for one in values) > len(values)


def _stored(
    path: str,
    header: Sequence[str],
    rows: Iterator[tuple[int, Any]],
    cell: Callable[[Any, int], str],
    place: int,
    others: Iterable[int],
) -> tuple[pa.Table, list[Rival]]:
    """Returns the rows, with the stems of the column at `place` and its rivals among `others`."""
    batch, batches = list(itertools.islice(rows, _ROWS_AT_ONCE)), []
    if not (first := [row for _, row in batch]):
        raise DataError(
            f"{path}: expected rows of metadata, found only the header. Copy or export it again."
        )
    rivals = list(_rivals(header, place, others, lambda n: {cell(row, n) for row in first} - {""}))
    while batch:
        spelled = [unicodedata.normalize("NFC", cell(row, place)) for _, row in batch]
        columns = {
            "stem": _stems(spelled),
            "line": pa.array([line for line, _ in batch], pa.int64()),
            "name": pa.array(spelled, pa.string()),
            "content": pa.array([json.dumps(row) for _, row in batch], pa.string()),
        }
        for rival in rivals:
            columns[f"stem {rival.place}"] = _stems([cell(row, rival.place) for _, row in batch])
        batches.append(pa.record_batch(columns))
        batch = list(itertools.islice(rows, _ROWS_AT_ONCE))
    return pa.Table.from_batches(batches), rivals


def _stems(written: Sequence[str]) -> pa.Array:
    stems = {name: stem_of(name) for name in set(written) if name}
    return pa.array(map(stems.get, written), pa.string())
