"""Reads the images that `predict` is given, as the model's data set was read."""

import logging
from collections.abc import Iterable

from maskrecords import storage
from maskrecords.decoding.pictures import Picture, pictures_of
from maskrecords.errors import SampleError
from maskrecords.serving.description import Description
from maskrecords.sources.entry import FileReader
from maskrecords.sources.joined_images import ChannelFiles, by_case
from maskrecords.storage.local import File

_LOG = logging.getLogger(__name__)


def channel_files(paths: Iterable[str], model: Description) -> dict[str, list[str]]:
    """Returns the files of each image that has one for each channel, by the first of them."""
    cases = by_case(File(path, 0, 0) for path in paths).values() if model.joins_channels else ()
    return {
        files[0][1].path: [file.path for _, file in files]
        for files in cases
        if files[1:] and [number for number, _ in files] == list(range(model.channels))
    }


def read_slices(paths: list[str], reader: FileReader, model: Description) -> list[Picture]:
    """Returns an image, or the slices of a volume, or raises `SampleError`."""
    path, files = paths[0], tuple(File(one, _size_of(one), 0) for one in paths)
    raster = (
        ChannelFiles(files).read(reader)
        if files[1:]
        else reader.raster(path, reader.read(files[0]))
    )
    if raster.may_be_channels and len(raster.values) == model.channels:
        raster = raster.as_channels()
    pictures = pictures_of(path, raster)
    kind = pictures[0].kind
    if model.joins_channels and kind.bands == 1 < model.channels:
        raise SampleError(
            path,
            f"expected {model.channels} channels, found 1. Give the files of all channels, from "
            f"_0000 to _{model.channels - 1:04}.",
        )
    if not model.pixels.is_unsigned:
        if kind.depth == 8:
            _LOG.warning("%s: its 8-bit values are taken as the model's %s.", path, model.dtype)
    elif kind.depth not in (0, model.depth):
        _LOG.warning("%s: scaled from %d bits to the model's %d.", path, kind.depth, model.depth)
    return pictures


def _size_of(path: str) -> int:
    file = storage.stat(path)
    return file.size if file else 0
