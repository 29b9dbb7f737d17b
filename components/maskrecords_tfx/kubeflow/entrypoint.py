"""The command of every step's container: TFX's own, between KFP's view of artifacts and TFX's.

KFP's launcher downloads the inputs to local paths, runs this, and uploads the outputs from local
paths. TFX would use the URIs as they are, and cannot read `minio://`.
"""

import argparse
import json
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import yaml

from maskrecords import console
from maskrecords.cli.running import run_command

_LOCAL_FOLDERS = {"minio": "/minio", "s3": "/s3", "gs": "/gcs"}
_LAUNCHERS_OUTPUT = "executor-logs"
_SINGLE_FILES = ("tfx.String", "tfx.JsonValue")


def local_path(uri: str) -> str:
    """Returns where the launcher keeps an artifact. The variable is the launcher's own."""
    scheme, _, path = uri.partition("://")
    if scheme not in _LOCAL_FOLDERS:
        return uri
    return f"{os.environ.get('ARTIFACT_LOCAL_PATH', '')}{_LOCAL_FOLDERS[scheme]}/{path}"


def _artifacts(by_name: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    for name, artifacts in by_name.items():
        yield from ((name, artifact) for artifact in artifacts.get("artifacts", ()))


def _localize(invocation: dict[str, Any], definitions: dict[str, Any]) -> dict[str, str]:
    """Rewrites KFP's description of a step for TFX, and returns the outputs' URIs by name."""
    for name, artifact in _artifacts(invocation.get("inputs", {}).get("artifacts", {})):
        artifact["uri"] = local_path(artifact["uri"])
        # The backend gives inputs no type, and TFX chooses an artifact's class by it.
        artifact["type"] = definitions["artifacts"][name]["artifactType"]

    outputs = invocation["outputs"].get("artifacts", {})
    outputs.pop(_LAUNCHERS_OUTPUT, None)
    uris = {}
    for name, artifact in _artifacts(outputs):
        uris[name], artifact["uri"] = artifact["uri"], local_path(artifact["uri"])
        path = Path(artifact["uri"])
        title = yaml.safe_load(artifact["type"]["instanceSchema"])["title"]
        (path.parent if title in _SINGLE_FILES else path).mkdir(parents=True, exist_ok=True)
    return uris


def _restore(output_file: Path, uris: dict[str, str]) -> None:
    """The launcher takes a URI that a step reports as its own, and uploads nothing to a path."""
    output = json.loads(output_file.read_text())
    for name, artifact in _artifacts(output.get("artifacts", {})):
        artifact["uri"] = uris[name]
    output_file.write_text(json.dumps(output))


@click.command(context_settings={"ignore_unknown_options": True})
@click.option("--executor_class_path", required=True)
@click.option("--json_serialized_invocation_args", "invocation_json", required=True)
@click.option("--json_serialized_inputs_spec_args", "definitions_json", required=True)
@click.argument("beam_args", nargs=-1, type=click.UNPROCESSED)
def command(
    executor_class_path: str,
    invocation_json: str,
    definitions_json: str,
    beam_args: tuple[str, ...],
) -> None:
    """Run one step of a spec from `maskrecords-tfx compile`. KFP calls this."""
    with console.fast_imports():
        from tfx.orchestration.kubeflow.v2.container import kubeflow_v2_run_executor

    logging.getLogger("maskrecords.tfx").setLevel(logging.DEBUG)
    invocation = json.loads(invocation_json)
    uris = _localize(invocation, json.loads(definitions_json))
    arguments = argparse.Namespace(
        executor_class_path=executor_class_path,
        json_serialized_invocation_args=json.dumps(invocation),
        json_serialized_inputs_spec_args=definitions_json,
    )
    kubeflow_v2_run_executor.main((arguments, list(beam_args)))
    _restore(Path(invocation["outputs"]["outputFile"]), uris)


if __name__ == "__main__":
    run_command(command)
