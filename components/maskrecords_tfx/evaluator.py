"""The component that blesses a model for the stock Pusher.

TFMA does not fit: it takes labels from a record's features, and ours are runs that have to be
drawn at each model's own geometry. `maskrecords.evaluate` does that.
"""

import dataclasses
import json
import logging
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from tfx import types
from tfx.dsl.components.base import base_component, executor_spec
from tfx.orchestration.portable.data_types import ExecutionInfo
from tfx.proto import pusher_pb2
from tfx.types import standard_artifacts
from tfx.types.component_spec import ChannelParameter, ExecutionParameter
from tfx.utils import path_utils, proto_utils

import maskrecords
from maskrecords import storage
from maskrecords.errors import MaskRecordsError
from maskrecords_tfx import blessing, folders
from maskrecords_tfx.caching import FingerprintDriver
from maskrecords_tfx.config import from_json
from maskrecords_tfx.executing import Artifacts, StepExecutor

_LOG = logging.getLogger("maskrecords.tfx")

VERDICT_FILE = "verdict.json"


@dataclasses.dataclass(frozen=True)
class Verdict:
    """Why a model is pushed or not.

    Attributes:
        blessed: Whether it is to be pushed.
        reasons: If not, why.
        candidate: Its evaluation.
        baseline: That of the last pushed model on the same data, if there is one.
        baseline_model: That model's folder.
    """

    blessed: bool
    reasons: list[str]
    candidate: dict[str, Any]
    baseline: dict[str, Any] | None
    baseline_model: str | None


def judge(model: str, examples: str, root: str, options: blessing.BlessingOptions) -> Verdict:
    """Scores a model and the last pushed one on the eval split, each as it would be served."""
    candidate = maskrecords.evaluate(model, examples)
    reasons = list(blessing.shortfalls(candidate, options))
    last = next(iter(folders.pushed_models(root)), None)
    baseline = None
    if last and _is_copy(last, model):
        reasons.append(f"This very model is already the newest pushed one, {last}.")
    elif last and options.compares:
        try:
            baseline = maskrecords.evaluate(last, examples)
        except MaskRecordsError as error:
            reasons.append(blessing.cannot_compare(str(error)))
        else:
            reasons += blessing.regressions(candidate, baseline, options)
    return Verdict(
        blessed=not reasons,
        reasons=reasons,
        candidate=dataclasses.asdict(candidate),
        baseline=baseline and dataclasses.asdict(baseline),
        baseline_model=last,
    )


def _is_copy(pushed: str, model: str) -> bool:
    try:
        return folders.model_identity(pushed) == folders.model_identity(model)
    except FileNotFoundError:
        return False


class Spec(types.ComponentSpec):
    PARAMETERS: ClassVar = {
        "root": ExecutionParameter(type=str),
        "blessing_options": ExecutionParameter(type=str),
    }
    INPUTS: ClassVar = {
        "examples": ChannelParameter(type=standard_artifacts.Examples),
        "model": ChannelParameter(type=standard_artifacts.Model),
    }
    OUTPUTS: ClassVar = {
        "evaluation": ChannelParameter(type=standard_artifacts.ModelEvaluation),
        "blessing": ChannelParameter(type=standard_artifacts.ModelBlessing),
        "push_destination": ChannelParameter(type=standard_artifacts.String),
    }


class Driver(FingerprintDriver):
    """Follows the last pushed model, as it was before this candidate's own push.

    So an unchanged run is cached, and pushes no second copy. Earlier blessings are counted, so
    that a model that was pushed and then deleted or overtaken is judged anew.
    """

    def dependencies(self, execution: ExecutionInfo) -> Iterator[object]:
        [model] = execution.input_dict["model"]
        pushed = folders.pushed_models(storage.locate(execution.exec_properties["root"]))
        with self._mlmd_connection as metadata:
            verdicts = metadata.store.get_artifacts_by_type(
                standard_artifacts.ModelBlessing.TYPE_NAME
            )
        blessings = sum(
            verdict.custom_properties["blessed"].int_value
            for verdict in verdicts
            if verdict.custom_properties["current_model"].string_value == model.uri
        )
        if pushed and _is_copy(pushed[0], path_utils.serving_model_dir(model.uri)):
            yield pushed[1:2], blessings - 1
        else:
            yield pushed[:1], blessings


class Executor(StepExecutor):
    def run(self, inputs: Artifacts, outputs: Artifacts, parameters: Mapping[str, Any]) -> None:
        model, examples = inputs["model"], inputs["examples"]
        root = storage.locate(parameters["root"])
        options = blessing.BlessingOptions(**from_json(parameters["blessing_options"]))
        verdict = judge(path_utils.serving_model_dir(model.uri), examples.uri, root, options)
        _LOG.debug("Blessed: %s. %s", verdict.blessed, " ".join(verdict.reasons))

        text = json.dumps(dataclasses.asdict(verdict), indent=1)
        storage.write_bytes(storage.join(outputs["evaluation"].uri, VERDICT_FILE), text.encode())
        for name, value in verdict.candidate["metrics"].items():
            outputs["evaluation"].set_float_custom_property(name, value)

        # The file's name and the properties are those of TFX's own Evaluator.
        name = "BLESSED" if verdict.blessed else "NOT_BLESSED"
        reasons = "\n".join(verdict.reasons).encode()
        storage.write_bytes(storage.join(outputs["blessing"].uri, name), reasons)
        outputs["blessing"].set_int_custom_property("blessed", int(verdict.blessed))
        outputs["blessing"].set_string_custom_property("current_model", model.uri)

        destination = pusher_pb2.PushDestination()
        destination.filesystem.base_directory = storage.join(root, folders.SERVING)
        outputs["push_destination"].value = proto_utils.proto_to_json(destination)


class Evaluator(base_component.BaseComponent):
    """Blesses a model that meets the thresholds and keeps up with the newest in `ROOT/serving`.

    It reads that model from the folder, since Kubeflow's backend rejects Resolver nodes.

    Args:
        examples: `ExampleGen`'s output of that name.
        model: Trainer's output.
        root: The pipeline's folder.
        blessing_options: The keywords of `BlessingOptions`, as a JSON object.

    Outputs:
        evaluation: Holds verdict.json, with both models' scores, overall and for each class.
        blessing: Pusher's `model_blessing`.
        push_destination: Pusher's `push_destination`: the folder that was compared with.
    """

    SPEC_CLASS = Spec
    EXECUTOR_SPEC = executor_spec.ExecutorClassSpec(Executor)
    DRIVER_CLASS = Driver

    def __init__(
        self,
        *,
        examples: types.BaseChannel,
        model: types.BaseChannel,
        root: Any,
        blessing_options: Any = "{}",
    ) -> None:
        outputs = {name: types.Channel(type=output.type) for name, output in Spec.OUTPUTS.items()}
        spec = Spec(
            examples=examples, model=model, root=root, blessing_options=blessing_options, **outputs
        )
        super().__init__(spec)
