"""Tells the arrays that are images or masks from those that lie beside them, as depth maps do."""

import re
from collections.abc import Callable

from maskrecords.sources import names
from maskrecords.sources.listing import ARRAY_EXTENSIONS, Listing
from maskrecords.storage.local import File

# One array of such a name holds the labels of all images.
_LISTS = names.vocabulary("label labels target targets annotations")


def is_array(path: str) -> bool:
    return names.extension_of(path) in ARRAY_EXTENSIONS


def is_nifti(path: str) -> bool:
    return names.extension_of(path).startswith("nii")


def name_within_folder(path: str) -> str:
    """Returns `t1` for `t1.nii.gz` or `case_7_t1.nii.gz` in `case_7/` or in `case_7_nifti/`."""
    stem, folder = names.stem_of(path), names.parent_name(path)
    case = re.sub(r"(?<=\d)[-_. ]\D+$", "", folder)
    start = f"{re.escape(folder)}|{re.escape(case)}"
    return re.sub(rf"^({start})([-_. ]+|$)", "", stem) if folder else stem


def is_named_as_mask(path: str) -> bool:
    """Whether the last part of a path that names a role says that it is a mask."""
    for part in reversed(names.without_extension(path).split("/")[-3:]):
        if names.says(part, names.MASK_WORDS | names.IMAGE_WORDS):
            return names.says(part, names.MASK_WORDS)
    return False


def without_side_arrays(listing: Listing, may_leave: Callable[[str], bool]) -> Listing:
    """Moves the arrays that are neither images nor masks among the other files.

    Arrays are the images only if far fewer other pictures could be. One that is named as a mask
    is a mask, unless it repeats a picture.
    """
    if not (arrays := [file for file in listing.pictures if is_array(file.path)]):
        return listing
    ordinary = [file.path for file in listing.pictures if not is_array(file.path)]
    masks = {names.stem_of(path) for path in ordinary if is_named_as_mask(path)}
    images = sum(
        not is_named_as_mask(path) and not names.says(path, names.PREVIEW_WORDS)
        for path in ordinary
    )
    are_images = sum(not is_named_as_mask(file.path) for file in arrays) > 2 * images

    def is_picture(file: File) -> bool:
        if not is_named_as_mask(file.path):
            return are_images
        stem = names.stem_of(file.path)
        return stem not in masks and (are_images or stem.lower() not in _LISTS)

    aside = {file for file in arrays if not is_picture(file) or may_leave(file.path)}
    pictures = [file for file in listing.pictures if file not in aside]
    return Listing(pictures, sorted([*listing.others, *aside]), listing.litter)
