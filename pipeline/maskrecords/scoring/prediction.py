"""What a model says of one image, in the one form that every kind of model and file is given."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from maskrecords.samples import rasterizing, runs
from maskrecords.samples.geometry import Geometry, Shape
from maskrecords.samples.runs import Runs
from maskrecords.samples.sample import Instance


@dataclasses.dataclass(frozen=True, eq=False)
class Prediction:
    """A prediction for an image of some `shape`.

    Attributes:
        instances: The objects, or a region for each class of a class map. Unlike a label, an
            object from a file may have no pixel.
        scores: `[N]`, the confidence in each. It is 1 where none is known.
        boxes: `[N, 4]`, top, left, bottom and right in pixels, which need not be whole.
        label: The class of the whole image.
        probabilities: The probability of each whole-image label, if they are known.
    """

    shape: Shape
    instances: tuple[Instance, ...] = ()
    scores: np.ndarray = dataclasses.field(default_factory=lambda: np.empty(0))
    boxes: np.ndarray = dataclasses.field(default_factory=lambda: np.empty((0, 4)))
    label: str | None = None
    probabilities: Mapping[str, float] = dataclasses.field(default_factory=dict)

    @classmethod
    def of_masks(
        cls, shape: Shape, instances: Sequence[Instance], scores: Sequence[float] | None = None
    ) -> Self:
        filled = [place for place, one in enumerate(instances) if len(one.runs)]
        boxes = np.zeros((len(instances), 4))
        boxes[filled] = runs.measure([instances[place].runs for place in filled])[1]
        sure = np.ones(len(instances))
        return cls(shape, tuple(instances), sure if scores is None else np.array(scores), boxes)

    @classmethod
    def of_boxes(
        cls, shape: Shape, names: Sequence[str], boxes: np.ndarray, scores: Sequence[float]
    ) -> Self:
        filled = (
            rasterizing.from_corners(left, top, right, bottom, shape)
            for top, left, bottom, right in boxes.tolist()
        )
        instances = (
            Instance(name, area, shape, has_mask=False)
            for name, area in zip(names, filled, strict=True)
        )
        return cls(shape, tuple(instances), np.array(scores, float), boxes)

    @classmethod
    def of_regions(cls, shape: Shape, areas: Mapping[str, Runs]) -> Self:
        regions = [Instance(name, area, shape, is_region=True) for name, area in areas.items()]
        return cls.of_masks(shape, regions)

    @classmethod
    def of_answer(cls, answer: Mapping[str, np.ndarray], names: Sequence[str]) -> Self:
        """Takes the outputs of an exported model, and the name of each of its class ids."""
        height, width = answer["size"].tolist()
        shape = height, width
        if "label" in answer:
            probabilities = dict(zip(names, answer["probabilities"].tolist(), strict=True))
            return cls(shape, label=names[int(answer["label"])], probabilities=probabilities)
        if "class_map" in answer:
            areas = runs.by_value(*runs.from_values(answer["class_map"]))
            return cls.of_regions(shape, {names[id]: area for id, area in areas.items()})
        classes, scores = [names[id] for id in answer["classes"]], answer["scores"].tolist()
        if "instance_map" not in answer:
            boxes = answer["boxes"].astype(float) * np.tile(shape, 2)
            return cls.of_boxes(shape, classes, boxes, scores)
        areas = runs.by_value(*runs.from_values(answer["instance_map"]))
        objects = [Instance(classes[number - 1], area, shape) for number, area in areas.items()]
        return cls.of_masks(shape, objects, [scores[number - 1] for number in areas])

    def moved(self, geometry: Geometry) -> Self:
        """Scales and crops it as a build does the labels, and drops what is then left empty."""
        if geometry.is_identity:
            return self
        shape = geometry.content
        areas = runs.transform(
            [one.runs for one in self.instances], dataclasses.replace(geometry, size=shape)
        )
        kept = [place for place, area in enumerate(areas) if len(area)]
        corners = self.boxes[kept].reshape(-1, 2, 2) * geometry.scaled / geometry.original
        return dataclasses.replace(
            self,
            shape=shape,
            instances=tuple(self.instances[place].moved(areas[place], shape) for place in kept),
            scores=self.scores[kept],
            boxes=(corners - geometry.origin).clip(0, shape).reshape(-1, 4),
        )

    def subset(self, places: Sequence[int]) -> Self:
        """Returns it with only some of its instances, in the order given."""
        instances = tuple(self.instances[place] for place in places)
        rows = np.array(places, int)
        return dataclasses.replace(
            self, instances=instances, scores=self.scores[rows], boxes=self.boxes[rows]
        )

    def confident(self, least_score: float) -> Self:
        """Returns the instances that have this score, with the best last, to be painted on top."""
        ranking = np.argsort(self.scores, kind="stable")
        return self.subset(ranking[self.scores[ranking] >= least_score].tolist())
