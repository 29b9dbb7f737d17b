"""Wires the components into the pipeline, which is the same for every scheduler."""

import json
import os
from collections.abc import Mapping
from typing import Any

import tensorflow_data_validation as tfdv
from tfx import components
from tfx.dsl.components.base.base_node import BaseNode
from tfx.orchestration import metadata
from tfx.orchestration.pipeline import Pipeline
from tfx.proto.trainer_pb2 import EvalArgs

from maskrecords import UsageError
from maskrecords.integration import ownership, storage, training_digest
from maskrecords_tfx import folders, functions
from maskrecords_tfx.config import PipelineConfig, to_json
from maskrecords_tfx.evaluator import Evaluator
from maskrecords_tfx.example_gen import ExampleGen
from maskrecords_tfx.gate import AnomalyGate
from maskrecords_tfx.internals import set_custom_config
from maskrecords_tfx.schema import PinnedSchema

# StatisticsGen and Transform read only the small summary rows, so they need no worker processes.
BEAM_ARGS = (
    # DirectRunner would first try Prism, which downloads a binary.
    "--runner=apache_beam.runners.portability.fn_api_runner.FnApiRunner",
    # Unless an image is named, TFX packs itself into an sdist for remote workers, at every step.
    "--sdk_container_image=unused",
)

# A class name is validated only if it is in the histogram, which by default holds 1,000 names.
_MOST_NAMES = 1_000_000


def parameters_of(config: PipelineConfig) -> dict[str, Any]:
    """Returns the values that Kubeflow lets each run change."""
    return {
        "src": storage.locate(config.src),
        "root": storage.locate(config.root),
        "build_options": to_json(config.build),
        "train_options": to_json(config.train),
        "blessing_options": to_json(config.blessing),
        "schema_file": storage.locate(config.schema_file) if config.schema_file else "",
        "accept_changes": int(config.accept_changes),
    }


def create_steps(parameters: Mapping[str, Any]) -> list[BaseNode]:
    """Returns the components, for the values of `parameters_of` or for run-time parameters."""
    root = parameters["root"]
    example_gen = ExampleGen(
        src=parameters["src"], root=root, build_options=parameters["build_options"]
    ).with_id("example-gen")
    data = example_gen.outputs

    statistics = components.StatisticsGen(
        examples=data["summaries"],
        stats_options=tfdv.StatsOptions(num_rank_histogram_buckets=_MOST_NAMES),
    ).with_id("statistics-gen")
    schema = PinnedSchema(
        examples=data["examples"],
        root=root,
        schema_file=parameters["schema_file"],
        accept_changes=parameters["accept_changes"],
    ).with_id("pinned-schema")
    validator = components.ExampleValidator(
        statistics=statistics.outputs["statistics"], schema=schema.outputs["schema"]
    ).with_id("example-validator")
    gate = AnomalyGate(
        anomalies=validator.outputs["anomalies"],
        schema=schema.outputs["schema"],
        examples=data["examples"],
    ).with_id("anomaly-gate")

    transform = components.Transform(
        examples=data["summaries"],
        schema=data["transform_schema"],
        preprocessing_fn=f"{functions.__name__}.preprocessing_fn",
        materialize=False,
        disable_statistics=True,
        disable_analyzer_cache=True,
    ).with_id("transform")
    set_custom_config(transform, data["transform_config"].future()[0].value)
    transform.add_upstream_node(gate)
    trainer = components.Trainer(
        examples=data["examples"],
        transform_graph=transform.outputs["transform_graph"],
        run_fn=f"{functions.__name__}.run_fn",
        # Trainer would insist on a split named eval. `run_fn` finds the held-out samples itself.
        eval_args=EvalArgs(splits=["train"]),
    ).with_id("trainer")
    set_custom_config(trainer, parameters["train_options"])

    evaluator = Evaluator(
        examples=data["examples"],
        model=trainer.outputs["model"],
        root=root,
        blessing_options=parameters["blessing_options"],
    ).with_id("evaluator")
    pusher = components.Pusher(
        model=trainer.outputs["model"],
        model_blessing=evaluator.outputs["blessing"],
        push_destination=evaluator.outputs["push_destination"].future()[0].value,
    ).with_id("pusher")
    return [example_gen, statistics, schema, validator, gate, transform, trainer, evaluator, pusher]


def create_pipeline(config: PipelineConfig) -> Pipeline:
    """Returns the TFX pipeline, with its artifacts and its SQLite metadata in `config.root`."""
    parameters = parameters_of(config)
    root = parameters["root"]
    train_options = json.loads(parameters["train_options"])
    # Trainer's cache sees only the names of a user's network, weights and keys, not their content.
    train_options[functions.FINGERPRINT] = training_digest(config.train, config.train.keys)
    parameters["train_options"] = json.dumps(train_options, sort_keys=True)
    _make_root(root)
    return Pipeline(
        pipeline_name=config.name,
        pipeline_root=storage.join(root, folders.ARTIFACTS),
        components=create_steps(parameters),
        metadata_connection_config=metadata.sqlite_metadata_connection_config(
            storage.join(root, folders.METADATA)
        ),
        enable_cache=config.cache,
        beam_pipeline_args=list(BEAM_ARGS),
    )


def _make_root(root: str) -> None:
    if storage.is_remote(root) or set(root) & set("*?["):
        raise UsageError(
            "ROOT: expected a folder on a disk, for SQLite, with none of * ? [ in its path, which "
            f"TFX reads as a pattern; found {root!r}. Name another."
        )
    ownership.check_folder(root, "ROOT")
    os.makedirs(root, exist_ok=True)
