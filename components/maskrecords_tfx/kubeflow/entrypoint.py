"""The command of every step's container. It runs TFX's own, and translates the artifacts' URIs.

KFP's launcher downloads the inputs to local paths, runs this, and uploads the outputs from local
paths. TFX would use the URIs as they are, and cannot read `minio://`.
"""

import json
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import yaml

from maskrecords.integration import fast_imports, running

_LOCAL_FOLDERS = {"minio": "/minio", "s3": "/s3", "gs": "/gcs"}
_LAUNCHERS_OUTPUT = "executor-logs"
_SINGLE_FILES = ("tfx.String", "tfx.JsonValue")


def _local_path(uri: str) -> str:
    """Returns the local path at which KFP's launcher keeps an artifact."""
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
        artifact["uri"] = _local_path(artifact["uri"])
        # The backend gives inputs no type, and TFX chooses an artifact's class by it.
        artifact["type"] = definitions["artifacts"][name]["artifactType"]

    outputs = invocation["outputs"].get("artifacts", {})
    outputs.pop(_LAUNCHERS_OUTPUT, None)
    uris = {}
    for name, artifact in _artifacts(outputs):
        uris[name], artifact["uri"] = artifact["uri"], _local_path(artifact["uri"])
        path = Path(artifact["uri"])
        title = yaml.safe_load(artifact["type"]["instanceSchema"])["title"]
        (path.parent if title in _SINGLE_FILES else path).mkdir(parents=True, exist_ok=True)
    return uris


def _restore(output_file: Path, uris: dict[str, str]) -> None:
    """Puts the URIs back into the step's report. The launcher would not upload to a local path."""
    output = json.loads(output_file.read_text())
    for name, artifact in _artifacts(output.get("artifacts", {})):
        artifact["uri"] = uris[name]
    output_file.write_text(json.dumps(output))


@click.command(context_settings={"ignore_unknown_options": True})
@click.option("--executor_class_path", required=True)
@click.option("--json_serialized_invocation_args", required=True)
@click.option("--json_serialized_inputs_spec_args", required=True)
@click.argument("beam_args", nargs=-1, type=click.UNPROCESSED)
def command(beam_args: tuple[str, ...], **flags: str) -> None:
    """Run one step of a spec from `maskrecords-tfx compile`. KFP calls this."""
    with fast_imports():
        from maskrecords_tfx.internals import run_container_step

    logging.getLogger("maskrecords.tfx").setLevel(logging.DEBUG)
    invocation = json.loads(flags["json_serialized_invocation_args"])
    uris = _localize(invocation, json.loads(flags["json_serialized_inputs_spec_args"]))
    flags["json_serialized_invocation_args"] = json.dumps(invocation)
    run_container_step(flags, beam_args)
    _restore(Path(invocation["outputs"]["outputFile"]), uris)


if __name__ == "__main__":
    running.run_command(command)
