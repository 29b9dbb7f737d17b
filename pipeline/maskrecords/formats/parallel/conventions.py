"""The mask values of Pascal VOC and Oxford Pets, which are recognized by their folders' names."""

import re
from collections.abc import Collection, Sequence

from maskrecords.sources import names
from maskrecords.sources.layout import Convention
from maskrecords.sources.masks.class_tables import ClassRow, ClassTable
from maskrecords.sources.masks.probing import probe_files
from maskrecords.sources.source import Source, choose_files
from maskrecords.storage.local import File

_VOC_NAMES = (
    "background aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse "
    "motorbike person pottedplant sheep sofa train tvmonitor"
)
_VOC_VOID = 255
_CLASS_MAPS = {("segmentation", "class")}
_OBJECT_MAPS = {("segmentation", "object")}
_TRIMAPS = {("trimaps",)}


def _voc_colour(value: int) -> int:
    """VOC deals a value's bits out to red, green and blue, from their highest bit down."""
    return sum((value >> bit & 1) << (23 - 8 * (bit % 3) - bit // 3) for bit in range(8))


VOC = ClassTable(
    "Pascal VOC",
    [ClassRow(name, value, _voc_colour(value)) for value, name in enumerate(_VOC_NAMES.split())],
)
PETS = ClassTable(
    "Oxford Pets", [ClassRow("pet", 1), ClassRow("background", 2), ClassRow("border", 3)]
)


def of_trees(source: Source, trees: Collection[str], masks: Sequence[File]) -> Convention:
    """Returns what the names of a source's mask trees say about their values."""
    said = {names.words(tree)[:2] for tree in trees}
    if said not in (_CLASS_MAPS, _OBJECT_MAPS, _TRIMAPS):
        return Convention()
    # Binary masks and trimaps for matting are kept under the same names.
    probes = probe_files(source, choose_files(masks, 8))
    found = {value for probe in probes for value in probe.mask.values.tolist()}
    if said == _TRIMAPS:
        border = () if source.options.background or source.options.classes else (3,)
        is_pets = found and found <= {1, 2, 3}
        return Convention("classes", PETS, ignore=border) if is_pets else Convention()
    if found - {0} == {_VOC_VOID} and all(probe.mask.palette is None for probe in probes):
        return Convention()
    void = (_VOC_VOID,), (_voc_colour(_VOC_VOID),)
    if said == _CLASS_MAPS:
        return Convention("classes", VOC, *void)
    return Convention("instances", None, *void)


def breed_of(key: str) -> str | None:
    """Oxford Pets names each photo for its breed."""
    match = re.fullmatch(r"(.+)_\d+", names.name_of(key))
    return match[1] if match else None
