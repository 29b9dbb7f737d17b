"""Many tiny samples, where all that shows is the cost of a sample as such."""

import io
import json
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import harness
from benchmarks.harness import MASKRECORDS, Results, Run

SIDE = 16
KINDS = 100
FIRST_BATCH = (
    "import sys, maskrecords; next(iter(maskrecords.input_fn(sys.argv[1], training=True)))"
)


def png(pixels: np.ndarray) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return file.getvalue()


def write_tiny_samples(src: Path, numbers: range) -> Path:
    """Writes folders with one 16x16 image and one mask each."""
    rng = np.random.default_rng(0)
    images = [png(rng.integers(0, 256, (SIDE, SIDE, 3), np.uint8)) for _ in range(KINDS)]
    masks = [png(np.tri(SIDE, k=k % SIDE - 8, dtype=np.uint8) * 255) for k in range(KINDS)]
    for number in numbers:
        for name, files in (("images", images), ("masks", masks)):
            folder = src / f"{number:07}" / name
            folder.mkdir(parents=True)
            (folder / "0.png").write_bytes(files[number % KINDS])
    return src


def build(src: Path, out: Path, samples: int, decoded: int) -> Run:
    run = harness.run(*MASKRECORDS, "build", src, out, "--json")
    result = json.loads(run.output)
    if (result["samples"], result["decoded"]) != (samples, decoded):
        raise RuntimeError(f"Expected {samples} samples, {decoded} decoded, found {result}")
    return run


def add_growth(results: Results, name: str, runs: dict[int, Run], at_most: int) -> None:
    (few, small), (many, large) = runs.items()
    results.add(
        f"Bytes for each further sample, {name}",
        1e6 * (large.peak_total_mb - small.peak_total_mb) / (many - few),
        at_most=at_most,
        basis=f"{large.peak_total_mb:,.0f} MB at {many:,}, {small.peak_total_mb:,.0f} at {few:,}",
    )


def add_run(
    results: Results, name: str, run: Run, samples: int, most_mb: int | None = None
) -> None:
    basis = f"{run.seconds:,.1f} s, {1e3 * run.seconds / samples:.3f} ms a sample"
    results.add(f"MB, all processes, {name}", run.peak_total_mb, at_most=most_mb, basis=basis)


def main() -> None:
    parser = harness.parser(__doc__, needs_dsb=False)
    parser.add_argument("--samples", type=int, default=1_000_000)
    most = parser.parse_args().samples
    results, first, unchanged, batch = Results(), {}, {}, {}
    with harness.scratch() as work:
        src, written = work / "src", 0
        for count in (most // 50, most // 10, most // 5, most):
            write_tiny_samples(src, range(written, count))
            out, written = work / f"out-{count}", count
            first[count] = build(src, out, count, count)
            add_run(results, f"building {count:,}", first[count], count, 3000)
            if count in (most // 50, most // 5):
                unchanged[count] = build(src, out, count, 0)
                batch[count] = harness.run(sys.executable, "-c", FIRST_BATCH, out)
        add_growth(results, "unchanged", unchanged, at_most=200)
        add_growth(results, "first batch", batch, at_most=100)
        many, few = first[most].seconds, first[most // 10].seconds
        basis = f"{many:,.1f} s / {few:,.1f} s"
        results.add(f"Time, {most:,} / a tenth", many / few, at_most=10, basis=basis)
        stored = sum(path.stat().st_size for path in out.rglob("*") if path.is_file())
        results.add("Bytes stored for each sample", stored / most)

        add_run(results, "unchanged", build(src, out, most, 0), most)
        add_run(results, "first batch", harness.run(sys.executable, "-c", FIRST_BATCH, out), most)
        for command in (("check", out, "--fail-on", "never"), ("report", out, work / "report")):
            add_run(results, str(command[0]), harness.run(*MASKRECORDS, *command), most, 1000)
        write_tiny_samples(src, range(most, more := most + most // 100))
        add_run(results, "1% more", build(src, out, more, more - most), most)
    results.finish()


if __name__ == "__main__":
    main()
