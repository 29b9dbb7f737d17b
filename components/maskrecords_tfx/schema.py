"""The component that keeps a schema between runs. One inferred in each run would flag nothing."""

import logging
from typing import Any, NamedTuple

from google.protobuf import text_format
from tensorflow_metadata.proto.v0 import schema_pb2
from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.types.standard_artifacts import Examples, Schema

from maskrecords import StoredDataset, UsageError, open_dataset
from maskrecords.integration import digest, storage, summary_kinds
from maskrecords_tfx import folders
from maskrecords_tfx.internals import FingerprintDriver, component

_LOG = logging.getLogger("maskrecords.tfx")

FILE_PROPERTY = "file"
"""The output's custom property that names the file of which it is a copy."""

_TYPES = {"bytes": schema_pb2.BYTES, "int64": schema_pb2.INT, "float": schema_pb2.FLOAT}


class Driver(FingerprintDriver):
    """Pins the schema too, so that a deleted one is written again even if the step is cached."""

    def fingerprint(self, arguments: dict[str, Any]) -> str:
        return digest([_pin(**arguments)])


@component(Driver)
def PinnedSchema(
    examples: InputArtifact[Examples],
    schema: OutputArtifact[Schema],
    root: Parameter[str],
    schema_file: Parameter[str] = "",
    accept_changes: Parameter[int] = 0,
) -> None:
    """Gives ExampleValidator the schema in `ROOT/schema.pbtxt`, which the first run writes.

    Args:
        examples: `ExampleGen`'s output of that name.
        root: The pipeline's folder.
        schema_file: A schema to use instead, which must exist.
        accept_changes: 1 to write the current classes, labels, channels and depth into the file.

    Outputs:
        schema: A copy of the file. It describes `ExampleGen`'s summaries.
    """
    path, text = _pin(examples, root, schema_file, accept_changes)
    storage.write_bytes(storage.join(schema.uri, folders.SCHEMA), text)
    schema.set_string_custom_property(FILE_PROPERTY, path)


def _pin(
    examples: Examples, root: str, schema_file: str = "", accept_changes: int = 0
) -> tuple[str, bytes]:
    """Returns the schema's path and text, after writing it if it is new or changes are accepted."""
    default = folders.within(root, folders.SCHEMA)
    path = storage.locate(schema_file or default)
    if path == default and not storage.stat(path):
        storage.write_bytes(path, _to_bytes(_first_schema(open_dataset(examples.uri))))
        _LOG.info("Pinned the schema in %s. Later runs are validated against it.", path)
    if not storage.stat(path):
        raise UsageError(
            f"--schema-file: expected a TFMD schema, found no file at {path}. Mend the path, or "
            f"leave the option out to use {default}."
        )
    schema = read_schema(path)
    if accept_changes:
        before = _to_bytes(schema)
        _accept(schema, open_dataset(examples.uri))
        if _to_bytes(schema) != before:
            storage.write_bytes(path, _to_bytes(schema))
            _LOG.info("Accepted the current classes, labels, channels and depth in %s.", path)
    return path, _to_bytes(schema)


def _first_schema(dataset: StoredDataset) -> schema_pb2.Schema:
    """Returns the schema of a data set's summary rows, with its classes and its pixel format."""
    schema = schema_pb2.Schema()
    features = {
        name: schema.feature.add(name=name, type=_TYPES[kind])
        for name, kind in summary_kinds().items()
    }
    features["class"].string_domain.SetInParent()
    features["class"].string_domain.value.extend(dataset.manifest.class_names[1:])
    features["label"].string_domain.value.extend(dataset.manifest.label_names)
    _accept(schema, dataset)
    return schema


def _accept(schema: schema_pb2.Schema, dataset: StoredDataset) -> None:
    """Adds the names that a data set uses, and sets its pixel format. Other constraints stay."""
    for feature in schema.feature:
        if feature.name in ("class", "label") and feature.HasField("string_domain"):
            known = feature.string_domain.value
            known.extend(sorted(uses_by_name(dataset, feature.name).keys() - set(known)))
        elif feature.name in ("channels", "depth"):
            domain = feature.int_domain
            domain.min = domain.max = getattr(dataset.manifest, feature.name)


class Uses(NamedTuple):
    """The number of samples that have a name, and the first of their keys."""

    samples: int
    first_key: str


def uses_by_name(dataset: StoredDataset, feature: str) -> dict[str, Uses]:
    """Returns which samples have each value of the feature "class" or "label".

    This reads the index, because the table of ids still holds a misspelt class that was mended.
    """
    column = "classes" if feature == "class" else "label"
    uses: dict[str, Uses] = {}
    for _, table in dataset.index().parts("key", column):
        for key, value in zip(table["key"].to_pylist(), table[column].to_pylist(), strict=True):
            for name in set(value) if feature == "class" else [value or ""]:
                samples, first_key = uses.get(name, (0, key))
                uses[name] = Uses(samples + 1, min(first_key, key))
    return uses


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
