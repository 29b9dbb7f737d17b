"""COCO JSON with instances, boxes or panoptic segments, in one file or in one file per split."""

import collections
import functools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from maskrecords.errors import DataError, Rejection, SampleError, UsageError
from maskrecords.formats.coco.annotations import (
    CocoObjects,
    PanopticMap,
    Segment,
    is_set,
    read_object,
)
from maskrecords.samples.sample import DEFAULT_CLASS
from maskrecords.sources import names, texts
from maskrecords.sources.entry import Annotation, Entry
from maskrecords.sources.layout import Layout, Rank, SourceClass
from maskrecords.sources.listing import by_folder
from maskrecords.sources.masks.class_tables import ClassTable, find_class_table
from maskrecords.sources.matching import by_reference
from maskrecords.sources.matching.by_reference import ImagesByReference
from maskrecords.sources.source import Source
from maskrecords.sources.splits import split_of_path
from maskrecords.sources.texts import as_text
from maskrecords.storage.local import File
from maskrecords.text import listed

# If more JSON files than this share a folder or a name, there is one per image, so no COCO.
_MOST_FILES = 64
_COMPANIONS = re.compile(r"(captions|person_keypoints|stuff|panoptic|labels)_")
_FILE_WORDS = names.vocabulary("coco instances annotations")
_FAULTS = (KeyError, TypeError, ValueError, AttributeError, OverflowError)


class _Document(NamedTuple):
    path: str
    content: dict[str, Any]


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

    def __init__(self, source: Source) -> None:
        super().__init__(by_reference.around_annotations(source))

    @functools.cached_property
    def class_table(self) -> ClassTable | None:
        """The file has its own categories, so no table is looked for."""
        return find_class_table(self.source) if self.source.options.classes else None

    @functools.cached_property
    def _documents(self) -> list[_Document]:
        folders = by_folder(self.source.documents("json")).values()
        files = [file for inside in folders if len(inside) <= _MOST_FILES for file in inside]
        counts = collections.Counter(names.name_of(file.path) for file in files)
        files = [file for file in files if counts[names.name_of(file.path)] <= _MOST_FILES]
        files.sort(key=lambda file: (file.path.count("/"), file.path))
        aside = [file.path for file in files if _COMPANIONS.match(names.name_of(file.path))]
        if aside and any(names.name_of(file.path).startswith("instances_") for file in files):
            self.notes.append(f"Not read: {listed(aside)}. Give one as SRC to read it.")
            files = [file for file in files if file.path not in aside]
        found: list[_Document] = []
        for tried, file in enumerate(files):
            if tried - len(found) >= _MOST_FILES:
                break
            if content := self._read(file):
                found.append(_Document(file.path, content))
        return found

    def _read(self, file: File) -> dict[str, Any] | None:
        data = self.source.reader.read(file)
        try:
            content = texts.parse_json(file.path, data)
        except SampleError:
            is_cut = not data and names.says(names.name_of(file.path), _FILE_WORDS)
            has_coco_keys = re.search(rb"""["'](file_name|category_id)["']""", data)
            if self.source.named or is_cut or has_coco_keys:
                raise
            return None
        if not isinstance(content, dict) or not isinstance(content.get("images"), list):
            return None
        return content if "annotations" in content or "categories" in content else None

    def evidence(self) -> str | None:
        if any(_is_panoptic(document.content) for document in self._documents):
            self.rank = Rank.CONCLUSIVE  # Its PNGs are not the masks of some other layout.
        elif self.source.options.masks and not self.source.named:
            return None
        return self._documents[0].path if self._documents else None

    def scan(self) -> Iterator[Entry | Rejection]:
        finder = ImagesByReference(self.source)
        images: list[_Image] = []
        # Each document is let go once it is read, since parsed JSON is large.
        documents = self._documents
        del self._documents
        while documents:
            document = documents.pop(0)
            try:
                images += self._images_of(document, finder)
            except UsageError:
                raise
            except _FAULTS as error:
                raise DataError(
                    f"{document.path}: expected COCO's images (id, file_name), annotations "
                    f"(image_id) and categories (id, name), found {_fault(error)}. Export it again."
                ) from error
        yield from _with_distinct_keys(images)

        used = {file for image in images for file in image.files}
        folders = {names.folder_of(file.path) for file in used}
        unused = (file for file in finder.files if file not in used)
        rest = [file for file in unused if names.folder_of(file.path) in folders]
        self._note_left_out(rest, "image", "that no COCO file lists")

    def _images_of(self, document: _Document, finder: ImagesByReference) -> Iterator[_Image]:
        path, content = document
        categories = {as_text(c["id"]): c for c in content.get("categories") or ()}
        declared = [SourceClass(_name(c), _number(c["id"])) for c in categories.values()]
        self.classes = [*self.classes, *declared]
        self.has_other_classes |= not categories
        annotations = collections.defaultdict(list)
        for annotation in content.get("annotations") or ():
            annotations[as_text(annotation["image_id"])].append(annotation)
        written = [
            by_reference.plain_path(image.get("file_name") or image["coco_url"].rpartition("/")[2])
            for image in content["images"]
        ]
        files = finder.resolve(set(written), path)
        maps: dict[str, list[File]] | None = None
        if _is_panoptic(content):
            wanted = {annotation["file_name"] for annotation in content["annotations"]}
            photos = {file for found in files.values() for file in found}
            pngs = [file for file in self.source.select("masks")[1] if file not in photos]
            maps = ImagesByReference(self.source, for_masks=True, files=pngs).resolve(wanted, path)

        stated = _text(content.get("info"), "split") or ""
        is_plain = re.fullmatch(r"[\w-]+", stated) and stated != "all"
        split = names.SPLIT_WORDS.get(stated, stated) if is_plain else split_of_path(path)
        named = list(zip(content["images"], written, strict=True))
        ids = collections.Counter(id_ for id_, _ in {(as_text(i["id"]), name) for i, name in named})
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
                entry = Entry(key, own, drawn, label, split, group, _number(id_), path)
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


def _name(category: dict[str, Any]) -> str:
    return str(category.get("name") or as_text(category["id"]))


def _fault(error: Exception) -> str:
    return f"an entry without {error}" if isinstance(error, KeyError) else str(error)


def _is_panoptic(content: dict[str, Any]) -> bool:
    annotations = content.get("annotations")
    return isinstance(annotations, list) and any("segments_info" in a for a in annotations[:1])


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


def _with_distinct_keys(images: list[_Image]) -> Iterator[Entry | Rejection]:
    """Where different documents have images of one name, adds the folder or split to the keys."""
    by_key = collections.defaultdict(list)
    for image in images:
        by_key[image.entry.key].append(image)
    for same in by_key.values():
        if len({image.document for image in same}) == 1:
            yield from (image.entry for image in same)
            continue
        by_file = collections.defaultdict(list)
        for image in same:
            by_file[image.files[0].path if image.files else image.document].append(image)
        for path, versions in by_file.items():
            _check_agreement(versions)
            for image in versions:
                folder = names.without_roles(path.removesuffix(image.written).strip("/"))
                key = names.below(names.without_extension(folder), image.entry.key)
                yield image.entry._replace(key=key) if len(by_file) > 1 else image.entry


def _check_agreement(versions: list[_Image]) -> None:
    found = [(v.document, v.entry.annotations) for v in versions if isinstance(v.entry, Entry)]
    if len({annotations for _, annotations in found if annotations}) > 1:
        documents = [document for document, annotations in found if annotations]
        raise UsageError(
            f"{versions[0].written}: expected one COCO file to annotate it, found different "
            f"annotations in {listed(documents)}. Give the one to read as SRC, or move the others "
            "away."
        )
