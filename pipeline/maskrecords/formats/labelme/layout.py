"""LabelMe: a JSON file an image, beside it, in a folder of its own, or holding it."""

import functools
import posixpath
from collections.abc import Iterator
from typing import Any, NamedTuple

from maskrecords.errors import Rejection, SampleError
from maskrecords.formats.labelme.shapes import ImageData, LabelMeFile, read_document
from maskrecords.sources import names
from maskrecords.sources.entry import EmbeddedImage, Entry
from maskrecords.sources.layout import Layout
from maskrecords.sources.matching import by_reference
from maskrecords.sources.matching.label_files import Sidecars
from maskrecords.sources.source import choose, in_threads
from maskrecords.storage.local import File

# The classes of up to this many files are known before the build.
_MOST_PROBED = 200


class _Summary(NamedTuple):
    """What a scan needs from a LabelMe file."""

    image_path: str
    has_image: bool
    classes: set[str]
    flags: dict[str, Any]


class LabelMe(Layout):
    name = "labelme"
    looks_for = "x.json with shapes, beside x.jpg"
    unlabelled = "skip"

    @functools.cached_property
    def _files(self) -> list[File]:
        return self.source.documents("json")

    def _summary(self, file: File) -> _Summary | SampleError:
        try:
            document = read_document(file, self.source.reader)
        except SampleError as error:
            return error
        shapes = [shape for shape in document["shapes"] if isinstance(shape, dict)]
        flags = document.get("flags")
        return _Summary(
            by_reference.plain_path(str(document.get("imagePath") or "")),
            bool(document.get("imageData")),
            {name for shape in shapes if (name := str(shape.get("label") or "").strip())},
            flags if isinstance(flags, dict) else {},
        )

    def evidence(self) -> str | None:
        small = [file for file in self._files if file.size < 1 << 26]
        for file in choose(small, 6, lambda file: file.path):
            try:
                if b'"shapes"' in self.source.reader.read(file).replace(b"\0", b""):
                    return file.path
            except SampleError:
                continue
        return None

    def scan(self) -> Iterator[Entry | Rejection]:
        sidecars = Sidecars(self.source)
        images = {file: sidecars.images_of(file) for file in self._files}
        probed = choose(self._files, _MOST_PROBED, lambda file: file.path)
        read = dict(zip(probed, in_threads(self._summary, probed), strict=True))
        has_flags = any(isinstance(one, _Summary) and one.flags for one in read.values())
        rest = [f for f in self._files if f not in read and (has_flags or not images[f])]
        read |= zip(rest, in_threads(self._summary, rest), strict=True)
        seen = {name for one in read.values() if isinstance(one, _Summary) for name in one.classes}
        self._declare_seen(seen, len(read), len(self._files))

        entries = []
        for file in self._files:
            summary, found = read.get(file), tuple[File | EmbeddedImage, ...](images[file])
            key, label = sidecars.key_of(file, images[file]), None
            if isinstance(summary, SampleError) and not found:
                if "without `shapes`" not in summary.reason:
                    yield Rejection(key, summary.path, summary.reason)
                continue
            if isinstance(summary, _Summary):
                if not found and summary.has_image:
                    found = (ImageData(file),)
                elif not found and (named := self._named_image(file, summary, sidecars)):
                    found, key = tuple(named), sidecars.key_of(file, named)
                elif not found:
                    yield Rejection(key, file.path, by_reference.missing_image(summary.image_path))
                    continue
                chosen = [name for name, is_on in summary.flags.items() if is_on]
                label = chosen[0] if len(chosen) == 1 and chosen != ["__ignore__"] else None
            entries.append(Entry(key, found, (LabelMeFile(file),), label, origin=file.path))
        yield from sidecars.completed(entries, self.notes)

    def _named_image(self, file: File, summary: _Summary, sidecars: Sidecars) -> list[File]:
        path = posixpath.normpath(posixpath.join(names.folder_of(file.path), summary.image_path))
        if listed := sidecars.at(path) or sidecars.called(names.name_of(path), file.path):
            return listed
        outside = self.source.find(path) if summary.image_path else None
        return [outside] if outside else []
