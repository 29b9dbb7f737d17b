"""YOLO: one text file per image, with a class and a box or polygon on each line."""

import collections
import dataclasses
import functools
import posixpath
import re
from collections.abc import Iterator
from typing import Any

from maskrecords import storage
from maskrecords.errors import DataError, Rejection, SampleError, UsageError
from maskrecords.formats.yolo.label_files import YoloFile, may_hold_keypoints
from maskrecords.sources import names, texts
from maskrecords.sources.decisions import Evidence
from maskrecords.sources.entry import Entry
from maskrecords.sources.layout import Convention, Layout, Rank
from maskrecords.sources.masks.class_tables import ClassRow, ClassTable, rows_of_document
from maskrecords.sources.matching import by_reference, trees
from maskrecords.sources.matching.label_files import LabelFiles, several_label_files
from maskrecords.sources.matching.uploads import Uploads
from maskrecords.sources.parts.naming import BY_STEM, Naming
from maskrecords.sources.source import choose_files
from maskrecords.sources.split_lists import ImageLists, note_missing, with_listed_splits
from maskrecords.sources.splits import split_in, with_folder_splits
from maskrecords.storage.local import File
from maskrecords.text import counted, fold, listed

_LINE = re.compile(
    rb"^(\xef\xbb\xbf)?\s*\d+(\.0*)?([ \t,]+[-+]?[\d.]+([eE][-+]?\d+)?){4,}\s*$", re.M
)
_CONFIG_FIELD = re.compile(rb"\b(names|nc)[\"']?\s*:")
_NOT_LABELS = re.compile(r"classes|labels|notes|readme.*|licen[cs]e.*", re.IGNORECASE)
_READ_FIELDS = {"names", "nc", "path", "kpt_shape", "task", *names.SPLIT_WORDS}
_PROBED_FILES = 64


class Yolo(Layout):
    name = "yolo"
    looks_for = "images/x.jpg with labels/x.txt"
    extensions = ("yaml", "yml")
    label_extensions = ("txt",)
    unlabelled = "keep"
    omits_negatives = True
    naming: Naming | None = BY_STEM
    convention = Convention(is_numbered=True)

    @functools.cached_property
    def _config(self) -> tuple[str, dict[str, Any]]:
        """The path and content of the data set's YAML file."""
        found: list[tuple[str, dict[str, Any]]] = []
        for file in sorted(self.source.documents("yaml", "yml"), key=lambda f: f.path.count("/")):
            first = found[0][0] if found else file.path
            is_deeper = file.path.count("/") > first.count("/")
            if is_deeper and names.name_of(file.path) != names.name_of(first):
                continue
            text = self.source.peek(file).replace(b"\0", b"")
            if self.source.named or _CONFIG_FIELD.search(text):
                content = texts.parse_yaml(file.path, self.source.reader.read(file))
                if isinstance(content, dict) and _is_config(content):
                    found.append((file.path, content))
        if any(content.get("names") != found[0][1].get("names") for _, content in found):
            raise UsageError(
                f"{self.source.root}: expected one YOLO configuration, found different classes in "
                f"{listed(path for path, _ in found)}. Give the one to read as SRC."
            )
        return found[0] if found else ("", {})

    @property
    def task(self) -> str | None:
        """What the YAML file says that the labels are for."""
        return self._config[1].get("task")

    @functools.cached_property
    def class_table(self) -> ClassTable | None:
        path, config = self._config
        if self.source.options.classes or "names" not in config:
            return super().class_table
        try:
            if isinstance(given := config["names"], str):
                raise ValueError(repr(given))
            rows = rows_of_document(given, self.unread_fields[path])
        except (ValueError, TypeError) as error:
            reason = f"expected `names` to list the classes, found {error}. Mend it."
            raise SampleError(path, reason) from None
        rows = [ClassRow(r.name, i if r.value is None else r.value) for i, r in enumerate(rows)]
        if config.get("nc") not in (None, "", str(len(rows))):
            self.notes.append(
                f"{path} has nc: {config['nc']} but {counted(len(rows), 'name')}, which hold."
            )
        return ClassTable(path, rows) if rows else None

    @functools.cached_property
    def _pairing(self) -> LabelFiles:
        return LabelFiles(self.source)

    @functools.cached_property
    def _uploads(self) -> Uploads:
        """Label Studio's export may come without images, and names the labels after its copies."""
        return Uploads(self._pairing.keys)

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
        if not images and self.source.options.images:
            images = self._pairing.only_image(label_file.path, label_file)
        if not images and len(uploaded := self._uploads.called(label_file.path)) == 1:
            images, self.naming = uploaded, None
        return self._pairing.keys[images[-1]] if images else None

    def _holds_labels(self, file: File) -> bool:
        return bool(_LINE.search(self.source.peek(file, 100_000).replace(b"\r", b"\n")))

    def evidence(self) -> str | None:
        if self.source.named:
            return self._config[0] or None
        files = [file for file, key in self._label_files.items() if key or _is_in_labels(file)]
        # One file that a labelling tool saved in this form by accident does not outrank the rest.
        if 10 * len(files) < len(self.source.documents("xml")):
            self.rank = Rank.BOXES
        probes = choose_files((file for file in files if file.size), 8)
        if found := next((file for file in probes if self._holds_labels(file)), None):
            return found.path
        return self._config[0] if files else None

    def scan(self) -> Iterator[Entry | Rejection]:
        self._move_to_data()
        (path, config), keys = self._config, self._pairing.keys
        self.used.add(path)
        self.unread_fields[path] |= {name for name in config if config[name]} - _READ_FIELDS
        labelled = collections.defaultdict(list)
        folders = {names.folder_of(file.path) for file, key in self._label_files.items() if key}
        is_boxes = self._has_boxes_only()
        self.numbers_by_folder = "names" not in config
        if not self.class_table and not self.folder_tables:
            self.notes.append(
                "No list of classes was read, so they are named by their numbers. If the source "
                "has one, give it as --classes FILE."
            )
        for file, key in self._label_files.items():
            if key:
                labelled[key].append(YoloFile(file, is_boxes))
            elif _is_in_labels(file) or (
                names.folder_of(file.path) in folders and self._holds_labels(file)
            ):
                yield Entry(file.path, origin=file.path)
        for key, annotations in labelled.items():
            if len(annotations) > 1:
                yield several_label_files(key, [one.file.path for one in annotations])

        # Pictures in other folders, such as plots of a training run, are no samples.
        folders = {names.folder_of(file.path) for file, key in keys.items() if key in labelled}
        files = [
            file
            for file in keys
            if (folder := names.folder_of(file.path)) in folders
            or any(map(trees.says_images, folder.split("/")))
            or self.source.options.images
        ]
        entries = with_folder_splits(
            [Entry(keys[f], (f,), tuple(labelled.get(keys[f], ()))) for f in files]
        )
        if not (configured := self._configured_splits(entries)):
            yield from with_listed_splits(self, entries)
            return
        taken = {split for splits in configured.values() for split in splits}
        for entry in entries:
            own = None if entry.split in taken else entry.split
            for split in configured.get(entry.images[0].path, [own]):
                yield entry._replace(split=split)

    def _has_boxes_only(self) -> bool:
        path, config = self._config
        files = (file for file, key in self._label_files.items() if key and file.size)
        probed = choose_files(files, _PROBED_FILES)
        starts = (self.source.peek(file).decode("utf-8-sig", "ignore") for file in probed)
        lines = [line for start in starts for line in start.splitlines() if len(line.split()) > 5]
        readings = {
            "boxes": "each line is a box and its keypoints",
            "polygons": "each is a polygon",
        }
        if "kpt_shape" in config:
            evidence = Evidence(f"{path} has kpt_shape", {"boxes": readings["boxes"]}, "boxes")
        elif (task := config.get("task")) in ("segment", "obb"):
            evidence = Evidence(f"{path} has task: {task}", readings, "polygons")
        elif may_hold_keypoints(lines):
            evidence = Evidence(f"the lines of {probed[0].path} fit keypoints too", readings)
        elif lines or self.source.options.yolo_shapes:
            evidence = Evidence("no line fits a box with keypoints", readings, "polygons")
        else:
            return self.source.last.decisions.get("yolo_shapes") == "boxes"
        is_boxes = self.decisions.decide("yolo_shapes", lambda: evidence) == "boxes"
        if is_boxes:
            self.unread_fields["the label files"].add("keypoints or other numbers after a box")
        return is_boxes

    def _move_to_data(self) -> None:
        """Follows the `path` of a configuration that was given as SRC, if it leads anywhere."""
        source, (file, config) = self.source, self._config
        if not source.named or not isinstance(path := config.get("path"), str) or not path:
            return
        for start in (source.root, posixpath.dirname(source.root)):
            root = storage.locate(storage.join(start, path))
            moved = dataclasses.replace(source, root=root, named=None)
            is_above = f"{source.root}/".startswith(f"{moved.root.rstrip('/')}/")
            if not (is_above and source.listing.pictures) and any(moved.listing):
                self.source = moved
                if path.startswith("/") and not f"{root}/".startswith(f"{source.root}/"):
                    self.notes.append(
                        f"The files are read from {root}, the `path` of {file}. If the data has "
                        "been copied or moved, mend that line."
                    )
                return
        if not self._pairing.keys and not self._label_files:
            raise DataError(
                f"{storage.join(source.root, file)}: expected {self.looks_for} at `path: {path}` "
                "or beside this file, found none. Mend that line, or give the data's folder as SRC."
            )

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

    def _list_at(self, written: str) -> File | None:
        """Returns the list whose path has a written path's end, or is that path's end."""
        home = names.folder_of(self._config[0])
        files = [
            file
            for file in self.source.listing.others
            if f"/{file.path}".endswith(f"/{written}")
            or f"/{written}".endswith(f"/{file.path.removeprefix(f'{home}/')}")
        ]
        files = [file for file in files if file.path == names.below(home, written)] or files
        if len(files) > 1:
            raise UsageError(
                f"{self._config[0]}: expected one list at {written!r}, found "
                f"{listed(file.path for file in files)}. Write its path from that file's folder."
            )
        self.use(*(file for file in files if file.size))
        return files[0] if files else None

    def _images_at(self, written: str, entries: list[Entry]) -> list[str]:
        """Returns the images of a list or a folder. Its path is often stale, so its end is used."""
        parts = [part for part in written.split("/") if part not in ("", ".", "..")]
        if written.lower().endswith(".txt"):
            file = self._list_at("/".join(parts))
            lines = list(ImageLists(self.source, entries).read(file)) if file else []
            note_missing(self, [f"{line} in {written}" for line, paths in lines if not paths])
            return [path for _, paths in lines for path in paths]
        folders = collections.defaultdict(list)
        for entry in entries:
            path = entry.images[0].path
            folders[fold(f"/{names.folder_of(path)}/")].append(path)
        # The end of `valid/images` alone would match the images of every split.
        ends_in_role = len(parts) > 1 and not names.without_roles(parts[-1])
        needs_parent = ends_in_role and (len(folders) > 1 or split_in(parts[-2]))
        for start in range(len(parts) - 1 if needs_parent else len(parts)):
            tail = fold(f"/{'/'.join(parts[start:])}/")
            matches = [folder for folder in folders if tail in folder]
            if matches := [folder for folder in matches if folder.startswith(tail)] or matches:
                return [path for folder in matches for path in folders[folder]]
        return []


def _is_config(content: dict[str, Any]) -> bool:
    """A model's YAML file has `nc` too."""
    return "names" in content or ("nc" in content and "train" in content)


def _is_in_labels(file: File) -> bool:
    return "labels" in file.path.lower().split("/")[:-1]
