"""The light install's size, and how well a small network learns DSB with only it and PyTorch.

Both environments are made anew, by the documented commands. PyTorch's needs micromamba.
"""

import json
import sys
from pathlib import Path

from benchmarks import harness

ROOT = Path(__file__).parents[1]
PYTORCH = ("python=3.13", "pip", "pytorch-cpu")


def pip(environment: Path, *arguments: object) -> harness.Run:
    """Python is isolated, so that it sees no package but those of its environment."""
    return harness.run(environment / "bin" / "python", "-I", "-m", "pip", *arguments)


def packages(environment: Path) -> set[str]:
    listed = json.loads(pip(environment, "list", "--format", "json").output)
    return {package["name"] for package in listed}


def megabytes(folder: Path, pattern: str = "*") -> float:
    return sum(path.lstat().st_size for path in folder.rglob(pattern) if path.is_file()) / 1e6


def measure_install(python: str, environment: Path, results: harness.Results) -> None:
    harness.run(python, "-m", "venv", environment)
    library = environment / "lib"
    count, size = len(packages(environment)), megabytes(library)
    bytecode = megabytes(library, "*.pyc")
    seconds = pip(environment, "install", ROOT / "light").seconds
    results.add("Light install: packages", len(packages(environment)) - count)
    basis = f"of which {megabytes(library, '*.pyc') - bytecode:.0f} MB are bytecode"
    results.add("Light install: MB", megabytes(library) - size, basis=basis)
    results.add("Light install: seconds", seconds)


def measure_learning(records: Path, environment: Path, results: harness.Results) -> None:
    channel = "--override-channels", "--channel", "conda-forge"
    harness.run("micromamba", "create", "--yes", "--prefix", environment, *channel, *PYTORCH)
    pip(environment, "install", ROOT / "light")
    assert packages(environment).isdisjoint({"tensorflow", "apache-beam"})
    example = ROOT / "examples" / "pytorch_semantic.py"
    run = harness.run(environment / "bin" / "python", "-I", example, records)
    *epochs, score = run.output.splitlines()
    results.add("PyTorch: IoU on eval, at 128x128", float(score.split()[-1]), at_least=0.75)
    basis = f"{len(epochs)} epochs, {run.peak_process_mb:,.0f} MB"
    results.add("PyTorch: seconds", run.seconds, basis=basis)


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument(
        "--python", default=sys.executable, help="the Python to measure the size on"
    )
    arguments, results = parser.parse_args(), harness.Results()
    with harness.scratch() as work:
        measure_install(arguments.python, work / "light", results)
        src, records = harness.dsb_folder(arguments.dsb, work), work / "records"
        harness.run(*harness.MASKRECORDS, "build", src, records, "--size", 128)
        measure_learning(records, work / "pytorch", results)
    results.finish()


if __name__ == "__main__":
    main()
