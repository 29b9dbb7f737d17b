"""The annotation that is made of mask files, and the ways that their values are read."""

import dataclasses
import os
from typing import Any, ClassVar

import numpy as np

from maskrecords.decoding.label_images import LabelImage
from maskrecords.errors import SampleError
from maskrecords.samples import runs
from maskrecords.samples.runs import Runs
from maskrecords.samples.sample import DEFAULT_CLASS, Instance
from maskrecords.sources.entry import Frame, Labels
from maskrecords.sources.hashing import stored_as
from maskrecords.sources.masks import missed_values, palettes, polarity, soft_masks
from maskrecords.sources.masks.mask_reading import read_masks
from maskrecords.sources.masks.meaning import (
    BACKGROUND,
    IGNORE,
    TOLERANCE,
    MaskMeaning,
    colours_of,
    describe,
)
from maskrecords.storage.local import File
from maskrecords.text import counted, listed

_LOSSY_TOLERANCE = 32


@stored_as("MaskFiles", "files label")
@dataclasses.dataclass(frozen=True)
class MaskFiles:
    """Mask files of a sample. Their class is `label`, unless the values name classes."""

    files: tuple[File, ...]
    label: str = DEFAULT_CLASS
    has_slices: ClassVar[bool] = True

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles the files compactly, as columns, since they are most of a build's shuffle."""
        paths, sizes, stamps = zip(*self.files, strict=True) if self.files else ((), (), ())
        start = os.path.commonprefix(paths)  # noqa: RUF071
        ends = [path[len(start) :] for path in paths]
        return _unpack, (type(self), {**vars(self), "files": (start, ends, sizes, stamps)})

    def draw(self, frame: Frame, labels: Labels) -> None:
        meaning = frame.meaning
        label = self.label
        if label == DEFAULT_CLASS:
            label = meaning.default_class or label
        frame.files.limits.check_instances(frame.path, len(self.files))
        masks = read_masks(self.files, frame, labels)
        if label == IGNORE:
            labels.ignore.extend([runs.union([mask.runs]) for mask in masks])
            return
        masks = (palettes.checked(mask, meaning.palette) for mask in masks)
        if meaning.values == "binary":
            wholes = _binary_runs(list(masks), meaning, labels)
            labels.add_binary(*(Instance(label, area, frame.shape) for area in wholes))
        elif meaning.values == "classes":
            for mask in masks:
                labels.instances += [
                    Instance(name, area, frame.shape, is_region=True)
                    for name, area in class_areas(mask, meaning, labels).items()
                ]
        else:
            for mask in masks:
                check_exact(mask)
                found, values = _foreground(mask, meaning, labels)
                frame.files.limits.check_instances(mask.path, len(np.unique(values)))
                areas = runs.by_value(found, values).values() or [runs.NO_RUNS]
                labels.instances += [Instance(label, area, frame.shape) for area in areas]


def _unpack(kind: type[MaskFiles], fields: dict[str, Any]) -> MaskFiles:
    start, ends, sizes, stamps = fields["files"]
    files = tuple(map(File, [start + end for end in ends], sizes, stamps))
    return kind(**{**fields, "files": files})


def check_exact(mask: LabelImage) -> None:
    if mask.is_lossy:
        raise SampleError(
            mask.path,
            "expected exact ids, found a lossy file such as a JPEG, which blends them. Export "
            "it as PNG, or give --mask-values binary.",
        )


def with_zeros(mask: LabelImage) -> tuple[Runs, np.ndarray]:
    """Returns runs and values that cover the whole mask, but for the pixels that have no data."""
    taken = mask.runs if mask.no_data is None else runs.union([mask.runs, mask.no_data])
    zeros = runs.complement(taken, mask.shape)
    values = np.concatenate([np.zeros(len(zeros), mask.values.dtype), mask.values])
    return np.concatenate([zeros, mask.runs]), values


def _foreground(mask: LabelImage, meaning: MaskMeaning, labels: Labels) -> tuple[Runs, np.ndarray]:
    """Adds the ignored pixels to `labels`, and returns the foreground's runs and values."""
    is_plain = 0 in meaning.background.values
    found, values = (mask.runs, mask.values) if is_plain else with_zeros(mask)
    ignored = meaning.ignore.covers(mask, values)
    if ignored.any():
        labels.ignore.append(runs.union([found[ignored]]))
    labels.warnings += missed_values.doubts_about_ignored(mask, values, meaning)
    kept = ~ignored & ~meaning.find_background(mask, values)
    found, values = found[kept], values[kept]
    if mask.clear is None or values.all():
        return found, values
    # Black may be the object, but what is transparent is not.
    black = runs.without(found[values == 0], mask.clear, mask.shape)
    zeros = np.zeros(len(black), values.dtype)
    return np.concatenate([black, found[values != 0]]), np.concatenate([zeros, values[values != 0]])


def _binary_runs(masks: list[LabelImage], meaning: MaskMeaning, labels: Labels) -> list[Runs]:
    """Returns each mask's foreground. Usually all values are equal, which one check shows."""
    values = np.concatenate([mask.values for mask in masks] or [np.empty(0)])
    is_plain = meaning.background.values == (0,) and not meaning.background.colours
    if is_plain and not meaning.ignore.values and not meaning.ignore.colours:
        expected = meaning.foreground or values.max(initial=0)
        if (values == expected).all() and not any(mask.is_lossy for mask in masks):
            labels.warnings += polarity.doubts_about(masks)
            return [mask.runs for mask in masks]
    return [_binary_area(mask, meaning, labels) for mask in masks]


def _binary_area(mask: LabelImage, meaning: MaskMeaning, labels: Labels) -> Runs:
    is_certain = meaning.foreground is None
    is_soft = (mask.is_lossy and is_certain) or soft_masks.is_soft(mask, is_binary=is_certain)
    is_varied = is_certain and len(np.unique(with_zeros(mask)[1])) > 2
    is_soft |= is_varied and meaning.has_soft_edges
    if is_soft or (mask.is_lossy and soft_masks.is_dark(mask)):
        labels.tallies["masks thresholded at half"] += 1
        return _foreground(soft_masks.hardened(mask), meaning, labels)[0]
    found, values = _foreground(mask, meaning, labels)
    expected = meaning.foreground
    if expected is not None and not mask.is_bilevel and (values != expected).any():
        shown = listed((describe(v, mask.is_colour) for v in np.unique(values).tolist()), 8)
        raise SampleError(
            mask.path,
            "expected a binary mask like the rest of the data set, whose foreground is "
            f"{describe(expected, expected > 0xFFFF)}, found the values "
            f"{shown}. Mend the file, or give --mask-values binary, instances or classes.",
        )
    if is_varied and len(np.unique(values)) > 1:
        labels.tallies["masks of several values taken whole, without a threshold"] += 1
    if runs.area(found) == mask.shape[0] * mask.shape[1]:
        labels.warnings += missed_values.doubts_about_whole(mask, values)
    return runs.union([found])


def class_areas(mask: LabelImage, meaning: MaskMeaning, labels: Labels) -> dict[str, Runs]:
    """Returns the area of each class in a class map, and adds the ignored pixels to `labels`."""
    found, values = with_zeros(mask)
    distinct, places = np.unique(values, return_inverse=True)
    if meaning.by_colour and meaning.names:
        classes = match_colours(mask, distinct, meaning)
        labels.warnings += missed_values.doubts_about_greys(mask)
    else:
        classes = _match_values(mask, distinct, meaning)
    for role, chosen in (
        (BACKGROUND, meaning.find_background(mask, distinct)),
        (IGNORE, meaning.ignore.covers(mask, distinct)),
    ):
        for place in np.flatnonzero(chosen).tolist():
            classes[place] = role
    labels.warnings += missed_values.doubts_about_ignored(mask, distinct, meaning)

    codes = {name: code for code, name in enumerate(dict.fromkeys(classes))}
    pieces = runs.by_value(found, np.array([codes[name] for name in classes])[places])
    areas = {}
    for name, code in codes.items():
        if name is None:
            unknown = distinct[[match is None for match in classes]].tolist()
            labels.ignore.append(_unmatched(mask, unknown, pieces[code], meaning, labels))
        elif meaning.is_ignored(name):
            labels.ignore.append(runs.union([pieces[code]]))
        elif not meaning.is_background(name):
            areas[name] = runs.union([pieces[code]])
    return areas


def _match_values(mask: LabelImage, distinct: np.ndarray, meaning: MaskMeaning) -> list[str | None]:
    check_exact(mask)
    if meaning.by_colour:
        return [describe(colour, True) for colour in colours_of(mask, distinct).tolist()]
    if mask.is_colour:
        raise SampleError(
            mask.path,
            "expected class values like the rest of the data set, found colours. Export it as "
            "the others were.",
        )
    return [meaning.names.get(v) if meaning.names else str(v) for v in distinct.tolist()]


def match_colours(mask: LabelImage, distinct: np.ndarray, meaning: MaskMeaning) -> list[str | None]:
    """Returns the nearest entry of each colour, or None where none is near."""
    entries = {
        **meaning.names,
        **dict.fromkeys(meaning.background.all_colours(), BACKGROUND),
        **dict.fromkeys(meaning.ignore.all_colours(), IGNORE),
    }
    shifts = np.array([16, 8, 0])
    channels = (colours_of(mask, distinct)[:, None] >> shifts & 255).astype(np.int16)
    least = np.full(len(distinct), 1 + (_LOSSY_TOLERANCE if mask.is_lossy else TOLERANCE))
    nearest = np.full(len(distinct), -1)
    for place, colour in enumerate(entries):
        distance = np.abs(channels - (colour >> shifts & 255)).max(axis=1)
        nearest[distance < least] = place
        least = np.minimum(least, distance)
    found = [*entries.values(), None]
    return [found[place] for place in nearest.tolist()]


def _unmatched(
    mask: LabelImage, values: list[int], found: Runs, meaning: MaskMeaning, labels: Labels
) -> Runs:
    if not meaning.by_colour:
        raise SampleError(
            mask.path,
            f"expected only values that the class table has, found {listed(values, 8)}. "
            f"Add them to the table, or give --ignore {values[0]} or --background {values[0]}.",
        )
    colours = (describe(colour, True) for colour in colours_of(mask, np.array(values)).tolist())
    labels.tallies["pixels of an unknown colour ignored"] += runs.area(found)
    labels.warnings.append(
        f"{mask.path}: {counted(runs.area(found), 'pixel')} ignored, for matching no colour "
        f"in the class table: {listed(colours)}."
    )
    return runs.union([found])
