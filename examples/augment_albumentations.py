"""Augments with Albumentations, and draws one sample as it looks in eight epochs.

    python examples/augment_albumentations.py records/ epochs.png

Every target moves as the image does. See docs/pytorch.md.
"""

import sys

import albumentations
import numpy as np
from PIL import Image

import maskrecords


def augment(image: np.ndarray, mask: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    # Each call has its own transforms, so threads share no random state.
    transform = albumentations.Compose(
        [
            albumentations.HorizontalFlip(),
            albumentations.Affine(scale=(0.8, 1.25), rotate=(-30, 30), p=1),
            albumentations.RandomBrightnessContrast(),
        ]
    )
    transform.set_random_seed(seed)
    moved = transform(image=image, mask=mask)
    return moved["image"], moved["mask"]


def main() -> None:
    records, picture = sys.argv[1:]
    samples = maskrecords.ArrayDataset(
        records, size=256, targets="boundary", normalize="unit", augment=augment
    )
    epochs = [samples.get(0, epoch) for epoch in range(8)]
    outlined = [np.where(one["boundary"][..., None], (1, 1, 0), one["image"]) for one in epochs]
    Image.fromarray((np.hstack(outlined) * 255).astype(np.uint8)).save(picture)


if __name__ == "__main__":
    main()
