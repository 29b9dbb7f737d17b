"""Compiles the pipeline with TFX, and mends what open-source KFP would reject or misread."""

from typing import Any

import yaml
from tfx.orchestration.data_types import RuntimeParameter
from tfx.orchestration.kubeflow.v2 import kubeflow_v2_dag_runner as runner
from tfx.orchestration.pipeline import Pipeline

from maskrecords import UsageError
from maskrecords.integration import ownership, storage
from maskrecords_tfx.config import PipelineConfig
from maskrecords_tfx.kubeflow.options import ClusterOptions, outlives_a_pod
from maskrecords_tfx.pipeline import BEAM_ARGS, create_steps, parameters_of

_COMMAND = ("python", "-m", "maskrecords_tfx.kubeflow.entrypoint")
_HEADER = b"# Compiled by maskrecords-tfx.\n"


def compile_pipeline(config: PipelineConfig, cluster: ClusterOptions, path: str) -> None:
    """Writes the spec, with the config's values as the defaults of its run-time parameters."""
    if not path.endswith((".yaml", ".yml")):
        raise UsageError(f"--output: expected a name that ends in .yaml, for KFP, found {path!r}.")
    location = storage.locate(path)
    ownership.claim(location, _is_compiled_spec, "name another --output")
    defaults = parameters_of(config)
    _check_root(defaults["root"], cluster)

    spec = _compile(config.name, defaults, cluster.image)
    for name, definition in spec["root"]["inputDefinitions"]["parameters"].items():
        definition.update(defaultValue=defaults[name], isOptional=True)
    for task in spec["root"]["dag"]["tasks"].values():
        _mend_task(task)
    for component in spec["components"].values():
        _mend_outputs(component.get("outputDefinitions", {}))
    executors = spec["deploymentSpec"]["executors"]
    first, trainer = (
        executors[spec["components"][step]["executorLabel"]]["container"]
        for step in ("example-gen", "trainer")
    )
    first["command"] += ["--keep-runs", str(cluster.keep_runs)]
    if gpus := config.train.gpus:
        trainer["command"] += ["--gpus", str(gpus)]
        trainer["resources"] = {"accelerator": _accelerator(cluster.gpu_type, str(gpus))}
    documents = [spec]
    if cluster.volume:
        deployment = {"executors": {name: {"pvcMount": _mounts(cluster)} for name in executors}}
        documents.append({"platforms": {"kubernetes": {"deploymentSpec": deployment}}})
    storage.write_bytes(location, _HEADER + yaml.safe_dump_all(documents).encode())


def _is_compiled_spec(path: str) -> bool:
    return storage.read_bytes(path).startswith(_HEADER)


def _check_root(root: str, cluster: ClusterOptions) -> None:
    """Refuses a ROOT on a pod's own disk, where the data set and models would be lost unnoticed."""
    folders = cluster.folders
    if not outlives_a_pod(root, folders):
        fix = "Give, for example, --volume cells:/mnt/cells with the ROOT /mnt/cells/root."
        if folders:
            fix = f"Give a ROOT in {' or '.join(folders)}, or add a --volume that holds it."
        raise UsageError(
            "ROOT: expected a folder that outlives a pod and that TFX's Pusher can write to: one "
            f"on a --volume, or a gs:// URL; found {root!r}. {fix}"
        )


def _compile(name: str, defaults: dict[str, Any], image: str) -> dict[str, Any]:
    """Returns the inner spec. TFX wraps it in a job for Vertex AI, which KFP does not load."""
    parameters = {key: RuntimeParameter(key, ptype=type(value)) for key, value in defaults.items()}
    pipeline = Pipeline(
        pipeline_name=name,
        pipeline_root="",
        components=create_steps(parameters),
        beam_pipeline_args=list(BEAM_ARGS),
    )
    settings = runner.KubeflowV2DagRunnerConfig(
        default_image=image, default_commands=list(_COMMAND), use_pipeline_spec_2_1=True
    )
    return runner.KubeflowV2DagRunner(settings).run(pipeline, write_out=False)["pipelineSpec"]


def _mend_task(task: dict[str, Any]) -> None:
    # KFP's cache sees parameters and not files, so a cached ExampleGen would be stale for ever.
    task["cachingOptions"] = {"enableCache": False}
    for parameter in task["inputs"].get("parameters", {}).values():
        if source := parameter.get("taskOutputParameter"):
            # TFX names the producer `<id>_task`, but the task is called `<id>`.
            source["producerTask"] = source["producerTask"].removesuffix("_task")


def _mend_outputs(outputs: dict[str, Any]) -> None:
    """TFX gives a value as a parameter and an artifact of one name, which KFP's SDK mixes up."""
    for name in outputs.get("parameters", ()):
        del outputs["artifacts"][name]


def _accelerator(kind: str, count: str) -> dict[str, str]:
    """Returns the request for GPUs. Older backends read the first two keys, newer the others."""
    return {"type": kind, "count": count, "resourceType": kind, "resourceCount": count}


def _mounts(cluster: ClusterOptions) -> list[dict[str, Any]]:
    return [
        {
            "constant": claim,
            "pvcNameParameter": {"runtimeValue": {"constant": claim}},
            "mountPath": folder,
        }
        for claim, folder in cluster.mounts
    ]
