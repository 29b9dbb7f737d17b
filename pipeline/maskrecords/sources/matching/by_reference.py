"""Finds the image files that an annotation file or a table names."""

import collections
import posixpath
import unicodedata
from collections.abc import Collection, Sequence

from maskrecords.sources import names
from maskrecords.sources.listing import PICTURE_EXTENSIONS
from maskrecords.sources.source import Source, choose
from maskrecords.sources.splits import split_of_path
from maskrecords.storage.local import File
from maskrecords.text import fold

_VOTERS = 200
_NOT_IMAGES = names.MASK_WORDS | names.PREVIEW_WORDS | {"panoptic"}
_ANNOTATION_FOLDERS = names.MASK_WORDS | {"json", "jsons", "meta", "metadata"}


def plain_path(written: str) -> str:
    """Returns a path with forward slashes and without needless dots."""
    text = written.strip().replace("\\", "/")
    return text if "://" in text or not text else posixpath.normpath(text)


def key_of_written(path: str) -> str:
    """Returns the key for an image's path as a file of annotations gives it."""
    if names.extension_of(path) in PICTURE_EXTENSIONS:
        path = names.without_extension(path)
    parts = unicodedata.normalize("NFC", path).rpartition("://")[2].split("/")
    return "/".join(part for part in parts if part not in ("", "..") and not part.endswith(":"))


def around_annotations(source: Source) -> Source:
    """Where SRC is a file in a folder such as `annotations`, makes the folder above the root."""
    above, folder = posixpath.split(source.root)
    if not source.named or folder.lower() not in _ANNOTATION_FOLDERS:
        return source
    return Source(
        above, source.options, source.named._replace(path=f"{folder}/{source.named.path}")
    )


class ImageFinder:
    """Knows the pictures of a source by name, with and without extension."""

    def __init__(self, files: Sequence[File]) -> None:
        self.files = files
        self._by_name = collections.defaultdict(list)
        for file in files:
            name = fold(names.name_of(file.path))
            for spelling in {name, names.without_extension(name)}:
                self._by_name[spelling].append(file)

    @classmethod
    def of(cls, source: Source) -> "ImageFinder":
        return cls(source.select("images")[1] if source.options.images else source.listing.pictures)

    def resolve(
        self, paths: Collection[str], document: str, for_masks: bool = False
    ) -> dict[str, list[File]]:
        """Returns the files that each path may mean. There should be one.

        The paths of one document start from one folder, which is found first. So a missing image
        is never replaced by its namesake in another split.
        """
        split = split_of_path(document)
        base = self._base(paths, document, for_masks)
        found = {path: self._below(base, path) for path in paths}
        taken = {file for files in found.values() for file in files}
        written = {fold(names.folder_of(path)) for path, files in found.items() if files}
        for path in paths:
            # The files of this folder are where the document says, so this one is missing.
            if found[path] or ("/" in path and fold(names.folder_of(path)) in written):
                continue
            others = [
                file
                for file in self._by_name.get(fold(names.name_of(path)), ())
                if file not in taken
                and not _are_rivals(split, split_of_path(names.folder_of(file.path)))
                and (for_masks or not names.says(_last_folder(file.path), _NOT_IMAGES))
            ]
            folders = fold(path).split("/")[:-1]
            shared = [names.shared_end(folders, fold(f.path).split("/")[:-1]) for f in others]
            found[path] = [f for f, n in zip(others, shared, strict=True) if n == max(shared)]
        return found

    def _starts(self, path: str) -> list[tuple[str, File]]:
        """Returns the files whose paths end with `path`, each with the folder that it starts in."""
        parts = [part for part in fold(path).split("/") if part != ".."]
        found = []
        for file in self._by_name.get(parts[-1], ()) if parts else ():
            own = fold(file.path).split("/")
            if own[-len(parts) : -1] == parts[:-1]:
                found.append(("/".join(own[: -len(parts)]), file))
        return found

    def _below(self, base: str | None, path: str) -> list[File]:
        found = [file for start, file in self._starts(path) if start == base]
        if len(found) > 1:
            return [file for file in found if file.path.endswith(path)] or found
        return found

    def _base(self, paths: Collection[str], document: str, for_masks: bool) -> str | None:
        voters = choose(paths, _VOTERS, str)
        votes = collections.Counter(start for path in voters for start, _ in self._starts(path))
        split, home = split_of_path(document), fold(names.folder_of(document))
        stem = fold(names.stem_of(document))

        def merit(base: str) -> tuple[object, ...]:
            own, folder = split_of_path(base), names.name_of(base)
            return (
                names.says(folder, _NOT_IMAGES) == for_masks or base == home,
                2 * votes[base] >= max(votes.values()),
                bool(split) and own == split,
                not _are_rivals(split, own),
                folder == stem if for_masks else bool(home) and f"{base}/".startswith(f"{home}/"),
                votes[base],
                -len(base),
                base,
            )

        return max(votes, key=merit, default=None)


def _are_rivals(split: str | None, other: str | None) -> bool:
    return bool(split and other and split != other)


def _last_folder(path: str) -> str:
    return names.name_of(names.folder_of(path))


def missing_image(written: str) -> str:
    return (
        f"expected the image {written!r}, found no such file. Add it, give --images if it lies "
        "elsewhere, or remove its labels."
    )
