"""Lets TFX's cache see the files that a step reads beside its input artifacts."""

import abc
import hashlib
from collections.abc import Iterable

from tfx.dsl.components.base import base_driver
from tfx.orchestration import metadata
from tfx.orchestration.portable import base_driver as portable_driver
from tfx.orchestration.portable.data_types import ExecutionInfo
from tfx.proto.orchestration import driver_output_pb2


def digest(parts: Iterable[object]) -> str:
    """Returns a hash of the `repr` of each part."""
    result = hashlib.sha256()
    for part in parts:
        result.update(repr(part).encode(errors="backslashreplace"))
    return result.hexdigest()


class FingerprintDriver(base_driver.BaseDriver, portable_driver.BaseDriver):
    """Adds a fingerprint to a step's parameters before TFX computes the cache key from them.

    A component accepts only the first base class, and the launcher calls only the second.
    Compiling for Kubeflow drops every driver, so nothing is cached there.
    """

    def __init__(self, mlmd_connection: metadata.Metadata) -> None:
        portable_driver.BaseDriver.__init__(self, mlmd_connection)

    @abc.abstractmethod
    def dependencies(self, execution: ExecutionInfo) -> Iterable[object]:
        """Returns values whose `repr` changes whenever the step must run again."""

    def run(self, execution_info: ExecutionInfo) -> driver_output_pb2.DriverOutput:
        output = driver_output_pb2.DriverOutput()
        fingerprint = digest(self.dependencies(execution_info))
        output.exec_properties["fingerprint"].string_value = fingerprint
        return output
