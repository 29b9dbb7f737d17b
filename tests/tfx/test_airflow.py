import json
import os
import subprocess

import pytest

from maskrecords_tfx.config import STAGES
from tests.support import pipelines
from tests.support.pipelines import QUICK_FLAGS, REPOSITORY

pytestmark = pytest.mark.slow

DAGS = REPOSITORY / "deploy/airflow/dags"

DESCRIBE = """
import json, runpy, sys
from airflow.sdk import DAG
[dag] = [value for value in runpy.run_path(sys.argv[1]).values() if isinstance(value, DAG)]
print(json.dumps({
    "schedule": dag.schedule,
    "catchup": dag.catchup,
    "max_active_runs": dag.max_active_runs,
    "params": dag.params.dump(),
    "retries": [task.retries for task in dag.tasks],
    "upstream": {task.task_id: list(task.upstream_task_ids) for task in dag.tasks},
    "modules": sorted({name.partition(".")[0] for name in sys.modules}),
}))
"""

# How often each environment's Airflow prints a line of a task's log.
ECHOES = {".venv-airflow": 1, ".venv-airflow-oldest": 2}


@pytest.fixture(scope="module", params=list(ECHOES))
def airflow(request, tmp_path_factory):
    """Runs a program of Airflow's environment, in a fresh home with the DAG."""
    environment = {
        **{k: v for k, v in os.environ.items() if not k.startswith(("AIRFLOW", "MASKRECORDS_"))},
        "AIRFLOW_HOME": str(tmp_path_factory.mktemp("airflow")),
        "AIRFLOW__CORE__DAGS_FOLDER": str(DAGS),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
    }

    def run(program, *arguments, **variables):
        return subprocess.run(
            [REPOSITORY / request.param / "bin" / program, *arguments],
            env={**environment, **variables},
            cwd=environment["AIRFLOW_HOME"],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
        )

    for arguments in (["db", "migrate"], ["dags", "reserialize"]):
        ended = run("airflow", *arguments)
        assert ended.returncode == 0, ended.stdout
    run.echoes = ECHOES[request.param]
    return run


def test_the_dag_is_nightly_staged_and_light_to_parse(airflow):
    ended = airflow("python", "-c", DESCRIBE, DAGS / "maskrecords_dag.py", MASKRECORDS_SRC="/a b")
    assert ended.returncode == 0, ended.stdout
    dag = json.loads(ended.stdout.splitlines()[-1])

    assert (dag["schedule"], dag["catchup"], dag["max_active_runs"]) == ("0 2 * * *", False, 1)
    stages = list(STAGES)
    assert dag["upstream"] == {name: stages[:n][-1:] for n, name in enumerate(stages)}
    assert min(dag["retries"]) > 0
    assert dag["params"]["src"] == "/a b"
    assert not {"tensorflow", "tfx", "apache_beam", "maskrecords"} & set(dag["modules"])


def test_dags_test_runs_to_a_pushed_model(airflow, src, tmp_path):
    src = src.rename(tmp_path / """Ann's "best" $HOME; {{ ds }} photos""")
    root = tmp_path / "the root"
    conf = {"src": str(src), "root": str(root), "options": QUICK_FLAGS}
    ended = airflow("airflow", "dags", "test", "maskrecords", "--conf", json.dumps(conf))
    assert ended.returncode == 0, ended.stdout[-6000:]

    [model] = pipelines.pushed(root)
    pipelines.assert_segments_any_size(model)
    assert (
        ended.stdout.count("Step example-gen")
        == ended.stdout.count("Step pusher")
        == airflow.echoes
    )
    assert "absl" not in ended.stdout


def test_wrong_parameters_fail_the_run_without_retries(airflow, src, tmp_path):
    conf = {"src": str(src), "root": str(tmp_path / "root"), "options": ["--epochs=none"]}
    ended = airflow("airflow", "dags", "test", "maskrecords", "--conf", json.dumps(conf))
    assert ended.returncode == 1
    assert ended.stdout.count("Error: --epochs: expected") == airflow.echoes
    assert "up_for_retry" not in ended.stdout.lower()
    assert not (tmp_path / "root").exists()


def test_a_misspelt_parameter_fails_the_run_and_a_foreign_one_is_named(airflow, src, tmp_path):
    conf = {"src": str(src), "root": str(tmp_path / "root"), "option": [], "caller": "sensor"}
    ended = airflow("airflow", "dags", "test", "maskrecords", "--conf", json.dumps(conf))
    assert ended.returncode == 1
    assert "no parameter 'option'. Trigger the run again with 'options'" in ended.stdout
    assert "'caller' is ignored" in ended.stdout
    assert not (tmp_path / "root").exists()


def test_a_variable_with_a_relative_path_is_named(airflow):
    ended = airflow("python", DAGS / "maskrecords_dag.py", MASKRECORDS_CONFIG="nightly.yaml")
    assert "MASKRECORDS_CONFIG: expected an absolute path" in ended.stdout
