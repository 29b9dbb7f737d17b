"""`train`: from a data set to an exported model and its scores."""

import dataclasses
import functools
import logging
import os
import time
from typing import Any

import keras

from maskrecords import console
from maskrecords.errors import UsageError
from maskrecords.ops.graph import TransformGraph
from maskrecords.serving import saving
from maskrecords.serving.description import Description
from maskrecords.training import assembly, loop, planning
from maskrecords.training.checkpoints import CheckpointFile
from maskrecords.training.evaluating import evaluate
from maskrecords.training.learner import Learner
from maskrecords.training.planning import EVAL, TRAIN, TrainingPlan
from maskrecords.training.tasks.graphs import TASKS

_LOG = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainResult:
    """The outcome of a run.

    Attributes:
        task: The model's task.
        main_metric: The name of the metric to judge by.
        metrics: The exported model's, on the eval split; empty where that has no labels.
        per_class: The metrics of each class, by its name.
        version: The version of the data set that was trained on.
        epochs: Passes over the train split.
        steps: Batches, including those before a resume.
        loss: The mean training loss of the last steps.
        seconds: How long this call took.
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


def train(
    out: str | os.PathLike[str],
    model_dir: str | os.PathLike[str],
    *,
    version: int | None = None,
    transform: str | os.PathLike[str] | None = None,
    **options: Any,
) -> TrainResult:
    """Trains on the train split, exports the last step's model, and scores it on the eval split.

    Args:
        out: The data set's folder.
        model_dir: The folder that becomes a SavedModel.
        version: The current version unless an earlier one is named.
        transform: The folder of another tf.Transform output, to feed with and to export.
        **options: The options of `maskrecords train`, as keywords.

    Raises:
        UsageError: The options do not suit each other or the data set.
        MaskRecordsError: A file is damaged, or the run failed.
    """
    plan = planning.plan_training(out, model_dir, version=version, transform=transform, **options)
    return run(plan)


def run(plan: TrainingPlan) -> TrainResult:
    start, options, task = time.monotonic(), plan.options, TASKS[plan.options.task]
    graph = TransformGraph(plan.transform or plan.dataset.transform_folder())
    model = assembly.describe(plan, graph)
    checkpoint = CheckpointFile(plan.checkpoints, _settings(plan, model))
    is_resumed = options.resume and checkpoint.can_resume()
    has_eval = _announce(plan)
    batches = assembly.make_batches(plan, model, TRAIN)
    held_out = assembly.make_batches(plan, model, EVAL) if has_eval else None

    keras.utils.set_random_seed(options.seed)
    channels = batches.element_spec["image"].shape[-1]
    make_network = functools.partial(assembly.make_network, options, model)
    learner = Learner(
        functools.partial(make_network, plan.frame, channels), task.loss, options, plan.steps
    )
    # The one that is served takes whole views, in float32 and on any device.
    served = make_network(model.size, channels, "float32")
    if [w.shape for w in served.weights] != [w.shape for w in learner.network.weights]:
        raise UsageError(
            f"--model: expected the same weights for crops of {plan.frame} and inputs of "
            f"{model.size}, found other shapes. Pool before dense layers, or leave out the crop."
        )
    if options.warm_start and not is_resumed:
        assembly.warm_start(learner.network, options.warm_start)

    with loop.tensorboard(plan.logs) as record:
        steps, loss = loop.fit(plan, learner, batches, held_out, checkpoint, record)
        served.set_weights(learner.network.get_weights())
        with console.progress("Exporting"):
            saving.export(served, graph, model, task.answer, plan.model_dir)
        metrics, per_class = {}, {}
        if has_eval:
            scores = evaluate(plan.model_dir, plan.dataset.root, version=model.dataset_version)
            metrics, per_class = scores.metrics, scores.per_class
            record(steps, {f"eval/{name}": value for name, value in metrics.items()})
    return TrainResult(
        task=model.task,
        main_metric=task.main_metric,
        metrics=metrics,
        per_class=per_class,
        version=model.dataset_version,
        epochs=plan.epochs * steps // plan.steps,
        steps=steps,
        loss=loss,
        seconds=time.monotonic() - start,
    )


def _announce(plan: TrainingPlan) -> bool:
    """Says what the run will do, and returns whether the model can be scored."""
    task, (height, width) = plan.options.task, plan.frame
    _LOG.info(
        f"Training to {task} on {plan.samples:,} samples of {height}x{width}: "
        f"{plan.epochs:,} epochs, {plan.steps:,} steps."
    )
    summaries = planning.summaries_of(plan.dataset, EVAL)
    has_eval = any(planning.can_score(task, summary) for summary in summaries)
    if not has_eval:
        _LOG.warning(
            "%s has no labelled eval split, so the model will not be scored; no other split "
            "stands in for it. Build with --splits train=0.8,eval=0.2 to get metrics.",
            plan.dataset.root,
        )
    return has_eval


def _settings(plan: TrainingPlan, model: Description) -> dict[str, Any]:
    """Returns what a resumed run must keep. The length and the learning rate may change."""
    options = plan.options.model_dump(
        mode="json",
        include={"task", "batch_size", "augment", "seed", "width", "model", "precision"},
        fallback=lambda value: getattr(value, "__qualname__", type(value).__name__),
    )
    return {
        **options,
        **model.model_dump(mode="json", include={"geometry", "classes"}),
        "version": model.dataset_version,
        "data set": plan.dataset.manifest.analysis,
    }
