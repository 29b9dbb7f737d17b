"""Scores an exported model on a data set, through the model's own preprocessing."""

import dataclasses
import os
from collections.abc import Callable, Iterator

from maskrecords import console
from maskrecords.decoding.pictures import Picture
from maskrecords.errors import UsageError
from maskrecords.records.dataset import StoredDataset, open_dataset
from maskrecords.samples.sample import Sample
from maskrecords.serving.exported import ExportedModel
from maskrecords.training import planning
from maskrecords.training.tasks.graphs import TASKS
from maskrecords.training.tasks.scoring import Answer


@dataclasses.dataclass(frozen=True, kw_only=True)
class Evaluation:
    """A model's scores on one split. Each is from 0 to 1, and higher is better.

    Attributes:
        task: The model's task.
        split: The split that was scored.
        version: The data set's version.
        samples: How many records.
        main_metric: The name of the metric to judge by: iou, mask_ap, box_map or accuracy.
        metrics: By name.
        per_class: The metrics of each class that has something to score, by its name.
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
    summaries = dataset.summaries(split)
    model = ExportedModel(model_dir)
    name, manifest = model.description.task, dataset.manifest
    if not any(planning.can_score(name, summary) for summary in summaries):
        raise UsageError(
            f"{dataset.root}: expected labels for the task {name} in the split {split!r}, found "
            f"none in its {len(summaries):,} samples. Score another split or data set."
        )
    planning.check_masks(dataset.root, name, summaries)
    known = model.description.classes
    stored = manifest.label_names if name == "classify" else manifest.class_names
    names = [*known, *(each for each in stored if each not in known)]
    with console.progress("Scoring", len(summaries)) as advance:
        scores = TASKS[name].score(_answered(model, dataset, split, advance), names)
    return Evaluation(
        task=name,
        split=split,
        version=manifest.version,
        samples=len(summaries),
        main_metric=TASKS[name].main_metric,
        metrics=scores.overall,
        per_class=scores.per_class,
    )


def _answered(
    model: ExportedModel, dataset: StoredDataset, split: str, advance: Callable[[int], None]
) -> Iterator[tuple[Sample, Answer]]:
    kind = dataset.manifest.pixels.kind
    for sample in map(dataset.sample, dataset.rows(split)):
        height, width = sample.geometry.content
        content = sample.image[:height, :width]
        answer = model.answer(f"{dataset.root}: {sample.key}", Picture(content, kind, "", 1, None))
        yield dataclasses.replace(sample, image=content), answer
        advance(1)
