"""The raw data of nnU-Net, versions 1 and 2, and the Medical Segmentation Decathlon."""

import contextlib
import functools
import re
from collections.abc import Iterator, Sequence
from typing import Any

from maskrecords.decoding.spacing import spacing_fields, usable
from maskrecords.errors import Rejection, SampleError, UsageError
from maskrecords.sources import names, texts
from maskrecords.sources.drawings.drawing import expecting
from maskrecords.sources.entry import Entry
from maskrecords.sources.joined_images import ChannelFiles, by_case
from maskrecords.sources.layout import Convention, Layout, Rank
from maskrecords.sources.masks.class_tables import ClassRow, ClassTable
from maskrecords.sources.masks.mask_files import MaskFiles
from maskrecords.sources.masks.meaning import BACKGROUND, IGNORE
from maskrecords.sources.split_lists import with_listed_splits
from maskrecords.storage.local import File
from maskrecords.text import listed

_SPLITS = {"Tr": None, "Va": "eval", "Val": "eval", "Ts": "test"}


def _rows_of(labels: dict[str, Any]) -> list[ClassRow]:
    """Version 2 gives each name a value, or several. A value takes the name that has the fewest."""
    if all(isinstance(name, str) and re.fullmatch(r"\d+", key) for key, name in labels.items()):
        labels = {name: key for key, name in labels.items()}
    regions = {name: one if isinstance(one, list) else [one] for name, one in labels.items()}
    owners = {
        int(value): IGNORE if name == "ignore" else name
        for name in sorted(regions, key=lambda name: -len(regions[name]))
        for value in regions[name]
    }
    return [ClassRow(name, value) for value, name in sorted((owners | {0: BACKGROUND}).items())]


class NnUNet(Layout):
    name = "nnunet"
    looks_for = "dataset.json, with imagesTr/x_0000.nii.gz and labelsTr/x.nii.gz"
    rank = Rank.CONCLUSIVE
    unlabelled = "keep"
    has_other_classes = False

    @functools.cached_property
    def _descriptions(self) -> list[File]:
        files = (f for f in self.source.listing.others if names.name_of(f.path) == "dataset.json")
        return [
            file
            for file in files
            if names.below(names.folder_of(file.path), "imagesTr") in self.source.folders
        ]

    def evidence(self) -> str | None:
        files = (file for file in self._descriptions if b'"labels"' in self.source.peek(file))
        return None if self.source.options.images else next((file.path for file in files), None)

    def scan(self) -> Iterator[Entry | Rejection]:
        if len(found := self._descriptions) != 1:
            raise UsageError(
                f"{self.source.root}: expected one dataset.json beside imagesTr/, found "
                f"{listed(file.path for file in found) or 'none'}. Give the folder of one data set."
            )
        self._read_classes(found[0])
        base, entries = names.folder_of(found[0].path), []
        is_numbered = self._has_channel_endings(base)
        parts = {ending: self._part(base, ending, is_numbered) for ending in _SPLITS}
        channels = max(len(files) for cases, _ in parts.values() for files in cases.values())
        has_eval = any(cases for end, (cases, _) in parts.items() if _SPLITS[end] == "eval")
        for ending, (cases, masks) in parts.items():
            split = _SPLITS[ending]
            given = split or ("train" if has_eval else None)
            for case, numbered in cases.items():
                key = names.below(split or "", names.name_of(case))
                numbers, files = zip(*numbered, strict=True)
                if numbers != tuple(range(channels)):
                    yield _incomplete(key, files, channels)
                image = ChannelFiles(files) if files[1:] else files[0]
                entries.append(Entry(key, (image,), split=given, metadata=self._spacing(case)))
            for file in masks:
                key = names.below(split or "", names.stem_of(file.path))
                entries.append(Entry(key, (), (MaskFiles((file,)),), split=given, origin=file.path))
        spacings = re.compile(r"(?:^|/)(?:images|labels)(?:Tr|Ts)/[^/]+\.json$")
        others = (file for file in self.source.listing.others if spacings.search(file.path))
        self.leave(others, "Only an image's spacing is read, as a list of three numbers.")
        yield from with_listed_splits(self, entries)

    @functools.cached_property
    def _documents(self) -> dict[str, File]:
        return {file.path: file for file in self.source.documents("json")}

    def _spacing(self, case: str) -> dict[str, Any] | None:
        """A TIFF stack has its spacing in a file beside it, in the order of its axes."""
        if file := self._documents.get(f"{case}.json"):
            with contextlib.suppress(SampleError), expecting(file.path, "a spacing"):
                content = texts.parse_json(file.path, self.source.reader.read(file))
                steps = list(map(usable, content["spacing"]))
                along = steps.pop(self.source.options.slice_axis or 0)
                down, across = steps
                self.use(file)
                return spacing_fields(along, down, across)
        return None

    def _part(
        self, base: str, ending: str, is_numbered: bool
    ) -> tuple[dict[str, list[tuple[int, File]]], list[File]]:
        """Returns the channels of each case, and the masks. The Decathlon's files hold them all."""
        images, masks = (
            self.source.folders.get(names.below(base, role + ending), [])
            for role in ("images", "labels")
        )
        if not is_numbered:
            return {names.without_extension(file.path): [(0, file)] for file in images}, masks
        return by_case(images), masks

    def _has_channel_endings(self, base: str) -> bool:
        """A case may itself end in four digits, and its mask then has the same name."""
        images, masks = (
            {names.stem_of(file.path) for file in self.source.folders.get(names.below(base, f), ())}
            for f in ("imagesTr", "labelsTr")
        )
        return images.isdisjoint(masks)

    def _read_classes(self, file: File) -> None:
        self.use(file)
        content = texts.parse_json(file.path, self.source.reader.read(file))
        with expecting(file.path, "nnU-Net's description, with `labels`"):
            rows = _rows_of(content["labels"])
        self.convention = Convention("classes", ClassTable(file.path, rows))
        if any(isinstance(one, list) and one[1:] for one in content["labels"].values()):
            self.notes.append(
                f"{file.path} has regions of several values. Each value is stored under the name "
                "of the smallest region that holds it."
            )


def _incomplete(key: str, files: Sequence[File], channels: int) -> Rejection:
    reason = (
        f"expected one file for each channel from 0000 to {channels - 1:04}, found "
        f"{listed(names.name_of(file.path) for file in files)}. Add or rename the others."
    )
    return Rejection(key, files[0].path, reason)
