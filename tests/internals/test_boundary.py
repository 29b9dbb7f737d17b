"""Only `maskrecords.internals` uses other libraries' private names, and those are bounded."""

import ast
import re
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
INTERNALS = ROOT / "pipeline/maskrecords/internals"
DISTRIBUTIONS = {"beam": "apache-beam", "grpc": "grpcio"}

# These are public, in spite of the underscore.
STANDARD_NAMES = {"_replace", "_asdict", "_fields", "_make", "_exit"}
PRIVATE_NAME = re.compile(r"_[^_]\w*")
PRIVATE_MODULE = re.compile(r"(^|\.)_[^_]|^(tensorflow\.python|keras\.src)\b")


def defined_names(nodes):
    for node in nodes:
        match node:
            case (
                ast.FunctionDef(name=name)
                | ast.ClassDef(name=name)
                | ast.Name(id=name, ctx=ast.Store())
                | ast.Attribute(value=ast.Name(id="self"), attr=name, ctx=ast.Store())
            ):
                yield name


def foreign_private_names(nodes, own_names):
    """Yields the private modules that code imports, and the private attributes it did not make."""
    for node in nodes:
        match node:
            case ast.Import(names=aliases):
                yield from filter(PRIVATE_MODULE.search, (alias.name for alias in aliases))
            case ast.ImportFrom(module=module, names=aliases):
                yield from filter(PRIVATE_MODULE.search, (f"{module}.{a.name}" for a in aliases))
            case (
                ast.Attribute(attr=name)
                | ast.Call(
                    func=ast.Name(id="getattr" | "setattr" | "hasattr"),
                    args=[_, ast.Constant(value=name), *_],
                )
            ):
                if PRIVATE_NAME.fullmatch(name) and name not in own_names:
                    yield name


def nodes_of(source):
    return list(ast.walk(ast.parse(source)))


@pytest.mark.parametrize(
    "source",
    [
        "import grpc._server",
        "from tensorflow.python.framework import ops",
        "from PIL.Image import _show",
        "Image._decompression_bomb_check = None",
        "self._tracker.unlock()",
        "getattr(layer, '_layers', [])",
    ],
)
def test_the_search_finds_each_way_to_reach_a_private_name(source):
    nodes = nodes_of(source)
    assert list(foreign_private_names(nodes, set(defined_names(nodes))))


@pytest.mark.slow
def test_no_file_outside_internals_uses_a_private_name_of_another_library():
    files = {
        path.relative_to(ROOT): nodes_of(path.read_text())
        for path in INTERNALS.parent.rglob("*.py")
        if path.parent != INTERNALS
    }
    own_names = STANDARD_NAMES.union(*map(defined_names, files.values()))
    assert not [
        f"{path}: {name}"
        for path, nodes in files.items()
        for name in foreign_private_names(nodes, own_names)
    ]


LIBRARIES = {path.stem for path in INTERNALS.glob("[a-z]*.py")} - sys.stdlib_module_names


@pytest.mark.parametrize("library", sorted(LIBRARIES))
def test_the_library_has_an_upper_bound(library):
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    name = DISTRIBUTIONS.get(library, library)
    assert any(re.fullmatch(rf"{name}>=[\d.]+,<[\d.]+", line) for line in dependencies)
