"""The shapes and tags that one image was given."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, NamedTuple

from maskrecords.errors import SampleError, UsageError
from maskrecords.samples import runs
from maskrecords.samples.geometry import Shape
from maskrecords.samples.sample import DEFAULT_CLASS, Instance
from maskrecords.sources.drawings.figures import Box, Canvas, Figure, Mark
from maskrecords.sources.entry import DEGENERATE_POLYGONS, FlatLabelsError, Frame, Labels, Outlines
from maskrecords.sources.hashing import stored_as
from maskrecords.sources.masks.meaning import is_background_name

_FAULTS = (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError)


@contextlib.contextmanager
def expecting(path: str, what: str) -> Iterator[None]:
    """Turns whatever a record of another form makes its reader raise into a `SampleError`."""
    try:
        yield
    except UsageError:
        raise
    except _FAULTS as error:
        found = f"an entry without {error}" if isinstance(error, KeyError) else error
        reason = f"expected {what}, found {found}. Mend it, or export it again."
        raise SampleError(path, reason) from None


@stored_as("DrawnShape", "label figure group layer is_crowd plane")
class DrawnShape(NamedTuple):
    """A figure with its class.

    Attributes:
        label: Its class, or nothing if it has none, or if one of its `fields` is to give it.
        group: Shapes of one class and group are one instance.
        layer: A shape of the background erases those in lower layers.
        fields: The name and value of each attribute that could be its class.
        plane: The slice of a stack that it lies on, from 0, if its file says.
    """

    label: str
    figure: Figure
    group: str = ""
    layer: int = 0
    is_crowd: bool = False
    fields: tuple[tuple[str, str], ...] = ()
    plane: int | None = None

    def has_area(self, fills_lines: bool) -> bool:
        return not isinstance(self.figure, Mark) or (fills_lines and bool(self.figure.closed))


@stored_as("Drawing", "shapes size")
@dataclasses.dataclass(frozen=True)
class Drawing:
    """One image's labels.

    Attributes:
        size: The (height, width) that the tool saw, if it says so.
        tags: The names that the whole image was given.
        unread: The fields that hold a value and are not read.
        metadata: What else its own file says of the image.
    """

    shapes: tuple[DrawnShape, ...]
    size: Shape | None = None
    tags: tuple[str, ...] = ()
    unread: frozenset[str] = frozenset()
    metadata: Mapping[str, Any] | None = None
    has_slices: ClassVar[bool] = True

    def classified_by(self, field: str) -> "Drawing":
        """Gives each shape the class that one of its fields names."""
        if not field:
            return self
        shapes = (one._replace(label=dict(one.fields).get(field, "")) for one in self.shapes)
        return dataclasses.replace(self, shapes=tuple(shapes))

    def _on_slice(self, frame: Frame, labels: Labels) -> list[DrawnShape]:
        planes = [one.plane for one in self.shapes if one.plane is not None]
        if len(planes) < len(self.shapes) or (planes and frame.files.arrays.slice_axis):
            raise FlatLabelsError.of(frame.path, frame.slices)
        if max(planes, default=0) >= frame.slices:
            raise SampleError(
                frame.path,
                f"expected shapes on its {frame.slices} slices, found one on slice "
                f"{max(planes) + 1}. Export the shapes that were drawn on this stack.",
            )
        if planes and frame.index not in planes:
            labels.tallies["slices without a shape, taken as showing no object"] += 1
        return [one for one in self.shapes if one.plane == frame.index]

    def draw(self, frame: Frame, labels: Labels) -> None:
        shapes = self._on_slice(frame, labels) if frame.slices > 1 else self.shapes
        frame.files.limits.check_instances(frame.path, len(shapes))
        frame.check_stated_shape(self.size, "its labels")
        outlines, groups = Outlines(), dict[object, list[tuple[DrawnShape, runs.Runs]]]()
        for place, one in enumerate(sorted(shapes, key=lambda one: one.layer)):
            label = one.label or DEFAULT_CLASS
            if isinstance(one.figure, Mark) and not one.has_area(frame.fills_lines):
                advice = " (--lines fill closes them)" if one.figure.closed else ""
                labels.tallies[f"{one.figure.kind} skipped for having no area{advice}"] += 1
                continue
            with expecting(frame.path, f"a shape of {label!r} that can be drawn"):
                area = one.figure.fill(Canvas(frame, label, outlines, labels))
            if not len(area):
                labels.tallies[DEGENERATE_POLYGONS] += 1
                continue
            for parts in groups.values() if is_background_name(label) else ():
                parts[:] = [
                    (part, runs.without(own, area, frame.shape) if _is_below(part, one) else own)
                    for part, own in parts
                ]
            groups.setdefault((label, one.group or place), []).append((one, area))
        labels.instances += [_instance(parts, frame.shape) for parts in groups.values()]


def _is_below(shape: DrawnShape, eraser: DrawnShape) -> bool:
    return shape.layer < eraser.layer and not isinstance(shape.figure, Box)


def _instance(parts: list[tuple[DrawnShape, runs.Runs]], shape: Shape) -> Instance:
    """A box in a group with masks is the box of those masks, and adds nothing to them."""
    first = parts[0][0]
    masks = [area for one, area in parts if not isinstance(one.figure, Box)]
    area = runs.union(masks or [area for _, area in parts])
    if not masks:
        area = runs.from_box(*runs.measure([area])[1][0])
    return Instance(first.label or DEFAULT_CLASS, area, shape, first.is_crowd, has_mask=bool(masks))


def filled_fields(record: dict[str, object], read: frozenset[str]) -> set[str]:
    """Returns the names in a record that hold a value, other than those that are `read`."""
    return {name for name, value in record.items() if value and name not in read}
