"""The component that brings a data set up to date, and hands its version to stock components."""

import dataclasses
import json
import uuid
from typing import Any

from tensorflow_transform.tf_metadata import schema_utils
from tfx.components.util import examples_utils
from tfx.dsl.component.experimental.annotations import OutputArtifact, Parameter
from tfx.proto.example_gen_pb2 import FORMAT_TF_EXAMPLE
from tfx.types.standard_artifacts import Examples, JsonValue, Schema, String
from tfx.utils import io_utils

from maskrecords import BuildResult, StoredDataset, UsageError, build, integration, open_dataset
from maskrecords.integration import BuildOptions, storage
from maskrecords_tfx import folders
from maskrecords_tfx.config import from_json
from maskrecords_tfx.internals import FingerprintDriver, component


class Driver(FingerprintDriver):
    """Runs the step again when a file or an annotation that the layout reads has changed.

    A build also depends on the data set that it updates. So only the step's last result is ever
    taken from the cache, and only while its version is still the current one.
    """

    def fingerprint(self, arguments: dict[str, Any]) -> str:
        src, text = arguments["src"], arguments.get("build_options", "")
        if built := integration.version_in(src):
            return built
        out = folders.within(arguments["root"], folders.DATASET)
        source = integration.source_digest(src, out, BuildOptions.from_keywords(**from_json(text)))
        inputs = integration.digest([src, text, source])
        last = self.last_report(out)
        is_current = last.get("version") == integration.version_in(out)
        if is_current and last["fingerprint"].startswith(inputs):
            return last["fingerprint"]
        return f"{inputs} {uuid.uuid4()}"

    def last_report(self, out: str) -> dict[str, str]:
        """Returns the properties of the newest report on a data set, or none."""
        for report in sorted(self.stored_artifacts(JsonValue), key=lambda one: -one.id):
            texts = {name: value.string_value for name, value in report.custom_properties.items()}
            if texts.get("dataset") == out:
                return texts
        return {}


@component(Driver)
def ExampleGen(
    examples: OutputArtifact[Examples],
    summaries: OutputArtifact[Examples],
    transform_schema: OutputArtifact[Schema],
    transform_config: OutputArtifact[String],
    report: OutputArtifact[JsonValue],
    src: Parameter[str],
    root: Parameter[str],
    build_options: Parameter[str] = "{}",
    fingerprint: Parameter[str] = "",
) -> None:
    """Runs `maskrecords.build` into `ROOT/dataset`, which keeps its shards and class ids.

    Args:
        src: A folder or an annotation file, in any layout, or a data set to take as it is.
        root: The pipeline's folder.
        build_options: The keywords of `maskrecords.build`, as a JSON object.
        fingerprint: Leave this out. A local run sets it, for its cache.

    Outputs:
        examples: The version's records. Its folder is also a data set that `input_fn` can read,
            with rejected.jsonl and unused.jsonl.
        summaries: A small row for each record, for StatisticsGen and Transform.
        transform_schema: Transform's `schema` for those rows.
        transform_config: Transform's `custom_config`, which holds the tables of class ids.
        report: What `maskrecords build --json` prints, with the counts and every rejection.
    """
    options = from_json(build_options)
    dataset, result = _current_version(src, folders.within(root, folders.DATASET), options)

    integration.copy_version(dataset, examples.uri, summaries.uri)
    for artifact in (examples, summaries):
        artifact.splits, artifact.span = list(result.splits), result.version
        examples_utils.set_payload_format(artifact, FORMAT_TF_EXAMPLE)

    io_utils.write_pbtxt_file(
        storage.join(transform_schema.uri, folders.SCHEMA),
        schema_utils.schema_from_feature_spec(integration.transform_feature_spec(result.channels)),
    )
    on_top = options.get("preprocessing_fn") or dataset.manifest.options.get("preprocessing_fn")
    transform_config.value = json.dumps(
        {"classes": result.classes, "labels": result.labels, "on_top": on_top}
    )
    report.value = dataclasses.asdict(result)
    for name in ("samples", "instances", "rejected", "decoded", "removed"):
        report.set_int_custom_property(name, getattr(result, name))
    for name, count in result.files.items():
        report.set_int_custom_property(f"files_{name}", count)
    report.set_string_custom_property("dataset", dataset.root)
    report.set_string_custom_property("version", integration.version_of(dataset.manifest))
    report.set_string_custom_property("fingerprint", fingerprint)


def _current_version(
    src: str, out: str, options: dict[str, Any]
) -> tuple[StoredDataset, BuildResult]:
    if not integration.version_in(src):
        result = build(src, out, **options)
        return open_dataset(out, result.version), result
    if unused := sorted(options.keys() - {"workers"}):
        raise UsageError(
            f"{src} is a data set that is already built, so expected no options for a build, found "
            f"{', '.join(unused)}. Leave them out, or set them under `train` if it has them too."
        )
    dataset = open_dataset(src)
    rejections = [{"path": one.path, "reason": one.reason} for one in dataset.rejections()]
    return dataset, integration.result_of(dataset.root, dataset.manifest, rejections=rejections)
