"""Kills builds, updates and prunes at random file operations, and checks that no version is lost.

Two processes work on an S3 server and then on a disk. Each keeps changing a tiny source, and runs
every command in a forked child that kills itself with SIGKILL at a seeded operation on the data
set's folder. The data set is then checked, the command is run again, and it is checked once more.
"""

import collections
import contextlib
import functools
import itertools
import multiprocessing
import os
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import maskrecords
from benchmarks import harness
from maskrecords import console
from maskrecords.storage import lease
from tests.support import s3_server
from tests.support.sources import Truth, assert_samples_equal_truths, random_truth, write_sample

# How often each command comes. The first two run the tf.Transform analysis, which takes seconds.
SHARES = {
    "first build": 0.03,
    "update of train": 0.01,
    "build": 0.39,
    "update": 0.47,
    "prune": 0.05,
    "prune --merge": 0.05,
}
PRELOADED = ("maskrecords.building.beam.analysis", "maskrecords.building.beam.pipeline")
OPTIONS = {"workers": 0, "max_removed": 1}
COMMAND_SECONDS = 600
# Every check reads every version, so a prune comes next once there are this many.
MOST_VERSIONS = 3

Truths = dict[str, Truth]


def watch_operations(out: str, on_operation: Callable[[Callable[[], object]], None]) -> None:
    """Calls `on_operation(start)` before each change to `out`. `start` does a part of that change.

    On a disk, the changes are system calls. On S3, they are the head and the body of each request
    that is not a read, so a kill can also cut an upload short.
    """

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "http.client.send":
            connection, data = arguments
            if not (isinstance(data, bytes) and data.startswith((b"GET ", b"HEAD "))):
                half = data[: len(data) // 2] if isinstance(data, bytes) else b""
                on_operation(lambda: connection.sock.sendall(half))
        elif event == "open" and str(arguments[0]).startswith(out):
            path, _, flags = arguments
            if flags & (os.O_WRONLY | os.O_RDWR):
                on_operation(lambda: None)
                on_operation(lambda: os.open(path, flags))
        elif event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir"):
            does_nothing = os.path.lexists(str(arguments[0])) == (event == "os.mkdir")
            if any(str(path).startswith(out) for path in arguments[:2]) and not does_nothing:
                on_operation(lambda: None)

    sys.addaudithook(hook)


def run_forked(command: Callable[[], object], out: str, kill_at: int | None) -> int | None:
    """Returns the number of operations that a command made, or None if it was killed."""
    operations = multiprocessing.RawValue("i")

    def on_operation(start: Callable[[], object]) -> None:
        operations.value += 1
        if operations.value == kill_at:
            with contextlib.suppress(OSError):
                start()
            os.kill(os.getpid(), signal.SIGKILL)

    if not (child := os.fork()):
        try:
            signal.alarm(COMMAND_SECONDS)
            watch_operations(out, on_operation)
            command()
            os._exit(0)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if kill_at and status == -signal.SIGKILL and operations.value >= kill_at:
        return None
    assert status == 0, f"The command ended with status {status}."
    return operations.value


class History:
    """A source, its data set, and what each published version must hold."""

    def __init__(self, src: Path, out: str, rng: np.random.Generator) -> None:
        self.src, self.out, self._rng = src, out, rng
        self._numbers = itertools.count()
        self._truths: Truths = {}
        self.published: dict[int, Truths] = {}
        for split in ("train", "train", "eval", "eval"):
            self._write(f"{split}/{next(self._numbers):04}")

    def _write(self, key: str) -> None:
        self._truths[key] = random_truth(self._rng, (8, 8), 1, ("cell",))
        write_sample(self.src, key, self._truths[key])

    def change(self, split: str) -> None:
        """Adds a sample, and replaces or removes some."""
        keys = [key for key in self._truths if key.startswith(split)]
        if self._rng.random() < 0.5:
            self._write(keys[self._rng.integers(len(keys))])
        if len(keys) > 3:
            for key in self._rng.choice(keys, 2, replace=False):
                del self._truths[key]
                shutil.rmtree(self.src / key)
        self._write(f"{split}/{next(self._numbers):04}")

    def check(self, keep: int | None, is_finished: bool) -> None:
        """Checks every version. `keep` is that of the prune that ran, or None after a build."""
        last = max(self.published, default=0)
        try:
            versions = maskrecords.open_dataset(self.out).versions()
        except maskrecords.UsageError:
            assert not last and not is_finished, "The data set is gone."  # noqa: PT018
            return
        if versions[-1] == last + 1:
            self.published[last + 1] = dict(self._truths)
        known = sorted(self.published)
        needed = known[-keep:] if keep else known
        assert {*needed} <= {*versions} <= {*known}, f"Expected {needed}, found {versions}."
        self.published = {version: self.published[version] for version in versions}
        for version, truths in self.published.items():
            samples = list(maskrecords.read_samples(self.out, version=version))
            assert_samples_equal_truths(samples, truths)
            assert all(sample.key.startswith(f"{sample.split}/") for sample in samples)
            # The shards of earlier versions have just been read, which checks them too.
            if version == versions[-1] or not is_finished:
                damage = maskrecords.verify(self.out, version=version).damage
                assert not damage, damage
        if is_finished:
            assert versions == needed, f"Expected only {needed}, found {versions}."
            assert_samples_equal_truths(samples, self._truths)


def prepare(kind: str, history: History, keep: int | None) -> Callable[[], object]:
    """Changes the source as a kind of command needs it, and returns the command."""
    if keep:
        return functools.partial(maskrecords.prune, history.out, keep=keep, merge="merge" in kind)
    if kind != "first build":
        history.change("train" if "train" in kind else "eval")
    if "build" in kind:
        return functools.partial(maskrecords.build, history.src, history.out, **OPTIONS)
    return functools.partial(maskrecords.update, history.out, **OPTIONS)


def kill_commands(work: Path, root: str, kills: int, seed: int) -> collections.Counter[str]:
    """Returns the number of kills of each kind of command, and that of "failures"."""
    rng = np.random.default_rng(seed)
    counts: collections.Counter[str] = collections.Counter()
    # The most operations seen for each kind. Its first run is not killed, but only counted.
    most: collections.Counter[str] = collections.Counter()
    history = None
    for step in itertools.count():
        if counts.total() >= kills:
            break
        kind = str(rng.choice(list(SHARES), p=list(SHARES.values()))) if history else "first build"
        if history and len(history.published) >= MOST_VERSIONS and "prune" not in kind:
            kind = str(rng.choice(["prune", "prune --merge"]))
        if history is None or kind == "first build":
            history = History(work / f"src-{seed}-{step}", f"{root}/{seed}-{step}", rng)
        keep = int(rng.integers(1, 3)) if "prune" in kind else None
        command = prepare(kind, history, keep)
        kill_at = int(rng.integers(1, most[kind] * 1.1 + 2)) if most[kind] else None
        try:
            if (operations := run_forked(command, history.out, kill_at)) is None:
                history.check(keep, is_finished=False)
                operations = run_forked(command, history.out, None)
                history.check(keep, is_finished=True)
                counts[kind] += 1
            else:
                history.check(keep, is_finished=True)
            most[kind] = max(most[kind], operations or 0)
        except (AssertionError, OSError, maskrecords.MaskRecordsError) as error:
            print(f"{history.out}: {kind}, kill at {kill_at}: {error!r}", file=sys.stderr)
            counts["failures"] += 1
            history = None
        if step % 20 == 19:
            print(f"{root}, seed {seed}: {counts.total()} of {kills} kills", file=sys.stderr)
    return counts


def main() -> None:
    parser = harness.parser(__doc__, needs_dsb=False)
    parser.add_argument("--kills", type=int, default=1000, help="half on a disk, half on S3")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if not s3_server.find_weed():
        sys.exit(s3_server.NO_SERVER)
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    console.collect_garbage_seldom()
    for module in PRELOADED:
        __import__(module)
    # Commands run one after the other, so whoever held a lease before is dead.
    lease.EXPIRY_SECONDS, lease.RENEW_SECONDS = 0, COMMAND_SECONDS
    # A copy in the cache could hide a lost shard.
    os.environ["MASKRECORDS_CACHE_GB"] = "0"

    results, start = harness.Results(), time.perf_counter()
    with harness.scratch() as work, s3_server.s3_server(work):
        # Killed commands leave their temporary files.
        tempfile.tempdir = str(work)
        roots = {"S3": f"s3://{s3_server.BUCKET}/out", "a disk": str(work / "out")}
        runs = collections.defaultdict(list)
        with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
            for n, place in enumerate(["S3", "S3", "a disk", "a disk"]):
                kills, seed = (arguments.kills + n) // 4, 4 * arguments.seed + n
                runs[place].append(pool.submit(kill_commands, work, roots[place], kills, seed))
    for place, (first, second) in runs.items():
        counts = first.result() + second.result()
        basis = ", ".join(f"{counts[kind]} {kind}" for kind in SHARES)
        results.add(
            f"Kills on {place} that did no harm", sum(counts[k] for k in SHARES), basis=basis
        )
        results.add(f"Failures on {place}", counts["failures"], at_most=0)
    results.add("Minutes", (time.perf_counter() - start) / 60)
    results.finish()


if __name__ == "__main__":
    main()
