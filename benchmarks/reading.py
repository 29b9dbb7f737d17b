"""The speed of `input_fn` against the baselines, and its memory on a very large sample.

python -m benchmarks.reading DSB
"""

import statistics
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import harness, peers

ROUNDS = 5
BATCHES = 100

# The kernel's own high-water mark, since sampling could miss a short peak.
_READ_ONE = """
import resource, sys, maskrecords
list(maskrecords.input_fn(sys.argv[1], "all", targets=sys.argv[2]))
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024)
"""


def measure_speed(dsb: Path, records: Path, packed: Path, results: harness.Results) -> None:
    """Cases take turns, and each is judged by its median, so that drift favours none."""
    import maskrecords

    def ours(**options: object) -> object:
        return maskrecords.input_fn(
            records, batch_size=peers.BATCH, targets="instance_map", training=True, **options
        )

    cases = {
        "read-png": peers.png_dataset(packed),
        "float32": ours(),
        "uint8": ours(normalize="none"),
        "augmented": ours(augment="flip=both,crop=224"),
    }
    rounds = [{name: peers.rate(cases[name], BATCHES) for name in cases} for _ in range(ROUNDS)]
    rates = {name: statistics.median(each[name] for each in rounds) for name in cases}
    rates["read-folders"] = peers.rate(peers.folder_dataset(dsb), 10)
    for title, case, baseline, target in (
        ("float32 against read-png", "float32", "read-png", 1.5),
        ('normalize="none" against read-png', "uint8", "read-png", 2),
        ("float32 against read-folders", "float32", "read-folders", 50),
        ("Flips and a 224 crop against plain", "augmented", "float32", 0.7),
    ):
        basis = f"{rates[case]:,.0f} and {rates[baseline]:,.0f} samples/s"
        results.add(title, rates[case] / rates[baseline], at_least=target, basis=basis)


def write_large_sample(src: Path) -> None:
    """Writes a 4000x5000 colour image, and a label image with 700 discs on a lattice."""
    disc = np.hypot(*np.ogrid[-20:21, -20:21]) <= 20
    ids = np.zeros((4000, 5000), np.uint16)
    for number, (row, column) in enumerate(np.ndindex(25, 28), 1):
        ids[row * 160 :, column * 175 :][:41, :41][disc] = number
    grey = (ids > 0).astype(np.uint8)
    for folder, pixels in (("images", np.dstack([grey * 200, grey * 100, grey])), ("masks", ids)):
        (src / folder).mkdir(parents=True)
        Image.fromarray(pixels).save(src / folder / "large.png", compress_level=1)


def measure_memory(work: Path, results: harness.Results) -> None:
    src, out = work / "large", work / "large-records"
    write_large_sample(src)
    harness.run(*harness.MASKRECORDS, "build", src, out, "--mask-values", "instances")
    for target in ("instance_map", "sparse", "mini_masks"):
        peak = int(harness.run(sys.executable, "-c", _READ_ONE, out, target).output)
        name = f"GB to read 700 instances at 4000x5000 as {target}"
        results.add(name, peak / 1e9, at_most=2, basis="peak of the whole process")


def main() -> None:
    arguments = harness.parser(__doc__).parse_args()
    results = harness.Results()
    with harness.scratch() as work:
        measure_memory(work, results)
        dsb, records, packed = harness.dsb_folder(arguments.dsb, work), work / "ours", work / "png"
        shape = "--size", peers.SIZE, "--resize", "stretch"
        harness.run(*harness.MASKRECORDS, "build", dsb, records, *shape)
        harness.run(*harness.PEERS, "pack", dsb, packed)
        measure_speed(dsb, records, packed, results)
    results.finish()


if __name__ == "__main__":
    main()
