import numpy as np
from absl import flags

from examples.grain_batches import batches
from maskrecords import ArrayDataset

# Grain's workers read absl's flags, which `app.run` parses in a program.
flags.FLAGS.mark_as_parsed()


def augmented(records):
    return ArrayDataset(records, "all", targets=("key", "semantic"), augment="flip,rotate,noise")


def test_workers_give_each_sample_once_an_epoch_with_that_epoch_s_augmentation(records, truths):
    samples, keys = augmented(records), sorted(truths)
    found = [
        (key, image[:height, :width])
        for batch in batches(samples, batch_size=3, epochs=2, workers=2)
        for key, image, (height, width) in zip(
            batch["key"], batch["image"], batch["shape"], strict=True
        )
    ]
    first, second = dict(found[:20]), dict(found[20:])
    assert len(found) == 40
    assert sorted(first) == sorted(second) == keys
    assert list(first) != list(second)
    for index, key in enumerate(keys):
        np.testing.assert_array_equal(first[key], samples.get(index, 0)["image"])
        np.testing.assert_array_equal(second[key], samples.get(index, 1)["image"])
        assert not np.array_equal(first[key], second[key])


def test_a_checkpoint_resumes_in_a_later_epoch(records):
    stopped, resumed = (iter(batches(augmented(records), 8, epochs=2, workers=0)) for _ in range(2))
    for _ in range(3):
        next(stopped)
    resumed.set_state(stopped.get_state())
    rest = list(stopped)
    assert len(rest) == 2
    np.testing.assert_equal(list(resumed), rest)
