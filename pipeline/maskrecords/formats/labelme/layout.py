"""LabelMe: one JSON file per image. It lies beside the image or in its own folder, or embeds it."""

import functools
import posixpath
from collections.abc import Iterator
from typing import Any, NamedTuple

from maskrecords.errors import Rejection, SampleError
from maskrecords.formats.labelme.shapes import ImageData, LabelMeFile, OtherJsonError, read_document
from maskrecords.sources import names
from maskrecords.sources.entry import EmbeddedImage, Entry
from maskrecords.sources.layout import Layout
from maskrecords.sources.matching import by_reference
from maskrecords.sources.matching.by_reference import ImagesByReference
from maskrecords.sources.matching.label_files import LabelFiles
from maskrecords.sources.source import choose_files, in_threads
from maskrecords.storage.local import File

# The classes of up to this many files are known before the build.
_MOST_PROBED = 200


class _Header(NamedTuple):
    """What a scan needs from a LabelMe file."""

    image_path: str
    has_image: bool
    classes: set[str]
    flags: dict[str, Any]


class LabelMe(Layout):
    name = "labelme"
    looks_for = "x.json with shapes, beside x.jpg"
    extensions = ("json",)
    unlabelled = "skip"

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
        flags = document.get("flags")
        return _Header(
            by_reference.plain_path(str(document.get("imagePath") or "")),
            bool(document.get("imageData")),
            {name for shape in shapes if (name := str(shape.get("label") or "").strip())},
            flags if isinstance(flags, dict) else {},
        )

    def evidence(self) -> str | None:
        small = [file for file in self._files if file.size < 1 << 26]
        for file in choose_files(small, 6):
            if b'"shapes"' in self.source.peek(file).replace(b"\0", b""):
                return file.path
        return None

    def scan(self) -> Iterator[Entry | Rejection]:
        label_files = LabelFiles(self.source)
        images = {file: label_files.images_of(file) for file in self._files}
        probed = choose_files(self._files, _MOST_PROBED)
        read = dict(zip(probed, in_threads(self._header, probed), strict=True))
        has_flags = any(isinstance(one, _Header) and one.flags for one in read.values())
        rest = [f for f in self._files if f not in read and (has_flags or not images[f])]
        read |= zip(rest, in_threads(self._header, rest), strict=True)
        seen = {name for one in read.values() if isinstance(one, _Header) for name in one.classes}
        self._declare_seen(seen, len(read), len(self._files))

        entries = []
        for file in self._files:
            header, found = read.get(file), tuple[File | EmbeddedImage, ...](images[file])
            key, label = label_files.key_of(file, images[file]), None
            if isinstance(header, SampleError) and not found:
                if not isinstance(header, OtherJsonError):
                    yield Rejection(key, header.path, header.reason)
                continue
            if isinstance(header, _Header):
                if not found and header.has_image:
                    found = (ImageData(file),)
                elif not found and (named := self._named_image(file, header, label_files)):
                    found, key = tuple(named), label_files.key_of(file, named)
                elif not found:
                    yield Rejection(key, file.path, by_reference.missing_image(header.image_path))
                    continue
                chosen = [name for name, is_on in header.flags.items() if is_on]
                label = chosen[0] if len(chosen) == 1 and chosen != ["__ignore__"] else None
            entries.append(Entry(key, found, (LabelMeFile(file),), label, origin=file.path))
        yield from label_files.complete(entries, self.notes)

    def _named_image(self, file: File, header: _Header, label_files: LabelFiles) -> list[File]:
        path = posixpath.normpath(posixpath.join(names.folder_of(file.path), header.image_path))
        if found := self._images.spelled_like(path) or label_files.only_image(path, file):
            return found
        outside = self.source.find(path) if header.image_path else None
        return [outside] if outside else []
