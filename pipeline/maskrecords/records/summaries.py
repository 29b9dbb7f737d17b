"""A small summary of each record, so that most questions can be answered without its pixels."""

import dataclasses

import imagecodecs
import numpy as np
from PIL import Image

from maskrecords.native.pixels import shrink_to_grey, sum_channels
from maskrecords.samples import no_data, runs
from maskrecords.samples.geometry import Shape
from maskrecords.samples.sample import Sample

SKETCH_SIDE = 8
_BLOCK_PIXELS = 8192


@dataclasses.dataclass(frozen=True, slots=True)
class Summary:
    """The main facts about one record. Figures about pixels leave out the padding.

    Attributes:
        key: The record's key.
        shape: Its (height, width).
        original: The (height, width) of its source image.
        format: The encoding of its image: raw, png or jpeg.
        label: The class of the whole image.
        mean: The mean of each channel.
        variance: The variance of each channel.
        num_pixels: The number of pixels that are not padding.
        num_background: The number of pixels that are in no instance and are not ignored.
        num_ignored: The number of pixels that the source marks as not labelled.
        num_no_data: How many of those have no value, and so no part in the mean and variance.
        classes: The class of each instance.
        areas: The number of pixels of each instance.
        crowds: The indices of the instances that are crowds.
        regions: The indices of the instances that are regions of a class map.
        box_only: The indices of the instances that have no mask.
        duplicates: The indices of the instances that have the same pixels as an earlier one.
        checksum: The CRC-32 of the pixels.
        mask_checksum: The CRC-32 of all the instances' runs, or 0 if there is no instance.
        sketch: The image at 8x8 in 8-bit grey, in hexadecimal, for finding near copies.
    """

    key: str
    shape: Shape
    original: Shape
    format: str
    mean: tuple[float, ...]
    variance: tuple[float, ...]
    num_pixels: int
    num_background: int
    checksum: int
    sketch: str
    mask_checksum: int = 0
    num_ignored: int = 0
    num_no_data: int = 0
    label: str | None = None
    classes: tuple[str, ...] = ()
    areas: tuple[int, ...] = ()
    crowds: tuple[int, ...] = ()
    regions: tuple[int, ...] = ()
    box_only: tuple[int, ...] = ()
    duplicates: tuple[int, ...] = ()


def summarize(sample: Sample, image_format: str, areas: np.ndarray) -> Summary:
    """Describes a sample, given its record's image format and the areas of its instances."""
    height, width = sample.geometry.content
    content = np.ascontiguousarray(sample.image[:height, :width])
    measured = no_data.measured(content, sample.no_data)
    mean, variance = _moments(measured)

    masks = [instance.runs for instance in sample.instances]
    mask_bytes = [mask.astype("<i4", copy=False).tobytes() for mask in masks]
    first_seen: dict[bytes, int] = {}
    numbered = list(enumerate(sample.instances))
    return Summary(
        key=sample.key,
        shape=sample.geometry.size,
        original=sample.geometry.original,
        format=image_format,
        # Rounded as a record rounds them, so that rows and records agree exactly.
        mean=tuple(mean.astype(np.float32).tolist()),
        variance=tuple(variance.astype(np.float32).tolist()),
        num_pixels=height * width,
        num_background=height * width - _covered([sample.ignore, *masks]),
        checksum=imagecodecs.deflate_crc32(content.tobytes()),
        sketch=_sketch(no_data.as_unsigned(content, sample.no_data)).hex(),
        mask_checksum=imagecodecs.deflate_crc32(b"".join(mask_bytes)),
        num_ignored=runs.area(sample.ignore),
        num_no_data=height * width - len(measured),
        label=sample.label,
        classes=tuple(instance.label for instance in sample.instances),
        areas=tuple(areas.tolist()),
        crowds=tuple(index for index, instance in numbered if instance.is_crowd),
        regions=tuple(index for index, instance in numbered if instance.is_region),
        box_only=tuple(index for index, instance in numbered if not instance.has_mask),
        duplicates=tuple(
            index
            for index, mask in enumerate(mask_bytes)
            if first_seen.setdefault(mask, index) != index
        ),
    )


def _covered(masks: list[runs.Runs]) -> int:
    filled = [mask for mask in masks if len(mask)]
    return runs.area(filled[0] if len(filled) == 1 else runs.union(filled))


def _moments(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns each column's mean and variance, for unsigned values from exact sums."""
    if not len(rows):
        return np.zeros(rows.shape[1]), np.zeros(rows.shape[1])
    if rows.dtype.kind != "u":
        moments = [(one.mean(dtype=np.float64), one.var(dtype=np.float64)) for one in rows.T]
        return np.array(moments)[:, 0], np.array(moments)[:, 1]
    sums, squares = _sums(rows)
    mean = sums / len(rows)
    return mean, np.maximum(squares / len(rows) - mean**2, 0)


def _sums(rows: np.ndarray) -> np.ndarray:
    """Returns the sums of each column's values, and of their squares."""
    if rows.dtype == np.uint8 and rows.shape[1] <= 4:
        return sum_channels(rows)
    totals = np.zeros((2, rows.shape[1]), np.int64)
    # A block's sums are exact in float64, whose dot product is the fast one; and it fits the cache.
    for start in range(0, len(rows), _BLOCK_PIXELS):
        planes = rows[start : start + _BLOCK_PIXELS].T.astype(np.float64, order="C")
        totals += np.array([planes.sum(axis=1), np.vecdot(planes, planes)], np.int64)
    return totals


def _sketch(pixels: np.ndarray) -> bytes:
    channels = pixels.shape[2]
    if pixels.dtype == np.uint8 and channels in (1, 3):
        if min(pixels.shape[:2]) >= SKETCH_SIDE:
            return shrink_to_grey(pixels, SKETCH_SIDE).tobytes()
        grey = Image.fromarray(pixels if channels == 3 else pixels[..., 0]).convert("L")
    else:
        # 16-bit images seldom use their whole range, so the sketch is scaled to the part in use.
        levels = pixels[..., : 3 if channels >= 3 else 1].mean(axis=2, dtype=np.float32)
        grey = Image.fromarray((levels * (255 / max(int(pixels.max()), 255))).astype(np.uint8))
    return grey.resize((SKETCH_SIDE, SKETCH_SIDE), Image.Resampling.BOX).tobytes()
