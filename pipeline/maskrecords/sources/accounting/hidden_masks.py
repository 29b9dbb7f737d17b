"""Signs that what looks like plain images or class folders has masks among its pictures."""

import collections
import re

from maskrecords.errors import UsageError
from maskrecords.sources import names
from maskrecords.sources.array_files import is_array
from maskrecords.sources.layout import Layout
from maskrecords.sources.masks.label_volumes import kinds_of_volumes, label_volumes
from maskrecords.sources.masks.probing import Probe, probe_files
from maskrecords.sources.matching import mask_names, trees
from maskrecords.sources.matching.previews import without_previews
from maskrecords.sources.source import Source, choose_files
from maskrecords.storage.local import File
from maskrecords.text import listed

_ROLE_NAMES = ("images", "imgs", "masks", "labels", "annotations")
_PROBED_PICTURES = 24
_PROBED_IN_A_FOLDER = 2
_MOST_MASK_BYTES = 1 << 20
_MOST_MASK_VALUES = 8


def check_no_masks_among_images(layout: Layout) -> None:
    """Refuses to read every picture as an image if some seem to be masks that found no image."""
    source = layout.source
    signs = [_role_folders, _suffixed_pictures, _mask_like_pictures, _mask_like_folder]
    signs += [_arrays_named_as_masks, _mask_like_volumes]
    if found := next(filter(None, (sign(source) for sign in signs)), None):
        if tables := source.documents("csv", "tsv"):
            found += (
                f" If the labels are in {listed((file.path for file in tables), 3)}, give that "
                "table as SRC, with --path-column and --label-column."
            )
        raise UsageError(
            f"{source.root}: expected labels in a known layout, found {found} To read the pictures "
            f"without them, give --layout {layout.name}."
        )


def _role_folders(source: Source) -> str | None:
    parts = {part for folder in source.folders for part in folder.split("/")}
    roles = sorted(part for part in parts if "".join(names.words(part)) in _ROLE_NAMES)
    folders = trees.read_folders(without_previews(source.folders))
    masked = [path for path, folder in folders.items() if folder.tree]
    masks = sum(len(source.folders[path]) for path in masked)
    if has_masks := 5 * masks >= max(1, len(source.listing.pictures)):
        roles += masked[:1]
    tops = {folder.partition("/")[0] for folder in source.folders}
    if has_masks or (len(tops) > 1 and tops.intersection(roles)):
        return (
            f"the folders {listed(sorted(tops.union(roles) - {''}))}, whose files do not "
            "pair one to one by name. Say which are which with --images and --masks."
        )
    return None


def _suffixed_pictures(source: Source) -> str | None:
    paths = {names.without_extension(file.path) for file in source.listing.pictures}
    suffixes = collections.Counter(
        path[len(start) :]
        for path in paths
        for start, end in [next(mask_names.cuts(path), ("", ""))]
        if start in paths and end[:1].isalpha()
    )
    for suffix, count in suffixes.most_common(1):
        if count > 1 and 3 * count >= len(paths):
            return f"pairs such as x and x{suffix}. For masks, give --masks '**/*{suffix}.*'."
    return None


def _arrays_named_as_masks(source: Source) -> str | None:
    paths = (file.path for file in source.image_paths if is_array(file.path))
    if masks := [path for path in paths if names.says(names.stem_of(path), names.MASK_WORDS)]:
        return (
            f"{listed(masks, 2)}, named as masks but not after an image. Name each after its "
            "image, choose one in each case's folder with --masks, or list the pairs in a table "
            "with the columns path,mask."
        )
    return None


def _mask_like_volumes(source: Source) -> str | None:
    kinds = kinds_of_volumes(source.image_paths)
    masks = label_volumes(source, kinds) if len(kinds) > 1 else []
    if 0 < len(masks) < sum(map(len, kinds)):
        return (
            f"volumes that look like masks, such as {listed((f.path for f in masks), 2)}. Name "
            "them with --masks, or list the pairs in a table with the columns path,mask."
        )
    return None


def _is_small_and_exact(file: File) -> bool:
    return file.size < _MOST_MASK_BYTES and "jp" not in names.extension_of(file.path)


def _mask_like_folder(source: Source) -> str | None:
    """Looks for a folder of flat pictures that have the names and sizes of photos elsewhere."""
    by_stem = collections.defaultdict(list)
    kinds: dict[str, list[File]] = collections.defaultdict(list)
    for file in source.listing.pictures:
        by_stem[names.stem_of(file.path)].append(file)
    for folder, files in source.folders.items():
        twins = (file for file in files if len(by_stem[names.stem_of(file.path)]) > 1)
        # Numbered folders, such as those of videos, are judged together.
        kinds[re.sub(r"\w*\d\w*", "0", folder)] += filter(_is_small_and_exact, twins)
    # A model's predictions look like masks too, so a folder that is named for masks goes first.
    for kind in sorted(kinds, key=lambda kind: not names.says(kind, names.MASK_WORDS)):
        for probe in probe_files(source, choose_files(kinds[kind], _PROBED_IN_A_FOLDER)):
            if not _is_flat(probe):
                continue
            # A photo takes more bytes than the masks of it.
            largest = max(by_stem[names.stem_of(probe.mask.path)], key=lambda file: file.size)
            for twin in probe_files(source, [largest]):
                if twin.mask.shape == probe.mask.shape and _is_photo(twin):
                    return (
                        f"{probe.mask.path}, which looks like a mask of {twin.mask.path}. Name "
                        "such folders with --masks and --images."
                    )
    return None


def _is_flat(probe: Probe) -> bool:
    return probe.is_soft or 1 < len(probe.areas) <= _MOST_MASK_VALUES


def _is_photo(probe: Probe) -> bool:
    """Drawn digits and symbols have soft edges too, but one value covers most of each."""
    is_varied = len(probe.areas) > _MOST_MASK_VALUES and 2 * probe.areas.max() < probe.areas.sum()
    return bool(is_varied and not probe.is_soft)


def _mask_like_pictures(source: Source) -> str | None:
    """Looks for pictures that are a few flat greys on black, and are named after other ones."""
    pictures = source.listing.pictures
    chosen = choose_files(pictures, _PROBED_PICTURES)
    small = list(filter(_is_small_and_exact, chosen))
    flat = [
        mask.path
        for mask, *_ in probe_files(source, small)
        if not mask.is_colour and 0 in mask.values and 1 < len(mask.values) <= _MOST_MASK_VALUES
    ]
    if not max(1, len(chosen) / 5) <= len(flat) <= 4 * len(chosen) / 5:
        return None
    stems = collections.Counter(names.stem_of(file.path) for file in pictures)
    paired = [
        path
        for path, stem in zip(flat, map(names.stem_of, flat), strict=True)
        if stems[stem] > 1 or any(start in stems for start, _ in mask_names.cuts(stem))
    ]
    if len(paired) < len(flat):
        return None
    return f"pictures that look like masks, such as {min(paired)}. Name them with --masks."
