"""`train`: trains a network on a data set, exports it and scores it."""

import dataclasses
import functools
import logging
import os
import time
from typing import Any

import keras

from maskrecords import console
from maskrecords.building.selecting.unsplit_masks import find_unsplit
from maskrecords.errors import UsageError
from maskrecords.ops.graph import TransformGraph
from maskrecords.records.choosing.choice import Classes, Keys, Splits
from maskrecords.scoring.confusion import Scores
from maskrecords.serving import saving
from maskrecords.serving.choices import TrainedChoice
from maskrecords.serving.description import Description
from maskrecords.serving.exported import ExportedModel
from maskrecords.serving.tasks import TASKS
from maskrecords.text import counted
from maskrecords.training import assembly, devices, loop, planning
from maskrecords.training.checkpoints import CheckpointFile
from maskrecords.training.choices import EVAL, TRAIN
from maskrecords.training.learner import Learner
from maskrecords.training.model_scoring import score_model
from maskrecords.training.options import USUAL_LOSS
from maskrecords.training.planning import TrainingPlan
from maskrecords.training.tasks.functions import FUNCTIONS
from maskrecords.training.warm_start import warm_start

_LOG = logging.getLogger(__name__)

_CHOICE_NAMES = {
    "classes": "chosen classes",
    "labels": "chosen labels",
    "keys_sha256": "the checksum of keys and weights",
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainResult:
    """The outcome of a training run.

    Attributes:
        main_metric: The name of the task's first metric, which each class has too.
        metrics: The exported model's scores on the eval split; empty if that has no labels.
        per_class: The metrics of each class, by class name.
        version: The version of the data set that was trained on.
        epochs: The number of whole passes over the data.
        steps: The number of batches trained on, including those before a resume.
        loss: The mean training loss of the last steps.
        seconds: How long this call took.
        judged_by: The name of the metric that suits the data set, if the model was scored.
    """

    task: str
    main_metric: str
    metrics: dict[str, float]
    per_class: dict[str, dict[str, float]]
    version: int
    epochs: int
    steps: int
    loss: float
    seconds: float
    judged_by: str | None = None


def train(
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
    **options: Any,
) -> TrainResult:
    """Trains on the train split, exports the last step's model, and scores it on the eval split.

    Args:
        out: The data set's folder.
        model_dir: The folder that becomes a SavedModel.
        split: The split to train on, or several.
        keys: Train only on these records or samples. If any is in the eval split, only those are
            scored, and otherwise all of that split is.
        classes: The names of the classes to keep, or a dict that gives each a new name.
        fold: Hold out this fold as the eval split, and train on the other folds.
        sampling: How often each sample is drawn: "balanced" by class, or a weight for each key.
        known_classes: In a merged data set, do not take the background of a sample as free of the
            classes that its part never labelled.
        version: The current version unless an earlier one is named.
        transform: The folder of another tf.Transform output, to train with and to export.
        **options: The other options of `maskrecords train`, as keywords.

    Raises:
        UsageError: The options do not suit each other or the data set.
        MaskRecordsError: A file is damaged, or the run failed.
    """
    options |= {"split": split, "keys": keys, "classes": classes, "fold": fold}
    options |= {"sampling": sampling, "known_classes": known_classes}
    plan = planning.plan_training(out, model_dir, version=version, transform=transform, **options)
    return run(plan)


def run(plan: TrainingPlan) -> TrainResult:
    found = devices.find_devices(plan.options)
    devices.announce(plan.options, found)
    with devices.placed(plan.options):
        return _run(plan, found)


def _run(plan: TrainingPlan, device_names: list[str]) -> TrainResult:
    start, options, task = time.monotonic(), plan.options, FUNCTIONS[plan.options.task]
    graph = TransformGraph(plan.transform or plan.dataset.transform_folder())
    model = assembly.describe(plan, graph)
    checkpoint = CheckpointFile(plan.checkpoints, _settings(plan, model))
    is_resumed = options.resume and checkpoint.can_resume()
    _announce(plan)
    done = loop.steps_done(checkpoint) if is_resumed else 0
    batches = assembly.make_batches(plan, model, TRAIN, skip=done)
    held_out = assembly.make_batches(plan, model, EVAL) if plan.held_out else None

    keras.utils.set_random_seed(options.seed)
    channels = batches.element_spec["image"].shape[-1]
    make_network = functools.partial(assembly.make_network, plan, model)
    learner = Learner(
        functools.partial(make_network, plan.frame, channels),
        assembly.make_loss(options),
        options,
        plan.steps,
        device_names,
    )
    # The exported network is a copy that takes uncropped inputs, in float32 and on any device.
    served = make_network(model.size, channels, "float32")
    if [w.shape for w in served.weights] != [w.shape for w in learner.network.weights]:
        raise UsageError(
            f"--model: expected the same weights for crops of {plan.frame} and inputs of "
            f"{model.size}, found other shapes. Pool before dense layers, or leave out the crop."
        )
    if options.warm_start and not is_resumed:
        warm_start(learner.network, model, options.warm_start)

    with loop.tensorboard(plan.logs) as record:
        steps, loss = loop.fit(plan, learner, batches, held_out, checkpoint, record)
        served.set_weights(learner.network.get_weights())
        with console.progress("Exporting"):
            saving.export(served, graph, model, task.answer, plan.model_dir, plan.data.key_file())
        scores, judged_by = Scores({}, {}), None
        if plan.held_out:
            scorer = score_model(ExportedModel(plan.model_dir), plan.held_out, EVAL)
            scores, judged_by = scorer.scores(), scorer.judged_by()
            record(steps, {f"eval/{name}": value for name, value in scores.overall.items()})
    return TrainResult(
        task=model.task,
        main_metric=TASKS[model.task].main_metric,
        metrics=scores.overall,
        per_class=scores.per_class,
        version=model.dataset_version,
        epochs=steps // plan.steps_per_epoch,
        steps=steps,
        loss=loss,
        seconds=time.monotonic() - start,
        judged_by=judged_by,
    )


def _announce(plan: TrainingPlan) -> None:
    height, width = plan.frame
    whole, rest = divmod(plan.steps, plan.steps_per_epoch)
    epochs = f"{plan.steps / plan.steps_per_epoch:,.2f} epochs" if rest else counted(whole, "epoch")
    _LOG.info(
        f"Training the task {plan.options.task} on {counted(plan.samples, 'sample')} of "
        f"{height}x{width}: {epochs}, {counted(plan.steps, 'step')}."
    )
    if plan.backbone:
        _LOG.info(
            f"The encoder is the {plan.backbone.architecture} of {plan.backbone.origin}, with "
            f"--normalize {plan.description.normalize}."
        )
    if TASKS[plan.options.task].unit == "object":
        for note in find_unsplit(plan.dataset.manifest.notes):
            _LOG.warning(note)
    for warning in plan.warnings:
        _LOG.warning(warning)


def _settings(plan: TrainingPlan, model: Description) -> dict[str, Any]:
    """Returns what a resumed run must keep. The length and the learning rate may change."""
    options = plan.options.model_dump(
        mode="json",
        include={"task", "batch_size", "augment", "seed", "width", "model", "precision"},
        fallback=lambda value: getattr(value, "__qualname__", type(value).__name__),
    )
    # A default is stored as None, which is also what an older checkpoint has for the setting.
    given = model.model_dump(mode="json", include={"normalize", "choice"}, exclude_defaults=True)
    choice = given.get("choice", {})
    return {
        **options,
        **model.model_dump(mode="json", include={"geometry", "classes"}),
        "backbone": plan.options.backbone,
        "loss": None if plan.options.loss == USUAL_LOSS else plan.options.loss,
        "normalize": given.get("normalize"),
        **{_CHOICE_NAMES.get(name, name): choice.get(name) for name in TrainedChoice.model_fields},
        "version": model.dataset_version,
        "data set": plan.dataset.manifest.analysis,
    }
