"""The speed of `ArrayDataset` on photos built at 512x512, against OpenCV, with two workers."""

import sys
from pathlib import Path

from benchmarks import harness, photo_peers
from benchmarks.harness import MASKRECORDS, PHOTO_PEERS, Results
from benchmarks.reading import PHOTOS, rates_of

TORCH_PYTHON = Path(__file__).parents[1] / ".venv-torch" / "bin" / "python"
READERS = ("-m", "benchmarks.array_readers")


def main() -> None:
    parser = harness.parser(__doc__, needs_dsb=False, needs_coco=True)
    arguments, results = parser.parse_args(), Results()
    if not TORCH_PYTHON.exists():
        parser.error(f"Expected PyTorch's environment at {TORCH_PYTHON}. Run `make .venv-torch`.")
    with harness.scratch() as work:
        src, records = harness.photos(arguments.coco, work / "src", PHOTOS), work / "records"
        shape = "--size", photo_peers.SIZE, "--resize", "stretch"
        harness.run(*MASKRECORDS, "build", src, records, *shape)
        commands = {
            "opencv": (*PHOTO_PEERS, "opencv", src),
            "ArrayDataset": (sys.executable, *READERS, "pool", records),
            "opencv in a DataLoader": (TORCH_PYTHON, *READERS, "opencv", src),
            "ArrayDataset in a DataLoader": (TORCH_PYTHON, *READERS, "dataloader", records),
        }
        rates = rates_of(commands, results)
    for case, baseline, target in (
        ("ArrayDataset", "opencv", 3),
        ("ArrayDataset in a DataLoader", "opencv", None),
        ("ArrayDataset in a DataLoader", "opencv in a DataLoader", None),
    ):
        name = f"Photos: {case} / {baseline}"
        results.add_ratio(name, rates[case], rates[baseline], "samples/s", at_least=target)
    results.finish()


if __name__ == "__main__":
    main()
