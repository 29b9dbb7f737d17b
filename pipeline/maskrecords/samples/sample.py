"""A sample and its instances: what every layout becomes, and what `read_samples` yields."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maskrecords.errors import DataError
from maskrecords.samples import runs as run_math
from maskrecords.samples.geometry import Geometry, Shape
from maskrecords.samples.runs import NO_RUNS, Runs

DEFAULT_CLASS = "object"
"""The class of instances whose source names none."""


@dataclasses.dataclass(frozen=True, eq=False, slots=True)
class Instance:
    """One labelled area of an image. It has at least one pixel.

    Attributes:
        label: The name of its class.
        runs: Its pixels; see `maskrecords.samples.runs`.
        shape: The (height, width) of its image.
        is_crowd: It covers many objects that were not labelled one by one.
        is_region: It is all of one class in a class map, not one object.
        has_mask: False where the source gave only a box, which `runs` then fills.
    """

    label: str
    runs: Runs = dataclasses.field(repr=False)
    shape: Shape
    is_crowd: bool = False
    is_region: bool = False
    has_mask: bool = True

    @property
    def area(self) -> int:
        """The number of its pixels."""
        return run_math.area(self.runs)

    @property
    def pixel_box(self) -> tuple[int, int, int, int]:
        """(top, left, bottom, right), such that `image[top:bottom, left:right]` just holds it."""
        top, left, bottom, right = run_math.measure([self.runs])[1][0].tolist()
        return top, left, bottom, right

    @property
    def box(self) -> tuple[float, float, float, float]:
        """(ymin, xmin, ymax, xmax) in 0 to 1, as in the `boxes` target."""
        top, left, bottom, right = self.pixel_box
        height, width = self.shape
        return top / height, left / width, bottom / height, right / width

    def to_mask(self) -> NDArray[np.bool_]:
        """Returns its `[H, W]` mask."""
        if not self.has_mask:
            raise DataError(
                f"This {self.label!r} was annotated with a box and has no mask. "
                "Use instance.box, or check instance.has_mask first."
            )
        return run_math.to_mask(self.runs, self.shape)

    def moved(self, runs: Runs, shape: Shape) -> "Instance":
        """Returns the same instance with other pixels."""
        return Instance(self.label, runs, shape, self.is_crowd, self.is_region, self.has_mask)


@dataclasses.dataclass(frozen=True, eq=False)
class Sample:
    """An image with its labels.

    Attributes:
        key: The relative path of its folder or image, without extension. A tile's key ends in
            `@<top>_<left>`, and a slice's in `@z<number>`.
        image: `[H, W, C]`, upright, of the data set's type.
        geometry: How `image` relates to the source file.
        instances: In the source's order.
        ignore: The runs of the pixels that are not labelled, padding aside.
        label: The class of the whole image.
        split: The name of its split.
        group: The name of its group. All samples of a group are in one split.
        filename: The source image's path.
        source_id: The source's own id for the image.
        is_labelled: False if its labels are not known. It is then no image without objects.
        tallies: Counts of what was skipped or converted when it was decoded.
        warnings: Sentences about its files that need a look.
        no_data: The value that marks a pixel of `image` as missing, as NaN does too.
        fold: The number of its cross-validation fold, from 0, if it is in one.
        metadata: What else the source says of it, such as the other columns of a table.
    """

    key: str
    image: np.ndarray = dataclasses.field(repr=False)
    geometry: Geometry
    instances: tuple[Instance, ...] = ()
    ignore: Runs = dataclasses.field(default_factory=lambda: NO_RUNS, repr=False)
    label: str | None = None
    split: str | None = None
    group: str | None = None
    filename: str = ""
    source_id: int | None = None
    is_labelled: bool = True
    tallies: Mapping[str, int] = dataclasses.field(default_factory=dict, repr=False)
    warnings: tuple[str, ...] = dataclasses.field(default=(), repr=False)
    no_data: float | None = dataclasses.field(default=None, repr=False)
    fold: int | None = dataclasses.field(default=None, repr=False)
    metadata: dict[str, Any] = dataclasses.field(default_factory=dict, repr=False)

    def ignore_mask(self) -> NDArray[np.bool_]:
        """Returns `[H, W]`, true on the pixels that the source marks as not labelled."""
        return run_math.to_mask(self.ignore, self.geometry.size)
