"""Each test fails, with the name of the part, when a new TFX moves what `internals` relies on."""

import inspect
import pkgutil

import pytest
from tfx.orchestration.portable.base_driver import BaseDriver

import maskrecords_tfx

PORTABLE = "tfx.orchestration.portable"
CONTAINER = "tfx.orchestration.kubeflow.v2.container.kubeflow_v2_run_executor"


@pytest.mark.parametrize(
    "name",
    [
        "tfx.dsl.compiler.compiler:Compiler.compile",
        "tfx.dsl.compiler.compiler_utils:node_context_name",
        "tfx.dsl.compiler.constants:NODE_CONTEXT_TYPE_NAME",
        "tfx.dsl.compiler.constants:PIPELINE_CONTEXT_TYPE_NAME",
        "tfx.dsl.compiler.constants:PIPELINE_RUN_CONTEXT_TYPE_NAME",
        "tfx.dsl.compiler.constants:PIPELINE_RUN_ID_PARAMETER_NAME",
        "tfx.dsl.components.base.base_component:BaseComponent.DRIVER_CLASS",
        "tfx.dsl.components.base.base_component:BaseComponent.exec_properties",
        "tfx.orchestration.local.local_dag_runner:LocalDagRunner.run_with_ir",
        f"{PORTABLE}.launcher:portpicker.add_reserved_port",
        f"{PORTABLE}.mlmd.execution_lib:get_executions_associated_with_all_contexts",
        f"{PORTABLE}.mlmd.execution_lib:get_output_artifacts",
        f"{PORTABLE}.partial_run_utils:mark_pipeline",
        f"{PORTABLE}.partial_run_utils:snapshot",
        f"{PORTABLE}.runtime_parameter_utils:substitute_runtime_parameter",
    ],
)
def test_the_part_is_still_there(name):
    assert pkgutil.resolve_name(name)


def test_a_driver_keeps_its_connection_in_mlmd_connection():
    assert "self._mlmd_connection =" in inspect.getsource(BaseDriver.__init__)


def test_the_containers_main_takes_parsed_arguments():
    main = pkgutil.resolve_name(f"{CONTAINER}:main")
    assert list(inspect.signature(main).parameters) == ["parsed_argv"]


@pytest.mark.parametrize(
    ("name", "module"),
    [
        ("ExampleGen", "example_gen"),
        ("PinnedSchema", "schema"),
        ("AnomalyGate", "gate"),
        ("Evaluator", "evaluator"),
    ],
)
def test_an_executor_keeps_the_path_that_compiled_specs_hold(name, module):
    component = getattr(maskrecords_tfx, name)
    path = f"maskrecords_tfx.{module}.Executor"
    assert component.EXECUTOR_SPEC.class_path == path
    assert pkgutil.resolve_name(path) is component.EXECUTOR_SPEC.executor_class
    assert "Args:" in component.__doc__
