"""Reads mask files as runs of raw values. `sources.masks` decides what the values mean."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from maskrecords.decoding import png
from maskrecords.decoding.limits import Limits
from maskrecords.decoding.pixel_types import as_value_of, cast_exactly
from maskrecords.decoding.rasters import Raster, levels_up_to, read_raster
from maskrecords.errors import SampleError
from maskrecords.native.png import read_runs
from maskrecords.samples import no_data, runs
from maskrecords.samples.geometry import Shape
from maskrecords.samples.runs import Runs


@dataclasses.dataclass(frozen=True, eq=False, slots=True)
class LabelImage:
    """The non-zero pixels of a mask file.

    Attributes:
        shape: Its (height, width), upright.
        runs: Stretches of one value, sorted. Those of different values may touch.
        values: `[R]`, the value of each run: a grey level, a palette index, or 0xRRGGBB.
        palette: uint8 `[N, 3]` where the values are palette indices.
        is_colour: The values are colours. A colour file that holds only greys counts as grey.
        is_lossy: The file's compression has changed the values slightly.
        white: The value that shows as white if that is below 255, or else None.
        clear: The transparent pixels, which count as 0, if there are any.
        no_data: The pixels that are NaN or have the file's no-data value, if there are any.
        is_negative: The file says that 0 shows as white.
    """

    path: str
    shape: Shape
    runs: Runs
    values: np.ndarray
    palette: np.ndarray | None = None
    is_colour: bool = False
    is_lossy: bool = False
    white: int | None = None
    clear: Runs | None = None
    no_data: Runs | None = None
    is_negative: bool = False

    @property
    def is_bilevel(self) -> bool:
        """Whether the file has one bit a pixel, so that its 1 is another file's 255."""
        return self.white == 1


def read_label_images(
    files: Iterable[tuple[str, bytes]],
    limits: Limits,
    read_other: Callable[[str, bytes], LabelImage] | None = None,
) -> Iterator[LabelImage]:
    """Decodes (path, bytes) pairs in order, or raises `SampleError`.

    `read_other` decodes the files that are no plain PNG.
    """

    def read_flat(path: str, data: bytes) -> LabelImage:
        first, *others = label_slices(path, read_raster(path, data, limits, is_mask=True))
        if others:
            raise SampleError(path, f"expected one 2D mask, found a 3D stack of {1 + len(others)}.")
        return first

    for path, data in files:
        yield _read_plain_png(path, data, limits) or (read_other or read_flat)(path, data)


def _read_plain_png(path: str, data: bytes, limits: Limits) -> LabelImage | None:
    """Reads a grey or palette PNG straight to runs.

    For any other file, and for one with any fault, it returns None: the general decoder then
    reads it or says what is wrong.
    """
    if not data.startswith(png.SIGNATURE):
        return None
    try:
        file = png.parse(data)
    except ValueError:
        return None
    if (
        file.colour_type not in (png.GREY, png.PALETTE)
        or file.interlaced
        or file.height * file.width > limits.max_pixels
        or b"eXIf" in file.chunks
        or b"acTL" in file.chunks
        or len(file.chunks.get(b"PLTE", b"")) % 3
        or not (found := read_runs(file.stream, file.height, file.width, file.depth))
    ):
        return None
    return LabelImage(path, (file.height, file.width), *found, file.palette, white=file.white)


def label_slices(path: str, raster: Raster) -> Iterator[LabelImage]:
    """Yields each slice of a mask file."""
    values, is_clear = _without_alpha(raster.values) if raster.has_alpha else (raster.values, None)
    is_colour = values.shape[3] > 1 and not np.array_equal(
        values[..., 1:], values[..., :-1], equal_nan=values.dtype.kind == "f"
    )
    if not is_colour:
        planes = values[..., 0]
    elif values.shape[3] == 3 and values.dtype == np.uint8:
        shown = levels_up_to(raster.white)[values] if raster.white else values
        planes = (shown[..., 0].astype(np.int32) << 8 | shown[..., 1]) << 8 | shown[..., 2]
    else:
        raise SampleError(
            path,
            f"expected a mask of one channel or of 8-bit colours, found {values.shape[3]} "
            f"different channels of {values.dtype}. Save each channel or point in time as a file "
            "of its own. If the file has only three axes and is a volume, give --slice-axis.",
        )
    # GIS tools declare 0 as no-data so that the background is drawn transparent.
    missing = no_data.find(values, as_value_of(raster.no_data, values.dtype.name) or None)
    palette = None if raster.palette is None else raster.palette[:, :3]
    flags = is_colour, raster.is_lossy, None if is_colour else raster.white

    def areas(which: np.ndarray | None, index: int) -> Runs | None:
        return None if which is None else runs.from_mask(which[index])

    for index, plane in enumerate(planes):
        found, ids = runs.from_values(
            plane if missing is None else np.where(missing[index], 0, plane)
        )
        others = areas(is_clear, index), areas(missing, index), raster.is_negative
        yield LabelImage(path, plane.shape, found, _whole(path, ids), palette, *flags, *others)


def _whole(path: str, ids: np.ndarray) -> np.ndarray:
    if ids.dtype.kind != "f":
        return ids
    if (whole := cast_exactly(ids, "int64")) is None:
        raise SampleError(
            path,
            f"expected whole numbers in a mask, found fractions from {ids.min():g} to "
            f"{ids.max():g}. Threshold it, or save it with integer ids.",
        )
    return whole


def _without_alpha(values: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """Clears and returns the transparent pixels. A shape in black has its opacity as its mask."""
    colour, alpha = values[..., :-1], values[..., -1:]
    most = alpha.max()
    if alpha.min() == most:
        return colour, None
    is_opaque = alpha > most // 2
    visible = colour * is_opaque
    return visible if visible.any() else alpha, ~is_opaque[..., 0]
