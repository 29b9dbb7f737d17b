"""Splits given as lists of names: `ImageSets/Segmentation/train.txt`, `val.txt` and the like."""

import collections
import posixpath
import re
from collections.abc import Iterable, Iterator

from maskrecords.sources import names, texts
from maskrecords.sources.entry import Entry
from maskrecords.sources.masks.mask_files import MaskFiles
from maskrecords.sources.matching.endings import PathEndings
from maskrecords.sources.source import Source
from maskrecords.storage.local import File
from maskrecords.text import counted, fold, listed

_HOME = re.compile(r"(?:^|/)(?:image_?sets|splits?|lists?|annotations)(?:/.*)?$", re.IGNORECASE)


class ImageLists:
    """Reads lists whose lines refer to the images of entries, by name, by path or by folder."""

    def __init__(self, source: Source, entries: Iterable[Entry]) -> None:
        self._source = source
        paths = dict.fromkeys(entry.images[0].path for entry in entries if entry.images)
        self._endings = PathEndings(paths)
        self._by_folder = collections.defaultdict(list)
        for path in paths:
            self._by_folder[fold(names.parent_name(path))].append(path)

    def read(self, file: File) -> Iterator[tuple[str, list[str]]]:
        """Yields each line of a list, with the paths of the images that it means."""
        text = texts.decode(file.path, self._source.reader.read(file))
        return ((line, self._find(line)) for _, line in texts.lines_of(text))

    def _find(self, line: str) -> list[str]:
        """A line may go on after the name, with a mask's path or a class."""
        line = fold(line).replace("\\", "/").strip('",;')
        for text in dict.fromkeys((line, *re.split(r"[\s,;]", line)[:1])):
            *folders, name = posixpath.normpath(text).split("/")
            # Lists outlive a conversion of the images, so the extension does not count.
            for stem in dict.fromkeys((name, names.without_extension(name))):
                closest = self._endings.closest([*folders, stem])
                if found := [path for path in closest if fold(names.stem_of(path)) == stem]:
                    return found
            if name in self._by_folder:
                return self._by_folder[name]
        return []


def with_listed_splits(source: Source, entries: list[Entry], notes: list[str]) -> Iterator[Entry]:
    """Yields each entry once for each split that lists it. Splits from folders override lists."""
    lists = collections.defaultdict(list)
    for file in source.listing.others:
        stem = names.stem_of(file.path).lower()
        if names.extension_of(file.path) == "txt" and stem in names.SPLIT_WORDS:
            lists[names.folder_of(file.path)].append(file)
    if not lists or any(entry.split for entry in entries):
        yield from entries
        return

    homes = collections.defaultdict(list)
    for folder in sorted(lists)[:64]:
        homes[_HOME.sub("", folder)].append(folder)
    splits: dict[str, set[str]] = {}
    for home, folders in homes.items():
        inside = [
            e for e in entries if e.images and e.images[0].path.startswith(names.below(home, ""))
        ]
        own = [folder for folder in folders if names.name_of(folder).lower() == "segmentation"]
        has_masks = any(isinstance(a, MaskFiles) for e in inside[:1000] for a in e.annotations)
        reader = ImageLists(source, inside)
        readings = [_read(lists[f], reader) for f in (own if has_masks and own else folders)]
        found, missing = max(readings, key=lambda reading: len(reading[0]))
        splits |= {e.key: found[e.images[0].path] for e in inside if e.images[0].path in found}
        if found and missing:
            notes.append(
                f"The split lists name {counted(len(missing), 'image')} that the source "
                f"lacks: {listed(missing, 3)}."
            )
    for entry in entries:
        if entry.key not in splits:
            yield entry
        for split in sorted(splits.get(entry.key, ())):
            yield entry._replace(split=split)


def _read(files: list[File], reader: ImageLists) -> tuple[dict[str, set[str]], list[str]]:
    """Returns the splits of each image that one folder's lists name, and the lines left over."""
    stems = {names.stem_of(file.path).lower(): file for file in files}
    if "train" in stems:
        stems.pop("trainval", None)
    found, missing = collections.defaultdict(set), []
    for stem, file in stems.items():
        for line, paths in reader.read(file):
            if not paths:
                missing.append(f"{line} in {file.path}")
            for path in paths:
                found[path].add(names.SPLIT_WORDS[stem])
    for path, splits in found.items():
        if "trainval" in stems and splits == {"train", "eval"}:
            found[path] = {"eval"}
    return found, missing
