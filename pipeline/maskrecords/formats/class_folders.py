"""A folder for each class, holding the images that have that label."""

import functools
from collections.abc import Iterator

from maskrecords.formats.images import Images
from maskrecords.sources.entry import Entry
from maskrecords.sources.layout import Rank, SourceClass
from maskrecords.sources.missed_labels import check_no_labels_are_missed
from maskrecords.sources.splits import folder_splits


class ClassFolders(Images):
    name = "class-folders"
    looks_for = "<class>/x.jpg, or train/<class>/x.jpg"
    rank = Rank.FOLDER_NAMES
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
        while len({p[0] for p in paths.values()}) == 1 and any(p[1:] for p in paths.values()):
            paths = {folder: parts[1:] for folder, parts in paths.items() if parts[1:]}
        return {folder: parts[0] for folder, parts in paths.items()}

    def evidence(self) -> str | None:
        inside = sum(len(self._folders[folder]) for folder in self._classes)
        beside = len(self._folders.get("", ()))
        if len(set(self._classes.values())) < 2 or inside <= beside:
            return None
        # The folders give the labels, so a list beside them would say nothing new.
        check_no_labels_are_missed(self, in_lists=False)
        return f"{min(self._classes)}/"

    def _label_of(self, folder: str) -> str | None:
        return self._classes.get(folder)

    def scan(self) -> Iterator[Entry]:
        self.labels = [SourceClass(name) for name in sorted(set(self._classes.values()))]
        return super().scan()
