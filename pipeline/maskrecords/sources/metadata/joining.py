"""Gives each sample the rows of the table of `--metadata` that name it, or that name its group."""

import collections
import re
from collections.abc import Iterator, Mapping, Sequence

from maskrecords import storage
from maskrecords.errors import Rejection, UsageError
from maskrecords.sources import names, tabular, texts
from maskrecords.sources.entry import Entry
from maskrecords.sources.layout import Layout
from maskrecords.sources.lister import IndivisibleError
from maskrecords.sources.matching.by_reference import key_of_written, plain_path
from maskrecords.sources.metadata.fields import describe_disputes, joined
from maskrecords.sources.metadata.side_table import (
    SAMPLE_HEADINGS,
    Row,
    SideTable,
    read_side_table,
)
from maskrecords.sources.remarks import COUNT, EXAMPLES, Remark
from maskrecords.sources.splits import split_in
from maskrecords.text import counted, fold, listed

_Found = Mapping[str, list[Entry | Rejection]]
_Rows = dict[str, list[Row]]


class Describer:
    """Completes the metadata of a layout's samples, and adds the notes on it.

    Make it before the samples are grouped, since the table may give the groups.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout, self._table = layout, None
        source, options = layout.source, layout.source.options
        if not options.metadata:
            return
        if not (file := source.side_table):
            raise UsageError(f"--metadata: expected a file, found none at {options.metadata!r}.")
        self._path = file.path
        located = file._replace(path=storage.join(source.root, file.path))
        self._table = read_side_table(located, options.metadata_column, options.group_by)
        self._gives_groups = self._table.has_groups and not layout.has_groups
        layout.has_groups |= self._gives_groups
        layout.use(file)

    def describe(self, found: _Found, entries: list[Entry]) -> list[Entry]:
        """Returns the merged `entries` with their rows, which are added to `found` too."""
        if (table := self._table) is not None:
            rows = (self._by_group if table.names_groups else self._by_name)(table, entries)
            self._layout.notes += self._notes(table, entries, rows)
            entries = [
                self._with_rows(entry, rows[entry.key], found) if entry.key in rows else entry
                for entry in entries
            ]
        self._layout.notes += describe_disputes(found, entries)
        return entries

    def _by_group(self, table: SideTable, entries: Sequence[Entry]) -> _Rows:
        rows = collections.defaultdict(list)
        for row in table.rows({entry.group for entry in entries if entry.group}):
            rows[row.name].append(row)
        return {one.key: rows[one.group] for one in entries if one.group and one.group in rows}

    def _by_name(self, table: SideTable, entries: Sequence[Entry]) -> _Rows:
        layout, samples = self._layout, _Samples(self._layout.source.root, entries)
        is_known = texts.heading(table.heading) in SAMPLE_HEADINGS
        if not is_known and len(samples.find(table.heading)[0]) == 1:
            raise UsageError(
                f"{self._path}: expected a header such as filename,age,site, found a row for "
                f"{table.heading!r} in its place. Add the header."
            )
        rows = collections.defaultdict(list)
        for row in table.rows(samples.spellings):
            keys, is_whole = samples.find(layout.source.relative(plain_path(row.name)))
            if len(keys) > 1:
                raise UsageError(
                    f"{self._path}: expected one sample for {row.name!r} on line {row.line}, found "
                    f"{listed(sorted(keys), 3)}. Write its key, or its image's path from SRC."
                )
            # Only labels that pair by name make sure that namesakes lie in one part.
            if keys and not is_whole and layout.source.lister.is_part and not layout.pairs_by_name:
                raise IndivisibleError(f"{self._path} gives only the ends of its samples' keys")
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

        def giving_way(part: Entry) -> Entry:
            own = {name: v for name, v in (part.metadata or {}).items() if name not in fields}
            return part._replace(metadata=own or None, group=None if group else part.group)

        parts = found[entry.key]
        parts[:] = [giving_way(part) if isinstance(part, Entry) else part for part in parts]
        parts += [Entry(entry.key, group=group, metadata=row.metadata) for row in rows]
        metadata, _ = joined(part.metadata for part in parts if isinstance(part, Entry))
        return entry._replace(group=group or entry.group, metadata=metadata)

    def _notes(
        self, table: SideTable, entries: Sequence[Entry], rows: _Rows
    ) -> Iterator[str | Remark]:
        path, what = self._path, "groups" if table.names_groups else "samples"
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
                "group, give --group-by, and call that column `group`."
            ),
        )
        yield from table.notes
        if (place := texts.column(table.fields, (*tabular.SPLIT, "fold", "label"))) is not None:
            yield (
                f"The column {table.fields[place]!r} of {path} is only metadata, and sets no "
                "split, fold or label."
            )
        replaced = collections.defaultdict(set)
        for entry in (entry for entry in entries if entry.metadata):
            given, _ = joined(row.metadata for row in rows.get(entry.key, ()))
            for name in joined([entry.metadata, given])[1]:
                replaced[name].add(entry.key)
        for name, keys in sorted(replaced.items()):
            text = f"{path} replaces the source's own {name!r} in {COUNT}: {EXAMPLES}."
            yield Remark(text, keys, "sample")


class _Samples:
    """Finds samples by their keys and their images' paths, with or without the extension."""

    def __init__(self, root: str, entries: Sequence[Entry]) -> None:
        self._split = split_in(names.name_of(root))
        self._paths = {_bare(entry.images[0].path) for entry in entries}
        self.spellings: dict[str, set[str]] = collections.defaultdict(set)
        self._whole: dict[str, set[str]] = collections.defaultdict(set)
        self._endings: dict[str, set[str]] = collections.defaultdict(set)
        for entry in entries:
            for name in (entry.key, entry.images[0].path):
                self.spellings[name].add(entry.key)
                self._whole[_bare(name)].add(entry.key)
            for name in (entry.key, storage.join(root, entry.images[0].path)):
                for ending in _endings(_bare(name)):
                    self._endings[ending].add(entry.key)

    def find(self, name: str) -> tuple[set[str], bool]:
        """Returns the keys that a name may mean, and whether it is a whole key or path.

        A path may also start from another folder than SRC, or be one on another machine.
        """
        bare = _bare(name)
        if keys := self.spellings.get(name) or self._whole.get(bare):
            return keys, True
        if keys := self._endings.get(bare):
            return keys, False
        path = next((one for one in _endings(bare) if one in self._paths), None)
        if path is None or not re.match(r"/|\w+:/", name):
            return set(), False
        # `/data/test/a.png` is not the `a.png` of a source called `train`.
        split = split_in(names.parent_name(bare.removesuffix(path)))
        return self._whole[path] if split in (None, self._split) else set(), True


def _bare(name: str) -> str:
    return fold(key_of_written(name))


def _endings(path: str) -> Iterator[str]:
    """Yields what is left of a path as one folder after the other is taken from its start."""
    while path := path.partition("/")[2]:
        yield path
