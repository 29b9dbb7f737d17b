"""The component that stops a run on an anomaly, which ExampleValidator only records."""

from collections.abc import Iterator, Sequence

from tensorflow_metadata.proto.v0 import anomalies_pb2, schema_pb2
from tfx.components.example_validator.executor import DEFAULT_FILE_NAME
from tfx.dsl.component.experimental.annotations import InputArtifact
from tfx.types.standard_artifacts import ExampleAnomalies, Examples, Schema

from maskrecords import DataError, StoredDataset, open_dataset
from maskrecords.integration import find_split, how_to_get_train_and_eval, storage
from maskrecords_tfx import folders
from maskrecords_tfx.internals import component
from maskrecords_tfx.schema import FILE_PROPERTY, read_schema, uses_by_name

_SHOWN_NAMES = 10


@component()
def AnomalyGate(
    anomalies: InputArtifact[ExampleAnomalies],
    schema: InputArtifact[Schema],
    examples: InputArtifact[Examples],
) -> None:
    """Fails on any anomaly, or on a missing train or eval split, and says how to go on.

    It has no output: make a step wait for it with `step.add_upstream_node(gate)`.

    Args:
        anomalies: ExampleValidator's output.
        schema: The schema that ExampleValidator used.
        examples: `ExampleGen`'s output of that name.
    """
    dataset = open_dataset(examples.uri)
    splits = dataset.manifest.splits
    if "train" not in splits or not (find_split("eval", splits) or dataset.manifest.folds):
        raise DataError(
            "Expected samples in the splits train and eval, to train a model and to judge it, "
            f"found only {', '.join(splits)}. {how_to_get_train_and_eval(dataset)}"
        )
    if found := list(_read_anomalies(anomalies)):
        raise DataError(_explain(found, schema, dataset))


def _read_anomalies(artifact: ExampleAnomalies) -> Iterator[tuple[str, str]]:
    """Yields each anomaly's feature, or "" if it concerns a whole split, and its description."""
    for split in artifact.splits:
        data = storage.read_bytes(storage.join(artifact.uri, f"Split-{split}/{DEFAULT_FILE_NAME}"))
        anomalies = anomalies_pb2.Anomalies.FromString(data)
        for name, info in sorted(anomalies.anomaly_info.items()):
            yield name, f"{name}, in {split}: {info.description.strip()}"
        if anomalies.HasField("dataset_anomaly_info"):
            yield "", f"{split}: {anomalies.dataset_anomaly_info.description.strip()}"


def _explain(anomalies: Sequence[tuple[str, str]], schema: Schema, dataset: StoredDataset) -> str:
    flagged = {name for name, _ in anomalies}
    features = read_schema(storage.join(schema.uri, folders.SCHEMA)).feature
    changes = {f.name: list(_changes(f, dataset)) for f in features if f.name in flagged}
    acceptable = [line for lines in changes.values() for line in lines]
    others = [description for name, description in anomalies if not changes.get(name)]
    path = schema.get_string_custom_property(FILE_PROPERTY) or schema.uri
    fix = "run once with --accept-changes (on Airflow or Kubeflow, set accept_changes)"
    if not acceptable:
        fix = "edit the schema"
    elif others:
        fix += ", and edit the schema for the rest"
    details = "".join(f"  {line}\n" for line in [*acceptable, *others])
    return (
        f"The data does not match the schema in {path}, so nothing was trained:\n{details}"
        f"If this is a mistake, mend the source and run again. If it is meant, {fix}."
    )


def _changes(feature: schema_pb2.Feature, dataset: StoredDataset) -> Iterator[str]:
    """Yields a sentence for each change that `accept_changes` would make to a feature."""
    if feature.name in ("channels", "depth") and feature.HasField("int_domain"):
        expected, found = feature.int_domain, getattr(dataset.manifest, feature.name)
        if expected.min == expected.max != found:
            yield f"{feature.name}: expected {expected.min}, found {found}."
    elif feature.name in ("class", "label") and feature.HasField("string_domain"):
        uses, total = uses_by_name(dataset, feature.name), len(dataset.index())
        unknown = sorted(uses.keys() - set(feature.string_domain.value))
        for name in unknown[:_SHOWN_NAMES]:
            subject = f"Unknown {feature.name} {name!r}" if name else "No label"
            samples, first_key = uses[name]
            yield f"{subject} in {samples:,} of {total:,} samples, such as {first_key}."
        if len(unknown) > _SHOWN_NAMES:
            yield f"And {len(unknown) - _SHOWN_NAMES:,} more unknown names."
