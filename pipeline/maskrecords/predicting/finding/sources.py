"""Tells the images of a source from its masks, by the layout that `build` would find."""

import contextlib
from collections.abc import Iterable
from typing import Any, NamedTuple

from maskrecords import storage
from maskrecords.errors import MaskRecordsError
from maskrecords.formats.detection import choose_layout
from maskrecords.formats.registry import is_built_in, registered_layouts
from maskrecords.predicting.options import PredictOptions
from maskrecords.records.manifest import ClassEntry, Manifest, read_manifest
from maskrecords.serving.description import Description
from maskrecords.sources import names
from maskrecords.sources.accounting.ledger import paths_of
from maskrecords.sources.entry import EmbeddedImage, Entry, JoinedImage
from maskrecords.sources.last_version import LastVersion
from maskrecords.sources.layout import Layout, Rank
from maskrecords.sources.lister import Lister
from maskrecords.sources.masks.mask_files import MaskFiles
from maskrecords.sources.masks.probing import probe_files
from maskrecords.sources.matching.previews import is_preview_name
from maskrecords.sources.options import SourceOptions
from maskrecords.sources.source import Source, choose_files, open_source
from maskrecords.storage.local import File
from maskrecords.text import counted

_FINDING_OPTIONS = (
    *("layout", "images", "masks", "pair_by", "channel_files"),
    *("path_column", "label_column", "mask_column"),
)
# A build may stop to ask these. They say what labels mean, so any answer finds the same images.
_ANY_READING = {
    "crowds": "keep",
    "rle_order": "columns",
    "yolo_shapes": "polygons",
    "box_format": "xyxy",
    "annotator": "latest",
    "class_field": "none",
    "folder_names": "keys",
}
_PROBED_MASKS = 4
_MOST_MASK_COLOURS = 1000


class Found(NamedTuple):
    """An image, with its path from `root`.

    `stem` is its path without the extension, where the source has no masks or shapes.
    """

    root: str
    image: File | EmbeddedImage | JoinedImage
    key: str
    stem: str | None = None
    id: int | None = None

    @property
    def path(self) -> str:
        return storage.join(self.root, self.image.path)


class _WithoutOutput(Lister):
    """Hides earlier predictions, which would pass for masks or for images."""

    def __init__(self, out: str) -> None:
        self._out = out

    def files(self, folder: str) -> list[File]:
        files = super().files(folder)
        if not self._out.startswith(f"{folder}/"):
            return files
        inside = f"{names.relative_to(folder, self._out)}/"
        return [file for file in files if not file.path.startswith(inside)]


def trained_on(model: Description) -> Manifest | None:
    """Returns the manifest of a model's data set, if that can still be read where it was."""
    with contextlib.suppress(MaskRecordsError, OSError):
        return read_manifest(model.dataset)
    return None


def find_in_source(
    src: str, out: str, model: Description, options: PredictOptions, notes: list[str]
) -> tuple[list[Found], list[ClassEntry]]:
    """Returns the images of a folder or an annotation file, and its categories if it is COCO."""
    source = _open(src, out, model, options)
    if not source.named and not any(source.listing[:2]):
        return [], []
    try:
        layout = choose_layout(source)
        entries = [part for part in layout.scan() if isinstance(part, Entry)]
    except MaskRecordsError as error:
        if source.named or options.layout:
            raise
        if source.listing.pictures:
            notes.append(
                f"Every picture in {src} is taken as an image. If some are masks, name only the "
                f"images, or build it and predict on the data set. A build says: {error}"
            )
        return _every_picture(source, []), []

    declared = enumerate(layout.classes if layout.name == "coco" else (), 1)
    categories = [ClassEntry(id=n, name=name, source_id=own) for n, (name, own) in declared]
    if not source.named and not _has_masks_or_shapes(layout.source, entries):
        if layout.rank >= Rank.LABELS and (strays := _other_pictures(layout.source, entries)):
            notes.append(
                f"Every picture in {src} is taken as an image, since none has a mask. If some are "
                f"masks, as {strays[0]} may be, name only the images."
            )
        return _every_picture(layout.source, entries), categories
    found = _images_of(layout, entries)
    found += [] if source.named else _neighbours(layout.source, entries, found)
    if left := _other_pictures(layout.source, (Entry(one.key, (one.image,)) for one in found)):
        notes.append(
            f"{src} has the layout {layout.name}, so its masks and other pictures that are no "
            f"sample's image are left out: {counted(len(left), 'file')}, such as "
            f"{left[0]}. To predict on every picture of a folder, give --layout images."
        )
    return found, categories


def _open(src: str, out: str, model: Description, options: PredictOptions) -> Source:
    """The source that the model's data set was built from is read as it was then."""
    given: dict[str, Any] = {"channel_files": ",".join(model.channel_files) or None}
    last, manifest = LastVersion(), None if options.layout else trained_on(model)
    if manifest and manifest.source and manifest.source.absolute == src:
        stored = {name: manifest.options.get(name) for name in _FINDING_OPTIONS}
        is_own = is_built_in(stored["layout"]) and manifest.layout in registered_layouts()
        if is_own:
            given |= {name: value for name, value in stored.items() if value}
            last = LastVersion(manifest.decided)
    limits = {"max_pixels": options.max_pixels, "max_file_bytes": options.max_file_bytes}
    given = {"layout": options.layout, **_ANY_READING, **dict(model.arrays), **limits, **given}
    return open_source(src, SourceOptions(**given), last=last, lister=_WithoutOutput(out))


def _has_masks_or_shapes(source: Source, entries: list[Entry]) -> bool:
    """By their names, `a.png` is the mask of `a.jpg`, even where both are photos."""
    annotations = [annotation for entry in entries for annotation in entry.annotations]
    masks = [one for one in annotations if isinstance(one, MaskFiles)]
    if not masks or len(masks) < len(annotations):
        return bool(annotations)
    probes = probe_files(
        source, choose_files((f for one in masks for f in one.files), _PROBED_MASKS)
    )
    return not probes or not all(
        mask.is_colour and len(areas) > _MOST_MASK_COLOURS and 20 * areas.max() < areas.sum()
        for mask, _, areas, _ in probes
    )


def _other_pictures(source: Source, entries: Iterable[Entry]) -> list[str]:
    taken = paths_of(entries)
    return [file.path for file in source.listing.pictures if file.path not in taken]


def _every_picture(source: Source, entries: list[Entry]) -> list[Found]:
    owners = {one.images[0]: one for one in entries if len(one.images) == 1}
    found = []
    for file in source.listing.pictures:
        stem = names.without_extension(file.path)
        owner = owners.get(file, Entry(stem))
        found.append(Found(source.root, file, owner.key, stem, owner.source_id))
    return found


def _images_of(layout: Layout, entries: list[Entry]) -> list[Found]:
    """Takes an image whether or not its labels are sound."""
    found: dict[str, Found] = {}
    for entry in sorted(entries, key=lambda entry: (entry.key, entry.source_id is None)):
        for image in entry.images:
            one = Found(layout.source.root, image, entry.key, id=entry.source_id)
            found.setdefault(image.path, one)
    return list(found.values())


def _neighbours(source: Source, entries: list[Entry], found: list[Found]) -> list[Found]:
    """Returns the pictures beside the images that no label names, which are not labelled yet."""
    claimed, images = paths_of(entries), {one.image.path for one in found}
    others = []
    homes = {names.folder_of(one.image.path): one for one in found if isinstance(one.image, File)}
    for folder, one in homes.items():
        files = source.folders.get(folder, [])
        has_masks = any(file.path in claimed and file.path not in images for file in files)
        if has_masks or names.name_of(one.key) != names.stem_of(one.image.path):
            continue
        for file in files:
            stem = names.stem_of(file.path)
            if file.path not in claimed and not is_preview_name(stem, one.image.path):
                others.append(Found(source.root, file, names.below(names.folder_of(one.key), stem)))
    return others
