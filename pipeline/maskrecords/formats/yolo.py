"""YOLO: one text file per image, with a class and a box or polygon on each line."""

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
from maskrecords.sources.masks.class_tables import ClassRow, ClassTable, rows_of_document
from maskrecords.sources.matching import by_reference, trees
from maskrecords.sources.matching.label_files import LabelFiles
from maskrecords.sources.source import Source, choose_files, shallowest
from maskrecords.sources.split_lists import ImageLists, with_listed_splits
from maskrecords.sources.splits import with_folder_splits
from maskrecords.storage.local import File
from maskrecords.text import listed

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
            reason = f"expected {expected} on line {number}, found {found}. {fix}"
            return SampleError(self.file.path, reason)

        try:
            first, *numbers = map(float, line.partition("#")[0].split())
        except ValueError:
            expected = "numbers with decimal points, and spaces between"
            raise fault(expected, repr(line[:60])) from None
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
    extensions = ("yaml", "yml")
    convention = Convention(is_numbered=True)

    @functools.cached_property
    def _config(self) -> tuple[str, dict[str, Any]]:
        """The path and content of the YAML file that names the classes."""
        found = []
        for file in shallowest(self.source.documents("yaml", "yml"), 32):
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
            return super().class_table
        try:
            if isinstance(given := config["names"], str):
                raise ValueError(repr(given))
            rows = rows_of_document(given)
        except (ValueError, TypeError) as error:
            reason = f"expected `names` to list the classes, found {error}. Mend it."
            raise SampleError(path, reason) from None
        rows = [ClassRow(r.name, i if r.value is None else r.value) for i, r in enumerate(rows)]
        return ClassTable(path, rows) if rows else None

    @functools.cached_property
    def _pairing(self) -> LabelFiles:
        return LabelFiles(self.source)

    @functools.cached_property
    def _label_files(self) -> dict[File, str | None]:
        """Each label file, with the key of its image if it has one."""
        found = {}
        for file in self.source.listing.others:
            if names.extension_of(file.path) == "txt":
                key, stem = self._key_of_image(file), names.stem_of(file.path).lower()
                if key or not (_NOT_LABELS.fullmatch(stem) or stem in names.SPLIT_WORDS):
                    found[file] = key
        return found

    def _key_of_image(self, label_file: File) -> str | None:
        images = self._pairing.images_of(label_file) or self._pairing.in_twin_tree(label_file)
        return self._pairing.keys[images[-1]] if images else None

    def _holds_labels(self, file: File) -> bool:
        return bool(_LINE.search(self.source.peek(file)[:100_000].replace(b"\r", b"\n")))

    def evidence(self) -> str | None:
        if self.source.named:
            return self._config[0] or None
        files = [file for file, key in self._label_files.items() if key or _is_in_labels(file)]
        probes = choose_files((file for file in files if file.size), 8)
        if found := next((file for file in probes if self._holds_labels(file)), None):
            return found.path
        return self._config[0] if files else None

    def scan(self) -> Iterator[Entry]:
        self._move_to_data()
        config, keys = self._config[1], self._pairing.keys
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
        folders = {names.folder_of(file.path) for file, key in keys.items() if key in labelled}
        files = [
            file
            for file in keys
            if (folder := names.folder_of(file.path)) in folders
            or any(map(trees.says_images, folder.split("/")))
            or self.source.options.images
        ]
        self._note_left_out(sorted(keys.keys() - files), "picture", "outside the image folders")
        entries = [Entry(keys[f], (f,), tuple(labelled.get(keys[f], ()))) for f in files]
        if configured := self._configured_splits(entries):
            for entry in entries:
                for split in configured.get(entry.images[0].path, [None]):
                    yield entry._replace(split=split)
        else:
            yield from with_listed_splits(self.source, with_folder_splits(entries), self.notes)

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

    def _configured_splits(self, entries: list[Entry]) -> dict[str, list[str | None]]:
        """Returns the splits that the configuration gives each image, by the image's path."""
        path, config = self._config
        found: dict[str, list[str | None]] = collections.defaultdict(list)
        for word, given in config.items():
            if not (split := names.SPLIT_WORDS.get(word.lower())) or given in ("", "null", "~"):
                continue
            for written in given if isinstance(given, list) else [given]:
                images = self._images_at(by_reference.plain_path(str(written)), entries)
                if not images:
                    self.notes.append(f"{path} gives {written!r} for {word}, which has no image.")
                for image in images:
                    found[image].append(split)
        return found

    def _images_at(self, written: str, entries: list[Entry]) -> list[str]:
        """Returns the images of a list or a folder. Its path is often stale, so its end is used."""
        parts = [part for part in written.split("/") if part not in ("", ".", "..")]
        if written.lower().endswith(".txt"):
            lists = [f for f in self.source.listing.others if names.name_of(f.path) == parts[-1]]
            lines = ImageLists(self.source, entries).read(lists[0]) if lists else ()
            return [path for _, paths in lines for path in paths]
        folders = collections.defaultdict(list)
        for entry in entries:
            folders[f"/{names.folder_of(entry.images[0].path)}/"].append(entry.images[0].path)
        # The end of `valid/images` alone would match the images of every split.
        ends_in_role = len(parts) > 1 and not names.without_roles(parts[-1])
        for start in range(len(parts) - 1 if ends_in_role and len(folders) > 1 else len(parts)):
            tail = f"/{'/'.join(parts[start:])}/"
            matches = [folder for folder in folders if tail in folder]
            if matches := [folder for folder in matches if folder.startswith(tail)] or matches:
                return [path for folder in matches for path in folders[folder]]
        return []


def _is_in_labels(file: File) -> bool:
    return "labels" in file.path.lower().split("/")[:-1]
