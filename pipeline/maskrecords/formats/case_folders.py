"""A folder of NIfTI files for each case, as BraTS, KiTS and TotalSegmentator have."""

import collections
import dataclasses
import functools
from collections.abc import Iterator

from maskrecords.errors import Rejection, UsageError
from maskrecords.options import as_names
from maskrecords.samples.sample import DEFAULT_CLASS
from maskrecords.sources import names
from maskrecords.sources.array_files import is_nifti, name_within_folder
from maskrecords.sources.decisions import Evidence
from maskrecords.sources.entry import Entry
from maskrecords.sources.folder_names import with_folder_names
from maskrecords.sources.joined_images import ChannelFiles
from maskrecords.sources.layout import Layout, SourceClass
from maskrecords.sources.listing import by_folder
from maskrecords.sources.masks.mask_files import MaskFiles
from maskrecords.sources.matching.mask_names import class_of_volume, starts_of
from maskrecords.sources.split_lists import with_listed_splits
from maskrecords.sources.splits import folder_splits
from maskrecords.storage.local import File
from maskrecords.text import listed


@dataclasses.dataclass
class _Case:
    """Its images by their names, the masks `beside` them, and those in folders `below`."""

    images: dict[str, File]
    beside: list[File]
    below: list[File] = dataclasses.field(default_factory=list)

    @property
    def masks(self) -> list[File]:
        return self.beside or self.below

    @property
    def has_masks_of_single_images(self) -> bool:
        stems = {names.stem_of(file.path) for file in self.images.values()}
        starts = (start for file in self.masks for start in starts_of(names.stem_of(file.path)))
        return not stems.isdisjoint(starts) or min(len(self.images), len(self.beside)) > 1


class CaseFolders(Layout):
    name = "case-folders"
    looks_for = "x/ct.nii.gz, or a file for each channel, with x/seg.nii.gz or x/segmentations/*"
    refines = ("parallel", "sample-folders")
    chosen_by = ("masks",)
    unlabelled = "keep"
    has_other_classes = False

    @functools.cached_property
    def _cases(self) -> dict[str, _Case]:
        source = self.source
        volumes = [file for file in source.select("masks")[1] if is_nifti(file.path)]
        masks = {file for file in volumes if source.options.masks or _is_mask(file.path)}
        images = [file for file in source.image_paths if is_nifti(file.path) and file not in masks]
        cases = {
            folder: _Case({name_within_folder(file.path): file for file in files}, [])
            for folder, files in by_folder(images).items()
            if not _is_mask(f"{folder}/_.nii")
        }
        for file in sorted(masks):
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

    def evidence(self) -> str | None:
        labelled = {folder: case for folder, case in self._cases.items() if case.masks}
        files = sum(len(c.images) + len(c.beside) + len(c.below) for c in self._cases.values())
        if not self._usual_names or 2 * files < len(self.source.listing.pictures):
            return None
        if any(case.has_masks_of_single_images for case in labelled.values()):
            return None
        # In a single folder, several images with several masks are cases themselves.
        if len(self._cases) == 1 and any(
            c.below and self._usual_names[1:] for c in labelled.values()
        ):
            return None
        return next((f"{folder or '.'}/" for folder in labelled), None)

    def _channels(self) -> tuple[str, ...]:
        usual, given = ",".join(self._usual_names), self.source.options.channel_files
        if len(self._usual_names) > 1 or given:
            evidence = Evidence(f"most cases have the images {usual}", {usual: ""})
            usual = self.decisions.decide("channel_files", lambda: evidence)
        known = {name for case in self._cases.values() for name in case.images}
        if not known.issuperset(chosen := as_names(usual)):
            raise UsageError(
                f"--channel-files: expected some of {listed(sorted(known), 12)}, found {usual!r}."
            )
        return chosen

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
            if self.source.options.channel_files:
                self.leave(set(case.images.values()) - {*files}, "--channel-files chose others.")
            self.leave(case.below if case.beside else (), "The mask beside the image is read.")
            annotations = tuple(
                MaskFiles((file,), masks[file] if self.classes else DEFAULT_CLASS)
                for file in case.masks
            )
            image = ChannelFiles(files) if files[1:] else files[0]
            split = splits.get(names.folder_of(folder))
            entries.append(Entry(key, (image,), annotations, split=split))
        yield from with_listed_splits(self, with_folder_names(self, entries))


def _is_mask(path: str) -> bool:
    """A case's own name may hold any word, so it is not asked."""
    folder = names.words(names.parent_name(path))
    is_in_masks = bool(folder) and names.MASK_WORDS.issuperset(folder)
    return is_in_masks or names.says(name_within_folder(path), names.MASK_WORDS)


def _class_of(path: str) -> str:
    return class_of_volume(name_within_folder(path)) or DEFAULT_CLASS
