"""What a class table does in a source that has only whole-image labels, or none."""

import shlex
from collections.abc import Mapping

from maskrecords.errors import Rejection
from maskrecords.sources.entry import Entry
from maskrecords.sources.layout import Layout, Rank, SourceClass
from maskrecords.sources.masks.class_tables import ClassTable


def fit_table_to_labels(layout: Layout, found: Mapping[str, list[Entry | Rejection]]) -> None:
    """Names numbered labels by `--classes`. A found table that names no label counts as unused."""
    table, labels = layout.class_table, {label.name for label in layout.labels}
    entries = (part for parts in found.values() for part in parts if isinstance(part, Entry))
    if not table or not (labels or layout.rank == Rank.FALLBACK):
        return
    if any(entry.annotations for entry in entries) or labels & {row.name for row in table.rows}:
        return
    names = _names_of(labels, table)
    if not layout.source.options.classes:
        layout.class_table = None
        layout.used.discard(table.path)
        if names:
            layout.notes.append(
                f"The labels are numbers. To name them, give --classes {shlex.quote(table.path)}."
            )
    elif names:
        layout.labels = [SourceClass(name) for name in dict.fromkeys(names.values())]
        for parts in found.values():
            parts[:] = [
                part._replace(label=names[part.label])
                if isinstance(part, Entry) and part.label in names
                else part
                for part in parts
            ]
    elif labels:
        layout.notes.append(f"{table.path} does not list the labels, so it is not applied.")


def _names_of(labels: set[str], table: ClassTable) -> dict[str, str]:
    """Returns the name of each label, if they are numbers that the table fits in just one way."""
    if not labels or not all(map(str.isdecimal, labels)):
        return {}
    readings = [
        {label: numbered[int(label)] for label in sorted(labels)}
        for numbered in (table.numbered(0), table.numbered(1))
        if all(int(label) in numbered for label in labels)
    ]
    return readings[0] if readings and readings[0] == readings[-1] else {}
