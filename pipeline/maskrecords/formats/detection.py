"""Chooses the layout of a source."""

import gc
from collections.abc import Mapping
from typing import Any

from maskrecords.errors import DataError, UsageError
from maskrecords.formats.cityscapes import Cityscapes
from maskrecords.formats.class_folders import ClassFolders, Images
from maskrecords.formats.coco.layout import Coco
from maskrecords.formats.labelme.layout import LabelMe
from maskrecords.formats.parallel.layout import ParallelFolders
from maskrecords.formats.rle_csv import RunLengthTable
from maskrecords.formats.sample_folders.layout import SampleFolders
from maskrecords.formats.table import PathTable
from maskrecords.formats.voc_boxes import VocBoxes
from maskrecords.formats.yolo import Yolo
from maskrecords.options import load_callable
from maskrecords.sources import names
from maskrecords.sources.layout import Layout
from maskrecords.sources.missed_labels import check_no_labels_are_missed
from maskrecords.sources.options import SourceOptions
from maskrecords.sources.source import Source, open_source
from maskrecords.sources.survey import Survey, survey_layout
from maskrecords.text import listed

LAYOUTS: dict[str, type[Layout]] = {
    layout.name: layout
    for layout in (
        *(SampleFolders, ParallelFolders, Cityscapes, Coco, Yolo, LabelMe, VocBoxes),
        *(RunLengthTable, PathTable, ClassFolders, Images),
    )
}
_BY_EXTENSION: dict[str, tuple[type[Layout], ...]] = {
    "json": (Coco, LabelMe),
    "yaml": (Yolo,),
    "yml": (Yolo,),
    "xml": (VocBoxes,),
    **dict.fromkeys(("csv", "tsv", "txt"), (RunLengthTable, PathTable)),
}


def survey_source(
    src: Any,
    options: SourceOptions,
    pinned: Mapping[str, Any] | None = None,
    keeps_splits: bool = True,
) -> Survey:
    """Runs `survey_layout` on a folder, an annotation file or a DataFrame."""
    # A survey makes millions of lasting objects, which the collector would scan over and over.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return survey_layout(choose_layout(open_source(src, options)), pinned, keeps_splits)
    finally:
        if was_collecting:
            gc.enable()


def choose_layout(source: Source) -> Layout:
    """Returns the layout that `--layout` names, or the only one that fits."""
    if source.options.layout is not None:
        return _named_layout(source.options.layout)(source)
    if source.named or source.frame is not None:
        return _layout_of_file(source)
    fits = _labelled_layouts(source)
    if len(fits) > 1:
        found = " and ".join(f"{layout.name} ({evidence})" for layout, evidence in fits)
        choices = " or ".join(f"--layout {layout.name}" for layout, _ in fits)
        raise UsageError(f"{source.root}: expected one layout, found {found}. Give {choices}.")
    if fits:
        return fits[0][0]
    for layout, _ in _first_fit(source, VocBoxes):
        return layout
    for layout, _ in _first_fit(source, ClassFolders, Images):
        check_no_labels_are_missed(layout)
        return layout
    others = [file.path for file in source.listing.others]
    raise DataError(
        f"{source.root}: found no samples, and no image. "
        + (f"It holds {listed(others, 3)}. " if others else "It is empty. ")
        + "Looked for:\n"
        + "\n".join(f"  {name}: {layout.looks_for}" for name, layout in LAYOUTS.items())
    )


def _named_layout(given: Any) -> type[Layout]:
    if isinstance(given, str) and ":" not in given:
        if (name := given.lower().replace("_", "-")) in LAYOUTS:
            return LAYOUTS[name]
    elif isinstance(given, str | type):
        found = load_callable(given, "layout")
        if isinstance(found, type) and issubclass(found, Layout):
            return found
    raise UsageError(
        f"--layout: expected {', '.join(LAYOUTS)}, or a subclass of maskrecords.layouts.Layout as "
        f"module:Class, found {given!r}."
    )


def _first_fit(source: Source, *kinds: type[Layout]) -> list[tuple[Layout, str]]:
    for kind in kinds:
        layout = kind(source)
        if evidence := layout.evidence():
            return [(layout, evidence)]
    return []


def _labelled_layouts(source: Source) -> list[tuple[Layout, str]]:
    """Of layouts that see the same files, only the most particular one is taken."""
    options = source.options
    if options.path_column or options.label_column or options.mask_column:
        tables = _first_fit(source, RunLengthTable, PathTable)
        return tables or [(PathTable(source), "")]
    documents = _first_fit(source, Coco, LabelMe)
    if any(isinstance(layout, Coco) and layout.is_panoptic for layout, _ in documents):
        return documents
    if options.masks:
        return _first_fit(source, Cityscapes) or [(ParallelFolders(source), "")]
    documents += _first_fit(source, Yolo) + _first_fit(source, RunLengthTable, PathTable)
    masks = _first_fit(source, *[SampleFolders] * (not options.images), Cityscapes, ParallelFolders)
    if documents and masks and isinstance(masks[0][0], SampleFolders):
        # One image in an `images` folder is no rival to the file that labels it.
        masks = masks if any(entry.annotations for entry in masks[0][0].scan()) else []
    return masks + documents


def _layout_of_file(source: Source) -> Layout:
    path = source.named.path if source.named else ".csv"
    kinds = _BY_EXTENSION.get(names.extension_of(path), ())
    for layout, _ in _first_fit(source, *kinds):
        return layout
    if PathTable in kinds:
        raise PathTable(source).no_table()
    expected = " or ".join(kind.looks_for for kind in kinds)
    fix = "Unpack an archive, save a spreadsheet as CSV, or give the folder that holds an image."
    raise UsageError(
        f"{source.root}/{path}: expected {expected or 'a folder, or a JSON, YAML or CSV file'}, "
        f"found another kind of file. {'Export it as COCO JSON.' if kinds else fix}"
    )
