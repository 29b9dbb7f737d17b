"""The memory and time that one very large image takes, in `input_fn` and in `predict`."""

from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import harness
from benchmarks.harness import MASKRECORDS, Results

_READ = """
import sys, maskrecords
list(maskrecords.input_fn(sys.argv[1], "all", targets=sys.argv[2]))
"""
_CROP = """
import sys, maskrecords
from benchmarks import peers
crops = maskrecords.input_fn(sys.argv[1], "all", training=True, augment="crop=256")
print(peers.rate(crops, 10))
"""
_PREDICT = """
import sys, maskrecords
assert maskrecords.predict(*sys.argv[1:]).files
"""


def write_scan(src: Path, shape: tuple[int, int], lattice: tuple[int, int]) -> Path:
    """Writes a colour image, and a label image with a disc at each point of a lattice."""
    disc = np.hypot(*np.ogrid[-20:21, -20:21]) <= 20
    ids = np.zeros(shape, np.uint16)
    for number, (row, column) in enumerate(np.ndindex(lattice), 1):
        ids[row * 160 :, column * 175 :][:41, :41][disc] = number
    grey = (ids > 0).astype(np.uint8)
    for folder, pixels in (("images", np.dstack([grey * 200, grey * 100, grey])), ("masks", ids)):
        (src / folder).mkdir(parents=True)
        Image.fromarray(pixels).save(src / folder / "scan.png", compress_level=1)
    return src


def measure_reading(work: Path, results: Results) -> None:
    src, out = write_scan(work / "large", (4000, 5000), (25, 28)), work / "large-records"
    harness.run(*MASKRECORDS, "build", src, out, "--mask-values", "instances")
    for target in ("instance_map", "sparse", "mini_masks"):
        peak, _ = harness.peak_gb(_READ, out, target)
        results.add(f"GB to read 700 instances at 4000x5000 as {target}", peak, at_most=2)
    peak, ended = harness.peak_gb(_CROP, out)
    rate = float(ended.output.split()[0])
    results.add("Random 256x256 crops of it, a second", rate, basis=f"{peak:.2f} GB")


def measure_prediction(work: Path, results: Results) -> None:
    src, out = write_scan(work / "small", (1024, 1024), (7, 6)), work / "small-records"
    tiles = "--size", 128, "--resize", "tile"
    harness.run(*MASKRECORDS, "build", src, out, "--mask-values", "instances", *tiles)
    scan = write_scan(work / "huge", (8000, 8000), (50, 46)) / "images"
    for task in ("segment", "instances"):
        harness.run(*MASKRECORDS, "train", out, work / task, "--task", task, "--epochs", 10)
        peak, ended = harness.peak_gb(_PREDICT, work / task, scan, work / f"{task}-predictions")
        basis = f"{ended.seconds:.0f} s"
        results.add(f"GB to predict {task} on 8000x8000", peak, at_most=2, basis=basis)


def main() -> None:
    harness.parser(__doc__, needs_dsb=False).parse_args()
    results = Results()
    with harness.scratch() as work:
        measure_reading(work, results)
        measure_prediction(work, results)
    results.finish()


if __name__ == "__main__":
    main()
