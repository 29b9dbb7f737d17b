"""The whole `build` command on nuclei and on photos, against converters that one would write."""

import collections
import json
import os
import shutil
import statistics
from pathlib import Path

from benchmarks import harness
from benchmarks.harness import LIMITS, MASKRECORDS, PEERS, PHOTO_PEERS, ROUNDS, Results, Run

STRETCH = ("--size", 256, "--resize", "stretch")
PHOTOS = 10_000

Runs = dict[str, list[Run]]


def build(src: Path, out: Path, *options: object, decoded: int) -> Run:
    run = harness.run(*MASKRECORDS, "build", src, out, "--json", *options)
    if (found := json.loads(run.output)["decoded"]) != decoded:
        raise RuntimeError(f"Expected the build to decode {decoded} samples, found {found}.")
    return run


def delete(*folders: Path) -> None:
    """Also lets the disk finish, which would otherwise slow down the next run."""
    for folder in folders:
        shutil.rmtree(folder)
    os.sync()


def run_others(src: Path, out: Path, peers: tuple[str, ...], runs: Runs) -> None:
    """Runs the limits and the baseline. The limits come first, and fill the page cache for all."""
    for step in ("decode", "read"):
        runs[step].append(harness.run(*LIMITS, step, src))
    runs["peer"].append(harness.run(*peers, "write", src, out))
    delete(out)


def first_builds(
    src: Path, out: Path, peers: tuple[str, ...], *options: object, count: int
) -> Runs:
    runs = collections.defaultdict(list)
    for _ in range(ROUNDS):
        run_others(src, out, peers, runs)
        runs["build"].append(build(src, out, *options, decoded=count))
        delete(out)
    return runs


def builds_and_updates(dsb: Path, work: Path) -> Runs:
    """Builds DSB x10, then again unchanged and with 1% more samples, and then with one worker."""
    src, out, folders = harness.dsb_times_ten(dsb, work), work / "out", sorted(dsb.iterdir())
    runs, count, added = collections.defaultdict(list), 10 * len(folders), folders[5::10]
    for _ in range(ROUNDS):
        run_others(src, out, PEERS, runs)
        runs["build"].append(build(src, out, *STRETCH, decoded=count))
        runs["list"].append(harness.run(*LIMITS, "list", src))
        runs["unchanged"].append(build(src, out, *STRETCH, decoded=0))
        harness.link_copies(added, src, range(10, 11))
        runs["grown"].append(build(src, out, *STRETCH, decoded=len(added)))
        delete(out, *src.glob("*-10"))
        runs["alone"].append(build(src, out, *STRETCH, "--workers", 1, decoded=count))
        delete(out)
    return runs


def compare(
    results: Results, name: str, first: list[Run], second: list[Run], **target: float
) -> None:
    seconds = ([run.seconds for run in runs] for runs in (first, second))
    results.add_ratio(name, *seconds, "s", **target)


def report(results: Results, source: str, runs: Runs, at_least: float) -> None:
    compare(results, f"{source}: peer / build", runs["peer"], runs["build"], at_least=at_least)
    for step in ("decode", "read"):
        compare(results, f"{source}: peer / {step} alone", runs["peer"], runs[step])
    largest = statistics.median(run.peak_process_mb for run in runs["build"])
    total = statistics.median(run.peak_total_mb for run in runs["build"])
    results.add(f"{source}: MB of all processes", total, basis=f"the largest has {largest:,.0f} MB")


def main() -> None:
    arguments = harness.parser(__doc__, needs_coco=True).parse_args()
    results = Results()
    with harness.scratch() as work:
        dsb, out = harness.dsb_folder(arguments.dsb, work), work / "out"
        once = first_builds(dsb, out, PEERS, *STRETCH, count=len(list(dsb.iterdir())))
        report(results, "DSB", once, at_least=2)

        tenfold = builds_and_updates(dsb, work)
        report(results, "DSB x10", tenfold, at_least=4.5)
        peer, first = tenfold["peer"], tenfold["build"]
        compare(results, "DSB x10: unchanged / peer", tenfold["unchanged"], peer, at_most=0.025)
        compare(results, "DSB x10: 1% more samples / peer", tenfold["grown"], peer, at_most=0.06)
        compare(results, "Unchanged / first build", tenfold["unchanged"], first, at_most=0.2)
        compare(results, "1% more samples / first build", tenfold["grown"], first, at_most=0.4)
        compare(results, "DSB x10: list alone / peer", tenfold["list"], peer)
        compare(results, "DSB x10: one worker / two", tenfold["alone"], first, at_least=1.6)
        compare(results, "Time, x10 / x1", first, once["build"], at_most=10)
        for name, field in (("largest process", "peak_process_mb"), ("all", "peak_total_mb")):
            peaks = ([getattr(run, field) for run in runs] for runs in (first, once["build"]))
            results.add_ratio(f"Peak memory ({name}), x10 / x1", *peaks, "MB", at_most=1.3)

        photos = harness.photos(arguments.coco, work / "photos", PHOTOS)
        report(results, "Photos", first_builds(photos, out, PHOTO_PEERS, count=PHOTOS), at_least=3)
    results.finish()


if __name__ == "__main__":
    main()
