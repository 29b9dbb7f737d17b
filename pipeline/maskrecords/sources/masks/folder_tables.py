"""Class lists that each hold for one folder, as LabelImg and LabelMe's export write them."""

import dataclasses
from collections.abc import Mapping

from maskrecords.errors import Rejection
from maskrecords.sources import names
from maskrecords.sources.accounting.ledger import paths_of
from maskrecords.sources.decisions import Evidence
from maskrecords.sources.entry import Annotation, Entry, Frame, Labels
from maskrecords.sources.hashing import stored_as
from maskrecords.sources.layout import Layout, SourceClass
from maskrecords.sources.masks.class_tables import ClassTable
from maskrecords.sources.masks.meaning import IGNORE, is_background_name


@stored_as("Renamed", "annotation classes by_colour")
@dataclasses.dataclass(frozen=True)
class _Renamed:
    """An annotation whose numbers, or colours, stand for the classes of its own folder."""

    annotation: Annotation
    classes: tuple[tuple[int, str], ...]
    by_colour: bool

    @property
    def has_slices(self) -> bool:
        return getattr(self.annotation, "has_slices", False)

    def draw(self, frame: Frame, labels: Labels) -> None:
        update = {"values": "classes", "names": dict(self.classes), "by_colour": self.by_colour}
        meaning = frame.meaning.model_copy(update=update).with_zero_as_background()
        self.annotation.draw(dataclasses.replace(frame, meaning=meaning), labels)


def apply_folder_tables(layout: Layout, found: Mapping[str, list[Entry | Rejection]]) -> None:
    """Has each label file read by the class list in its folder, or in the nearest above it."""
    if not (tables := layout.folder_tables):
        return
    readings = {folder: _reading(layout, table) for folder, table in tables.items()}
    known = {row.name for table in tables.values() for row in table.rows}
    layout.classes = [SourceClass(name) for name in sorted(known)]
    layout.notes.append("Each folder's classes are named by its own list.")
    for key, parts in found.items():
        for place, entry in enumerate(parts[:]):
            if isinstance(entry, Rejection) or not entry.annotations:
                continue
            renamed = []
            for annotation in entry.annotations:
                path = min(paths_of([Entry(key, annotations=(annotation,))]))
                above = (folder for folder in names.folders_above(path) if folder in readings)
                if (folder := next(above, None)) is None:
                    reason = "expected a class list in its folder, like the others, found none."
                    parts.append(
                        Rejection(key, path, f"{reason} Add the one that it was made with.")
                    )
                else:
                    renamed.append(_Renamed(annotation, *readings[folder]))
            if len(renamed) == len(entry.annotations):
                parts[place] = entry._replace(annotations=tuple(renamed))


def _reading(layout: Layout, table: ClassTable) -> tuple[tuple[tuple[int, str], ...], bool]:
    first, start = table.rows[0], 0
    layout.unread_fields[names.name_of(table.path)] |= table.unread
    is_plain = layout.convention.is_numbered or first.value is not None
    if not is_plain and first.colour is not None:
        return tuple((row.colour, row.name) for row in table.rows if row.colour is not None), True
    if not (is_plain or is_background_name(first.name) or first.name == IGNORE):
        readings = {0: "the first name is the value 0", 1: "it is 1, and 0 is the background"}
        evidence = Evidence(f"{table.path} has no values, and no background", readings)
        start = layout.decisions.decide("first_value", lambda: evidence)
    return tuple(table.numbered(start).items()), False
