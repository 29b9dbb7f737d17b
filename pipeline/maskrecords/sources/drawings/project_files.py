"""The layouts in which one file describes many images, and refers to each by its name."""

import abc
import collections
import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from maskrecords import storage
from maskrecords.errors import Rejection, SampleError
from maskrecords.sources import names
from maskrecords.sources.drawings.drawing import Drawing, expecting
from maskrecords.sources.drawings.layout import DrawnLayout, Overview
from maskrecords.sources.drawings.shape_files import START_BYTES
from maskrecords.sources.entry import Entry, FileReader
from maskrecords.sources.listing import start_of
from maskrecords.sources.matching import by_reference
from maskrecords.sources.matching.by_reference import ImagesByReference
from maskrecords.sources.options import SourceOptions
from maskrecords.sources.parts.claims import Claims
from maskrecords.sources.parts.cutting import Cut, Cuts
from maskrecords.sources.source import Source, choose_files
from maskrecords.sources.splits import split_of_path, with_image_folder_splits
from maskrecords.storage.local import File
from maskrecords.text import listed

_PROBED_FILES = 64


class Described(NamedTuple):
    """An image as a file names it, with the format's own record of it."""

    image: str
    record: Any
    split: str | None = None
    metadata: Mapping[str, Any] | None = None


class Project(NamedTuple):
    """The content of one file.

    Attributes:
        classes: Those that it declares.
        says_empty: An image that it lists without labels shows no object.
        unread: Its own fields that hold a value and are not read.
    """

    images: Sequence[Described]
    classes: Sequence[str] = ()
    says_empty: bool = False
    unread: frozenset[str] = frozenset()


class _Sample(NamedTuple):
    entry: Entry
    written: str
    drawing: Drawing | None


class ProjectFiles(DrawnLayout):
    """Finds the images of such files. `form` says what the files should hold, for messages."""

    form: ClassVar[str]
    unlabelled = "keep"

    @classmethod
    @abc.abstractmethod
    def has_signature(cls, start: bytes) -> bool:
        """Whether a file is of this format, by its first bytes."""

    @classmethod
    @abc.abstractmethod
    def parse(cls, path: str, data: bytes) -> Project:
        """May raise what a lookup or a conversion raises for a file of another form."""

    @abc.abstractmethod
    def drawing_of(self, record: Any) -> Drawing | None:
        """Returns an image's labels, or None if it is not labelled. It may raise as `parse` may."""

    def __init__(self, source: Source) -> None:
        super().__init__(by_reference.around_annotations(source))

    @classmethod
    def _read(cls, file: File, files: FileReader) -> Project:
        with expecting(file.path, cls.form):
            return cls.parse(file.path, files.read(file))

    @classmethod
    def cut(cls, file: File, claims: Claims, options: SourceOptions) -> Cuts | None:
        def cuts() -> Cuts:
            project = cls._read(file, Source(claims.base, options).reader)
            for described in project.images:
                bundle, _ = claims.look_up_image(by_reference.plain_path(described.image))
                yield Cut(bundle, described, str(described.split))
            return project._replace(images=())

        is_candidate = names.extension_of(file.path) in cls.extensions
        if not is_candidate or claims.look_up(file.path)[1]:
            return None
        return cuts() if cls.has_signature(start_of(file.path, START_BYTES)) else None

    def _is_own(self, file: File) -> bool:
        return self.has_signature(self.source.peek(file, START_BYTES).replace(b"\0", b""))

    def evidence(self) -> str | None:
        files = self.source.wanted_documents(*self.extensions)
        files.sort(key=lambda file: file.path.count("/"))
        probed = dict.fromkeys([*files[:_PROBED_FILES], *choose_files(files, _PROBED_FILES)])
        return next((file.path for file in probed if self._is_own(file)), None)

    @functools.cached_property
    def projects(self) -> dict[str, Project]:
        source, found = self.source, {}
        for file in filter(self._is_own, source.wanted_documents(*self.extensions)):
            is_cut = source.lister.is_cut(storage.join(source.root, file.path))
            if is_cut and (excerpt := source.excerpt(file, Project)):
                found[file.path] = excerpt.header._replace(images=excerpt.records)
            else:
                self.naming = None if source.lister.is_part else self.naming
                found[file.path] = self._read(file, source.reader)
        return found

    def scan(self) -> list[Entry | Rejection]:
        parts: list[Entry | Rejection] = []
        samples = collections.defaultdict(list)
        for path, project in self.projects.items():
            self.used.add(path)
            self.unread_fields[f"{self.tool}'s files"] |= project.unread
            for found in self._samples_of(path, project):
                if isinstance(found, _Sample):
                    samples[found.entry.key].append(found)
                else:
                    parts.append(found)
        drawings = {key: _first_labelled(same) for key, same in samples.items()}
        overviews = {k: Overview.of(d, self.fills_lines) for k, d in drawings.items() if d}
        declared = (name for project in self.projects.values() for name in project.classes)
        field = self.settle_classes(overviews, declared)
        for key, same in samples.items():
            parts += _conflicts(same, field)
            parts += [one.entry for one in same]
            if drawing := drawings[key]:
                shapes = dataclasses.replace(drawing.classified_by(field), unread=frozenset())
                annotations = (shapes,) if drawing.shapes else ()
                split = None if same[0].entry.split else overviews[key].split
                parts.append(Entry(key, (), annotations, overviews[key].label, split))
        return with_image_folder_splits(parts)

    @functools.cached_property
    def _finder(self) -> ImagesByReference:
        return ImagesByReference(self.source, files=self.images())

    def images(self) -> list[File]:
        """Returns the pictures that the files may refer to."""
        return list(self.source.image_paths)

    def _samples_of(self, path: str, project: Project) -> Iterator[_Sample | Entry | Rejection]:
        written = [by_reference.plain_path(one.image) for one in project.images]
        found = self._finder.resolve(set(written), path)
        for described, name in zip(project.images, written, strict=True):
            if not (files := found[name]):
                reason = by_reference.missing_image(name, f" from {path}")
                yield Rejection(by_reference.key_of_written(name), name, reason)
                continue
            key = names.key_of(self.source.image_paths[files[0]])
            split, metadata = described.split or split_of_path(path), described.metadata or None
            entry = Entry(key, tuple(files), split=split, metadata=metadata)
            try:
                with expecting(path, f"{self.form} for {name!r}"):
                    drawing = self.drawing_of(described.record)
            except SampleError as error:
                yield from (entry, Rejection(key, error.path, error.reason))
                continue
            is_labelled = drawing is not None and project.says_empty
            yield _Sample(entry._replace(origin=path, is_labelled=is_labelled), name, drawing)


def _first_labelled(same: list[_Sample]) -> Drawing | None:
    drawings = [one.drawing for one in same if one.drawing]
    return max(drawings, key=lambda one: bool(one.shapes or one.tags), default=None)


def _conflicts(same: list[_Sample], field: str) -> Iterator[Rejection]:
    """Tools save one project in several forms, which is no conflict while they agree."""
    labelled = [one for one in same if one.drawing and (one.drawing.shapes or one.drawing.tags)]
    drawings = [one.drawing.classified_by(field) for one in labelled if one.drawing]
    versions = {(tuple(s._replace(fields=()) for s in one.shapes), one.tags) for one in drawings}
    has_namesakes = len({(o.entry.origin, o.written) for o in same}) > len(
        {one.entry.origin for one in same}
    )
    if len(versions) > 1 or (has_namesakes and labelled):
        found = listed(f"{one.written} in {one.entry.origin}" for one in same)
        reason = (
            f"expected one set of labels for this image, found {found}. Give the file to read as "
            "SRC, remove one of the entries or, if they are different images, give each its name."
        )
        yield Rejection(same[0].entry.key, same[0].entry.images[0].path, reason)
