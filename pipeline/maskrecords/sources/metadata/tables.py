"""The metadata in those columns of a source's tables that have no other use."""

import collections
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from maskrecords.samples.metadata import cleaned
from maskrecords.sources.metadata import cells
from maskrecords.sources.metadata.cells import Column
from maskrecords.sources.texts import Table

ByLine = dict[int, dict[str, Any]]


class OtherColumns(NamedTuple):
    """Some columns of a table.

    If `table` holds only one part's rows, `seen` is what all the rows showed of every column.
    """

    table: Table
    places: Sequence[int]
    seen: Sequence[Column] | None = None


def read_tables(tables: Iterable[OtherColumns]) -> tuple[dict[str, ByLine], list[str]]:
    """Returns the metadata in each table, and notes. Columns of one name get one type."""
    named = [(one, cells.field_names(one.table.header, one.places)) for one in tables if one.places]
    columns: dict[str, Column] = collections.defaultdict(Column)
    for (table, _, seen), names in named:
        for place, name in names.items():
            if seen:
                columns[name].join(seen[place])
            else:
                columns[name].add((row[place] for _, row in table.rows), table.separator)
    found = {one.table.path: _by_line(one.table, names, columns) for one, names in named}
    return found, cells.describe_doubts(columns)


def _by_line(table: Table, names: Mapping[int, str], columns: Mapping[str, Column]) -> ByLine:
    read = cells.row_reader(names, columns)
    return {line: read(row) for line, row in table.rows}


def read_frame(frame: Any, others: OtherColumns) -> ByLine:
    """A DataFrame has types of its own, so its text stays text."""
    names = cells.field_names(others.table.header, others.places)
    rows = zip(*(frame.iloc[:, place] for place in names), strict=True)
    return {n: cleaned(dict(zip(names.values(), row, strict=True))) for n, row in enumerate(rows)}


def holds_pictures(column: Any) -> bool:
    """Whether a DataFrame's column has pixels or encoded files, which are too large to keep."""
    values = column if column.dtype == object else ()
    return any(isinstance(value, bytes) or getattr(value, "ndim", 0) > 1 for value in values)
