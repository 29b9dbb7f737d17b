"""From a folder of images and masks to a picture of a trained model's predictions.

    python examples/demo.py demo/          on generated shapes
    python examples/demo.py demo/ DATA     on anything that `maskrecords build` reads

It runs the commands that you would type, and prints each one first.
"""

import argparse
import itertools
import math
import os
import shlex
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image, ImageDraw, ImageOps, PngImagePlugin

import maskrecords

SHAPES = {"disc": 32, "square": 4, "triangle": 3}
COLOURS = np.array([(230, 159, 0), (86, 180, 233), (0, 158, 115), (204, 121, 167), (240, 228, 66)])
SAMPLES = 160
STEPS = 400
SIZE = 64
COLUMNS = 6
CELL = 200
SOFTWARE = "maskrecords demo"


def generate(folder: Path) -> None:
    """Writes `<id>/images/<id>.png` and `<id>/masks/<class>/*.png`. Only shape tells class."""
    for number in range(SAMPLES):
        rng, sample = np.random.default_rng(number), folder / f"{number:03}"
        height, width = rng.integers(120, 180, 2)
        ground = rng.normal(rng.uniform(20, 70, 3), 12, (height, width, 3))
        image = Image.fromarray(ground.clip(0, 255).astype(np.uint8))
        for index, quarter in enumerate(rng.permutation(4)[: rng.integers(2, 5)]):
            name = str(rng.choice(list(SHAPES)))
            x, y = (np.add(divmod(quarter, 2), 0.5) + rng.uniform(-0.08, 0.08, 2)) * image.size / 2
            radius, tilt = rng.uniform(0.17, 0.23) * min(height, width), rng.uniform(-12, 12)
            mask = Image.new("L", image.size)
            ImageDraw.Draw(mask).regular_polygon((x, y, radius), SHAPES[name], tilt, fill=255)
            image.paste(tuple(rng.integers(110, 256, 3).tolist()), mask=mask)
            save_new(mask, sample / "masks" / name / f"{index}.png")
        save_new(image, sample / "images" / f"{sample.name}.png")


def save_new(image: Image.Image, path: Path) -> None:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        image.save(path)


def save_tiff(path: Path, pixels: np.ndarray) -> None:
    """TIFF holds any channels and depth."""
    if pixels.shape[2] == 1:
        tifffile.imwrite(path, pixels[..., 0])
    else:
        kind = "rgb" if pixels.shape[2] in (3, 4) else "minisblack"
        tifffile.imwrite(path, pixels, photometric=kind, planarconfig="contig")


def run(*arguments: object) -> None:
    words = ["maskrecords", *map(str, arguments)]
    print(f"\n$ {shlex.join(words)}", flush=True)
    if status := subprocess.run([sys.executable, "-m", *words]).returncode:
        sys.exit(status)


def visible(pixels: np.ndarray) -> np.ndarray:
    """Returns 8-bit RGB for any channels and depth."""
    colour = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., :1].repeat(3, axis=2)
    return (
        colour if colour.dtype == np.uint8 else (colour / max(colour.max(), 1) * 255).astype("u1")
    )


def tinted(image: np.ndarray, ids: np.ndarray) -> np.ndarray:
    colours = COLOURS[(ids.astype(int) - 1) % len(COLOURS)]
    return np.where(ids[..., None] > 0, 0.15 * image + 0.85 * colours, 0.6 * image).astype(np.uint8)


def draw(samples: list[maskrecords.Sample], names: list[str], predicted: Path) -> Image.Image:
    """Returns a sheet with a column for each sample: its image, its labels and the prediction."""
    step = CELL + 24
    sheet = Image.new("RGB", (len(samples) * (CELL + 6) + 6, 3 * step + 6), "white")
    for column, sample in enumerate(samples):
        image, truth = visible(sample.image), np.zeros(sample.image.shape[:2], int)
        for instance in sample.instances:
            truth[instance.to_mask()] = names.index(instance.label)
        guess = np.asarray(Image.open(predicted / f"{column}.png"))
        for row, pixels in enumerate([image, tinted(image, truth), tinted(image, guess)]):
            cell = ImageOps.pad(Image.fromarray(pixels), (CELL, CELL), color="white")
            sheet.paste(cell, (6 + column * (CELL + 6), 24 + row * step))
    for row, title in enumerate(["Image", "Labels", "Prediction"]):
        ImageDraw.Draw(sheet).text((6, 5 + row * step), title, "black", font_size=15)
    return sheet


def main() -> None:
    parser = argparse.ArgumentParser(description=(__doc__ or "").partition("\n")[0])
    parser.add_argument("folder", type=Path, help="where everything is written")
    parser.add_argument("data", nargs="?", help="your own source, in place of generated shapes")
    parser.add_argument("--steps", type=int, default=STEPS, help="about how long to train")
    arguments = parser.parse_args()
    folder, picture = arguments.folder, arguments.folder / "predictions.png"
    if picture.exists() and SOFTWARE.encode() not in picture.read_bytes():
        sys.exit(f"Error: the demo did not write {picture}. Move it away, or name another folder.")

    # Each source has records of its own, since a build takes another's samples for lost ones.
    name = f"{zlib.crc32(os.path.abspath(arguments.data).encode()):08x}" if arguments.data else ""
    records, model = folder / f"records-{name}".rstrip("-"), folder / "model"
    if not arguments.data:
        generate(folder / "data")
    build = ("build", arguments.data or folder / "data", records)
    run(*build)
    if "train" not in maskrecords.open_dataset(records).manifest.splits:
        run(*build, "--splits", "train=0.8,eval=0.2")

    dataset = maskrecords.open_dataset(records)
    counts = {name: split.samples for name, split in dataset.manifest.splits.items()}
    epochs = math.ceil(arguments.steps / max(1, math.ceil(counts.get("train", 0) / 8)))
    run("train", records, model, "--size", SIZE, "--epochs", epochs)

    split = "eval" if counts.get("eval") else "train"
    samples = list(itertools.islice(maskrecords.read_samples(records, split), COLUMNS))
    with tempfile.TemporaryDirectory() as scratch:
        images, predicted = Path(scratch, "images"), Path(scratch, "predicted")
        images.mkdir()
        for column, sample in enumerate(samples):
            save_tiff(images / f"{column}.tif", sample.image)
        run("predict", model, images, "--out", predicted)
        sheet = draw(samples, dataset.manifest.class_names, predicted)
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Software", SOFTWARE)
    sheet.save(picture, pnginfo=notes)
    print(f"\nOpen {picture} to see the predictions on the {split} split.")


if __name__ == "__main__":
    main()
