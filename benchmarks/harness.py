"""What the benchmarks share: their data, the measuring of a command, and the table of results."""

import argparse
import contextlib
import dataclasses
import json
import os
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import psutil
from rich.console import Console
from rich.table import Table

MASKRECORDS = (sys.executable, "-m", "maskrecords")
PEERS = (sys.executable, str(Path(__file__).with_name("peers.py")))
PHOTO_PEERS = (sys.executable, "-m", "benchmarks.photo_peers")
LIMITS = (sys.executable, "-m", "benchmarks.limits")

ROUNDS = 3
"""A case and its baseline take turns this often, so that the machine's drift favours neither."""


def parser(
    description: str | None, needs_dsb: bool = True, needs_coco: bool = False
) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    if needs_dsb:
        arguments.add_argument("dsb", type=Path, help="DSB's sample folders, or a .tar.gz of them")
    if needs_coco:
        arguments.add_argument("coco", type=Path, help="a folder with val2017/ and annotations/")
    return arguments


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="maskrecords-benchmark-") as folder:
        yield Path(folder)


def dsb_folder(dsb: Path, work: Path) -> Path:
    """Returns the folder of DSB's samples, unpacked into `work` if need be."""
    if dsb.is_dir():
        return dsb
    with tarfile.open(dsb) as archive:
        archive.extractall(work / "dsb", filter="data")
    return work / "dsb" / "stage1_train"


def link_copies(folders: list[Path], target: Path, names: range) -> Path:
    """Adds a hard-linked copy of each sample folder to `target`, once for each of `names`."""
    for number in names:
        for folder in folders:
            shutil.copytree(folder, target / f"{folder.name}-{number}", copy_function=os.link)
    return target


def dsb_times_ten(dsb: Path, work: Path) -> Path:
    return link_copies(sorted(dsb.iterdir()), work / "dsb-x10", range(10))


def photos(coco: Path, target: Path, count: int) -> Path:
    """Writes a source of `count` photos, which repeats those of `coco` as hard links."""
    document = json.loads((coco / "annotations" / "instances_val2017.json").read_text())
    originals = document["images"][:count]
    labels = {image["id"]: [] for image in document["images"]}
    for annotation in document["annotations"]:
        labels[annotation["image_id"]].append(annotation)

    (folder := target / "images").mkdir(parents=True)
    images, annotations = [], []
    for number in range(count):
        copy, place = divmod(number, len(originals))
        original = originals[place]
        path = folder / f"{copy}_{original['file_name']}"
        if copy:
            os.link(folder / f"0_{original['file_name']}", path)
        else:
            shutil.copyfile(coco / "val2017" / original["file_name"], path)
        images.append({**original, "id": number + 1, "file_name": path.name})
        for annotation in labels[original["id"]]:
            annotations.append({**annotation, "id": len(annotations) + 1, "image_id": number + 1})
    document.update(images=images, annotations=annotations)
    (target / "instances.json").write_text(json.dumps(document))
    return target


@dataclasses.dataclass(frozen=True)
class Run:
    """A finished command.

    Attributes:
        seconds: Wall time.
        peak_process_mb: The most resident memory of any one of its processes.
        peak_total_mb: The most of all its processes together.
        output: Its standard output.
    """

    seconds: float
    peak_process_mb: float
    peak_total_mb: float
    output: str


def run(*command: object) -> Run:
    """Runs a command to its end, sampling the memory of it and its descendants."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = psutil.Popen([str(part) for part in command], stdout=output, stderr=errors)
        peak_process = peak_total = 0
        while True:
            with contextlib.suppress(psutil.Error):
                sizes = [p.memory_info().rss for p in [process, *process.children(recursive=True)]]
                peak_process, peak_total = max(peak_process, *sizes), max(peak_total, sum(sizes))
            with contextlib.suppress(psutil.TimeoutExpired):
                status = process.wait(0.25)
                break
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if status:
            print(errors.read(), file=sys.stderr)
            raise subprocess.CalledProcessError(status, process.args)
        return Run(seconds, peak_process / 1e6, peak_total / 1e6, output.read())


def peak_gb(code: str, *arguments: object) -> tuple[float, Run]:
    """Runs Python code. Its peak memory is the kernel's figure, which misses no short peak."""
    report = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    ended = run(sys.executable, "-c", f"{code}\n{report}", *arguments)
    return int(ended.output.split()[-1]) * 1024 / 1e9, ended


class Results:
    """Figures, some with a target. `finish` prints them, and exits with 1 if one is missed."""

    def __init__(self) -> None:
        self._table = Table("Measure", "Found", "Target", "", "From")
        self._missed = False

    def add(
        self,
        name: str,
        value: float,
        *,
        at_least: float | None = None,
        at_most: float | None = None,
        basis: str = "",
    ) -> None:
        target, verdict = "", ""
        if at_least is not None or at_most is not None:
            target = f">= {at_least:g}" if at_least is not None else f"<= {at_most:g}"
            is_met = (at_least is None or value >= at_least) and (
                at_most is None or value <= at_most
            )
            verdict = "met" if is_met else "MISSED"
            self._missed |= not is_met
        found = f"{value:,.{3 if abs(value) < 0.1 else 2}f}"
        self._table.add_row(name, found, target, verdict, basis)
        print(f"{name}: {found} {basis}", file=sys.stderr, flush=True)

    def add_ratio(
        self, name: str, first: Sequence[float], second: Sequence[float], unit: str, **target: float
    ) -> None:
        """Adds the median, over the rounds, of each round's `first` over its `second`."""
        ratios = [one / other for one, other in zip(first, second, strict=True)]
        medians = " and ".join(f"{statistics.median(side):,.1f}" for side in (first, second))
        basis = f"{medians} {unit}; rounds {min(ratios):.3g} to {max(ratios):.3g}"
        self.add(name, statistics.median(ratios), basis=basis, **target)

    def finish(self) -> None:
        Console(width=140, markup=False).print(self._table)
        sys.exit(1 if self._missed else 0)
