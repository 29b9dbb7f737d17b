"""Where an image's pixels go: a scaling, then a window that crops or pads."""

import dataclasses
import numbers
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import pydantic

from maskrecords.errors import UsageError
from maskrecords.options import Options, option

Shape = tuple[int, int]
"""(height, width), in pixels."""

MAX_SIDE = 32_768

CELL_ROUNDING = 2e-7
"""A box's centre between two cells of a grid is in the later one, however float32 rounded it."""


def nearest(old: Shape, new: Shape) -> tuple[np.ndarray, ...]:
    """Returns the index that resamples an `[H, W, ...]` array by the rule for masks."""
    sides = zip(old, new, strict=True)
    return np.ix_(*((2 * np.arange(out) + 1) * size // (2 * out) for size, out in sides))


def parse_size(size: Any) -> Shape:
    """Returns (height, width) for `256`, `"256"`, `"480x640"` or `(480, 640)`."""
    sides = size
    if isinstance(size, str):
        sides = [int(n) if n.strip().isdecimal() else None for n in size.lower().split("x")]
    elif not isinstance(size, tuple | list):
        sides = [size]
    if len(sides) not in (1, 2) or not all(
        isinstance(side, numbers.Integral) and 1 <= int(side) <= MAX_SIDE for side in sides
    ):
        raise UsageError(f"expected a size such as 256 or 480x640, with sides of 1 to {MAX_SIDE}")
    return int(sides[0]), int(sides[-1])


Size = Annotated[Shape, pydantic.BeforeValidator(parse_size)]


@dataclasses.dataclass(frozen=True)
class Geometry:
    """How a stored image relates to its source.

    The source, of shape `original`, is scaled to `scaled`. The stored image is the window of
    shape `size` whose top left corner is at `origin` in the scaled image. Where the window
    reaches past the scaled image, below and to the right, it is padded with zeros.
    """

    original: Shape
    scaled: Shape
    origin: tuple[int, int]
    size: Shape

    @classmethod
    def identity(cls, shape: Shape) -> Self:
        return cls(shape, shape, (0, 0), shape)

    @property
    def is_identity(self) -> bool:
        return self.original == self.scaled == self.size and self.origin == (0, 0)

    @property
    def content(self) -> Shape:
        """The shape of the top left part of the stored image that is not padding."""
        return (
            min(self.size[0], self.scaled[0] - self.origin[0]),
            min(self.size[1], self.scaled[1] - self.origin[1]),
        )

    def tile_key(self, key: str) -> str:
        """Returns the key of this tile of the sample with the given key."""
        return f"{key}@{self.origin[0]}_{self.origin[1]}"

    def edges(self, axis: int) -> np.ndarray:
        """Returns, for each source index and the end, the first stored index at or after it.

        This inverts the rule for masks, by which index `i` of `out` takes source index
        `(2 * i + 1) * size // (2 * out)`.
        """
        size, out = self.original[axis], self.scaled[axis]
        scaled = (2 * out * np.arange(size + 1) + size - 1) // (2 * size)
        return np.minimum(np.maximum(scaled - self.origin[axis], 0), self.size[axis])

    def to_original(self, points: np.ndarray) -> np.ndarray:
        """Maps `[..., 2]` positions (y, x) in the stored image to the source, both in pixels."""
        return (np.asarray(points) + self.origin) * self.original / self.scaled


def stretch(shape: Shape, size: Shape) -> Geometry:
    """Scales each side on its own."""
    return Geometry(shape, size, (0, 0), size)


def fit(shape: Shape, size: Shape) -> Geometry:
    """Scales to fit inside `size`, rounding the free side half up, then pads."""
    (height, width), (rows, columns) = shape, size
    if height * columns >= width * rows:
        scaled = rows, max(1, (2 * width * rows + height) // (2 * height))
    else:
        scaled = max(1, (2 * height * columns + width) // (2 * width)), columns
    return Geometry(shape, scaled, (0, 0), size)


def _cover(shape: Shape, size: Shape) -> Shape:
    """Returns the smallest scaled shape that covers `size`, rounded down as in torchvision."""
    (height, width), (rows, columns) = shape, size
    if height * columns <= width * rows:
        return rows, width * rows // height
    return height * columns // width, columns


def short_side(shape: Shape, size: Shape) -> Geometry:
    """Scales the short side to the side of a square `size`, keeping the aspect ratio."""
    return stretch(shape, _cover(shape, size))


def crop(shape: Shape, size: Shape) -> Geometry:
    """Scales to cover `size`, then takes the centre; half-pixel offsets round to even."""
    scaled = _cover(shape, size)
    origin = round((scaled[0] - size[0]) / 2), round((scaled[1] - size[1]) / 2)
    return Geometry(shape, scaled, origin, size)


def tiles(shape: Shape, size: Shape, overlap: int = 0) -> list[Geometry]:
    """Covers an image with unscaled tiles, row by row.

    The last tile of a row or column moves back to end at the image's edge, so only an image
    smaller than a tile is padded.
    """
    tops, lefts = (
        [*range(0, length - side, side - overlap), max(0, length - side)]
        for length, side in zip(shape, size, strict=True)
    )
    return [Geometry(shape, shape, (top, left), size) for top in tops for left in lefts]


_RESIZES = {"fit": fit, "stretch": stretch, "crop": crop, "short-side": short_side}


class ShapeOptions(Options):
    """The shape that images are given."""

    FOR_TILES: ClassVar[tuple[str, ...]] = ("overlap",)

    size: Size | None = option(
        None, "Resize to this size. Without it, every image keeps its size and pixels.", "N|HxW"
    )
    resize: Literal["fit", "stretch", "crop", "short-side", "tile"] = option(
        "fit",
        "How to reach --size: scale and pad, scale each side, scale and take the centre, "
        "scale the short side, or cut into tiles.",
    )
    overlap: int = option(0, "Pixels that neighbouring tiles share.", ge=0)

    @pydantic.model_validator(mode="after")
    def _check_shape(self) -> Self:
        resize, overlap = self.spell("resize", self.resize), self.spell("overlap")
        if self.size is None and self.resize != "fit":
            raise ValueError(f"{resize} needs a size. Add, for example, {self.spell('size', 256)}.")
        if self.size and self.resize == "short-side" and self.size[0] != self.size[1]:
            raise ValueError(f"{resize} takes one number as its size, found HxW.")
        if self.overlap and self.resize != "tile":
            tile = self.spell("resize", "tile")
            raise ValueError(f"{overlap} applies to tiles. Add {tile}, or leave it out.")
        if self.size and self.overlap >= (side := min(self.size)):
            raise ValueError(
                f"{overlap} must be less than the tile's side, {side}, found {self.overlap}."
            )
        return self

    @classmethod
    def ruled_out_by(cls, given: Mapping[str, Any]) -> set[str]:
        is_tiled = given.get("resize") in (None, "tile")
        return super().ruled_out_by(given).union(() if is_tiled else cls.FOR_TILES)

    def geometries(self, shape: Shape) -> list[Geometry]:
        """Returns the one geometry of an image of this shape, or that of each of its tiles."""
        if self.size is None:
            return [Geometry.identity(shape)]
        if self.resize == "tile":
            return tiles(shape, self.size, self.overlap)
        return [_RESIZES[self.resize](shape, self.size)]
