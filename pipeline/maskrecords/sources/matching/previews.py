"""Tells the folders that only show a data set from those whose names merely sound like it."""

from collections.abc import Mapping, Sequence

from maskrecords.sources import names
from maskrecords.sources.matching import trees
from maskrecords.sources.matching.mask_names import cuts, starts_of, starts_with_mask_word
from maskrecords.storage.local import File
from maskrecords.text import fold

_ABOUT_A_PICTURE = names.PREVIEW_WORDS | names.MASK_WORDS | names.IMAGE_WORDS | names.COLOUR_WORDS


def without_previews(folders: Mapping[str, Sequence[File]]) -> set[str]:
    """Returns the folders that are no previews.

    A folder with a name such as `vis` is a preview if its pictures are named after others. It is
    none if it has images and masks of its own, and does not repeat the folder above it.
    """
    named = {path for path in folders if names.says(path, names.PREVIEW_WORDS)}
    kept = folders.keys() - named
    if not named:
        return kept
    roles = trees.read_folders(folders)
    others = {_core(names.stem_of(file.path)) for path in kept for file in folders[path]}
    plain_places = {roles[path].place for path in kept if path in roles and not roles[path].tree}
    named &= roles.keys()
    with_images = {roles[path].place for path in named if not roles[path].tree}
    with_masks = {
        roles[path].place for path in named if roles[path].tree or _has_masks(folders[path])
    }
    for path in named:
        place, _, tree = roles[path]
        stems = [starts_of(names.stem_of(file.path)) for file in folders[path]]
        namesakes = sum(not others.isdisjoint(map(_core, starts)) for starts in stems)
        repeats = 2 * namesakes > len(stems)
        above = tuple(part for part in place if not names.says(part, names.PREVIEW_WORDS))
        is_whole = place in with_images & with_masks and not (repeats and above in plain_places)
        if is_whole or not (tree or repeats):
            kept.add(path)
    return kept


def is_preview_name(name: str, owner: str) -> bool:
    """Whether a name says only that it shows `owner`: `a_overlay` does, `visual_cortex` not."""
    own = set(names.words(name)) - set(names.words(owner))
    rest = own - _ABOUT_A_PICTURE - names.FILLER_WORDS
    return not own.isdisjoint(names.PREVIEW_WORDS) and all(map(str.isdigit, rest))


def _core(stem: str) -> tuple[str, ...]:
    return tuple(word for word in names.words(fold(stem)) if word not in _ABOUT_A_PICTURE)


def _has_masks(files: Sequence[File]) -> bool:
    """Whether a folder holds masks beside their images."""
    stems = {names.stem_of(file.path) for file in files}
    halves = (half for stem in stems for half in cuts(stem))
    return any(start in stems and starts_with_mask_word(end) for start, end in halves)
