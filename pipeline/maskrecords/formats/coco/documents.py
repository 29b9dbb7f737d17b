"""Finds the COCO files of a source, and tells what each holds beyond images and shapes."""

import collections
import dataclasses
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from maskrecords import storage
from maskrecords.errors import SampleError
from maskrecords.formats.coco.annotations import attributes_of, is_set
from maskrecords.sources import names, texts
from maskrecords.sources.decisions import Evidence
from maskrecords.sources.lister import Excerpt
from maskrecords.sources.source import Source
from maskrecords.storage.local import File

EXPORTED = "Exported by maskrecords"
"""The description in the files that `export` writes."""

_COMPANION = re.compile(r"(?:^|/)(captions|person_keypoints|stuff|panoptic|labels)_")
START_BYTES = 1 << 16
# Label Studio's list of tasks and SA-1B's file of one `image` have `annotations` too.
_START = re.compile(
    rb'(?s)[^\[{]*\{(?!\s*"image"\s*:).*?"(images|annotations|categories)"\s*:\s*\['
)
_FILE_WORDS = names.vocabulary("coco instances annotations")
_READ_FIELDS = {
    "annotations": names.vocabulary(
        "id image_id category_id segmentation bbox bbox_mode area iscrowd is_region attributes "
        "file_name segments_info"
    ),
    "categories": names.vocabulary("id name isthing"),
}


@dataclasses.dataclass
class Census:
    """What all the records of a COCO file add up to, for the parts that see only some."""

    annotations: int = 0
    crowds: int = 0
    has_cvat_crowds: bool = False
    is_panoptic: bool = False
    fields: dict[str, set[str]] = dataclasses.field(
        default_factory=lambda: collections.defaultdict(set)
    )

    def count(self, kind: str, records: Iterable[Any]) -> None:
        """An image's fields are all read, so they are not counted."""
        if kind not in _READ_FIELDS:
            return
        records = [one for one in records if isinstance(one, dict)]
        self.fields[kind] |= _filled(records)
        if kind == "annotations" and records:
            self.is_panoptic |= not self.annotations and "segments_info" in records[0]
            self.annotations += len(records)
            crowds = [one for one in records if is_set(one.get("iscrowd"))]
            self.crowds += len(crowds)
            self.has_cvat_crowds |= any(map(attributes_of, crowds))
            self.fields["attributes"] |= _filled(map(attributes_of, records))


class Document(NamedTuple):
    path: str
    content: dict[str, Any]
    census: Census

    @property
    def is_our_own(self) -> bool:
        info = self.content.get("info")
        return isinstance(info, dict) and info.get("description") == EXPORTED

    def unread_fields(self) -> Iterator[tuple[str, set[str]]]:
        yield (
            "COCO's files",
            _filled([self.content]) - {*_READ_FIELDS, "images", "info", "licenses"},
        )
        for kind, known in _READ_FIELDS.items():
            yield f"COCO's {kind}", self.census.fields[kind] - known
        yield "the annotations' attributes", self.census.fields["attributes"] - {"rotation"}

    def crowds(self) -> Evidence[str] | None:
        """CVAT marks every mask that is no polygon as a crowd, only to say that it is RLE."""
        crowds, annotations = self.census.crowds, self.census.annotations
        if not crowds:
            return None
        seen = f"{self.path} marks {crowds:,} of {annotations:,} annotations as iscrowd"
        readings = {
            "instances": "each is one object, as in CVAT's export of brush masks",
            "keep": "each covers many objects, and is not to be learned or scored",
        }
        is_doubtful = crowds == annotations or self.census.has_cvat_crowds
        return Evidence(seen, readings, "keep" if self.is_our_own or not is_doubtful else None)


def _filled(records: Iterable[dict[str, Any]]) -> set[str]:
    return {name for record in records for name, value in record.items() if value}


def is_companion(location: str) -> bool:
    """Whether a file is of another of COCO's tasks, and has an `instances_*` twin beside it."""
    folder, _, name = location.rpartition("/")
    twin = f"{folder}/{_COMPANION.sub('instances_', name)}"
    return twin != location and storage.stat(twin) is not None


def candidates(source: Source) -> tuple[list[File], list[File]]:
    """Returns the JSON files to try, and the files of COCO's other tasks beside `instances_*`."""
    files = sorted(source.documents("json"), key=lambda file: (file.path.count("/"), file.path))
    if source.named or not any(names.name_of(f.path).startswith("instances_") for f in files):
        return files, []
    others = {file for file in files if _COMPANION.match(names.name_of(file.path))}
    maps = [file for file in source.listing.pictures if others and _COMPANION.search(file.path)]
    return [file for file in files if file not in others], [*others, *maps]


def read_document(source: Source, file: File) -> Document | None:
    """Returns None for JSON of another kind, and raises for a COCO file that is damaged."""
    is_cut = source.lister.is_cut(storage.join(source.root, file.path))
    if (is_cut or file.size > START_BYTES) and starts_like_coco(source.peek(file, START_BYTES)):
        if excerpt := source.excerpt(file, Document):
            return _from_excerpt(file, excerpt)
    elif is_cut:
        return None
    data = source.reader.read(file)
    try:
        content = texts.parse_json(file.path, data)
    except SampleError:
        is_emptied = not data and names.says(names.name_of(file.path), _FILE_WORDS)
        if source.named or is_emptied or re.search(rb"""["'](file_name|category_id)["']""", data):
            raise
        return None
    if not is_coco(content):
        return None
    source.excerpt(file)  # It raises if this is one part, which must not read the whole file.
    census = Census()
    for kind in _READ_FIELDS:
        census.count(kind, content[kind] if isinstance(content.get(kind), list) else ())
    return Document(file.path, content, census)


def starts_like_coco(start: bytes) -> bool:
    """Whether the start of a file has one of the arrays that COCO's files have."""
    return bool(_START.match(start.replace(b"\0", b"")))


def is_coco(content: Any) -> bool:
    has_images = isinstance(content, dict) and isinstance(content.get("images"), list)
    return has_images and ("annotations" in content or "categories" in content)


def _from_excerpt(file: File, excerpt: Excerpt) -> Document:
    _, content, census = excerpt.header
    records = {
        kind: json.loads(f"[{','.join(text for own, text in excerpt.records if own == kind)}]")
        for kind in ("images", "annotations")
        if content.get(kind) == []
    }
    return Document(file.path, content | records, census)
