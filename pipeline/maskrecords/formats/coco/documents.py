"""Finds the COCO files of a source, and tells what each holds beyond images and shapes."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from maskrecords.errors import SampleError
from maskrecords.formats.coco.annotations import attributes_of, is_set
from maskrecords.sources import names, texts
from maskrecords.sources.decisions import Evidence
from maskrecords.sources.source import Source
from maskrecords.storage.local import File

EXPORTED = "Exported by maskrecords"
"""The description in the files that `export` writes."""

_COMPANION = re.compile(r"(?:^|/)(captions|person_keypoints|stuff|panoptic|labels)_")
_FILE_WORDS = names.vocabulary("coco instances annotations")
_READ_FIELDS = {
    "images": names.vocabulary("id file_name height width key label group is_labelled"),
    "annotations": names.vocabulary(
        "id image_id category_id segmentation bbox bbox_mode area iscrowd is_region attributes "
        "file_name segments_info"
    ),
    "categories": names.vocabulary("id name isthing"),
}


class Document(NamedTuple):
    path: str
    content: dict[str, Any]

    def records(self, kind: str) -> list[dict[str, Any]]:
        found = self.content.get(kind)
        return [one for one in found if isinstance(one, dict)] if isinstance(found, list) else []

    @property
    def is_panoptic(self) -> bool:
        return any("segments_info" in one for one in self.records("annotations")[:1])

    @property
    def is_our_own(self) -> bool:
        info = self.content.get("info")
        return isinstance(info, dict) and info.get("description") == EXPORTED

    def unread_fields(self) -> Iterator[tuple[str, set[str]]]:
        yield "COCO's files", _filled([self.content]) - _READ_FIELDS.keys() - {"info", "licenses"}
        for kind, known in _READ_FIELDS.items():
            yield f"COCO's {kind}", _filled(self.records(kind)) - known
        attributes = map(attributes_of, self.records("annotations"))
        yield "the annotations' attributes", _filled(attributes) - {"rotation"}

    def crowds(self) -> Evidence[str] | None:
        """CVAT marks every mask that is no polygon as a crowd, only to say that it is RLE."""
        annotations = self.records("annotations")
        crowds = [one for one in annotations if is_set(one.get("iscrowd"))]
        if not crowds:
            return None
        seen = f"{self.path} marks {len(crowds):,} of {len(annotations):,} annotations as iscrowd"
        readings = {
            "instances": "each is one object, as in CVAT's export of brush masks",
            "keep": "each covers many objects, and is not to be learned or scored",
        }
        is_doubtful = len(crowds) == len(annotations) or any(map(attributes_of, crowds))
        return Evidence(seen, readings, "keep" if self.is_our_own or not is_doubtful else None)


def _filled(records: Iterable[dict[str, Any]]) -> set[str]:
    return {name for record in records for name, value in record.items() if value}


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
    data = source.reader.read(file)
    try:
        content = texts.parse_json(file.path, data)
    except SampleError:
        is_cut = not data and names.says(names.name_of(file.path), _FILE_WORDS)
        if source.named or is_cut or re.search(rb"""["'](file_name|category_id)["']""", data):
            raise
        return None
    if not isinstance(content, dict) or not isinstance(content.get("images"), list):
        return None
    is_coco = "annotations" in content or "categories" in content
    return Document(file.path, content) if is_coco else None
