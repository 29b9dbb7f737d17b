"""Gives each sample the rows of the table of `--metadata` that name it, or that name its group."""

import collections
import functools
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from maskrecords import storage
from maskrecords.errors import Rejection, UsageError
from maskrecords.sources import table_cells, texts
from maskrecords.sources.entry import Entry
from maskrecords.sources.layout import Layout
from maskrecords.sources.lister import IndivisibleError
from maskrecords.sources.metadata.fields import describe_disputes, joined
from maskrecords.sources.metadata.naming import Numbers, Samples, is_number, stem_of
from maskrecords.sources.metadata.rivals import count_rivals
from maskrecords.sources.metadata.side_table import (
    ID_HEADINGS,
    SAMPLE_HEADINGS,
    Row,
    SideTable,
    read_side_table,
)
from maskrecords.sources.remarks import COUNT, EXAMPLES, Examples, Remark
from maskrecords.sources.splits import is_fold, read_cells
from maskrecords.text import counted, listed

_Found = Mapping[str, list[Entry | Rejection]]
_Rows = dict[str, list[Row]]

_USED_ROWS, _UNGROUPED = "\0used rows", "\0ungrouped"


class Describer:
    """Completes the metadata of a layout's samples, and adds the notes on it.

    Make it before the samples are grouped, since the table may give the groups.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout, self._table = layout, None
        source, options = layout.source, layout.source.options
        is_settled = layout.has_folds or options.fold_column == "none"
        folds = None if is_settled else options.fold_column
        if not options.metadata:
            if folds:
                raise UsageError(
                    f"--fold-column: expected a table with the column {folds!r}, but the layout "
                    f"{layout.name} reads no folds. Give the table as --metadata FILE, or give "
                    "--fold-column none."
                )
            return
        if not (file := source.side_table):
            raise source.lacks("metadata", "a file")
        self._path = file.path
        located = file._replace(path=storage.join(source.root, file.path))
        self._table = read_side_table(located, options.metadata_column, options.group_by, folds)
        self._gives_groups = self._table.has_groups and not layout.has_groups
        layout.has_groups |= self._gives_groups
        layout.use(file)

    def describe(self, found: _Found, entries: list[Entry]) -> list[Entry]:
        """Returns the merged `entries` with their rows, which are added to `found` too."""
        if (table := self._table) is not None:
            rows, names_groups = self._join(table, entries)
            self._layout.notes += self._notes(table, entries, rows, names_groups)
            entries = [
                self._with_rows(entry, rows[entry.key], found) if entry.key in rows else entry
                for entry in entries
            ]
        self._layout.notes += describe_disputes(found, entries)
        return entries

    def _join(self, table: SideTable, entries: Sequence[Entry]) -> tuple[_Rows, bool]:
        """Returns each sample's rows, and whether those name its group."""
        if table.names_groups:
            return self._by_group(table, entries), True
        source = self._layout.source
        samples = Samples(source, entries, by_id=texts.heading(table.heading) in ID_HEADINGS)
        rows = self._by_name(table, samples)
        may_name_groups = source.options.group_by and not table.has_groups
        if not rows and may_name_groups and (of_groups := self._by_group(table, entries)):
            return of_groups, True
        self._layout.notes += count_rivals(self._path, table, samples, rows.keys())
        return rows, False

    def _by_group(self, table: SideTable, entries: Sequence[Entry]) -> _Rows:
        groups = {entry.group for entry in entries if entry.group}
        numbers, rows = Numbers((group, group) for group in groups), collections.defaultdict(list)
        spellings = groups | {f"{group}.0" for group in groups if is_number(group)}
        for row in table.rows(set(map(stem_of, spellings))):
            name = row.name if row.name in groups else table_cells.group_in(row.name)
            meant = {name} & groups or numbers.find(name)
            if len(meant) > 1:
                raise UsageError(
                    f"{self._path}: expected one group for {row.name!r} on line {row.line}, found "
                    f"{listed(sorted(meant), 3)}. Write it with its leading zeros."
                )
            for group in meant:
                if group != name and not numbers.are_padded_alike:
                    self._refuse_part("leaves out zeros that may tell its groups apart")
                rows[group].append(row)
        return {one.key: rows[one.group] for one in entries if one.group and one.group in rows}

    def _refuse_part(self, reason: str) -> None:
        if self._layout.source.lister.is_part:
            raise IndivisibleError(f"{self._path} {reason}")

    def _by_name(self, table: SideTable, samples: Samples) -> _Rows:
        is_known = texts.heading(table.heading) in SAMPLE_HEADINGS
        if not is_known and len(samples.find(table.heading)[0]) == 1:
            raise UsageError(
                f"{self._path}: expected a header such as filename,age,site, found a row for "
                f"{table.heading!r} in its place. Add the header."
            )
        rows = collections.defaultdict(list)
        for row in table.rows(samples.stems):
            keys, is_whole = samples.find(row.name)
            if len(keys) > 1:
                raise UsageError(
                    f"{self._path}: expected one sample for {row.name!r} on line {row.line}, found "
                    f"{listed(sorted(keys), 3)}. Write its image's path from SRC, or its key in a "
                    "column called `key`. If each row is about a group, call that column `group`."
                )
            # Only labels that pair by name make sure that namesakes lie in one part.
            if keys and not is_whole and not self._layout.pairs_by_name:
                self._refuse_part("gives only the ends of its samples' keys")
            if keys and samples.may_be_another(row.name):
                self._refuse_part("leaves out zeros that may tell its samples apart")
            for key in keys:
                rows[key].append(row)
        return dict(rows)

    def _with_rows(self, entry: Entry, rows: list[Row], found: _Found) -> Entry:
        groups = {row.group: row.line for row in rows if row.group and self._gives_groups}
        if len(groups) > 1:
            given = listed(f"{group!r} on line {line}" for group, line in groups.items())
            raise UsageError(
                f"{self._path}: expected one group for {entry.key!r}, found {given}. Keep one."
            )
        group, fields = min(groups, default=None), {name for row in rows for name in row.metadata}
        slot = self._slot(entry, rows)

        def giving_way(part: Entry) -> Entry:
            own = {name: v for name, v in (part.metadata or {}).items() if name not in fields}
            return part._replace(metadata=own or None, group=None if group else part.group, **slot)

        parts = found[entry.key]
        parts[:] = [giving_way(part) if isinstance(part, Entry) else part for part in parts]
        parts += [Entry(entry.key, group=group, metadata=row.metadata) for row in rows]
        metadata, _ = joined(part.metadata for part in parts if isinstance(part, Entry))
        return entry._replace(group=group or entry.group, metadata=metadata, **slot)

    def _slot(self, entry: Entry, rows: list[Row]) -> dict[str, Any]:
        """Returns the split and the fold that the column of `--fold-column` gives a sample."""
        slots = {}
        is_folded = entry.split in (None, "train", "eval")
        for row in rows:
            if row.fold and (is_folded or is_fold(row.fold)):
                try:
                    slots[read_cells("", row.fold, f"on line {row.line}")] = row
                except ValueError as error:
                    raise UsageError(f"{self._path}: {error}") from None
        if len(slots) > 1:
            given = listed(f"{row.fold!r} on line {row.line}" for row in slots.values())
            raise UsageError(
                f"{self._path}: expected one fold for {entry.key!r}, found {given}. Keep one."
            )
        if not slots:
            return {}
        split, fold = next(iter(slots))
        return {"split": split or entry.split, "fold": fold if is_folded else None}

    def _notes(
        self, table: SideTable, entries: Sequence[Entry], rows: _Rows, names_groups: bool
    ) -> Iterator[str | Remark]:
        path, what = self._path, "groups" if names_groups else "samples"
        yield Remark(
            f"{path} has {counted(len(table), 'row')}, and describes {COUNT}. Its column "
            f"{table.heading!r} names the {what}.",
            rows.keys(),
            "sample",
        )
        yield Remark(
            f"{path} has no row for {COUNT}: {EXAMPLES}.",
            [entry.key for entry in entries if entry.key not in rows],
            "sample",
            if_all=(
                f"{path}: expected its column {table.heading!r} to name the {what}, whose keys are "
                f"such as {EXAMPLES}, found {listed(map(repr, table.first_names()))}. Name the "
                "column of keys or image paths with --metadata-column. If each row is about a "
                f"group, {self._advise_on_groups()}."
            ),
        )
        yield from self._describe_spare_rows(table, rows, names_groups)
        if self._gives_groups:
            yield self._require_groups(entries, rows)
        yield from table.notes
        yield from self._describe_idle_columns(table)
        replaced = collections.defaultdict(set)
        for entry in (entry for entry in entries if entry.metadata):
            given, _ = joined(row.metadata for row in rows.get(entry.key, ()))
            for name in joined([entry.metadata, given])[1]:
                replaced[name].add(entry.key)
        for name, keys in sorted(replaced.items()):
            text = f"{path} replaces the source's own {name!r} in {COUNT}: {EXAMPLES}."
            yield Remark(text, keys, "sample")

    def _describe_idle_columns(self, table: SideTable) -> Iterator[str]:
        headings = (*table_cells.SPLIT, *table_cells.FOLD, "label")
        if not (idle := [name for name in table.fields if texts.heading(name) in headings]):
            return
        named = f"{listed(map(repr, idle), len(idle))} of {self._path}"
        note = f"The column {named} is only metadata, and sets no split, fold or label."
        if len(idle) > 1:
            note = f"The columns {named} are only metadata, and set no split, fold or label."
        place, layout = texts.column(idle, table_cells.FOLD), self._layout
        if place is not None and not (layout.has_folds or layout.source.options.fold_column):
            note += f" To use its folds, give --fold-column {shlex.quote(idle[place])}."
        yield note

    def _advise_on_groups(self) -> str:
        if not (given := self._layout.source.options.group_by):
            return "give --group-by"
        return f"that column must hold the groups just as --group-by {given!r} finds them"

    def _describe_spare_rows(
        self, table: SideTable, rows: _Rows, names_groups: bool
    ) -> Iterator[Remark]:
        """Parts can only count the rows, and not even that if several may use one row."""
        lines, examples = {row.line for found in rows.values() for row in found}, ""
        if not self._layout.source.lister.is_part:
            first = map(repr, table.first_names(but=lines))
            examples = f": {listed(first, 3, len(table) - len(lines))}"
        elif names_groups:
            return
        conclude = functools.partial(_describe_spare, self._path, len(table), examples)
        yield Remark(_USED_ROWS, [f"\0{line}" for line in lines], conclude=conclude)

    def _require_groups(self, entries: Sequence[Entry], rows: _Rows) -> Remark:
        """A test set that the source holds apart is not divided, and so needs no groups."""
        source = self._layout.source
        divided = (e.key for e in entries if not (source.keeps_splits and e.split == "test"))
        alone = [key for key in divided if not any(row.group for row in rows.get(key, ()))]
        conclude = functools.partial(_refuse_ungrouped, self._path, str(source.options.group_by))
        return Remark(_UNGROUPED, alone, conclude=conclude)


def _describe_spare(path: str, rows: int, examples: str, totals: Mapping[str, Examples]) -> str:
    spare = rows - totals[_USED_ROWS].count
    return f"No sample fits {counted(spare, 'row')} of {path}{examples}." if spare else ""


def _refuse_ungrouped(path: str, column: str, totals: Mapping[str, Examples]) -> str:
    alone = totals[_UNGROUPED]
    raise UsageError(
        f"{path}: expected a {column!r} for each sample, as --group-by asks, found an empty cell "
        f"or no row for {counted(alone.count, 'sample')}: {alone.listed()}. Related samples could "
        "land in different splits. Fill in that cell on each sample's row, since a spreadsheet "
        "saves merged cells on their first row only. Give a sample that is related to no other a "
        "value of its own."
    )
