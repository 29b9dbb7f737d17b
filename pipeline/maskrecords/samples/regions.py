"""Regions of a large image. Each is tiled by itself, so no pixel is in the tiles of two."""

import itertools
import re
from typing import Self

from maskrecords.samples.geometry import Geometry, Shape, ShapeOptions, tiles

_REGION = re.compile(r"@region\d+_\d+\Z")


def image_of_region(key: str) -> str:
    """Returns the key of the image that a region was cut from, and any other key as it is."""
    return _REGION.sub("", key) if "@region" in key else key


def region_starts(length: int, tile: int, region: int) -> range:
    """Returns where the regions start along an axis. A rest smaller than a tile joins the last."""
    return range(0, max(length - tile, 0) + 1, region)


class RegionShapes(ShapeOptions):
    """Tiles within square regions of the side `split_regions`."""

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

    def _starts(self, shape: Shape) -> list[range]:
        sides = zip(shape, self.size, strict=True)
        return [region_starts(length, tile, self.split_regions) for length, tile in sides]

    def geometries(self, shape: Shape) -> list[Geometry]:
        rows, columns = (
            itertools.pairwise([*starts, length])
            for starts, length in zip(self._starts(shape), shape, strict=True)
        )
        return [
            Geometry(shape, shape, (top + tile.origin[0], left + tile.origin[1]), self.size)
            for (top, bottom), (left, right) in itertools.product(rows, columns)
            for tile in tiles((bottom - top, right - left), self.size, self.overlap)
        ]

    def region_of(self, tile_key: str, shape: Shape) -> str:
        """Returns the suffix `@region<top>_<left>` of the region that holds a tile of an image."""
        origin = map(int, tile_key.rpartition("@")[2].split("_"))
        top, left = (
            starts[min(place // self.split_regions, len(starts) - 1)]
            for place, starts in zip(origin, self._starts(shape), strict=True)
        )
        return f"@region{top}_{left}"
