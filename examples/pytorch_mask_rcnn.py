"""Trains torchvision's Mask R-CNN on a built data set for a few steps.

    python examples/pytorch_mask_rcnn.py records/ --size 256 --steps 20

It needs the light install, PyTorch and torchvision. See docs/pytorch.md.
"""

import argparse
import itertools
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils.data import DataLoader
from torchvision.models.detection import MaskRCNN
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone

import maskrecords

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

Target = dict[str, torch.Tensor]


def to_target(sample: dict[str, Any]) -> Target:
    """Drops the rows of padding, and turns fractions (y, x, y, x) into pixels (x, y, x, y)."""
    count, (height, width) = sample["num_instances"], sample["image"].shape[:2]
    boxes = sample["boxes"][:count, [1, 0, 3, 2]] * (width, height, width, height)
    return {
        "boxes": torch.tensor(boxes.round(), dtype=torch.float32),
        "labels": torch.tensor(sample["classes"][:count], dtype=torch.int64),
        "masks": torch.tensor(sample["stack"][:count, :, :, 0]),
    }


def to_lists(samples: list[dict[str, Any]]) -> tuple[list[torch.Tensor], list[Target]]:
    """Mask R-CNN takes lists, so images may differ in size. A grey image gets three channels."""
    images = [torch.from_numpy(sample["image"]).permute(2, 0, 1) for sample in samples]
    return [image.expand(3, -1, -1) for image in images], list(map(to_target, samples))


def epochs(loader: DataLoader) -> Iterator[tuple[list[torch.Tensor], list[Target]]]:
    for epoch in itertools.count():
        loader.dataset.set_epoch(epoch)
        yield from loader


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("records", help="a folder that `maskrecords build` wrote")
    parser.add_argument("--size", type=int, default=256)
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()

    torch.manual_seed(0)
    # The model standardizes images itself, and expects them from 0 to 1.
    samples = maskrecords.ArrayDataset(
        arguments.records,
        size=arguments.size,
        targets=("boxes", "stack"),
        normalize="unit",
        training=True,
        augment="flip",
    )
    loader = DataLoader(
        samples, batch_size=2, shuffle=True, num_workers=arguments.workers, collate_fn=to_lists
    )
    # This downloads nothing. For real work, start from pretrained weights.
    backbone = resnet_fpn_backbone(
        backbone_name="resnet18", weights=None, norm_layer=torch.nn.BatchNorm2d, trainable_layers=5
    )
    sizes = {"min_size": arguments.size, "max_size": arguments.size}
    model = MaskRCNN(backbone, len(samples.class_names), **sizes).to(DEVICE).train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
    for step, (images, targets) in enumerate(itertools.islice(epochs(loader), arguments.steps), 1):
        images = [image.to(DEVICE) for image in images]
        targets = [{name: value.to(DEVICE) for name, value in one.items()} for one in targets]
        loss = sum(model(images, targets).values())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"Step {step}: loss {loss.item():.4f}", flush=True)


if __name__ == "__main__":
    main()
