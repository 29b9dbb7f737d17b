"""A manifest's tables and tallies."""

import collections
from collections.abc import Iterable, Iterator, Sequence

from maskrecords.records.manifest import ClassEntry, Manifest
from maskrecords.sources.layout import SourceClass
from maskrecords.text import listed

_SPLIT_ORDER = {"train": 0, "eval": 1}


def in_split_order(names: Iterable[str]) -> list[str]:
    return sorted(set(names), key=lambda name: (_SPLIT_ORDER.get(name, 2), name))


def extend_table(
    table: Sequence[ClassEntry], declared: Sequence[SourceClass], seen: Iterable[str], first_id: int
) -> tuple[ClassEntry, ...]:
    """Appends new names to a table: first the declared ones in order, then the rest sorted."""
    source_ids = {entry.name: entry.source_id for entry in table}
    source_ids.update((name, source_id) for name, source_id in declared)
    source_ids.update((name, None) for name in sorted(set(seen) - source_ids.keys()))
    return tuple(
        ClassEntry(id=number, name=name, source_id=source_id)
        for number, (name, source_id) in enumerate(source_ids.items(), first_id)
    )


def describe_new_ids(
    previous: Manifest, classes: Sequence[ClassEntry], labels: Sequence[ClassEntry]
) -> Iterator[str]:
    pairs = (
        *zip(previous.classes, classes, strict=False),
        *zip(previous.labels, labels, strict=False),
    )
    if changes := [f"{b.id} is {b.name!r}, not {a.name!r}" for a, b in pairs if a.name != b.name]:
        yield (
            f"The classes were chosen anew after version {previous.version}, so some ids differ "
            f"from that version's: {listed(changes, 3)}."
        )


def in_value_order(
    table: Sequence[ClassEntry], declared: Sequence[SourceClass], seen: Iterable[str]
) -> list[SourceClass]:
    """Declares the classes that are named by a mask value, of which a scan sees only some."""
    stored = {entry.name for entry in table}
    names = {name for name, _ in declared} | (set(seen) - stored)
    values = {name: int(name) for name in names if name.removeprefix("-").isdecimal()}
    others = [one for one in declared if one.name not in values]
    return [*others, *(SourceClass(name, values[name]) for name in sorted(values, key=int))]


def label_tallies(unlabelled: int, skipped: int) -> collections.Counter[str]:
    counts = {
        "samples with no mask or label": unlabelled,
        "images skipped for having no labels": skipped,
    }
    return +collections.Counter(counts)
