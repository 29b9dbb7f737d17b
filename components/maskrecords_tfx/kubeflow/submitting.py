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
from maskrecords_tfx.config import from_json
from maskrecords_tfx.kubeflow.options import SubmitOptions, outlives_a_pod
from maskrecords_tfx.kubeflow.paths import check_visible

_LOG = logging.getLogger("maskrecords.tfx")

TOKEN_VARIABLE = "KFP_TOKEN"

_NOT_ALLOWED = (400, 401, 403)  # KFP answers a missing namespace with 400.


class _Client(kfp.Client):
    def get_kfp_healthz(self, sleep_duration: int = 1) -> Any:
        """Raises the server's refusal. The SDK logs its traceback, and then reports a timeout."""
        refusals: list[Any] = []

        def hold_back(record: logging.LogRecord) -> bool:
            error = record.exc_info and record.exc_info[1]
            if is_refusal := isinstance(error, kfp_server_api.ApiException):
                refusals.append(error)
            return not is_refusal

        logging.root.addFilter(hold_back)
        try:
            return super().get_kfp_healthz(sleep_duration)
        except TimeoutError as timeout:
            raise (refusals[-1] if refusals else timeout) from None
        finally:
            logging.root.removeFilter(hold_back)


def submit(path: str, options: SubmitOptions) -> dict[str, str]:
    """Starts a run or makes a recurring one, and returns its `run_id` or `recurring_run_id`."""
    name, definitions, mounted = _read(path)
    texts = dict(assignment.split("=", 1) for assignment in options.param)
    arguments = {key: _argument(key, text, definitions) for key, text in texts.items()}
    _warn_of_paths(texts, mounted)
    accepts = arguments.get(
        "accept_changes", definitions.get("accept_changes", {}).get("defaultValue")
    )
    if options.cron and accepts:
        _LOG.warning(
            "accept_changes is 1, so every run of this schedule accepts any new class or label. "
            "To stop on those, submit it with --param accept_changes=0 instead."
        )
    try:
        # The client prints links, and standard output is for the result.
        with contextlib.redirect_stdout(sys.stderr), warnings.catch_warnings(action="ignore"):
            return _send(path, name, arguments, options)
    except kfp_server_api.ApiException as error:
        fix = f"A multi-user cluster needs --namespace, and a bearer token in {TOKEN_VARIABLE}."
        if error.status not in _NOT_ALLOWED:
            fix = "Check the address, and that KFP is running there."
        raise MaskRecordsError(
            f"{options.host} refused: {error.status} {error.reason}, {error.body!r}. {fix}"
        ) from error
    except (urllib3.exceptions.HTTPError, TimeoutError) as error:
        raise MaskRecordsError(
            f"{options.host}: expected the KFP API, found no answer from one ({error}). Check the "
            "address, and that a port-forward is still open."
        ) from error


def _warn_of_paths(texts: dict[str, str], mounted: list[str]) -> None:
    if "root" in texts and not outlives_a_pod(texts["root"], mounted):
        _LOG.warning(
            f"--param root={texts['root']} is on none of the spec's volumes, and is no gs:// URL. "
            "The run may fail, or its data set and models may be lost with its pods."
        )
    for name in ("src", "schema_file"):
        if texts.get(name):
            check_visible(f"--param {name}", texts[name], mounted)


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
    if name.endswith("_options"):
        try:
            from_json(text)
        except UsageError as error:
            raise UsageError(f"--param {name}: {error}") from None
    if definitions[name]["parameterType"] == "STRING":
        return text
    if not text.isdecimal():
        raise UsageError(f"--param {name}: expected 0 or 1, found {text!r}.")
    return int(text)


def _send(
    path: str, name: str, arguments: dict[str, str | int], options: SubmitOptions
) -> dict[str, str]:
    client = _Client(options.host, existing_token=os.environ.get(TOKEN_VARIABLE))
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
