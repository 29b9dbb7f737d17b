"""Takes the light install's version and its dependencies' bounds from the full project."""

import tomllib
from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.requirements import Requirement


class FromFullProject(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        full = tomllib.loads(Path(self.root, "..", "pyproject.toml").read_text())["project"]
        metadata["version"] = f"{full['version']}+light"
        metadata["requires-python"] = full["requires-python"]
        metadata["dependencies"] = _named(self.config["dependencies"], full["dependencies"])
        metadata["optional-dependencies"] = {
            extra: _named(names, full["optional-dependencies"][extra])
            for extra, names in self.config["optional-dependencies"].items()
        }


def _named(names: list[str], requirements: list[str]) -> list[str]:
    by_name = {Requirement(line).name: line for line in requirements}
    return [by_name[name] for name in names]
