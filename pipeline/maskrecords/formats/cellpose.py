"""The masks that Cellpose saves beside its images, from its command line or from its window."""

import collections
import functools
import re
from collections.abc import Iterator, Sequence
from typing import ClassVar

from maskrecords.errors import Rejection
from maskrecords.sources import names
from maskrecords.sources.decisions import undecided
from maskrecords.sources.entry import Entry
from maskrecords.sources.layout import Convention, Layout, Rank
from maskrecords.sources.masks.mask_files import MaskFiles
from maskrecords.sources.matching.label_files import LabelFiles
from maskrecords.sources.parts.naming import BY_STEM
from maskrecords.sources.source import choose_files
from maskrecords.storage.local import File

_MASK = re.compile(r"(.+?)(_cp_masks|_masks|_seg)", re.DOTALL)
_DERIVED = re.compile(
    r"(?s)(.+?)(?:_cp)?(?:_(?:flows|dP|cellprob|outlines|output|rois))+(?:_cp_masks)?"
)
_PICKLED = b"'descr': '|O'"


class Cellpose(Layout):
    name = "cellpose"
    looks_for = "x_cp_masks.png or x_seg.npy beside x.tif"
    rank = Rank.CONCLUSIVE
    chosen_by: ClassVar[Sequence[str]] = ("masks",)
    unlabelled = "skip"
    has_other_classes = False
    naming = BY_STEM
    convention = Convention("instances")

    @functools.cached_property
    def _masks(self) -> dict[File, re.Match[str]]:
        """Each mask, with the path of its image and its own ending."""
        files = (file for file in self.source.select("masks")[1] if not self._is_derived(file))
        paths = ((file, names.without_extension(file.path)) for file in files)
        return {file: match for file, path in paths if (match := _MASK.fullmatch(path))}

    @staticmethod
    def _is_derived(file: File) -> bool:
        return bool(_DERIVED.fullmatch(names.stem_of(file.path)))

    def evidence(self) -> str | None:
        pictures = self.source.select("masks")[1]
        if not any("_masks." in file.path or "_seg.npy" in file.path for file in pictures):
            return None
        paths = {file.path for file in self.source.listing.pictures}
        for file in choose_files(self._masks, 8):
            image, ending = self._masks[file].groups()
            is_pickled = ending == "_seg" and _PICKLED in self.source.peek(file, 128)
            if ending == "_cp_masks" or is_pickled or f"{image}_flows.tif" in paths:
                return file.path
        return None

    def scan(self) -> Iterator[Entry | Rejection]:
        derived = set(filter(self._is_derived, self.source.files))
        self.leave(derived, "Cellpose made it from the masks, which are read instead.")
        others = {file for file in self.source.files if _MASK.fullmatch(names.stem_of(file.path))}
        self.leave(others - derived - self._masks.keys(), "--masks chose other masks.")
        pairing = LabelFiles(self.source, not_images=derived | others)
        entries, forms = [], collections.defaultdict(list)
        for file, match in self._masks.items():
            # With --in_folders, Cellpose puts the masks into `masks/` below the images.
            folder = re.sub(r"(^|/)masks$", "", names.folder_of(file.path))
            stand_in = file._replace(path=names.below(folder, f"{names.name_of(match[1])}.x"))
            images = pairing.images_of(stand_in) or pairing.only_image(stand_in.path, file)
            key = pairing.key_of(stand_in, images)
            entries.append(Entry(key, tuple(images), (MaskFiles((file,)),), origin=file.path))
            forms[key].append(file.path.removeprefix(match[1]))
        for key, endings in forms.items():
            if len(set(endings)) > 1:
                raise undecided(
                    f"{key} has masks in {len(endings)} files, of which only one may be corrected",
                    {f"--masks '**/*{ending}'": "those are the labels" for ending in endings},
                )
        return pairing.complete(self, entries)
