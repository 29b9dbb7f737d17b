"""Sorts what a layout finds in a source into samples, rejections and unused files."""

import collections
import dataclasses
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from maskrecords.errors import DataError, Rejection, UsageError
from maskrecords.sources.accounting.ledger import Ledger, make_ledger
from maskrecords.sources.accounting.unused import Excuse, Unused, judge_unused
from maskrecords.sources.decisions import Decision
from maskrecords.sources.declared import Declared, Place, distinct
from maskrecords.sources.dicom_headers import group_by_series
from maskrecords.sources.entry import Entry
from maskrecords.sources.grouping import Grouping, Skipped, describe_empty_groups
from maskrecords.sources.label_tables import fit_table_to_labels
from maskrecords.sources.last_version import LastVersion
from maskrecords.sources.layout import Layout, SourceClass
from maskrecords.sources.loading import Loader
from maskrecords.sources.masks.class_tables import ClassRow
from maskrecords.sources.masks.folder_tables import apply_folder_tables
from maskrecords.sources.masks.inference import decide_meaning, describe_meaning
from maskrecords.sources.masks.mask_files import MaskFiles
from maskrecords.sources.masks.meaning import MaskMeaning, is_background_name
from maskrecords.sources.masks.probing import mask_files_of
from maskrecords.sources.metadata.joining import Describer
from maskrecords.sources.remarks import Remark
from maskrecords.sources.selection.by_globs import GlobChoice
from maskrecords.sources.splits import settle_overlaps
from maskrecords.sources.unlabelled import Gap, Gaps, Negatives, find_gaps, mark_negatives
from maskrecords.text import printable

_Found = dict[str, list[Entry | Rejection]]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Survey:
    """What a source holds, as far as that is known without reading its pixels.

    `found` is what the layout's scan yielded, by key. `grouping` merges that into `entries`,
    `rejections`, and the keys of the images that are `skipped` for having no labels, each sorted by
    key. `classes` and `labels` are those that the source declares, in its order, and `class_rows`
    is its class table. `Account` adds up the surveys of a large source's parts, and makes notes of
    `remarks`, `overlaps` and `unread_fields`.

    It has all samples, whatever the `globs` say of them, until a `Selector` takes out those that
    are `left_out`.
    """

    root: str
    layout: str
    keeps_splits: bool
    pairs_by_name: bool
    decisions: Sequence[Decision]
    found: Mapping[str, Sequence[Entry | Rejection]]
    grouping: Grouping
    loader: Loader
    entries: Sequence[Entry]
    rejections: Sequence[Rejection]
    skipped: Sequence[str]
    gaps: Mapping[str, Gap]
    ledger: Ledger
    unused: Sequence[Unused]
    class_rows: Sequence[ClassRow]
    classes: Declared
    has_other_classes: bool
    labels: Declared
    remarks: Sequence[str | Remark]
    overlaps: Sequence[Remark]
    unread_fields: Mapping[str, set[str]]
    globs: GlobChoice
    left_out: Collection[str] = ()

    def without(
        self, keys: Collection[str], paths: Collection[str], told: "Survey | None" = None
    ) -> "Survey":
        """Leaves out some samples, some files, and what the remarks of another survey say."""
        shown = set(map(printable, paths))
        remarks, overlaps = (told.remarks, told.overlaps) if told else ((), ())
        return dataclasses.replace(
            self,
            found={key: parts for key, parts in self.found.items() if key not in keys},
            entries=[entry for entry in self.entries if entry.key not in keys],
            rejections=[one for one in self.rejections if one.key not in keys],
            skipped=[key for key in self.skipped if key not in keys],
            gaps={key: gap for key, gap in self.gaps.items() if key not in keys},
            ledger=self.ledger.without(paths),
            unused=[one for one in self.unused if one.path not in shown],
            remarks=[n if isinstance(n, str) else n.without(remarks, keys) for n in self.remarks],
            overlaps=[remark.without(overlaps, keys) for remark in self.overlaps],
        )


def survey_layout(layout: Layout, is_excused: Excuse, negatives: Negatives | None = None) -> Survey:
    """Scans a source. Raises if it holds nothing to read, or can be read in two ways.

    A part cannot tell by itself which images are `negatives`, and so is told.
    """
    options = layout.source.options
    found = _scan(layout)
    _keep_former_keys(found, layout.source.last)
    apply_folder_tables(layout, found)
    fit_table_to_labels(layout, found)
    group_by_series(layout, found)
    overlaps, gaps = settle_overlaps(found), find_gaps(layout, found)
    negatives = negatives or Gaps.of(gaps.values()).negatives(layout.pairs_by_name)
    mark_negatives(layout, found, gaps, negatives)
    describer = Describer(layout)
    grouping = Grouping(options.unlabelled or layout.unlabelled, _group_pattern(layout))
    merged = [grouping.merge(key, found[key]) for key in sorted(found)]
    entries = describer.describe(found, [one for one in merged if isinstance(one, Entry)])
    if options.group_by:
        layout.notes.append(describe_empty_groups(grouping, found, entries))
    rejections = [one for one in merged if isinstance(one, Rejection)]
    skipped = [one.key for one in merged if isinstance(one, Skipped)]
    globs = GlobChoice.of(layout.source, found)
    meaning, classes, labels = _settle_classes(layout, globs.deciding(entries))
    ledger = make_ledger(layout, found, (e.key for e in entries), (r.key for r in rejections))
    unused = judge_unused(
        layout, ledger.unused, found, entries, skipped, lambda f: globs.excludes(f) or is_excused(f)
    )
    crowds = layout.decisions.made.get("crowds")
    keeps_crowds = (crowds.value if crowds else options.crowds) != "instances"
    return Survey(
        root=layout.source.root,
        layout=layout.name,
        keeps_splits=layout.source.keeps_splits,
        pairs_by_name=layout.pairs_by_name,
        decisions=list(layout.decisions.made.values()),
        found=found,
        grouping=grouping,
        loader=Loader(layout.source.reader, meaning, keeps_crowds, options.lines == "fill"),
        entries=entries,
        rejections=rejections,
        skipped=skipped,
        gaps=gaps,
        ledger=ledger,
        unused=unused,
        class_rows=layout.class_table.rows if layout.class_table else (),
        classes=classes,
        has_other_classes=not meaning.names
        and (layout.has_other_classes or meaning.values == "classes"),
        labels=labels,
        remarks=layout.notes,
        overlaps=overlaps,
        unread_fields=layout.unread_fields,
        globs=globs,
    )


def _scan(layout: Layout) -> _Found:
    found = collections.defaultdict(list)
    for scanned in layout.scan():
        for part in _with_valid_names(scanned):
            found[part.key].append(part)
    if not found:
        raise DataError(
            f"{layout.source.root}: found no samples. The layout {layout.name} looks for "
            f"{layout.looks_for}."
        )
    return dict(found)


def _with_valid_names(part: Entry | Rejection) -> Sequence[Entry | Rejection]:
    """Rejects a sample whose names could not be stored as text."""
    if isinstance(part, Rejection):
        return [Rejection(*map(printable, part))]
    masks = [a for a in part.annotations if isinstance(a, MaskFiles)]
    paths = [file.path for file in (*part.images, *(f for a in masks for f in a.files))]
    for text in (*paths, part.origin, part.key):
        if not text.isascii() and printable(text) != text:
            reason = "expected a name in UTF-8, found bytes of another encoding. Rename it."
            key = printable(part.key)
            return [part._replace(key=key), Rejection(key, printable(text), reason)]
    return [part]


def _keep_former_keys(found: _Found, last: LastVersion) -> None:
    """Gives an image the key that it had, even if other files would now give it another."""
    former = {last.image_of(key): key for key in last.keys if key not in found}
    if not former:
        return
    renamed = {
        former.pop(image.path): key
        for key, parts in found.items()
        for part in parts
        if isinstance(part, Entry) and len(part.images) == 1
        if (image := part.images[0]).path in former
    }
    for old, new in renamed.items():
        found[old] = [part._replace(key=old) for part in found.pop(new)]


def _settle_classes(
    layout: Layout, entries: Sequence[Entry]
) -> tuple[MaskMeaning, Declared, Declared]:
    """Returns the meaning of mask values, the object classes and the whole-image labels."""
    table = layout.class_table or layout.convention.table
    rows = [SourceClass(row.name, row.value) for row in table.rows] if table else []
    if table:
        layout.unread_fields[table.path] |= table.unread
    label_rows = []
    if layout.labels and not any(entry.annotations for entry in entries):
        used = {label.name for label in layout.labels}
        label_rows = rows if used & {row.name for row in rows} else []
        rows = []
    known = distinct([*rows, *layout.classes])
    is_open = layout.has_other_classes and not table
    meaning, unnamed = decide_meaning(layout, table, None if is_open else dict(known), entries)
    if meaning.values == "classes" and not layout.folder_tables:
        # The values say the classes, so the names of the mask files say none.
        of_files = {masks.label for entry in entries for masks in mask_files_of(entry)}
        known = distinct([*rows, *(one for one in layout.classes if one.name not in of_files)])
    if meaning.basis or meaning.foreground:
        splits_objects = bool(layout.source.options.split_objects)
        layout.notes.append(describe_meaning(meaning, table, splits_objects))
    elif table and meaning.names and not layout.convention.table:
        layout.notes.append(f"The classes are named by {table.path}.")
    if not meaning.basis and (dropped := [n for n, _ in known if is_background_name(n)]):
        layout.notes.append(
            f"The name {dropped[0]!r} means the background, so annotations with it are "
            "left out. If it is a class, rename it."
        )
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
    classes = [row for row in distinct(known) if meaning.is_class(row.name)]
    places = {name: (2, int(name)) for name in unnamed} | _places(
        rows, layout.classes, layout.class_order
    )
    labels = distinct([*label_rows, *layout.labels])
    label_places = _places(label_rows, layout.labels, str)
    return meaning, Declared(classes, places), Declared(labels, label_places)


def _places(
    rows: Sequence[SourceClass], others: Sequence[SourceClass], order: Callable[[str], Any]
) -> dict[str, Place]:
    """The rows of a class table come before the classes that the layout came upon."""
    of_rows = {name: (0, number) for number, (name, _) in enumerate(distinct(rows))}
    return {name: (1, order(name)) for name, _ in others} | of_rows


def _group_pattern(layout: Layout) -> str | None:
    pattern = None if layout.has_groups else layout.source.options.group_by
    try:
        re.compile(pattern or "")
    except re.error as error:
        raise UsageError(
            f"--group-by: expected a regular expression or a column, found {pattern!r} ({error})."
        ) from None
    return pattern
