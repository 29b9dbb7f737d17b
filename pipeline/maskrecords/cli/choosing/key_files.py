"""Reads the file of `--keys`: a key on each line, or a table with a column `key`."""

import csv
import math
from collections.abc import Sequence

from maskrecords import storage
from maskrecords.errors import SampleError, UsageError
from maskrecords.records.dataset import StoredDataset
from maskrecords.sources import texts
from maskrecords.sources.metadata.cells import Column
from maskrecords.text import counted, listed

_KEY = "key"

_Row = tuple[int, Sequence[str]]


class KeyFile:
    """The `keys` in a file, each of which the data set has.

    A key may look like a comment or a header, or hold a comma. So a line that is a key of the data
    set is taken as that, before it is read in any other way.
    """

    def __init__(self, path: str, dataset: StoredDataset) -> None:
        self._path, self._index = path, dataset.index()
        try:
            text = texts.decode(path, storage.read_bytes(storage.locate(path)))
            self._table = self._parse(text)
        except OSError as error:
            raise UsageError(
                f"--keys: expected a file of keys, found none to read at {storage.locate(path)} "
                f"({error.strerror or error}). Name a text file with a key on each line."
            ) from None
        except SampleError as error:
            raise UsageError(str(error)) from None
        self._place = self._place_of(_KEY)
        self._rows = self._checked_rows()
        self.keys = [cells[self._place] for _, cells in self._rows]

    def weights(self, column: str) -> dict[str, float]:
        """Returns the weight of each key whose cell in a column is not empty."""
        place, kind = self._place_of(column), Column()
        kind.add((cells[place] for _, cells in self._rows), self._table.separator)
        if doubt := kind.doubt():
            raise UsageError(f"{self._path}: expected weights in {column!r}, but {doubt}.")
        read, weights = kind.reader, dict[str, float]()
        for line, cells in self._rows:
            key, cell = cells[self._place], cells[place]
            if not cell or (weight := read(cell)) is None:
                continue
            if isinstance(weight, str | bool) or not 0 <= weight < math.inf:
                raise UsageError(
                    f"{self._path}: expected a number from 0 up in {column!r} on line {line}, "
                    f"found {cell!r}. Write weights as in 0.5, or name another column."
                )
            if weights.setdefault(key, weight) != weight:
                raise UsageError(
                    f"{self._path}: expected one weight for {key!r}, found {weights[key]} and, on "
                    f"line {line}, {weight}. Remove one of the rows."
                )
        if not weights:
            raise UsageError(
                f"{self._path}: expected weights in {column!r}, found only empty cells. Fill them."
            )
        return weights

    def _parse(self, text: str) -> texts.Table:
        """Returns a plain list as a table too."""
        lines = [(number, line.strip()) for number, line in enumerate(text.split("\n"), 1)]
        lines = [(number, line) for number, line in lines if line]
        known = self._index.find(line for _, line in lines)
        header = texts.find_header(text, _is_header)
        above = [line for number, line in lines if header and number <= header[0]]
        if header and known.isdisjoint(above):
            if (line := lines[len(above)][1]) in known and len(lines) > 1:
                raise UsageError(
                    f"{self._path}: expected a header or a key on line {header[0] + 1}, found "
                    f"{line!r}, which may be either. Remove the line, or move it to the end."
                )
            if line not in known and (table := texts.parse_table(self._path, text, _is_header)):
                return table
        rows = [(number, [line if line in known else _only_cell(line)]) for number, line in lines]
        return texts.Table(self._path, [_KEY], [row for row in rows if row[1][0]])

    def _place_of(self, name: str) -> int:
        header = self._table.header
        places = [place for place, cell in enumerate(header) if cell == name] or [
            place for place, cell in enumerate(header) if texts.heading(cell) == texts.heading(name)
        ]
        if len(places) != 1:
            fix = "Give just one column that name" if places else "Add it, or name another"
            raise UsageError(
                f"{self._path}: expected one column {name!r}, found the columns "
                f"{listed(map(repr, filter(None, header)), 20)}. {fix}."
            )
        return places[0]

    def _checked_rows(self) -> list[_Row]:
        place, width = self._place, len(self._table.header)
        known = self._index.find(cells[place] for _, cells in self._table.rows)
        rows = [
            (line, cells)
            for line, cells in self._table.rows
            if cells[place] in known or not cells[0].startswith("#")
        ]
        if not rows:
            raise UsageError(f"{self._path}: expected at least one key, found none. Add some.")
        for line, cells in rows:
            if any(cells[width:]):
                raise UsageError(
                    f"{self._path}: expected {counted(width, 'cell')} on line {line}, found "
                    f"{len(cells)}. Put quotation marks around a cell that holds the separator."
                )
        if others := [(line, cells[place]) for line, cells in rows if cells[place] not in known]:
            raise UsageError(self._describe_unknown(others))
        return rows

    def _describe_unknown(self, others: Sequence[tuple[int, str]]) -> str:
        example = f", such as {self._index.rows([0])[0].summary.key!r}" if len(self._index) else ""
        found = listed((f"{key[:200]!r} on line {line}" for line, key in others), 3)
        fix = f"Write a whole key on each line, or a CSV file with a column {_KEY}"
        if all(key.isdecimal() for _, key in others):
            fix = "Excel and pandas drop zeros in front, so have them read the keys as text"
        return (
            f"{self._path}: expected keys of the data set{example}, found {found}. {fix}. "
            "`maskrecords head` shows the keys."
        )


def _is_header(cells: Sequence[str]) -> bool:
    is_comment = bool(cells) and cells[0].startswith("# ")
    return not is_comment and texts.column(cells, [_KEY]) is not None


def _only_cell(line: str) -> str:
    """Removes the quotation marks and the empty cells that a spreadsheet adds to a list."""
    line = line.strip(",;\t ")
    cells = next(csv.reader([line])) if line.startswith('"') else [line]
    return cells[0].strip() if len(cells) == 1 else line
