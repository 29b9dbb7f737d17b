"""An image tree and a mask tree, or images and masks side by side in one folder."""

import collections
import functools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from maskrecords.errors import UsageError
from maskrecords.layouts import conventions, names, trees
from maskrecords.layouts.entry import Entry, Rejection
from maskrecords.layouts.layout import Layout, SourceClass
from maskrecords.layouts.listing import by_folder
from maskrecords.layouts.mask_files import MaskFiles
from maskrecords.layouts.object_maps import ObjectMaps
from maskrecords.layouts.pairing import (
    Match,
    Pairing,
    Picture,
    class_in,
    cuts,
    starts_with_mask_word,
)
from maskrecords.layouts.split_lists import with_listed_splits
from maskrecords.layouts.splits import folder_splits, split_in
from maskrecords.samples.sample import DEFAULT_CLASS
from maskrecords.storage import File

_FOR_SHOW = names.PREVIEW_WORDS | names.COLOUR_WORDS
_OBJECT_WORDS = frozenset(("object", "objects", "instance", "instances", "inst"))
_CLASS_WORDS = frozenset(("class", "classes", "semantic", "category"))


class _Found(NamedTuple):
    """A source's images and masks. `base` is the folder that the images' keys start from."""

    base: str
    images: list[Picture]
    masks: list[Picture]
    matches: list[Match | None]


class _Pair(NamedTuple):
    mask: Picture
    image: Picture
    match: Match

    @property
    def tree(self) -> str:
        return names.name_of(self.mask.folder.tree or "")


class ParallelFolders(Layout):
    name = "parallel"
    looks_for = "images/x.jpg with masks/x.png, or x.jpg beside x_mask.png"
    unlabelled = "skip"
    has_other_classes = False

    def evidence(self) -> str | None:
        _, images, masks, matches = self._found
        sure = (
            m for m, match in zip(masks, matches, strict=True) if match and match.images[1:] == []
        )
        mask = next(sure, None)
        if masks and not mask:
            folders = {names.folder_of(image.file.path) for image in images}
            is_named = any(trees.says_images(part) for f in folders for part in f.split("/"))
            mask = masks[0] if is_named or self.source.options.masks else None
        return mask.file.path if mask else None

    @functools.cached_property
    def _found(self) -> _Found:
        source, options = self.source, self.source.options
        pictures = []
        if not (options.images and options.masks):
            folders = trees.read_folders(source.folders)
            pictures = [
                Picture(file, folders[path], names.stem_of(file.path))
                for path, files in source.folders.items()
                if path in folders
                for file in files
            ]
        base, images = "", [picture for picture in pictures if not picture.folder.tree]
        masks = [picture for picture in pictures if picture.folder.tree]
        if options.images:
            base, images = self._selected("images")
        if options.masks:
            masks = self._selected("masks")[1]
            chosen = {mask.file for mask in masks}
            images = [image for image in images if image.file not in chosen]
        elif options.images:
            chosen = {image.file for image in images}
            rest = [picture for picture in pictures if picture.file not in chosen]
            masks = [picture for picture in rest if picture.folder.tree]
            if not masks and (base.startswith("/") or re.search(r"[*?]", options.images)):
                masks = rest

        matches = Pairing(images, masks).by_best_rule() if masks else []
        if options.masks and images and not any(matches):
            # The masks' places start below their folder, so let the images' start below theirs.
            places = sorted({image.folder.place for image in images})
            skip = names.shared_start(places[0], places[-1])
            images = [i._replace(folder=trees.folder_at(i.folder.spelled[skip:])) for i in images]
            matches = Pairing(images, masks).by_best_rule()
        if not options.masks:
            # Images that have masks beside them show that the mask tree was misjudged.
            own = _side_by_side(images)
            if not any(matches) or (own and 3 * len(own[1]) >= len(images)):
                beside = own if options.images or not masks else _side_by_side(pictures)
                if beside:
                    return _Found(base, *beside)
        return _Found(base, images, masks, matches)

    def _selected(self, option: str) -> tuple[str, list[Picture]]:
        """A part of the path that the user spelled out is the same for all, so is no place."""
        base, files = self.source.select(option)
        given = getattr(self.source.options, option)
        spelled = {part for part in given.split("/") if not split_in(part)}
        tree = given.rstrip("/") if option == "masks" else None
        pictures = []
        for path, inside in by_folder(files).items():
            parts = [part for part in path[len(base) :].split("/") if part not in spelled]
            folder = trees.folder_at(parts, tree)
            pictures += [Picture(file, folder, names.stem_of(file.path)) for file in inside]
        return base, pictures

    def scan(self) -> Iterator[Entry | Rejection]:
        base, images, masks, matches = self._found
        if not masks:
            return
        start = len(base) + bool(base)
        is_beside = masks[0].folder.tree is None and not self.source.options.images
        key_of = names.without_extension if is_beside else names.key_of
        keys = {image.file: key_of(image.file.path[start:]) for image in images}
        pairs, strays = [], []
        for mask, match in zip(masks, matches, strict=True):
            if match and len({keys[image.file] for image in match.images}) == 1:
                pairs.append(_Pair(mask, match.images[0], match))
            else:
                strays.append((mask, match))
        pairs, objects = self._choose_trees(pairs)
        unused = {mask.folder.tree for mask, match in zip(masks, matches, strict=True) if match}
        unused -= {pair.mask.folder.tree for pair in pairs}
        yield from (_stray(m, match) for m, match in strays if match or m.folder.tree not in unused)

        if pairs:
            mask, image, _ = pairs[0]
            self.notes.append(f"Paired by name, as {image.file.path} with {mask.file.path}.")
        files: dict[File, dict[str, list[File]]] = collections.defaultdict(dict)
        for pair, label in self._with_classes(pairs):
            files[pair.image.file].setdefault(label, []).append(pair.mask.file)
        tree_names = {pair.tree for pair in pairs}
        self.convention = conventions.of_trees(
            self.source, tree_names, [p.mask.file for p in pairs]
        )
        is_pets = self.convention.table is conventions.PETS
        splits = folder_splits({names.folder_of(file.path[start:]) for file in keys})
        entries = []
        for image_file, key in keys.items():
            labelled = files.get(image_file, {})
            if twins := _twins(labelled):
                yield Rejection(key, twins[0], _TWINS.format(names.listed(twins)))
            annotations = tuple(
                ObjectMaps(tuple(found), objects=objects[image_file])
                if image_file in objects
                else MaskFiles(tuple(sorted(found)), label)
                for label, found in sorted(labelled.items())
            )
            split = splits.get(names.folder_of(image_file.path[start:]))
            breed = conventions.breed_of(key) if is_pets and annotations else None
            entries.append(Entry(key, (image_file,), annotations, label=breed, split=split))
        yield from with_listed_splits(self.source, entries, self.notes)

    def _choose_trees(self, pairs: list[_Pair]) -> tuple[list[_Pair], dict[File, File]]:
        """Where images have masks in several trees, returns the pairs to use and object maps."""
        of_image = collections.defaultdict(set)
        for pair in pairs:
            of_image[pair.image.file].add(pair.mask.folder.tree or "")
        paths = sorted({tree for found in of_image.values() if len(found) > 1 for tree in found})
        if not paths:
            return pairs, {}
        rivals = {names.name_of(path) for path in paths}
        shown = {name for name in rivals if names.says(name, _FOR_SHOW)}
        if shown != rivals and shown:
            return self._choose_trees([pair for pair in pairs if pair.tree not in shown])
        objects = {name for name in rivals if names.says(name, _OBJECT_WORDS)}
        if (
            len(objects) == 1
            and len(rivals) == 2
            and names.says(min(rivals - objects), _CLASS_WORDS)
        ):
            of_objects = [pair for pair in pairs if pair.tree in objects]
            of_classes = [pair for pair in pairs if pair.tree not in objects]
            if self.source.options.mask_values == "instances":
                return of_objects, {}
            classed = {pair.image.file for pair in of_classes}
            if lone := [p.mask.file.path for p in of_objects if p.image.file not in classed]:
                self.notes.append(
                    f"Object maps with no class map are not read: {names.listed(lone)}."
                )
            return of_classes, {pair.image.file: pair.mask.file for pair in of_objects}
        example = re.sub(r"(?<![^/])\d+(?=_)", "*", paths[0])
        if "/" in example and example == paths[0]:
            example = f"**/{names.name_of(example)}"
        raise UsageError(
            f"{self.source.root}: expected one mask folder for an image, found several: "
            f"{names.listed(paths, 8)}. Choose with --masks, as in --masks {example!r}. A glob that "
            "matches several makes each a class."
        )

    def _with_classes(self, pairs: list[_Pair]) -> list[tuple[_Pair, str]]:
        """A mask's class is its folder within the tree, or what its name adds if that varies."""
        if any(not names.says(pair.match.affix, _FOR_SHOW) for pair in pairs):
            pairs = [pair for pair in pairs if not names.says(pair.match.affix, _FOR_SHOW)]
        affixes = {affix: class_in(affix) for affix in {pair.match.affix for pair in pairs}}
        varies = len(set(affixes.values())) > 1
        labelled = []
        for pair in pairs:
            mask, image, match = pair
            folders = [
                name
                for depth, (part, name) in enumerate(zip(*mask.folder[:2], strict=True))
                if part not in image.folder.place and depth != match.spent and not split_in(name)
            ]
            folders = [
                class_in(name) if names.says(name, names.MASK_WORDS) else name
                for name in folders
                if name != pair.tree and all(image.stem != start for start, _ in cuts(name))
            ]
            label = "/".join(filter(None, folders)) or affixes[match.affix] * varies
            labelled.append((pair, label or DEFAULT_CLASS))
        if (found := {label for _, label in labelled}) != {DEFAULT_CLASS}:
            self.classes = [SourceClass(name) for name in sorted(found)]
        return labelled


_TWINS = "expected one mask of this name, found several: {}. Keep one, or rename the others."


def _twins(labelled: dict[str, list[File]]) -> list[str]:
    """Returns mask files that differ only in their extension."""
    for files in labelled.values():
        if len(files) > 1:
            stems = collections.Counter(names.without_extension(file.path) for file in files)
            if twins := [f.path for f in files if stems[names.without_extension(f.path)] > 1]:
                return twins
    return []


def _stray(mask: Picture, match: Match | None) -> Rejection:
    path = mask.file.path
    if match:
        found = names.listed(image.file.path for image in match.images)
        reason = f"expected one image for this mask, found {found}. Give --images to choose."
    else:
        reason = "expected an image with this mask's name, found none. Add it, or remove the mask."
    return Rejection(path, path, reason)


def _side_by_side(
    pictures: Sequence[Picture],
) -> tuple[list[Picture], list[Picture], list[Match | None]] | None:
    """Tells masks from the images in their folder by name, or else as PNGs beside JPEGs."""
    hint = re.compile("|".join(names.MASK_WORDS) + "|_l$")
    named = [
        picture
        for picture in pictures
        if hint.search(picture.stem.lower())
        and (names.says(picture.stem, names.MASK_WORDS) or picture.stem.endswith("_L"))
    ]
    # `label_1` is an image if there is a `label_1_mask`.
    owners = {start for p in named for start, end in cuts(p.stem) if starts_with_mask_word(end)}
    stems = {picture.stem for picture in pictures} - {picture.stem for picture in named}
    chosen = {
        p.file
        for p in named
        if p.stem not in owners or any(start in stems for start, _ in cuts(p.stem))
    }
    if not chosen:
        paths = {names.without_extension(p.file.path) for p in pictures if _is_jpeg(p.file)}
        others = {p.file for p in pictures if names.extension_of(p.file.path) == "png"}
        twins = sum(names.without_extension(file.path) in paths for file in others)
        chosen = others if twins >= max(2, len(pictures) / 3) else set()
    if not chosen:
        return None
    images = [picture for picture in pictures if picture.file not in chosen]
    masks = [p._replace(folder=p.folder._replace(tree=None)) for p in pictures if p.file in chosen]
    matches = Pairing(images, masks).by_role_words()
    return (images, masks, matches) if any(matches) else None


def _is_jpeg(file: File) -> bool:
    return names.extension_of(file.path) in ("jpg", "jpeg")
