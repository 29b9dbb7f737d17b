"""A plain folder of images that have no labels."""

import functools
from collections.abc import Iterator

from maskrecords.sources import names
from maskrecords.sources.accounting.hidden_masks import check_no_masks_among_images
from maskrecords.sources.entry import Entry
from maskrecords.sources.layout import Layout, Rank
from maskrecords.sources.listing import by_folder
from maskrecords.sources.options import Unlabelled
from maskrecords.sources.parts.naming import BY_STEM
from maskrecords.sources.splits import folder_splits
from maskrecords.storage.local import File


class Images(Layout):
    name = "images"
    looks_for = "a folder of images with no labels"
    rank = Rank.FALLBACK
    naming = BY_STEM
    unlabelled: Unlabelled = "keep"

    @functools.cached_property
    def _folders(self) -> dict[str, list[File]]:
        """The images by folder, from SRC or from `--images`."""
        base, files = self.source.select("images")
        return {names.relative_to(base, path): found for path, found in by_folder(files).items()}

    def evidence(self) -> str | None:
        if self._folders:
            check_no_masks_among_images(self)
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
