"""The geometry of drawn shapes, in pixels, where (0, 0) is the image's top left corner."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from maskrecords.samples import rasterizing, runs
from maskrecords.samples.runs import Runs
from maskrecords.sources.entry import Frame, Labels, Outlines, check_finite
from maskrecords.sources.hashing import stored_as


class Canvas(NamedTuple):
    """The image that a figure is filled in, and the figure's class, for messages.

    A figure that reads a file adds that file's warnings and missing pixels to `labels`.
    """

    frame: Frame
    label: str
    outlines: Outlines
    labels: Labels

    def points(self, numbers: bytes) -> np.ndarray:
        """Returns a `packed` outline as `[N, 2]`, or raises `ShapeError`."""
        return self.outlines.checked(self.label, np.frombuffer(numbers), self.frame.shape)


class Figure(Protocol):
    def fill(self, canvas: Canvas) -> Runs:
        """Returns its pixels, or raises `ValueError` or `ShapeError`."""


def packed(numbers: ArrayLike) -> bytes:
    """Returns coordinates as float64, which takes a quarter of the memory of a list."""
    return np.array(numbers, np.float64).tobytes()


@stored_as("Box", "left top right bottom")
class Box(NamedTuple):
    """An upright box, which gives an instance without a mask."""

    left: float
    top: float
    right: float
    bottom: float

    def fill(self, canvas: Canvas) -> Runs:
        check_finite(canvas.label, np.array(self, float))
        return rasterizing.from_corners(*self, canvas.frame.shape)


@stored_as("Polygon", "points")
class Polygon(NamedTuple):
    """An outline that is filled as pycocotools fills it."""

    points: bytes

    def fill(self, canvas: Canvas) -> Runs:
        return rasterizing.from_polygon(canvas.points(self.points).ravel(), canvas.frame.shape)


@stored_as("Rings", "rings")
class Rings(NamedTuple):
    """Outlines and their holes, which cover the pixels whose centres they enclose."""

    rings: tuple[bytes, ...]

    @classmethod
    def of(cls, rings: Iterable[ArrayLike]) -> "Rings":
        return cls(tuple(map(packed, rings)))

    def fill(self, canvas: Canvas) -> Runs:
        rings = [canvas.points(ring) for ring in self.rings if ring]
        if sum(map(rasterizing.outline_length, rings)) > rasterizing.MOST_OUTLINE:
            raise ValueError(f"outlines of over {rasterizing.MOST_OUTLINE:,} pixels in one shape")
        return rasterizing.from_rings(rings, canvas.frame.shape) if rings else runs.NO_RUNS


@stored_as("Ellipse", "x y x_radius y_radius degrees")
class Ellipse(NamedTuple):
    """An ellipse, turned clockwise, which covers the pixels whose centres it encloses."""

    x: float
    y: float
    x_radius: float
    y_radius: float
    degrees: float = 0

    def fill(self, canvas: Canvas) -> Runs:
        check_finite(canvas.label, np.array(self, float))
        return rasterizing.from_ellipse(self[:2], self[2:4], self.degrees, canvas.frame.shape)


@stored_as("Pieces", "pieces")
class Pieces(NamedTuple):
    """The union of several figures."""

    pieces: tuple[Figure, ...]

    def fill(self, canvas: Canvas) -> Runs:
        return runs.union([piece.fill(canvas) for piece in self.pieces])


@stored_as("Mark", "kind closed")
class Mark(NamedTuple):
    """Something without an area. `kind` is a plural, and `closed` is what a line would enclose."""

    kind: str
    closed: Figure | None = None

    def fill(self, canvas: Canvas) -> Runs:
        return self.closed.fill(canvas) if self.closed else runs.NO_RUNS


POINTS = Mark("points")


def line(closed: Figure) -> Mark:
    return Mark("lines", closed)


def rectangle(corners: np.ndarray) -> Box | Polygon:
    """A slanted rectangle is a mask, since no upright box says where it lies."""
    box = rasterizing.upright_box(corners)
    return Box(*box) if box else Polygon(packed(corners))


def turned_box(box: Sequence[float], degrees: float) -> Box | Polygon:
    """Takes (left, top, right, bottom) before it is turned about its centre."""
    return rectangle(rasterizing.corners_of(box, degrees)) if degrees else Box(*box)
