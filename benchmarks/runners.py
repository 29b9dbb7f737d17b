"""Builds each source on the local runner, Dask and Flink, also with a worker killed midway.

Exits with 1 if any key's record differs from the local runner's, or if a kill hit no work.
"""

import contextlib
import dataclasses
import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil

import maskrecords
from benchmarks import harness
from deploy.clusters.dask_cluster import running_dask
from deploy.clusters.servers import missing_tools
from deploy.flink.cluster import running_flink
from maskrecords.building.runners import current_sample

_SIZE = ["--size", "256"]
_MOST_SAMPLES_BEFORE_A_KILL = 500


@dataclasses.dataclass(frozen=True)
class Runner:
    """`kill` ends the worker with a process id, and `mend` replaces what was killed."""

    flags: list[str]
    kill: Callable[[int], None] = lambda worker: psutil.Process(worker).kill()
    mend: Callable[[], None] = lambda: None
    survives: bool = True


@contextlib.contextmanager
def local() -> Iterator[Runner]:
    yield Runner([], survives=False)


@contextlib.contextmanager
def dask() -> Iterator[Runner]:
    with running_dask() as cluster:
        yield Runner(cluster.flags, mend=cluster.replace_dead_workers)


@contextlib.contextmanager
def flink() -> Iterator[Runner]:
    with running_flink() as cluster:

        def lose_a_machine(worker: int) -> None:
            cluster.task_manager_of(worker).kill()
            psutil.Process(worker).kill()

        yield Runner(cluster.flags, lose_a_machine, cluster.replace_dead_task_managers)


RUNNERS = {"local": local, "dask": dask, "flink": flink}


def digests(out: Path) -> dict[str, bytes]:
    """Returns a hash of each key's split and serialized record."""
    dataset = maskrecords.open_dataset(out)
    return {
        row.summary.key: hashlib.sha256(row.shard.split.encode() + dataset.record(row)).digest()
        for row in dataset.rows()
    }


def workers_at_work(command: subprocess.Popen[bytes], notes: Path) -> Iterator[tuple[Path, int]]:
    """Yields a worker's folder of notes and its process id whenever it is seen on a new sample."""

    def look() -> dict[tuple[Path, int], str]:
        workers = []
        with contextlib.suppress(OSError):
            workers = [
                (path.parent, int(path.name)) for path in notes.glob("*/*") if path.name.isdigit()
            ]
        return {worker: current_sample.of_process(*worker) for worker in workers}

    before = look()
    while command.poll() is None:
        time.sleep(0.005)
        now = look()
        yield from (worker for worker, key in now.items() if key and key != before.get(worker))
        before = now


def kill_midway(command: subprocess.Popen[bytes], runner: Runner, notes: Path, after: int) -> str:
    """Kills a worker within a shard, and returns the sample that it was on, or else ""."""
    for seen, (folder, worker) in enumerate(workers_at_work(command, notes), 1):
        if seen >= after:
            # Even a tiny shard cannot be finished between the look and the kill.
            process = psutil.Process(worker)
            process.suspend()
            if key := current_sample.of_process(folder, worker):
                runner.kill(worker)
                return key
            process.resume()
    return ""


def build(arguments: list[object], runner: Runner, notes: Path, kill_after: int) -> str:
    """Builds, with a kill unless `kill_after` is 0. Returns the sample that the kill hit."""
    command = [*harness.MASKRECORDS, "build", *map(str, arguments), *runner.flags]
    # The local runner's workers keep their notes in a temporary folder.
    environment = os.environ | {"TMPDIR": str(notes)}
    with tempfile.TemporaryFile("w+") as log:
        with subprocess.Popen(command, stdout=log, stderr=log, env=environment) as process:
            key = kill_midway(process, runner, notes, kill_after) if kill_after else ""
        log.seek(0)
        if process.returncode != (1 if key and not runner.survives else 0):
            sys.exit(f"{shlex.join(command)} exited with {process.returncode}:\n{log.read()}")
    if process.returncode:
        build(arguments, runner, notes, kill_after=0)
    return key


def main() -> None:
    parser = harness.parser(__doc__, needs_coco=True)
    parser.add_argument("--source", type=Path, help="a further source, named `other`")
    parser.add_argument("--flags", default="", help='its build flags, as in --flags="--size 64"')
    parser.add_argument("--only", choices=["dsb", "coco", "other"], help="build just this source")
    parser.add_argument(
        "--clusters", nargs="+", choices=["dask", "flink"], default=["dask", "flink"]
    )
    given = parser.parse_args()
    if given.only == "other" and not given.source:
        parser.error("--only other needs --source.")
    if "flink" in given.clusters and (problem := missing_tools()):
        sys.exit(problem)

    results = harness.Results()
    with harness.scratch() as work:
        sources = {"dsb": (harness.dsb_folder(given.dsb, work), _SIZE), "coco": (given.coco, _SIZE)}
        if given.source:
            sources["other"] = given.source, shlex.split(given.flags)
        if given.only:
            sources = {given.only: sources[given.only]}
        notes, out = work / "notes", work / "out"
        (notes / "cluster").mkdir(parents=True)
        os.environ[current_sample.FOLDER_VARIABLE] = str(notes / "cluster")
        expected: dict[str, dict[str, bytes]] = {}

        def compare(name: str, runner: Runner, source: str, kills: bool) -> None:
            src, flags = sources[source]
            after = min(len(expected[source]) // 5 + 1, _MOST_SAMPLES_BEFORE_A_KILL) if kills else 0
            runner.mend()
            start = time.perf_counter()
            key = build([src.absolute(), out, *flags], runner, notes, after)
            seconds = time.perf_counter() - start
            found = digests(out)
            shutil.rmtree(out)
            wanted = expected.setdefault(source, found)
            differing = sum(found.get(one) != wanted.get(one) for one in found.keys() | wanted)
            title = f"{source} on {name}{', with a kill' if kills else ''}"
            basis = f"{len(found):,} records in {seconds:.0f} s"
            if found is wanted:
                results.add(f"{title}: records", len(found), at_least=1, basis=basis)
            else:
                results.add(f"{title}: records that differ", differing, at_most=0, basis=basis)
            if kills:
                results.add(f"{title}: workers killed at work", bool(key), at_least=1, basis=key)

        for name in ("local", *given.clusters):
            with RUNNERS[name]() as runner:
                for kills in (False, True):
                    for source in sources:
                        compare(name, runner, source, kills)
    results.finish()


if __name__ == "__main__":
    main()
