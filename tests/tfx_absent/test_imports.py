"""What maskrecords_tfx may use of the library, and of TFX's private parts."""

import ast
import inspect
import re
from pathlib import Path

import maskrecords
import maskrecords_tfx
from maskrecords import integration

SOURCES = sorted(Path(maskrecords_tfx.__file__).parent.rglob("*.py"))
ORCHESTRATION = re.compile(
    r"ml_metadata|portpicker|tfx\.(dsl\.compiler|proto\.orchestration"
    r"|dsl\.components\.base\.base_driver|orchestration\.(portable|kubeflow\.v2\.container))"
)


def used_names(path):
    """Yields each imported name in full, and each attribute that is read from one."""
    nodes = list(ast.walk(ast.parse(path.read_text())))
    imported = {}
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                imported[alias.asname or alias.name] = prefix + alias.name
    yield from imported.values()
    for node in nodes:
        if isinstance(node, ast.Attribute) and (owner := imported.get(ast.unparse(node.value))):
            yield f"{owner}.{node.attr}"


def test_it_uses_only_public_names_and_the_integration_module():
    functions = [
        name
        for name, function in inspect.getmembers(integration, inspect.isfunction)
        if function.__module__ == integration.__name__
    ]
    offered = {f"maskrecords.integration.{name}" for name in [*integration.__all__, *functions]}
    public = {f"maskrecords.{name}" for name in [*maskrecords.__all__, "integration"]}
    names = {name for path in SOURCES for name in used_names(path)}
    used = {".".join(name.split(".")[:3]) for name in names if name.startswith("maskrecords.")}
    assert used - public == offered


def test_only_internals_uses_private_parts():
    found = []
    for path in SOURCES:
        if path.name != "internals.py":
            names = [name for name in used_names(path) if ORCHESTRATION.match(name)]
            names += re.findall(r"\._[a-z]\w*|\.exec_properties|sys\.argv", path.read_text())
            found += [f"{path.name}: {name}" for name in names]
    assert not found
