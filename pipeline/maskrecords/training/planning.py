"""What a run will do, settled from the manifest and summary rows before TensorFlow loads."""

import dataclasses
import math
import os
from typing import Any

from maskrecords import storage
from maskrecords.errors import UsageError
from maskrecords.feeding.anchors import anchors_of
from maskrecords.feeding.options import Augment
from maskrecords.records.dataset import StoredDataset, open_dataset
from maskrecords.records.summaries import Summary
from maskrecords.samples import geometry
from maskrecords.samples.geometry import Shape, ShapeOptions
from maskrecords.serving import model_folder
from maskrecords.serving.description import Description, TaskName, read_description
from maskrecords.training.options import TrainOptions

TRAIN, EVAL = "train", "eval"

_DEFAULT_SIDE = 256
_MIN_EPOCHS = 3
_MIN_STEPS = 200
# By default a run has this many steps times the square root of the number of samples.
_EFFORT = {"segment": 28, "instances": 56, "detect": 84, "classify": 84}


@dataclasses.dataclass(frozen=True)
class TrainingPlan:
    """A run that the data can serve.

    Attributes:
        options: What was asked for.
        dataset: The version to train on.
        transform: The local folder of another tf.Transform output to feed and export.
        model_dir: Where the model goes.
        description: The model, with the data set's classes.
        augment: What was asked for, with a crop where the geometry leaves mixed shapes.
        samples: In an epoch; with tiles, one for each.
        epochs: As given, or the default.
        has_regions: Some instances are class-map regions.
    """

    options: TrainOptions
    dataset: StoredDataset
    transform: str | None
    model_dir: str
    description: Description
    augment: Augment
    samples: int
    epochs: int
    has_regions: bool

    @property
    def steps(self) -> int:
        return self.epochs * math.ceil(self.samples / self.options.batch_size)

    @property
    def frame(self) -> Shape:
        """The (height, width) of a training batch."""
        return self.augment.crop or self.description.size

    @property
    def checkpoints(self) -> str:
        return storage.locate(self.options.checkpoints or f"{self.model_dir}/checkpoints")

    @property
    def logs(self) -> str:
        return storage.locate(self.options.logs or f"{self.model_dir}/logs")


def plan_training(
    out: str | os.PathLike[str],
    model_dir: str | os.PathLike[str],
    *,
    version: int | None = None,
    transform: str | os.PathLike[str] | None = None,
    **keywords: Any,
) -> TrainingPlan:
    """Takes the arguments of `train`, and raises `UsageError` for a run that cannot succeed."""
    options, dataset = TrainOptions(**keywords), open_dataset(out, version)
    manifest, model_dir = dataset.manifest, storage.locate(model_dir)
    model_folder.check(model_dir)
    if options.warm_start:
        read_description(options.warm_start)
    if not (summaries := summaries_of(dataset, TRAIN)):
        found = {name: split.samples for name, split in manifest.splits.items()}
        raise UsageError(
            f"{dataset.root}: expected samples in a split named {TRAIN!r}, found the splits "
            f"{found}. Build again with --splits train=0.8,eval=0.2, or train=1."
        )
    _check_something_to_learn(dataset.root, options.task, summaries)
    check_masks(dataset.root, options.task, [*summaries, *summaries_of(dataset, EVAL)])

    steps = _geometry(dataset, options, summaries)
    description = Description(
        task=options.task,
        classes=tuple(manifest.label_names if options.task == "classify" else manifest.class_names),
        channels=manifest.channels,
        depth=manifest.depth,
        geometry=steps,
        dataset=dataset.root,
        dataset_version=manifest.version,
    )
    if options.task == "detect":
        anchors = anchors_of(dataset, 1, steps[-1]) * description.size
        description = description.model_copy(update={"anchors": (tuple(anchors[0].tolist()),)})
    augment = Augment.parse(options.augment)
    if steps[-1].resize == "short-side" and not augment.crop:
        augment = augment.model_copy(update={"crop": description.size})
    samples = sum(len(steps[-1].geometries(summary.shape)) for summary in summaries)
    return TrainingPlan(
        options=options,
        dataset=dataset,
        transform=os.fspath(transform) if transform else None,
        model_dir=model_dir,
        description=description,
        augment=augment,
        samples=samples,
        epochs=options.epochs or _default_epochs(options, samples),
        has_regions=any(summary.regions for summary in summaries),
    )


def summaries_of(dataset: StoredDataset, split: str) -> list[Summary]:
    """Returns none for a split that the data set lacks."""
    return dataset.summaries(split) if split in dataset.manifest.splits else []


def can_score(task: TaskName, summary: Summary) -> bool:
    """Whether a sample holds something that a task is meant to find."""
    if task == "classify":
        return summary.label is not None
    others = {*summary.crowds} if task == "segment" else {*summary.crowds, *summary.regions}
    return len(summary.classes) > len(others)


def check_masks(root: str, task: TaskName, summaries: list[Summary]) -> None:
    """Raises `UsageError` if a task needs masks and some instance has only a box."""
    lacking = [summary.key for summary in summaries if summary.box_only]
    if lacking and task in ("segment", "instances"):
        raise UsageError(
            f"{root}: expected masks for --task {task}, found instances with only a box in "
            f"{len(lacking):,} samples, such as {lacking[0]!r}. Use --task detect, or annotate "
            "their masks."
        )


def _check_something_to_learn(root: str, task: TaskName, summaries: list[Summary]) -> None:
    def serves(candidate: TaskName) -> bool:
        return any(can_score(candidate, summary) for summary in summaries)

    labels = {summary.label for summary in summaries} - {None}
    if task == "classify" and len(labels) == 1:
        raise UsageError(
            f"{root}: expected at least two labels in the train split for --task classify, found "
            f"only {labels.pop()!r}. Add images of another class, and build again."
        )
    if serves(task):
        return
    needs, fix = {
        "segment": ("masks", "build from a source with masks"),
        "classify": ("whole-image labels", "build from class folders or a table of labels"),
    }.get(task, ("single objects", "build from instance masks; class maps and crowds have none"))
    has_masks = not any(summary.box_only for summary in summaries)
    others: tuple[TaskName, ...] = ("segment" if has_masks else "detect", "classify")
    advice = "".join(f"use --task {other}, or " for other in others if serves(other)) + fix
    raise UsageError(
        f"{root}: expected {needs} in the train split for --task {task}, found none. "
        f"{advice[0].upper()}{advice[1:]}."
    )


def _geometry(
    dataset: StoredDataset, options: TrainOptions, summaries: list[Summary]
) -> tuple[ShapeOptions, ...]:
    """Returns the build's step, if it resized, and then the training's, if that is another."""
    built = ShapeOptions.taken_from(dataset.manifest.options)
    asked = ShapeOptions.taken_from(dict(options))
    if steps := tuple(step for step in dict.fromkeys([built, asked]) if step.size):
        return steps
    heights, widths = zip(*(summary.shape for summary in summaries), strict=True)
    bounds = max(heights), max(widths)
    if max(bounds) > _DEFAULT_SIDE:
        bounds = geometry.fit(bounds, (_DEFAULT_SIDE, _DEFAULT_SIDE)).scaled
    return (ShapeOptions(size=bounds),)


def _default_epochs(options: TrainOptions, samples: int) -> int:
    steps = max(_MIN_STEPS, _EFFORT[options.task] * math.sqrt(samples))
    return max(_MIN_EPOCHS, math.ceil(steps / math.ceil(samples / options.batch_size)))
