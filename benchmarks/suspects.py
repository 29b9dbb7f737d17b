"""Spoils the labels of a tenth of DSB's eval samples, and sees where `suspects` ranks them.

python -m benchmarks.suspects DSB
"""

import collections
import json
import shutil
import statistics
from pathlib import Path

import numpy as np
from PIL import Image

import maskrecords
from benchmarks import harness

SEEDS = range(5)
SPOILED, WORST = 0.1, 0.15
SHIFT = 8
TRAINING = ("--size", 256, "--resize", "tile", "--augment", "flip,turn,crop=128", "--epochs", 6)
PROBLEMS = ("shifted mask", "swapped mask", "missing object")


def read_masks(sample: Path) -> list[np.ndarray]:
    return [np.asarray(Image.open(path)) for path in sorted((sample / "masks").iterdir())]


def spoil(src: Path, target: Path, keys: list[str], seed: int) -> dict[str, str]:
    """Copies the samples, and returns what was done to each one that is spoiled."""
    rng = np.random.default_rng(seed)
    harness.link_copies([src / key for key in keys], target, range(1))
    folders = dict(zip(keys, sorted(target.iterdir()), strict=True))
    chosen = rng.choice(keys, round(SPOILED * len(keys)), replace=False).tolist()
    spoiled = {}
    for number, key in enumerate(chosen):
        masks, problem = read_masks(src / key), PROBLEMS[(number + seed) % len(PROBLEMS)]
        shape = masks[0].shape
        if problem == "shifted mask":
            angle = rng.uniform(0, 2 * np.pi)
            down, right = np.rint(SHIFT * np.array([np.sin(angle), np.cos(angle)])).astype(int)
            window = np.s_[SHIFT - down :, SHIFT - right :]
            masks = [np.pad(mask, SHIFT)[window][: shape[0], : shape[1]] for mask in masks]
        elif problem == "swapped mask":
            others = read_masks(src / rng.choice([other for other in keys if other != key]))
            masks = [np.asarray(Image.fromarray(m).resize(shape[::-1], 0)) for m in others]
        else:
            masks = [masks[n] for n in rng.permutation(len(masks))[-(-len(masks) // 3) :]]
        shutil.rmtree(folder := folders[key] / "masks")
        folder.mkdir()
        for place, mask in enumerate(mask for mask in masks if mask.any()):
            Image.fromarray(mask).save(folder / f"{place}.png")
        spoiled[folders[key].name] = problem
    return spoiled


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--model", type=Path, help="A model of DSB's train split, to save time.")
    arguments, results = parser.parse_args(), harness.Results()
    with harness.scratch() as work:
        src, model = harness.dsb_folder(arguments.dsb, work), arguments.model or work / "model"
        harness.run(*harness.MASKRECORDS, "build", src, work / "records")
        if not arguments.model:
            harness.run(*harness.MASKRECORDS, "train", work / "records", model, *TRAINING)
        keys = maskrecords.open_dataset(work / "records").table("eval")["key"].tolist()
        shares, counts = [], collections.Counter[tuple[str, str]]()
        for seed in SEEDS:
            spoiled, out = spoil(src, work / f"src{seed}", keys, seed), work / f"out{seed}"
            harness.run(*harness.MASKRECORDS, "build", work / f"src{seed}", out)
            run = harness.run(*harness.MASKRECORDS, "suspects", model, out, "--json")
            table = json.loads(run.output)["table"]
            assert len(table) == len(keys)
            worst = {row["key"]: row["problem"] for row in table[: int(WORST * len(table))]}
            shares.append(len(spoiled.keys() & worst.keys()) / len(spoiled))
            for key, problem in spoiled.items():
                counts[problem, "all"] += 1
                counts[problem, "ranked"] += key in worst
                counts[problem, "named"] += worst.get(key) == problem
        basis = f"the lowest of {len(shares)} seeds; their mean is {statistics.mean(shares):.2f}"
        results.add("Spoiled samples in the worst 15%", min(shares), at_least=0.8, basis=basis)
        for problem in PROBLEMS:
            count = counts[problem, "all"]
            basis = f"of {count}; {counts[problem, 'named']} with that problem named"
            results.add(problem, counts[problem, "ranked"], basis=basis)
    results.finish()


if __name__ == "__main__":
    main()
