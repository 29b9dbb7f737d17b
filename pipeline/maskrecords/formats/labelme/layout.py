"""LabelMe: one JSON file per image. It lies beside the image or in its own folder, or embeds it."""

import functools
import posixpath
from collections.abc import Iterator
from typing import Any, NamedTuple

from maskrecords.errors import Rejection, SampleError
from maskrecords.formats.labelme.shapes import (
    ImageData,
    LabelMeFile,
    OtherJsonError,
    kind_of_image,
    read_document,
)
from maskrecords.sources import names
from maskrecords.sources.entry import EmbeddedImage, Entry
from maskrecords.sources.layout import Layout, SourceClass
from maskrecords.sources.masks.meaning import IGNORE
from maskrecords.sources.matching import by_reference
from maskrecords.sources.matching.by_reference import ImagesByReference
from maskrecords.sources.matching.label_files import LabelFiles
from maskrecords.sources.metadata.fields import gathered, other_fields
from maskrecords.sources.parts.naming import BY_STEM
from maskrecords.sources.remarks import COUNT, EXAMPLES, Remark
from maskrecords.sources.source import choose_files, in_threads
from maskrecords.sources.splits import split_of_path
from maskrecords.storage.local import File

_READ_FIELDS = names.vocabulary("version flags shapes imagePath imageData imageHeight imageWidth")
_READ_SHAPE_FIELDS = names.vocabulary("label points group_id shape_type mask")
_DISPLAY_FIELDS = names.vocabulary("lineColor fillColor")


class _Header(NamedTuple):
    """What a scan needs from a LabelMe file."""

    image_path: str
    image_kind: type[ImageData] | None
    classes: set[str]
    chosen: list[str]
    unread: set[str]
    metadata: dict[str, Any]

    @property
    def label(self) -> str | None:
        return self.chosen[0] if len(self.chosen) == 1 and self.chosen != [IGNORE] else None


class LabelMe(Layout):
    name = "labelme"
    looks_for = "x.json with shapes, beside x.jpg"
    extensions = ("json",)
    unlabelled = "skip"
    has_other_classes = False
    spells_classes = True
    naming = BY_STEM

    @functools.cached_property
    def _files(self) -> list[File]:
        return self.source.documents("json")

    @functools.cached_property
    def _images(self) -> ImagesByReference:
        return ImagesByReference(self.source)

    def _header(self, file: File) -> _Header | SampleError:
        try:
            document = read_document(file, self.source.reader)
        except SampleError as error:
            return error
        shapes = [shape for shape in document["shapes"] if isinstance(shape, dict)]
        flags = document["flags"] if isinstance(document.get("flags"), dict) else {}
        others = other_fields(document, _READ_FIELDS | _DISPLAY_FIELDS)
        unread = {name for name in _DISPLAY_FIELDS if document.get(name)}
        for shape in shapes:
            filled = {name for name, value in shape.items() if value} - _READ_SHAPE_FIELDS
            unread |= {f"a shape's {name}" for name in filled}
        return _Header(
            by_reference.plain_path(str(document.get("imagePath") or "")),
            kind_of_image(document.get("imageData")),
            {name for shape in shapes if (name := str(shape.get("label") or "").strip())},
            [name for name, is_on in flags.items() if is_on],
            unread,
            gathered([*other_fields(flags, ()).items(), *others.items()]),
        )

    def evidence(self) -> str | None:
        for file in choose_files(self._files, 6):
            if b'"shapes"' in self.source.peek(file).replace(b"\0", b""):
                return file.path
        return None

    def scan(self) -> Iterator[Entry | Rejection]:
        label_files = LabelFiles(self.source)
        images = {file: label_files.images_of(file) for file in self._files}
        read = dict(zip(self._files, in_threads(self._header, self._files), strict=True))
        headers = [one for one in read.values() if isinstance(one, _Header)]
        seen = {name for header in headers for name in header.classes}
        self.classes = [SourceClass(name) for name in sorted(seen)]
        self.unread_fields["LabelMe's files"].update(*(header.unread for header in headers))
        several = [f.path for f, one in read.items() if isinstance(one, _Header) and one.chosen[1:]]
        text = f"Several flags are set in {COUNT}, so they are only metadata there: {EXAMPLES}."
        self.notes.append(Remark(text, several, "file"))

        entries, copies = [], set[File]()
        for file in self._files:
            header, found = read[file], tuple[File | EmbeddedImage, ...](images[file])
            key, label, metadata = label_files.key_of(file, images[file]), None, None
            if isinstance(header, SampleError) and not found:
                if not isinstance(header, OtherJsonError):
                    yield Rejection(key, header.path, header.reason)
                continue
            if isinstance(header, _Header):
                if not found and header.image_kind:
                    found = (header.image_kind(file),)
                    copies.update(label_files.only_image(file.path, file))
                elif not found and (named := self._named_image(file, header, label_files)):
                    found, key = tuple(named), label_files.key_of(file, named)
                elif not found:
                    yield Rejection(key, file.path, by_reference.missing_image(header.image_path))
                    continue
                label, metadata = header.label, header.metadata or None
            drawn = (LabelMeFile(file),)
            entries.append(Entry(key, found, drawn, label, origin=file.path, metadata=metadata))
        homes = {split_of_path(names.folder_of(header.image_path)) for header in headers}
        if len(homes - {None}) > 1 and not any(
            split_of_path(names.folder_of(e.key)) for e in entries
        ):
            self.notes.append(
                "The imagePath of these files names the folders of several splits, which are not "
                "taken as such. If they still hold, move each file into a folder of its split."
            )
        self.leave(copies, "The LabelMe file of that name holds its own image, which is read.")
        for part in label_files.complete(self, entries):
            if isinstance(part, Rejection) or part.annotations or copies.isdisjoint(part.images):
                yield part

    def _named_image(self, file: File, header: _Header, label_files: LabelFiles) -> list[File]:
        path = posixpath.normpath(posixpath.join(names.folder_of(file.path), header.image_path))
        if found := self._images.spelled_like(path) or label_files.only_image(path, file):
            return found
        outside = self.source.find(path) if header.image_path else None
        return [outside] if outside else []
