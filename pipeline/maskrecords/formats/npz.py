"""NumPy archives that each hold an image and its mask."""

from collections.abc import Iterator

from maskrecords.decoding.numpy_files import holds_image_and_mask
from maskrecords.sources import names
from maskrecords.sources.entry import Entry
from maskrecords.sources.layout import Layout
from maskrecords.sources.masks.mask_files import MaskFiles
from maskrecords.sources.parts.naming import BY_STEM
from maskrecords.sources.source import choose_files
from maskrecords.sources.split_lists import with_listed_splits
from maskrecords.sources.splits import with_folder_splits
from maskrecords.storage.local import File


class Archives(Layout):
    name = "npz"
    looks_for = "x.npz with the arrays `image` and `mask`"
    refines = ("parallel",)
    has_other_classes = False
    naming = BY_STEM

    def _archives(self) -> list[File]:
        return [file for file in self.source.image_paths if file.path.lower().endswith(".npz")]

    def evidence(self) -> str | None:
        for file in choose_files(self._archives(), 4):
            if holds_image_and_mask(self.source.peek(file, self.source.options.max_file_bytes)):
                return file.path
        return None

    def scan(self) -> Iterator[Entry]:
        paths = self.source.image_paths
        entries = [
            Entry(names.key_of(paths[file]), (file,), (MaskFiles((file,)),))
            for file in self._archives()
        ]
        yield from with_listed_splits(self, with_folder_splits(entries))
