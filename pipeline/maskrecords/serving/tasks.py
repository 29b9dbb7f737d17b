"""The facts about each task. Planning and `--help` read them, so this loads no TensorFlow."""

import dataclasses
from typing import Literal

from maskrecords.planning.totals import Totals
from maskrecords.records.manifest import Manifest

TaskName = Literal["segment", "instances", "detect", "classify"]


@dataclasses.dataclass(frozen=True)
class Task:
    """One kind of model. Its network and loss are in `training.tasks`, its metrics in `scoring`.

    Attributes:
        unit: What the model gives a class to.
        targets: What training asks `input_fn` for. A task that asks for "grid" gets anchors.
        headline: The metrics that `train` prints. Each class has the first one too.
        step_factor: The default number of steps is this times the square root of the samples.
        mask_output: The output that `predict` writes as a PNG. A task that has one needs masks.
        region_targets: Further targets that the loss needs if the data has class-map regions.
    """

    unit: Literal["pixel", "object", "image"]
    targets: tuple[str, ...]
    headline: tuple[str, ...]
    step_factor: int
    mask_output: str | None = None
    region_targets: tuple[str, ...] = ()

    @property
    def main_metric(self) -> str:
        return self.headline[0]

    def class_names(self, manifest: Manifest) -> list[str]:
        return manifest.label_names if self.unit == "image" else manifest.class_names

    def names_in(self, totals: Totals) -> set[str]:
        """Returns those of its class names that some samples have."""
        return set(filter(None, totals.labels if self.unit == "image" else totals.classes))

    def is_labelled(self, totals: Totals) -> bool:
        """Returns whether some samples hold something that this task is meant to find."""
        if self.unit == "image":
            return bool(totals.labels - {None})
        if self.unit == "object":
            return max(totals.objects, default=0) > 0
        return totals.has_non_crowds


TASKS: dict[TaskName, Task] = {
    "segment": Task(
        "pixel",
        ("semantic", "weights"),
        ("iou", "mean_iou"),
        step_factor=28,
        mask_output="class_map",
    ),
    "instances": Task(
        "object",
        ("semantic", "instance_map", "boundary", "weights"),
        ("mask_ap", "mask_ap50"),
        step_factor=56,
        mask_output="instance_map",
        region_targets=("boxes",),
    ),
    "detect": Task("object", ("grid", "weights"), ("box_map", "box_map50"), step_factor=84),
    "classify": Task("image", ("label",), ("accuracy", "balanced_accuracy"), step_factor=84),
}
