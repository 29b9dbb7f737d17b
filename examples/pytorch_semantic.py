"""Trains a small U-Net in PyTorch on a built data set, and scores it on the eval split.

    python examples/pytorch_semantic.py records/ --size 128 --epochs 10

It needs the light install and PyTorch. See docs/pytorch.md.
"""

import argparse

import torch
from torch import nn
from torch.nn import functional
from torch.utils.data import DataLoader, WeightedRandomSampler

import maskrecords

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def convolutions(inputs: int, outputs: int) -> nn.Module:
    layers = []
    for channels in (inputs, outputs):
        convolution = nn.Conv2d(channels, outputs, 3, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)


class UNet(nn.Module):
    """Takes `[B, C, H, W]` of any size, and gives `[B, classes, H, W]`."""

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        self.down = nn.ModuleList(map(convolutions, (channels, 8, 16), (8, 16, 32)))
        self.up = nn.ModuleList(map(convolutions, (32 + 16, 16 + 8), (16, 8)))
        self.head = nn.Conv2d(8, classes, 1)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        levels = [self.down[0](images)]
        for block in self.down[1:]:
            levels.append(block(functional.max_pool2d(levels[-1], 2, ceil_mode=True)))
        features = levels.pop()
        for block, level in zip(self.up, reversed(levels), strict=True):
            features = functional.interpolate(features, level.shape[2:])
            features = block(torch.cat([features, level], dim=1))
        return self.head(features)


def unpack(batch: dict[str, torch.Tensor]) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """PyTorch wants the channels first, and class ids as int64."""
    images, classes, weights = (batch[name].to(DEVICE) for name in ("image", "semantic", "weights"))
    return images.permute(0, 3, 1, 2), classes.long(), weights


def train(model: nn.Module, loader: DataLoader, epochs: int) -> None:
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, epochs * len(loader))
    model.train()
    for epoch in range(epochs):
        loader.dataset.set_epoch(epoch)
        total = 0.0
        for images, classes, weights in map(unpack, loader):
            # Padding, crowds and pixels that are not labelled have weight 0.
            losses = functional.cross_entropy(model(images), classes, reduction="none")
            loss = (losses * weights).sum() / weights.sum().clamp(min=1)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            total += loss.item()
        print(f"Epoch {epoch + 1}: loss {total / len(loader):.4f}", flush=True)


@torch.no_grad()
def mean_iou(model: nn.Module, loader: DataLoader) -> float:
    """Counts each class's pixels over the whole split. Background is not in the mean."""
    count = len(loader.dataset.class_names)
    confusion = torch.zeros(count, count, dtype=torch.int64, device=DEVICE)
    model.eval()
    for images, classes, weights in map(unpack, loader):
        pairs = (classes * count + model(images).argmax(dim=1))[weights > 0]
        confusion += pairs.bincount(minlength=count * count).view(count, count)
    shared = confusion.diagonal()
    return (shared / (confusion.sum(0) + confusion.sum(1) - shared))[1:].nanmean().item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("records", help="a folder that `maskrecords build` wrote")
    parser.add_argument("--size", type=int, default=128)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--balanced", action="store_true", help="draw rare classes more often")
    arguments = parser.parse_args()

    torch.manual_seed(0)
    options = {"size": arguments.size, "targets": ("semantic", "weights")}
    samples = maskrecords.ArrayDataset(arguments.records, training=True, augment="flip", **options)
    held_out = maskrecords.ArrayDataset(arguments.records, "eval", **options)
    sampler = None
    if arguments.balanced:
        sampler = WeightedRandomSampler(samples.sampling_weights("balanced"), len(samples))
    loader = DataLoader(
        samples,
        batch_size=8,
        shuffle=sampler is None,
        sampler=sampler,
        num_workers=arguments.workers,
        persistent_workers=arguments.workers > 0,
    )
    model = UNet(samples[0]["image"].shape[-1], len(samples.class_names))
    model.to(DEVICE, memory_format=torch.channels_last)
    train(model, loader, arguments.epochs)
    print(f"IoU on eval: {mean_iou(model, DataLoader(held_out, batch_size=8)):.4f}")


if __name__ == "__main__":
    main()
