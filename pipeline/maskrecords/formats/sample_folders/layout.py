"""A folder per sample: `<id>/images/*` with `<id>/masks/*`, or `<id>/image.png` with masks."""

import functools

from maskrecords.formats.sample_folders.naming import BY_FOLDER, IMAGE_NAMES, MASK_FOLDERS
from maskrecords.formats.sample_folders.sample_lists import (
    as_listed,
    cut_sample_list,
    read_sample_list,
)
from maskrecords.samples.sample import DEFAULT_CLASS
from maskrecords.sources import names
from maskrecords.sources.entry import Entry
from maskrecords.sources.folder_names import with_folder_names
from maskrecords.sources.layout import Convention, Layout, Rank, SourceClass
from maskrecords.sources.masks.mask_files import MaskFiles
from maskrecords.sources.matching.mask_names import starts_of
from maskrecords.sources.matching.previews import is_preview_name
from maskrecords.sources.options import SourceOptions
from maskrecords.sources.parts.claims import Claims
from maskrecords.sources.parts.cutting import Cuts
from maskrecords.sources.remarks import EXAMPLES, Remark
from maskrecords.sources.splits import folder_splits
from maskrecords.storage.local import File


class SampleFolders(Layout):
    name = "sample-folders"
    looks_for = "<id>/images/* with <id>/masks/*, or <id>/image.png with masks beside it"
    refines = ("cityscapes", "parallel")
    convention = Convention(one_object_per_file=True)
    has_other_classes = False
    numbers_by_folder = True
    unlabelled = "keep"
    omits_negatives = True
    pairs_by_name = False
    naming = BY_FOLDER

    @classmethod
    def cut(cls, file: File, claims: Claims, options: SourceOptions) -> Cuts | None:
        return cut_sample_list(file, claims)

    @functools.cached_property
    def _images(self) -> dict[str, list[File]]:
        """The images of each sample folder."""
        images: dict[str, list[File]] = {}
        for folder, files in self.source.folders.items():
            parent, _, name = folder.rpartition("/")
            name = name.lower()
            if name in MASK_FOLDERS or names.name_of(parent).lower() in MASK_FOLDERS:
                continue
            if name in IMAGE_NAMES:
                images.setdefault(parent, []).extend(files)
            elif found := [f for f in files if names.stem_of(f.path).lower() in IMAGE_NAMES]:
                images.setdefault(folder, []).extend(found)
            elif [names.stem_of(f.path).lower() for f in files] == [name] and any(
                f"{folder}/{masks}" in self.source.folders for masks in MASK_FOLDERS
            ):
                images.setdefault(folder, []).extend(files)
        return images

    def evidence(self) -> str | None:
        found = None if self.source.options.images else self._first_sample()
        if found and not any(self._masks.values()):
            self.rank = Rank.STRUCTURE
        return found

    def _first_sample(self) -> str | None:
        """Sample folders hold one image each, whereas `train/images` holds many."""
        images = self._images
        single = [
            folder
            for folder, files in images.items()
            if len(files) == 1 and names.name_of(folder).lower() not in names.SPLIT_WORDS
        ]
        if 2 * len(single) < len(images) or not single:
            return None
        if single == [""] and len(images) == 1:
            return "./" if self._is_one_sample() else None
        # One photo called `image` does not make a sample of a class's folder.
        owners = ((self._owner(folder), folder) for folder in self.source.folders)
        owned = sum(owner in images or owner != folder for owner, folder in owners)
        beside = (names.name_of(file.path) for file in self.source.folders.get(single[0], ()))
        has_mask = any(names.says(name, names.MASK_WORDS) for name in beside)
        if 2 * owned + has_mask <= len(self.source.folders):
            return None
        return f"{single[0]}/"

    def _is_one_sample(self) -> bool:
        """Whether the root is one sample, not tiny parallel folders or a photo called `image`."""
        image = self._images[""][0]
        others = [file.path for file in self.source.listing.pictures if file != image]
        if names.folder_of(image.path):
            inside = [p for p in others if p.partition("/")[0].lower() in MASK_FOLDERS]
            stem = names.stem_of(image.path)
            return any(stem not in starts_of(names.stem_of(p)) for p in inside)
        return any(names.says(path, names.MASK_WORDS) for path in others)

    def _owner(self, folder: str) -> str:
        """Returns the sample folder that a folder belongs to, even if that has no image."""
        above = folder
        while above not in self._images and above:
            above = above.rpartition("/")[0]
        if above in self._images:
            return above
        parts = folder.split("/")
        role = next((i for i, part in enumerate(parts) if part.lower() in MASK_FOLDERS), None)
        return "/".join(parts[:role])

    @functools.cached_property
    def _masks(self) -> dict[str, list[tuple[str, list[File]]]]:
        """Each sample's masks, with the name of their class folder."""
        masks: dict[str, list[tuple[str, list[File]]]] = {folder: [] for folder in self._images}
        for folder, files in self.source.folders.items():
            owner = self._owner(folder)
            images = self._images.get(owner, [])
            role, _, label = folder[len(owner) :].strip("/").partition("/")
            if role.lower() in MASK_FOLDERS:
                if files := _without_copies(files):
                    masks.setdefault(owner, []).append((label, files))
            elif images and names.folder_of(images[0].path) == folder:
                if not role and (
                    beside := _without_copies([f for f in files if _is_mask(f, images)])
                ):
                    masks[owner].append(("", beside))
            elif owner and not images:
                masks.setdefault(owner, [])
        return masks

    def scan(self) -> list[Entry]:
        rows = self.class_table.rows if self.class_table else ()
        classes = {"": DEFAULT_CLASS} | {row.folder: row.name for row in rows if row.folder}
        masks = {
            owner: [MaskFiles(tuple(files), classes.get(name, name)) for name, files in folders]
            for owner, folders in self._masks.items()
        }
        found = {part.label for parts in masks.values() for part in parts}
        if found != {DEFAULT_CLASS}:
            self.classes = [SourceClass(name) for name in sorted(found)]

        # Such a folder is rejected by its own name, which does not say what it holds.
        imageless = (owner for owner in masks if owner not in self._images)
        strays = [f.path for owner in imageless for f in self.source.folders.get(owner, ())]
        self.notes.append(Remark(f"These lie in folders that have no image: {EXAMPLES}.", strays))
        splits = folder_splits({names.folder_of(folder) for folder in masks})
        sample_list = read_sample_list(self)
        entries = []
        for folder, parts in masks.items():
            entry = Entry(
                folder or names.name_of(self.source.root),
                tuple(self._images.get(folder, ())),
                tuple(sorted(parts, key=lambda part: part.files[0].path)),
                split=splits.get(names.folder_of(folder)),
                origin=folder,
            )
            line = sample_list.get(folder)
            entries.append(as_listed(entry, parts, line) if line else entry)
        return entries if sample_list else with_folder_names(self, entries)


def _without_copies(files: list[File]) -> list[File]:
    """A file manager's `0 - Copy.png` is no second object. It is left unused."""
    return [file for file in files if not names.is_copy(file.path)]


def _is_mask(file: File, images: list[File]) -> bool:
    return file not in images and not is_preview_name(names.stem_of(file.path), images[0].path)
