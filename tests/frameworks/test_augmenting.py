"""Albumentations and torchvision as `augment=`, wrapped as the examples wrap them."""

import albumentations
import cv2
import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader
from torchvision.transforms import v2

from examples import augment_albumentations, augment_torchvision
from maskrecords import ArrayDataset, UsageError

EXACT = cv2.INTER_NEAREST_EXACT

each_library = pytest.mark.parametrize(
    "augment",
    [augment_albumentations.augment, augment_torchvision.augment],
    ids=["albumentations", "torchvision"],
)


@each_library
def test_each_mask_is_what_the_library_makes_of_that_mask_alone(records, truths, augment):
    seeds = []

    def noting_the_seed(image, mask, seed):
        seeds.append(seed)
        return augment(image, mask, seed)

    options = {"targets": ("key", "stack"), "normalize": "none", "augment": noting_the_seed}
    for sample in ArrayDataset(records, "all", **options):
        truth = truths[sample["key"]]
        image, _ = augment(truth.image, truth.image[..., :1], seeds[-1])
        np.testing.assert_array_equal(sample["image"], image, strict=True)
        assert not np.array_equal(image, truth.image)
        masks = (mask[..., None].astype(np.int32) for _, mask in truth.masks)
        moved = (augment(truth.image, mask, seeds[-1])[1] for mask in masks)
        expected = [mask for mask in moved if mask.any()]
        assert sample["num_instances"] == len(expected)
        for found, mask in zip(sample["stack"], expected, strict=False):
            np.testing.assert_array_equal(found, mask)


@each_library
def test_the_seed_alone_decides_in_any_process(records, augment):
    samples = ArrayDataset(records, "all", size=32, augment=augment)
    samples.set_epoch(1)
    state = torch.get_rng_state()
    images = [np.stack([samples.get(n, epoch)["image"] for n in range(20)]) for epoch in (0, 1)]
    assert torch.equal(state, torch.get_rng_state())
    assert (images[0] != images[1]).any(axis=(1, 2, 3)).all()
    in_workers = torch.cat([batch["image"] for batch in DataLoader(samples, 4, num_workers=2)])
    np.testing.assert_array_equal(in_workers, images[1])


@pytest.mark.parametrize(
    "transform",
    [
        albumentations.Resize(90, 50, mask_interpolation=EXACT),
        albumentations.RandomResizedCrop((96, 96), scale=(0.1, 0.3), mask_interpolation=EXACT),
        albumentations.Rotate(45, p=1),
        albumentations.Perspective(p=1),
        albumentations.ElasticTransform(alpha=30, sigma=6, p=1),
        albumentations.GridDistortion(p=1),
        v2.Resize((90, 50)),
        v2.RandomResizedCrop(96, scale=(0.1, 0.3)),
        v2.RandomRotation(45, v2.InterpolationMode.BILINEAR),
        v2.RandomPerspective(p=1),
        v2.ElasticTransform(),
    ],
    ids=lambda transform: f"{type(transform).__module__.split('.')[0]}.{type(transform).__name__}",
)
def test_indices_are_not_blended_and_land_on_their_pixels(transform, monkeypatch):
    """The image holds each pixel's own place. The indices are spaced, so that a blend is none."""
    places = np.dstack([*np.mgrid[:60, :70] / 100, np.ones((60, 70))]).astype(np.float32)
    indices = 1009 * np.arange(1, 60 * 70 + 1, dtype=np.int32).reshape(60, 70, 1)
    if isinstance(transform, v2.Transform):
        monkeypatch.setattr(augment_torchvision, "TRANSFORM", transform)
        image, mask = augment_torchvision.augment(places, indices, 0)
    else:
        image, mask = albumentations.Compose([transform], seed=0)(
            image=places, mask=indices
        ).values()
    assert mask.dtype == np.int32
    assert not (mask % 1009).any()
    is_inside = (image[..., 2] > 0.9999) & (mask[..., 0] > 0)
    sources = np.column_stack(np.divmod(mask[is_inside, 0] // 1009 - 1, 70))
    assert is_inside.mean() > 0.3
    # torchvision resizes every mask by an older rule, which rounds down. The page says so.
    limit = 1.01 if isinstance(transform, v2.Resize | v2.RandomResizedCrop) else 0.6
    assert np.abs(sources - 100 * image[is_inside, :2]).max() < limit


@pytest.mark.parametrize(
    "transform",
    [albumentations.Compose([albumentations.HorizontalFlip()]), v2.RandomHorizontalFlip()],
)
def test_a_bare_transform_is_refused_with_the_page_that_shows_the_way(records, transform):
    with pytest.raises(UsageError, match=r"docs/pytorch\.md"):
        ArrayDataset(records, augment=transform)


def test_albumentations_own_result_is_refused_with_what_to_return(records):
    def augment(image, mask, seed):
        return albumentations.HorizontalFlip()(image=image, mask=mask)

    with pytest.raises(UsageError, match=r'return result\["image"\], result\["mask"\]'):
        ArrayDataset(records, augment=augment)[0]
