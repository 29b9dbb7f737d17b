"""An image tree and a mask tree, or images and masks side by side in one folder."""

import collections
import functools
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import ClassVar

from maskrecords.errors import Rejection, UsageError
from maskrecords.formats.parallel import conventions
from maskrecords.formats.parallel.object_maps import ObjectMaps
from maskrecords.formats.parallel.pairs import Pair, classes_of
from maskrecords.samples.sample import DEFAULT_CLASS
from maskrecords.sources import names
from maskrecords.sources.array_files import is_nifti, name_within_folder
from maskrecords.sources.decisions import Evidence, undecided
from maskrecords.sources.entry import Entry
from maskrecords.sources.folder_names import with_folder_names
from maskrecords.sources.layout import Layout, Rank, SourceClass
from maskrecords.sources.masks.mask_files import MaskFiles
from maskrecords.sources.matching import trees
from maskrecords.sources.matching.by_stem import PlacedFile
from maskrecords.sources.matching.mask_names import MaskNames, Match, has_own_words
from maskrecords.sources.matching.roles import MatchedPictures, match_pictures
from maskrecords.sources.parts.naming import BY_STEM, Naming
from maskrecords.sources.remarks import EXAMPLES, Remark
from maskrecords.sources.split_lists import with_listed_splits
from maskrecords.sources.splits import folder_splits
from maskrecords.storage.local import File
from maskrecords.text import listed

_FOR_SHOW = names.PREVIEW_WORDS | names.COLOUR_WORDS
_OBJECT_WORDS = frozenset(("object", "objects", "instance", "instances", "inst"))
_CLASS_WORDS = frozenset(("class", "classes", "semantic", "category"))
_FEW_MASKS = 3
_OTHER_TREE = "Other masks of the same images are read instead. --masks chooses."


class ParallelFolders(Layout):
    name = "parallel"
    looks_for = "images/x.jpg with masks/x.png, or x.jpg beside x_mask.png"
    chosen_by: ClassVar[Sequence[str]] = ("masks",)
    unlabelled = "skip"
    has_other_classes = False
    numbers_by_folder = True
    naming: Naming | None = BY_STEM

    def evidence(self) -> str | None:
        _, images, masks, matches, _ = self._found
        pairs = zip(masks, matches, strict=True)
        mask = next((mask for mask, match in pairs if match and len(match.images) == 1), None)
        if masks and not mask:
            folders = {names.folder_of(image.file.path) for image in images}
            is_named = any(trees.says_images(part) for f in folders for part in f.split("/"))
            mask = masks[0] if is_named or self.source.options.masks else None
        # A screenshot called `labels.jpg` is no reason to pass over hundreds of boxes.
        if (
            len(masks) <= _FEW_MASKS
            and len(images) > 10 * _FEW_MASKS
            and not self.source.options.masks
        ):
            self.rank = Rank.BOXES
        return mask.file.path if mask else None

    @functools.cached_property
    def _found(self) -> MatchedPictures:
        return match_pictures(self.source)

    def scan(self) -> Iterator[Entry | Rejection]:
        base, images, masks, matches, rule = self._found
        if not masks:
            return
        # By these rules, a mask's name need not start with its image's.
        if rule in ("folders", "numbers") or (rule == "affixes" and not all(matches)):
            self.naming = None
        self._settle_rule()
        paths = {image.file: names.relative_to(base, image.file.path) for image in images}
        is_beside = masks[0].folder.tree is None and not self.source.options.images
        key_of = names.without_extension if is_beside else names.key_of
        keys = {file: key_of(path) for file, path in paths.items()}
        pairs = []
        strays: list[tuple[PlacedFile, Match | None]] = []
        for mask, match in zip(masks, matches, strict=True):
            if match and "copy" in names.words(match.affix):
                strays.append((mask, None))
            elif match and len({keys[image.file] for image in match.images}) == 1:
                pairs.append(Pair(mask, match.images[0], match))
            else:
                strays.append((mask, match))
        self._check_unpaired_trees(pairs)
        pairs, objects = self._choose_trees(pairs)
        unused = {mask.folder.tree for mask, match in zip(masks, matches, strict=True) if match}
        unused -= {pair.mask.folder.tree for pair in pairs}
        for mask, match in strays:
            if not match and mask.folder.tree in unused:
                self.leave([mask.file], _OTHER_TREE)
            elif match or not names.says(mask.stem, names.PREVIEW_WORDS):
                yield _stray(mask, match)

        shown = [f"{image.file.path} with {mask.file.path}" for mask, image, _ in pairs[:1]]
        self.notes.append(Remark(f"Paired by name, as {EXAMPLES}.", shown, shown=1))
        files: dict[File, dict[str, list[File]]] = collections.defaultdict(dict)
        mask_splits = folder_splits({pair.mask_folder for pair in pairs})
        split_by_mask = {pair.image.file: mask_splits.get(pair.mask_folder) for pair in pairs}
        for pair, label in self._with_classes(pairs, mask_splits):
            files[pair.image.file].setdefault(label, []).append(pair.mask.file)
        tree_names, mask_files = {p.tree for p in pairs}, [p.mask.file for p in pairs]
        self.convention = conventions.of_trees(self.source, tree_names, mask_files)
        self.leave(conventions.companions(self.source, tree_names), "The masks are read instead.")
        is_pets = self.convention.table is conventions.PETS
        splits = folder_splits(set(map(names.folder_of, paths.values())))
        entries = []
        for image_file, key in keys.items():
            labelled = files.get(image_file, {})
            if twins := _twins(labelled):
                yield Rejection(key, twins[0], _TWINS.format(listed(twins)))
            annotations = tuple(
                ObjectMaps(tuple(found), objects=objects[image_file])
                if image_file in objects
                else MaskFiles(tuple(sorted(found)), label)
                for label, found in sorted(labelled.items())
            )
            split = splits.get(names.folder_of(paths[image_file])) or split_by_mask.get(image_file)
            breed = conventions.breed_of(key) if is_pets and annotations else None
            entries.append(Entry(key, (image_file,), annotations, label=breed, split=split))
        self._note_shared_folders(entries)
        yield from with_listed_splits(self, with_folder_names(self, entries))

    def _note_shared_folders(self, entries: list[Entry]) -> None:
        """A few volumes that carry their folder's name, as ACDC's do, are one patient's."""
        keeps_splits = self.source.keeps_splits and not getattr(self.source.options, "folds", None)
        to_split = (one for one in entries if one.annotations and not (one.split and keeps_splits))
        counts = collections.Counter(
            names.folder_of(path)
            for one in to_split
            if is_nifti(path := one.images[0].path)
            and name_within_folder(path) != names.stem_of(path)
        )
        if len(counts) < 2 or self.source.options.group_by:
            return
        shared = [folder for folder, count in counts.items() if count > 1]
        text = (
            f"Some folders hold several volumes, such as {EXAMPLES}. If each is a patient's, keep "
            "its volumes in one split with --group-by '(.*)/'."
        )
        self.notes.append(Remark(text, shared, shown=2, recurs=True))

    def _settle_rule(self) -> None:
        """Records how masks found their images, or raises if that may have been chance."""
        _, _, masks, matches, rule = self._found
        pairs = [(mask, match) for mask, match in zip(masks, matches, strict=True) if match]
        if not pairs:
            return
        numbered = [pair for pair in pairs if pair[1].is_by_number]
        mask, match = (numbered or pairs)[0]
        seen = f"{mask.file.path} goes with {match.images[0].file.path}"
        is_sure = len(pairs) == len(masks) and not any(has_own_words(*pair) for pair in numbered)
        is_settled = (
            self.source.options.pair_by or self.source.last.decisions.get("pair_by") == rule
        )
        if numbered and not is_sure and not is_settled:
            raise undecided(
                f"only a number says that {seen}",
                {
                    f"--pair-by {rule}": "the numbers do say which mask is whose",
                    "Name each mask after its image": "a labelling tool gave out its own numbers",
                },
            )
        self.decisions.decide("pair_by", lambda: Evidence(seen, {rule: ""}))

    def _check_unpaired_trees(self, pairs: list[Pair]) -> None:
        """Raises if a tree has masks of the same images, which only another rule would pair."""
        _, images, masks, matches, _ = self._found
        paired = {mask.folder.tree for mask, match in zip(masks, matches, strict=True) if match}
        left = [mask for mask in masks if mask.folder.tree not in paired]
        if not pairs or not left or self.source.options.pair_by:
            return
        masked = {pair.image.file for pair in pairs}
        found = zip(left, MaskNames(images, left).by_best_rule(None)[1], strict=True)
        others = [Pair(mask, match.images[0], match) for mask, match in found if match]
        if 2 * len(others) > len(left) and any(pair.image.file in masked for pair in others):
            raise _several_trees({*paired, *(pair.mask.folder.tree for pair in others)})

    def _without(self, pairs: list[Pair], is_for_show: Callable[[Pair], bool]) -> list[Pair]:
        """Drops the masks that are for show. Only where an image has another is that a reason."""
        kept = [pair for pair in pairs if not is_for_show(pair)]
        masked = {pair.image.file for pair in kept}
        rivals = (
            pair.mask.file for pair in pairs if is_for_show(pair) and pair.image.file in masked
        )
        self.leave(rivals, _OTHER_TREE)
        return kept

    def _choose_trees(self, pairs: list[Pair]) -> tuple[list[Pair], dict[File, File]]:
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
            return self._choose_trees(self._without(pairs, lambda pair: pair.tree in shown))
        objects = {name for name in rivals if names.says(name, _OBJECT_WORDS)}
        others = rivals - objects
        if len(objects) == len(others) == 1 and names.says(others.pop(), _CLASS_WORDS):
            of_objects = [pair for pair in pairs if pair.tree in objects]
            of_classes = [pair for pair in pairs if pair.tree not in objects]
            if self.source.options.mask_values == "instances":
                return self._without(pairs, lambda pair: pair.tree not in objects), {}
            return of_classes, {pair.image.file: pair.mask.file for pair in of_objects}
        others = {mask.folder.tree or "" for mask in self._found.masks}
        raise _several_trees({*paths, *(t for t in others if not names.says(t, _FOR_SHOW))})

    def _with_classes(self, pairs: list[Pair], splits: dict[str, str]) -> list[tuple[Pair, str]]:
        """Returns the pairs that are not for show, each with its class."""
        if any(not names.says(pair.match.affix, _FOR_SHOW) for pair in pairs):
            pairs = self._without(pairs, lambda pair: names.says(pair.match.affix, _FOR_SHOW))
        labelled = list(zip(pairs, classes_of(pairs, splits, self.notes), strict=True))
        if (found := {label for _, label in labelled}) != {DEFAULT_CLASS}:
            self.classes = [SourceClass(name) for name in sorted(found)]
        return labelled


def _several_trees(trees: Iterable[str | None]) -> UsageError:
    paths = sorted(filter(None, trees))
    globs = dict.fromkeys(map(_glob_for, paths))
    return undecided(
        f"images have masks in several folders, {listed(paths, 8)}",
        {f"--masks {shlex.quote(glob)}": "those are the labels" for glob in list(globs)[:8]}
        | {"--masks with a glob that matches several": "each folder is a class"},
    )


def _glob_for(tree: str) -> str:
    """Returns a glob for a mask folder and for its namesakes in other splits or sequences."""
    glob = re.sub(r"(?<![^/])\d+(?=_)", "*", tree)
    return f"**/{names.name_of(tree)}" if "/" in tree and glob == tree else glob


_TWINS = "expected one mask of this name, found several: {}. Keep one, or rename the others."


def _twins(labelled: dict[str, list[File]]) -> list[str]:
    """Returns mask files that differ only in their extension."""
    for files in labelled.values():
        if len(files) > 1:
            stems = collections.Counter(names.without_extension(file.path) for file in files)
            if twins := [f.path for f in files if stems[names.without_extension(f.path)] > 1]:
                return twins
    return []


def _stray(mask: PlacedFile, match: Match | None) -> Rejection:
    path = mask.file.path
    if match:
        found = listed(image.file.path for image in match.images)
        reason = f"expected one image for this mask, found {found}. Give --images to choose."
    else:
        reason = (
            "expected an image with this mask's name, found none. Add it, rename the mask, list "
            "the pairs in a table with the columns path,mask, or choose the masks with --masks."
        )
    return Rejection(path, path, reason)
