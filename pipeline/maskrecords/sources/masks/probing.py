"""Looks into a few of a source's mask files, to see what values they hold."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from maskrecords.decoding.label_images import LabelImage, read_label_images
from maskrecords.errors import SampleError
from maskrecords.samples import runs
from maskrecords.sources.entry import Entry
from maskrecords.sources.masks import palettes, soft_masks
from maskrecords.sources.masks.mask_files import MaskFiles, with_zeros
from maskrecords.sources.masks.meaning import IGNORE, MaskMeaning
from maskrecords.sources.source import Source, choose, choose_files, in_threads
from maskrecords.storage.local import File

_PROBED_SAMPLES = 48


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
        values = mask.values[~meaning.background.covers(mask, mask.values)]
        return values[~meaning.ignore.covers(mask, values)]


def probe_files(source: Source, files: Sequence[File], drops_palettes: bool = False) -> list[Probe]:
    """Looks into mask files. A damaged one is left for the build to reject."""

    def probe(file: File) -> Probe | None:
        try:
            contents = [(file.path, source.reader.read(file))]
            mask = next(read_label_images(contents, source.reader.limits))
        except SampleError:
            return None
        mask = palettes.in_colours(mask) if drops_palettes else mask
        found, values = with_zeros(mask)
        distinct, places = np.unique(values.astype(np.int64), return_inverse=True)
        return Probe(
            dataclasses.replace(mask, runs=runs.NO_RUNS, values=distinct),
            soft_masks.is_soft(mask),
            np.bincount(places, found[:, 2] - found[:, 1]),
            np.bincount(places, runs.at_border(found, mask.shape)),
        )

    return [found for found in in_threads(probe, files) if found]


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
