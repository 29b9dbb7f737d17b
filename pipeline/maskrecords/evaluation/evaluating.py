"""`evaluate`: scores an exported model on a data set, through the model's own preprocessing."""

import dataclasses
import logging
import os

from maskrecords import storage
from maskrecords.errors import UsageError
from maskrecords.evaluation.recalling import AS_TRAINED, Remembered, open_for_model
from maskrecords.options import as_names
from maskrecords.planning.totals import add_up
from maskrecords.records.choosing.choice import ALL, Classes, Keys, Splits
from maskrecords.records.choosing.unknown_classes import describe_unknown_classes
from maskrecords.records.dataset import open_dataset
from maskrecords.serving.description import read_description
from maskrecords.serving.exported import ExportedModel
from maskrecords.serving.tasks import TASKS
from maskrecords.text import counted
from maskrecords.training.model_scoring import score_model
from maskrecords.training.planning import check_masks

_LOG = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Evaluation:
    """A model's scores on some samples. Each is from 0 to 1, and higher is better.

    Attributes:
        split: The split's name, or several with commas between them.
        version: The version of the data set.
        samples: The number of labelled records that were scored.
        main_metric: The name of the metric to judge by: iou, mask_ap, box_map or accuracy.
        per_class: The metrics of each class that has something to score, by class name.
        fold: The fold that was read as the split `eval`, if any.
    """

    task: str
    split: str
    version: int
    samples: int
    main_metric: str
    metrics: dict[str, float]
    per_class: dict[str, dict[str, float]]
    fold: int | None = None


def evaluate(
    model_dir: str | os.PathLike[str],
    out: str | os.PathLike[str],
    split: Splits = "eval",
    *,
    version: int | None = None,
    keys: Keys | Remembered = AS_TRAINED,
    classes: Classes | Remembered = AS_TRAINED,
    fold: int | Remembered | None = AS_TRAINED,
    known_classes: bool | Remembered = AS_TRAINED,
) -> Evaluation:
    """Scores a model on a split of any data set, at the size of the stored images.

    Classes are matched by name, and one that the model does not know scores 0. A choice that is
    not given is the one that the model was trained with, and None reads the data as it is stored.

    Args:
        model_dir: A folder that `train` wrote.
        out: The data set's folder.
        split: A split's name, several, or "all".
        version: The current version unless an earlier one is named.
        keys: Score only these records or samples. The model's own keys apply to the data set that
            it was trained on, if any of them is in the split.
        classes: The names of the classes to keep, or a dict that gives each a new name.
        fold: Read this fold as the split `eval`. The model's own applies to its own data set.
        known_classes: Count it as no error to predict a class that the data set, or a sample's
            part of it, does not label.

    Raises:
        UsageError: The split holds nothing that the model's task could be scored on.
        DataError: A file is damaged, or the images cannot be given the model's channels.
    """
    stored, folder = open_dataset(out, version), storage.locate(model_dir)
    description = read_description(folder)
    dataset = open_for_model(folder, description, stored, split, keys, classes, fold)
    index, task = dataset.index(split), description.task
    totals, name = add_up(index, labelled_only=True), ALL if split is None else _joined(split)
    if not TASKS[task].is_labelled(totals):
        others = "keys or classes" if dataset.view.choice != stored.view.choice else "data"
        raise UsageError(
            f"{dataset.root}: expected labels for the task {task} in the split {name!r}, found "
            f"none in its {counted(len(index), 'sample')}. Score another split, or other {others}."
        )
    check_masks(dataset.root, task, totals)
    if isinstance(known_classes, Remembered):
        known_classes = description.choice.known_classes
        unknown = describe_unknown_classes(dataset.manifest, index)
        if unknown and not known_classes and TASKS[task].unit != "image":
            _LOG.warning(
                f"In {dataset.root}, {unknown}. Predicting such a class there counts as an error, "
                "unless you give known_classes=True."
            )
    scores = score_model(ExportedModel(folder), dataset, split, known_classes=known_classes)
    return Evaluation(
        task=task,
        split=name,
        version=dataset.manifest.version,
        samples=totals.samples,
        main_metric=TASKS[task].main_metric,
        metrics=scores.overall,
        per_class=scores.per_class,
        fold=dataset.view.choice.fold,
    )


def _joined(split: Splits) -> str:
    return ",".join(as_names(split))
