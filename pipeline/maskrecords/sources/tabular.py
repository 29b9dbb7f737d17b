"""What the layouts that are a CSV file or a DataFrame share: columns, rows and their images."""

import abc
import functools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from maskrecords import storage
from maskrecords.errors import DataError, Rejection, UsageError
from maskrecords.options import flag
from maskrecords.sources import names, texts
from maskrecords.sources.entry import Annotation, Entry
from maskrecords.sources.layout import Layout
from maskrecords.sources.lister import Excerpt, IndivisibleError
from maskrecords.sources.listing import is_picture, start_of
from maskrecords.sources.matching import by_reference
from maskrecords.sources.matching.by_reference import ImagesByReference
from maskrecords.sources.metadata.cells import Column, watched
from maskrecords.sources.metadata.tables import (
    ByLine,
    OtherColumns,
    holds_pictures,
    read_frame,
    read_tables,
)
from maskrecords.sources.options import SourceOptions
from maskrecords.sources.parts.claims import Claims
from maskrecords.sources.parts.cutting import Cut, Cuts, open_text
from maskrecords.sources.parts.naming import BY_STEM
from maskrecords.sources.source import Source, choose
from maskrecords.sources.splits import is_fold, read_cells, split_of_path, with_image_folder_splits
from maskrecords.sources.table_cells import (
    FOLD,
    FRAME,
    Cells,
    at,
    box_columns,
    frame_table,
    group_in,
    tidy_labels,
)
from maskrecords.sources.texts import Table
from maskrecords.storage.local import File
from maskrecords.text import listed

_IS_VALID = {"true": "eval", "1": "eval", "false": "train", "0": "train"}
_START_BYTES = 1 << 16


class _Heading(NamedTuple):
    """The header of a table that was cut, the column by whose images it was, and all columns."""

    header: Sequence[str]
    place: int
    columns: Sequence[Column]


class Tabular(Layout):
    """A layout whose rows each name an image.

    `columns` holds the headings that each role's column may have, unless an option names it.
    """

    extensions = ("csv", "tsv", "txt")
    chosen_by: ClassVar[Sequence[str]] = ("path_column", "label_column", "mask_column")
    unlabelled = "skip"
    has_other_classes = False
    naming = BY_STEM
    columns: ClassVar[dict[str, Sequence[str]]]

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._seen_columns: dict[str, Sequence[Column]] = {}
        self._metadata: dict[str, ByLine] = {}

    @abc.abstractmethod
    def is_complete(self, roles: Collection[str]) -> bool:
        """Whether a table with these roles has this layout."""

    @abc.abstractmethod
    def entries(self, table: Table, rows: list[tuple[int, Cells]]) -> Iterator[Entry | Rejection]:
        """Yields the samples of a table's rows, which come by role and with their line."""

    def places(self, header: Sequence[str]) -> dict[str, int]:
        """Returns the column of each role that has one. Named columns are given out first."""
        options, free, found = self.source.options, list(header), {}
        given = {role: getattr(options, f"{role}_column", None) for role in self.columns}
        given |= {"fold": options.fold_column, "group": options.group_by}
        usual = {**self.columns, "fold": FOLD, "group": ("group",)}
        for role in sorted(given, key=lambda role: not given[role]):
            name = given[role]
            headings = [texts.heading(name)] if name else usual[role]
            if (place := texts.column(header if role == "group" else free, headings)) is not None:
                found[role] = place
                if role != "group":
                    free[place] = "\0used"
        is_pattern = re.search(r"[^\w -]", options.group_by or "")
        if is_pattern and options.group_by not in header:
            found.pop("group", None)
        return found

    def is_header(self, cells: list[str]) -> bool:
        return self.is_complete(self.places(cells))

    def find_header(self, start: bytes) -> tuple[int, str] | None:
        """The header is checked first, so that an unrelated table's encoding causes no error."""
        text = start.replace(b"\0", b"").decode("utf-8-sig", "ignore")
        return texts.find_header(re.sub(r"\r\n?", "\n", text), self.is_header)

    @classmethod
    def cut(cls, file: File, claims: Claims, options: SourceOptions) -> Cuts | None:
        """Gives each row of a table with this layout to the bundle of the image that it names."""
        if names.extension_of(file.path) not in ("csv", "tsv"):
            return None
        layout = cls(Source(claims.base, options))
        if (side := layout.source.side_table) and storage.join(claims.base, side.path) == file.path:
            return None
        found = layout.find_header(start_of(file.path, _START_BYTES))
        return layout._cut_rows(file, claims, *found) if found else None

    def _cut_rows(self, file: File, claims: Claims, skipped: int, separator: str) -> Cuts:
        with open_text(file.path) as stream:
            header, rows = texts.stream_table(file.path, stream, skipped, separator)
            places, columns = self.places(header), [Column() for _ in header]
            for line, cells in watched(rows, columns, separator):
                bundle, _ = claims.look_up_image(by_reference.plain_path(cells[places["path"]]))
                others = [cells[places[role]] for role in ("mask", "label") if role in places]
                for mask in map(by_reference.plain_path, filter(is_picture, others)):
                    if (found := claims.look_up(mask))[1] and found[0] != bundle:
                        raise ValueError(f"the mask on line {line} is not named after its image")
                kind = [cells[places[role]][:20] for role in ("split", "fold") if role in places]
                kind += [str(len(cell) > 4) for cell in others]
                yield Cut(bundle, (line, cells), " ".join(kind))
        return _Heading(header, places["path"], columns)

    def _excerpted(self, file: File, excerpt: Excerpt) -> Table:
        header, place, self._seen_columns[file.path] = excerpt.header
        if not self.is_header(header) or self.places(header)["path"] != place:
            raise IndivisibleError(f"{file.path} has two columns that may name its images")
        return Table(file.path, header, excerpt.records)

    @functools.cached_property
    def tables(self) -> list[Table]:
        source = self.source
        if source.frame is not None:
            table = frame_table(source.frame)
            return [table] if self.is_header(list(table.header)) else []
        tables: list[Table] = []
        for file in [source.named] if source.named else source.documents("csv", "tsv"):
            if not self.find_header(source.peek(file, _START_BYTES)):
                continue
            if not source.named and "submission" in names.name_of(file.path).lower():
                self.leave([file], "It is an example of predictions. Give it as SRC to read it.")
            elif excerpt := source.excerpt(file, _Heading):
                tables.append(self._excerpted(file, excerpt))
            else:
                text = texts.decode(file.path, source.reader.read(file))
                tables += filter(None, [texts.parse_table(file.path, text, self.is_header)])
        return tables

    def rows(self, table: Table) -> list[tuple[int, Cells]]:
        places = self.places(table.header)
        width = len(table.header)
        rows = []
        for line, cells in table.rows:
            row = {role: cells[place] for role, place in places.items()}
            if any(cells[width:]):
                row["fault"] = (
                    f"expected {width} cells {at(table, line)}, found {len(cells)}. Put quotation "
                    "marks around a cell that holds the separator."
                )
            rows.append((line, row))
        heading = texts.heading(table.header[places["split"]]) if "split" in places else None
        for _, row in rows if heading in ("isvalid", *FOLD) else ():
            if heading == "isvalid":
                row["split"] = _IS_VALID.get(row["split"].lower(), row["split"])
            elif row["split"][:1].isdecimal():
                row["fold"], row["split"] = row["split"], ""
        if "label" in places:
            tidy_labels([row for _, row in rows if row["label"]])
        return rows

    def scan(self) -> list[Entry | Rejection]:
        if not self.tables:
            raise self.no_table()
        if not any(table.rows for table in self.tables):
            raise DataError(
                f"{self.tables[0].path}: expected a row for each image, found only the header. "
                "Copy or export the table again."
            )
        parts: list[Entry | Rejection] = []
        described: dict[str, list[str]] = {}
        self._read_metadata()
        self.has_folds = any("fold" in self.places(table.header) for table in self.tables)
        leaves_folds = self.source.options.metadata and not self.has_folds
        for table in self.tables:
            places = self.places(table.header)
            for role in self.columns if leaves_folds else (*self.columns, "fold"):
                given = getattr(self.source.options, f"{role}_column", None)
                if given and role not in places and (role, given) != ("fold", "none"):
                    raise UsageError(
                        f"{flag(f'{role}_column')}: expected one of the columns of {table.path}, "
                        f"{listed(table.header, 20)}, found {given!r}."
                    )
            self.has_groups |= "group" in places and bool(self.source.options.group_by)
            used = (f"{table.header[place]!r} as {role}" for role, place in places.items())
            described.setdefault(", ".join(used), []).append(table.path)
            if table.rows:
                self.used.add(table.path)
            parts += self.entries(table, self.rows(table))
        self.notes += [
            f"Columns of {listed(paths, 3)}: {used}." for used, paths in described.items()
        ]
        return with_image_folder_splits(parts)

    def used_places(self, table: Table) -> set[int]:
        """Returns the columns that are no metadata. One such as `patient` is, besides a group."""
        places = self.places(table.header)
        if "group" in places and texts.heading(table.header[places["group"]]) != "group":
            del places["group"]
        return set(places.values())

    def _read_metadata(self) -> None:
        frame, found = self.source.frame, []
        for table in self.tables:
            used, shapes = self.used_places(table), box_columns(table.header)
            others = {n: name for n, name in enumerate(table.header) if name and n not in used}
            places = [
                place
                for place, name in others.items()
                if name not in shapes
                and (frame is None or not holds_pictures(frame.iloc[:, place]))
            ]
            self.unread_fields["the table"] |= {others[n] for n in others.keys() - places}
            found.append(OtherColumns(table, places, self._seen_columns.get(table.path)))
        if frame is not None:
            self._metadata = {FRAME: read_frame(frame, found[0])}
        else:
            self._metadata, notes = read_tables(found)
            self.notes += notes

    def no_table(self) -> UsageError | DataError:
        source = self.source
        if source.frame is not None:
            where, found = FRAME, f"the columns {listed(source.frame.columns, 20)}"
        elif file := source.named or next(iter(source.documents("csv", "tsv")), None):
            first = next(texts.lines_of(texts.decode(file.path, source.reader.read(file))), (1, ""))
            where, found = file.path, f"the first line {first[1][:120]!r}"
        else:
            return DataError(f"{source.root}: expected {self.looks_for}, found no CSV file.")
        return UsageError(
            f"{where}: expected {self.looks_for}, found {found}. Add such a header, or name the "
            "columns with --path-column and --label-column or --mask-column."
        )

    @functools.cached_property
    def images(self) -> ImagesByReference:
        return ImagesByReference(self.source)

    def names_images(self, table: Table) -> bool:
        """Whether a table has no rows, or some that name images which are there."""
        place = self.places(table.header)["path"]
        paths = choose({by_reference.plain_path(cells[place]) for _, cells in table.rows}, 50, str)
        return not table.rows or any(self.images.locate(set(paths) - {""}, table.path).values())

    def unlisted_images(self, table: Table, found: Mapping[str, list[File]]) -> Iterator[Entry]:
        """Yields the images that the only table has no row for, from the folders of the others."""
        used = {file for files in found.values() for file in files}
        folders = {names.folder_of(file.path) for file in used}
        has_column = "split" in self.places(table.header)
        for file in self.images.files if len(self.tables) == 1 else ():
            if file not in used and names.folder_of(file.path) in folders:
                split = None if has_column else split_of_path(table.path)
                key = names.stem_of(file.path) if len(folders) == 1 else names.key_of(file.path)
                yield Entry(key.lstrip("/"), (file,), split=split)

    @functools.cached_property
    def _has_namesakes(self) -> bool:
        """Whether several folders hold images of one name, as when each split counts from 1."""
        files = self.images.files
        return len({names.name_of(file.path) for file in files}) < len(files)

    def start_entry(
        self, table: Table, line: int, row: Cells, path: str, files: list[File]
    ) -> Entry | Rejection:
        """Returns a row's sample without its labels."""
        entry = self._bare_entry(table, line, row, path, files)
        metadata = self._metadata_in(table, line)
        return entry._replace(metadata=metadata) if metadata and isinstance(entry, Entry) else entry

    def entries_of_image(
        self,
        table: Table,
        rows: list[tuple[int, Cells]],
        path: str,
        files: list[File],
        annotations: tuple[Annotation, ...],
    ) -> list[Entry | Rejection]:
        """Returns the sample that several rows are about, without what they repeat."""
        parts = [
            part._replace(annotations=annotations) if isinstance(part, Entry) else part
            for part in dict.fromkeys(self._bare_entry(table, *row, path, files) for row in rows)
        ]
        said = (self._metadata_in(table, line) for line, _ in rows)
        distinct = {repr(metadata): metadata for metadata in said if metadata}
        if len(distinct) == 1 and isinstance(first := parts[0], Entry):
            return [first._replace(metadata=distinct.popitem()[1]), *parts[1:]]
        return parts + [Entry(parts[0].key, metadata=metadata) for metadata in distinct.values()]

    def _metadata_in(self, table: Table, line: int) -> dict[str, Any] | None:
        return self._metadata[table.path].get(line) if table.path in self._metadata else None

    def _bare_entry(
        self, table: Table, line: int, row: Cells, path: str, files: list[File]
    ) -> Entry | Rejection:
        key = self.images.key_of(path)
        if not path:
            reason = f"expected an image's path {at(table, line)}, found an empty cell. Add it."
            return Rejection(f"{table.path}#{line}", table.path, reason)
        if "fault" in row:
            return Rejection(key, table.path, row["fault"])
        if not files:
            return Rejection(key, path, by_reference.missing_image(path, f" {at(table, line)}"))
        cell = row.get("fold", "")
        if not (self.source.options.fold_column or is_fold(cell)):
            # Nobody asked for this column, so it costs no sample.
            self.unread_fields["the table"].add("the folds that are no number from 0 up")
            cell = ""
        try:
            split, fold = read_cells(row.get("split", ""), cell, at(table, line))
        except ValueError as error:
            return Rejection(key, files[0].path, str(error))
        if not split and "split" not in row:
            split = split_of_path(table.path)
        if len(self.tables) > 1 and "/" not in path and self._has_namesakes:
            key = self.images.key_of(files[0].path)
        group = group_in(row.get("group", "")) or None
        return Entry(key, tuple(files), split=split, group=group, origin=table.path, fold=fold)
