"""Generated sources in the sample-folder layout, with the dense arrays that they were made from."""

import dataclasses
from pathlib import Path

import numpy as np
from PIL import Image

SHAPES = ((40, 56), (33, 21), (48, 48), (17, 64))


@dataclasses.dataclass
class Truth:
    """A sample as plain arrays: `image` is [H, W, C], and `masks` holds (class, bool [H, W])."""

    image: np.ndarray
    masks: list[tuple[str, np.ndarray]]


def save_image(path, pixels, **options):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = pixels.astype(np.uint8) * 255 if pixels.dtype == bool else pixels
    is_grey = pixels.ndim == 3 and pixels.shape[2] == 1
    Image.fromarray(pixels[..., 0] if is_grey else pixels).save(path, **options)
    return path


def random_mask(rng, shape):
    """An ellipse, with a hole one time in three. It may touch the edge, and is never empty."""
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    centre = [rng.integers(side) for side in shape]
    radii = [rng.uniform(1, 1 + side / 3) for side in shape]
    distance = np.hypot((rows - centre[0]) / radii[0], (columns - centre[1]) / radii[1])
    ring = (distance <= 1) & (distance >= 0.4)
    return ring if rng.random() < 1 / 3 and ring.any() else distance <= 1


def random_truth(rng, shape, instances, classes=("cell", "dust")):
    """Noise with brighter, overlapping instances, which are in the order that a build reads."""
    names = sorted(classes[rng.integers(len(classes))] for _ in range(instances))
    masks = [(name, random_mask(rng, shape)) for name in names]
    image = rng.integers(0, 100, (*shape, 3), dtype=np.uint8)
    for _, mask in masks:
        image[mask] |= 128
    return Truth(image, masks)


def write_sample(src, key, truth):
    """Writes `<key>/images/image.png` and `<key>/masks/<class>/<number>.png`."""
    save_image(Path(src, key, "images", "image.png"), truth.image)
    for number, (name, mask) in enumerate(truth.masks):
        save_image(Path(src, key, "masks", name, f"{number:04}.png"), mask)


def write_source(src, count=12, *, seed=0, shapes=SHAPES, classes=("cell", "dust"), prefix="s"):
    """Writes `count` samples, every fifth with no instance, and returns their truths by key."""
    rng = np.random.default_rng(seed)
    truths = {
        f"{prefix}{n:03}": random_truth(rng, shapes[n % len(shapes)], (n + 1) % 5, classes)
        for n in range(count)
    }
    for key, truth in truths.items():
        write_sample(src, key, truth)
    return truths


def nearest(mask, shape):
    """The documented rule for resizing a mask, on a dense array."""
    rows, columns = (
        (2 * np.arange(out) + 1) * size // (2 * out)
        for size, out in zip(mask.shape[:2], shape, strict=True)
    )
    return mask[rows][:, columns]


def assert_samples_equal_truths(samples, truths):
    samples = list(samples)
    assert [sample.key for sample in samples] == sorted(truths)
    for sample in samples:
        truth = truths[sample.key]
        np.testing.assert_array_equal(sample.image, truth.image, strict=True)
        assert [i.label for i in sample.instances] == [name for name, _ in truth.masks]
        for instance, (_, mask) in zip(sample.instances, truth.masks, strict=True):
            np.testing.assert_array_equal(instance.to_mask(), mask, strict=True)
