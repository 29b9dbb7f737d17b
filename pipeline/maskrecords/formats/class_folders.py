"""A folder for each class, holding the images that have that label."""

import functools
import re
from collections.abc import Iterator

from maskrecords.formats.images import Images
from maskrecords.sources import names
from maskrecords.sources.accounting.hidden_masks import check_no_masks_among_images
from maskrecords.sources.decisions import undecided
from maskrecords.sources.entry import Entry
from maskrecords.sources.folder_names import distinguishing_names
from maskrecords.sources.layout import Rank, SourceClass
from maskrecords.sources.remarks import EXAMPLES, Remark
from maskrecords.sources.splits import split_in
from maskrecords.text import listed


class ClassFolders(Images):
    name = "class-folders"
    looks_for = "<class>/x.jpg, or train/<class>/x.jpg"
    rank = Rank.FOLDER_NAMES
    unlabelled = "skip"

    @functools.cached_property
    def _classes(self) -> dict[str, str]:
        return distinguishing_names(self._folders)

    def evidence(self) -> str | None:
        inside = sum(len(self._folders[folder]) for folder in self._classes)
        beside = len(self._folders.get("", ()))
        if len(set(self._classes.values())) < 2 or inside <= beside:
            return None
        check_no_masks_among_images(self)
        return f"{min(self._classes)}/"

    def _label_of(self, folder: str) -> str | None:
        return self._classes.get(folder)

    def scan(self) -> Iterator[Entry]:
        self.labels = [SourceClass(name) for name in sorted(set(self._classes.values()))]
        self._check_for_splits(set(self._classes.values()))
        inner = {
            folder
            for folder, label in self._classes.items()
            if (name := names.name_of(folder)) != label
            and names.without_roles(name)
            and not split_in(name)
        }
        text = (
            f"Folders inside the class folders are only part of the keys: {EXAMPLES}. If they are "
            "the classes, move them up a level."
        )
        self.notes.append(Remark(text, inner, shown=5, recurs=True))
        return super().scan()

    def _check_for_splits(self, classes: set[str]) -> None:
        """`train` is a class beside `bus`, but hardly beside `valx`, and `val` hardly ever."""
        splits = [name for name in classes if name.lower() in names.SPLIT_WORDS]
        others = [name for name in classes if re.match("val|test|eval", name.lower())]
        if splits and others and not self.source.options.layout:
            raise undecided(
                f"the folders {listed(sorted(classes))} may be classes or splits",
                {
                    "--layout class-folders": "they are classes",
                    "Name them train, val and test": "they are splits",
                },
            )
