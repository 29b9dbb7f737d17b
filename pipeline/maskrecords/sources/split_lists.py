"""Splits given as lists of names: `ImageSets/Segmentation/train.txt`, `val.txt` and the like."""

import collections
import itertools
import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator

from maskrecords.sources import names, texts
from maskrecords.sources.decisions import undecided
from maskrecords.sources.entry import Entry
from maskrecords.sources.layout import Layout
from maskrecords.sources.masks.mask_files import MaskFiles
from maskrecords.sources.matching.endings import PathEndings
from maskrecords.sources.matching.mask_names import cuts
from maskrecords.sources.parts.claims import Claims
from maskrecords.sources.parts.cutting import Cut, Cuts, open_text
from maskrecords.sources.remarks import COUNT, EXAMPLES, Remark
from maskrecords.sources.source import Source
from maskrecords.sources.splits import split_in
from maskrecords.storage.local import File
from maskrecords.text import fold, listed

_HOME = re.compile(r"(?:^|/)(?:image_?sets|splits?|lists?|annotations)(?:/.*)?$", re.IGNORECASE)


class ImageLists:
    """Reads lists whose lines refer to the images of entries, by name, by path or by folder."""

    def __init__(self, source: Source, entries: Iterable[Entry]) -> None:
        self._source = source
        paths = dict.fromkeys(entry.images[0].path for entry in entries if entry.images)
        self._endings = PathEndings(paths)
        self._by_other_name = collections.defaultdict(list)
        for path in paths:
            self._by_other_name[fold(names.parent_name(path))].append(path)
            # mmsegmentation's lists give `a` for `a_img.jpg`, and nnU-Net's for `a_0000.nii.gz`.
            start, end = next(cuts(names.stem_of(path)), ("", ""))
            if end.lower() in names.IMAGE_WORDS or end == "0000":
                self._by_other_name[fold(start)].append(path)

    def read(self, file: File) -> Iterator[tuple[str, list[str]]]:
        """Yields each line of a list, with the paths of the images that it means."""
        if not (excerpt := self._source.excerpt(file)):
            text = texts.decode(file.path, self._source.reader.read(file))
            return ((line, self._find(line)) for _, line in texts.lines_of(text))
        # A line that names a folder is every part's, and finds its images only in some.
        of_folders = ((line, found) for line in excerpt.header if (found := self._find(line)))
        return itertools.chain(of_folders, ((line, self._find(line)) for line in excerpt.records))

    def _find(self, line: str) -> list[str]:
        for text in _readings(fold(line)):
            *folders, name = posixpath.normpath(text).split("/")
            # Lists outlive a conversion of the images, so the extension does not count.
            for stem in dict.fromkeys((name, names.without_extension(name))):
                closest = self._endings.closest([*folders, stem])
                if found := [path for path in closest if fold(names.stem_of(path)) == stem]:
                    return found
            if name in self._by_other_name:
                return self._by_other_name[name]
        return []


def _readings(line: str) -> Iterable[str]:
    """A line may go on after the name, with a mask's path or a class."""
    line = line.replace("\\", "/").strip('",;')
    return dict.fromkeys((line, *re.split(r"[\s,;]", line)[:1]))


def cut_list(file: File, claims: Claims) -> Cuts | None:
    """Cuts a text file that is named for a split, and is no image's own label file."""

    def cuts_of_lines() -> Cuts:
        folders = []
        with open_text(file.path) as stream:
            for _, line in texts.filled_lines(stream):
                readings = [posixpath.normpath(text) for text in _readings(line)]
                found = [claims.look_up(text) for text in readings]
                known = {bundle for bundle, is_known in found if is_known}
                if len(known) > 1:
                    raise ValueError(f"the line {line!r} may name either of two samples")
                if not known and any(claims.is_folder(names.name_of(text)) for text in readings):
                    folders.append(line)
                else:
                    yield Cut(min(known, default=found[-1][0]), line, str(bool(known)))
        return folders

    name = names.name_of(file.path)
    is_list = re.fullmatch(r"(?i)\D*(20\d\d)?\.txt", name) and split_in(name)
    return cuts_of_lines() if is_list and not claims.look_up(file.path)[1] else None


def with_listed_splits(layout: Layout, entries: list[Entry]) -> Iterator[Entry]:
    """Yields each entry once for each split that lists it. Splits from folders override lists."""
    source = layout.source
    lists: dict[str, list[File]] = collections.defaultdict(list)
    empty: list[File] = []
    for file in source.listing.others:
        is_list = names.extension_of(file.path) == "txt"
        names_a_split = is_list and names.stem_of(file.path).lower() in names.SPLIT_WORDS
        if names_a_split and not source.may_leave(file.path):
            (lists[names.folder_of(file.path)] if file.size else empty).append(file)
    if any(entry.split for entry in entries):
        layout.leave((f for files in lists.values() for f in files), "The folders give the splits.")
        lists.clear()

    homes = collections.defaultdict(list)
    image_folders = {names.folder_of(entry.images[0].path) for entry in entries if entry.images}
    with_images = {"", *image_folders, *names.children_of(image_folders)}
    for folder in sorted(lists):
        home = _HOME.sub("", folder)
        while home not in with_images:
            home = names.folder_of(home)
        homes[home].append(folder)
    splits: dict[str, set[str]] = {}
    for home, folders in homes.items():
        start = f"{home}/" if home else ""
        inside = [e for e in entries if e.images and e.images[0].path.startswith(start)]
        found = _splits_in_home(layout, inside, {folder: lists[folder] for folder in folders})
        splits |= {e.key: found[e.images[0].path] for e in inside if e.images[0].path in found}
    if all(entry.split or entry.key in splits for entry in entries if entry.images):
        layout.leave(empty, "It is empty, and every image is in another split.")
    for entry in entries:
        if entry.key not in splits:
            yield entry
        for split in sorted(splits.get(entry.key, ())):
            yield entry._replace(split=split)


def _splits_in_home(
    layout: Layout, entries: list[Entry], lists: dict[str, list[File]]
) -> dict[str, set[str]]:
    """Reads the folder of lists that names the most of these entries' images."""
    own = [folder for folder in lists if names.name_of(folder).lower() == "segmentation"]
    has_masks = any(isinstance(a, MaskFiles) for entry in entries for a in entry.annotations)
    reader = ImageLists(layout.source, entries)
    readings = {f: _read(lists[f], reader) for f in (own if has_masks and own else lists)}
    folder = max(readings, key=lambda folder: len(readings[folder][0]))
    found, missing = readings[folder]
    if not found:
        return {}
    rivals = [
        f for f, (other, _) in readings.items() if len(other) == len(found) and other != found
    ]
    if rivals and layout.source.keeps_splits:
        flags = " ".join(f"--allow-unused {shlex.quote(f'{rival}/*.txt')}" for rival in rivals)
        raise undecided(
            f"the lists in {listed([folder, *rivals])} split the same images in different ways",
            {flags: f"those in {folder} hold", "--splits train=0.8,eval=0.2": "none does"},
        )
    layout.use(*lists[folder])
    layout.leave(
        (f for files in lists.values() for f in files),
        f"The lists in {folder or 'SRC'} give the splits.",
    )
    note_missing(layout, missing)
    return found


def note_missing(layout: Layout, lines: list[str]) -> None:
    text = f"The split lists name {COUNT} that the source lacks: {EXAMPLES}."
    layout.notes.append(Remark(text, lines, "image"))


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
