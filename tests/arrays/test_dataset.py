import copy
import multiprocessing
import pickle

import numpy as np
import pytest

from maskrecords import ArrayDataset, UsageError
from tests.support.workers import serve

RANDOM = {"augment": "crop=5", "normalize": "none", "targets": "key"}


def test_it_is_a_sequence_in_key_order_of_arrays_that_can_be_changed(clips):
    samples = ArrayDataset(clips.out, targets=("key", "semantic"), normalize="none")
    assert [sample["key"] for sample in samples] == sorted(clips.samples)
    assert samples[np.int64(-1)]["key"] == samples[len(samples) - 1]["key"]
    with pytest.raises(IndexError):
        samples[len(samples)]
    for name in ("image", "semantic"):
        before = samples[1][name].copy()
        samples[1][name][:] = 7
        np.testing.assert_array_equal(samples[1][name], before)


def test_a_copy_has_the_same_samples_and_an_epoch_of_its_own(clips):
    samples = ArrayDataset(clips.out, **RANDOM)
    samples.set_epoch(2)
    copies = [pickle.loads(pickle.dumps(samples)), copy.deepcopy(samples)]
    samples.set_epoch(3)
    for other in copies:
        assert repr(other) == repr(samples)
        np.testing.assert_array_equal(other[0]["image"], samples.get(0, 2)["image"])
    assert not np.array_equal(samples[0]["image"], samples.get(0, 2)["image"])


@pytest.mark.slow
def test_a_running_worker_sees_a_new_epoch(clips):
    samples, context = ArrayDataset(clips.out, **RANDOM), multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    worker = context.Process(target=serve, args=(samples, theirs), daemon=True)
    worker.start()
    theirs.close()
    for epoch in (4, 5):
        samples.set_epoch(epoch)
        ours.send(3)
        np.testing.assert_array_equal(ours.recv()["image"], samples.get(3, epoch)["image"])
    ours.send(None)
    worker.join()


@pytest.mark.parametrize(
    ("augment", "sets_epoch", "warnings"), [("flip", False, 1), ("flip", True, 0), (None, False, 0)]
)
def test_repeating_the_same_augmentation_is_pointed_out(
    clips, caplog, augment, sets_epoch, warnings
):
    samples = ArrayDataset(clips.out, augment=augment, targets="key")
    for epoch in range(10):
        if sets_epoch:
            samples.set_epoch(epoch)
        list(samples)
    assert caplog.text.count("set_epoch") == warnings


def test_a_grid_cannot_be_padded(mixed):
    samples = ArrayDataset(mixed.out, targets="grid")
    with pytest.raises(UsageError, match="one shape for grid"):
        samples.collate([samples[0], samples[1]])
