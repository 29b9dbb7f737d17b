"""Imports run one way, and the light entry points stay light."""

import ast
import os
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import pytest

import maskrecords
from maskrecords.cli import group

PACKAGE = Path(maskrecords.__file__).parent
LAYERS = [
    {"errors", "console", "text", "internals", "native", "cuda"},
    {"extras"},
    {"options", "storage", "lazy"},
    {"samples"},
    {"decoding"},
    {"sources"},
    {"layouts"},
    {"formats"},
    {"records"},
    {"planning"},
    {"ops", "arrays"},
    {"feeding"},
    {"versions"},
    {"building"},
    {"merging"},
    {"serving"},
    {"scoring"},
    {"training"},
    {"checks", "exporting"},
    {"reporting"},
    {"predicting"},
    {"evaluation"},
    {"cli"},
    {"integration"},
    {"__init__", "__main__"},
]
RANKS = {name: rank for rank, names in enumerate(LAYERS) for name in names}
HEAVY = {"tensorflow", "apache_beam", "tensorflow_transform", "tfx", "pandas"}


def imported_modules(path):
    """Yields every module that a file imports, inside functions too."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path}: relative imports hide their layer."
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_every_import_goes_down_the_layers():
    upward = []
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for module in imported_modules(path):
            package, layer, *_ = [*module.split("."), "__init__"]
            is_ours = package == "maskrecords" and layer != own
            if package in ("maskrecords_tfx", "tfx") or (is_ours and RANKS[layer] >= RANKS[own]):
                upward.append(f"{path.relative_to(PACKAGE)} imports {module}")
    assert not upward


@pytest.mark.parametrize("folder", ["benchmarks", "examples", "scripts"])
def test_what_the_scripts_import_exists(folder):
    """No other test runs the benchmarks, and they keep some of their imports in strings."""
    for path in (Path(__file__).parents[2] / folder).rglob("*.py"):
        lines = re.findall(r"from (maskrecords\b\S*) import ([\w, ]+)", path.read_text())
        for module, names in lines:
            for name in names.split(", "):
                pkgutil.resolve_name(f"{module}.{name}")


def heavy_modules_after(code):
    script = f"import sys, maskrecords\n{code}\nprint(*sorted({HEAVY!r} & sys.modules.keys()))"
    # An analysis in this process leaves that variable set, and the old Keras imports pandas.
    environment = os.environ | {"TF_USE_LEGACY_KERAS": "0"}
    command = [sys.executable, "-c", script]
    ended = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert ended.returncode == 0, ended.stderr
    return ended.stdout.splitlines()[-1].split()


def test_help_and_read_samples_load_neither_tensorflow_nor_beam(built):
    code = (
        "from maskrecords.cli import group\n"
        "for name in group.list_commands(None): group([name, '--help'], standalone_mode=False)\n"
        f"assert len(list(maskrecords.read_samples({str(built.out)!r}))) == 20"
    )
    assert heavy_modules_after(code) == []


def test_array_dataset_loads_no_framework(built):
    code = f"maskrecords.ArrayDataset({str(built.out)!r}, size=16, augment='flip,rotate')[0]"
    assert heavy_modules_after(code) == []


@pytest.mark.slow
def test_input_fn_loads_tensorflow_alone(built):
    code = f"next(iter(maskrecords.input_fn({str(built.out)!r}, size=16)))"
    assert heavy_modules_after(code) == ["tensorflow"]


@pytest.mark.parametrize("command", group.list_commands(None))
def test_every_command_s_help_has_an_example(cli, command):
    outcome = cli(command, "--help")
    assert outcome.status == 0
    assert f"maskrecords {command} " in outcome.out.partition("Example")[2]
