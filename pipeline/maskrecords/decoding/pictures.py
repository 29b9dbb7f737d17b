"""Reads image files as pictures, and converts them to their data set's channels and type."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from maskrecords.decoding.grids import Grid
from maskrecords.decoding.limits import Limits
from maskrecords.decoding.pixel_types import (
    PixelFormat,
    PixelKind,
    as_value_of,
    cast_exactly,
    storable,
)
from maskrecords.decoding.rasters import Raster, levels_up_to, read_raster
from maskrecords.decoding.spacing import spacing_fields
from maskrecords.errors import SampleError
from maskrecords.native.pixels import without_opaque_alpha
from maskrecords.samples import no_data

# ITU-R 601 luma in 16-bit fixed point, as Pillow computes it.
LUMA = np.array([19595, 38470, 7471], np.uint32)


class PixelTypeError(SampleError):
    """An image has values that the type of its data set cannot hold."""


@dataclasses.dataclass(frozen=True, eq=False)
class Picture:
    """A decoded image, or one slice of a volume.

    Attributes:
        pixels: `[H, W, C]`, upright, without an alpha channel that is opaque. They are uint8 or
            uint16 if `kind` has a depth.
        orientation: The EXIF orientation that was undone.
        data: The file's bytes, where they can be stored in place of `pixels`.
        grid: The voxels of its whole file.
        index: Which of the slices it is.
        warnings: Sentences about its file that need a look.
        metadata: What its file says of itself, such as its spacing.
    """

    pixels: np.ndarray
    kind: PixelKind
    format: str
    orientation: int
    data: bytes | None
    grid: Grid | None = None
    index: int = 0
    warnings: tuple[str, ...] = ()
    metadata: Mapping[str, Any] = dataclasses.field(default_factory=dict)


def read_picture(
    path: str, data: bytes, limits: Limits | None = None, *, is_stored: bool = False
) -> Picture:
    """Decodes the bytes of a file that holds one image, or raises `SampleError`."""
    raster = read_raster(path, data, limits or Limits(), is_stored=is_stored)
    first, *others = pictures_of(path, raster, data)
    if others:
        raise SampleError(path, f"expected one 2D image, found a 3D stack of {1 + len(others)}.")
    return first


def pictures_of(path: str, raster: Raster, data: bytes | None = None) -> list[Picture]:
    """Returns each slice of a raster. They are all of one kind."""
    pixels, has_alpha = _colours(path, raster)
    dtype, depth = None, 8 * pixels.itemsize
    if pixels.dtype not in (np.uint8, np.uint16):
        pixels = storable(path, pixels)
        dtype, whole = pixels.dtype.name, cast_exactly(pixels, "uint16")
        pixels, depth, has_alpha = (pixels, 0, False) if whole is None else (whole, 16, has_alpha)
    if has_alpha and (colours := _without_opaque_alpha(pixels)) is not None:
        pixels, has_alpha = colours, False
    is_as_stored = raster.palette is None and not (raster.white or raster.is_negative)
    marker = as_value_of(raster.no_data, dtype or pixels.dtype.name) if is_as_stored else None
    kind = PixelKind(pixels.shape[3] - has_alpha, depth, has_alpha, dtype, marker)
    file = raster.format, raster.orientation, data if raster.is_portable else None, raster.grid
    along, down, across = raster.spacing
    metadata = spacing_fields(along if len(pixels) > 1 else None, down, across)
    metadata.update(raster.metadata or {})
    return [
        Picture(plane, kind, *file, index, raster.warnings, metadata)
        for index, plane in enumerate(pixels)
    ]


def _without_opaque_alpha(pixels: np.ndarray) -> np.ndarray | None:
    if pixels.dtype == np.uint8 and pixels.shape[-1] == 4:
        return without_opaque_alpha(pixels)
    if pixels[..., -1].min() < np.iinfo(pixels.dtype).max:
        return None
    # Copying plane by plane is several times as fast as copying a strided view.
    return np.stack(np.unstack(pixels, axis=-1)[:-1], axis=-1)


def _colours(path: str, raster: Raster) -> tuple[np.ndarray, bool]:
    """Returns a raster's pixels, and whether their last channel is alpha."""
    values = raster.values
    if (palette := raster.palette) is not None:
        has_alpha = palette.shape[1] == 4
        if (palette[:, :3] == palette[:, :1]).all():
            palette = palette[:, 2:]
        if values.max() >= len(palette):
            raise SampleError(
                path,
                f"expected indices into its {len(palette)} palette colours, found {values.max()}. "
                "Export it again.",
            )
        return palette[values[..., 0]], has_alpha

    pixels = levels_up_to(raster.white)[values] if raster.white else values
    if raster.is_negative:
        pixels = ~pixels
    if raster.transparent is None:
        return pixels, raster.has_alpha
    opaque = (values != raster.transparent).any(axis=-1, keepdims=True).astype(pixels.dtype)
    return np.concatenate([pixels, opaque * np.iinfo(pixels.dtype).max], axis=-1), True


def declared_missing(picture: Picture) -> np.ndarray | None:
    """Returns which pixels have the no-data value of the picture's own file, if any has."""
    value, bands = picture.kind.no_data, picture.kind.bands
    return None if value is None else no_data.find(picture.pixels[..., :bands], value)


def conform(path: str, picture: Picture, target: PixelFormat) -> np.ndarray:
    """Returns a picture's pixels with the channels, type and no-data value of its data set.

    Grey is repeated, colour becomes luma, and alpha is dropped or added as opaque. 8 bits are
    widened to uint16 by 257, and 16 are narrowed to their high byte. No other type is scaled.
    """
    pixels = _with_channels(path, _with_type(path, picture, target), picture.kind, target)
    is_kept = target.no_data == picture.kind.no_data and pixels.shape == picture.pixels.shape
    if (
        target.no_data is not None
        and not is_kept
        and (missing := declared_missing(picture)) is not None
    ):
        return np.where(missing[..., None], np.array(target.no_data, target.dtype), pixels)
    return pixels


def _with_type(path: str, picture: Picture, target: PixelFormat) -> np.ndarray:
    pixels, depth = picture.pixels, picture.kind.depth
    if target.is_unsigned and depth:
        if depth == target.depth:
            return pixels
        return (pixels >> 8).astype(np.uint8) if depth == 16 else pixels * np.uint16(257)
    if target.dtype.startswith("float"):
        with np.errstate(over="ignore"):
            return pixels.astype(target.dtype, copy=False)
    if target.is_unsigned or (cast := cast_exactly(pixels, target.dtype)) is None:
        raise PixelTypeError(
            path,
            f"expected values that {target.dtype} holds, found {pixels.dtype} values from "
            f"{np.fmin.reduce(pixels, None):g} to {np.fmax.reduce(pixels, None):g}. Build the data "
            "set with --dtype float32, and without --depth.",
        )
    return cast


def _with_channels(
    path: str, pixels: np.ndarray, kind: PixelKind, target: PixelFormat
) -> np.ndarray:
    bands = kind.bands
    if pixels.shape[2] == target.channels:
        return pixels
    if bands not in (1, 3) or target.channels not in (
        (1, 2, 3, 4) if target.is_unsigned else (1, 3)
    ):
        raise SampleError(
            path,
            f"expected {target.channels} channels like the rest of the data set, found {bands}. "
            "Build such images as a data set of their own.",
        )
    colour = pixels[..., :bands]
    if bands == 1 and target.channels >= 3:
        colour = np.dstack([colour] * 3)
    elif bands == 3 and target.channels <= 2:
        weighed = colour @ LUMA
        is_float = pixels.dtype.kind == "f"
        luma = weighed / 0x10000 if is_float else (weighed + 0x8000) >> 16
        colour = luma.astype(pixels.dtype)[..., None]
    if target.channels in (1, 3):
        return colour
    opaque = np.full(pixels.shape[:2], np.iinfo(pixels.dtype).max, pixels.dtype)
    return np.dstack([colour, pixels[..., -1] if kind.has_alpha else opaque])
