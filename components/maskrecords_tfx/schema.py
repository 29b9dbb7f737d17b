"""The component that holds on to a schema. One inferred anew in each run could flag nothing."""

import logging
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from google.protobuf import text_format
from tensorflow_metadata.proto.v0 import schema_pb2
from tfx import types
from tfx.dsl.components.base import base_component, executor_spec
from tfx.orchestration.portable.data_types import ExecutionInfo
from tfx.types import standard_artifacts
from tfx.types.component_spec import ChannelParameter, ExecutionParameter

import maskrecords
from maskrecords import storage
from maskrecords.errors import UsageError
from maskrecords.records.dataset import StoredDataset
from maskrecords_tfx import folders, snapshots
from maskrecords_tfx.caching import FingerprintDriver
from maskrecords_tfx.executing import Artifacts, StepExecutor

_LOG = logging.getLogger("maskrecords.tfx")

FILE_PROPERTY = "file"
"""The custom property of the output that says which file it is a copy of."""

_TYPES = {"bytes": schema_pb2.BYTES, "int64": schema_pb2.INT, "float": schema_pb2.FLOAT}


def first_schema(dataset: StoredDataset) -> schema_pb2.Schema:
    """Returns the schema of a data set's summary rows, with its classes and its pixel format."""
    schema = schema_pb2.Schema()
    for feature in snapshots.SUMMARY_FEATURES:
        schema.feature.add(name=feature.name, type=_TYPES[feature.kind])
    features = {feature.name: feature for feature in schema.feature}
    features["class"].string_domain.SetInParent()
    features["class"].string_domain.value.extend(dataset.manifest.class_names[1:])
    features["label"].string_domain.value.extend(dataset.manifest.label_names)
    accept(schema, dataset)
    return schema


def accept(schema: schema_pb2.Schema, dataset: StoredDataset) -> None:
    """Adds the names that a data set uses, and sets its pixel format. Other constraints stay.

    The names come from the records: the table of ids also keeps a misspelt class that was mended.
    """
    summaries = dataset.summaries()
    names = {
        "class": {name for summary in summaries for name in summary.classes},
        "label": {summary.label or "" for summary in summaries},
    }
    numbers = {"channels": dataset.manifest.channels, "depth": dataset.manifest.depth}
    for feature in schema.feature:
        if feature.name in names and feature.HasField("string_domain"):
            known = feature.string_domain.value
            known.extend(sorted(names[feature.name].difference(known)))
        elif feature.name in numbers:
            feature.int_domain.min = feature.int_domain.max = numbers[feature.name]


def read_schema(path: str) -> schema_pb2.Schema:
    try:
        text = storage.read_bytes(path).decode("utf-8-sig")
        return text_format.Parse(text, schema_pb2.Schema())
    except (OSError, UnicodeError, text_format.ParseError) as error:
        raise UsageError(
            f"{path}: expected a TFMD schema as UTF-8 text, found: {error}. Mend it, or start from "
            f"the {folders.SCHEMA} that a run writes to a ROOT that has none."
        ) from None


def _to_bytes(schema: schema_pb2.Schema) -> bytes:
    return text_format.MessageToString(schema, as_utf8=True).encode()


def _pin(examples: types.Artifact, parameters: Mapping[str, Any]) -> tuple[str, bytes]:
    """Returns the schema's path and text, after writing it if it is new or changes are accepted."""
    default = storage.join(storage.locate(parameters["root"]), folders.SCHEMA)
    path = storage.locate(parameters["schema_file"] or default)
    if path == default and not storage.stat(path):
        storage.write_bytes(path, _to_bytes(first_schema(maskrecords.open_dataset(examples.uri))))
        _LOG.info("Pinned the schema in %s. Later runs are validated against it.", path)
    schema = read_schema(path)
    if parameters["accept_changes"]:
        before = _to_bytes(schema)
        accept(schema, maskrecords.open_dataset(examples.uri))
        if _to_bytes(schema) != before:
            storage.write_bytes(path, _to_bytes(schema))
            _LOG.info("Accepted today's classes, labels, channels and depth in %s.", path)
    return path, _to_bytes(schema)


class Spec(types.ComponentSpec):
    PARAMETERS: ClassVar = {
        "root": ExecutionParameter(type=str),
        "schema_file": ExecutionParameter(type=str),
        "accept_changes": ExecutionParameter(type=int),
    }
    INPUTS: ClassVar = {"examples": ChannelParameter(type=standard_artifacts.Examples)}
    OUTPUTS: ClassVar = {"schema": ChannelParameter(type=standard_artifacts.Schema)}


class Driver(FingerprintDriver):
    """Pins too, so that a deleted schema is written again when the step itself is cached."""

    def dependencies(self, execution: ExecutionInfo) -> Iterator[object]:
        yield _pin(execution.input_dict["examples"][0], execution.exec_properties)


class Executor(StepExecutor):
    def run(self, inputs: Artifacts, outputs: Artifacts, parameters: Mapping[str, Any]) -> None:
        path, text = _pin(inputs["examples"], parameters)
        output = outputs["schema"]
        storage.write_bytes(storage.join(output.uri, folders.SCHEMA), text)
        output.set_string_custom_property(FILE_PROPERTY, path)


class PinnedSchema(base_component.BaseComponent):
    """Gives ExampleValidator the schema in `ROOT/schema.pbtxt`, which the first run writes.

    Args:
        examples: `ExampleGen`'s output of that name.
        root: The pipeline's folder.
        schema_file: A schema to use instead, which must exist.
        accept_changes: 1 to write today's classes, labels, channels and depth into the file.

    Outputs:
        schema: A copy of the file. It describes `ExampleGen`'s summaries.
    """

    SPEC_CLASS = Spec
    EXECUTOR_SPEC = executor_spec.ExecutorClassSpec(Executor)
    DRIVER_CLASS = Driver

    def __init__(
        self,
        *,
        examples: types.BaseChannel,
        root: Any,
        schema_file: Any = "",
        accept_changes: Any = 0,
    ) -> None:
        spec = Spec(
            examples=examples,
            root=root,
            schema_file=schema_file,
            accept_changes=accept_changes,
            schema=types.Channel(type=standard_artifacts.Schema),
        )
        super().__init__(spec)
