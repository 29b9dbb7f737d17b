"""What someone without TFX is told, by the command, the package and make."""

import importlib.util
import os
import shutil
import subprocess
import sys

import pytest

import maskrecords_tfx
from maskrecords import MaskRecordsError
from maskrecords_tfx.cli import group
from tests.support.pipelines import REPOSITORY

without_tfx = pytest.mark.skipif(importlib.util.find_spec("tfx"), reason="TFX is installed here.")


@without_tfx
@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "src", "root"],
        ["compile", "src", "root", "--image", "image"],
        ["submit", "pipeline.yaml", "--host", "http://localhost"],
    ],
)
def test_the_command_says_how_to_get_tfx(cli, tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    outcome = cli(*arguments, command=group)
    assert outcome.status == 1
    assert all(words in outcome.err for words in ("make .venv-tfx", "glibc 2.39", "micromamba"))
    assert not os.listdir(tmp_path)


@without_tfx
def test_the_package_says_so_too():
    assert maskrecords_tfx.PipelineConfig(src="src", root="root").cache
    with pytest.raises(MaskRecordsError, match=r"make \.venv-tfx"):
        maskrecords_tfx.create_pipeline  # noqa: B018


def test_help_has_examples_and_loads_nothing_heavy():
    program = """
import sys
from maskrecords_tfx.cli import group
for name in ("run", "compile", "submit"):
    group([name, "--help"], standalone_mode=False)
assert not {"tensorflow", "apache_beam", "tfx", "kfp"} & set(sys.modules)
"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    assert ended.stdout.count("Example") == 3


@pytest.fixture
def machine(tmp_path):
    """Runs a command in a clone's stand-in, on a PATH that has no micromamba and a chosen glibc."""
    tools = tmp_path / "bin"
    tools.mkdir()
    for name in ("bash", "cut", "make", "sort"):
        (tools / name).symlink_to(shutil.which(name))
    (tmp_path / "scripts").symlink_to(REPOSITORY / "scripts")

    def run(glibc, *command, system="Linux x86_64", **variables):
        for name, answer in {"getconf": f"glibc {glibc}", "uname": system}.items():
            (tools / name).write_text(f"#!/bin/sh\necho {answer}\n")
            (tools / name).chmod(0o755)
        environment = {"PATH": str(tools), **variables}
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    return run


@pytest.mark.parametrize(
    ("glibc", "system", "status"),
    [
        ("2.39", "Linux x86_64", 0),
        ("2.100", "Linux x86_64", 0),
        ("2.38", "Linux x86_64", 1),
        ("2.9", "Linux x86_64", 1),
        ("2.41", "Linux aarch64", 1),
    ],
)
def test_where_tfx_installs_plainly(machine, glibc, system, status):
    assert machine(glibc, "scripts/tfx-python", "--check", system=system).returncode == status


@pytest.mark.parametrize(("variables", "fails"), [({}, False), ({"CI": "true"}, True)])
def test_make_skips_with_the_reason_and_the_fix_except_in_ci(machine, variables, fails):
    ended = machine("2.36", "make", "-f", REPOSITORY / "deploy/deploy.mk", "test-tfx", **variables)
    assert bool(ended.returncode) == fails
    assert "need glibc 2.39, and this machine has 2.36" in ended.stderr
    assert "Put micromamba on PATH" in ended.stderr
    assert ("FAILED" if fails else "SKIPPED") in ended.stderr
