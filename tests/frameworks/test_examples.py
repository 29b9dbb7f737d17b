"""The recipes run as a user runs them, and what they make is right."""

import importlib
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.ops import masks_to_boxes

from examples.pytorch_mask_rcnn import to_target
from examples.pytorch_semantic import mean_iou
from maskrecords import ArrayDataset

ROOT = Path(__file__).parents[2]


@pytest.fixture
def example(records, monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, str(records), *map(str, arguments)])
        importlib.import_module(f"examples.{name}").main()
        return capsys.readouterr().out.splitlines()

    return run


def figures(lines):
    return [float(line.split()[-1]) for line in lines]


def test_the_semantic_loop_learns(example):
    *losses, iou = figures(example("pytorch_semantic", "--size", 32, "--epochs", 20, "--balanced"))
    assert losses[-1] < losses[0] / 2
    assert iou > 0.1


def test_the_semantic_score_is_the_mean_iou_without_padding(records):
    class AlwaysCell(torch.nn.Module):
        def forward(self, images):
            return torch.tensor([0.0, 1, 0]).view(1, 3, 1, 1).expand(len(images), 3, 32, 32)

    samples = ArrayDataset(records, "all", size=32, targets=("semantic", "weights"))
    classes = np.concatenate([one["semantic"][one["weights"] > 0] for one in samples])
    found = mean_iou(AlwaysCell(), torch.utils.data.DataLoader(samples, 8))
    assert found == pytest.approx((classes == 1).mean() / 2)


def test_a_mask_rcnn_target_has_the_source_s_masks_and_torchvision_s_boxes(records, truths):
    samples = ArrayDataset(records, "all", targets=("key", "boxes", "stack"))
    for sample in samples:
        target, truth = to_target(sample), truths[sample["key"]]
        names = [samples.class_names[label] for label in target["labels"]]
        assert names == [name for name, _ in truth.masks]
        assert target["masks"].tolist() == [mask.tolist() for _, mask in truth.masks]
        # torchvision gives the last pixel of a mask, and a box ends after it.
        boxes = masks_to_boxes(target["masks"]) + torch.tensor([0, 0, 1, 1])
        assert torch.equal(target["boxes"], boxes)


def test_mask_rcnn_trains(example):
    losses = figures(example("pytorch_mask_rcnn", "--size", 64, "--steps", 2))
    assert len(losses) == 2
    assert np.isfinite(losses).all()


@pytest.mark.parametrize("name", ["augment_albumentations", "augment_torchvision"])
def test_an_augmentation_is_drawn_in_eight_epochs(example, name, tmp_path):
    example(name, tmp_path / "epochs.png")
    panels = np.hsplit(np.asarray(Image.open(tmp_path / "epochs.png")), 8)
    assert len({panel.tobytes() for panel in panels}) == 8


def test_the_page_can_be_followed(records, tmp_path, monkeypatch):
    text = (ROOT / "docs" / "pytorch.md").read_text()
    blocks = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert len(blocks) >= 6
    (tmp_path / "records").symlink_to(records)
    (tmp_path / "page.py").write_text("\n".join(blocks))
    monkeypatch.chdir(tmp_path)
    runpy.run_path("page.py")
