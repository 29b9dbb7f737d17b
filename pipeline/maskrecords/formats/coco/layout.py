"""COCO JSON with instances, boxes or panoptic segments, in one file or in one file per split."""

import collections
import functools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from maskrecords.errors import DataError, Rejection, UsageError
from maskrecords.formats.coco import documents
from maskrecords.formats.coco.annotations import (
    CocoObjects,
    PanopticMap,
    Segment,
    is_set,
    read_object,
)
from maskrecords.formats.coco.cutting import cut_document
from maskrecords.formats.coco.documents import Document
from maskrecords.samples.sample import DEFAULT_CLASS
from maskrecords.sources import names
from maskrecords.sources.decisions import Evidence
from maskrecords.sources.entry import Annotation, Entry
from maskrecords.sources.layout import Layout, Rank, SourceClass
from maskrecords.sources.masks.class_tables import ClassTable
from maskrecords.sources.masks.meaning import IGNORE, is_background_name
from maskrecords.sources.masks.table_files import find_class_table
from maskrecords.sources.matching import by_reference
from maskrecords.sources.matching.by_reference import ImagesByReference
from maskrecords.sources.metadata.fields import other_fields
from maskrecords.sources.options import SourceOptions
from maskrecords.sources.parts.claims import Claims
from maskrecords.sources.parts.cutting import Cuts
from maskrecords.sources.parts.naming import BY_STEM
from maskrecords.sources.source import Source, choose_files
from maskrecords.sources.splits import split_of_path, with_image_folder_splits
from maskrecords.sources.texts import as_text
from maskrecords.storage.local import File
from maskrecords.text import listed

# A source with a JSON file for each image is seldom COCO, so only some of those are tried.
_MOST_TRIED = 64
_FAULTS = (KeyError, TypeError, ValueError, AttributeError, OverflowError)
_IMAGE_FIELDS = names.vocabulary("id file_name height width is_labelled")


class _Image(NamedTuple):
    """An image of a document, and its annotations or what is wrong with them."""

    document: str
    written: str
    files: list[File]
    entry: Entry | Rejection


def _number(value: Any) -> int | None:
    text = as_text(value)
    return int(text) if re.fullmatch(r"-?\d{1,18}", text) else None


class Coco(Layout):
    name = "coco"
    looks_for = "a JSON file with images, annotations and categories"
    refines = ("labelme",)
    extensions = ("json",)
    chosen_by = ("masks",)
    has_other_classes = False
    unlabelled = "keep"
    naming = BY_STEM

    def __init__(self, source: Source) -> None:
        super().__init__(by_reference.around_annotations(source))
        self._parsed: dict[File, Document] = {}
        self._class_places: dict[str, tuple[int, str, int]] = {}

    def class_order(self, name: str) -> tuple[int, str, int]:
        """A class comes where it is first declared, in the order that the files are read in."""
        return self._class_places[name]

    @classmethod
    def cut(cls, file: File, claims: Claims, options: SourceOptions) -> Cuts | None:
        return cut_document(file, claims)

    @functools.cached_property
    def class_table(self) -> ClassTable | None:
        """The file has its own categories, so no table is looked for."""
        return find_class_table(self.source, self.used) if self.source.options.classes else None

    def _document(self, file: File) -> Document | None:
        """Parsed JSON is large, so a document is kept only from the evidence until the scan."""
        return self._parsed.pop(file, None) or documents.read_document(self.source, file)

    def evidence(self) -> str | None:
        files = documents.candidates(self.source)[0]
        tried = dict.fromkeys([*files[:_MOST_TRIED], *choose_files(files, _MOST_TRIED)])
        for file in tried:
            if document := documents.read_document(self.source, file):
                self._parsed[file] = document
                break
        else:
            return None
        if document.census.is_panoptic:
            self.rank = Rank.CONCLUSIVE  # Its PNGs are not the masks of some other layout.
        elif self.source.options.masks and not self.source.named:
            return None
        return document.path

    def scan(self) -> list[Entry | Rejection]:
        finder = ImagesByReference(self.source)
        images: list[_Image] = []
        crowds: list[Evidence[str]] = []
        files, other_tasks = documents.candidates(self.source)
        self.leave(other_tasks, "They are for another task. Give its JSON file as SRC to read it.")
        for document in filter(None, map(self._document, files)):
            self.used.add(document.path)
            try:
                images += self._images_of(document, finder)
            except UsageError:
                raise
            except _FAULTS as error:
                raise DataError(
                    f"{document.path}: expected COCO's images (id, file_name), annotations "
                    f"(image_id) and categories (id, name), found {_fault(error)}. Export it again."
                ) from error
            for part, fields in document.unread_fields():
                self.unread_fields[part] |= fields
            crowds += filter(None, [document.crowds()])
        if crowds:
            self.decisions.decide("crowds", lambda: min(crowds, key=lambda one: bool(one.declared)))
        self._choose_classes()
        parts = []
        for image in _with_distinct_keys(images):
            parts.append(image.entry)
            if isinstance(image.entry, Rejection) and image.files:
                parts.append(Entry(image.entry.key, tuple(image.files)))
        return with_image_folder_splits(parts)

    def _choose_classes(self) -> None:
        """A table that lists only some of the categories chooses those."""
        if not self.class_table:
            return
        wanted = [row.name for row in self.class_table.rows if not is_background_name(row.name)]
        known = list(dict.fromkeys(name for name, _ in self.classes))
        self.dropped_classes = [name for name in known if name not in wanted]
        unknown = [name for name in wanted if name not in known and name != IGNORE]
        if unknown and (self.dropped_classes or not known):
            raise UsageError(
                f"{self.class_table.path}: expected some of the categories {listed(known, 12)}, "
                f"found {unknown[0]!r}. --classes chooses and orders COCO's categories; to rename "
                "one, give --map OLD=NEW."
            )
        if self.dropped_classes:
            self.notes.append(
                f"{self.class_table.path} chooses the classes, so these are background: "
                f"{listed(self.dropped_classes, 12)}."
            )

    def _images_of(self, document: Document, finder: ImagesByReference) -> Iterator[_Image]:
        path, content, census = document
        categories = {as_text(c["id"]): c for c in content.get("categories") or ()}
        declared = [SourceClass(_name(c), _number(c["id"])) for c in categories.values()]
        self.classes = [*self.classes, *declared]
        for place, (name, _) in enumerate(declared):
            self._class_places.setdefault(name, (path.count("/"), path, place))
        self.has_other_classes |= not categories
        annotations = collections.defaultdict(list)
        for annotation in content.get("annotations") or ():
            annotations[as_text(annotation["image_id"])].append(annotation)
        written = [
            by_reference.plain_path(image.get("file_name") or image["coco_url"].rpartition("/")[2])
            for image in content["images"]
        ]
        files = finder.resolve(set(written), path)
        if not any(files.values()) and all(image.get("coco_url") for image in content["images"]):
            # LVIS 0.5 has the file names of 2014, and today's only in the URLs.
            from_urls = [image["coco_url"].rpartition("/")[2] for image in content["images"]]
            if any((found := finder.resolve(set(from_urls), path)).values()):
                written, files = from_urls, found
        maps: dict[str, list[File]] | None = None
        if document.census.is_panoptic:
            wanted = {annotation["file_name"] for annotation in content["annotations"]}
            photos = {file for found in files.values() for file in found}
            pngs = [file for file in self.source.select("masks")[1] if file not in photos]
            maps = ImagesByReference(self.source, for_masks=True, files=pngs).resolve(wanted, path)

        stated = _text(content.get("info"), "split") or ""
        is_plain = re.fullmatch(r"[\w-]+", stated) and stated != "all"
        split = names.SPLIT_WORDS.get(stated, stated) if is_plain else split_of_path(path)
        named = list(zip(content["images"], written, strict=True))
        ids = collections.Counter(id_ for id_, _ in {(as_text(i["id"]), name) for i, name in named})
        # A file that annotates nothing, as for a test split, does not say that images are empty.
        says_empty = document.is_our_own or (census.annotations > 0 and maps is None)
        for image, name in named:
            key = _text(image, "key") or by_reference.key_of_written(name)
            id_ = as_text(image["id"])
            entry: Entry | Rejection
            try:
                if ids[id_] > 1:
                    raise ValueError(f"{ids[id_]} images with the id {id_}")
                drawn = _annotations(image, annotations.get(id_, []), categories, maps)
                label, group = _text(image, "label"), _text(image, "group")
                own = tuple(files[name])
                is_labelled = says_empty and image.get("is_labelled") is not False
                fields = own, drawn, label, split, group, _number(id_), path, is_labelled
                entry = Entry(key, *fields, metadata=_metadata(image))
            except _FAULTS as error:
                reason = f"expected COCO annotations for {name!r}, found {_fault(error)}."
                entry = Rejection(key, path, f"{reason} Mend them.")
            if not files[name]:
                entry = Rejection(key, name, by_reference.missing_image(name, f" from {path}"))
            yield _Image(path, name, files[name], entry)
        for id_ in annotations.keys() - ids.keys():
            reason = (
                f"expected an image with the id {id_}, which annotations refer to, found none. "
                "Add it to `images`, or remove them."
            )
            yield _Image(path, "", [], Rejection(f"{path}#{id_}", path, reason))


def _text(record: Any, field: str) -> str | None:
    """Returns a field that `export` adds to COCO's own."""
    value = record.get(field) if isinstance(record, dict) else None
    return value if isinstance(value, str) and value else None


def _metadata(image: dict[str, Any]) -> dict[str, Any] | None:
    if image.keys() <= _IMAGE_FIELDS:
        return None
    added = [field for field in ("key", "label", "group") if _text(image, field)]
    return other_fields(image, _IMAGE_FIELDS.union(added)) or None


def _name(category: dict[str, Any]) -> str:
    return str(category.get("name") or as_text(category["id"]))


def _fault(error: Exception) -> str:
    return f"an entry without {error}" if isinstance(error, KeyError) else str(error)


def _annotations(
    image: dict[str, Any],
    annotations: list[dict[str, Any]],
    categories: dict[str, dict[str, Any]],
    maps: dict[str, list[File]] | None,
) -> tuple[Annotation, ...]:
    def category(annotation: dict[str, Any]) -> dict[str, Any]:
        if not categories:
            return {"id": annotation.get("category_id", DEFAULT_CLASS)}
        if (id_ := as_text(annotation["category_id"])) not in categories:
            raise ValueError(f"the category_id {id_}, which `categories` lacks")
        return categories[id_]

    def panoptic(annotation: dict[str, Any], files: list[File]) -> PanopticMap:
        if len(files) != 1:
            raise ValueError(f"{len(files)} panoptic PNGs called {annotation['file_name']!r}")
        segments = tuple(
            Segment(
                int(segment["id"]),
                _name(category(segment)),
                is_set(segment.get("iscrowd")),
                not is_set(category(segment).get("isthing", 1)),
            )
            for segment in annotation["segments_info"]
        )
        return PanopticMap(files[0], segments)

    if maps is not None:
        return tuple(panoptic(one, maps[one["file_name"]]) for one in annotations)
    if not annotations:
        return ()
    height, width = (int(float(image.get(side) or 0)) for side in ("height", "width"))
    objects = tuple(read_object(one, _name(category(one))) for one in annotations)
    return (CocoObjects((height, width) if min(height, width) > 0 else None, objects),)


def _with_distinct_keys(images: list[_Image]) -> Iterator[_Image]:
    """Where different documents have images of one name, adds the folder or split to the keys."""
    by_key = collections.defaultdict(list)
    for image in images:
        by_key[image.entry.key].append(image)
    for same in by_key.values():
        if len({image.document for image in same}) == 1:
            yield from same
            continue
        by_file = collections.defaultdict(list)
        for image in same:
            by_file[image.files[0].path if image.files else image.document].append(image)
        for path, versions in by_file.items():
            _check_agreement(versions)
            for image in versions:
                folder = names.without_roles(path.removesuffix(image.written).strip("/"))
                key = names.below(names.without_extension(folder), image.entry.key)
                yield (
                    image._replace(entry=image.entry._replace(key=key))
                    if len(by_file) > 1
                    else image
                )


def _check_agreement(versions: list[_Image]) -> None:
    found = [(v.document, v.entry.annotations) for v in versions if isinstance(v.entry, Entry)]
    if len({annotations for _, annotations in found if annotations}) > 1:
        paths = [document for document, annotations in found if annotations]
        raise UsageError(
            f"{versions[0].written}: expected one COCO file to annotate it, found different "
            f"annotations in {listed(paths)}. Give the one to read as SRC, or move the others "
            "away."
        )
