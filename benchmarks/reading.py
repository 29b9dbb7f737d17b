"""The speed of `input_fn` on nuclei and on photos, against readers that one would write."""

import json
import statistics
import sys
from pathlib import Path

from benchmarks import harness, peers, photo_peers
from benchmarks.harness import LIMITS, MASKRECORDS, PEERS, PHOTO_PEERS, ROUNDS, Results

PHOTOS = 2_000
DALI_PYTHON = Path(__file__).parents[1] / ".venv-dali" / "bin" / "python"

_RATE = """
import json, sys, maskrecords
from benchmarks import peers
batches = maskrecords.input_fn(sys.argv[1], training=True, **json.loads(sys.argv[3]))
print(round(peers.rate(batches, int(sys.argv[2]))))
"""


def ours(records: Path, batches: int, **options: object) -> tuple[object, ...]:
    options["batch_size"] = peers.BATCH
    return sys.executable, "-c", _RATE, records, batches, json.dumps(options)


def rates_of(commands: dict[str, tuple[object, ...]], results: Results) -> dict[str, list[float]]:
    """Runs the commands in turn, each in a process of its own, and returns the rates they print."""
    rounds = [{name: harness.run(*commands[name]) for name in commands} for _ in range(ROUNDS)]
    for name in (name for name, command in commands.items() if _RATE in command):
        peak = statistics.median(runs[name].peak_process_mb for runs in rounds)
        results.add(f"MB for {name}", peak)
    return {name: [float(runs[name].output) for runs in rounds] for name in commands}


def measure_nuclei(dsb: Path, work: Path, results: Results) -> None:
    records, packed = work / "nuclei", work / "png"
    harness.run(*MASKRECORDS, "build", dsb, records, "--size", peers.SIZE, "--resize", "stretch")
    harness.run(*PEERS, "pack", dsb, packed)
    commands = {
        "read-png": (*PEERS, "read-png", packed),
        "float32": ours(records, 1000, targets="instance_map"),
        "uint8": ours(records, 1000, targets="instance_map", normalize="none"),
        "augmented": ours(records, 1000, targets="instance_map", augment="flip=both,crop=224"),
        "reading alone": (*LIMITS, "read-records", records),
        "read-folders": (*PEERS, "read-folders", dsb),
    }
    rates = rates_of(commands, results)
    for case, baseline, target in (
        ("float32", "read-png", 3),
        ("uint8", "read-png", 4.5),
        ("reading alone", "read-png", None),
        ("float32", "read-folders", 50),
        ("augmented", "float32", 0.7),
    ):
        name = f"DSB: {case} / {baseline}"
        results.add_ratio(name, rates[case], rates[baseline], "samples/s", at_least=target)


def measure_photos(coco: Path, work: Path, results: Results) -> None:
    src, as_they_are, sized = harness.photos(coco, work / "src", PHOTOS), work / "a", work / "b"
    harness.run(*MASKRECORDS, "build", src, as_they_are)
    harness.run(
        *MASKRECORDS, "build", src, sized, "--size", photo_peers.SIZE, "--resize", "stretch"
    )
    options = {"targets": "semantic", "augment": "flip", "normalize": "none"}
    shape = {"size": photo_peers.SIZE, "resize": "stretch"}
    commands = {
        "opencv": (*PHOTO_PEERS, "opencv", src),
        "dali": (DALI_PYTHON, *PHOTO_PEERS[1:], "dali", src),
        "resized while read": ours(as_they_are, photo_peers.BATCHES, **options, **shape),
        "decoding alone": (*LIMITS, "decode-records", as_they_are),
        "built at that size": ours(sized, 4 * photo_peers.BATCHES, **options),
        "reading alone": (*LIMITS, "read-records", sized),
    }
    rates = rates_of(commands, results)
    faster = list(map(max, rates["opencv"], rates["dali"]))
    for case, target in (
        ("resized while read", 1),
        ("decoding alone", None),
        ("built at that size", 4),
        ("reading alone", None),
    ):
        name = f"Photos: {case} / the faster peer"
        results.add_ratio(name, rates[case], faster, "samples/s", at_least=target)
    results.add_ratio("Photos: dali / opencv", rates["dali"], rates["opencv"], "samples/s")


def main() -> None:
    parser = harness.parser(__doc__, needs_coco=True)
    arguments, results = parser.parse_args(), Results()
    if not DALI_PYTHON.exists():
        parser.error(f"Expected DALI's environment at {DALI_PYTHON}. Run `make .venv-dali`.")
    with harness.scratch() as work:
        measure_nuclei(harness.dsb_folder(arguments.dsb, work), work, results)
        measure_photos(arguments.coco, work, results)
    results.finish()


if __name__ == "__main__":
    main()
