"""The component that brings a data set up to date, and hands its version to stock components."""

import dataclasses
import json
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from tensorflow_transform.tf_metadata import schema_utils
from tfx import types
from tfx.components.util import examples_utils
from tfx.dsl.components.base import base_component, executor_spec
from tfx.orchestration.portable.data_types import ExecutionInfo
from tfx.proto import example_gen_pb2
from tfx.types import artifact_utils, standard_artifacts
from tfx.types.component_spec import ChannelParameter, ExecutionParameter
from tfx.utils import io_utils

import maskrecords
from maskrecords import storage
from maskrecords.building import transform_graph
from maskrecords.building.options import BuildOptions
from maskrecords.formats.detection import survey_source
from maskrecords.ops import summary_rows
from maskrecords.records.manifest import find_manifest
from maskrecords.versions import fingerprints
from maskrecords_tfx import folders, snapshots
from maskrecords_tfx.caching import FingerprintDriver
from maskrecords_tfx.config import from_json
from maskrecords_tfx.executing import Artifacts, StepExecutor

_COUNTS = ("samples", "instances", "rejected", "decoded", "removed")


class Spec(types.ComponentSpec):
    PARAMETERS: ClassVar = {
        "src": ExecutionParameter(type=str),
        "root": ExecutionParameter(type=str),
        "build_options": ExecutionParameter(type=str),
    }
    INPUTS: ClassVar[dict[str, Any]] = {}
    OUTPUTS: ClassVar = {
        "examples": ChannelParameter(type=standard_artifacts.Examples),
        "summaries": ChannelParameter(type=standard_artifacts.Examples),
        "transform_schema": ChannelParameter(type=standard_artifacts.Schema),
        "transform_config": ChannelParameter(type=standard_artifacts.String),
        "report": ChannelParameter(type=standard_artifacts.JsonValue),
    }


def _store(parameters: Mapping[str, Any]) -> str:
    return storage.join(storage.locate(parameters["root"]), folders.DATASET)


class Driver(FingerprintDriver):
    """Follows every file and annotation that the layout reads, at any depth, and no other."""

    def dependencies(self, execution: ExecutionInfo) -> Iterator[object]:
        parameters = execution.exec_properties
        options = BuildOptions.from_keywords(**from_json(parameters["build_options"]))
        storage.configure(options.beam_args)
        previous = find_manifest(_store(parameters))
        pinned = previous.mask_meaning if previous else None
        survey = survey_source(parameters["src"], options, pinned)
        yield (
            fingerprints.DECODER_VERSION,
            transform_graph.ANALYSIS_VERSION,
            transform_graph.code_of(options.preprocessing_fn),
        )
        yield survey.layout, survey.loader.meaning.model_dump_json(), survey.classes, survey.labels
        yield survey.rejections, survey.skipped
        yield from survey.entries


class Executor(StepExecutor):
    def run(self, inputs: Artifacts, outputs: Artifacts, parameters: Mapping[str, Any]) -> None:
        options = from_json(parameters["build_options"])
        result = maskrecords.build(parameters["src"], _store(parameters), **options)
        dataset = maskrecords.open_dataset(_store(parameters), result.version)

        snapshots.write_records(dataset, outputs["examples"].uri)
        snapshots.write_summaries(dataset, outputs["summaries"].uri)
        for artifact in (outputs["examples"], outputs["summaries"]):
            artifact.split_names = artifact_utils.encode_split_names(list(result.splits))
            artifact.span = result.version
            examples_utils.set_payload_format(artifact, example_gen_pb2.FORMAT_TF_EXAMPLE)

        io_utils.write_pbtxt_file(
            storage.join(outputs["transform_schema"].uri, folders.SCHEMA),
            schema_utils.schema_from_feature_spec(summary_rows.feature_spec(result.channels)),
        )
        outputs["transform_config"].value = json.dumps(
            {
                "classes": result.classes,
                "labels": result.labels,
                "on_top": options.get("preprocessing_fn"),
            }
        )
        outputs["report"].value = dataclasses.asdict(result)
        for name in _COUNTS:
            outputs["report"].set_int_custom_property(name, getattr(result, name))


class ExampleGen(base_component.BaseComponent):
    """Runs `maskrecords.build` into `ROOT/dataset`, which keeps its shards and class ids.

    Args:
        src: A folder or an annotation file, in any layout.
        root: The pipeline's folder.
        build_options: The keywords of `maskrecords.build`, as a JSON object.

    Outputs:
        examples: The version's records. Its folder is a data set too, for `input_fn`.
        summaries: A small row for each record, for StatisticsGen and Transform.
        transform_schema: Transform's `schema` for those rows.
        transform_config: Transform's `custom_config`: the tables of class ids.
        report: What `maskrecords build --json` prints, with the counts and every rejection.
    """

    SPEC_CLASS = Spec
    EXECUTOR_SPEC = executor_spec.ExecutorClassSpec(Executor)
    DRIVER_CLASS = Driver

    def __init__(self, *, src: Any, root: Any, build_options: Any = "{}") -> None:
        outputs = {name: types.Channel(type=output.type) for name, output in Spec.OUTPUTS.items()}
        super().__init__(Spec(src=src, root=root, build_options=build_options, **outputs))
