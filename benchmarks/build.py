"""The whole `build` command on DSB and DSB x10: against a hand-written converter, and itself."""

import json
import shutil
from pathlib import Path

from benchmarks import harness
from benchmarks.harness import MASKRECORDS, PEERS, Results, Run

STRETCH = ("--size", 256, "--resize", "stretch", "--json")


def build(src: Path, out: Path, *options: object, decoded: int) -> Run:
    run = harness.run(*MASKRECORDS, "build", src, out, *STRETCH, *options)
    if (found := json.loads(run.output)["decoded"]) != decoded:
        raise RuntimeError(f"Expected the build to decode {decoded} samples, found {found}.")
    return run


def peer(src: Path, out: Path) -> Run:
    run = harness.run(*PEERS, "write", src, out)
    shutil.rmtree(out)
    return run


def ratio(results: Results, name: str, first: Run, second: Run, **target: float) -> None:
    basis = f"{first.seconds:.1f} s / {second.seconds:.1f} s"
    results.add(name, first.seconds / second.seconds, basis=basis, **target)


def main() -> None:
    arguments = harness.parser(__doc__).parse_args()
    results = Results()
    with harness.scratch() as work:
        dsb = harness.dsb_folder(arguments.dsb, work)
        folders = sorted(dsb.iterdir())
        count = len(folders)
        # Whichever ran first would otherwise pay for filling the page cache.
        build(dsb, work / "warm-up", decoded=count)
        once = build(dsb, work / "x1", decoded=count)
        ratio(results, "DSB: peer / build", peer(dsb, work / "peer"), once, at_least=1)

        large, out = harness.dsb_times_ten(dsb, work), work / "x10"
        first = build(large, out, decoded=10 * count)
        ratio(results, "DSB x10: peer / build", peer(large, work / "peer"), first, at_least=2.5)
        ratio(results, "Time, x10 / x1", first, once, at_most=10)
        for name, field in (("largest process", "peak_process_mb"), ("all", "peak_total_mb")):
            more, less = getattr(first, field), getattr(once, field)
            basis = f"{more:,.0f} MB / {less:,.0f} MB"
            results.add(f"Peak memory ({name}), x10 / x1", more / less, at_most=1.3, basis=basis)

        alone = build(large, work / "one-worker", "--workers", 1, decoded=10 * count)
        shutil.rmtree(work / "one-worker")
        ratio(results, "DSB x10: one worker / two", alone, first, at_least=1.6)

        ratio(results, "Unchanged / first build", build(large, out, decoded=0), first, at_most=0.2)
        added = folders[5::10]
        harness.link_copies(added, large, range(10, 11))
        grown = build(large, out, decoded=len(added))
        ratio(results, "1% more samples / first build", grown, first, at_most=0.4)
    results.finish()


if __name__ == "__main__":
    main()
