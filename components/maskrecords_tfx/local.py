"""Runs the pipeline, or one stage of it, in this process, and reads back what it did."""

import contextlib
import dataclasses
import datetime
import fcntl
import json
import logging
import socket
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import portpicker
from ml_metadata.proto import metadata_store_pb2
from tfx import types
from tfx.dsl.compiler import compiler, compiler_utils, constants
from tfx.orchestration import metadata
from tfx.orchestration.local.local_dag_runner import LocalDagRunner
from tfx.orchestration.portable import partial_run_utils, runtime_parameter_utils
from tfx.orchestration.portable.mlmd import execution_lib
from tfx.proto.orchestration import pipeline_pb2

from maskrecords import storage
from maskrecords.errors import MaskRecordsError, UsageError
from maskrecords.records import paths
from maskrecords_tfx.config import STAGES, PipelineConfig
from maskrecords_tfx.evaluator import VERDICT_FILE
from maskrecords_tfx.pipeline import create_pipeline

_LOG = logging.getLogger("maskrecords.tfx")

_STATES = {
    metadata_store_pb2.Execution.COMPLETE: "ran",
    metadata_store_pb2.Execution.CACHED: "cached",
}


@dataclasses.dataclass(kw_only=True)
class RunResult:
    """What a run did. A field is empty if its step was in another stage.

    Attributes:
        steps: "ran" or "cached", by step.
        artifacts: The path of each output, by step and name.
        data: What `maskrecords build --json` prints.
        main_metric: The name of the metric that the thresholds apply to.
        metrics: The model's, on the eval split.
        per_class: The same for each class.
        baseline_metrics: Those of the model that it was compared with, on the same samples.
        blessed: Whether the model was good enough.
        reasons: If not, why.
        pushed: The model's folder in `ROOT/serving`; an earlier run's, if Pusher was cached.
    """

    steps: dict[str, str] = dataclasses.field(default_factory=dict)
    artifacts: dict[str, dict[str, str]] = dataclasses.field(default_factory=dict, repr=False)
    data: dict[str, Any] | None = dataclasses.field(default=None, repr=False)
    main_metric: str | None = None
    metrics: dict[str, float] | None = None
    per_class: dict[str, dict[str, float]] | None = dataclasses.field(default=None, repr=False)
    baseline_metrics: dict[str, float] | None = None
    blessed: bool | None = None
    reasons: list[str] = dataclasses.field(default_factory=list)
    pushed: str | None = None


def run_pipeline(config: PipelineConfig, *, stage: str | None = None) -> RunResult:
    """Runs `create_pipeline(config)` on TFX's local runner. A model that is not pushed is no error.

    Args:
        config: The pipeline.
        stage: Run only "data", "validate", "train" or "push", on what the last run in this ROOT
            left of the stages before it.

    Raises:
        UsageError: The call was wrong.
        MaskRecordsError: The data or the run failed, as on an anomaly.
    """
    if stage is not None and stage not in STAGES:
        raise UsageError(f"--stage: expected one of {', '.join(STAGES)}, found {stage!r}.")
    steps = STAGES[stage] if stage else [step for steps in STAGES.values() for step in steps]
    pipeline = create_pipeline(config)
    compiled = compiler.Compiler().compile(pipeline)
    run_id = datetime.datetime.now(datetime.UTC).strftime("%Y%m%dT%H%M%S.%fZ")
    runtime_parameter_utils.substitute_runtime_parameter(
        compiled, {constants.PIPELINE_RUN_ID_PARAMETER_NAME: run_id}
    )

    result = RunResult()
    connection = metadata.Metadata(pipeline.metadata_connection_config)
    with _locked(storage.locate(config.root)), _hidden_arguments():
        if stage:
            _take_up_last_run(connection, compiled, stage)
        for step in steps:
            _LOG.info("Step %s", step)
            reserve_loopback_port()
            LocalDagRunner().run_with_ir(_only(compiled, step))
            with connection:
                _record(result, step, *_outcome(connection, config.name, run_id, step))
    return result


@contextlib.contextmanager
def _locked(root: str) -> Iterator[None]:
    """The marker also keeps a scan from reading ROOT, should that lie within the source."""
    with open(storage.join(root, paths.MARKER), "a") as marker:
        try:
            fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise MaskRecordsError(
                f"{root}: another run is using this ROOT. Run this one after it ends."
            ) from None
        yield


@contextlib.contextmanager
def _hidden_arguments() -> Iterator[None]:
    """TFX's Beam executors parse `sys.argv` as absl's flags, where `-v` wants a value."""
    arguments, sys.argv = sys.argv, sys.argv[:1]
    try:
        yield
    finally:
        sys.argv = arguments


def reserve_loopback_port() -> None:
    """Each step's launcher takes a port, and to find one itself would listen on every interface."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        portpicker.add_reserved_port(probe.getsockname()[1])


def _copy(pipeline: pipeline_pb2.Pipeline) -> pipeline_pb2.Pipeline:
    return pipeline_pb2.Pipeline.FromString(pipeline.SerializeToString())


def _only(pipeline: pipeline_pb2.Pipeline, step: str) -> pipeline_pb2.Pipeline:
    """Returns the run with all but one step skipped. TFX's runner itself reports no progress."""
    result = _copy(pipeline)
    for node in result.nodes:
        if node.pipeline_node.node_info.id != step:
            node.pipeline_node.execution_options.skip.SetInParent()
    return result


def _take_up_last_run(
    connection: metadata.Metadata, pipeline: pipeline_pb2.Pipeline, stage: str
) -> None:
    """Enters the last run's earlier stages in this run, as TFX does for a partial run."""
    steps: Sequence[str] = STAGES[stage]
    marked = partial_run_utils.mark_pipeline(_copy(pipeline), from_nodes=steps, to_nodes=steps)
    try:
        with connection:
            partial_run_utils.snapshot(connection, marked)
    except LookupError as error:
        earlier = list(STAGES)[: list(STAGES).index(stage)]
        raise MaskRecordsError(
            f"--stage {stage}: expected the last run in this ROOT to have finished "
            f"{', '.join(earlier)}, found that it did not. Run those stages first, in order, or "
            "leave out --stage."
        ) from error


def _outcome(
    connection: metadata.Metadata, name: str, run_id: str, step: str
) -> tuple[str, dict[str, types.Artifact]]:
    """Returns whether a step ran or was cached, and its outputs."""
    contexts = [
        connection.store.get_context_by_type_and_name(*context)
        for context in (
            (constants.PIPELINE_RUN_CONTEXT_TYPE_NAME, run_id),
            (constants.NODE_CONTEXT_TYPE_NAME, compiler_utils.node_context_name(name, step)),
        )
    ]
    for execution in execution_lib.get_executions_associated_with_all_contexts(
        connection, contexts
    ):
        if state := _STATES.get(execution.last_known_state):
            outputs = execution_lib.get_output_artifacts(connection, execution.id)
            return state, {key: artifact for key, [artifact] in outputs.items()}
    # TFX's launcher goes on without a word when it cannot resolve a step's inputs.
    raise MaskRecordsError(
        f"The step {step} did not find what earlier steps wrote. Run again without --stage."
    )


def _record(result: RunResult, step: str, state: str, outputs: dict[str, types.Artifact]) -> None:
    result.steps[step] = state
    result.artifacts[step] = {name: artifact.uri for name, artifact in outputs.items()}
    if step == "example-gen":
        unchanged = {"decoded": 0, "removed": 0, "changed": False} if state == "cached" else {}
        result.data = {**outputs["report"].read(), **unchanged}
    elif step == "evaluator":
        verdict = json.loads(
            storage.read_bytes(storage.join(outputs["evaluation"].uri, VERDICT_FILE))
        )
        result.blessed, result.reasons = verdict["blessed"], verdict["reasons"]
        result.main_metric = verdict["candidate"]["main_metric"]
        result.metrics = verdict["candidate"]["metrics"]
        result.per_class = verdict["candidate"]["per_class"]
        if verdict["baseline"] and verdict["baseline"]["task"] == verdict["candidate"]["task"]:
            result.baseline_metrics = verdict["baseline"]["metrics"]
    elif step == "pusher":
        pushed = outputs["pushed_model"].get_string_custom_property("pushed_destination")
        result.pushed = pushed or None
