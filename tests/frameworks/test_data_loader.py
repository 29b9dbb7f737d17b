import collections
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, DistributedSampler, WeightedRandomSampler

from maskrecords import ArrayDataset

TARGETS = ("key", "semantic", "weights", "boxes", "stack")


def rows(batches):
    for batch in batches:
        for place in range(len(batch["key"])):
            yield {name: values[place] for name, values in batch.items()}


def test_reading_loads_no_framework_although_pytorch_is_there(records):
    code = (
        "import sys, maskrecords\n"
        "samples = maskrecords.ArrayDataset(sys.argv[1], augment='flip,rotate,paste')\n"
        "samples.collate(list(samples)), samples.sampling_weights()\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code, records], text=True).split()
    assert "maskrecords.arrays.dataset" in loaded
    assert {"torch", "tensorflow", "apache_beam", "grain", "cv2", "scipy"}.isdisjoint(loaded)


@pytest.mark.parametrize("start", ["fork", "spawn", "forkserver"])
def test_persistent_workers_give_the_epoch_that_is_set(records, start):
    samples = ArrayDataset(records, "all", size=32, targets=TARGETS, augment="flip,rotate,noise")
    loader = DataLoader(
        samples, 3, num_workers=2, multiprocessing_context=start, persistent_workers=True
    )
    images = []
    for epoch in (0, 5, 1):
        samples.set_epoch(epoch)
        found = list(rows(loader))
        assert len(found) == 20
        for index, row in enumerate(found):
            expected = samples.get(index, epoch)
            assert row.keys() == expected.keys()
            for name, value in expected.items():
                np.testing.assert_array_equal(np.asarray(row[name]), value, strict=True)
        images.append(found[0]["image"].numpy().tobytes())
    assert len(set(images)) == 3


def test_collate_pads_the_source_s_own_pixels(records, truths):
    samples = ArrayDataset(records, "all", targets=TARGETS, normalize="none")
    found = list(rows(DataLoader(samples, 3, num_workers=1, collate_fn=samples.collate)))
    assert [row["key"] for row in found] == sorted(truths)
    for row in found:
        truth, (height, width) = truths[row["key"]], row["shape"]
        np.testing.assert_array_equal(row["image"][:height, :width], truth.image)
        assert row["weights"].sum() == height * width
        assert row["num_instances"] == len(truth.masks)
        for padded, (_, mask) in zip(row["stack"], truth.masks, strict=False):
            np.testing.assert_array_equal(padded[:height, :width, 0], mask)


def test_the_ranks_of_a_distributed_sampler_share_each_epoch(records, truths):
    def keys(rank, epoch):
        samples = ArrayDataset(records, "all", size=16, targets="key")
        sampler = DistributedSampler(samples, num_replicas=2, rank=rank)
        sampler.set_epoch(epoch)
        return [row["key"] for row in rows(DataLoader(samples, 4, sampler=sampler, num_workers=1))]

    assert sorted(keys(0, 1) + keys(1, 1)) == sorted(truths)
    assert keys(0, 0) != keys(0, 1)


def test_a_weighted_sampler_draws_each_key_by_its_weight(records, truths):
    samples = ArrayDataset(records, "all", size=8, targets="key")
    weights = samples.sampling_weights(dict.fromkeys(truths, 0) | {"s003": 3, "s011": 1})
    sampler = WeightedRandomSampler(weights, 200, generator=torch.Generator().manual_seed(0))
    counts = collections.Counter(row["key"] for row in rows(DataLoader(samples, sampler=sampler)))
    assert counts == pytest.approx({"s003": 150, "s011": 50}, abs=20)
