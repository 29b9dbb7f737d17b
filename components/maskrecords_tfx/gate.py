"""The component that stops a run on an anomaly. ExampleValidator only writes them down."""

import collections
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

from tensorflow_metadata.proto.v0 import anomalies_pb2, schema_pb2
from tfx import types
from tfx.components.example_validator import executor as validator
from tfx.dsl.components.base import base_component, executor_spec
from tfx.types import artifact_utils, standard_artifacts
from tfx.types.component_spec import ChannelParameter

import maskrecords
from maskrecords import storage
from maskrecords.errors import DataError
from maskrecords.records.dataset import StoredDataset
from maskrecords_tfx import folders
from maskrecords_tfx.executing import Artifacts, StepExecutor
from maskrecords_tfx.schema import FILE_PROPERTY, read_schema

_NEEDED_SPLITS = ("train", "eval")
_SHOWN_NAMES = 10


class Spec(types.ComponentSpec):
    PARAMETERS: ClassVar[dict[str, Any]] = {}
    INPUTS: ClassVar = {
        "anomalies": ChannelParameter(type=standard_artifacts.ExampleAnomalies),
        "schema": ChannelParameter(type=standard_artifacts.Schema),
        "examples": ChannelParameter(type=standard_artifacts.Examples),
    }
    OUTPUTS: ClassVar[dict[str, Any]] = {}


def _findings(artifact: types.Artifact) -> Iterator[tuple[str, str]]:
    """Yields the feature, or "" for the whole split, and the description of each anomaly."""
    for split in artifact_utils.decode_split_names(artifact.split_names):
        folder = artifact_utils.get_split_uri([artifact], split)
        data = storage.read_bytes(storage.join(folder, validator.DEFAULT_FILE_NAME))
        anomalies = anomalies_pb2.Anomalies.FromString(data)
        for name, info in sorted(anomalies.anomaly_info.items()):
            yield name, f"{name}, in {split}: {info.description.strip()}"
        if anomalies.HasField("dataset_anomaly_info"):
            yield "", f"{split}: {anomalies.dataset_anomaly_info.description.strip()}"


def _changes(feature: schema_pb2.Feature, dataset: StoredDataset) -> list[str]:
    """Says in the data set's terms, and with a sample to look at, what `accept` would change."""
    if feature.name in ("channels", "depth") and feature.HasField("int_domain"):
        expected, found = feature.int_domain, getattr(dataset.manifest, feature.name)
        if expected.min == expected.max != found:
            return [f"{feature.name}: expected {expected.min}, found {found}."]
    if feature.name not in ("class", "label") or not feature.HasField("string_domain"):
        return []
    known = set(feature.string_domain.value)
    keys = collections.defaultdict(list)
    for summary in (row.summary for row in dataset.rows()):
        names = summary.classes if feature.name == "class" else [summary.label or ""]
        for name in set(names) - known:
            keys[name].append(summary.key)
    lines = [
        f"{f'Unknown {feature.name} {name!r}' if name else 'No label'} in {len(found):,} of "
        f"{len(dataset.rows()):,} samples, such as {found[0]}."
        for name, found in sorted(keys.items())[:_SHOWN_NAMES]
    ]
    more = len(keys) - len(lines)
    return [*lines, f"And {more:,} more unknown names."] if more else lines


def _explain(
    findings: Sequence[tuple[str, str]], schema: types.Artifact, dataset: StoredDataset
) -> str:
    flagged = {name for name, _ in findings}
    features = read_schema(storage.join(schema.uri, folders.SCHEMA)).feature
    changes = {f.name: _changes(f, dataset) for f in features if f.name in flagged}
    plain = [line for lines in changes.values() for line in lines]
    others = [description for name, description in findings if not changes.get(name)]
    path = schema.get_string_custom_property(FILE_PROPERTY) or schema.uri
    how = "edit the schema"
    if plain:
        how = "run once with --accept-changes (on Airflow or Kubeflow, set accept_changes)"
        how += ", and edit the schema for the rest" if others else ""
    return "\n".join(
        [
            f"The data does not match the schema in {path}, so nothing was trained:",
            *(f"  {line}" for line in [*plain, *others]),
            f"If this is a mistake, mend the source and run again. If it is meant, {how}.",
        ]
    )


class Executor(StepExecutor):
    def run(self, inputs: Artifacts, outputs: Artifacts, parameters: Mapping[str, Any]) -> None:
        dataset = maskrecords.open_dataset(inputs["examples"].uri)
        if not set(_NEEDED_SPLITS) <= dataset.manifest.splits.keys():
            raise DataError(
                "Expected samples in the splits train and eval, to train a model and to judge it, "
                f"found only {', '.join(dataset.manifest.splits)}. Add samples, or give, for "
                "example, --splits train=0.7,eval=0.3."
            )
        if findings := list(_findings(inputs["anomalies"])):
            raise DataError(_explain(findings, inputs["schema"], dataset))


class AnomalyGate(base_component.BaseComponent):
    """Fails, saying why and how to go on, on any anomaly or a missing train or eval split.

    It has no output: make a step wait for it with `step.add_upstream_node(gate)`.

    Args:
        anomalies: ExampleValidator's output.
        schema: The schema that it used.
        examples: `ExampleGen`'s output of that name.
    """

    SPEC_CLASS = Spec
    EXECUTOR_SPEC = executor_spec.ExecutorClassSpec(Executor)

    def __init__(
        self,
        *,
        anomalies: types.BaseChannel,
        schema: types.BaseChannel,
        examples: types.BaseChannel,
    ) -> None:
        super().__init__(Spec(anomalies=anomalies, schema=schema, examples=examples))
