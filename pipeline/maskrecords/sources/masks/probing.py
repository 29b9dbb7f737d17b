"""Looks into a few of a source's mask files, to see what values they hold."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from maskrecords.decoding import png
from maskrecords.decoding.label_images import LabelImage, label_slices, read_label_images
from maskrecords.errors import SampleError
from maskrecords.samples import runs
from maskrecords.sources.entry import Entry, FileReader
from maskrecords.sources.masks import palettes, soft_masks
from maskrecords.sources.masks.mask_files import MaskFiles, with_zeros
from maskrecords.sources.masks.meaning import IGNORE, MaskMeaning
from maskrecords.sources.source import Source, choose, choose_files, in_threads
from maskrecords.storage.local import File

_PROBED_SAMPLES = 48
_ENOUGH_VALUES = 1000


class Probe(NamedTuple):
    """A mask file without its runs: `mask.values` holds each of its values once, zero included.

    `areas` and `borders` count each value's pixels: all of them, and those at the image's edge.
    """

    mask: LabelImage
    is_soft: bool
    areas: np.ndarray
    borders: np.ndarray

    def foreground(self, meaning: MaskMeaning) -> np.ndarray:
        """Returns its values that are neither background nor ignored."""
        mask = self.mask
        if self.is_soft:
            mask = dataclasses.replace(mask, values=np.array([0, 255]), is_colour=False)
        values = mask.values[~meaning.find_background(mask, mask.values)]
        return values[~meaning.ignore.covers(mask, values)]


def probe_files(source: Source, files: Sequence[File], drops_palettes: bool = False) -> list[Probe]:
    """Looks into mask files. A damaged one is left for the build to reject."""

    def probe(file: File) -> Probe | None:
        try:
            masks = _slices_of(source.reader, file)
            return _joined(_probe(palettes.in_colours(m) if drops_palettes else m) for m in masks)
        except SampleError:
            return None

    return [found for found in in_threads(probe, files) if found and len(found.areas)]


def _slices_of(reader: FileReader, file: File) -> Iterator[LabelImage]:
    data = reader.read(file)
    if data.startswith(png.SIGNATURE):
        return read_label_images([(file.path, data)], reader.limits)
    return label_slices(file.path, reader.raster(file.path, data, is_mask=True))


def _probe(mask: LabelImage) -> Probe:
    found, values = with_zeros(mask)
    distinct, places = np.unique(values.astype(np.int64), return_inverse=True)
    return Probe(
        dataclasses.replace(mask, runs=runs.NO_RUNS, values=distinct),
        soft_masks.is_soft(mask),
        np.bincount(places, found[:, 2] - found[:, 1]),
        np.bincount(places, runs.at_border(found, mask.shape)),
    )


def _joined(slices: Iterator[Probe]) -> Probe:
    """Adds up the slices of a volume, until they have more values than any class map has."""
    whole = next(slices)
    for other in slices:
        both = np.concatenate([whole.mask.values, other.mask.values])
        distinct, places = np.unique(both, return_inverse=True)
        whole = Probe(
            dataclasses.replace(whole.mask, values=distinct),
            False,
            np.bincount(places, np.concatenate([whole.areas, other.areas])),
            np.bincount(places, np.concatenate([whole.borders, other.borders])),
        )
        if len(distinct) > _ENOUGH_VALUES:
            break
    return whole


def mask_files_of(entry: Entry) -> list[MaskFiles]:
    return [a for a in entry.annotations if isinstance(a, MaskFiles) and a.label != IGNORE]


def probe_entries(source: Source, entries: Sequence[Entry], drops_palettes: bool) -> list[Probe]:
    def files_of(entry: Entry) -> list[File]:
        return [file for masks in mask_files_of(entry) for file in masks.files]

    chosen = [files_of(entry) for entry in choose(entries, _PROBED_SAMPLES, lambda e: e.key)]
    each = max(2, _PROBED_SAMPLES // len(chosen))
    probed = [file for files in chosen for file in choose_files(files, each)]
    probes = probe_files(source, probed, drops_palettes)
    if any(probe.mask.values.any() for probe in probes):
        return probes
    # Where objects are rare, the largest files are those that have some.
    largest = sorted((f for entry in entries for f in files_of(entry)), key=lambda f: -f.size)
    return probe_files(source, largest[:8], drops_palettes)
