"""Sorts what a layout finds in a source into samples and rejections."""

import collections
import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import Any

from maskrecords.errors import DataError, Rejection, UsageError
from maskrecords.sources.entry import Entry
from maskrecords.sources.grouping import Grouping, Skipped
from maskrecords.sources.layout import Layout, SourceClass
from maskrecords.sources.loading import Loader
from maskrecords.sources.masks.inference import decide_meaning, describe_meaning
from maskrecords.sources.masks.mask_files import MaskFiles
from maskrecords.sources.masks.meaning import MaskMeaning
from maskrecords.sources.splits import describe_splits, settle_overlaps
from maskrecords.text import counted, listed


@dataclasses.dataclass(frozen=True)
class Survey:
    """What a source holds, as far as that is known without reading its pixels.

    `found` is what the layout's scan yielded, by key. `grouping` merges that into `entries`,
    `rejections`, and the keys of the images that are `skipped` for having no labels, each sorted by
    key. `classes` and `labels` are those that the source declares, in its order.
    """

    layout: str
    found: Mapping[str, Sequence[Entry | Rejection]]
    grouping: Grouping
    loader: Loader
    entries: Sequence[Entry]
    rejections: Sequence[Rejection]
    skipped: Sequence[str]
    classes: Sequence[SourceClass]
    labels: Sequence[SourceClass]
    notes: Sequence[str]


def survey_layout(layout: Layout, pinned: Mapping[str, Any] | None, keeps_splits: bool) -> Survey:
    """Scans a source. Raises if it holds nothing to read.

    `pinned` is the `mask_meaning` of the last version's manifest. `keeps_splits` says that the
    source's own splits will be used, so that their faults deserve a note.
    """
    options = layout.source.options
    found = _scan(layout)
    notes = settle_overlaps(found)
    grouping = Grouping(options.unlabelled or layout.unlabelled, _group_pattern(layout))
    merged = [grouping.merge(key, found[key]) for key in sorted(found)]
    entries = [one for one in merged if isinstance(one, Entry)]
    rejections = [one for one in merged if isinstance(one, Rejection)]
    skipped = [one.key for one in merged if isinstance(one, Skipped)]

    meaning, classes, labels = _settle_classes(layout, entries, pinned)
    notes = [*layout.notes, *notes, *_describe_groups(grouping, entries)]
    if keeps_splits:
        notes += describe_splits(entries)
    if skipped:
        notes.append(
            f"Skipped {counted(len(skipped), 'image')} with no mask or label: "
            f"{listed(skipped, 3)}. --unlabelled empty keeps them, as having no object."
        )
    loader, notes = Loader(layout.source.reader, meaning), list(map(_printable, notes))
    return Survey(
        layout.name, found, grouping, loader, entries, rejections, skipped, classes, labels, notes
    )


def _scan(layout: Layout) -> dict[str, list[Entry | Rejection]]:
    found = collections.defaultdict(list)
    for part in map(_with_valid_names, layout.scan()):
        found[part.key].append(part)
    if not found:
        raise DataError(
            f"{layout.source.root}: found no samples. The layout {layout.name} looks for "
            f"{layout.looks_for}."
        )
    return dict(found)


def _printable(text: str) -> str:
    """Spells out the bytes of a file name that are not UTF-8."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _with_valid_names(part: Entry | Rejection) -> Entry | Rejection:
    """Rejects a sample whose names could not be stored as text."""
    if isinstance(part, Rejection):
        return Rejection(*map(_printable, part))
    masks = [a for a in part.annotations if isinstance(a, MaskFiles)]
    paths = [file.path for file in (*part.images, *(f for a in masks for f in a.files))]
    for text in (*paths, part.origin, part.key):
        if not text.isascii() and _printable(text) != text:
            reason = "expected a name in UTF-8, found bytes of another encoding. Rename it."
            return Rejection(_printable(part.key), _printable(text), reason)
    return part


def _settle_classes(
    layout: Layout, entries: Sequence[Entry], pinned: Mapping[str, Any] | None
) -> tuple[MaskMeaning, list[SourceClass], list[SourceClass]]:
    """Returns the meaning of mask values, the object classes and the whole-image labels."""
    table = layout.class_table or layout.convention.table
    rows = [SourceClass(row.name, row.value) for row in table.rows] if table else []
    labels = list(layout.labels)
    if labels and not any(entry.annotations for entry in entries):
        used = {label.name for label in labels}
        labels = [*rows, *labels] if used & {row.name for row in rows} else labels
        rows = []
    known = _distinct([*rows, *layout.classes])
    is_open = layout.has_other_classes and not table
    meaning, unnamed = decide_meaning(
        layout.source, layout.convention, table, None if is_open else dict(known), entries, pinned
    )
    if meaning.basis or meaning.foreground:
        layout.notes.append(describe_meaning(meaning, table))
    if meaning.names and not meaning.by_colour:
        chosen = (*meaning.background.values, *meaning.ignore.values)
        values = {name: value for value, name in reversed(meaning.names.items())}
        kept = {name for value, name in meaning.names.items() if value not in chosen}
        known = [
            SourceClass(name, values.get(name, source_id))
            for name, source_id in known
            if name in kept or name not in values
        ]
    known += [SourceClass(name, int(name)) for name in unnamed]
    classes = [row for row in _distinct(known) if meaning.is_class(row.name)]
    return meaning, classes, _distinct(labels)


def _distinct(classes: Sequence[SourceClass]) -> list[SourceClass]:
    """Keeps each name's first place and its first id."""
    ids: dict[str, int | None] = {}
    for name, source_id in classes:
        if ids.get(name) is None and _printable(name) == name:
            ids[name] = source_id
    return [SourceClass(*pair) for pair in ids.items()]


def _group_pattern(layout: Layout) -> str | None:
    pattern = None if layout.has_groups else layout.source.options.group_by
    try:
        re.compile(pattern or "")
    except re.error as error:
        raise UsageError(
            f"--group-by: expected a regular expression or a column, found {pattern!r} ({error})."
        ) from None
    return pattern


def _describe_groups(grouping: Grouping, entries: Sequence[Entry]) -> list[str]:
    notes = []
    if pattern := grouping.group_pattern:
        alone = [entry.key for entry in entries if not re.search(pattern, entry.key)]
        if alone and len(alone) == len(entries):
            raise UsageError(
                "--group-by: expected a table's column, or a regular expression that matches keys "
                f"such as {listed(map(repr, alone[:3]))}, found {pattern!r}, which matches none."
            )
        if alone:
            notes.append(
                f"--group-by does not match {counted(len(alone), 'key')}, each of which is a "
                f"group of its own: {listed(alone, 3)}."
            )
    pairs = {(entry.group, entry.split) for entry in entries if entry.group and entry.split}
    counts = collections.Counter(group for group, _ in pairs)
    if spread := sorted(group for group, count in counts.items() if count > 1):
        notes.append(
            f"The source's own splits divide {counted(len(spread), 'group')}: "
            f"{listed(spread, 3)}. Give --splits to keep each group in one split."
        )
    return notes
