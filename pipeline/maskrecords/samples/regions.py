"""Regions of a large image. Each is tiled by itself, so no pixel is in the tiles of two."""

import itertools
import re
from typing import Self

from maskrecords.samples.geometry import Geometry, Shape, ShapeOptions, tiles

_REGION = re.compile(r"@region\d+_\d+\Z")


def image_of_region(key: str) -> str:
    """Returns the key of the image that a region was cut from, and any other key as it is."""
    return _REGION.sub("", key) if "@region" in key else key


class RegionShapes(ShapeOptions):
    """Tiles within square regions of the side `split_regions`.

    A pixel's region depends on its position alone, so that it is the same in images of other
    sizes. A rest at the edge is therefore a region too, even if its tiles have to be padded.
    """

    size: Shape
    split_regions: int

    @classmethod
    def of(cls, shapes: ShapeOptions, side: int) -> Self:
        if shapes.resize != "tile" or not shapes.size:
            raise ValueError(
                "--split-regions applies to tiles. Add --resize tile and a --size, or leave it out."
            )
        if side < (least := max(shapes.size)):
            raise ValueError(
                f"--split-regions must be at least the tile's side, {least}, found {side}."
            )
        return cls(**dict(shapes), split_regions=side)

    def geometries(self, shape: Shape) -> list[Geometry]:
        rows, columns = (
            itertools.pairwise([*range(0, length, self.split_regions), length]) for length in shape
        )
        return [
            Geometry(shape, shape, (top + tile.origin[0], left + tile.origin[1]), self.size)
            for (top, bottom), (left, right) in itertools.product(rows, columns)
            for tile in tiles((bottom - top, right - left), self.size, self.overlap)
        ]

    def region_of(self, tile_key: str) -> str:
        """Returns the suffix `@region<top>_<left>` of the region that holds a tile of an image."""
        origin = map(int, tile_key.rpartition("@")[2].split("_"))
        top, left = (place - place % self.split_regions for place in origin)
        return f"@region{top}_{left}"
