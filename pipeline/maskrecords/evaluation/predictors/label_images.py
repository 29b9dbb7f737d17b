"""Reads the label images and label volumes that other tools predicted."""

import collections
import statistics
from collections.abc import Collection

from maskrecords import console, storage
from maskrecords.decoding.array_options import ArrayOptions
from maskrecords.decoding.label_images import LabelImage, label_slices, read_label_images
from maskrecords.decoding.limits import Limits
from maskrecords.decoding.rasters import read_raster
from maskrecords.errors import DataError, SampleError, UsageError
from maskrecords.evaluation.predictors.numbering import Numbering, UnknownValuesError, name_values
from maskrecords.evaluation.predictors.predictor import Scope
from maskrecords.samples import runs
from maskrecords.samples.sample import Instance
from maskrecords.scoring.confusion import BACKGROUND
from maskrecords.scoring.prediction import Prediction
from maskrecords.serving.tasks import TASKS, TaskName
from maskrecords.sources.masks.mask_files import with_zeros

# An object fills much of its box. A level of a probability map is strewn over the image.
_LEAST_FILL = 0.4
# Fewer values may as well be a class and a mark for doubt.
_LEAST_OBJECTS = 3


class LabelImages:
    """Decides what the values of some files mean. That takes all of them, so each is read twice.

    Attributes:
        numbering: The class of each value, or None where each value is an object.
        volumes: The paths of the files that have a slice for each record.
    """

    def __init__(
        self, origin: str, paths: Collection[str], volumes: set[str], scope: Scope
    ) -> None:
        self._origin, self.volumes, self._scope = origin, volumes, scope
        self.task: TaskName = scope.options.task or "segment"
        if self.task == "classify":
            raise UsageError(
                f"{origin}: expected the JSON files of `predict` for --task classify, found label "
                "images. Leave out --task."
            )
        self.numbering = self._decide(paths) if self.task == "segment" else None
        if self.numbering is not None:
            return
        if len(scope.dataset.manifest.classes) != 1:
            raise UsageError(
                f"{origin}: expected a class for each object, found label images, whose values can "
                "only number them. Give a COCO results file, or make the data set's classes one "
                "with --keep or --map."
            )
        self.task = scope.options.task or "instances"
        scope.notes.add(
            f"{origin}: each value is taken as one object. Objects have no scores to be ranked by, "
            "so `f1` says more than AP."
        )

    def _decide(self, paths: Collection[str]) -> Numbering | None:
        scope, (found, kinds, fills) = self._scope, self._survey(paths)
        if len(kinds) > 1:
            raise DataError(
                f"{self._origin}: expected label images of one kind, found colours in "
                f"{kinds[True]} and values in {kinds[False]}. Choose one kind with --files."
            )
        try:
            return name_values(self._origin, found, scope, is_map=True, is_colour=True in kinds)
        except UnknownValuesError as error:
            has_objects = TASKS["instances"].is_labelled(scope.totals)
            if scope.options.task or len(scope.dataset.manifest.classes) != 1 or not has_objects:
                raise
            are_numbers = 0 in found and len(found) > _LEAST_OBJECTS and True not in kinds
            if are_numbers and statistics.median(fills) >= _LEAST_FILL:
                return None
            raise UsageError(
                f"{error}\n  --task instances: each value but 0 is one object\n"
                "If they are probabilities, cut them at a threshold first."
            ) from None

    def _survey(self, paths: Collection[str]) -> tuple[set[int], dict[bool, str], list[float]]:
        """Returns all values, a file with and without colours, and how objects fill their boxes."""
        found, kinds, fills = set[int](), dict[bool, str](), []
        with console.progress("Reading predictions", len(paths)) as advance:
            for path in paths:
                for mask in self._slices(path):
                    found.update(runs.by_value(*with_zeros(mask)))
                    if len(mask.runs):
                        kinds.setdefault(mask.is_colour, mask.path)
                        parts = runs.by_value(mask.runs, mask.values).values()
                        areas, boxes = runs.measure(list(parts))
                        fills.append(float((areas / (boxes[:, 2:] - boxes[:, :2]).prod(1)).mean()))
                advance(1)
        return found, kinds, fills

    def read(self, path: str) -> list[Prediction]:
        """Returns a prediction for each slice, and one for a flat image."""
        return [self._prediction(mask) for mask in self._slices(path)]

    def _prediction(self, mask: LabelImage) -> Prediction:
        if self.numbering is None:
            name = self._scope.dataset.manifest.class_names[1]
            areas = runs.by_value(mask.runs, mask.values).values()
            return Prediction.of_masks(mask.shape, [Instance(name, a, mask.shape) for a in areas])
        parts = collections.defaultdict(list)
        for value, area in runs.by_value(*with_zeros(mask)).items():
            parts[self.numbering[value]].append(area)
        parts.pop(BACKGROUND, None)
        return Prediction.of_regions(mask.shape, {n: runs.union(each) for n, each in parts.items()})

    def _slices(self, path: str) -> list[LabelImage]:
        data = storage.read_bytes(path)
        if path in self.volumes:
            axes = ArrayOptions(slice_axis=self._scope.stored.manifest.options.get("slice_axis"))
            masks = list(label_slices(path, read_raster(path, data, Limits(), axes, is_mask=True)))
        else:
            masks = list(read_label_images([(path, data)], Limits()))
        if masks[0].is_lossy:
            raise SampleError(
                path,
                "expected a label image with exact values, found a lossy file such as a JPEG. Save "
                "the predictions as PNG.",
            )
        return masks
