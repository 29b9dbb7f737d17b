"""Reads the values that an image file stores. Its content decides the format, not its name."""

import contextlib
import dataclasses
import io
import logging
import math
import re
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import tifffile
from PIL import (
    ExifTags,
    GifImagePlugin,
    Image,
    ImageFile,
    JpegImagePlugin,
    PpmImagePlugin,
    TiffImagePlugin,
    WebPImagePlugin,
)

from maskrecords.decoding import bmp, dicom, jpeg, nifti, numpy_files, png
from maskrecords.decoding.array_options import ArrayOptions
from maskrecords.decoding.axes import Array, arrange, coarser_axis
from maskrecords.decoding.grids import Grid
from maskrecords.decoding.limits import Limits
from maskrecords.decoding.spacing import UNKNOWN, Spacing, of_tiff
from maskrecords.decoding.tiff import read_array
from maskrecords.errors import SampleError
from maskrecords.extras import MissingExtraError

_JPEG_SIGNATURE = b"\xff\xd8\xff"
_TIFF_SIGNATURE = rb"II[*+]\x00|MM\x00[*+]"
# Pillow's readers by the start of a file. `Image.open` would apply Pillow's limit on pixels.
_READERS: dict[bytes, Callable[[io.BytesIO], ImageFile.ImageFile]] = {
    _JPEG_SIGNATURE: JpegImagePlugin.JpegImageFile,
    rb"BM": bmp.open_bmp,
    rb"GIF8[79]a": GifImagePlugin.GifImageFile,
    rb"RIFF....WEBPVP8[ LX]": WebPImagePlugin.WebPImageFile,
    rb"P[0-6fy]": PpmImagePlugin.PpmImageFile,
    _TIFF_SIGNATURE: TiffImagePlugin.TiffImageFile,
}
_PNM_HEADER = re.compile(rb"P([2356])" + 3 * rb"(?:\s|#[^\r\n]*+)++(\d+)" + rb"\s")
_PIXEL_LIMIT_LOCK = threading.Lock()
_FORMATS = "a PNG, JPEG, TIFF, BMP, GIF, WebP, PNM, DICOM, NIfTI or NumPy image"
_NO_OPTIONS = ArrayOptions()

# libpng says this of every interlaced file, and then decodes it correctly.
logging.getLogger("imagecodecs").addFilter(lambda record: "Interlace" not in record.getMessage())


@dataclasses.dataclass(frozen=True, eq=False)
class Raster:
    """The values in an image file, before they are taken as colours or as labels.

    Attributes:
        values: `[Z, H, W, C]`, upright. They are indices where there is a palette.
        format: "png", "jpeg", "tiff", ...
        white: The value that shows as white if that is below 255, or else None.
        palette: uint8 `[N, 3]` or `[N, 4]`.
        is_negative: 0 shows as white. Masks are read by value all the same, as tifffile and
            ImageJ save theirs this way.
        has_alpha: The last channel of `values` is opacity.
        transparent: The one value, `[C]`, that stands for a transparent pixel.
        orientation: The EXIF orientation, 1 to 8, that was undone.
        is_lossy: The file's compression has changed the values slightly.
        is_portable: Every decoder reads these same colours from the file, orientation aside.
        no_data: The value that the file declares for missing pixels.
        affine: `[4, 4]`, from the indices of a slice, row and column to RAS millimetres.
        warnings: Sentences on what the file holds that is not read, or that needs a look.
        may_be_channels: It has few slices, and its file does not say that they are no channels.
        spacing: That of its slices, rows and columns.
        metadata: What else its file says of itself.
    """

    values: np.ndarray
    format: str
    white: int | None = None
    palette: np.ndarray | None = None
    is_negative: bool = False
    has_alpha: bool = False
    transparent: np.ndarray | None = None
    orientation: int = 1
    is_lossy: bool = False
    is_portable: bool = False
    no_data: float | None = None
    affine: np.ndarray | None = None
    warnings: tuple[str, ...] = ()
    may_be_channels: bool = False
    spacing: Spacing = UNKNOWN
    metadata: Mapping[str, Any] | None = None

    @property
    def grid(self) -> Grid:
        return Grid(self.values.shape[:3], self.affine, self.format)

    def as_channels(self) -> "Raster":
        """Returns the other reading of a raster whose slices `may_be_channels`."""
        return dataclasses.replace(self, values=self.values.swapaxes(0, 3), may_be_channels=False)


def turn_upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Undoes an EXIF orientation on an `[H, W, ...]` array."""
    if orientation in (2, 3, 7, 8):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 6, 7):
        pixels = pixels[::-1]
    return pixels.swapaxes(0, 1) if orientation >= 5 else pixels


@contextlib.contextmanager
def reporting_damage(path: str) -> Iterator[None]:
    """Turns whatever a decoder raises on a damaged file into a `SampleError`."""
    try:
        yield
    except (SampleError, MissingExtraError, MemoryError):
        raise
    except Exception as error:
        reason = f"expected {_FORMATS}, found a damaged one ({error}). Copy or export it again."
        raise SampleError(path, reason) from error


def levels_up_to(white: int) -> np.ndarray:
    """Returns the 8-bit level that each value shows as, in a file whose `white` is below 255."""
    return np.rint(np.arange(white + 1) / white * 255).astype(np.uint8)


def read_raster(
    path: str,
    data: bytes,
    limits: Limits,
    options: ArrayOptions = _NO_OPTIONS,
    *,
    is_mask: bool = False,
    is_stored: bool = False,
) -> Raster:
    """Decodes a file's bytes. The header is held to the limits before any pixel is decoded.

    A damaged JPEG that `is_stored` in a data set, as format 1 may have it, is still read.
    """
    if is_mask and options.channel_axis is not None:
        options = options.model_copy(update={"channel_axis": None})
    with reporting_damage(path):
        if data.startswith(png.SIGNATURE):
            raster = _read_png(path, data, limits)
        elif dicom.is_dicom(data):
            raster = from_array(
                path, dicom.read_dicom(path, data, limits), "dicom", limits, options
            )
        elif data.startswith(_JPEG_SIGNATURE):
            raster = _read_jpeg(path, data, limits, is_stored)
        elif re.match(_TIFF_SIGNATURE, data):
            raster = _read_tiff(path, data, limits, options)
        elif header := _PNM_HEADER.match(data):
            raster = _read_pnm(path, header, limits)
        elif data.startswith((numpy_files.NPY, numpy_files.NPZ)):
            read = (
                numpy_files.read_npy if data.startswith(numpy_files.NPY) else numpy_files.read_npz
            )
            raster = from_array(path, read(path, data, limits, is_mask), "numpy", limits, options)
        elif nifti.is_nifti(data):
            volume = nifti.read_nifti(path, data, limits, is_mask)
            raster = from_array(path, volume, "nifti", limits, options)
        else:
            raster = _read_with_pillow(path, data, limits)
    values = raster.values if raster.values.ndim == 4 else np.atleast_3d(raster.values)[None]
    orientation = int(raster.orientation) if raster.orientation in range(1, 9) else 1
    if orientation != 1:
        values = np.moveaxis(turn_upright(np.moveaxis(values, 0, 2), orientation), 2, 0)
    if orientation >= 5:
        along, down, across = raster.spacing
        raster = dataclasses.replace(raster, spacing=Spacing(along, across, down))
    return dataclasses.replace(raster, values=values, orientation=orientation)


def from_array(
    path: str, array: Array, format: str, limits: Limits, options: ArrayOptions
) -> Raster:
    dtype = array.values.dtype
    if dtype.kind not in "buif" or dtype.itemsize > 8:
        raise SampleError(
            path, f"expected real numbers, found {dtype}. Save it as integers or as float32."
        )
    values, affine, may_be_channels, spacing = arrange(path, array, options)
    limits.check_shape(path, values.shape[1:3])
    return Raster(
        values.astype(np.uint8 if dtype.kind == "b" else dtype.newbyteorder("="), copy=False),
        format,
        white=1 if dtype.kind == "b" else None,
        no_data=array.no_data if options.heeds_no_data else None,
        affine=affine,
        warnings=(*array.warnings, *coarser_axis(path, array, options)),
        may_be_channels=may_be_channels,
        spacing=spacing,
        metadata=array.metadata,
    )


def _stack_error(path: str, found: str) -> SampleError:
    return SampleError(
        path,
        f"expected one 2D image, found a 3D stack or animation ({found}). "
        "Save it as a TIFF stack, or each frame as a file of its own.",
    )


def _read_png(path: str, data: bytes, limits: Limits) -> Raster:
    file = png.parse(data)
    limits.check_shape(path, (file.height, file.width))
    if (frames := int.from_bytes(file.chunks.get(b"acTL", b"")[:4])) > 1:
        raise _stack_error(path, f"{frames} frames")
    palette, transparent = file.palette, None
    if transparency := file.chunks.get(b"tRNS"):
        if palette is not None:
            opacity = transparency.ljust(len(palette), b"\xff")[: len(palette)]
            palette = np.column_stack([palette, np.frombuffer(opacity, np.uint8)])
        elif file.colour_type in (png.GREY, png.RGB):
            transparent = np.frombuffer(transparency, ">u2")
    orientation = 1
    if b"eXIf" in file.chunks:
        exif = Image.Exif()
        exif.load(file.chunks[b"eXIf"])
        orientation = exif.get(ExifTags.Base.Orientation, 1)
    return Raster(
        png.read_values(file),
        "png",
        white=file.white,
        palette=palette,
        has_alpha=file.colour_type in (png.GREY_ALPHA, png.RGB_ALPHA),
        transparent=transparent,
        orientation=orientation,
        is_portable=file.depth >= 8 and palette is None and not transparency,
    )


def _read_tiff(path: str, data: bytes, limits: Limits, options: ArrayOptions) -> Raster:
    with tifffile.TiffFile(io.BytesIO(data)) as tiff:
        page, kinds = tiff.series[0].keyframe, tifffile.PHOTOMETRIC
        plain = (kinds.MINISBLACK, kinds.MINISWHITE, kinds.RGB, kinds.PALETTE)
        # Pillow cannot read the overviews and masks that a GeoTIFF has as further pages.
        is_jpeg = page.photometric == kinds.YCBCR and page.compression == tifffile.COMPRESSION.JPEG
        if page.photometric not in plain and not (is_jpeg and len(tiff.pages) > 1):
            limits.check_shape(path, (page.imagelength, page.imagewidth))
            return dataclasses.replace(_read_with_pillow(path, data, limits), spacing=of_tiff(tiff))
        raster = from_array(path, read_array(path, tiff, limits), "tiff", limits, options)
        palette = None
        if page.photometric == kinds.PALETTE and page.colormap is not None:
            colours = page.colormap.T
            palette = (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)
        return dataclasses.replace(
            raster,
            white=2**page.bitspersample - 1 if page.bitspersample < 8 else None,
            palette=palette,
            is_negative=page.photometric == kinds.MINISWHITE and raster.values.dtype.kind == "u",
            has_alpha=raster.values.shape[3] in (2, 4) and any(page.extrasamples),
            orientation=page.tags.valueof("Orientation", 1),
            is_lossy=page.compression in (tifffile.COMPRESSION.JPEG, tifffile.COMPRESSION.OJPEG),
        )


def _read_pnm(path: str, header: re.Match[bytes], limits: Limits) -> Raster:
    """Reads a PGM or PPM file. Pillow would rescale its values by the file's maximum."""
    kind, width, height, white = map(int, header.groups())
    limits.check_shape(path, (height, width))
    if not (width and height and 0 < white < 2**16):
        raise ValueError(f"the header {header.group()[:40]!r}")
    shape, body = (height, width, 3 if kind in (3, 6) else 1), header.string[header.end() :]
    if kind in (5, 6):
        values = np.frombuffer(body, "u1" if white < 256 else ">u2", math.prod(shape))
    else:
        values = np.array(re.sub(rb"#.*", b"", body).split()[: math.prod(shape)], np.uint16)
    if values.max() > white:
        raise ValueError(f"the value {values.max()}, above its maximum of {white}")
    values = values.reshape(shape).astype(np.uint8 if white < 256 else np.uint16)
    return Raster(values, "ppm", white=white if white < 255 else None)


def _open(path: str, data: bytes, limits: Limits) -> Image.Image:
    image, cause = None, ""
    for signature, reader in _READERS.items():
        if re.match(signature, data, re.DOTALL):
            try:
                image = reader(io.BytesIO(data))
            except SyntaxError as error:  # This is how Pillow says that it cannot read a header.
                cause = f" ({error})"
    if image is None:
        found = f"a file that starts with {data[:24]!r}{cause}" if data else "an empty file"
        raise SampleError(path, f"expected {_FORMATS}, found {found}. Replace it, or remove it.")
    limits.check_shape(path, (image.height, image.width))
    if (frames := getattr(image, "n_frames", 1)) > 1:
        raise _stack_error(path, f"{frames} frames")
    return image


def _load(path: str, data: bytes, limits: Limits) -> Image.Image:
    image = _open(path, data, limits)
    image.load()
    return image


def _load_huge(path: str, data: bytes, limits: Limits) -> Image.Image:
    """Loads a GIF, WebP or TIFF that is above Pillow's limit, which their readers apply too.

    The limit belongs to the whole process, so only one thread at a time may lift it. It must stay
    a number, since another thread may be between Pillow's test for None and its use of the limit.
    """
    with _PIXEL_LIMIT_LOCK:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, sys.maxsize
        try:
            return _load(path, data, limits)
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _read_jpeg(path: str, data: bytes, limits: Limits, is_stored: bool) -> Raster:
    image = _open(path, data, limits)
    decoded = jpeg.decode(data, image.mode)
    if decoded.damage and not is_stored:
        raise SampleError(
            path,
            f"expected a whole JPEG file, found a damaged one ({decoded.damage}). "
            "Copy or export it again.",
        )
    values = decoded.values
    if values is None:
        image = image if decoded.has_end else _open(path, data + jpeg.END, limits)
        values = np.asarray(image if image.mode == "L" else image.convert("RGB"))
    doubt = f"{path}: it may be damaged ({decoded.doubt}). Check that it looks right."
    return Raster(
        values,
        "jpeg",
        orientation=image.getexif().get(ExifTags.Base.Orientation, 1),
        is_lossy=True,
        is_portable=image.mode != "CMYK" and decoded.has_end,
        warnings=(doubt,) if decoded.doubt else (),
    )


def _read_with_pillow(path: str, data: bytes, limits: Limits) -> Raster:
    try:
        image = _load(path, data, limits)
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        image = _load_huge(path, data, limits)
    name = str(image.format).lower()
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    mode, palette = image.mode, None
    if mode == "P":
        image.apply_transparency()
        palette = np.array(image.getpalette("RGBA"), np.uint8).reshape(-1, 4)
    elif mode not in ("1", "L", "LA", "I", "I;16", "F", "RGB", "RGBA"):
        image = image.convert("RGB")
    values = np.asarray(image)
    return Raster(
        (values != 0).astype(np.uint8) if mode == "1" else values,
        name,
        white=1 if mode == "1" else None,
        palette=palette,
        has_alpha=mode in ("LA", "RGBA"),
        orientation=orientation,
        is_lossy=name == "webp" and b"VP8L" not in data[:4096],
    )
