"""Pairs images with label files of the same name, as LabelMe and LabelImg write them."""

import collections
from collections.abc import Iterator, Sequence

from maskrecords.errors import Rejection
from maskrecords.sources import names
from maskrecords.sources.entry import Entry
from maskrecords.sources.source import Source
from maskrecords.sources.split_lists import with_listed_splits
from maskrecords.sources.splits import folder_splits, split_of_path
from maskrecords.storage.local import File
from maskrecords.text import fold, listed

_NOT_IMAGES = names.PREVIEW_WORDS | {"mask", "masks", "class", "object"}


class Sidecars:
    """The images of a source, by the label file that each would have."""

    def __init__(self, source: Source) -> None:
        self._source = source
        base, files = source.select("images") if source.options.images else ("", source.listing[0])
        self._keys = {file: names.key_of(file.path[len(base) :].lstrip("/")) for file in files}
        self._by_path = {fold(file.path): file for file in files}
        self._by_key = collections.defaultdict(list)
        self._by_stem = collections.defaultdict(list)
        for file, key in self._keys.items():
            self._by_key[fold(key)].append(file)
            if not names.says(names.name_of(names.folder_of(file.path)), _NOT_IMAGES):
                self._by_stem[fold(names.name_of(key))].append(file)

    def images_of(self, label_file: File) -> list[File]:
        """Returns the images with the file's name, beside it or at its place in their own tree."""
        key = names.key_of(label_file.path)
        found = self._by_key.get(fold(key), [])
        return [file for file in found if self._keys[file] == key] or found

    def at(self, path: str) -> list[File]:
        file = self._by_path.get(fold(path))
        return [file] if file else []

    def called(self, name: str, label_path: str = "") -> list[File]:
        """Returns the image with this name if there is only one, and it is in no other split."""
        found = self._by_stem.get(fold(names.without_extension(name)), [])
        splits = {split_of_path(names.folder_of(p)) for p in (label_path, *(f.path for f in found))}
        return found if len(found) == 1 and len(splits - {None}) < 2 else []

    def key_of(self, label_file: File, images: Sequence[File]) -> str:
        own = names.key_of(label_file.path)
        return self._keys.get(images[0], own) if images else own

    def completed(self, entries: list[Entry], notes: list[str]) -> Iterator[Entry | Rejection]:
        """Adds the images that have no label file, and gives each entry its split."""
        used = {image for entry in entries for image in entry.images}
        keys = collections.defaultdict(list)
        for entry in entries:
            keys[entry.key].append(entry.origin)
        for key, paths in keys.items():
            if len(paths) > 1:
                reason = f"expected one label file for {key!r}, found {listed(paths)}. Keep one."
                yield Rejection(key, paths[0], reason)
        if not self._source.named:
            entries = entries + [
                Entry(key, (file,))
                for file, key in self._keys.items()
                if file not in used
                and key not in keys
                and not names.says(names.folder_of(file.path), _NOT_IMAGES)
            ]
        splits = folder_splits({names.folder_of(entry.key) for entry in entries})
        entries = [e._replace(split=splits.get(names.folder_of(e.key))) for e in entries]
        yield from with_listed_splits(self._source, entries, notes)
