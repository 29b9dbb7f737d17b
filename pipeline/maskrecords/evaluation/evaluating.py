"""`evaluate`: scores an exported model on a data set, through the model's own preprocessing."""

import dataclasses
import os

from maskrecords.errors import UsageError
from maskrecords.planning.totals import add_up
from maskrecords.records.dataset import open_dataset
from maskrecords.serving.exported import ExportedModel
from maskrecords.serving.tasks import TASKS
from maskrecords.text import counted
from maskrecords.training.model_scoring import score_model
from maskrecords.training.planning import check_masks


@dataclasses.dataclass(frozen=True, kw_only=True)
class Evaluation:
    """A model's scores on one split. Each is from 0 to 1, and higher is better.

    Attributes:
        version: The version of the data set.
        samples: The number of labelled records in the split.
        main_metric: The name of the metric to judge by: iou, mask_ap, box_map or accuracy.
        per_class: The metrics of each class that has something to score, by class name.
    """

    task: str
    split: str
    version: int
    samples: int
    main_metric: str
    metrics: dict[str, float]
    per_class: dict[str, dict[str, float]]


def evaluate(
    model_dir: str | os.PathLike[str],
    out: str | os.PathLike[str],
    split: str = "eval",
    *,
    version: int | None = None,
) -> Evaluation:
    """Scores a model on a split of any data set, at the size of the stored images.

    Classes are matched by name, and one that the model does not know scores 0.

    Args:
        model_dir: A folder that `train` wrote.
        out: The data set's folder.
        split: A split's name, or "all".
        version: The current version unless an earlier one is named.

    Raises:
        UsageError: The split holds nothing that the model's task could be scored on.
        DataError: A file is damaged, or the images cannot be given the model's channels.
    """
    dataset = open_dataset(out, version)
    totals = add_up(dataset.index(split), labelled_only=True)
    model = ExportedModel(model_dir)
    task = model.description.task
    if not TASKS[task].is_labelled(totals):
        raise UsageError(
            f"{dataset.root}: expected labels for the task {task} in the split {split!r}, found "
            f"none in its {counted(len(dataset.index(split)), 'sample')}. Score another split "
            "or data set."
        )
    check_masks(dataset.root, task, totals)
    scores = score_model(model, dataset, split)
    return Evaluation(
        task=task,
        split=split,
        version=dataset.manifest.version,
        samples=totals.samples,
        main_metric=TASKS[task].main_metric,
        metrics=scores.overall,
        per_class=scores.per_class,
    )
