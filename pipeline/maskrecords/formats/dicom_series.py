"""Folders of DICOM slices, of which each series is one volume, with masks in NIfTI files."""

import collections
import functools
from collections.abc import Iterator, Mapping, Sequence

from maskrecords.decoding import dicom
from maskrecords.errors import Rejection, UsageError
from maskrecords.samples.sample import DEFAULT_CLASS
from maskrecords.sources import names
from maskrecords.sources.array_files import is_named_as_mask, is_nifti
from maskrecords.sources.dicom_headers import may_be_dicom, note_shared_patients, read_headers
from maskrecords.sources.entry import Entry
from maskrecords.sources.folder_names import with_folder_names
from maskrecords.sources.joined_images import DicomSeries
from maskrecords.sources.layout import Layout, Rank, SourceClass
from maskrecords.sources.listing import by_folder
from maskrecords.sources.masks.mask_files import MaskFiles
from maskrecords.sources.matching.mask_names import class_of_volume, cuts
from maskrecords.sources.options import Unlabelled
from maskrecords.sources.source import choose_files
from maskrecords.sources.split_lists import with_listed_splits
from maskrecords.sources.splits import with_folder_splits
from maskrecords.storage.local import File
from maskrecords.text import listed

_PROBED_FILES = 8


class DicomFolders(Layout):
    name = "dicom-series"
    looks_for = "x/*.dcm, with masks/x.nii.gz or without masks"
    rank = Rank.CONCLUSIVE
    refines = ("class-folders", "images")
    chosen_by = ("masks",)
    unlabelled: Unlabelled = "keep"
    has_other_classes = False

    @functools.cached_property
    def _files(self) -> list[File]:
        return [file for file in self.source.image_paths if may_be_dicom(file.path)]

    @functools.cached_property
    def _masks(self) -> list[File]:
        files = self.source.select("masks")[1]
        return [
            file
            for file in files
            if is_nifti(file.path) and (self.source.options.masks or is_named_as_mask(file.path))
        ]

    def evidence(self) -> str | None:
        if not any(may_be_dicom(f".{extension}") for extension in self.source.image_extensions):
            return None
        if not self._files or (self.source.options.masks and not self._masks):
            return None
        if 2 * len(self._files) < len(self.source.image_paths) - len(self._masks):
            return None
        # Masks that are named after single files are those of 2D images.
        stems = {names.stem_of(file.path) for file in self._files}
        if any(name in stems for file in self._masks for name, _ in _readings(file.path)[:-1]):
            return None
        self.rank = Rank.CONCLUSIVE if self._masks else Rank.FOLDER_NAMES
        headers = read_headers(self.source, choose_files(self._files, _PROBED_FILES))
        return next((file.path for file, header in headers.items() if header.is_slice), None)

    def scan(self) -> Iterator[Entry | Rejection]:
        series = dict(self._series())
        owners = _Owners(series)
        masks: dict[str, dict[str, list[File]]] = collections.defaultdict(dict)
        for file in self._masks:
            keys, label = owners.of(file.path)
            if len(keys) == 1:
                masks[keys[0]].setdefault(label, []).append(file)
            else:
                reason = (
                    "expected one DICOM series in a folder of this mask's name, or beside it, "
                    f"found {listed(keys) or 'none'}. Name the mask after its series' own folder."
                )
                yield Rejection(file.path, file.path, reason)
        classes = {label for labelled in masks.values() for label in labelled}
        if len(classes) > 1:
            self.classes = [SourceClass(name or DEFAULT_CLASS) for name in sorted(classes)]
        self.unlabelled = "skip" if self._masks else "keep"
        entries = []
        for key, files in series.items():
            annotations = tuple(
                MaskFiles(tuple(found), (self.classes and label) or DEFAULT_CLASS)
                for label, found in sorted(masks[key].items())
            )
            image = DicomSeries(tuple(files)) if files[1:] else files[0]
            entries.append(Entry(key, (image,), annotations))
        yield from with_listed_splits(self, with_folder_names(self, with_folder_splits(entries)))

    def _series(self) -> Iterator[tuple[str, list[File]]]:
        """A series has its folder's key if it is alone there, and else that of its first file."""
        headers = read_headers(self.source, self._files)
        others = [file for file, one in headers.items() if not one.is_image]
        for file, header in headers.items():
            if name := dicom.LABEL_MODALITIES.get(header.modality):
                others.append(file)
                if not self.source.may_leave(file.path):
                    raise UsageError(
                        f"{file.path}: expected images, and masks in NIfTI, found {name}, which is "
                        f"not read. {dicom.LABELS_WAY_OUT}. Then cover it with --allow-unused."
                    )
        self.leave(others, "It is a DICOM file that holds no image.")
        note_shared_patients(self, headers)
        images = [file for file in self._files if file.path not in self.left]
        for files in by_folder(images).values():
            found: dict[object, list[File]] = collections.defaultdict(list)
            unreadable = [file for file in files if file not in headers]
            for file in (file for file in files if file in headers):
                found[headers[file].series if headers[file].is_slice else file].append(file)
            # A damaged file may be a slice of any series beside it, which must not have a gap.
            volumes = [one for one in found.values() if one[1:]]
            for volume in volumes:
                volume += unreadable
            found |= {} if volumes else {file: [file] for file in unreadable}
            for members in found.values():
                path = self.source.image_paths[members[0]]
                is_alone = len(found) == 1 and members[1:] and "/" in path
                yield names.folder_of(path) if is_alone else names.without_extension(path), members


def _readings(path: str) -> list[tuple[str, str]]:
    """Returns what a mask may be named after, with its class: a part of its name, or its folder."""
    stem = names.stem_of(path)
    ends = ((end, "") for start, end in cuts(stem) if start.lower() in names.MASK_WORDS)
    return [(stem, ""), *cuts(stem), *ends, (names.parent_name(path), stem)]


class _Owners:
    """Finds the series that a mask belongs to."""

    def __init__(self, series: Mapping[str, Sequence[File]]) -> None:
        self._below: dict[str, list[str]] = collections.defaultdict(list)
        self._named: dict[str, set[str]] = collections.defaultdict(set)
        for key in series:
            for folder in (key, *names.folders_above(key)):
                self._below[folder].append(key)
                self._named[names.name_of(folder)].add(key)

    def of(self, path: str) -> tuple[list[str], str]:
        """Returns the keys that fit, of which there should be one, and the mask's class."""
        home = next((f for f in names.folders_above(path) if f in self._below), "")
        near = self._below[home]
        if len(near) > 1:
            for name, rest in _readings(path):
                if keys := [key for key in near if key in self._named.get(name, ())]:
                    return keys, class_of_volume(rest)
            return [], ""
        named = (rest for name, rest in _readings(path) if self._named.get(name, set()) & {*near})
        return near, class_of_volume(next(named, names.stem_of(path)))
