"""Runs a compiled spec with the KFP SDK's own local runner.

Without Docker, that runner takes only Python components, although it runs any command in the same
way. That one refusal is switched off here.
"""

import os
from unittest import mock

import kfp.local
from kfp.local.config import LocalExecutionConfig
from kfp.local.subprocess_task_handler import SubprocessTaskHandler

from tests.support.pipelines import TFX_BIN


def run_locally(spec, folder, **arguments):
    pipeline = kfp.components.load_component_from_file(str(spec))
    with (
        mock.patch.object(SubprocessTaskHandler, "validate_not_container_component"),
        mock.patch.object(SubprocessTaskHandler, "validate_image"),
        mock.patch.dict(os.environ, PATH=f"{TFX_BIN}{os.pathsep}{os.environ['PATH']}"),
        # The SDK would keep the runner for the rest of the process.
        mock.patch.object(LocalExecutionConfig, "instance", None),
    ):
        kfp.local.init(kfp.local.SubprocessRunner(use_venv=False), pipeline_root=str(folder))
        pipeline(**arguments)
