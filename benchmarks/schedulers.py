"""The gate on each scheduler: a ruined model is held back, and then a good one is pushed.

The data are DSB, and generated scenes in which no pixel is background. Each is described by one
file, which a local run, Airflow and Kubeflow all read. Run it with TFX's interpreter, after
`make .venv-airflow`: .venv-tfx/bin/python -m benchmarks.schedulers DSB
"""

import contextlib
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import yaml

from benchmarks import harness
from tests.support.kfp_launcher import Launcher
from tests.support.kfp_local import run_locally
from tests.support.pipelines import REPOSITORY, TFX_BIN, pushed
from tests.support.sources import save_image

MASKRECORDS_TFX = TFX_BIN / "maskrecords-tfx"
AIRFLOW = REPOSITORY / ".venv-airflow/bin/airflow"
RUINED = ["--steps=1", "--learning-rate=1e-9"]


def write_scenes(src: Path) -> Path:
    """Sky, buildings and road. An answer of "all road" finds every foreground pixel."""
    rng = np.random.default_rng(0)
    colours = np.array([(0, 0, 0), (120, 170, 230), (170, 110, 80), (90, 90, 90)])
    for number in range(80):
        classes, horizon, left = np.full((48, 64), 3), rng.integers(10, 20), rng.integers(40)
        classes[:horizon] = 1
        classes[horizon - 8 : horizon + 6, left : left + 20] = 2
        image = colours[classes] + rng.integers(-20, 20, (48, 64, 3))
        save_image(src / f"images/{number}.png", image.astype(np.uint8))
        save_image(src / f"masks/{number}.png", classes.astype(np.uint8))
    (src / "classes.csv").write_text("id,name\n1,sky\n2,building\n3,road\n")
    return src


def locally(config: Path, root: Path, flags: list[str]) -> None:
    harness.run(MASKRECORDS_TFX, "run", "--config", config, *flags)


def on_airflow(config: Path, root: Path, flags: list[str]) -> None:
    environment = {
        **os.environ,
        "AIRFLOW_HOME": str(config.parent / "airflow"),
        "AIRFLOW__CORE__DAGS_FOLDER": str(REPOSITORY / "deploy/airflow/dags"),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
    }
    conf = json.dumps({"config": str(config), "options": flags})
    for arguments in (["db", "migrate"], ["dags", "test", "maskrecords", "--conf", conf]):
        subprocess.run([AIRFLOW, *arguments], env=environment, check=True, capture_output=True)


def on_kubeflow(config: Path, root: Path, flags: list[str]) -> Launcher | None:
    """The ruined model goes through KFP's own runner, and the good one through the launcher."""
    spec = config.with_name("spec.yaml")
    harness.run(MASKRECORDS_TFX, "compile", "--config", config, "--output", spec, *flags)
    if flags:
        with open(os.devnull, "w") as nowhere, contextlib.redirect_stdout(nowhere):
            return run_locally(spec, config.with_name("store"))
    launcher = Launcher(next(yaml.safe_load_all(spec.read_text())), config.with_name("pods"), {})
    launcher.run()
    return launcher


def last_score(root: Path) -> tuple[float, str]:
    verdict = json.loads(max(root.rglob("verdict.json"), key=os.path.getmtime).read_text())
    return verdict["candidate"]["metrics"][verdict["metric"]], verdict["metric"]


def add_copies(results: harness.Results, name: str, launcher: Launcher, root: Path) -> None:
    records = sum(path.stat().st_size for path in root.glob("dataset/shards/*.tfrecord"))
    for step in launcher.tasks:
        down, up = launcher.downloaded[step], launcher.uploaded[step]
        results.add(f"{name}: bytes of {step}", down + up, basis=f"{down:,} down, {up:,} up")
    total = launcher.downloaded.total() + launcher.uploaded.total()
    results.add(f"{name}: copied, in data sets", total / records, basis=f"of {records:,} bytes")
    results.add(f"{name}: copied in all, MB", total / 1e6, at_most=1)


def main() -> None:
    arguments = harness.parser(__doc__).parse_args()
    results = harness.Results()
    with harness.scratch() as work:
        sources = {
            "DSB": (harness.dsb_folder(arguments.dsb, work), {"size": 128}),
            "Scenes": (write_scenes(work / "scenes"), {}),
        }
        for name, (src, build) in sources.items():
            for run in (locally, on_airflow, on_kubeflow):
                folder = work / f"{name}-{run.__name__}"
                folder.mkdir()
                config, root = folder / "config.yaml", folder / "root"
                settings = {
                    "src": str(src.resolve()),
                    "root": "root",
                    "build": build,
                    "train": {"steps": 200, "width": 8},
                    "blessing": {"min_score": 0.5},
                    "kubeflow": {"image": "unused", "volume": f"data:{work}"},
                }
                config.write_text(yaml.safe_dump(settings))
                title = f"{name}, {run.__name__.replace('_', ' ')}"
                for flags, kind, wanted in ((RUINED, "ruined", 0), ([], "good", 1)):
                    launcher = run(config, root, flags)
                    score, metric = last_score(root)
                    target = {"at_least": 1} if wanted else {"at_most": 0}
                    basis = f"{metric} {score:.3f}"
                    results.add(f"{title}: {kind} pushed", len(pushed(root)), basis=basis, **target)
                if launcher:
                    add_copies(results, name, launcher, root)
    results.finish()


if __name__ == "__main__":
    main()
