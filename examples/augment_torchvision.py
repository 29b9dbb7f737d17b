"""Augments with torchvision's v2 transforms, and draws one sample as it looks in eight epochs.

    python examples/augment_torchvision.py records/ epochs.png

Every target moves as the image does. See docs/pytorch.md.
"""

import sys

import numpy as np
import torch
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import v2

import maskrecords

TRANSFORM = v2.Compose(
    [
        v2.RandomHorizontalFlip(),
        v2.RandomAffine(30, scale=(0.8, 1.25), interpolation=v2.InterpolationMode.BILINEAR),
        v2.ColorJitter(brightness=0.2, contrast=0.2),
    ]
)


def augment(image: np.ndarray, mask: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    pair = tv_tensors.Image(image.transpose(2, 0, 1)), tv_tensors.Mask(mask.transpose(2, 0, 1))
    # The transforms draw from PyTorch's global generator, which is left as it was.
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        image, mask = TRANSFORM(*pair)
    return image.permute(1, 2, 0).numpy(), mask.permute(1, 2, 0).numpy()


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
