"""Sends a compiled spec to a cluster, through the KFP SDK's client."""

import contextlib
import datetime
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from typing import Any

import kfp
import kfp_server_api
import urllib3
import yaml

from maskrecords import MaskRecordsError, UsageError
from maskrecords.integration import storage
from maskrecords_tfx.kubeflow.options import SubmitOptions, outlives_a_pod

_LOG = logging.getLogger("maskrecords.tfx")

TOKEN_VARIABLE = "KFP_TOKEN"


def submit(path: str, options: SubmitOptions) -> dict[str, str]:
    """Starts a run or makes a recurring one, and returns its `run_id` or `recurring_run_id`."""
    name, definitions, mounted = _read(path)
    texts = dict(assignment.split("=", 1) for assignment in options.param)
    arguments = {key: _argument(key, text, definitions) for key, text in texts.items()}
    if "root" in texts and not outlives_a_pod(texts["root"], mounted):
        _LOG.warning(
            f"--param root={texts['root']} is on none of the spec's volumes, and is no gs:// URL. "
            "The run may fail, or its data set and models may be lost with its pods."
        )
    try:
        # The client prints links, and standard output is for the result.
        with contextlib.redirect_stdout(sys.stderr), warnings.catch_warnings(action="ignore"):
            return _send(path, name, arguments, options)
    except kfp_server_api.ApiException as error:
        raise MaskRecordsError(
            f"{options.host} refused: {error.status} {error.reason}, {error.body!r}. A multi-user "
            f"cluster needs --namespace, and a bearer token in {TOKEN_VARIABLE}."
        ) from error
    except (urllib3.exceptions.HTTPError, TimeoutError) as error:
        raise MaskRecordsError(
            f"{options.host}: expected the KFP API, found no answer from one ({error}). Check the "
            "address, and that a port-forward is still open."
        ) from error


def _read(path: str) -> tuple[str, dict[str, Any], list[str]]:
    """Returns the pipeline's name, the definitions of its parameters, and its volumes' folders."""
    try:
        spec, *platforms = yaml.safe_load_all(storage.read_bytes(path))
        definitions = spec["root"]["inputDefinitions"]["parameters"]
        return spec["pipelineInfo"]["name"], definitions, list(_mounted_folders(platforms))
    except (OSError, yaml.YAMLError, ValueError, LookupError, TypeError) as error:
        raise UsageError(
            f"{path}: expected a spec from `maskrecords-tfx compile`, found another file or none."
        ) from error


def _mounted_folders(documents: list[Any]) -> Iterator[str]:
    for document in filter(None, documents):
        deployment = document["platforms"].get("kubernetes", {}).get("deploymentSpec", {})
        for executor in deployment.get("executors", {}).values():
            yield from (mount["mountPath"] for mount in executor.get("pvcMount", ()))


def _argument(name: str, text: str, definitions: dict[str, Any]) -> str | int:
    if name not in definitions:
        raise UsageError(f"--param: expected one of {', '.join(definitions)}, found {name!r}.")
    if definitions[name]["parameterType"] == "STRING":
        return text
    if not text.isdecimal():
        raise UsageError(f"--param {name}: expected 0 or 1, found {text!r}.")
    return int(text)


def _send(
    path: str, name: str, arguments: dict[str, str | int], options: SubmitOptions
) -> dict[str, str]:
    client = kfp.Client(options.host, existing_token=os.environ.get(TOKEN_VARIABLE))
    experiment = client.create_experiment(options.experiment, namespace=options.namespace)
    job = {
        "experiment_id": experiment.experiment_id,
        "pipeline_package_path": path,
        "params": arguments,
        "pipeline_root": options.pipeline_root,
        "service_account": options.service_account,
    }
    if options.cron:
        recurring = client.create_recurring_run(
            job_name=name, cron_expression=options.cron, max_concurrency=1, no_catchup=True, **job
        )
        return {"recurring_run_id": recurring.recurring_run_id}
    now = datetime.datetime.now(datetime.UTC)
    return {"run_id": client.run_pipeline(job_name=f"{name} {now:%Y-%m-%d %H:%M}", **job).run_id}
