"""Many tiny samples, where all that shows is the cost of a sample as such."""

import io
import json
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import harness
from benchmarks.harness import MASKRECORDS, Results

SIDE = 16
KINDS = 100


def png(pixels: np.ndarray) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return file.getvalue()


def write_tiny_samples(src: Path, count: int) -> Path:
    """Writes folders with one 16x16 image and one mask each."""
    rng = np.random.default_rng(0)
    images = [png(rng.integers(0, 256, (SIDE, SIDE, 3), np.uint8)) for _ in range(KINDS)]
    masks = [png(np.tri(SIDE, k=k % SIDE - 8, dtype=np.uint8) * 255) for k in range(KINDS)]
    for number in range(count):
        for name, files in (("images", images), ("masks", masks)):
            folder = src / f"{number:07}" / name
            folder.mkdir(parents=True)
            (folder / "0.png").write_bytes(files[number % KINDS])
    return src


def main() -> None:
    parser = harness.parser(__doc__, needs_dsb=False)
    parser.add_argument("--samples", type=int, default=100_000)
    count = parser.parse_args().samples
    results = Results()
    with harness.scratch() as work:
        runs = {}
        for samples in (count // 10, count):
            src = write_tiny_samples(work / f"src-{samples}", samples)
            command = (*MASKRECORDS, "build", src, work / f"out-{samples}", "--json")
            runs[samples] = harness.run(*command)
            if json.loads(runs[samples].output)["samples"] != samples:
                raise RuntimeError(f"Expected {samples} samples, found {runs[samples].output}")
        few, many = runs.values()
        unchanged = harness.run(*command)

    more = count - count // 10
    basis = f"{many.seconds:.1f} s / {few.seconds:.1f} s"
    results.add(f"Time, {count:,} / a tenth", many.seconds / few.seconds, at_most=10, basis=basis)
    results.add("Milliseconds for each further sample", 1e3 * (many.seconds - few.seconds) / more)
    results.add(
        "Kilobytes for each further sample, all processes",
        1e3 * (many.peak_total_mb - few.peak_total_mb) / more,
        basis=f"{many.peak_total_mb:,.0f} MB - {few.peak_total_mb:,.0f} MB",
    )
    basis = f"{unchanged.seconds:.1f} s, {unchanged.peak_total_mb:,.0f} MB"
    results.add("Unchanged / first build", unchanged.seconds / many.seconds, basis=basis)
    results.finish()


if __name__ == "__main__":
    main()
