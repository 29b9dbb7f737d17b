"""Plans a training run from the manifest and the index, before TensorFlow loads."""

import dataclasses
import math
import os
from collections.abc import Iterator
from typing import Any

from maskrecords import storage
from maskrecords.decoding.array_options import ArrayOptions
from maskrecords.errors import UsageError
from maskrecords.options import as_names
from maskrecords.planning.anchors import anchors_in
from maskrecords.planning.augment import Augment
from maskrecords.planning.totals import Totals, add_up
from maskrecords.records.choosing.choice import Choice, Classes, Keys, Splits, find_split
from maskrecords.records.choosing.unknown_classes import describe_unknown_classes
from maskrecords.records.dataset import StoredDataset, open_dataset
from maskrecords.records.split_advice import how_to_get_train_and_eval
from maskrecords.samples import geometry
from maskrecords.samples.geometry import Shape, ShapeOptions
from maskrecords.samples.normalization import Normalization
from maskrecords.serving import model_folder
from maskrecords.serving.description import Description, read_description
from maskrecords.serving.tasks import TASKS, TaskName
from maskrecords.text import counted, listed
from maskrecords.training.backbones.files import Backbone, find_backbone
from maskrecords.training.choices import EVAL, TRAIN, ChosenData
from maskrecords.training.options import TrainOptions

_AS_FLOATS = "mean=0,deviation=1"
_DEFAULT_SIDE = 256
_MIN_EPOCHS = 3
_MIN_STEPS = 200
# For each unit that a task gives classes to: what the data must hold, and how to get it.
_NEEDS = {
    "pixel": ("masks", "build from a source with masks"),
    "object": ("single objects", "build from instance masks, or class maps with --split-objects"),
    "image": ("whole-image labels", "build from class folders or a table of labels"),
}


@dataclasses.dataclass(frozen=True)
class TrainingPlan:
    """A training run that has been checked against its data set.

    Attributes:
        transform: The local folder of another tf.Transform output to train with and to export.
        backbone: The pretrained encoder, if one was asked for.
        augment: The augmentation asked for, plus a crop if the resized images differ in shape.
        samples: The number of samples in an epoch. Each tile counts as one.
        steps: The number of batches in the whole run, which may end within an epoch.
        has_regions: Whether some instances in the train split are class-map regions.
        held_out: The data set whose eval split scores the model, if that has labels for the task.
        warnings: What the user should know before the run.
    """

    options: TrainOptions
    data: ChosenData
    transform: str | None
    model_dir: str
    description: Description
    backbone: Backbone | None
    augment: Augment
    samples: int
    steps: int
    has_regions: bool
    held_out: StoredDataset | None
    warnings: tuple[str, ...]

    @property
    def dataset(self) -> StoredDataset:
        return self.data.dataset

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(self.samples / self.options.batch_size)

    @property
    def epochs(self) -> int:
        return self.epoch_of(self.steps)

    def epoch_of(self, step: int) -> int:
        """Both are counted from 1."""
        return math.ceil(step / self.steps_per_epoch)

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
    split: Splits = TRAIN,
    keys: Keys = None,
    classes: Classes = None,
    fold: int | None = None,
    sampling: Any = None,
    known_classes: bool = False,
    version: int | None = None,
    transform: str | os.PathLike[str] | None = None,
    **keywords: Any,
) -> TrainingPlan:
    """Takes the arguments of `train`, and raises `UsageError` for a run that cannot succeed."""
    options = TrainOptions(**keywords)
    dataset = open_dataset(out, version, keys=keys, classes=classes, fold=fold)
    task, manifest, model_dir = TASKS[options.task], dataset.manifest, storage.locate(model_dir)
    model_folder.check(model_dir)
    earlier = read_description(options.warm_start) if options.warm_start else None
    data = ChosenData.of(dataset, split, sampling)
    totals = _learnable(dataset, data.splits) if data.splits else Totals()
    _check_samples(data, totals)
    _check_something_to_learn(data, options.task, totals)
    held_out = data.held_out()
    eval_totals = _learnable(held_out, EVAL) if held_out else Totals()
    check_masks(dataset.root, options.task, totals, eval_totals)
    held_out = held_out if task.is_labelled(eval_totals) else None

    backbone = find_backbone(options.backbone) if options.backbone else None
    if earlier:
        _check_same_encoder(earlier, backbone)
    usual = backbone and backbone.normalization(manifest.channels, manifest.dtype)
    normalize = options.normalize or usual or "standard"
    Normalization.parse(normalize).for_images(manifest.channels, manifest.dtype)
    steps = _geometry(dataset, options, totals)
    chosen = manifest.decided.get("channel_files")
    channel_files = as_names(chosen) if chosen else ()
    description = Description(
        task=options.task,
        classes=tuple(task.class_names(manifest)),
        learned_classes=tuple(sorted(task.names_in(totals))),
        channels=manifest.channels,
        depth=manifest.depth,
        dtype=manifest.dtype,
        no_data=manifest.no_data,
        normalize=_AS_FLOATS if normalize == "none" else normalize,
        backbone=options.backbone,
        architecture=backbone.architecture if backbone else None,
        arrays=ArrayOptions(**{n: manifest.options.get(n) for n in ArrayOptions.model_fields}),
        joins_channels=manifest.layout == "nnunet" or len(channel_files) > 1,
        channel_files=channel_files,
        is_built_to_size=bool(manifest.options.get("size")),
        geometry=steps,
        dataset=dataset.root,
        dataset_version=manifest.version,
        dataset_analysis=manifest.analysis,
        dataset_folds=manifest.folds,
        choice=data.remembered(known_classes=bool(known_classes) and task.unit != "image"),
    )
    if "grid" in task.targets:
        anchors = anchors_in(dataset, data.splits, 1, steps[-1]) * description.size
        description = description.model_copy(update={"anchors": (tuple(anchors[0].tolist()),)})
    augment = Augment.parse(options.augment)
    if steps[-1].resize == "short-side" and not augment.crop:
        augment = augment.model_copy(update={"crop": description.size})
    samples = sum(
        count * len(steps[-1].geometries(shape)) for shape, count in totals.shapes.items()
    )
    return TrainingPlan(
        options=options,
        data=data,
        transform=os.fspath(transform) if transform else None,
        model_dir=model_dir,
        description=description,
        backbone=backbone,
        augment=augment,
        samples=samples,
        steps=_steps(options, samples),
        has_regions=totals.has_regions,
        held_out=held_out,
        warnings=tuple(_warnings(data, description, is_scored=held_out is not None)),
    )


def _learnable(dataset: StoredDataset, split: Splits) -> Totals:
    """A split with no labelled sample is counted whole, so that the message says what it lacks."""
    labelled = add_up(dataset.index(split), labelled_only=True)
    return labelled if labelled.samples else add_up(dataset.index(split))


def _check_samples(data: ChosenData, totals: Totals) -> None:
    if totals.samples:
        return
    dataset, names = data.dataset, " or ".join(map(repr, data.splits or [TRAIN]))
    found = {name: split.samples for name, split in dataset.manifest.splits.items()}
    is_chosen = dataset.view.choice != Choice()
    advice = "Choose other samples." if is_chosen else how_to_get_train_and_eval(dataset)
    raise UsageError(
        f"{dataset.root}: expected samples in a split named {names}, found the splits {found}. "
        f"{advice} To train on another split, name it with --split."
    )


def _check_same_encoder(earlier: Description, backbone: Backbone | None) -> None:
    """Weights are copied by position, so those of another encoder would fit only by accident."""
    architecture = backbone.architecture if backbone else None
    if earlier.architecture != architecture:
        fix = f"Give --backbone {earlier.backbone}" if earlier.backbone else "Leave out --backbone"
        raise UsageError(
            f"--warm-start: expected a model with {architecture or 'no backbone'}, as in this run, "
            f"found one with {earlier.architecture or 'no backbone'}. {fix}."
        )


def _warnings(data: ChosenData, model: Description, *, is_scored: bool) -> Iterator[str]:
    root, manifest = data.dataset.root, data.dataset.manifest
    is_chosen = data.dataset.view.choice != Choice()
    if data.trains_on_eval:
        yield "The eval split is trained on, so the model will not be scored."
    elif not is_scored and is_chosen and find_split(EVAL, manifest.splits):
        yield (
            f"What is chosen of {root} has no labels for this task in the eval split, so the model "
            "will not be scored; no other split is used in its place."
        )
    elif not is_scored:
        yield (
            f"{root} has no labelled eval split, so the model will not be scored; no other split "
            f"is used in its place. {how_to_get_train_and_eval(data.dataset)}"
        )
    if model.choice.known_classes or TASKS[model.task].unit == "image":
        return
    if unknown := describe_unknown_classes(manifest, data.dataset.index(data.splits)):
        yield (
            f"In {root}, {unknown}. Any such object in its images will be learned as background. "
            "Give --known-classes to leave those classes out of the loss there."
        )


def check_masks(root: str, task: TaskName, *splits: Totals) -> None:
    """Raises `UsageError` if a task needs masks and some instance has only a box."""
    lacking = [totals for totals in splits if totals.box_only]
    if lacking and TASKS[task].mask_output:
        count = sum(totals.box_only for totals in lacking)
        raise UsageError(
            f"{root}: expected masks for --task {task}, found instances with only a box in "
            f"{counted(count, 'sample')}, such as {lacking[0].first_box_only!r}. Use --task "
            "detect, or annotate their masks."
        )


def _check_something_to_learn(data: ChosenData, task: TaskName, totals: Totals) -> None:
    root, view, labels = data.dataset.root, data.dataset.view, totals.labels - {None}
    where, is_chosen = f"the {' and '.join(data.splits)} split", view.choice != Choice()
    if TASKS[task].unit == "image" and len(labels) == 1:
        fix = "Choose more" if is_chosen else "Add images of another class, and build again"
        raise UsageError(
            f"{root}: expected at least two labels in {where} for --task {task}, found only "
            f"{labels.pop()!r}. {fix}."
        )
    if TASKS[task].unit == "image" and labels and view.classes and not view.labels:
        raise UsageError(
            f"{root}: expected a choice of whole-image labels for --task {task}, found only object "
            f"classes. Name some of {listed(map(repr, data.dataset.manifest.label_names), 20)}."
        )
    if TASKS[task].is_labelled(totals):
        return
    others = " or ".join(
        f"--task {name}"
        for name, other in TASKS.items()
        if other.is_labelled(totals) and not (totals.box_only and other.mask_output)
    )
    needs, fix = _NEEDS[TASKS[task].unit]
    if is_chosen:
        fix = f"choose other samples or classes, or {fix}"
    advice = f"Use {others}, or {fix}" if others else fix.capitalize()
    raise UsageError(
        f"{root}: expected {needs} in {where} for --task {task}, found none. {advice}."
    )


def _geometry(
    dataset: StoredDataset, options: TrainOptions, totals: Totals
) -> tuple[ShapeOptions, ...]:
    """Returns the resizing steps: the build's, if any, then the training's, if it differs."""
    built = ShapeOptions.taken_from(dataset.manifest.options)
    asked = ShapeOptions.taken_from(dict(options))
    if steps := tuple(step for step in dict.fromkeys([built, asked]) if step.size):
        return steps
    heights, widths = zip(*totals.shapes, strict=True)
    bounds = max(heights), max(widths)
    if max(bounds) > _DEFAULT_SIDE:
        bounds = geometry.fit(bounds, (_DEFAULT_SIDE, _DEFAULT_SIDE)).scaled
    return (ShapeOptions(size=bounds),)


def _steps(options: TrainOptions, samples: int) -> int:
    per_epoch = math.ceil(samples / options.batch_size)
    wanted = max(_MIN_STEPS, TASKS[options.task].step_factor * math.sqrt(samples))
    epochs = options.epochs or max(_MIN_EPOCHS, math.ceil(wanted / per_epoch))
    return options.steps or epochs * per_epoch
