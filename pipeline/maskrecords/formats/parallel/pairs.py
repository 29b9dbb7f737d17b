"""A mask with its image, and the class that its folders and its name give it."""

import collections
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from maskrecords.samples.sample import DEFAULT_CLASS
from maskrecords.sources import names
from maskrecords.sources.array_files import is_nifti
from maskrecords.sources.matching.by_stem import PlacedFile
from maskrecords.sources.matching.mask_names import Match, class_in, class_of_volume, cuts
from maskrecords.sources.remarks import EXAMPLES, Remark
from maskrecords.sources.splits import split_in


class Pair(NamedTuple):
    mask: PlacedFile
    image: PlacedFile
    match: Match

    @property
    def tree(self) -> str:
        return names.name_of(self.mask.folder.tree or "")

    @property
    def mask_folder(self) -> str:
        """The mask's folder, without the parts that only name a role."""
        return "/".join(self.mask.folder.spelled)


def classes_of(
    pairs: Sequence[Pair], splits: Mapping[str, str], notes: list[str | Remark]
) -> list[str]:
    """Returns each mask's class: its folders, and what its name adds if that varies among them."""
    affixes = {affix: class_in(affix) for affix in {pair.match.affix for pair in pairs}}
    varies = len(set(affixes.values())) > 1
    # Where the names give the classes, a folder above all the masks' trees adds nothing to them.
    trees = {pair.mask.folder.tree or "" for pair in pairs}
    above = [set(names.folder_of(tree).split("/")) for tree in trees]
    shared = set.intersection(*above) if varies else set()
    folders = [_class_folders(pair, splits, shared) for pair in pairs]
    in_folder = collections.defaultdict(set)
    for pair, folder in zip(pairs, folders, strict=True):
        in_folder[folder].add(affixes[pair.match.affix])

    if varies and "" in affixes.values():
        odd = [pair.mask.file.path for pair in pairs if affixes[pair.match.affix]]
        text = (
            f"Some masks take a class from their names while others have none: {EXAMPLES}. If they "
            "are old versions or copies, remove them."
        )
        notes.append(Remark(text, odd))
    classes = []
    for pair, folder in zip(pairs, folders, strict=True):
        name_counts = len(in_folder[folder]) > 1 if folder else varies
        from_name = affixes[pair.match.affix] if name_counts else ""
        if pair.match.image_folder is not None and is_nifti(pair.mask.file.path):
            from_name = class_of_volume(pair.mask.stem)
        classes.append(names.below(folder, from_name) or DEFAULT_CLASS)
    return classes


def _class_folders(pair: Pair, splits: Mapping[str, str], shared: Collection[str]) -> str:
    """Returns the folders that a mask lies in and its image does not, but for those `shared`."""
    mask, image, match = pair
    folders = [
        name
        for depth, (part, name) in enumerate(zip(*mask.folder[:2], strict=True))
        if part not in image.folder.place
        and depth != match.image_folder
        and name not in shared
        and not (pair.mask_folder in splits and split_in(name))
    ]
    folders = [
        class_in(name) if names.says(name, names.MASK_WORDS) else name
        for name in folders
        if name != pair.tree and all(image.stem != start for start, _ in cuts(name))
    ]
    return "/".join(filter(None, folders))
