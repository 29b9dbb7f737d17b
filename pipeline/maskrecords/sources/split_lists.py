"""Splits given as lists of names: `ImageSets/Segmentation/train.txt`, `val.txt` and the like."""

import collections
import posixpath
import re
from collections.abc import Iterator, Sequence

from maskrecords.sources import names, texts
from maskrecords.sources.entry import Entry
from maskrecords.sources.source import Source
from maskrecords.storage.local import File
from maskrecords.text import counted, fold, listed

_HOME = re.compile(r"(?:^|/)(?:image_?sets|splits?|lists?|annotations)(?:/.*)?$", re.IGNORECASE)


class EntryIndex:
    """Finds the samples that a line of a list means: by name, by path or by their folder."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._stems = collections.defaultdict(list)
        self._folders = collections.defaultdict(list)
        for place, entry in enumerate(entries):
            for image in entry.images[:1]:
                *folders, stem = fold(names.without_extension(image.path)).split("/")
                self._stems[stem].append((place, folders))
                self._folders["".join(folders[-1:])].append(place)

    def find(self, line: str) -> list[int]:
        """A line may go on after the name, with a mask's path or a class."""
        line = fold(line).replace("\\", "/").strip('",;')
        for text in dict.fromkeys((line, *re.split(r"[\s,;]", line)[:1])):
            *folders, name = posixpath.normpath(text).split("/")
            found = self._stems.get(name) or self._stems.get(names.without_extension(name))
            if found:
                shared = [names.shared_end(folders, other) for _, other in found]
                return [p for (p, _), n in zip(found, shared, strict=True) if n == max(shared)]
            if name in self._folders:
                return self._folders[name]
        return []


def read_list(source: Source, file: File) -> list[str]:
    return [line for _, line in texts.lines_of(texts.decode(file.path, source.reader.read(file)))]


def with_listed_splits(source: Source, entries: list[Entry], notes: list[str]) -> Iterator[Entry]:
    """Yields each entry once for each split that lists it. Splits from folders go first."""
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
        has_masks = any(hasattr(a, "files") for entry in inside[:1000] for a in entry.annotations)
        index = EntryIndex(inside)
        readings = [_read(source, lists[f], index) for f in (own if has_masks and own else folders)]
        found, missing = max(readings, key=lambda reading: len(reading[0]))
        splits |= {inside[place].key: listed for place, listed in found.items()}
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


def _read(
    source: Source, files: list[File], index: EntryIndex
) -> tuple[dict[int, set[str]], list[str]]:
    """Returns the splits of the samples that one folder's lists name, and the lines left over."""
    stems = {names.stem_of(file.path).lower(): file for file in files}
    if "train" in stems:
        stems.pop("trainval", None)
    found, missing = collections.defaultdict(set), []
    for stem, file in stems.items():
        for line in read_list(source, file):
            places = index.find(line)
            missing += [] if places else [f"{line} in {file.path}"]
            for place in places:
                found[place].add(names.SPLIT_WORDS[stem])
    for place, splits in found.items():
        if "trainval" in stems and splits == {"train", "eval"}:
            found[place] = {"eval"}
    return found, missing
