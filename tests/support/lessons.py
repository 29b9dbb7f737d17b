"""Tiny generated tasks that a narrow network learns in seconds."""

import numpy as np

from tests.support.sources import Truth, save_image, write_sample

COLOURS = {"red": (220, 60, 40), "blue": (40, 90, 230)}


def scene(rng, shape=(32, 32), pairs=1):
    """Pairs of equal, touching squares. Only their bright middles tell the two apart."""
    image = rng.integers(0, 60, (*shape, 3)).astype(np.uint8)
    masks, is_taken = [], np.zeros(shape, bool)
    for _ in range(pairs):
        name, side = rng.choice(list(COLOURS)), rng.integers(8, 13)
        step = np.array([(0, side), (side, 0)][rng.integers(2)])
        corner = rng.integers(0, np.subtract(shape, side) - step + 1)
        (top, left), (bottom, right) = corner, corner + step + side
        if is_taken[top:bottom, left:right].any():
            continue
        is_taken[top:bottom, left:right] = True
        for top, left in (corner, corner + step):
            mask = np.zeros(shape, bool)
            mask[top : top + side, left : left + side] = True
            image[mask] = np.multiply(COLOURS[name], 0.7)
            image[top + 2 : top + side - 2, left + 2 : left + side - 2] = COLOURS[name]
            masks.append((str(name), mask))
    return Truth(image, masks)


def write_lesson(src, *, shuffled=False, as_folders=False, counts=(64, 24), seed=0):
    """Writes a train and an eval split. `shuffled` gives each train image another one's labels."""
    rng = np.random.default_rng(seed)
    for split, count in zip(("train", "eval"), counts, strict=True):
        truths = [scene(rng) for _ in range(count)]
        order = rng.permutation(count) if shuffled and split == "train" else range(count)
        for number, other in enumerate(order):
            image, masks = truths[number].image, truths[other].masks
            if as_folders:
                save_image(src / split / masks[0][0] / f"{number:03}.png", image)
            else:
                write_sample(src / split, f"{number:03}", Truth(image, masks))
    return src
