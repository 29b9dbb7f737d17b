"""YOLO: a text file an image, with a class and a box or polygon on each line."""

import collections
import dataclasses
import functools
import posixpath
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from maskrecords import storage
from maskrecords.errors import SampleError, UsageError
from maskrecords.sources import names, texts
from maskrecords.sources.entry import Entry, Frame, Labels
from maskrecords.sources.hashing import stored_as
from maskrecords.sources.layout import Convention, Layout
from maskrecords.sources.masks.class_tables import (
    ClassRow,
    ClassTable,
    find_class_table,
    rows_of_document,
)
from maskrecords.sources.matching import by_reference, trees
from maskrecords.sources.source import Source, choose
from maskrecords.sources.split_lists import EntryIndex, read_list, with_listed_splits
from maskrecords.sources.splits import folder_splits
from maskrecords.storage.local import File
from maskrecords.text import counted, fold, listed

_LINE = re.compile(
    rb"^(\xef\xbb\xbf)?\s*\d+(\.0*)?([ \t,]+[-+]?[\d.]+([eE][-+]?\d+)?){4,}\s*$", re.M
)
_NOT_LABELS = re.compile(r"classes|labels|notes|readme.*|licen[cs]e.*", re.IGNORECASE)
# Coordinates are shares of the image. Some overhang is usual; more than this means pixels.
_MOST_COORDINATE = 4


@stored_as("YoloFile", "file has_keypoints")
@dataclasses.dataclass(frozen=True)
class YoloFile:
    """A label file. With `has_keypoints`, what follows a line's box is not a polygon."""

    file: File
    has_keypoints: bool = False

    def draw(self, frame: Frame, labels: Labels) -> None:
        lines = list(texts.lines_of(texts.decode(self.file.path, frame.files.read(self.file))))
        frame.files.limits.check_instances(self.file.path, len(lines))
        size = np.array(frame.shape[::-1])
        for number, line in lines:
            label, points = self._parse(number, line, frame)
            points = points * size
            if len(points) == 2:
                centre, extent = points
                labels.add_box(label, (*(centre - extent / 2), *(centre + extent / 2)), frame.shape)
            else:
                labels.add_polygons(label, [points], frame.shape)

    def _parse(self, number: int, line: str, frame: Frame) -> tuple[str, np.ndarray]:
        """Returns a line's class and its `[N, 2]` numbers."""

        def fault(expected: str, found: str, fix: str = "Mend that line.") -> SampleError:
            return SampleError(
                self.file.path, f"expected {expected} on line {number}, found {found}. {fix}"
            )

        try:
            first, *numbers = map(float, line.partition("#")[0].split())
        except ValueError:
            raise fault(
                "numbers with decimal points, and spaces between", repr(line[:60])
            ) from None
        numbers = numbers[:4] if self.has_keypoints else numbers
        expected = "a class, then a box's 4 numbers or a polygon's x y pairs"
        visibilities = set(numbers[6::3])
        if len(numbers) % 3 == 1 and 2 in visibilities and visibilities <= {0, 1, 2}:
            fix = "To read the boxes, give the YAML file `names` and `kpt_shape`."
            raise fault(expected, "keypoints", fix)
        if len(numbers) % 2 or not first.is_integer() or first < 0:
            raise fault(expected, repr(line[:60]), "Mend that line, or drop its confidence.")
        if not all(abs(value) <= _MOST_COORDINATE for value in numbers):
            fix = "Divide them by the image's width and height."
            raise fault("coordinates from 0 to 1", f"{max(numbers, key=abs):g}", fix)
        known = frame.meaning.names
        if known and int(first) not in known:
            fix = "Add its name to the class list."
            raise fault(f"a class from {min(known)} to {max(known)}", f"{first:g}", fix)
        return known.get(int(first), str(int(first))), np.array(numbers).reshape(-1, 2)


class Yolo(Layout):
    name = "yolo"
    looks_for = "images/x.jpg with labels/x.txt"
    convention = Convention(is_numbered=True)

    @functools.cached_property
    def _config(self) -> tuple[str, dict[str, Any]]:
        """The path and content of the YAML file that names the classes."""
        found = []
        for file in sorted(self.source.documents("yaml", "yml"), key=lambda f: f.path.count("/"))[
            :32
        ]:
            data = self.source.reader.read(file)
            if self.source.named or re.search(rb"names[\"']?\s*:", data.replace(b"\0", b"")):
                content = texts.parse_yaml(file.path, data)
                if isinstance(content, dict) and "names" in content:
                    found.append((file.path, content))
        found = [one for one in found if one[0].count("/") == found[0][0].count("/")]
        if any(content["names"] != found[0][1]["names"] for _, content in found):
            raise UsageError(
                f"{self.source.root}: expected one YOLO configuration, found different classes in "
                f"{listed(path for path, _ in found)}. Give the one to read as SRC."
            )
        return found[0] if found else ("", {})

    @functools.cached_property
    def class_table(self) -> ClassTable | None:
        path, config = self._config
        if self.source.options.classes or not config:
            return find_class_table(self.source)
        try:
            if isinstance(given := config["names"], str):
                raise ValueError(repr(given))
            rows = rows_of_document(given)
        except (ValueError, TypeError) as error:
            raise SampleError(
                path, f"expected `names` to list the classes, found {error}. Mend it."
            ) from None
        rows = [
            ClassRow(row.name, i if row.value is None else row.value) for i, row in enumerate(rows)
        ]
        return ClassTable(path, rows) if rows else None

    @functools.cached_property
    def _images(self) -> dict[File, str]:
        """Each image's key."""
        source = self.source
        base, files = source.select("images") if source.options.images else ("", source.listing[0])
        return {file: names.key_of(file.path[len(base) :].lstrip("/")) for file in files}

    @functools.cached_property
    def _label_files(self) -> dict[File, str | None]:
        """Each label file's image, by its key."""
        files = [f for f in self.source.listing.others if names.extension_of(f.path) == "txt"]
        keys = {fold(key): key for key in self._images.values()} if files else {}
        exact = set(keys and self._images.values())
        found = {}
        for file in files:
            own = names.key_of(file.path)
            key = own if own in exact else keys.get(fold(own))
            if not key and names.says(names.folder_of(own), names.MASK_WORDS):
                key = self._keys_by_place.get(_place_of(own))
            stem = names.name_of(own).lower()
            if key or not (_NOT_LABELS.fullmatch(stem) or stem in names.SPLIT_WORDS):
                found[file] = key
        return found

    @functools.cached_property
    def _keys_by_place(self) -> dict[tuple[object, ...], str]:
        """For trees such as `train_images` and `train_labels`."""
        return {_place_of(key): key for key in self._images.values()}

    def _holds_labels(self, file: File) -> bool:
        try:
            return bool(_LINE.search(self.source.reader.read(file)[:100_000].replace(b"\r", b"\n")))
        except SampleError:
            return False

    def evidence(self) -> str | None:
        if self.source.named:
            return self._config[0] or None
        files = [file for file, key in self._label_files.items() if key or _is_in_labels(file)]
        probes = choose((file for file in files if file.size), 8, lambda file: file.path)
        found = next((file.path for file in probes if self._holds_labels(file)), None)
        return found or (files and self._config[0]) or None

    def scan(self) -> Iterator[Entry]:
        self._move_to_data()
        config = self._config[1]
        labelled = collections.defaultdict(list)
        folders = {names.folder_of(file.path) for file, key in self._label_files.items() if key}
        for file, key in self._label_files.items():
            if key:
                labelled[key].append(YoloFile(file, "kpt_shape" in config))
            elif _is_in_labels(file) or (
                names.folder_of(file.path) in folders and self._holds_labels(file)
            ):
                yield Entry(file.path, origin=file.path)

        # Pictures in other folders, such as plots of a training run, are no samples.
        folders = {
            names.folder_of(file.path) for file, key in self._images.items() if key in labelled
        }
        files = [
            file
            for file in self._images
            if (folder := names.folder_of(file.path)) in folders
            or any(map(trees.says_images, folder.split("/")))
            or self.source.options.images
        ]
        if rest := sorted(file.path for file in self._images.keys() - files):
            self.notes.append(
                f"Left out {counted(len(rest), 'picture')} outside the image folders: "
                f"{listed(rest, 3)}."
            )
        entries = [
            Entry(self._images[f], (f,), tuple(labelled.get(self._images[f], ()))) for f in files
        ]
        if configured := self._configured_splits(entries):
            for place, entry in enumerate(entries):
                yield from (entry._replace(split=split) for split in configured.get(place, [None]))
            return
        splits = folder_splits({names.folder_of(entry.key) for entry in entries})
        entries = [e._replace(split=splits.get(names.folder_of(e.key))) for e in entries]
        yield from with_listed_splits(self.source, entries, self.notes)

    def _move_to_data(self) -> None:
        """Follows the `path` of a configuration that was given as SRC, if it leads anywhere."""
        source, path = self.source, self._config[1].get("path")
        if source.named and isinstance(path, str) and path:
            for start in (source.root, posixpath.dirname(source.root)):
                moved = Source(storage.locate(storage.join(start, path)), source.options)
                is_above = f"{source.root}/".startswith(f"{moved.root.rstrip('/')}/")
                if not (is_above and source.listing.pictures) and any(moved.listing):
                    self.source = moved
                    return

    def _configured_splits(self, entries: list[Entry]) -> dict[int, list[str | None]]:
        """Returns the splits of each entry. Paths are often stale, so their ends are matched."""
        path, config = self._config
        folders = collections.defaultdict(list)
        for place, entry in enumerate(entries):
            folders[f"/{names.folder_of(entry.images[0].path)}/"].append(place)
        found: dict[int, list[str | None]] = collections.defaultdict(list)
        for word, given in config.items():
            if not (split := names.SPLIT_WORDS.get(word.lower())) or given in ("", "null", "~"):
                continue
            for written in given if isinstance(given, list) else [given]:
                places = self._places(by_reference.plain_path(str(written)), folders, entries)
                if not places:
                    self.notes.append(f"{path} gives {written!r} for {word}, which has no image.")
                for place in places:
                    found[place].append(split)
        return found

    def _places(
        self, written: str, folders: dict[str, list[int]], entries: list[Entry]
    ) -> list[int]:
        parts = [part for part in written.split("/") if part not in ("", ".", "..")]
        if written.lower().endswith(".txt"):
            lists = [f for f in self.source.listing.others if names.name_of(f.path) == parts[-1]]
            index = EntryIndex(entries)
            return [
                p for f in lists[:1] for line in read_list(self.source, f) for p in index.find(line)
            ]
        # The end of `valid/images` alone would match the images of every split.
        least = (
            2 if len(parts) > 1 and not names.without_roles(parts[-1]) and len(folders) > 1 else 1
        )
        for start in range(len(parts) - least + 1):
            tail = f"/{'/'.join(parts[start:])}/"
            matches = [f for f in folders if f.startswith(tail)] or [
                f for f in folders if tail in f
            ]
            if matches:
                return [place for folder in matches for place in folders[folder]]
        return []


def _place_of(key: str) -> tuple[object, ...]:
    *folders, stem = key.split("/")
    return trees.folder_at(folders).place, fold(stem)


def _is_in_labels(file: File) -> bool:
    return "labels" in file.path.lower().split("/")[:-1]
