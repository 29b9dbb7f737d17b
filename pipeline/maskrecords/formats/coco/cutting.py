"""Reads a COCO file as a stream, and gives each image and annotation to its image's bundle."""

import json
from collections.abc import Iterator
from typing import Any

from maskrecords.formats.coco import documents
from maskrecords.formats.coco.documents import Census
from maskrecords.sources import names
from maskrecords.sources.json_stream import Value, read_members
from maskrecords.sources.listing import start_of
from maskrecords.sources.matching.by_reference import plain_path
from maskrecords.sources.parts.claims import Claims
from maskrecords.sources.parts.cutting import Cut, Cuts, open_text
from maskrecords.sources.texts import as_text
from maskrecords.storage.local import File

_ARRAYS = ("images", "annotations")
_SMALL_BYTES = 1 << 20


def cut_document(file: File, claims: Claims) -> Cuts | None:
    if names.extension_of(file.path) != "json" or documents.is_companion(file.path):
        return None
    start = start_of(file.path, _SMALL_BYTES)
    if not documents.starts_like_coco(start[: documents.START_BYTES]):
        return None
    if file.size <= _SMALL_BYTES and not _is_whole_coco(start):
        return None
    return _Cutter(file, claims, json.detect_encoding(start)).cuts()


def _is_whole_coco(data: bytes) -> bool:
    try:
        return documents.is_coco(json.loads(data))
    except (ValueError, RecursionError):
        return False


class _Cutter:
    """Holds the bundle of each image's id, and nothing else that grows with the file."""

    def __init__(self, file: File, claims: Claims, encoding: str) -> None:
        self._file, self._claims, self._encoding = file, claims, encoding
        self._bundles: dict[str, int] = {}

    def _members(self) -> Iterator[Value]:
        with open_text(self._file.path, self._encoding) as stream:
            yield from read_members(stream, _ARRAYS)

    def cuts(self) -> Cuts:
        content: dict[str, Any] = {}
        census, are_images_last = Census(), False
        try:
            for name, value, text, is_item in self._members():
                if not is_item:
                    if name in _ARRAYS and name in content:
                        raise ValueError(f"it has two members called {name}")
                    content[name] = value
                    continue
                census.count(name, [value])
                if name == "images":
                    yield self._image(value, text)
                elif "images" in content:
                    yield self._annotation(value, text)
                else:
                    are_images_last = True
            for name, value, text, is_item in self._members() if are_images_last else ():
                if is_item and name == "annotations":
                    yield self._annotation(value, text)
            census.count("categories", content.get("categories") or ())
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"a record has another form than COCO's: {error!r}") from error
        if not documents.is_coco(content):
            raise ValueError("it is no COCO file")
        return documents.Document(self._file.path, content, census)

    def _image(self, image: dict[str, Any], text: str) -> Cut:
        written = filter(None, (image.get("file_name"), image.get("coco_url")))
        found = [self._claims.look_up_image(plain_path(name)) for name in written]
        if not found:
            raise KeyError("file_name")
        bundle = next((bundle for bundle, is_known in found if is_known), found[0][0])
        if self._bundles.setdefault(id_ := as_text(image["id"]), bundle) != bundle:
            raise ValueError(f"two images have the id {id_}")
        return Cut(bundle, ("images", text), "image")

    def _annotation(self, annotation: dict[str, Any], text: str) -> Cut:
        id_ = as_text(annotation["image_id"])
        bundle = self._bundles.get(id_)
        if bundle is None:
            return Cut(self._claims.look_up(id_)[0], ("annotations", text), "stray")
        if "segments_info" in annotation:
            other, is_known = self._claims.look_up(plain_path(annotation["file_name"]))
            if is_known and other != bundle:
                raise ValueError(f"{annotation['file_name']} is not named after its image")
        return Cut(bundle, ("annotations", text), "annotation")
