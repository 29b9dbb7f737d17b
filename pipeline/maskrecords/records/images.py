"""The ways that a record holds its image."""

import io
from typing import Literal, NamedTuple

import imagecodecs
import numpy as np
from PIL import Image

from maskrecords.decoding.limits import Limits
from maskrecords.decoding.pictures import Picture, conform, read_picture
from maskrecords.decoding.pixel_types import PixelFormat
from maskrecords.errors import UsageError
from maskrecords.samples.geometry import Shape

ImageFormat = Literal["auto", "raw", "png", "jpeg"]

_NO_LIMITS = Limits(max_pixels=2**31 - 1)


class StoredImage(NamedTuple):
    """An image as a record holds it.

    Attributes:
        data: A PNG or JPEG file, or raw little-endian values in `[H, W, C]` order. A file may
            have fewer channels than the data set (grey), or one more (opaque alpha).
        format: "raw", "png" or "jpeg".
        orientation: The EXIF orientation that a reader must undo; 1 unless the format is JPEG.
    """

    data: bytes
    format: str
    orientation: int = 1


def check_format(image_format: ImageFormat, pixels: PixelFormat) -> None:
    """Raises `UsageError` if images of this pixel format cannot be stored in a format."""
    if image_format == "jpeg" and not pixels.suits_jpeg:
        holds = "1 or 3 channels of 8 bits"
    elif image_format == "png" and not pixels.suits_png:
        holds = "at most 4 channels of 8 or 16 bits"
    else:
        return
    raise UsageError(
        f"--image-format {image_format} holds {holds}, found {pixels}. "
        "Leave the option out, or convert with --channels and --depth."
    )


def reuse_file(picture: Picture, pixels: PixelFormat, wanted: ImageFormat) -> StoredImage | None:
    """Returns the source file itself, if it is in the wanted format and decodes to `pixels`."""
    bands, depth, has_alpha, *_ = picture.kind
    is_grey_among_colour = bands == 1 and not has_alpha and pixels.channels == 3
    fits = bands + has_alpha == pixels.channels or is_grey_among_colour
    if picture.data is None or wanted not in ("auto", picture.format):
        return None
    if (
        not fits
        or f"uint{depth}" != pixels.dtype
        or (picture.format == "png" and picture.orientation != 1)
    ):
        return None
    return StoredImage(picture.data, picture.format, picture.orientation)


def encode_image(image: np.ndarray, image_format: str, jpeg_quality: int = 95) -> StoredImage:
    """Encodes `[H, W, C]` as "raw", "png" or "jpeg"."""
    if image_format == "raw":
        return StoredImage(image.astype(image.dtype.newbyteorder("<"), copy=False).tobytes(), "raw")
    pixels = np.ascontiguousarray(image[..., 0] if image.shape[2] == 1 else image)
    if image_format == "png":
        return StoredImage(bytes(imagecodecs.png_encode(pixels, level=2)), "png")
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=jpeg_quality, subsampling=0)
    return StoredImage(file.getvalue(), "jpeg")


def decode_image(stored: StoredImage, shape: Shape, pixels: PixelFormat) -> np.ndarray:
    """Returns `[H, W, C]`, upright, contiguous and writable."""
    if stored.format == "raw":
        image = np.frombuffer(stored.data, np.dtype(pixels.dtype).newbyteorder("<")).reshape(
            *shape, -1
        )
    else:
        picture = read_picture("record", stored.data, _NO_LIMITS, is_stored=True)
        image = conform("record", picture, pixels)
    return np.require(image, requirements=["C_CONTIGUOUS", "WRITEABLE"])
