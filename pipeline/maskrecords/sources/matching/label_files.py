"""Pairs images with label files of the same stem, as LabelMe, LabelImg and YOLO have them."""

import collections
import functools
import itertools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from maskrecords.errors import Rejection
from maskrecords.sources import names
from maskrecords.sources.entry import Annotation, Entry
from maskrecords.sources.layout import Layout
from maskrecords.sources.listing import by_folder
from maskrecords.sources.matching import trees
from maskrecords.sources.matching.by_stem import ImagesByStem, PlacedFile
from maskrecords.sources.matching.trees import Folder
from maskrecords.sources.source import Source
from maskrecords.sources.split_lists import with_listed_splits
from maskrecords.sources.splits import split_of_path, with_folder_splits
from maskrecords.storage.local import File
from maskrecords.text import fold, listed

_NOT_IMAGES = names.PREVIEW_WORDS | {"mask", "masks", "class", "object"}


def pair_label_files(
    layout: Layout, annotations: Mapping[File, Annotation]
) -> Iterator[Entry | Rejection]:
    """Makes the entries of a layout's source, given the annotation that draws each label file.

    `x.txt` labels the `x.jpg` beside it, at the same place in a tree of images, or, if there is
    just one of that name, anywhere. Images that have no label file are included, and splits are
    taken from folders and from lists such as `train.txt`.
    """
    label_files = LabelFiles(layout.source)
    entries = []
    for file, annotation in annotations.items():
        images = label_files.images_of(file) or label_files.only_image(file.path, file)
        key = label_files.key_of(file, images)
        entries.append(Entry(key, tuple(images), (annotation,), origin=file.path))
    return label_files.complete(layout, entries)


def several_label_files(key: str, paths: Sequence[str]) -> Rejection:
    reason = (
        f"expected one label file for {key!r}, found {listed(paths)}. Merge them if each has a "
        "part of the labels, or else keep one."
    )
    return Rejection(key, paths[0], reason)


def _by_path(folder: str) -> Folder:
    return Folder(place=(fold(folder),))


def _by_words(folder: str) -> Folder:
    return trees.folder_at(folder.split("/"))


class LabelFiles:
    """Tells which images of a source a label file belongs to. `keys` has each image's key."""

    def __init__(self, source: Source, not_images: Collection[File] = ()) -> None:
        self._source = source
        self.keys = {
            file: names.key_of(path)
            for file, path in source.image_paths.items()
            if file not in not_images
        }
        self._index = functools.cache(self._build_index)

    def _build_index(self, place_of: Callable[[str], Folder]) -> ImagesByStem:
        parts = ((file, *key.rpartition("/")) for file, key in self.keys.items())
        return ImagesByStem([PlacedFile(f, place_of(folder), stem) for f, folder, _, stem in parts])

    def _images_at(self, key: str, place_of: Callable[[str], Folder]) -> list[File]:
        folder, _, stem = key.rpartition("/")
        namesakes = self._index(place_of).by_place(fold(stem))
        return [image.file for image in namesakes.get(place_of(folder).place, ())]

    def images_of(self, label_file: File) -> list[File]:
        """Returns the images with the file's stem, beside it or at its place in their own tree."""
        key = names.key_of(label_file.path)
        found = self._images_at(key, _by_path)
        return [file for file in found if self.keys[file] == key] or found

    def in_twin_tree(self, label_file: File) -> list[File]:
        """Returns the images in a tree such as `train_images`, for a file in `train_labels`."""
        key = names.key_of(label_file.path)
        is_in_tree = names.says(names.folder_of(key), names.MASK_WORDS)
        return self._images_at(key, _by_words) if is_in_tree else []

    def only_image(self, path: str, label_file: File) -> list[File]:
        """Returns the image with a path's stem, if it is the only one and in no other split."""
        found = self._namesakes(path)
        if found and names.folder_of(found[0].path) in self._repeating_folders:
            return []
        # The folders above an `--images` that lies elsewhere say nothing about splits.
        paths = (self._source.image_paths[f] if f.path.startswith("/") else f.path for f in found)
        splits = {split_of_path(names.folder_of(path)) for path in (label_file.path, *paths)}
        return found if len(found) == 1 and len(splits - {None}) < 2 else []

    def _namesakes(self, path: str) -> list[File]:
        """Returns up to two of the images that have a path's stem."""
        namesakes = (
            image.file
            for images in self._index(_by_path).by_place(fold(names.stem_of(path))).values()
            for image in images
            if not names.says(names.parent_name(image.file.path), _NOT_IMAGES)
        )
        return list(itertools.islice(namesakes, 2))

    @functools.cached_property
    def _repeating_folders(self) -> set[str]:
        """Those whose images mostly have namesakes. One that has none there has lost its twin."""
        return {
            folder
            for folder, files in by_folder(list(self.keys)).items()
            if 2 * sum(len(self._namesakes(file.path)) > 1 for file in files) > len(files)
        }

    def key_of(self, label_file: File, images: Sequence[File]) -> str:
        own = names.key_of(label_file.path)
        return self.keys.get(images[0], own) if images else own

    def complete(self, layout: Layout, entries: list[Entry]) -> Iterator[Entry | Rejection]:
        """Adds the images that have no label file, and gives each entry its split."""
        used = {image for entry in entries for image in entry.images}
        origins = collections.defaultdict(list)
        for entry in entries:
            origins[entry.key].append(entry.origin)
        for key, paths in origins.items():
            if len(paths) > 1:
                yield several_label_files(key, paths)
        if not self._source.named:
            entries = entries + [
                Entry(key, (file,))
                for file, key in self.keys.items()
                if file not in used
                and key not in origins
                and not names.says(names.folder_of(file.path), _NOT_IMAGES)
            ]
        yield from with_listed_splits(layout, with_folder_splits(entries))
