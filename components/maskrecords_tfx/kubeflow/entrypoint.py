"""The command of every step's container. It runs TFX's own, and translates the artifacts' URIs.

KFP's launcher downloads the inputs to local paths, runs this, and uploads the outputs from local
paths. TFX would use the URIs as they are, and cannot read `minio://`. Large artifacts stay in ROOT,
and the launcher gets only a reference to each.
"""

import json
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import yaml

from maskrecords.integration import running
from maskrecords_tfx.availability import loading_tfx
from maskrecords_tfx.config import from_json
from maskrecords_tfx.kubeflow import run_folders
from maskrecords_tfx.kubeflow.options import KEPT_RUNS

_LOCAL_FOLDERS = {"minio": "/minio", "s3": "/s3", "gs": "/gcs"}
_LAUNCHERS_OUTPUT = "executor-logs"
_SINGLE_FILES = ("tfx.String", "tfx.JsonValue")
_LARGE = ("tfx.Examples", "tfx.Model", "tfx.ModelEvaluation", "tfx.PushedModel")


def _local_path(uri: str) -> str:
    """Returns the local path at which KFP's launcher keeps an artifact."""
    scheme, _, path = uri.partition("://")
    if scheme not in _LOCAL_FOLDERS:
        return uri
    return f"{os.environ.get('ARTIFACT_LOCAL_PATH', '')}{_LOCAL_FOLDERS[scheme]}/{path}"


def _artifacts(by_name: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    for name, artifacts in by_name.items():
        yield from ((name, artifact) for artifact in artifacts.get("artifacts", ()))


def _localize_inputs(invocation: dict[str, Any], definitions: dict[str, Any]) -> str | None:
    """Rewrites the inputs for TFX, and returns the run's folder if one of them refers to it."""
    run = None
    for name, artifact in _artifacts(invocation.get("inputs", {}).get("artifacts", {})):
        artifact["uri"] = _local_path(artifact["uri"])
        if reference := run_folders.follow(Path(artifact["uri"])):
            run, artifact["uri"] = reference
        # The backend gives inputs no type, and TFX chooses an artifact's class by it.
        artifact["type"] = definitions["artifacts"][name]["artifactType"]
    return run


def _localize_outputs(invocation: dict[str, Any], run: str | None) -> dict[str, str]:
    """Rewrites the outputs for TFX, and returns their URIs by name."""
    outputs = invocation["outputs"].setdefault("artifacts", {})
    outputs.pop(_LAUNCHERS_OUTPUT, None)
    uris = {}
    for name, artifact in _artifacts(outputs):
        uris[name], artifact["uri"] = artifact["uri"], _local_path(artifact["uri"])
        path = Path(artifact["uri"])
        title = yaml.safe_load(artifact["type"]["instanceSchema"])["title"]
        (path.parent if title in _SINGLE_FILES else path).mkdir(parents=True, exist_ok=True)
        if run and title in _LARGE:
            artifact["uri"] = run_folders.refer(path, run, name)
    return uris


def _add_value_artifacts(outputs: dict[str, Any]) -> None:
    """TFX reads each output parameter from an artifact of its name, which the spec leaves out."""
    kind = {"instanceSchema": "title: tfx.String\ntype: object\n"}
    for name in outputs.get("parameters", {}).keys() - outputs["artifacts"].keys():
        file = Path(outputs["outputFile"]).with_name(f"{name}.value")
        file.parent.mkdir(parents=True, exist_ok=True)
        outputs["artifacts"][name] = {"artifacts": [{"uri": str(file), "type": kind}]}


def _restore(output_file: Path, uris: dict[str, str]) -> None:
    """Puts the URIs back into the step's report. The launcher would not upload to a local path."""
    output = json.loads(output_file.read_text())
    output["artifacts"] = {name: output["artifacts"][name] for name in uris}
    for name, artifact in _artifacts(output["artifacts"]):
        artifact["uri"] = uris[name]
    output_file.write_text(json.dumps(output))


@click.command(context_settings={"ignore_unknown_options": True})
@click.option("--keep-runs", default=KEPT_RUNS, help="For the first step, which prunes ROOT/runs.")
@click.option(
    "--gpus", default=0, help="For the Trainer: the number of GPUs that its pod asks for."
)
@click.option("--executor_class_path", required=True)
@click.option("--json_serialized_invocation_args", required=True)
@click.option("--json_serialized_inputs_spec_args", required=True)
@click.argument("beam_args", nargs=-1, type=click.UNPROCESSED)
def command(beam_args: tuple[str, ...], keep_runs: int, gpus: int, **flags: str) -> None:
    """Run one step of a spec from `maskrecords-tfx compile`. KFP calls this."""
    with loading_tfx():
        from maskrecords_tfx.internals import run_container_step

    logging.getLogger("maskrecords.tfx").setLevel(logging.DEBUG)
    invocation = json.loads(flags["json_serialized_invocation_args"])
    parameters = invocation.get("inputs", {}).get("parameterValues", {})
    if gpus:
        # A run's own `train_options` replace all the compiled ones, but the pod keeps its GPUs.
        options = {"gpus": gpus} | from_json(parameters["custom_config"])
        parameters["custom_config"] = json.dumps(options)
    run = _localize_inputs(invocation, json.loads(flags["json_serialized_inputs_spec_args"]))
    if "src" in parameters:
        run = run_folders.start(parameters["root"], keep_runs)
    uris = _localize_outputs(invocation, run)
    _add_value_artifacts(invocation["outputs"])
    flags["json_serialized_invocation_args"] = json.dumps(invocation)
    run_container_step(flags, beam_args)
    _restore(Path(invocation["outputs"]["outputFile"]), uris)


if __name__ == "__main__":
    running.run_command(command)
