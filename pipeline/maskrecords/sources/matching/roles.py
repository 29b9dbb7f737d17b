"""Tells which of a source's pictures are masks: by their folders, their names or the options."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from maskrecords.sources import names
from maskrecords.sources.listing import by_folder
from maskrecords.sources.matching import trees
from maskrecords.sources.matching.by_stem import PlacedFile
from maskrecords.sources.matching.mask_names import MaskNames, Match, cuts, starts_with_mask_word
from maskrecords.sources.matching.previews import without_previews
from maskrecords.sources.options import Pairing
from maskrecords.sources.source import Source
from maskrecords.sources.splits import split_in
from maskrecords.storage.local import File


class MatchedPictures(NamedTuple):
    """A source's images and masks. `base` is the folder that the images' keys start from."""

    base: str
    images: list[PlacedFile]
    masks: list[PlacedFile]
    matches: list[Match | None]
    rule: Pairing


def match_pictures(source: Source) -> MatchedPictures:
    """Sorts a source's pictures into images and masks, and pairs them."""
    options = source.options
    pictures = []
    if not (options.images and options.masks):
        folders = trees.read_folders(without_previews(source.folders))
        pictures = [
            PlacedFile(file, folders[path], names.stem_of(file.path))
            for path, files in source.folders.items()
            if path in folders
            for file in files
        ]
    base, images = "", [picture for picture in pictures if not picture.folder.tree]
    masks = [picture for picture in pictures if picture.folder.tree]
    if options.images:
        base, images = _selected(source, "images")
    if options.masks:
        masks = _selected(source, "masks")[1]
        chosen = {mask.file for mask in masks}
        images = [image for image in images if image.file not in chosen]
    elif options.images:
        chosen = {image.file for image in images}
        rest = [picture for picture in pictures if picture.file not in chosen]
        masks = [picture for picture in rest if picture.folder.tree]
        if not masks and (base.startswith("/") or re.search(r"[*?]", options.images)):
            masks = rest

    def pair() -> tuple[Pairing, list[Match | None]]:
        rules = MaskNames(images, masks)
        if options.pair_by:
            return options.pair_by, rules.by_rule(options.pair_by)
        return rules.by_best_rule(source.last.decisions.get("pair_by"))

    rule, matches = pair()
    if options.masks and images and not any(matches):
        # The masks' places start below their folder, so let the images' start below theirs.
        places = sorted({image.folder.place for image in images})
        skip = names.shared_start(places[0], places[-1])
        images = [i._replace(folder=trees.folder_at(i.folder.spelled[skip:])) for i in images]
        rule, matches = pair()
        if not any(matches):
            images, masks = list(map(_by_split, images)), list(map(_by_split, masks))
            rule, matches = pair()
    if not options.masks:
        # Images that have masks beside them show that the mask tree was misjudged.
        own = _side_by_side(images)
        if not any(matches) or (own and 3 * len(own[1]) >= len(images)):
            beside = own if options.images or not masks else _side_by_side(pictures)
            if beside:
                return MatchedPictures(base, *beside, "names")
    return MatchedPictures(base, images, masks, matches, rule)


def _by_split(picture: PlacedFile) -> PlacedFile:
    """Names a picture's place by its split, so that `x_train` and `y_train` become one place."""
    place = tuple(split_in(part) or part for part in picture.folder.place)
    return picture._replace(folder=picture.folder._replace(place=place))


def _selected(source: Source, option: str) -> tuple[str, list[PlacedFile]]:
    """Returns the pictures that an option selects. Folders that it spells out are no place."""
    base, files = source.select(option)
    given = getattr(source.options, option)
    spelled = {part for part in given.split("/") if not split_in(part)}
    tree = given.rstrip("/") if option == "masks" else None
    pictures = []
    for path, inside in by_folder(files).items():
        parts = [part for part in path[len(base) :].split("/") if part not in spelled]
        folder = trees.folder_at(parts, tree)
        pictures += [PlacedFile(file, folder, names.stem_of(file.path)) for file in inside]
    return base, pictures


def _side_by_side(
    pictures: Sequence[PlacedFile],
) -> tuple[list[PlacedFile], list[PlacedFile], list[Match | None]] | None:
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
    matches = MaskNames(images, masks).by_rule("names")
    return (images, masks, matches) if any(matches) else None


def _is_jpeg(file: File) -> bool:
    return names.extension_of(file.path) in ("jpg", "jpeg")
