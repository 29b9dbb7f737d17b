"""What a scan finds: the files and annotations of a sample, with no pixel read yet."""

import abc
import collections
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from maskrecords import storage
from maskrecords.decoding.array_options import ArrayOptions
from maskrecords.decoding.grids import Grid
from maskrecords.decoding.limits import Limits
from maskrecords.decoding.rasters import Raster, read_raster
from maskrecords.errors import DataError, SampleError
from maskrecords.samples import rasterizing, runs
from maskrecords.samples.geometry import Shape
from maskrecords.samples.runs import Runs
from maskrecords.samples.sample import Instance
from maskrecords.sources.masks.meaning import MaskMeaning
from maskrecords.storage.local import File

DEGENERATE_POLYGONS = "degenerate polygons skipped"
UNREADABLE = "expected a readable file"


class ShapeError(DataError):
    """A shape cannot be drawn. Its sample is rejected, with this text as the reason."""


class UnreadableFileError(SampleError):
    """A file could not be read. The cause may be temporary, so the next build tries again."""


class FlatLabelsError(SampleError):
    """The labels of a volume are those of one 2D image."""

    @classmethod
    def of(cls, path: str, slices: int) -> Self:
        return cls(
            path,
            f"expected labels for each of its {slices} slices, found those of one 2D image. If "
            "the slices are channels, give --channel-axis. Otherwise save the labels as a stack.",
        )


@dataclasses.dataclass(frozen=True)
class FileReader:
    """Reads the files of one source within the limits."""

    root: str
    limits: Limits
    arrays: ArrayOptions = dataclasses.field(default_factory=ArrayOptions)

    def raster(self, path: str, data: bytes, *, is_mask: bool = False) -> Raster:
        return read_raster(path, data, self.limits, self.arrays, is_mask=is_mask)

    def read(self, file: File) -> bytes:
        self.limits.check_bytes(file.path, file.size)
        try:
            return storage.read_bytes(storage.join(self.root, file.path))
        except OSError as error:
            raise UnreadableFileError(
                file.path,
                f"{UNREADABLE}, found: {error.strerror or error}. "
                "Check its permissions and, if it is a link, its target.",
            ) from error


@dataclasses.dataclass(frozen=True)
class Frame:
    """What an annotation needs in order to be drawn.

    Attributes:
        path: The sample's image.
        shape: That image's (height, width), upright.
        files: Reads the source's files.
        meaning: What the values of this data set's mask files mean.
        fills_lines: `--lines fill` was given.
        grid: The voxels of the image's whole file.
        index: Which of its slices is being drawn.
        cache: Keeps what an annotation has read, from one slice to the next.
    """

    path: str
    shape: Shape
    files: FileReader
    meaning: MaskMeaning
    fills_lines: bool = False
    grid: Grid | None = None
    index: int = 0
    cache: dict[Any, Any] = dataclasses.field(default_factory=dict, compare=False, repr=False)

    @property
    def slices(self) -> int:
        return self.grid.shape[0] if self.grid else 1

    def check_shape(self, path: str, shape: Shape) -> None:
        """Raises `SampleError` unless the labels in `path`, made for `shape`, fit the image."""
        if shape != self.shape:
            reason = f"expected (height, width) {self.shape} to match {self.path}, found {shape}."
            raise SampleError(path, f"{reason} {self._fix_for(shape)}")

    def check_stated_shape(self, shape: Shape | None, stated_by: str) -> None:
        """Does the same for labels that have no file of their own, and may state no shape."""
        if shape and shape != self.shape:
            reason = f"expected (height, width) {shape} as in {stated_by}, found {self.shape}."
            raise SampleError(self.path, f"{reason} {self._fix_for(shape)}")

    def _fix_for(self, shape: Shape) -> str:
        if shape == self.shape[::-1]:
            return (
                "Turn the labels, or the image. A photo that has an EXIF orientation is turned "
                "upright by it."
            )
        return "Export the labels again at the image's size."


@dataclasses.dataclass
class Outlines:
    """Checks the outlines of one sample, so that filling them takes bounded time and memory."""

    overhang: float = 0

    def checked(self, label: str, numbers: np.ndarray, shape: Shape) -> np.ndarray:
        """Returns x, y, x, y, ... as `[N, 2]` points, or raises `ShapeError`."""
        if len(numbers) % 2 == 0 and _is_modest(points := numbers.reshape(-1, 2), shape):
            return points
        check_finite(label, numbers)
        if len(numbers) % 2:
            raise ShapeError(
                f"expected pairs of x and y for a polygon of {label!r}, found {len(numbers)} "
                "numbers. Mend that polygon."
            )
        points = rasterizing.clipped(numbers.reshape(-1, 2), shape)
        length = rasterizing.outline_length(points)
        if length > 4 * sum(shape):
            self.overhang += length - rasterizing.outline_length(points.clip(0, shape[::-1]))
        if (longest := max(length, self.overhang)) > rasterizing.MOST_OUTLINE:
            raise ShapeError(
                f"expected an outline of at most {rasterizing.MOST_OUTLINE:,} pixels for the "
                f"polygons of {label!r}, found {longest:,.0f} on an image of "
                f"{shape[0]}x{shape[1]}. Check that their coordinates are in this image's pixels."
            )
        return points


def _is_modest(points: np.ndarray, shape: Shape) -> bool:
    """Whether an outline lies in the frame, and has too few points to be long. Most do."""
    is_short = len(points) * max(shape) <= rasterizing.MOST_OUTLINE
    return is_short and bool((points.clip(0, shape[::-1]) == points).all())


@dataclasses.dataclass
class Labels:
    """The labels of one sample, which its annotations add to.

    Attributes:
        instances: The instances, in the source's order. Empty ones are later dropped and counted.
        ignore: Areas that are not labelled.
        tallies: Counts for the build's summary. Each key says what is counted.
        warnings: Sentences about files that are kept but need checking. Each starts with a path.
        binary: The instances that are binary masks, and so may each hold several objects.
    """

    instances: list[Instance] = dataclasses.field(default_factory=list)
    ignore: list[Runs] = dataclasses.field(default_factory=list)
    tallies: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    warnings: list[str] = dataclasses.field(default_factory=list)
    binary: set[Instance] = dataclasses.field(default_factory=set, init=False, repr=False)
    _outlines: Outlines = dataclasses.field(default_factory=Outlines, init=False, repr=False)

    def add_mask(self, label: str, mask: np.ndarray, *, is_crowd: bool = False) -> None:
        """Adds an instance from an `[H, W]` array of the frame's shape, non-zero where it lies."""
        height, width = mask.shape
        self.add_binary(Instance(label, runs.from_mask(mask), (height, width), is_crowd))

    def add_binary(self, *masks: Instance) -> None:
        """Adds instances that `--split-objects` divides into their connected areas."""
        self.instances += masks
        self.binary.update(masks)

    def add_polygons(
        self,
        label: str,
        polygons: Sequence[ArrayLike],
        shape: Shape,
        *,
        is_crowd: bool = False,
        is_region: bool = False,
    ) -> None:
        """Adds one instance that is the union of polygons, filled as pycocotools fills them.

        Args:
            label: Its class.
            polygons: Each is x, y, x, y, ... or a list of (x, y) pairs, in pixels. One that
                encloses no pixel is skipped, and counted in the build's summary.
            shape: The frame's shape.
            is_crowd: The instance is many objects that are labelled as one.
            is_region: The instance is all of its class in the image.
        """
        if len(polygons) > 2 and all(np.size(part) in (1, 2) for part in polygons):
            polygons = [np.asarray(polygons)]  # These are the points of a single polygon.
        filled = (self._fill(label, np.asarray(p, float).ravel(), shape) for p in polygons)
        areas = [area for area in filled if len(area)]
        if skipped := len(polygons) - len(areas):
            self.tallies[DEGENERATE_POLYGONS] += skipped
        if areas:
            area = areas[0] if len(areas) == 1 else runs.union(areas)
            self.instances.append(Instance(label, area, shape, is_crowd, is_region))

    def _fill(self, label: str, numbers: np.ndarray, shape: Shape) -> Runs:
        return rasterizing.from_polygon(
            self._outlines.checked(label, numbers, shape).ravel(), shape
        )

    def add_box(
        self,
        label: str,
        corners: Sequence[float],
        shape: Shape,
        *,
        is_crowd: bool = False,
        is_region: bool = False,
    ) -> None:
        """Adds an instance that has no mask. The other arguments are those of `add_polygons`.

        `corners` is (left, top, right, bottom) in pixels, so (0, 0, 1, 1) is the first pixel.
        """
        left, top, right, bottom = corners
        check_finite(label, np.array(corners, float))
        area = rasterizing.from_corners(left, top, right, bottom, shape)
        self.instances.append(Instance(label, area, shape, is_crowd, is_region, has_mask=False))


def check_finite(label: str, coordinates: np.ndarray) -> None:
    if not (is_finite := np.isfinite(coordinates)).all():
        raise ShapeError(
            f"expected numbers as the coordinates of {label!r}, found "
            f"{coordinates[~is_finite][0]}. Mend that shape, or remove it."
        )


class Annotation(Protocol):
    """Labels that are not drawn yet.

    It travels to a worker by pickle, and its fields decide whether its sample has changed. So
    make it a frozen dataclass that holds a `File` for each file that it reads. One that sets
    `has_slices` can label a volume, and is drawn for each `frame.index`. One that sets
    `has_no_files` is not searched for any.
    """

    def draw(self, frame: Frame, labels: Labels) -> None:
        """Adds its instances to `labels`, or raises `SampleError`."""


class EmbeddedImage(Protocol):
    """An image held inside another file. Like an `Annotation`, it is compared by its fields."""

    @property
    def path(self) -> str:
        """The file that holds it."""

    def extract(self, files: FileReader) -> bytes:
        """Returns the encoded image, or raises `SampleError`."""


class JoinedImage(abc.ABC):
    """An image whose channels or slices are files of their own."""

    files: tuple[File, ...]

    @property
    def path(self) -> str:
        return self.files[0].path

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    @abc.abstractmethod
    def read(self, reader: FileReader) -> Raster:
        """Decodes and joins the files, or raises `SampleError`."""


class Entry(NamedTuple):
    """All or part of one sample. Entries with one key are merged.

    Attributes:
        key: The relative path of the sample's folder or image, without extension.
        images: Its image files. After merging, a sample must have exactly one.
        annotations: Its labels. A sample with neither these nor a `label` is unlabelled.
        label: The class of the whole image.
        split: The split that the source puts it in.
        group: What it shares with the samples that must stay in its split.
        source_id: The source's own id for the image.
        origin: The file or folder to name if the sample has no image. It counts as read.
        is_labelled: True if the source says that an image without labels shows no object. After
            merging, it is false for just the samples whose labels are not known.
        fold: The number of the cross-validation fold that the source puts it in.
        metadata: What else the source says of it, by name, in values that JSON can hold.
    """

    key: str
    images: tuple[File | EmbeddedImage | JoinedImage, ...] = ()
    annotations: tuple[Annotation, ...] = ()
    label: str | None = None
    split: str | None = None
    group: str | None = None
    source_id: int | None = None
    origin: str = ""
    is_labelled: bool | None = None
    fold: int | None = None
    metadata: Mapping[str, Any] | None = None

    @property
    def has_labels(self) -> bool:
        return bool(self.annotations or self.label)
