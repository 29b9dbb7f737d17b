"""How well `instances` learns DSB at its original sizes, and what a backbone adds with few images.

python -m benchmarks.accuracy DSB [--part all-images | --part few-images]
"""

import json
import math
import resource
import shlex
import shutil
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors.numpy import save_file

import maskrecords
from benchmarks import harness
from maskrecords.training.backbones.files import CONFIG, WEIGHTS, find_backbone

# Scaling an image down loses its small nuclei, so the network sees unscaled crops of tiles.
RECIPE = (
    "--task instances --size 256 --resize tile --overlap 32 "
    "--augment crop=128,foreground,flip=both,turn"
)
BACKBONE = "timm/resnet18.a1_in1k"
FEW_IMAGES = 50
RATE_FROM_SCRATCH = 0.005


class Trained(NamedTuple):
    """A whole `train` command, with its start, export and scoring."""

    result: dict[str, Any]
    seconds: float
    cpu_seconds: float

    @property
    def cost(self) -> str:
        return f"{self.result['steps']:,} steps, {self.seconds:.0f} s, {self.cpu_seconds:.0f} CPU s"


def train(records: Path, *flags: object) -> Trained:
    words = ["train", records, records.with_name("model"), *RECIPE.split(), *flags, "--json"]
    print(shlex.join(["maskrecords", *map(str, words)]), file=sys.stderr)
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    run = harness.run(*harness.MASKRECORDS, *words)
    cpu_seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return Trained(json.loads(run.output), run.seconds, cpu_seconds)


def add_scores(results: harness.Results, name: str, run: Trained, **target: float) -> None:
    metrics = run.result["metrics"]
    results.add(f"{name}: mask_ap50", metrics["mask_ap50"], basis=run.cost, **target)
    results.add(f"{name}: mask_ap", metrics["mask_ap"])


def all_images(results: harness.Results, records: Path, steps: int) -> None:
    run = train(records, "--backbone", BACKBONE, "--steps", steps)
    add_scores(results, "all images", run, at_least=0.75)
    results.add("all images: minutes", run.seconds / 60, at_most=30)


def few_images(results: harness.Results, records: Path, steps: int) -> None:
    """Gives the same time to the backbone, to it with random weights, and to the plain U-Net."""
    keys, name = records.with_name("keys.txt"), f"{FEW_IMAGES} images"
    # DSB's keys are hashes, so the first ones are a random sample.
    keys.write_text("\n".join(maskrecords.open_dataset(records).table("train")["key"][:FEW_IMAGES]))
    untrained = with_random_weights(records.with_name("random"))

    def run(steps: int, *flags: object) -> Trained:
        return train(records, "--keys", keys, "--steps", steps, *flags)

    pretrained = run(steps, "--backbone", BACKBONE)
    add_scores(results, f"{name}, pretrained ResNet-18", pretrained)
    random = run(steps, "--backbone", untrained, "--learning-rate", RATE_FROM_SCRATCH)
    add_scores(results, f"{name}, random ResNet-18", random)
    # A step of the U-Net costs less. Two runs tell that cost from what every run spends anyway.
    short, long = run(1), run(steps)
    pace = (long.seconds - short.seconds) / (steps - 1)
    affordable = steps + round((pretrained.seconds - long.seconds) / pace)
    add_scores(results, f"{name}, random U-Net", run(affordable))


def with_random_weights(folder: Path) -> Path:
    """Writes the backbone as timm initializes it: He's normal, and each block an identity."""
    backbone, rng, weights = find_backbone(BACKBONE), np.random.default_rng(0), {}
    for name, tensor in backbone.read_weights().items():
        if tensor.ndim == 4:
            fan_out = tensor.size // tensor.shape[1]
            values = rng.normal(0, math.sqrt(2 / fan_out), tensor.shape)
        else:
            is_one = name.endswith(("weight", "running_var")) and not name.endswith("bn2.weight")
            values = np.full(tensor.shape, is_one)
        weights[name] = values.astype(tensor.dtype)
    folder.mkdir()
    save_file(weights, folder / WEIGHTS)
    shutil.copyfile(Path(backbone.weights_path).with_name(CONFIG), folder / CONFIG)
    return folder


PARTS = {"all-images": (all_images, 900), "few-images": (few_images, 300)}


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--part", action="append", choices=PARTS)
    parser.add_argument("--steps", type=int, help="instead of each part's own number")
    arguments, results = parser.parse_args(), harness.Results()
    with harness.scratch() as work:
        records = work / "records"
        harness.run(*harness.MASKRECORDS, "build", harness.dsb_folder(arguments.dsb, work), records)
        for name in arguments.part or PARTS:
            measure, steps = PARTS[name]
            measure(results, records, arguments.steps or steps)
    results.finish()


if __name__ == "__main__":
    main()
