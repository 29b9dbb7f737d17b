"""The package as users get it, outside the checkout. Its dependencies are this environment's."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
UV = [sys.executable, "-m", "uv", "--quiet"]


def install(requirement, target):
    options = ["--no-deps", "--python", sys.executable, "--target", target]
    subprocess.run([*UV, "pip", "install", *options, requirement], check=True)
    assert {path.name for path in target.glob("*/") if path.suffix != ".dist-info"} == {
        "bin",
        "maskrecords",
        "maskrecords_tfx",
    }

    def run(program, *arguments):
        environment = {**os.environ, "PYTHONPATH": str(target)}
        ended = subprocess.run(
            [program, *arguments],
            cwd=target.parent,
            env=environment,
            capture_output=True,
            text=True,
        )
        assert ended.returncode == 0, ended.stderr
        return ended

    found = run(sys.executable, "-c", "import maskrecords; print(maskrecords.__file__)").stdout
    assert found.startswith(str(target))
    return lambda *arguments: run(target / "bin" / "maskrecords", *arguments)


def test_from_a_wheel_the_commands_work_without_chatter(built, tmp_path):
    subprocess.run([*UV, "build", "--wheel", "--out-dir", tmp_path, ROOT], check=True)
    maskrecords = install(next(tmp_path.glob("*.whl")), tmp_path / "site")
    assert maskrecords("build", built.src, "out").stderr == "Layout: sample-folders, 20 samples.\n"
    maskrecords("report", "out", "report")
    assert "s000" in (tmp_path / "report" / "data" / "0.js").read_text()
    assert (tmp_path / "report" / "assets" / "viewer.js").exists()


def test_from_a_git_url(built, tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("This is not a git checkout.")
    maskrecords = install(f"git+{ROOT.as_uri()}", tmp_path / "site")
    assert "s000" in maskrecords("head", built.out).stdout
