"""Finds the slices, rows, columns and channels among the axes of an array."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from maskrecords.decoding.array_options import ArrayOptions
from maskrecords.decoding.spacing import Spacing
from maskrecords.errors import SampleError

_MOST_CHANNELS = 512
_MOST_UNMARKED_CHANNELS = 16


class Array(NamedTuple):
    """The values in a file, in the order that its own library gives them.

    Attributes:
        axes: A letter for each axis: Y and X for the plane, C for channels, Z for slices or
            frames, and Q where the file does not say.
        affine: `[4, 4]`, from indices along the three axes of space to RAS millimetres.
        no_data: The value that the file declares for missing pixels.
        warnings: Sentences on what the file holds that is not read, or that needs a look.
        spacing: The millimetres from one value to the next along each axis, as far as known.
        metadata: What else the file says of itself.
    """

    values: np.ndarray
    axes: str
    affine: np.ndarray | None = None
    no_data: float | None = None
    warnings: tuple[str, ...] = ()
    spacing: Sequence[float | None] = ()
    metadata: Mapping[str, Any] | None = None


class Arranged(NamedTuple):
    """An array as `[Z, H, W, C]`. If it `may_be_channels`, its few slices could be those."""

    values: np.ndarray
    affine: np.ndarray | None
    may_be_channels: bool
    spacing: Spacing


def arrange(path: str, array: Array, options: ArrayOptions) -> Arranged:
    if array.values.ndim < 2 or not array.values.size:
        raise SampleError(
            path, f"expected an image or a volume, found an array of shape {array.values.shape}."
        )
    channel = _channel_axis(path, array, options)
    values = array.values[..., None] if channel is None else np.moveaxis(array.values, channel, -1)
    axes = [axis for place, axis in enumerate(array.axes) if place != channel]
    known = dict(enumerate(array.spacing))
    steps = [known.get(place) for place in range(len(array.axes)) if place != channel]
    while len(axes) > 3 and (thin := _thin_axes(values, axes)):
        values = values.squeeze(thin[0])
        del axes[thin[0]], steps[thin[0]]
    is_settled = options.channel_axis is not None or options.slice_axis is not None
    if len(axes) == 2:
        values, axes, steps = values[None], ["Z", *axes], [None, *steps]
    thin = _thin_axes(values, axes)
    if len(axes) > 3 or ("C" in axes and not thin and not is_settled):
        raise SampleError(
            path,
            f"expected at most three axes besides the channels, found the shape "
            f"{array.values.shape}. If one axis holds channels, give --channel-axis. Otherwise "
            "save each point in time as a file of its own.",
        )
    if values.shape[3] > _MOST_CHANNELS:
        raise SampleError(
            path,
            f"expected at most {_MOST_CHANNELS} channels, found the shape {array.values.shape}. "
            "If those are slices, give --slice-axis.",
        )
    along = thin[0] if thin else options.slice_axis
    if along is None:
        along = axes.index("Z") if "Z" in axes else 0
    plane = [place for place in range(3) if place != along]
    # NIfTI's first axis runs along a row.
    order = [along, *(plane[::-1] if axes[0] == "X" else plane)]
    affine = None if array.affine is None else array.affine[:, [*order, 3]]
    is_open = channel is None and axes[along] == "Q" and not is_settled
    may_be_channels = is_open and 1 < values.shape[along] <= _MOST_UNMARKED_CHANNELS
    spacing = Spacing(*(steps[place] for place in order))
    return Arranged(values.transpose(*order, 3), affine, may_be_channels, spacing)


def coarser_axis(path: str, array: Array, options: ArrayOptions) -> Iterator[str]:
    """Warns of a NIfTI volume whose slices seem to have been scanned along another axis."""
    if array.axes.startswith("XYZ") and array.affine is not None and options.slice_axis is None:
        spacings = np.linalg.norm(array.affine[:3, :3], axis=0)
        if min(array.values.shape[:3]) > 1 and spacings.max() >= 2 * spacings[2]:
            axis = spacings.argmax()
            yield f"{path}: it is cut across its own slices. --slice-axis {axis} cuts along them."


def _thin_axes(values: np.ndarray, axes: list[str]) -> list[int]:
    return [n for n, axis in enumerate(axes) if values.shape[n] == 1 and axis not in "YX"]


def _channel_axis(path: str, array: Array, options: ArrayOptions) -> int | None:
    shape, given = array.values.shape, options.channel_axis
    if given is not None and len(shape) > 2:
        if not -len(shape) <= given < len(shape):
            raise SampleError(
                path, f"expected an axis {given} for --channel-axis, found the shape {shape}."
            )
        return given % len(shape)
    long = [n for n, axis in enumerate(array.axes) if shape[n] > 1 or axis in "YX"]
    if len(long) < 3 or (len(long) == 3 and options.slice_axis is not None):
        return None
    if marked := [place for place in long if array.axes[place] == "C"]:
        return marked[-1]
    ends = (long[0], long[-1])
    few = [n for n in ends if array.axes[n] == "Q" and shape[n] <= _MOST_UNMARKED_CHANNELS]
    if len(long) > 3:
        return few[0] if len(few) == 1 else None
    is_last = long[-1] in few and shape[long[-1]] < min(shape[n] for n in long[:-1])
    return long[-1] if is_last else None
