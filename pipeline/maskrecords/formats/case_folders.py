"""A folder of NIfTI files for each case, as BraTS, KiTS and TotalSegmentator have."""

import collections
import dataclasses
import functools
import glob
import shlex
from collections.abc import Iterable, Iterator

from maskrecords.errors import Rejection, UsageError
from maskrecords.options import as_names
from maskrecords.samples.sample import DEFAULT_CLASS
from maskrecords.sources import names
from maskrecords.sources.array_files import is_nifti, name_within_folder
from maskrecords.sources.decisions import Evidence, undecided
from maskrecords.sources.entry import Entry
from maskrecords.sources.folder_names import with_folder_names
from maskrecords.sources.joined_images import ChannelFiles
from maskrecords.sources.layout import Layout, SourceClass
from maskrecords.sources.listing import by_folder
from maskrecords.sources.masks.label_volumes import label_volumes
from maskrecords.sources.masks.mask_files import MaskFiles
from maskrecords.sources.matching.mask_names import class_of_volume, starts_of
from maskrecords.sources.split_lists import with_listed_splits
from maskrecords.sources.splits import folder_splits
from maskrecords.storage.local import File
from maskrecords.text import listed

_NO_CASE = (
    "expected an image in this mask's folder or in the one above it, found none. Move the mask "
    "there, or list the pairs in a table with the columns path,mask."
)


@dataclasses.dataclass
class _Case:
    """Its images by their names, the masks `beside` them, and those in folders `below`."""

    images: dict[str, File]
    beside: list[File] = dataclasses.field(default_factory=list)
    below: list[File] = dataclasses.field(default_factory=list)

    @property
    def masks(self) -> list[File]:
        return self.beside or self.below

    @property
    def has_several_of_both(self) -> bool:
        return min(len(self.images), len(self.beside)) > 1

    def has_mask_named_after(self, image_names: Iterable[str]) -> bool:
        stems = {names.stem_of(self.images[n].path) for n in image_names if n in self.images}
        starts = (start for file in self.masks for start in starts_of(names.stem_of(file.path)))
        return not stems.isdisjoint(starts)


class CaseFolders(Layout):
    name = "case-folders"
    looks_for = "x/ct.nii.gz, or a file for each channel, with x/seg.nii.gz or x/segmentations/*"
    refines = ("parallel", "sample-folders")
    chosen_by = ("masks",)
    unlabelled = "keep"
    has_other_classes = False

    @functools.cached_property
    def _masks(self) -> set[File]:
        volumes = (file for file in self.source.select("masks")[1] if is_nifti(file.path))
        return {file for file in volumes if self.source.options.masks or _is_mask(file.path)}

    @functools.cached_property
    def _cases(self) -> dict[str, _Case]:
        images = [f for f in self.source.image_paths if is_nifti(f.path) and f not in self._masks]
        cases = {
            folder: _Case({name_within_folder(file.path): file for file in files})
            for folder, files in by_folder(images).items()
            if not _is_mask(f"{folder}/_.nii")
        }
        for file in sorted(self._masks):
            if case := cases.get(folder := names.folder_of(file.path)):
                case.beside.append(file)
            elif case := cases.get(names.folder_of(folder)):
                case.below.append(file)
        return cases

    @functools.cached_property
    def _usual_names(self) -> tuple[str, ...]:
        """The names that the images of most cases have, if there are such."""
        found = collections.Counter(tuple(sorted(case.images)) for case in self._cases.values())
        return next((one for one, n in found.most_common(1) if 2 * n > len(self._cases)), ())

    def _files_named(self, name: str) -> list[File]:
        return [case.images[name] for case in self._cases.values() if name in case.images]

    @functools.cached_property
    def _other_masks(self) -> set[str]:
        """The usual names whose files seem to be masks too. As channels they would leak labels."""
        if len(self._usual_names) < 2:
            return set()
        found = label_volumes(self.source, map(self._files_named, self._usual_names))
        named = {name for name in self._usual_names if names.says(name, names.MASK_WORDS)}
        return named | {name_within_folder(file.path) for file in found}

    @property
    def _scans(self) -> list[str]:
        return [name for name in self._usual_names if name not in self._other_masks]

    def evidence(self) -> str | None:
        if not any(is_nifti(f".{extension}") for extension in self.source.image_extensions):
            return None
        cases, pictures = self._cases, self.source.listing.pictures
        labelled = {folder: case for folder, case in cases.items() if case.masks}
        folders = (names.folder_of(file.path) for file in pictures if is_nifti(file.path))
        files = sum(folder in cases or names.folder_of(folder) in cases for folder in folders)
        if not labelled or not self._usual_names or 2 * files < len(pictures):
            return None
        # In a single folder, several images with several masks are cases themselves.
        if len(cases) == 1 and any(c.below and self._usual_names[1:] for c in labelled.values()):
            return None
        if 2 * sum(case.has_several_of_both for case in labelled.values()) > len(labelled):
            return None
        for case in labelled.values():
            if case.has_mask_named_after(case.images.keys() - self._other_masks):
                return None
        return f"{min(labelled) or '.'}/"

    def _channels(self) -> tuple[str, ...]:
        options = self.source.options
        known = {name for case in self._cases.values() for name in case.images}
        if not options.channel_files and not self._scans:
            raise UsageError(
                "Expected scans that have the same names in most cases' folders, found "
                f"{listed(sorted(known), 12) or 'none'}. List each image and its mask in a table "
                "with the columns path,mask."
            )
        if not (options.channel_files or options.masks) and self._other_masks:
            raise self._ask_for_masks()
        usual = ",".join(self._scans)
        if len(self._usual_names) > 1 or options.channel_files:
            evidence = Evidence(f"most cases have the images {usual}", {usual: ""})
            usual = self.decisions.decide("channel_files", lambda: evidence)
            self.notes.append(f"The channels of each case are its files {usual}.")
        if not known.issuperset(chosen := as_names(usual)):
            raise UsageError(
                f"--channel-files: expected some of {listed(sorted(known), 12)}, found {usual!r}."
            )
        return chosen

    def _ask_for_masks(self) -> UsageError:
        others = [self._files_named(name)[0] for name in sorted(self._other_masks)]
        choices = {
            f"--masks {shlex.quote(_glob_for(file))}": "those are the labels" for file in others
        }
        if self._masks:
            reading = f"masks such as {min(self._masks).path} are the labels, and those are not"
            choices[f"--channel-files {shlex.quote(','.join(self._scans))}"] = reading
        choices[f"--channel-files {shlex.quote(','.join(self._usual_names))}"] = "all are channels"
        paths = listed(file.path for file in others)
        return undecided(f"files such as {paths} look like masks, but are not named so", choices)

    def scan(self) -> Iterator[Entry | Rejection]:
        channels, entries = self._channels(), []
        splits = folder_splits({names.folder_of(folder) for folder in self._cases})
        masks = {f: _class_of(f.path) for case in self._cases.values() for f in case.masks}
        has_classes = len(set(masks.values())) > 1 or any(c.below for c in self._cases.values())
        if has_classes and set(masks.values()) != {DEFAULT_CLASS}:
            self.classes = [SourceClass(name) for name in sorted(set(masks.values()))]
        for folder, case in self._cases.items():
            key = folder or names.name_of(self.source.root)
            files = tuple(case.images[name] for name in channels if name in case.images)
            if len(files) < len(channels):
                files = tuple(case.images.values())
                reason = (
                    f"expected the images {listed(channels, 12)}, found "
                    f"{listed(sorted(case.images), 12)}. Add them, or give --channel-files."
                )
                yield Rejection(key, files[0].path, reason)
            self._leave_others(case, files)
            annotations = tuple(
                MaskFiles((file,), masks[file] if self.classes else DEFAULT_CLASS)
                for file in case.masks
            )
            image = ChannelFiles(files) if files[1:] else files[0]
            split = splits.get(names.folder_of(folder))
            entries.append(Entry(key, (image,), annotations, split=split))
        if self.source.options.masks:
            placed = {file for case in self._cases.values() for file in case.beside + case.below}
            yield from (Rejection(f.path, f.path, _NO_CASE) for f in self._masks - placed)
        yield from with_listed_splits(self, with_folder_names(self, entries))

    def _leave_others(self, case: _Case, channels: Iterable[File]) -> None:
        others = set(case.images.values()) - {*channels}
        if self.source.options.channel_files:
            self.leave(others, "--channel-files chose others.")
        else:
            masks = (file for file in others if name_within_folder(file.path) in self._other_masks)
            self.leave(masks, "It seems to be a mask, and --masks chose others.")
        self.leave(case.below if case.beside else (), "The mask beside the image is read.")


def _is_mask(path: str) -> bool:
    """A case's own name may hold any word, so it is not asked."""
    folder = names.words(names.parent_name(path))
    is_in_masks = bool(folder) and names.MASK_WORDS.issuperset(folder)
    return is_in_masks or names.says(name_within_folder(path), names.MASK_WORDS)


def _class_of(path: str) -> str:
    return class_of_volume(name_within_folder(path)) or DEFAULT_CLASS


def _glob_for(file: File) -> str:
    """Returns a glob for the file of the same name in each case."""
    name, stem = name_within_folder(file.path), names.stem_of(file.path)
    if name == stem:
        return f"**/{glob.escape(name)}.nii*"
    return f"**/*{glob.escape(stem[-len(name) - 1 :])}.nii*"
