"""Reads image files as pictures, and converts them to their data set's channels and depth."""

import dataclasses
from typing import NamedTuple

import numpy as np

from maskrecords.decoding.limits import Limits
from maskrecords.decoding.rasters import Raster, read_raster
from maskrecords.errors import SampleError

# ITU-R 601 luma in 16-bit fixed point, as Pillow computes it.
LUMA = np.array([19595, 38470, 7471], np.uint32)


class PixelKind(NamedTuple):
    """What a picture holds: its channels besides alpha, their depth, and any transparency."""

    bands: int
    depth: int
    has_alpha: bool


class PixelFormat(NamedTuple):
    """The channels and depth that every image of a data set is stored with."""

    channels: int
    depth: int

    @property
    def kind(self) -> PixelKind:
        """The kind of an image that has been brought to this format."""
        has_alpha = self.channels in (2, 4)
        return PixelKind(self.channels - has_alpha, self.depth, has_alpha)


@dataclasses.dataclass(frozen=True, eq=False)
class Picture:
    """A decoded image.

    Attributes:
        pixels: `[H, W, C]`, uint8 or uint16, upright, without an alpha channel that is opaque.
        orientation: The EXIF orientation that was undone.
        data: The file's bytes, where they can be stored in place of `pixels`.
    """

    pixels: np.ndarray
    kind: PixelKind
    format: str
    orientation: int
    data: bytes | None


def read_picture(path: str, data: bytes, limits: Limits | None = None) -> Picture:
    """Decodes an image file's bytes, or raises `SampleError`."""
    raster = read_raster(path, data, limits or Limits())
    pixels, has_alpha = _colours(path, raster)
    if has_alpha and pixels[..., -1].min() == np.iinfo(pixels.dtype).max:
        pixels, has_alpha = _without_last_channel(pixels), False
    kind = PixelKind(pixels.shape[2] - has_alpha, 8 * pixels.itemsize, has_alpha)
    portable = data if raster.is_portable else None
    return Picture(pixels, kind, raster.format, raster.orientation, portable)


def _without_last_channel(pixels: np.ndarray) -> np.ndarray:
    """Copies plane by plane, which is several times as fast as copying a strided view."""
    kept = np.empty((*pixels.shape[:2], pixels.shape[2] - 1), pixels.dtype)
    for channel in range(kept.shape[2]):
        kept[..., channel] = pixels[..., channel]
    return kept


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

    pixels = values
    if white := raster.white:
        pixels = np.rint(np.arange(white + 1) / white * 255).astype(np.uint8)[values]
    if raster.is_negative:
        pixels = ~pixels
    if pixels.dtype not in (np.uint8, np.uint16):
        pixels = _as_uint16(path, pixels)
    if raster.transparent is None:
        return pixels, raster.has_alpha
    opaque = (values != raster.transparent).any(axis=2)
    return np.dstack([pixels, opaque.astype(pixels.dtype) * np.iinfo(pixels.dtype).max]), True


def _as_uint16(path: str, pixels: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        converted = pixels.astype(np.uint16)
    if not np.array_equal(converted, pixels):
        raise SampleError(
            path,
            f"expected whole numbers from 0 to 65535, found {pixels.dtype} values from "
            f"{pixels.min():g} to {pixels.max():g}. Scale the image to 8 or 16 bits.",
        )
    return converted


def conform(path: str, picture: Picture, target: PixelFormat) -> np.ndarray:
    """Returns a picture's pixels with the channels and depth of its data set.

    Grey is repeated, colour becomes luma, and alpha is dropped or added as opaque. 8 bits are
    widened by 257, and 16 are narrowed to their high byte.
    """
    pixels, (bands, depth, has_alpha) = picture.pixels, picture.kind
    if depth != target.depth:
        pixels = (pixels >> 8).astype(np.uint8) if depth == 16 else pixels * np.uint16(257)
    if pixels.shape[2] == target.channels:
        return pixels
    if bands not in (1, 3) or target.channels > 4:
        raise SampleError(
            path,
            f"expected {target.channels} channels like the rest of the data set, found {bands}. "
            "Build such images as a data set of their own.",
        )
    colour = pixels[..., :bands]
    if bands == 1 and target.channels >= 3:
        colour = np.dstack([colour] * 3)
    elif bands == 3 and target.channels <= 2:
        colour = ((colour @ LUMA + 0x8000) >> 16).astype(pixels.dtype)[..., None]
    if target.channels in (1, 3):
        return colour
    opaque = np.full(pixels.shape[:2], np.iinfo(pixels.dtype).max, pixels.dtype)
    return np.dstack([colour, pixels[..., -1] if has_alpha else opaque])
