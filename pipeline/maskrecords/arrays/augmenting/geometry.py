"""Draws a sample's zoom, window, flips and quarter turns."""

import dataclasses

import numpy as np

from maskrecords.arrays.frames import Frame
from maskrecords.planning.augment import Augment
from maskrecords.planning.draws import Draws
from maskrecords.samples import runs
from maskrecords.samples.geometry import Geometry, Shape
from maskrecords.samples.sample import Sample

# A quarter turn is a transposition after reversing the columns; three, the rows.
_FLIPS_OF_TURNS = np.array([[False, False], [False, True], [True, True], [True, False]])


def draw_point(sample: Sample, base: Geometry, augment: Augment, draws: Draws) -> np.ndarray | None:
    """Returns a random pixel of an instance if the window is to hold one, within `_zoom`'s area."""
    if not augment.foreground or draws.uniform("foreground")[0] >= augment.foreground:
        return None
    shown = _zoom(sample, base, augment, draws)
    masks = [instance.runs for instance in sample.instances if not instance.is_crowd]
    rows, starts, stops = runs.join(masks)[0].T
    down, across = shown.edges(0), shown.edges(1)
    widths = across[stops] - across[starts]
    ends = np.cumsum(areas := (down[rows + 1] - down[rows]) * widths)
    if not areas.any():
        return None
    chosen = draws.integers("pixel", 1)[0] % ends[-1]
    run = np.searchsorted(ends, chosen, "right")
    offset = np.array(divmod(chosen - ends[run] + areas[run], widths[run]))
    return offset + np.array([down[rows[run]], across[starts[run]]])


def draw_window(
    sample: Sample, base: Geometry, augment: Augment, draws: Draws, point: np.ndarray | None
) -> Geometry:
    """Zooms, and then puts the window inside the unpadded area that `base` shows."""
    shown, size = _zoom(sample, base, augment, draws), augment.crop or base.size
    lowest = np.array(shown.origin)
    highest = lowest + np.maximum(np.subtract(shown.size, size), 0)
    if point is not None:
        point = point + lowest
        lowest, highest = (near.clip(lowest, highest) for near in (point - size + 1, point))
    origin = lowest + draws.integers("origin", 2) % (highest - lowest + 1)
    return Geometry(base.original, shown.scaled, _pair(origin), size)


def _zoom(sample: Sample, base: Geometry, augment: Augment, draws: Draws) -> Geometry:
    """Returns the zoomed image, with the unpadded area that `base` shows as its window."""
    scaled, first = np.array(base.scaled), np.array(base.origin)
    last = first + [base.edges(axis)[side] for axis, side in enumerate(sample.geometry.content)]
    if augment.scale:
        zoomed = np.rint(scaled * draws.uniform("scale", *augment.scale))
        scaled = np.maximum(zoomed.astype(np.int64), 1)
        first, last = (edge * scaled // base.scaled for edge in (first, last))
    return Geometry(base.original, _pair(scaled), _pair(first), _pair(last - first))


def _pair(values: np.ndarray) -> Shape:
    return int(values[0]), int(values[1])


def orient(frame: Frame, augment: Augment, draws: Draws) -> Frame:
    """Flips and turns at random."""
    allowed = [augment.flip in (way, "both") for way in ("vertical", "horizontal")]
    turns = draws.integers("turn", 1)[0] % 4 if augment.turn else 0
    flips = (draws.integers("flip", 2) % 2 == 1) & allowed
    upside_down, mirrored = flips ^ _FLIPS_OF_TURNS[turns]
    if upside_down or mirrored or turns:
        image = frame.image[:: -1 if upside_down else 1, :: -1 if mirrored else 1]
        image = _copied(image.swapaxes(0, 1) if turns % 2 else image)
        frame = dataclasses.replace(
            frame, image=image, lines=frame.lines.flipped(upside_down, mirrored)
        )
    return frame.moved(frame.image, np.transpose) if turns % 2 else frame


def _copied(image: np.ndarray) -> np.ndarray:
    """Copies plane by plane, which is several times as fast for a view with reversed columns."""
    copy = np.empty(image.shape, image.dtype)
    for channel in range(image.shape[2]):
        copy[..., channel] = image[..., channel]
    return copy
