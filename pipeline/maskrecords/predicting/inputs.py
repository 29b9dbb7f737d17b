"""Reads the images that `predict` is given, as the model's data set was read."""

import dataclasses
import logging
from collections.abc import Iterable

import numpy as np

from maskrecords import storage
from maskrecords.decoding.pictures import Picture, pictures_of
from maskrecords.decoding.rasters import Raster
from maskrecords.errors import SampleError
from maskrecords.serving.description import Description
from maskrecords.sources import names
from maskrecords.sources.array_files import name_within_folder
from maskrecords.sources.entry import EmbeddedImage, FileReader, JoinedImage
from maskrecords.sources.joined_images import ChannelFiles, by_case
from maskrecords.storage.local import File

_LOG = logging.getLogger(__name__)

_LEAST_ROUNDED_SPAN = 255
_DIM = 2**13


def channel_files(paths: Iterable[str], model: Description) -> dict[str, list[str]]:
    """Returns the files of each image that has one for each channel, by the first of them."""
    if model.channel_files:
        named = {(names.folder_of(path), name_within_folder(path)): path for path in paths}
        wanted = ([named.get((f, name), "") for name in model.channel_files] for f, _ in named)
        return {files[0]: files for files in wanted if all(files) and files[1:]}
    cases = by_case(File(path, 0, 0) for path in paths).values() if model.joins_channels else ()
    return {
        files[0][1].path: [file.path for _, file in files]
        for files in cases
        if files[1:] and [number for number, _ in files] == list(range(model.channels))
    }


def case_name(name: str, model: Description) -> str:
    """Takes the name of a case's first channel, and leaves out the channel if any name is left."""
    first = model.channel_files[0] if model.channel_files else "0000"
    return name.removesuffix(first).rstrip("-_. /") or name


def read_slices(paths: list[str], reader: FileReader, model: Description) -> list[Picture]:
    """Returns an image, or the slices of a volume, or raises `SampleError`."""
    path, files = paths[0], tuple(File(one, _size_of(one), 0) for one in paths)
    if files[1:]:
        return read_held(ChannelFiles(files), reader, model)
    data = reader.read(files[0])
    return _slices_of(path, reader.raster(path, data), data, model)


def read_held(
    image: EmbeddedImage | JoinedImage, reader: FileReader, model: Description
) -> list[Picture]:
    """Does the same for an image that lies in another file, or in several."""
    path = storage.join(reader.root, image.path)
    if isinstance(image, JoinedImage):
        return _slices_of(path, image.read(reader), None, model)
    data = image.extract(reader)
    return _slices_of(path, reader.raster(image.path, data), data, model)


def _slices_of(path: str, raster: Raster, data: bytes | None, model: Description) -> list[Picture]:
    if raster.may_be_channels and len(raster.values) == model.channels:
        raster = raster.as_channels()
    pictures = pictures_of(path, _rounded_for(model, path, raster), data)
    kind = pictures[0].kind
    for warning in raster.warnings:
        _LOG.warning("%s", warning)
    if model.joins_channels and kind.bands == 1 < model.channels:
        wanted = ", ".join(model.channel_files) or f"_0000 to _{model.channels - 1:04}"
        raise SampleError(
            path, f"expected {model.channels} channels, found 1. Give the files of all: {wanted}."
        )
    if not model.pixels.is_unsigned:
        if kind.depth == 8:
            _LOG.warning("%s: its 8-bit values are taken as the model's %s.", path, model.dtype)
    elif kind.depth not in (0, model.depth):
        warning = f"{path}: scaled from {kind.depth} bits to the model's {model.depth}."
        if kind.depth == 16 and (most := max(int(one.pixels.max()) for one in pictures)) < _DIM:
            warning += (
                f" Its highest value, {most:,}, becomes {most >> 8}, so the model sees a nearly "
                "black image. Save it with 8 bits, as bright as those that the model learned from."
            )
        _LOG.warning("%s", warning)
    return pictures


def _rounded_for(model: Description, path: str, raster: Raster) -> Raster:
    """A resampled scan has fractions. Where values span little, rounding would ruin them."""
    values, is_whole = raster.values, model.dtype in ("uint16", "int16", "int32")
    if not is_whole or values.dtype.kind != "f" or not np.ptp(values) > _LEAST_ROUNDED_SPAN:
        return raster
    if not np.array_equal(rounded := np.rint(values), values):
        _LOG.warning("%s: its values are rounded to the model's %s.", path, model.dtype)
    return dataclasses.replace(raster, values=rounded)


def _size_of(path: str) -> int:
    file = storage.stat(path)
    return file.size if file else 0
