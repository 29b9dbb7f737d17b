"""The layouts in which each image has a file of shapes that is named after it."""

import abc
import collections
import dataclasses
import functools
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

from maskrecords.decoding.limits import Limits
from maskrecords.errors import Rejection, SampleError
from maskrecords.sources import names
from maskrecords.sources.drawings.drawing import Drawing, expecting
from maskrecords.sources.drawings.layout import DrawnLayout, Overview
from maskrecords.sources.entry import DEGENERATE_POLYGONS, Entry, FileReader, Frame, Labels
from maskrecords.sources.listing import is_picture
from maskrecords.sources.matching.label_files import LabelFiles
from maskrecords.sources.source import choose_files, in_threads
from maskrecords.storage.local import File

_ROLE = r"(?:roi_?sets?|rois?|annotations?|labels?|objects|detections|outlines?)"
_AFFIXES = re.compile(rf"(?i)^{_ROLE}(?:[-_. ]+|$)|[-_. ]*{_ROLE}$")
_PROBED_FILES = 8
START_BYTES = 1 << 16


def without_role(name: str) -> str:
    """Returns `a` for `a_rois` and `labels-a`."""
    return _AFFIXES.sub("", name)


@dataclasses.dataclass(frozen=True)
class ShapeFile(abc.ABC):
    """A file that holds a drawing. It is read when the source is scanned, and again to draw it."""

    file: File
    class_field: str = ""
    form: ClassVar[str]
    has_slices: ClassVar[bool] = True

    @abc.abstractmethod
    def parse(self, data: bytes, limits: Limits) -> Drawing:
        """May raise what a lookup or a conversion raises for a file of another form."""

    def read(self, files: FileReader) -> Drawing:
        with expecting(self.file.path, self.form):
            return self.parse(files.read(self.file), files.limits)

    def draw(self, frame: Frame, labels: Labels) -> None:
        if self not in frame.cache:
            frame.cache[self] = self.read(frame.files).classified_by(self.class_field)
        drawing, lost = frame.cache[self], labels.tallies[DEGENERATE_POLYGONS]
        drawing.draw(frame, labels)
        lost = labels.tallies[DEGENERATE_POLYGONS] - lost
        # Nothing else shows that a file which states no size was made for this image.
        if not drawing.size and 2 * lost > sum(
            s.has_area(frame.fills_lines) for s in drawing.shapes
        ):
            raise SampleError(
                self.file.path,
                f"expected shapes in the pixels of {frame.path}, found that {lost:,} of them "
                f"cover none of its {frame.shape[0]}x{frame.shape[1]}. If they are in map "
                "coordinates, in microns or for a larger image, convert them to these pixels.",
            )


class ShapeFiles(DrawnLayout):
    """Pairs such files with their images.

    Attributes:
        annotation: Reads one file.
        may_be_several: Tells the files of which an image may have many.
    """

    annotation: ClassVar[type[ShapeFile]]
    may_be_several: ClassVar[tuple[str, ...]] = ()
    unlabelled = "skip"

    @abc.abstractmethod
    def has_signature(self, file: File, start: bytes) -> bool:
        """Whether a file is of this format, by its name and its first bytes."""

    def declared_classes(self) -> Iterable[str]:
        return ()

    def metadata_of(self, file: File, overview: Overview) -> Mapping[str, Any] | None:
        return overview.metadata

    def candidates(self) -> list[File]:
        return self.source.wanted_documents(*self.extensions)

    def _is_own(self, file: File) -> bool:
        return self.has_signature(file, self.source.peek(file, START_BYTES).replace(b"\0", b""))

    def evidence(self) -> str | None:
        by_extension = collections.defaultdict(list)
        for file in (file for file in self.candidates() if file.size):
            by_extension[names.extension_of(file.path)].append(file)
        probed = (f for files in by_extension.values() for f in choose_files(files, _PROBED_FILES))
        return next((file.path for file in probed if self._is_own(file)), None)

    @functools.cached_property
    def _pairing(self) -> LabelFiles:
        return LabelFiles(self.source)

    @functools.cached_property
    def _by_folder(self) -> dict[str, list[File]]:
        found = collections.defaultdict(list)
        for image, key in self._pairing.keys.items():
            found[names.folder_of(key)].append(image)
        return found

    def _images_of(self, file: File) -> list[File]:
        """`a.json`, `a.tif.json`, `a_rois.zip` and `a/1.roi` are all files of `a.tif`."""
        folder, stem = names.folder_of(file.path), names.stem_of(file.path)
        bare = without_role(stem)
        stems = [stem, *(names.stem_of(s) if is_picture(s) else s for s in (stem, bare))]
        paths = [names.below(folder, s) for s in dict.fromkeys([*stems, f"{stems[-1]}.ome"]) if s]
        if is_unnamed := not bare or names.extension_of(file.path) in self.may_be_several:
            home = without_role(names.name_of(folder))
            paths += [names.below(names.folder_of(folder), home)] if home else []
        stand_ins = [file._replace(path=f"{path}.x") for path in paths]
        if found := next(filter(None, map(self._pairing.images_of, stand_ins)), None):
            return found
        if is_unnamed and len(alone := self._by_folder.get(names.without_roles(folder), [])) == 1:
            return alone
        elsewhere = (self._pairing.only_image(one.path, file) for one in stand_ins)
        return next(filter(None, elsewhere), [])

    def annotation_of(self, file: File, images: list[File]) -> ShapeFile:
        return self.annotation(file)

    def _overview(self, annotation: ShapeFile) -> Overview | SampleError:
        try:
            return Overview.of(annotation.read(self.source.reader), self.fills_lines)
        except SampleError as error:
            return error

    def scan(self) -> Iterator[Entry | Rejection]:
        images = {file: self._images_of(file) for file in self.candidates()}
        files = [file for file, found in images.items() if found or self._is_own(file)]
        own = {file: self.annotation_of(file, images[file]) for file in files}
        read = dict(zip(files, in_threads(self._overview, list(own.values())), strict=True))
        keys = {file: self._pairing.key_of(file, images[file]) for file in files}
        sound = {file.path: one for file, one in read.items() if isinstance(one, Overview)}
        field = self.settle_classes(sound, self.declared_classes())
        entries: dict[object, Entry] = {}
        for file, overview in read.items():
            entry = Entry(keys[file], tuple(images[file]), origin=file.path)
            if isinstance(overview, Overview):
                metadata = self.metadata_of(file, overview) or None
                entry = entry._replace(
                    label=overview.label, split=overview.split, metadata=metadata
                )
            is_shared = names.extension_of(file.path) in self.may_be_several
            entry = entries.get(place := keys[file] if is_shared else file, entry)
            annotations = (*entry.annotations, dataclasses.replace(own[file], class_field=field))
            entries[place] = entry._replace(annotations=annotations)
        tagged = {entry.key: entry.split for entry in entries.values() if entry.split}
        for part in self._pairing.complete(self, list(entries.values())):
            if isinstance(part, Entry) and not part.split:
                part = part._replace(split=tagged.get(part.key))
            yield part
