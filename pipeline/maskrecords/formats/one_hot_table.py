"""A table with a column of 0 and 1 for each whole-image label, as Roboflow's `_classes.csv`."""

import functools
import io
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from maskrecords.errors import Rejection, SampleError
from maskrecords.sources import table_cells, texts
from maskrecords.sources.entry import Entry
from maskrecords.sources.layout import Rank, SourceClass
from maskrecords.sources.matching import by_reference
from maskrecords.sources.table_cells import Cells
from maskrecords.sources.tabular import Tabular
from maskrecords.sources.texts import Table
from maskrecords.text import listed

_PROBED_ROWS = 200


def _mark(cell: str) -> bool | None:
    """Reads 0 or 1 as a spreadsheet or pandas may spell it, and gives None for anything else."""
    match = re.fullmatch(r"(?i)([01])(?:[.,]0*)?(?:e[-+]?0+)?|(true)|false", cell)
    return match and bool(match[1] == "1" or match[2])


class OneHotTable(Tabular):
    name = "one-hot-table"
    looks_for = "a table with a column of image paths, and one of 0 and 1 for each class"
    # Such a table often comes with masks, as further facts about their images.
    rank = Rank.BOXES
    chosen_by = ("path_column",)
    columns = {"path": table_cells.PATH, "split": table_cells.SPLIT}  # noqa: RUF012

    def is_complete(self, roles: Collection[str]) -> bool:
        return "path" in roles

    def is_header(self, cells: list[str]) -> bool:
        is_other = texts.column(cells, table_cells.LABEL) is not None or table_cells.box_columns(
            cells
        )
        return len(cells) > 2 and not is_other and super().is_header(cells)

    def find_header(self, start: bytes) -> tuple[int, str] | None:
        """Any table of images has such a header, so the first rows must show it too."""
        if not (found := super().find_header(start)):
            return None
        lines = io.StringIO(start.decode("utf-8-sig", "ignore"), newline=None)
        try:
            header, rows = texts.stream_table("", lines, *found)
            first = [cells for _, cells in itertools.islice(rows, _PROBED_ROWS)]
        except (SampleError, StopIteration):
            return None
        return found if self._class_places(header, first[:-1] or first) else None

    def _class_places(self, header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[int]:
        """Returns the columns of 0 and 1, if nearly every row has just one 1 among them."""
        marks = [list(map(_mark, cells)) for cells in rows]
        places = [
            place
            for place in range(len(header))
            if place not in self.places(header).values()
            and 10 * sum(row[place] is not None for row in marks) >= 9 * len(marks)
        ]
        singles = sum(sum(bool(row[place]) for place in places) == 1 for row in marks)
        return places if len(places) > 1 and 10 * singles >= 9 * len(marks) > 0 else []

    @functools.cached_property
    def _known_places(self) -> dict[str, list[int]]:
        return {}

    def _places_in(self, table: Table) -> list[int]:
        if table.path not in self._known_places:
            rows = (cells for _, cells in table.rows)
            self._known_places[table.path] = self._class_places(table.header, rows)
        return self._known_places[table.path]

    def used_places(self, table: Table) -> set[int]:
        return super().used_places(table).union(self._places_in(table))

    def evidence(self) -> str | None:
        is_given = self.source.named or self.source.frame is not None
        self.tables = [
            table
            for table in self.tables
            if self._places_in(table)
            and (is_given or (self.names_images(table) and not self.source.may_leave(table.path)))
        ]
        # One column that is always 1 may be any fact that holds for all images.
        is_clear = is_given or self.source.lister.is_part or len(self._marked_columns()) > 1
        return self.tables[0].path if self.tables and is_clear else None

    def _marked_columns(self) -> set[str]:
        return {
            table.header[place]
            for table in self.tables
            for place in self._places_in(table)
            if any(_mark(cells[place]) for _, cells in table.rows)
        }

    def entries(self, table: Table, rows: list[tuple[int, Cells]]) -> Iterator[Entry | Rejection]:
        places = self._places_in(table)
        known = {*(table.header[place] for place in places), *(one.name for one in self.labels)}
        self.labels = [SourceClass(name) for name in sorted(known)]
        paths = [by_reference.plain_path(row["path"]) for _, row in rows]
        files = self.images.locate(set(paths) - {""}, table.path)
        for (line, row), (_, cells), path in zip(rows, table.rows, paths, strict=True):
            marked = {table.header[p]: cells[p] for p in places if _mark(cells[p]) is not False}
            if len(marked) != 1 or not _mark(min(marked.values())):
                found = listed(f"{cell!r} for {name}" for name, cell in marked.items()) or "only 0"
                reason = f"expected a 1 for one class {table_cells.at(table, line)}, found {found}."
                row.setdefault("fault", f"{reason} A sample has one label, so mark just one.")
            entry = self.start_entry(table, line, row, path, files.get(path, []))
            if isinstance(entry, Rejection):
                yield from (entry, Entry(entry.key, tuple(files.get(path, ()))))
            else:
                yield entry._replace(label=min(marked))
