"""What an unused file is compared with: the source's pictures, and which of them have labels."""

import collections
from collections.abc import Collection, Sequence

from maskrecords.sources import names
from maskrecords.sources.accounting.ledger import Found
from maskrecords.sources.array_files import is_nifti
from maskrecords.sources.entry import Entry
from maskrecords.sources.listing import by_folder
from maskrecords.sources.matching.mask_names import cuts, starts_of
from maskrecords.sources.source import Source
from maskrecords.storage.local import File
from maskrecords.text import fold


def _stem(path: str) -> str:
    return fold(names.stem_of(path))


def _start(path: str) -> str:
    return fold(names.name_of(path)).partition(".")[0]


def _ways_to_name(entries: Sequence[Entry]) -> list[set[str]]:
    paths = [entry.images[0].path for entry in entries]
    keys = {fold(names.name_of(entry.key)) for entry in entries}
    volumes = (p for p, entry in zip(paths, entries, strict=True) if entry.annotations)
    cases = {fold(names.parent_name(path)) for path in volumes if is_nifti(path)}
    cases -= names.SPLIT_WORDS.keys()
    return [set(map(_stem, paths)), keys, cases if len(cases) > 1 else set()]


class KnownImages:
    """An index of a source's pictures by their stems, whatever their case.

    Attributes:
        pictures: All that were listed, masks included.
        has_labels: For each stem, whether the labels of an image with that stem are known.
        sample_names: Each way in which a list could name the labelled samples, or all pictures if
            none is labelled: by their images' stems, their keys, or their volumes' folders.
        folders: The folders in which the layout found images.
        are_plain: No label at all was read.
        lack_splits: The source's splits are wanted, but none was read.
    """

    def __init__(self, source: Source, found: Found, entries: Sequence[Entry]) -> None:
        listings = source.listings.values()
        self.pictures = {file for listing in listings for file in listing.pictures}
        parts = (part for parts in found.values() for part in parts if isinstance(part, Entry))
        self.folders = {names.folder_of(image.path) for part in parts for image in part.images}
        others = {_start(file.path) for listing in listings for file in listing.others}
        used = {names.folder_of(entry.images[0].path) for entry in entries} or self.folders
        # Elsewhere, only a folder in which most pictures have a companion can be a data set's.
        self._counts = collections.Counter(
            _stem(file.path)
            for folder, files in by_folder(list(self.pictures)).items()
            if folder in used or 2 * sum(_start(f.path) in others for f in files) > len(files)
            for file in files
        )
        self.has_labels = {_stem(file.path): False for file in self.pictures}
        for entry in entries:
            if entry.is_labelled:
                self.has_labels[_stem(entry.images[0].path)] = True
                self.has_labels[fold(names.name_of(entry.key))] = True
        labelled = [entry for entry in entries if entry.is_labelled]
        self.sample_names = _ways_to_name(labelled) if labelled else [set(self.has_labels)]
        self.are_plain = not any(self.has_labels.values())
        self.lack_splits = source.keeps_splits and not any(entry.split for entry in entries)
        self._by_start = collections.defaultdict(list)
        for stem in self._counts:
            if (start := next(cuts(stem), ("", ""))[0])[-1:].isdigit():
                self._by_start[start].append(stem)

    def namesakes(self, file: File) -> Collection[str]:
        """Returns the stems of the other pictures that a file or its folder is named after."""
        own = _stem(file.path)
        # A number at the end of a longer name is more often a count than an image's name.
        ends = (end for _, end in cuts(own) if not end.isdigit() or own.count("_") == 1)
        stems = {*starts_of(own), *ends, fold(names.parent_name(file.path))}
        stems = {stem for stem in stems if stem in self._counts or self.has_labels.get(stem)}
        if file not in self.pictures:
            return stems.union(self._by_start.get(own, ()))
        is_among_images = names.folder_of(file.path) in self.folders
        is_alone = is_among_images and self._counts[own] == 1 and not self.has_labels[own]
        return stems - {own} if is_alone else stems
