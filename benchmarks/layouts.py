"""The cost of large annotations: 700 instances on 4000x5000 pixels, and COCO files that grow."""

import json
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import harness

_SURVEY = """
import re, sys, time
from maskrecords.formats.detection import survey_source
from maskrecords.sources.options import SourceOptions

# Unlike getrusage, this peak does not start from that of the parent process.
memory = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1e3
before, start = memory(), time.process_time()
survey = survey_source(sys.argv[1], SourceOptions())
drawn = 0
for entry in survey.entries:
    drawn += len(survey.loader.labels(entry, survey.loader.pictures(entry)[0]).instances)
print(drawn, time.process_time() - start, memory() - before)
"""


def write_coco(folder: Path, shape: tuple[int, int], corners: np.ndarray, images: int) -> Path:
    """Gives each image a 16-sided polygon at each of the `[N, 2]` corners, x first."""
    folder.mkdir()
    Image.new("RGB", shape[::-1], "grey").save(folder / "0.jpg")
    for number in range(1, images):
        (folder / f"{number}.jpg").hardlink_to(folder / "0.jpg")
    angles = np.arange(16) * np.pi / 8
    outline = 10 + 10 * np.column_stack([np.cos(angles), np.sin(angles)])
    polygons = [(outline + corner).round(2).ravel().tolist() for corner in corners]
    document = {
        "images": [{"id": number, "file_name": f"{number}.jpg"} for number in range(images)],
        "categories": [{"id": 1, "name": "cell"}],
        "annotations": [
            {"image_id": number, "category_id": 1, "segmentation": [polygon]}
            for number in range(images)
            for polygon in polygons
        ],
    }
    (folder / "coco.json").write_text(json.dumps(document))
    return folder


def write_label_image(folder: Path, shape: tuple[int, int], corners: np.ndarray) -> Path:
    folder.mkdir()
    Image.new("RGB", shape[::-1], "grey").save(folder / "0.jpg")
    ids = np.zeros(shape, np.uint16)
    for number, (x, y) in enumerate(corners, 1):
        ids[y : y + 20, x : x + 20] = number
    Image.fromarray(ids).save(folder / "0_mask.png")
    return folder


def measure_large_image(work: Path, results: harness.Results) -> None:
    shape = (4000, 5000)
    corners = np.mgrid[:28, :25].reshape(2, -1).T * [175, 155]
    sources = {
        "COCO": [write_coco(work / "large", shape, corners, 1)],
        "a label image": [
            write_label_image(work / "ids", shape, corners),
            "--mask-values=instances",
        ],
    }
    for name, (src, *flags) in sources.items():
        run = harness.run(*harness.MASKRECORDS, "build", src, f"{src}-out", "--json", *flags)
        results.add(f"Instances from {name}", json.loads(run.output)["instances"], at_least=700)
        results.add(f"Build from {name}, seconds", run.seconds)
        results.add(f"Build from {name}, MB a process", run.peak_process_mb, at_most=1500)


def measure_growth(work: Path, results: harness.Results) -> None:
    corners = np.mgrid[:5, :4].reshape(2, -1).T * 20
    costs = []
    for count in (10_000, 100_000):
        src = write_coco(work / str(count), (80, 100), corners, count // len(corners))
        drawn, *cost = map(float, harness.run(sys.executable, "-c", _SURVEY, src).output.split())
        results.add(f"Annotations drawn of {count:,}", drawn, at_least=count)
        costs.append(cost)
    for place, unit in enumerate(("CPU seconds", "MB")):
        small, large = (cost[place] for cost in costs)
        basis = f"{small:.1f} and {large:.1f} {unit}"
        results.add(f"COCO x10, growth in {unit}", large / small, at_most=12, basis=basis)


def main() -> None:
    harness.parser(__doc__, needs_dsb=False).parse_args()
    results = harness.Results()
    with harness.scratch() as work:
        measure_large_image(work, results)
        measure_growth(work, results)
    results.finish()


if __name__ == "__main__":
    main()
