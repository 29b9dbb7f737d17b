"""The names of the metrics. `--help` reads them, so this loads nothing heavy."""

from typing import Literal

from maskrecords.serving.tasks import TaskName

Metric = Literal[
    "iou", "dice", "precision", "recall", "f1", "mean_iou", "mean_dice", "pixel_accuracy",
    "mask_ap", "mask_ap50", "mask_ap75", "box_map", "box_map50", "box_map75", "voc_map",
    "accuracy", "balanced_accuracy", "mean_f1",
]  # fmt: skip

_OF_OBJECTS: tuple[Metric, ...] = ("voc_map", "precision", "recall", "f1")

METRICS: dict[TaskName, tuple[Metric, ...]] = {
    "segment": ("iou", "dice", "precision", "recall", "mean_iou", "mean_dice", "pixel_accuracy"),
    "instances": ("mask_ap", "mask_ap50", "mask_ap75", *_OF_OBJECTS, "iou", "dice"),
    "detect": ("box_map", "box_map50", "box_map75", *_OF_OBJECTS),
    "classify": ("accuracy", "balanced_accuracy", "mean_f1"),
}
"""What each task is scored by. There is a `voc_map` only under VOC's rules."""


def of_one_class(metric: str) -> str:
    """Returns the figure of each class that an overall metric is made of."""
    if metric == "pixel_accuracy":
        return "recall"
    return metric.removeprefix("mean_").removeprefix("balanced_")
