"""Rebuilds the data, validates it, trains a model, and pushes it if it is good enough.

Each task runs one stage of `maskrecords-tfx run` in TFX's own environment, so a training that
fails is retried without rebuilding the data. See docs/airflow.md in the maskrecords repository.
"""

import datetime
import difflib
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from airflow.sdk import DAG, BaseOperator, Context, Param, chain

try:
    from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException
except ImportError:  # Airflow 3.0 and 3.1 have them here, which later ones deprecate.
    from airflow.exceptions import AirflowFailException, AirflowSkipException

STAGES = ("data", "validate", "train", "push")

_WRONG_CALL = 2
_ABSOLUTE = r"^(/|[a-z0-9]+://)"
_SCHEDULE = os.environ.get("MASKRECORDS_SCHEDULE", "0 2 * * *") or None


def _program() -> str:
    """Returns the `maskrecords-tfx` to run: the one that is named, or that of this clone."""
    named = os.environ.get("MASKRECORDS_TFX")
    return named or str(Path(__file__).resolve().parent / "../../../.venv-tfx/bin/maskrecords-tfx")


def _path(variable: str, description: str) -> Param:
    """A worker's current folder is anyone's guess, so a path is absolute or a URL."""
    default = os.environ.get(variable) or None
    # Airflow would refuse the schedule too, but without naming the variable.
    if _SCHEDULE and default and not re.match(_ABSOLUTE, default):
        raise ValueError(
            f"{variable}: expected an absolute path or a URL, found {default!r}. Write it in full."
        )
    return Param(default, type=["null", "string"], pattern=_ABSOLUTE, description=description)


class Stage(BaseOperator):
    """Runs the stage that its task id names. Parameters are arguments; no shell sees them."""

    _process: subprocess.Popen[str] | None = None

    def execute(self, context: Context) -> dict[str, Any]:
        params = context["params"]
        self._check_names(context["dag_run"].conf or {})
        command = [
            *(_program(), "run", "--stage", self.task_id, "--json"),
            *(path for path in (params["src"], params["root"]) if path),
            *([f"--config={params['config']}"] if params["config"] else []),
            *(["--accept-changes"] if params["accept_changes"] else []),
            *(params["options"] or []),
        ]
        # A config's `model: nets.py:unet` is looked for in the current folder.
        folder = os.path.dirname(params["config"] or "")
        result = self._run(command, folder if os.path.isdir(folder) else None)
        if result["blessed"] is False:
            raise AirflowSkipException("Not pushed: " + " ".join(result["reasons"]))
        return {name: result[name] for name in ("steps", "artifacts", "metrics", "page", "pushed")}

    def _check_names(self, conf: dict[str, Any]) -> None:
        """Airflow takes any name, and whatever triggers the DAG may add some of its own."""
        for name in sorted(conf.keys() - _params.keys()):
            if meant := difflib.get_close_matches(name.lower(), _params, cutoff=0.8):
                raise AirflowFailException(
                    f"There is no parameter {name!r}. Trigger the run again with {meant[0]!r}."
                )
            self.log.warning("%r is ignored. The parameters are %s.", name, ", ".join(_params))

    def _run(self, command: list[str], folder: str | None) -> dict[str, Any]:
        if not os.path.isfile(command[0]):
            raise AirflowFailException(
                f"Expected maskrecords-tfx at {command[0]}, found no file. Run `make .venv-tfx`, "
                "or set MASKRECORDS_TFX to its absolute path."
            )
        self.log.info("Running %s", command)
        with tempfile.TemporaryFile() as output:
            self._process = subprocess.Popen(
                command, cwd=folder, stdout=output, stderr=subprocess.PIPE, errors="replace"
            )
            with self._process as process:
                try:
                    for line in process.stderr or ():
                        self.log.info("%s", line.rstrip())
                except BaseException:
                    self.on_kill()
                    raise
            if process.returncode == _WRONG_CALL:
                raise AirflowFailException("The parameters are wrong; a retry would not help.")
            if process.returncode:
                raise RuntimeError(f"The stage ended with status {process.returncode}.")
            output.seek(0)
            # The result is the last line; a user's own model may have printed before it.
            return json.loads(output.read().splitlines()[-1])

    def on_kill(self) -> None:
        if self._process:
            self._process.terminate()


_params = {
    "src": _path("MASKRECORDS_SRC", "The images and labels. Give it and root, or neither."),
    "root": _path("MASKRECORDS_ROOT", "The pipeline's folder. Models go to its serving/."),
    "config": _path("MASKRECORDS_CONFIG", "A YAML file of options, which may hold src and root."),
    "options": Param(
        [],
        type=["null", "array"],
        items={"type": "string"},
        description="More arguments for `maskrecords-tfx run`, one a line, such as --epochs=20.",
    ),
    "accept_changes": Param(
        False, type="boolean", description="Accept today's classes, labels, channels and depth."
    ),
}

with DAG(
    "maskrecords",
    doc_md=__doc__,
    schedule=_SCHEDULE,
    start_date=datetime.datetime(2025, 1, 1, tzinfo=datetime.UTC),
    catchup=False,
    # Each stage takes up what the last run in ROOT left, so runs must not interleave.
    max_active_runs=1,
    default_args={"retries": 2, "retry_delay": datetime.timedelta(minutes=5)},
    params=_params,
    tags={"maskrecords", "tfx"},
) as dag:
    chain(*(Stage(task_id=stage) for stage in STAGES))
