"""What the viewer draws over a picture: its labels, a prediction, or that prediction's errors."""

import collections
import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from maskrecords.reporting import colours, outlines
from maskrecords.samples import runs
from maskrecords.samples.geometry import Shape, stretch
from maskrecords.samples.runs import NO_RUNS, Runs
from maskrecords.samples.sample import Instance, Sample

_MOST_RUNS = 100_000


class Mark(NamedTuple):
    """One shape of a layer.

    Attributes:
        group: Its entry in the legend, such as its class.
        tag: What is written on it, if anything.
        about: What the viewer says when it is pointed at.
        box: Top, left, bottom and right, if it is drawn as a box and not by its `area`.
        is_faint: It is only outlined, so that the others stand out.
        is_object: It is one thing, which has a box and is counted.
    """

    area: Runs
    colour: str
    group: str
    tag: str
    about: str
    box: Sequence[float] | None = None
    is_faint: bool = False
    is_object: bool = True


@dataclasses.dataclass(frozen=True)
class Layer:
    """Shapes, the pixels that do not count, words about the whole image, and small print."""

    marks: Sequence[Mark] = ()
    hatched: Runs = dataclasses.field(default_factory=lambda: NO_RUNS)
    title: str = ""
    note: str = ""

    def for_page(self, shape: Shape) -> dict[str, Any]:
        """Returns what `assets/picture.js` draws. Small shapes come last, so they lie on top."""
        marks = sorted(self.marks, key=lambda mark: -runs.area(mark.area))
        areas = [self.hatched, *(NO_RUNS if mark.box else mark.area for mark in marks)]
        grid, notes = shape, [self.note]
        while sum(map(len, areas)) > _MOST_RUNS and grid != (1, 1):
            halved = (grid[0] + 1) // 2, (grid[1] + 1) // 2
            areas, grid = runs.transform(areas, stretch(grid, halved)), halved
        if grid != shape:
            notes.append("The outlines are too intricate, and are drawn at {}x{}.".format(*grid))
        hatched, *paths = outlines.svg_paths(areas)
        boxes = runs.measure([mark.area for mark in marks])[1].tolist()
        return {
            "shapes": [_shape(*parts) for parts in zip(marks, paths, boxes, strict=True)],
            "hatched": hatched,
            "grid": grid,
            "legend": _legend(marks),
            "title": self.title,
            "note": " ".join(filter(None, notes)),
        }


def _shape(mark: Mark, path: str, box: Sequence[float]) -> dict[str, Any]:
    box = [round(side, 2) for side in mark.box or box]
    middle = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
    return {
        "path": None if mark.box else path,
        "box": box,
        "anchor": middle if mark.box else outlines.inner_point(mark.area),
        "colour": mark.colour,
        "tag": mark.tag,
        "about": mark.about,
        "isFaint": mark.is_faint,
        "isObject": mark.is_object,
    }


def _legend(marks: Iterable[Mark]) -> list[tuple[str, str | None, str]]:
    """Returns each group's name, its colour if it has just one, and how much there is of it."""
    groups = collections.defaultdict(list)
    for mark in marks:
        groups[mark.group].append(mark)
    return [
        (
            name,
            each[0].colour if len({mark.colour for mark in each}) == 1 else None,
            f"{len(each):,}"
            if any(mark.is_object for mark in each)
            else f"{sum(runs.area(mark.area) for mark in each):,} px",
        )
        for name, each in sorted(groups.items())
    ]


def class_colours(
    instances: Iterable[Instance], places: Mapping[str, int]
) -> dict[str, str] | None:
    """Returns None where one class would make all alike, so that each object gets a colour."""
    names = {one.label for one in instances}
    return colours.of_classes(names, places) if len(names | places.keys()) > 1 else None


def marks_of(instances: Sequence[Instance], by_class: Mapping[str, str] | None) -> list[Mark]:
    areas, boxes = runs.measure([one.runs for one in instances])
    if by_class is None:
        shades = colours.of_objects((boxes[:, :2] + boxes[:, 2:]) / 2)
    else:
        shades = [by_class[one.label] for one in instances]
    marks = []
    for one, colour, area, box in zip(instances, shades, areas, boxes, strict=True):
        name = f"{one.label} (crowd)" if one.is_crowd else one.label
        size = f"{area:,} px" if one.has_mask else "a box of {}x{}".format(*(box[2:] - box[:2]))
        mark = Mark(
            area=one.runs,
            colour=colour,
            group=name,
            tag=name if by_class or one.is_crowd else "",
            about=f"{name}, {size}",
            box=None if one.has_mask else box.tolist(),
            is_object=not one.is_region,
        )
        marks.append(mark)
    return marks


def of_labels(sample: Sample, by_class: Mapping[str, str] | None) -> Layer:
    """Instances are numbered from 0, as the findings number them."""
    marks = [
        mark._replace(about=f"Instance {number}: {mark.about}")
        for number, mark in enumerate(marks_of(sample.instances, by_class))
    ]
    note = "" if sample.is_labelled else "Its labels are not known."
    return Layer(marks, sample.ignore, sample.label or "", note)
