"""The base of our executors, whose every input and output is one artifact."""

import abc
from collections.abc import Mapping
from typing import Any

from tfx import types
from tfx.dsl.components.base import base_executor

Artifacts = Mapping[str, types.Artifact]


class StepExecutor(base_executor.BaseExecutor):
    def Do(
        self,
        input_dict: dict[str, list[types.Artifact]],
        output_dict: dict[str, list[types.Artifact]],
        exec_properties: dict[str, Any],
    ) -> None:
        inputs = {name: artifact for name, [artifact] in input_dict.items()}
        outputs = {name: artifact for name, [artifact] in output_dict.items()}
        self.run(inputs, outputs, exec_properties)

    @abc.abstractmethod
    def run(self, inputs: Artifacts, outputs: Artifacts, parameters: Mapping[str, Any]) -> None:
        """Writes the outputs, or raises."""
