"""Compiles maskrecords/native when the package is built, with a compiler that comes from PyPI."""

import os
import platform
import runpy
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PACKAGE = Path(__file__).resolve().parent / "pipeline" / "maskrecords"
# Zig would tune for this machine. NumPy needs x86-64-v2 too, so the wheel runs wherever that does.
CPU = "x86_64_v2" if platform.machine() == "x86_64" else "baseline"
FLAGS = ["-std=c11", "-O3", "-Wall", "-Wextra", "-shared", "-fPIC", "-s", f"-mcpu={CPU}"]


class CompileLoops(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        folder = PACKAGE / "native"
        library = runpy.run_path(str(folder / "library.py"))["path"]()
        compile_library(library)
        for stale in set(folder.glob("*.so")) - {library}:
            stale.unlink()
        # The library does not link to Python, so one wheel suits every version of it.
        system = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data.update(pure_python=False, tag=f"py3-none-{system}")
        if PACKAGE.is_relative_to(root := Path(self.root).resolve()):
            build_data["artifacts"].append(f"/{library.relative_to(root)}")
        elif version != "editable":
            # The package lies outside light/, where only a forced path can reach.
            build_data["force_include"][str(PACKAGE)] = PACKAGE.name


def compile_library(library: Path) -> None:
    """Replaces the file in one step, since a running process may have loaded it."""
    sources = sorted(map(str, library.parent.glob("*.c")))
    with tempfile.TemporaryDirectory() as cache:
        draft = library.with_suffix(f".{os.getpid()}")
        subprocess.run(
            [sys.executable, "-m", "ziglang", "cc", *FLAGS, *sources, "-o", str(draft)],
            env={"ZIG_GLOBAL_CACHE_DIR": cache, "ZIG_LOCAL_CACHE_DIR": cache, **os.environ},
            check=True,
        )
    draft.replace(library)
