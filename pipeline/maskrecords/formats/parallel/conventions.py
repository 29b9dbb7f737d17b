"""The mask values of Pascal VOC and Oxford Pets, which are recognized by their folders' names."""

import re
from collections.abc import Collection, Sequence

from maskrecords.sources import names
from maskrecords.sources.layout import Convention
from maskrecords.sources.masks.class_tables import ClassRow, ClassTable
from maskrecords.sources.masks.meaning import colours_of
from maskrecords.sources.masks.probing import Probe, probe_files
from maskrecords.sources.masks.table_files import VOC, voc_colour
from maskrecords.sources.source import Source, choose_files
from maskrecords.storage.local import File

_VOC_VOID = 255
_CLASS_MAPS = {("segmentation", "class")}
_OBJECT_MAPS = {("segmentation", "object")}
_TRIMAPS = {("trimaps",)}
_COMPANION = re.compile(r"(Annotations|xmls)/[^/]*\.xml$|images/[^/]*\.mat$|annotations/list\.txt$")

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
    void = (_VOC_VOID,), (voc_colour(_VOC_VOID),)
    if said == _CLASS_MAPS:
        return Convention("classes", VOC if _is_voc(source, probes) else None, *void)
    return Convention("instances", None, *void)


def _is_voc(source: Source, probes: Sequence[Probe]) -> bool:
    """Other data sets borrow VOC's folders and palette, but not its file names or outlines."""
    if all(re.fullmatch(r"20(0[7-9]|1[0-2])_\d{6}", names.stem_of(p.mask.path)) for p in probes):
        return True
    void = voc_colour(_VOC_VOID)
    return all(
        re.search(r"VOC20\d\d", f"{source.root}/{mask.path}")
        and void in colours_of(mask, mask.values)
        for mask, *_ in probes
    )


def companions(source: Source, trees: Collection[str]) -> list[File]:
    """Returns the boxes and lists that VOC and Oxford Pets carry beside their masks."""
    if {names.words(tree)[:2] for tree in trees} not in (_CLASS_MAPS, _OBJECT_MAPS, _TRIMAPS):
        return []
    return [file for file in source.listing.others if _COMPANION.search(file.path)]


def breed_of(key: str) -> str | None:
    """Oxford Pets names each photo for its breed."""
    match = re.fullmatch(r"(.+)_\d+", names.name_of(key))
    return match[1] if match else None
