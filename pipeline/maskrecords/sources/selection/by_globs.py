"""Applies `--include` and `--exclude`, which need to know nothing of the other samples."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import Self

from maskrecords.errors import Rejection
from maskrecords.sources import names
from maskrecords.sources.entry import Entry, JoinedImage
from maskrecords.sources.globs import Globs
from maskrecords.sources.source import Source
from maskrecords.storage.local import File

_Parts = Sequence[Entry | Rejection]


@dataclasses.dataclass(frozen=True)
class GlobChoice:
    """What the globs make of some samples.

    Attributes:
        left_out: The key of each sample that is not wanted, with the flag that says so.
        matched: The globs that match any of the samples.
    """

    left_out: Mapping[str, str]
    matched: Collection[str]
    exclude: Globs

    @classmethod
    def of(cls, source: Source, found: Mapping[str, _Parts]) -> Self:
        options = source.options
        include, exclude = (Globs(one, source.root) for one in (options.include, options.exclude))
        left_out, matched = {}, set[str]()
        for key in found if options.include or options.exclude else ():
            files = _paths_that_name(found[key])
            paths = {key, *files, *map(names.without_extension, files)}
            included, excluded = (
                {glob for path in paths for glob in globs.matching(path)}
                for globs in (include, exclude)
            )
            matched |= included | excluded
            if options.include and not included:
                left_out[key] = "--include"
            elif excluded:
                left_out[key] = "--exclude"
        return cls(left_out, matched, exclude)

    def excludes(self, file: File) -> bool:
        """Whether a file that no sample uses lies among the excluded ones, or is named like one."""
        return any(map(self.exclude.matching, (file.path, names.without_extension(file.path))))

    def deciding(self, entries: Sequence[Entry]) -> Sequence[Entry]:
        """Returns the entries that show how labels are to be read: the wanted ones, if they can."""
        if not self.left_out:
            return entries
        wanted = [entry for entry in entries if entry.key not in self.left_out]
        return wanted if any(entry.annotations for entry in wanted) else entries


def _paths_that_name(parts: _Parts) -> list[str]:
    """Returns the paths of a sample's image or, if it has none, those that its rejection gives."""
    paths = []
    for image in (image for part in parts if isinstance(part, Entry) for image in part.images):
        paths += [f.path for f in image.files] if isinstance(image, JoinedImage) else [image.path]
    return paths or [part.origin if isinstance(part, Entry) else part.path for part in parts]
