"""Runs the pipeline, or one stage of it, in this process, and reads back what it did."""

import dataclasses
import json
import logging
from typing import Any

from tfx.types import Artifact

from maskrecords import MaskRecordsError, UsageError
from maskrecords.integration import locked, storage
from maskrecords_tfx import folders
from maskrecords_tfx.config import STAGES, PipelineConfig
from maskrecords_tfx.internals import StepwiseRun
from maskrecords_tfx.pipeline import create_pipeline

_LOG = logging.getLogger("maskrecords.tfx")


@dataclasses.dataclass(kw_only=True)
class RunResult:
    """What a run did. A field is empty if its step was in another stage.

    Attributes:
        steps: For each step, "ran" or "cached".
        artifacts: The path of each output, by step and name.
        data: What `maskrecords build --json` prints.
        main_metric: The name of the metric that the thresholds apply to.
        metrics: The model's scores on the eval split.
        per_class: Its scores for each class.
        baseline_metrics: The last pushed model's scores on the same samples.
        page: The HTML page that shows the model's errors.
        blessed: Whether the model was good enough.
        reasons: A sentence for each reason why it was not.
        pushed: The model's folder in `ROOT/serving`. If Pusher was cached, an earlier run made it.
    """

    steps: dict[str, str] = dataclasses.field(default_factory=dict)
    artifacts: dict[str, dict[str, str]] = dataclasses.field(default_factory=dict, repr=False)
    data: dict[str, Any] | None = dataclasses.field(default=None, repr=False)
    main_metric: str | None = None
    metrics: dict[str, float] | None = None
    per_class: dict[str, dict[str, float]] | None = dataclasses.field(default=None, repr=False)
    baseline_metrics: dict[str, float] | None = None
    page: str | None = None
    blessed: bool | None = None
    reasons: list[str] = dataclasses.field(default_factory=list)
    pushed: str | None = None


def run_pipeline(config: PipelineConfig, *, stage: str | None = None) -> RunResult:
    """Runs `create_pipeline(config)` in this process. It is not an error if nothing is pushed.

    Args:
        config: The pipeline.
        stage: Run only "data", "validate", "train" or "push", using the earlier stages'
            outputs from the last run in this ROOT.

    Raises:
        UsageError: The call was wrong.
        MaskRecordsError: The data or the run failed, for example because of an anomaly.
    """
    if stage is not None and stage not in STAGES:
        raise UsageError(f"--stage: expected one of {', '.join(STAGES)}, found {stage!r}.")
    steps = STAGES[stage] if stage else [step for steps in STAGES.values() for step in steps]
    run, result = StepwiseRun(create_pipeline(config)), RunResult()
    root = storage.locate(config.root)
    busy = MaskRecordsError(f"{root}: another run is using this ROOT. Run this one after it ends.")
    with locked(root, busy):
        if stage:
            _reuse_earlier_stages(run, stage)
        for step in steps:
            _LOG.info("Step %s", step)
            _record(result, step, *run.run_step(step))
    return result


def _reuse_earlier_stages(run: StepwiseRun, stage: str) -> None:
    earlier = list(STAGES)[: list(STAGES).index(stage)]
    if unfinished := [name for name in earlier if not run.finished_before(STAGES[name])]:
        raise MaskRecordsError(
            f"--stage {stage}: expected the earlier stages' outputs in this ROOT, found none from "
            f"the last run for {', '.join(unfinished)}. That run stopped early, or its outputs "
            f"were deleted or moved. Go on from --stage {unfinished[0]}, or leave out --stage."
        )
    run.reuse_outputs_before(STAGES[stage])


def _record(result: RunResult, step: str, state: str, outputs: dict[str, Artifact]) -> None:
    """Adds a finished step's outputs to the result."""
    result.steps[step] = state
    result.artifacts[step] = {name: artifact.uri for name, artifact in outputs.items()}
    if step == "example-gen":
        result.data = dict(outputs["report"].read())
        if state == "cached":
            result.data.update(decoded=0, removed=0, changed=False)
    elif step == "evaluator":
        path = storage.join(outputs["evaluation"].uri, folders.VERDICT)
        verdict = json.loads(storage.read_bytes(path))
        candidate, baseline = verdict["candidate"], verdict["baseline"]
        result.blessed, result.reasons = verdict["blessed"], verdict["reasons"]
        result.main_metric = verdict["metric"]
        result.metrics, result.per_class = candidate["metrics"], candidate["per_class"]
        result.baseline_metrics = baseline["metrics"] if baseline else None
        result.page = storage.join(outputs["evaluation"].uri, f"{folders.PAGE}/index.html")
    elif step == "pusher":
        pushed = outputs["pushed_model"].get_string_custom_property("pushed_destination")
        result.pushed = pushed or None
