"""Reads mask files for one image, or for one slice of a volume."""

import dataclasses
from collections.abc import Iterator, Sequence

from maskrecords.decoding.grids import aligned
from maskrecords.decoding.label_images import LabelImage, label_slices, read_label_images
from maskrecords.errors import SampleError
from maskrecords.samples import runs
from maskrecords.sources.entry import FlatLabelsError, Frame, Labels
from maskrecords.sources.masks import palettes
from maskrecords.storage.local import File


def read_masks(files: Sequence[File], frame: Frame, labels: Labels) -> Iterator[LabelImage]:
    """Decodes mask files that must cover the image exactly. Their missing pixels are ignored."""
    if frame.slices > 1:
        masks: Iterator[LabelImage] = (_slice_of(file, frame, labels) for file in files)
    else:
        contents = ((file.path, frame.files.read(file)) for file in files)
        masks = read_label_images(
            contents,
            frame.files.limits,
            lambda path, data: _read_slices(path, data, frame, labels)[0],
        )
    for mask in masks:
        if mask.shape != frame.shape:
            frame.check_shape(mask.path, mask.shape)
        if mask.no_data is not None and len(mask.no_data):
            labels.ignore.append(mask.no_data)
            labels.tallies["mask pixels ignored for having no data"] += runs.area(mask.no_data)
        yield palettes.in_colours(mask) if frame.meaning.drops_palettes else mask


def _slice_of(file: File, frame: Frame, labels: Labels) -> LabelImage:
    if file not in frame.cache:
        frame.cache[file] = _read_slices(file.path, frame.files.read(file), frame, labels)
    return frame.cache[file][frame.index]


def _read_slices(path: str, data: bytes, frame: Frame, labels: Labels) -> list[LabelImage]:
    raster = frame.files.raster(path, data, is_mask=True)
    labels.warnings += raster.warnings if raster.format in ("tiff", "jpeg") else ()
    if frame.grid:
        values, warning = aligned(path, raster.values, raster.grid, frame.grid)
        raster = dataclasses.replace(raster, values=values)
        labels.warnings += [warning] if warning else []
    if (count := len(raster.values)) == frame.slices:
        return list(label_slices(path, raster))
    if count == 1:
        raise FlatLabelsError.of(frame.path, frame.slices)
    expected, fix = f"{frame.slices} slices", "Save it on the image's grid."
    if frame.slices == 1:
        expected = "one 2D mask"
        fix = (
            "If each plane is a class or an object, save each as a file, or all as one map of ids."
        )
    raise SampleError(
        path, f"expected {expected} to match {frame.path}, found a 3D stack of {count}. {fix}"
    )
