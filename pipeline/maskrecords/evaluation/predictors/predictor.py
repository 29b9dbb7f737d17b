"""What every source of predictions offers, and what it is given."""

import abc
import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from maskrecords.errors import SampleError, UsageError
from maskrecords.evaluation.notes import Notes
from maskrecords.evaluation.options import EvaluateOptions
from maskrecords.planning.totals import Totals
from maskrecords.records.choosing.choice import Splits
from maskrecords.records.choosing.renaming import predicted_name
from maskrecords.records.dataset import StoredDataset
from maskrecords.samples.geometry import Geometry
from maskrecords.samples.sample import Sample
from maskrecords.scoring.prediction import Prediction
from maskrecords.serving.tasks import TASKS, TaskName

_MOST_ON_PADDING = 0.1


@dataclasses.dataclass(frozen=True)
class Scope:
    """The data that is to be scored.

    Attributes:
        stored: The data set without any choice of keys, classes or a fold.
        dataset: The same with those choices.
        totals: What the labelled records of `split` hold.
    """

    stored: StoredDataset
    dataset: StoredDataset
    split: Splits
    totals: Totals
    options: EvaluateOptions
    notes: Notes

    @property
    def has_background(self) -> bool:
        return self.dataset.manifest.statistics.class_frequencies[0] > 0

    def with_values(self, values: Any) -> "Scope":
        options = self.options.model_copy(update={"values": values})
        return self if values is None else dataclasses.replace(self, options=options)

    def task_for_masks(self) -> TaskName:
        """Returns the most that objects with masks can be scored on in this data."""
        if self.totals.box_only:
            return "detect"
        return "instances" if TASKS["instances"].is_labelled(self.totals) else "segment"

    def chosen_name(self, name: str, *, is_label: bool = False) -> str | None:
        """Returns what a predicted class is called under the choice, or None if it is dropped."""
        view, manifest = self.dataset.view, self.stored.manifest
        renames = view.labels if is_label else view.classes
        stored = manifest.label_names if is_label else manifest.class_names[1:]
        return name if renames is None else predicted_name(name, stored, renames)


class Predictor(abc.ABC):
    """Gives a prediction for each stored sample.

    Attributes:
        task: What its predictions are scored as.
        lacking: The keys of the records that it has no prediction for, and that are left out.
        silent: The keys of those that it says nothing of, and that count as showing nothing.
        has_numbers: Its classes were only numbers, which may have been given the wrong names.
    """

    task: TaskName
    lacking: frozenset[str] = frozenset()
    silent: frozenset[str] = frozenset()
    has_numbers = False

    def __init__(self, name: str, scope: Scope) -> None:
        self.name, self.scope = name, scope

    def _set_task(self, own: TaskName, default: TaskName | None = None) -> None:
        """Objects with masks can be scored by their boxes or their pixels too."""
        self.task = self.scope.options.task or default or own
        if self.task != own and (own != "instances" or self.task == "classify"):
            raise UsageError(
                f"{self.name}: expected predictions for --task {self.task}, found those of the "
                f"task {own}. Leave out --task."
            )

    def predict(self, sample: Sample) -> Prediction:
        """Returns a prediction for the image without its padding, in the chosen classes."""
        found, scope = self._predict(sample), self.scope
        if found.label is not None and scope.dataset.view.labels:
            chances = dict[str, float]()
            for name, chance in found.probabilities.items():
                name = scope.chosen_name(name, is_label=True) or name
                chances[name] = chances.get(name, 0) + chance
            label = scope.chosen_name(found.label, is_label=True) or found.label
            return dataclasses.replace(found, label=label, probabilities=chances)
        if scope.dataset.view.classes is None:
            return found
        names = [scope.chosen_name(one.label) for one in found.instances]
        kept = found.subset([place for place, name in enumerate(names) if name])
        pairs = zip(kept.instances, filter(None, names), strict=True)
        renamed = tuple(dataclasses.replace(one, label=name) for one, name in pairs)
        return dataclasses.replace(kept, instances=renamed)

    @abc.abstractmethod
    def _predict(self, sample: Sample) -> Prediction: ...

    def probabilities(self, sample: Sample) -> Mapping[str, np.ndarray] | None:
        """Returns an `[H, W]` map for the background and each of its classes, if it has them."""
        return None

    def learned(self) -> set[str] | None:
        """Returns the keys of the records in scope that it was trained on, if that is known."""
        return None

    def _as_stored(
        self, path: str, found: Prediction, sample: Sample, *, is_of_whole: bool
    ) -> Prediction:
        """Takes a prediction for a source image, or for the stored one, to the stored one.

        `is_of_whole` says that the sample is a tile, and the prediction is for its whole image.
        """
        geometry = sample.geometry
        is_own_tile = not is_of_whole and sample.key.endswith(geometry.tile_key(""))
        sizes = [] if is_own_tile else [geometry.original]
        if found.shape in sizes:
            return found.moved(geometry)
        sizes += [] if is_of_whole else [geometry.size, geometry.content]
        if found.shape not in sizes:
            raise SampleError(
                path,
                f"expected (height, width) {' or '.join(map(str, dict.fromkeys(sizes)))} for the "
                f"sample {sample.key!r}, found {found.shape}. Save the prediction at the image's "
                "own size, and upright if the image has an EXIF orientation.",
            )
        inside = found.moved(Geometry(found.shape, found.shape, (0, 0), geometry.content))
        kept, whole = (sum(one.area for one in each.instances) for each in (inside, found))
        if kept < (1 - _MOST_ON_PADDING) * whole:
            self.scope.notes.warn(
                f"{self.name} predicts things on the padding of the stored images, which is cut "
                "off. If its images were stretched to that size, save it at their original sizes."
            )
        return inside
