"""Finds a source's class table."""

import re

from maskrecords.errors import SampleError, UsageError
from maskrecords.sources import names
from maskrecords.sources.masks.class_tables import (
    FORMS,
    ClassRow,
    ClassTable,
    UnclearLineError,
    read_class_table,
)
from maskrecords.sources.masks.meaning import IGNORE
from maskrecords.sources.source import Source
from maskrecords.storage.local import File
from maskrecords.text import listed

_FILE_NAME = re.compile(
    r"(?:_?classes|(?:class|label)_?(?:names|dict(?:_seg)?|map|colou?rs|list|info)|labels?_class_dict"
    r"|labels|codes|categories|id2label|colou?r_?map|objectinfo150)\.(?:txt|csv|tsv|json|ya?ml)"
    r"|.*\.names|_darknet\.labels"
)
_VOC_NAMES = (
    "background aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse "
    "motorbike person pottedplant sheep sofa train tvmonitor"
)


def voc_colour(value: int) -> int:
    """VOC deals a value's bits out to red, green and blue, from their highest bit down."""
    return sum((value >> bit & 1) << (23 - 8 * (bit % 3) - bit // 3) for bit in range(8))


VOC = ClassTable(
    "Pascal VOC",
    [ClassRow(name, value, voc_colour(value)) for value, name in enumerate(_VOC_NAMES.split())],
)


def find_class_table(source: Source, used: set[str], is_needed: bool = True) -> ClassTable | None:
    """Returns the table that `--classes` names, or else the one that the source holds.

    The files that hold it are added to `used`. Tables that disagree stop the build if a table
    `is_needed`, and are otherwise left unread.
    """
    if given := source.options.classes:
        file = source.find_table("classes")
        if file is None and given.lower() == "voc":
            return VOC
        if file is None:
            raise source.lacks("classes", "a file")
        if table := read_class_table(file.path, source.reader.read(file)):
            used.add(file.path)
            return table
        raise UsageError(f"{file.path}: expected {FORMS}, found no class.")
    tables = _found_tables(source)
    if _disagree(tables):
        if not is_needed:
            return None
        raise UsageError(
            f"{source.root}: expected one class table, found different ones: "
            f"{listed(table.path for table in tables)}. If one holds for all labels, choose it "
            "with --classes. If each holds for a folder, keep just one in the folder of each "
            "set of labels, and none above it."
        )
    used.update(table.path for table in tables)
    return max(tables, key=lambda t: sum(part is not None for part in t.rows[0]), default=None)


def find_folder_tables(source: Source) -> dict[str, ClassTable]:
    """Returns the table of each folder, if they disagree and no folder lies in another's."""
    if source.options.classes or source.options.mask_values not in (None, "classes"):
        return {}
    folders = [names.folder_of(file.path) for file in found_table_files(source)]
    if len(distinct := set(folders)) < 2 or len(distinct) < len(folders):
        return {}
    if any(not distinct.isdisjoint(names.folders_above(folder)) for folder in folders):
        return {}
    tables = _found_tables(source)
    return {names.folder_of(table.path): table for table in tables} if _disagree(tables) else {}


def _found_tables(source: Source) -> list[ClassTable]:
    return [table for file in found_table_files(source) if (table := _read_found(source, file))]


def _disagree(tables: list[ClassTable]) -> bool:
    return len({tuple(row.name for row in t.rows if row.name != IGNORE) for t in tables}) > 1


def found_table_files(source: Source) -> list[File]:
    """Returns the files that are named like class tables, the topmost first."""
    # The folder of an annotation file whose images lie elsewhere may hold anything.
    if source.frame is not None or (source.named and source.options.images):
        return []
    found = (f for f in source.listing.others if is_table_name(f.path) and f != source.side_table)
    return sorted(found, key=lambda file: file.path.count("/"))


def is_table_name(path: str) -> bool:
    """Notepad adds `.txt` to a name that has its extension already."""
    name = names.name_of(path).lower()
    return any(map(_FILE_NAME.fullmatch, (name, name.removesuffix(".txt"))))


def _read_found(source: Source, file: File) -> ClassTable | None:
    """A file called `labels` may well hold something else, so its faults are not reported."""
    try:
        table = read_class_table(file.path, source.reader.read(file))
    except UnclearLineError:
        raise
    except SampleError:
        if names.stem_of(file.path).lower() == "labels":
            return None
        raise
    lists_images = table and re.search(r"\.(png|jpe?g|tiff?)\b", table.rows[-1].name, re.I)
    return None if lists_images else table
