"""Tells a source's image folders from its mask folders, and says which belong together."""

import re
from collections.abc import Collection
from typing import NamedTuple

from maskrecords.sources import names

_ROLE_WORDS = names.IMAGE_WORDS | names.MASK_WORDS | names.FILLER_WORDS
# Classes such as `with_mask` and `no_mask`.
_NEGATIONS = frozenset(("with", "without", "no", "non"))
# The Cell Tracking Challenge's silver truth and tracking markers.
_OTHER_MASK_FOLDERS = re.compile(r"\d+_ST|TRA")

Place = tuple[str, ...]


class Folder(NamedTuple):
    """What a folder of pictures is.

    Attributes:
        place: Its path without the words for roles, so `train/images` and `masks/training` agree.
        spelled: The name that each part of `place` comes from.
        tree: For a mask folder, the folder at or above it whose name says so.
    """

    place: Place = ()
    spelled: tuple[str, ...] = ()
    tree: str | None = None

    def inside(self, name: str, part: str, tree: str | None = None) -> "Folder":
        if not part:
            return self._replace(tree=tree or self.tree)
        return Folder((*self.place, part), (*self.spelled, name), tree or self.tree)


def _rest(name: str) -> tuple[str, ...]:
    name = re.sub(r"^(\d+)_ST$", r"\1", name)  # The Cell Tracking Challenge's "silver truth".
    return tuple(names.SPLIT_WORDS.get(w, w) for w in names.words(name) if w not in _ROLE_WORDS)


def _says_masks(path: str) -> bool:
    name = names.name_of(path)
    return names.says(name, names.MASK_WORDS) or bool(_OTHER_MASK_FOLDERS.fullmatch(name))


def says_images(path: str) -> bool:
    return names.says(names.name_of(path), names.IMAGE_WORDS) and not _says_masks(path)


def folder_at(parts: Collection[str], tree: str | None = None) -> Folder:
    """Returns a folder whose role is known, from the parts of its path."""
    folder = Folder(tree=tree)
    for name in parts:
        folder = folder.inside(name, "_".join(_rest(name)))
    return folder


def read_folders(folders: Collection[str]) -> dict[str, Folder]:
    """Returns what each folder is. Copies of images among masks are left out."""
    children = names.children_of(folders)
    found = {}
    pending = [("", Folder())]
    while pending:
        path, folder = pending.pop()
        if path in folders:
            found[path] = folder
        inside = sorted(children.get(path, ()))
        masks = _mask_trees(inside, children, has_images=path in folders or bool(folder.tree))
        others = [child for child in inside if child not in masks]
        for child in inside:
            name = names.name_of(child)
            if name == names.name_of(path):  # An archive unpacked into a folder of its own name.
                pending.append((child, folder))
            elif child in masks:
                part = _rest(name) if folder.tree else _counterpart(name, others)
                pending.append((child, folder.inside(name, "_".join(part), tree=child)))
            elif not (folder.tree and masks and says_images(child)):
                pending.append((child, folder.inside(name, "_".join(_rest(name)))))
    return found


def _mask_trees(siblings: list[str], children: dict[str, set[str]], has_images: bool) -> set[str]:
    """Picks the folders of masks. A name such as `lung_segmentation` may be a whole data set."""
    named = [path for path in siblings if _says_masks(path)]
    if any(names.says(names.name_of(path), _NEGATIONS) for path in named):
        return set()
    has_images = has_images or len(named) < len(siblings)

    def is_tree(path: str) -> bool:
        inside = children.get(path, set())
        inside = inside.union(*(children.get(child, ()) for child in inside))
        holds_masks = any(map(_says_masks, inside))
        is_plain = not _rest(names.name_of(path)) or _OTHER_MASK_FOLDERS.search(path)
        if holds_masks and any(map(says_images, inside)):
            return bool(is_plain) and any(map(says_images, siblings))
        return has_images or (bool(is_plain) and (not holds_masks or len(named) > 1))

    return set(filter(is_tree, named))


def _counterpart(name: str, siblings: list[str]) -> tuple[str, ...]:
    """Returns the part of a place that a mask tree shares with the image tree beside it."""
    own = _rest(name)
    if len(siblings) > 64:
        return own
    splits = set(names.SPLIT_WORDS.values())
    wanted = splits.intersection(own)
    rests = [_rest(names.name_of(path)) for path in siblings]
    akin = [r for r in rests if r and own and (set(r) <= set(own) or set(own) <= set(r))]
    if akin:
        return min(akin, key=lambda rest: len(set(rest) ^ set(own)))
    if len(rests) == 1 and splits.intersection(rests[0]) == wanted:
        return rests[0]
    same_split = [rest for rest in rests if wanted and splits.intersection(rest) == wanted]
    if len(same_split) == 1:
        return same_split[0]
    return tuple(wanted) if () in rests else own


def distance(one: Place, other: Place) -> int | None:
    """Returns how many parts one place has beyond the other, or None if neither holds the other."""
    short, long = sorted((one, other), key=len)
    parts = iter(long)
    return len(long) - len(short) if all(part in parts for part in short) else None
