"""Runs a compiled spec's own container commands as local processes, as KFP's backend would.

It keeps to what the backend's driver and launcher do, which is what TFX's defaults trip over:
artifacts have `minio://` URIs; a step sees only local copies of its inputs, which carry no type;
only the parent folders of its outputs exist; there is one more output, for the logs; and a URI
that a step reports replaces the one that it was given.
"""

import collections
import graphlib
import json
import os
import shutil
import subprocess
from pathlib import Path

from tests.support.pipelines import TFX_BIN


def _copy(source, target):
    """Returns the bytes copied. Object storage holds files only, so no empty folder survives."""
    files = [source] if source.is_file() else list(filter(Path.is_file, source.rglob("*")))
    for file in files:
        copy = target / file.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)
    return sum(file.stat().st_size for file in files)


def _below(folder, uri):
    assert uri.startswith("minio://"), f"The launcher would upload nothing for {uri}."
    return folder / "minio" / uri.removeprefix("minio://")


class Launcher:
    def __init__(self, spec, folder, arguments):
        self.spec, self.folder = spec, folder
        self.tasks = spec["root"]["dag"]["tasks"]
        definitions = spec["root"]["inputDefinitions"]["parameters"]
        assert arguments.keys() <= definitions.keys()
        self.arguments = {k: arguments.get(k, v["defaultValue"]) for k, v in definitions.items()}
        self.artifacts, self.parameters, self.logs = {}, {}, {}
        self.downloaded, self.uploaded = collections.Counter(), collections.Counter()

    def run(self):
        order = {name: task.get("dependentTasks", []) for name, task in self.tasks.items()}
        for name in graphlib.TopologicalSorter(order).static_order():
            self._run_task(name)

    def _value(self, source):
        if "componentInputParameter" in source:
            return self.arguments[source["componentInputParameter"]]
        if output := source.get("taskOutputParameter"):
            return self.parameters[output["producerTask"]][output["outputParameterKey"]]
        return source["runtimeValue"]["constant"]

    def _run_task(self, name):
        task, pod, bucket = self.tasks[name], self.folder / name, self.folder / "bucket"
        component = self.spec["components"][task["componentRef"]["name"]]
        definitions = component.get("outputDefinitions", {})

        inputs = {}
        for key, source in task["inputs"].get("artifacts", {}).items():
            output = source["taskOutputArtifact"]
            inputs[key] = self.artifacts[output["producerTask"]][output["outputArtifactKey"]]
            uri = inputs[key]["uri"]
            self.downloaded[name] += _copy(_below(bucket, uri), _below(pod, uri))
        types = {
            key: value["artifactType"] for key, value in definitions.get("artifacts", {}).items()
        }
        types["executor-logs"] = {"schemaTitle": "system.Artifact", "schemaVersion": "0.0.1"}
        outputs = {
            key: {"type": kind, "uri": f"minio://mlpipeline/v2/artifacts/run/{name}/{key}"}
            for key, kind in types.items()
        }
        for output in outputs.values():
            _below(pod, output["uri"]).parent.mkdir(parents=True, exist_ok=True)
        _below(pod, outputs["executor-logs"]["uri"]).touch()

        output_file = pod / "kfp_outputs" / "output_metadata.json"
        parameters = task["inputs"].get("parameters", {})
        invocation = {
            "inputs": {
                "parameterValues": {key: self._value(v) for key, v in parameters.items()},
                "artifacts": {key: {"artifacts": [value]} for key, value in inputs.items()},
            },
            "outputs": {
                "parameters": {
                    key: {"outputFile": str(pod / "outputs" / key)}
                    for key in definitions.get("parameters", ())
                },
                "artifacts": {key: {"artifacts": [value]} for key, value in outputs.items()},
                "outputFile": str(output_file),
            },
        }
        self._run_container(name, component, invocation, pod)

        reported = json.loads(output_file.read_text())
        self.parameters[name] = reported.get("parameterValues", {})
        self.artifacts[name] = {}
        for key, output in outputs.items():
            for update in reported.get("artifacts", {}).get(key, {}).get("artifacts", ()):
                output.update({field: update[field] for field in ("uri", "metadata")})
            self.uploaded[name] += _copy(_below(pod, output["uri"]), _below(bucket, output["uri"]))
            self.artifacts[name][key] = {
                "name": str(sum(map(len, self.artifacts.values())) + 1),
                "uri": output["uri"],
                "metadata": {**output.get("metadata", {}), "display_name": key},
            }
        shutil.rmtree(pod)

    def _run_container(self, name, component, invocation, pod):
        container = self.spec["deploymentSpec"]["executors"][component["executorLabel"]][
            "container"
        ]
        words = [*container["command"], *container["args"]]
        ended = subprocess.run(
            [word.replace("{{$}}", json.dumps(invocation)) for word in words],
            env={
                **os.environ,
                "PATH": f"{TFX_BIN}{os.pathsep}{os.environ['PATH']}",
                "ARTIFACT_LOCAL_PATH": str(pod),
            },
            cwd=pod,
            capture_output=True,
            text=True,
            timeout=600,
        )
        self.logs[name] = ended.stderr
        assert ended.returncode == 0, f"{name} failed:\n{ended.stderr[-4000:]}"
