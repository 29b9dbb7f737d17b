import http.server
import json
import re
import socket
import subprocess
import threading

import kfp
import numpy as np
import pytest
import yaml
from kfp import dsl, kubernetes

from maskrecords_tfx.cli import group
from maskrecords_tfx.config import STAGES
from tests.support import pipelines
from tests.support.kfp_launcher import Launcher
from tests.support.kfp_local import run_locally
from tests.support.pipelines import QUICK_FLAGS, REPOSITORY
from tests.support.sources import save_image
from tests.support.surveys import write

IMAGE = "registry.example.com/maskrecords:1"
CLUSTER = ["--image", IMAGE, "--volume", "maskrecords:/mnt/maskrecords"]


@pytest.fixture
def compile_spec(cli, tmp_path):
    def run(*flags):
        path = tmp_path / "pipeline.yaml"
        config = REPOSITORY / "deploy/kubeflow/config.yaml"
        outcome = cli("compile", "--config", config, *CLUSTER, "-o", path, *flags, command=group)
        assert outcome.status == 0, outcome.err
        return path

    return run


def documents(path):
    return list(yaml.safe_load_all(path.read_text()))


def test_the_sdk_loads_the_spec_with_its_run_time_parameters(compile_spec):
    loaded = kfp.components.load_component_from_file(str(compile_spec("--epochs", 7)))
    assert {name: spec.default for name, spec in loaded.component_spec.inputs.items()} == {
        "src": "/mnt/maskrecords/source",
        "root": "/mnt/maskrecords/root",
        "build_options": '{"size": [256, 256]}',
        "train_options": '{"epochs": 7}',
        "blessing_options": '{"min_score": 0.5}',
        "schema_file": "",
        "accept_changes": 0,
    }


def test_the_spec_holds_nothing_that_the_backend_rejects_or_ignores(compile_spec):
    spec, _ = documents(compile_spec())
    tasks = spec["root"]["dag"]["tasks"]
    assert spec["schemaVersion"] == "2.1.0"
    assert sorted(tasks) == sorted(step for steps in STAGES.values() for step in steps)
    for name, task in tasks.items():
        assert re.fullmatch("[a-z]+(-[a-z]+)*", name)
        assert task["cachingOptions"] == {"enableCache": False}
        for producer in re.findall(r'"producerTask": "(.*?)"', json.dumps(task)):
            assert producer in task["dependentTasks"]
    assert "anomaly-gate" in tasks["transform"]["dependentTasks"]
    for executor in spec["deploymentSpec"]["executors"].values():
        assert list(executor) == ["container"]
        assert sorted(executor["container"]) == ["args", "command", "image"]
        assert executor["container"]["image"] == IMAGE


def test_the_gpu_and_the_volume_are_asked_for_as_the_sdk_would(compile_spec, tmp_path):
    @dsl.container_component
    def step():
        return dsl.ContainerSpec(image=IMAGE)

    @dsl.pipeline
    def reference():
        task = step().set_accelerator_type("nvidia.com/gpu").set_accelerator_limit(2)
        kubernetes.mount_pvc(task, "maskrecords", "/mnt/maskrecords")

    def executors(spec):
        return spec["deploymentSpec"]["executors"]

    kfp.compiler.Compiler().compile(reference, str(tmp_path / "reference.yaml"))
    expected, expected_platform = documents(tmp_path / "reference.yaml")
    found, platform = documents(compile_spec("--gpus", 2))

    resources = {label: e["container"].get("resources") for label, e in executors(found).items()}
    assert (
        resources.pop("trainer_executor")
        == (executors(expected)["exec-step"]["container"]["resources"])
    )
    assert not any(resources.values())
    mount = executors(expected_platform["platforms"]["kubernetes"])["exec-step"]
    assert executors(platform["platforms"]["kubernetes"]) == dict.fromkeys(executors(found), mount)


@pytest.mark.slow
def test_each_steps_own_command_runs_to_a_pushed_model(src, tmp_path):
    path, root = tmp_path / "pipeline.yaml", tmp_path / 'a "volume"' / "root"
    compiler = REPOSITORY / "deploy/kubeflow/compile"
    subprocess.run([compiler, "--image", IMAGE, "--output", path], check=True, timeout=300)
    arguments = {
        "src": str(src.rename(tmp_path / "Ann's photos")),
        "root": str(root),
        "build_options": '{"size": 32, "workers": 0}',
        "train_options": '{"epochs": 2, "width": 4}',
        "blessing_options": '{"allow_constant": true}',
    }
    launcher = Launcher(documents(path)[0], tmp_path / "cluster", arguments)
    launcher.run()

    [model] = pipelines.pushed(root)
    pipelines.assert_segments_any_size(model)
    assert launcher.artifacts["pusher"]["pushed_model"]["metadata"]["pushed_destination"] == model
    assert launcher.artifacts["example-gen"]["report"]["metadata"]["samples"] == 20
    report = launcher.artifacts["example-gen"]["report"]["metadata"]
    assert report["files_listed"] == report["files_used"] > 20
    stored = {path.suffix for path in (tmp_path / "cluster/bucket").rglob("*")}
    assert not stored & {".tfrecord", ".jpg", ".html"}
    assert not list(tmp_path.glob("cluster/bucket/**/maskrecords.json"))
    [run] = root.glob("runs/*")
    assert (run / "evaluation/report/index.html").is_file()
    assert {path.stat().st_nlink for path in run.glob("examples/Split-*/*")} == {2}


@pytest.mark.slow
def test_kfps_own_local_runner_runs_the_spec_and_old_runs_are_pruned(compile_spec, src, tmp_path):
    root = src / "pipeline"
    names = ["20200101T000000.000000Z", "20210101T000000.000000Z", "mine"]
    for name in names:
        save_image(root / "runs" / name / "evaluation/0.jpg", np.zeros((4, 4, 3), np.uint8))

    spec = compile_spec("--keep-runs", 2, *QUICK_FLAGS, "--min-score", 0)
    run_locally(spec, tmp_path / "store", src=str(src), root=str(root))

    [model] = pipelines.pushed(root)
    pipelines.assert_segments_any_size(model)
    kept, _, own = sorted(path.name for path in root.glob("runs/*"))
    assert [kept, own] == names[1:]


def test_a_trainer_that_was_given_gpus_asks_for_them_whatever_the_runs_options(compile_spec):
    executors = documents(compile_spec("--gpus", 2))[0]["deploymentSpec"]["executors"]
    assert executors["trainer_executor"]["container"]["command"][-2:] == ["--gpus", "2"]


def test_one_file_gives_the_cluster_too_and_its_paths_stay_the_pods(cli, tmp_path):
    config = {
        "src": "/mnt/a/src",
        "root": "/mnt/a/root",
        "train": {"gpus": 1, "model": "nets.py:tiny"},
        "kubeflow": {"image": IMAGE, "volume": "a:/mnt/a", "gpu-type": "amd.com/gpu"},
    }
    (tmp_path / "nets.py").touch()
    (tmp_path / "all.yaml").write_text(yaml.safe_dump(config))
    outcome = cli(
        "compile", "--config", tmp_path / "all.yaml", "-o", tmp_path / "spec.yaml", command=group
    )
    assert outcome.status == 0, outcome.err
    spec, _ = documents(tmp_path / "spec.yaml")
    options = spec["root"]["inputDefinitions"]["parameters"]["train_options"]["defaultValue"]
    assert json.loads(options) == config["train"]
    assert f"--model nets.py:tiny is {tmp_path}/nets.py:tiny here, on no --volume" in outcome.err
    trainer = spec["deploymentSpec"]["executors"]["trainer_executor"]["container"]
    assert trainer["resources"]["accelerator"]["resourceType"] == "amd.com/gpu"


@pytest.mark.parametrize(
    "flag", ["--keys", "--classes", "--warm-start", "--schema-file", "--masks", "--model"]
)
def test_a_path_that_no_pod_may_find_is_warned_of(cli, tmp_path, monkeypatch, flag):
    monkeypatch.chdir(tmp_path)
    doubts = {
        "missing": flag != "--masks",
        "/home/missing": True,
        "/mnt/maskrecords/../missing": True,
        "/mnt/maskrecords/missing": False,
        "/app/missing": False,
    }
    for path, is_doubtful in doubts.items():
        value = f"{path}.py:net" if flag == "--model" else path
        arguments = "/mnt/maskrecords/src", "/mnt/maskrecords/root", *CLUSTER, flag, value
        outcome = cli("compile", *arguments, command=group)
        assert (outcome.status, f"Warning: {flag} " in outcome.err) == (0, is_doubtful)


@pytest.mark.parametrize("classes", ["names.txt", "voc"])
def test_what_a_pod_finds_by_itself_stays_as_it_is(cli, tmp_path, classes):
    build = {"classes": classes, "masks": "masks", "layout": "mine:Mine"}
    config = {"src": "src", "root": "root", "build": build}
    write(tmp_path, {"src/names.txt": "", "src/masks/a": "", "masks/a": "", "all.json": config})
    flags = ["--image", IMAGE, "--volume", f"a:{tmp_path}", "-o", tmp_path / "spec.yaml"]
    outcome = cli("compile", "--config", tmp_path / "all.json", *flags, command=group)

    assert (outcome.status, "Warning" in outcome.err) == (0, False)
    given = documents(tmp_path / "spec.yaml")[0]["root"]["inputDefinitions"]["parameters"]
    assert json.loads(given["build_options"]["defaultValue"]) == build


def test_a_local_copy_of_the_data_is_not_taken_for_a_pods(cli, tmp_path, monkeypatch):
    config = {
        "src": "/mnt/maskrecords/a",
        "root": "/mnt/maskrecords/b",
        "build": {"masks": "masks"},
    }
    monkeypatch.chdir(write(tmp_path, {"masks/a": "", "conf/all.json": config}))
    outcome = cli("compile", "--config", "conf/all.json", *CLUSTER, command=group)
    assert (outcome.status, outcome.err.count("Warning")) == (0, 1)
    assert "such a path in the image's /app and in SRC" in outcome.err


def test_a_flag_adds_a_volume_or_takes_the_place_of_one(cli, tmp_path):
    cluster = {"image": IMAGE, "volume": ["a:/a", "b:/b/", "c:/c"]}
    write(tmp_path, {"all.json": {"src": "/a/src", "root": "/a/root", "kubeflow": cluster}})
    flags = ["--volume", "d:/b", "--volume", "c:/e", "-o", tmp_path / "spec.yaml"]
    outcome = cli("compile", "--config", tmp_path / "all.json", *flags, command=group)
    assert (outcome.status, outcome.err.count("Warning")) == (0, 1)
    assert "The claim d is mounted at /b instead of b." in outcome.err

    platform = documents(tmp_path / "spec.yaml")[1]["platforms"]["kubernetes"]
    mounts = platform["deploymentSpec"]["executors"]["trainer_executor"]["pvcMount"]
    found = [(mount["constant"], mount["mountPath"]) for mount in mounts]
    assert found == [("a", "/a"), ("d", "/b"), ("c", "/e")]


def test_a_folder_gets_only_the_last_claim_that_is_given_for_it(compile_spec):
    platform = documents(compile_spec("--volume", "mine:/mnt/maskrecords/"))[1]
    executors = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]
    [mount] = executors["trainer_executor"]["pvcMount"]
    assert (mount["constant"], mount["mountPath"]) == ("mine", "/mnt/maskrecords")


def test_a_named_backbone_is_said_to_be_downloaded(cli, tmp_path):
    paths = "/mnt/maskrecords/src", "/mnt/maskrecords/root", "-o", tmp_path / "spec.yaml"
    outcome = cli("compile", *paths, *CLUSTER, "--backbone", "timm/resnet18", command=group)
    assert (outcome.status, "every run downloads it" in outcome.err) == (0, True)


def test_relative_paths_that_lead_to_a_volume_are_made_absolute(cli, tmp_path, monkeypatch):
    (tmp_path / "conf").mkdir()
    for name in ("conf/names.txt", "conf/keys.txt", "keys.txt"):
        (tmp_path / name).touch()
    config = {"src": "src", "root": "root", "build": {"classes": "names.txt", "layout": "coco"}}
    (tmp_path / "conf/all.yaml").write_text(yaml.safe_dump(config))
    monkeypatch.chdir(tmp_path)
    flags = ["--image", IMAGE, "--volume", f"a:{tmp_path}", "--keys", "keys.txt"]
    outcome = cli("compile", "--config", "conf/all.yaml", *flags, command=group)

    assert (outcome.status, "Warning" in outcome.err) == (0, False)
    given = documents(tmp_path / "pipeline.yaml")[0]["root"]["inputDefinitions"]["parameters"]
    build, train = (
        json.loads(given[f"{one}_options"]["defaultValue"]) for one in ("build", "train")
    )
    assert build == {"classes": f"{tmp_path}/conf/names.txt", "layout": "coco"}
    assert train == {"keys": f"{tmp_path}/keys.txt"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["/data", "/mnt/maskrecords-2/root", *CLUSTER], "Give a ROOT in /mnt/maskrecords, or"),
        (["/data", "s3://bucket/root", *CLUSTER], "outlives a pod"),
        (["/data", "/mnt/maskrecords", *CLUSTER, "-o", "spec.json"], "ends in .yaml"),
        (["/data", "/mnt/maskrecords", *CLUSTER, "-o", "mine.yaml"], "did not write"),
        (["/data", "/mnt/maskrecords", "--image", IMAGE, "--volume", "claim"], "--volume: "),
        (["/data", "/mnt/maskrecords"], "--image is required"),
    ],
)
def test_compile_refuses(cli, tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.yaml").write_text("size: 1")
    outcome = cli("compile", *flags, command=group)
    assert outcome.status == 2
    assert message in outcome.err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["size: 1"]


class Recorder(http.server.BaseHTTPRequestHandler):
    """Not a cluster: it shows only what the SDK's client sends."""

    def do_GET(self):
        self.answer({})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.posts[self.path.rpartition("/")[2]] = body
        self.server.authorization = self.headers["Authorization"]
        self.answer({"experiment_id": "e1", "run_id": "r1", "recurring_run_id": "n1"})

    def answer(self, body):
        self.send_response(self.server.status if self.command in self.server.refused else 200)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def submit(cli, compile_spec, monkeypatch, tmp_path):
    monkeypatch.setattr(kfp.Client, "_LOCAL_KFP_CONTEXT", str(tmp_path / "no-context.json"))
    monkeypatch.setenv("KFP_TOKEN", "made-up")
    path = compile_spec()

    def run(port, *flags):
        return cli("submit", path, "--host", f"http://127.0.0.1:{port}", *flags, command=group)

    return run


@pytest.fixture
def api():
    with http.server.HTTPServer(("127.0.0.1", 0), Recorder) as server:
        server.posts, server.status, server.refused = {}, 200, ["POST"]
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_submit_sends_the_spec_and_the_parameters(submit, api):
    flags = ["--param", "accept_changes=1", "--param", "src=/mnt/a=b c", "--json"]
    assert submit(api.server_port, *flags).json == {"run_id": "r1"}
    run = api.posts["runs"]
    assert run["runtime_config"]["parameters"] == {"accept_changes": 1, "src": "/mnt/a=b c"}
    assert run["pipeline_spec"]["pipeline_spec"]["pipelineInfo"]["name"] == "maskrecords"
    assert "kubernetes" in run["pipeline_spec"]["platform_spec"]["platforms"]
    assert api.authorization == "Bearer made-up"


@pytest.mark.parametrize(
    ("root", "is_lost"),
    [("/mnt/maskrecords/other", False), ("gs://bucket/root", False), ("/mnt/other", True)],
)
def test_submit_warns_of_a_root_on_a_pods_own_disk(submit, api, root, is_lost):
    outcome = submit(api.server_port, "--param", f"root={root}")
    assert (outcome.status, "on none of the spec's volumes" in outcome.err) == (0, is_lost)


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--param", "src=photos"], 0, "--param src is photos, which is on no --volume"),
        (["--param", "train_options={epochs: 2}"], 2, "--param train_options: Expected"),
        (["--param", "accept_changes=1", "--cron", "0 2 * * *"], 0, "every run of this schedule"),
    ],
)
def test_submit_names_a_doubtful_parameter(submit, api, flags, status, message):
    outcome = submit(api.server_port, *flags)
    assert (outcome.status, message in outcome.err, bool(api.posts)) == (status, True, not status)


def test_submit_is_quiet_about_good_parameters(submit, api):
    flags = ["--param", "src=/mnt/maskrecords/a", "--param", 'train_options={"epochs": 2}']
    outcome = submit(api.server_port, *flags, "--param", "schema_file=", "--cron", "0 2 * * *")
    assert (outcome.status, "Warning" in outcome.err) == (0, False)


@pytest.mark.parametrize(("status", "fix"), [(401, "KFP_TOKEN"), (404, "Check the address")])
def test_a_server_that_refuses_every_request_gets_fitting_advice(submit, api, caplog, status, fix):
    api.status, api.refused = status, ["GET", "POST"]
    outcome = submit(api.server_port)
    assert (outcome.status, f"refused: {status}" in outcome.err) == (1, True)
    assert fix in outcome.err
    assert "Traceback" not in outcome.err + caplog.text


def test_a_recurring_run_gets_kfps_six_fields_and_runs_one_at_a_time(submit, api):
    outcome = submit(api.server_port, "--cron", "30 2 * * *", "--json")
    assert outcome.json == {"recurring_run_id": "n1"}
    job = api.posts["recurringruns"]
    assert job["trigger"]["cron_schedule"]["cron"] == "0 30 2 * * *"
    assert (job["max_concurrency"], job["no_catchup"]) == (1, True)


def test_submit_says_what_went_wrong(submit, api):
    unknown = submit(api.server_port, "--param", "epochs=3")
    assert (unknown.status, api.posts) == (2, {})
    assert "train_options" in unknown.err

    api.status = 403
    refused = submit(api.server_port)
    assert refused.status == 1
    assert "403" in refused.err

    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        silent = submit(deaf.getsockname()[1])
    assert silent.status == 1
    assert "found no answer" in silent.err
