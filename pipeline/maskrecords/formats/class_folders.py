"""A folder for each class of whole images, and plain folders of images with no labels."""

import functools
from collections.abc import Iterator

from maskrecords.sources import names
from maskrecords.sources.entry import Entry
from maskrecords.sources.layout import Layout, SourceClass
from maskrecords.sources.listing import by_folder
from maskrecords.sources.splits import folder_splits
from maskrecords.storage.local import File


class Images(Layout):
    name = "images"
    looks_for = "a folder of images with no labels"

    @functools.cached_property
    def _folders(self) -> dict[str, list[File]]:
        """The images by folder, from SRC or from `--images`."""
        if not self.source.options.images:
            return self.source.folders
        base, files = self.source.select("images")
        return {path[len(base) :].lstrip("/"): found for path, found in by_folder(files).items()}

    def evidence(self) -> str | None:
        return next((files[0].path for files in self._folders.values()), None)

    def _label_of(self, folder: str) -> str | None:
        return None

    def scan(self) -> Iterator[Entry]:
        splits = folder_splits(self._folders)
        for folder, files in self._folders.items():
            label, split = self._label_of(folder), splits.get(folder)
            for file in files:
                key = names.below(folder, names.stem_of(file.path))
                yield Entry(key, (file,), label=label, split=split)


class ClassFolders(Images):
    name = "class-folders"
    looks_for = "<class>/x.jpg, or train/<class>/x.jpg"
    unlabelled = "skip"

    @functools.cached_property
    def _classes(self) -> dict[str, str]:
        """Each folder's class: the first level, splits aside, at which the folders differ."""
        splits = folder_splits(self._folders)
        paths, above = {}, {}
        for folder in self._folders:
            parts = folder.split("/") if folder else []
            if folder in splits:
                depth = next(d for d in range(len(parts) + 1) if "/".join(parts[:d]) in splits)
                above[folder] = parts[: depth - 1]
                # Archives often unpack as `seg_train/seg_train`.
                parts = [p for p in parts[depth:] if p != parts[depth - 1]]
            paths[folder] = [part for part in parts if part.lower() not in ("images", "imgs")]
        paths = paths if any(paths.values()) else above
        paths = {folder: parts for folder, parts in paths.items() if parts}
        # Beside split folders that hold the classes, another folder is no class.
        paths = {folder: parts for folder, parts in paths.items() if folder in splits} or paths
        while len({parts[0] for parts in paths.values()}) == 1 and any(
            p[1:] for p in paths.values()
        ):
            paths = {folder: parts[1:] for folder, parts in paths.items() if parts[1:]}
        return {folder: parts[0] for folder, parts in paths.items()}

    def evidence(self) -> str | None:
        inside = sum(len(self._folders[folder]) for folder in self._classes)
        beside = len(self._folders.get("", ()))
        is_varied = len(set(self._classes.values())) > 1
        return f"{min(self._classes)}/" if is_varied and inside > beside else None

    def _label_of(self, folder: str) -> str | None:
        return self._classes.get(folder)

    def scan(self) -> Iterator[Entry]:
        self.labels = [SourceClass(name) for name in sorted(set(self._classes.values()))]
        return super().scan()
