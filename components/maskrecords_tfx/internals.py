"""Every use of the private parts of TFX, and of its orchestration below the public runners.

pyproject.toml pins TFX's version, and tests/tfx/test_internals.py names the part that has moved.
"""

import abc
import argparse
import copy
import datetime
import os
import pathlib
import socket
import sys
from collections.abc import Callable, Sequence
from typing import Any

import portpicker
from ml_metadata.proto.metadata_store_pb2 import Execution
from tfx.dsl.compiler import compiler, compiler_utils, constants
from tfx.dsl.component.experimental import decorators
from tfx.dsl.components.base import base_driver
from tfx.orchestration.local.local_dag_runner import LocalDagRunner
from tfx.orchestration.metadata import Metadata
from tfx.orchestration.pipeline import Pipeline
from tfx.orchestration.portable import base_driver as portable_driver
from tfx.orchestration.portable import partial_run_utils, runtime_parameter_utils
from tfx.orchestration.portable.data_types import ExecutionInfo
from tfx.orchestration.portable.mlmd import execution_lib
from tfx.proto.orchestration.driver_output_pb2 import DriverOutput
from tfx.types import Artifact

from maskrecords import MaskRecordsError
from maskrecords.integration import load_solver

# TFX's own steps may look for devices before the Trainer has imported our code for TensorFlow.
load_solver()

_STATES = {Execution.COMPLETE: "ran", Execution.CACHED: "cached"}

_Result = tuple[str, dict[str, Artifact]]


def component(driver: type = base_driver.BaseDriver) -> Callable[[Callable[..., None]], Any]:
    """Works like TFX's `@component`, but also takes a driver and keeps the docstring."""

    def decorate(function: Callable[..., None]) -> Any:
        step = decorators.component(function)
        step.DRIVER_CLASS, step.__doc__ = driver, function.__doc__
        # Compiled specs and the keys of TFX's cache hold the path `<module>.Executor`.
        executor = step.EXECUTOR_SPEC.executor_class
        executor.__name__ = executor.__qualname__ = "Executor"
        vars(sys.modules[function.__module__])["Executor"] = executor
        return step

    return decorate


class FingerprintDriver(base_driver.BaseDriver, portable_driver.BaseDriver):
    """Lets TFX's cache see the files that a step reads, by adding their hash to its parameters.

    A component accepts only the first base class, and the launcher calls only the second.
    Compiling for Kubeflow drops every driver, so nothing is cached there.
    """

    def __init__(self, mlmd_connection: Metadata) -> None:
        portable_driver.BaseDriver.__init__(self, mlmd_connection)

    @abc.abstractmethod
    def fingerprint(self, arguments: dict[str, Any]) -> str:
        """Returns a hash that changes when the step must run again, given its keyword arguments."""

    def run(self, execution_info: ExecutionInfo) -> DriverOutput:
        inputs = {name: artifact for name, [artifact] in execution_info.input_dict.items()}
        fingerprint = self.fingerprint({**inputs, **execution_info.exec_properties})
        output = DriverOutput()
        output.exec_properties["fingerprint"].string_value = fingerprint
        return output

    def stored_artifacts(self, kind: type[Artifact]) -> list[Any]:
        """Returns ML Metadata's record of every artifact of a type, from all runs."""
        with self._mlmd_connection as metadata:
            return metadata.store.get_artifacts_by_type(kind.TYPE_NAME)


def set_custom_config(step: Any, value: Any) -> None:
    """Gives Transform or Trainer a run-time value, where their constructors take a fixed one."""
    step.exec_properties["custom_config"] = value


class StepwiseRun:
    """A local run that goes one step at a time, since TFX's own runner reports no progress."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._connection = Metadata(pipeline.metadata_connection_config)
        self._compiled = compiler.Compiler().compile(pipeline)
        self._artifacts = os.path.realpath(pipeline.pipeline_info.pipeline_root)
        self._id = datetime.datetime.now(datetime.UTC).strftime("%Y%m%dT%H%M%S.%fZ")
        runtime_parameter_utils.substitute_runtime_parameter(
            self._compiled, {constants.PIPELINE_RUN_ID_PARAMETER_NAME: self._id}
        )

    def finished_before(self, steps: Sequence[str]) -> bool:
        """Whether the last run finished all these steps, and their outputs are in this ROOT."""
        with self._connection as connection:
            store, name = connection.store, self._compiled.pipeline_info.id
            own = store.get_context_by_type_and_name(constants.PIPELINE_CONTEXT_TYPE_NAME, name)
            runs = store.get_children_contexts_by_context(own.id) if own else []
            last = max(runs, key=lambda run: run.id, default=None)
            results = [last and self._result(connection, last.name, step) for step in steps]
        return all(
            result and all(self._is_here(output) for output in result[1].values())
            for result in results
        )

    def _is_here(self, output: Artifact) -> bool:
        """The metadata of a ROOT that was copied still names the outputs in the original."""
        path = pathlib.Path(output.uri)
        return path.exists() and self._artifacts in map(os.path.realpath, path.parents)

    def reuse_outputs_before(self, steps: Sequence[str]) -> None:
        """Takes over the last run's outputs that the steps need."""
        marked = copy.deepcopy(self._compiled)
        partial_run_utils.mark_pipeline(marked, from_nodes=steps, to_nodes=steps)
        with self._connection as connection:
            partial_run_utils.snapshot(connection, marked)

    def run_step(self, step: str) -> _Result:
        """Runs one step, and returns "ran" or "cached" with its outputs."""
        pipeline = copy.deepcopy(self._compiled)
        for node in pipeline.nodes:
            if node.pipeline_node.node_info.id != step:
                node.pipeline_node.execution_options.skip.SetInParent()
        reserve_loopback_port()
        # TFX's Beam executors parse `sys.argv` as absl's flags, in which `-v` needs a value.
        arguments, sys.argv = sys.argv, sys.argv[:1]
        try:
            LocalDagRunner().run_with_ir(pipeline)
        finally:
            sys.argv = arguments
        with self._connection as connection:
            if result := self._result(connection, self._id, step):
                return result
        # TFX's launcher raises no error when it cannot resolve a step's inputs.
        raise MaskRecordsError(
            f"The step {step} did not find what earlier steps wrote. Run again without --stage."
        )

    def _result(self, connection: Metadata, run: str, step: str) -> _Result | None:
        """Returns None unless the step finished in that run, or was taken over from another."""
        node = compiler_utils.node_context_name(self._compiled.pipeline_info.id, step)
        find_context = connection.store.get_context_by_type_and_name
        contexts = [
            find_context(constants.PIPELINE_RUN_CONTEXT_TYPE_NAME, run),
            find_context(constants.NODE_CONTEXT_TYPE_NAME, node),
        ]
        if not all(contexts):
            return None
        found = execution_lib.get_executions_associated_with_all_contexts(connection, contexts)
        for execution in found:
            if state := _STATES.get(execution.last_known_state):
                outputs = execution_lib.get_output_artifacts(connection, execution.id)
                return state, {name: artifact for name, [artifact] in outputs.items()}
        return None


def reserve_loopback_port() -> None:
    """Gives the next step's launcher a port, or it would probe for one on every interface."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        portpicker.add_reserved_port(probe.getsockname()[1])


def run_container_step(flags: dict[str, str], beam_args: Sequence[str]) -> None:
    """Runs TFX's own command for a Kubeflow container, with flags that are already parsed."""
    from tfx.orchestration.kubeflow.v2.container import kubeflow_v2_run_executor

    kubeflow_v2_run_executor.main((argparse.Namespace(**flags), list(beam_args)))
