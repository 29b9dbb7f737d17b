"""Pairs mask files with images by their names: never by order, and never by part of a word."""

import collections
import functools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from maskrecords.sources import names
from maskrecords.sources.matching.by_stem import ImagesByStem, PlacedFile
from maskrecords.sources.options import Pairing

_SEPARATOR = re.compile(r"[-_. ]+")
_NO_PART_OF_A_NAME = names.IMAGE_WORDS | names.FILLER_WORDS | {"sat", "rgb", "volume"}
_NO_PART_OF_A_CLASS = names.MASK_WORDS | names.IMAGE_WORDS | names.FILLER_WORDS


class Match(NamedTuple):
    """The images that a mask's name points to. There should be one.

    Attributes:
        images: Those with that name, in the nearest folders that have any.
        affix: What the mask's name has beyond the image's.
        image_folder: The part of the mask's place that named the image.
        is_by_number: The names share only a number, which two tools may have given out apart.
    """

    images: Sequence[PlacedFile]
    affix: str = ""
    image_folder: int | None = None
    is_by_number: bool = False


def _core(stem: str) -> tuple[str, ...]:
    return tuple(word for word in names.words(stem) if word not in _NO_PART_OF_A_NAME)


def _core_without_split(stem: str) -> tuple[str, ...]:
    return tuple(word for word in _core(stem) if word not in names.SPLIT_WORDS)


def _numbers(stem: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", stem)))


@functools.lru_cache(maxsize=256)
def starts_with_mask_word(text: str) -> bool:
    return text == "L" or not names.MASK_WORDS.isdisjoint(names.words(text)[:1])


def cuts(stem: str) -> Iterator[tuple[str, str]]:
    """Yields the ways to cut a name in two at a separator, from the right."""
    for gap in reversed(list(_SEPARATOR.finditer(stem))):
        yield stem[: gap.start()], stem[gap.end() :]


def _every_cut(stem: str) -> Iterator[tuple[str, str]]:
    """Yields `cuts`, each after those whose start ends with a separator, as a name may."""
    for start, end in cuts(stem):
        for length in reversed(range(len(start), len(stem) - len(end))):
            yield stem[:length], end


def starts_of(stem: str) -> list[str]:
    """Returns a name, and each part of it that ends before a separator."""
    return [stem, *(start for start, _ in cuts(stem))]


def class_in(affix: str) -> str:
    """Returns `left_lung` for `mask_left_lung_2`, and nothing for `mask_2`."""
    parts = [
        part
        for part in _SEPARATOR.split(affix)
        if not all(word in _NO_PART_OF_A_CLASS or word.isdigit() for word in names.words(part))
    ]
    return "_".join(parts)


def class_of_volume(name: str) -> str:
    """Does the same for a volume's mask, whose number is part of its class, as in `rib_left_2`."""
    parts = (part for part in _SEPARATOR.split(name) if part.isdigit() or class_in(part))
    return "_".join(parts) if class_in(name) else ""


class MaskNames:
    """The rules by which a mask's name may differ from the name of its image."""

    def __init__(self, images: Sequence[PlacedFile], masks: Sequence[PlacedFile]) -> None:
        self._images = images
        self._masks = masks
        self._index = ImagesByStem(images, (mask.folder.place for mask in masks))

    def by_rule(self, rule: Pairing) -> list[Match | None]:
        """Returns each mask's match."""
        if rule == "names":
            return [_nearest(mask, self._by_role(mask)) for mask in self._masks]
        functions = {
            "folders": self._by_folder,
            "affixes": self._by_any_affix,
            "image-suffix": self._by_images_suffix,
            "numbers": self._by_numbers,
        }
        return list(map(functions[rule], self._masks))

    def by_best_rule(self, last: Pairing | None) -> tuple[Pairing, list[Match | None]]:
        """Returns the rule and its matches. A looser rule is used only if most masks need it."""
        if last and 2 * _score(matches := self.by_rule(last))[0] > len(self._masks):
            return last, matches
        best: tuple[Pairing, list[Match | None]] = "names", self.by_rule("names")
        if any(mask.folder.place not in self._index.places for mask in self._masks):
            matches = self.by_rule("folders")
            best = ("folders", matches) if _score(matches) > _score(best[1]) else best
        for rule in ("affixes", "image-suffix", "numbers"):
            if 2 * (paired := _score(best[1])[0]) < len(self._masks):
                matches = self.by_rule(rule)
                best = (rule, matches) if _score(matches)[0] > 2 * paired else best
        return best

    def _by_role(self, mask: PlacedFile) -> Match | None:
        stem, place = mask.stem, mask.folder.place
        if found := self._index.named(stem, place):
            return Match(found)
        for start, end in _every_cut(stem):
            if starts_with_mask_word(end) and (found := self._index.named(start, place)):
                return Match(found, end)
        for start, end in cuts(stem):
            if start.lower() in names.MASK_WORDS and (found := self._index.named(end, place)):
                return Match(found)
        if stem.lower().endswith(tuple(f".{e}" for e in names.FILLER_WORDS)) and (
            found := self._index.named(names.without_extension(stem), place)
        ):
            return Match(found)

        core = _core(stem)
        role = next((i for i, word in enumerate(core) if word in names.MASK_WORDS), len(core))
        whole = tuple(word for word in core if word not in names.MASK_WORDS)
        tries = [(whole, "")]
        if 0 < role < len(core):
            tries.append((core[:role], "_".join(core[role:])))
        for name, affix in tries:
            for form in (_core, _core_without_split):
                found = self._index.nearest(name, place, form)
                # `a_1` is not `a1`: one of the two names must have had a role's word in it.
                found = [i for i in found if whole != core or names.words(i.stem) != name]
                if found:
                    return Match(found, affix)
        return None

    def _by_folder(self, mask: PlacedFile) -> Match | None:
        """Matches a mask whose folder is named after its image, as in `masks/<image>/*`."""
        place, spelled, _ = mask.folder
        for depth in reversed(range(len(place))):
            if found := self._index.named(spelled[depth], place[:depth]):
                return Match(found, image_folder=depth)
        return None

    def _by_any_affix(self, mask: PlacedFile) -> Match | None:
        if match := self._by_role(mask):
            return match
        stem, place = mask.stem, mask.folder.place
        with_prefix = [(end, start) for start, end in cuts(stem)][::-1]
        for name, affix in [*_every_cut(stem), *with_prefix]:
            found = self._index.named(name, place)
            if not found and affix.isdigit():
                core = tuple(word for word in _core(name) if word not in names.MASK_WORDS)
                found = self._index.nearest(core, place, _core) if core else []
            if found:
                return Match(
                    found, affix, is_by_number=name.isdigit() and not stem.startswith(name)
                )
        return None

    @functools.cached_property
    def _without_suffix(self) -> "MaskNames | None":
        """The rules for the same images without a suffix, if all of them have the same one."""
        halves = [next(cuts(image.stem), ("", "")) for image in self._images]
        if len({end for _, end in halves}) != 1 or not halves[0][1]:
            return None
        named = zip(self._images, halves, strict=True)
        return MaskNames([image._replace(stem=start) for image, (start, _) in named], self._masks)

    def _by_images_suffix(self, mask: PlacedFile) -> Match | None:
        """Matches the mask `a` or `a_mask` with an image such as `a_0000` or `a_ortho`."""
        return self._without_suffix._by_role(mask) if self._without_suffix else None

    @functools.cached_property
    def _numbered_folders(self) -> set[str]:
        """The folders in which the files' names differ only in their numbers."""
        forms = collections.defaultdict(set)
        for file, _, stem in (*self._images, *self._masks):
            forms[names.folder_of(file.path)].add(re.sub(r"\d+", "0", stem))
        return {folder for folder, found in forms.items() if len(found) == 1}

    def _by_numbers(self, mask: PlacedFile) -> Match | None:
        """Matches names that share only their numbers, such as `t007` and `man_seg007`."""
        numbers = _numbers(mask.stem)
        found = self._index.nearest(numbers, mask.folder.place, _numbers) if numbers else []
        folders = {names.folder_of(picture.file.path) for picture in (mask, *found)}
        is_sure = found and folders <= self._numbered_folders
        return Match(found, is_by_number=True) if is_sure else None


def has_own_words(mask: PlacedFile, match: Match) -> bool:
    """Whether a mask's name says something that neither its role nor its image's name explains."""
    return not set(names.words(mask.stem)) <= {
        *_NO_PART_OF_A_CLASS,
        *names.words(match.images[0].stem),
        *re.findall(r"\d+", mask.stem),
        "man",  # The Cell Tracking Challenge's `man_seg007`.
    }


def _nearest(mask: PlacedFile, match: Match | None) -> Match | None:
    """If several images match, keeps those that have the most folders in common with the mask."""
    if not match or len(match.images) == 1:
        return match
    own = mask.file.path.split("/")[:-1]
    shared = [names.shared_start(own, image.file.path.split("/")[:-1]) for image in match.images]
    most = max(shared)
    kept = [image for image, count in zip(match.images, shared, strict=True) if count == most]
    return match._replace(images=kept)


def _score(matches: list[Match | None]) -> tuple[int, int]:
    """Returns how many masks and how many images are paired."""
    paired = [match.images[0].file for match in matches if match]
    return len(paired), len(set(paired))
