import itertools

import numpy as np
import pytest
import tensorflow as tf

from maskrecords import Augment, UsageError, input_fn
from tests.support.batches import EVERYTHING, assert_matches, samples_in
from tests.support.dense import bilinear, cut, follow_the_image

pytestmark = pytest.mark.slow

PLAIN = {"targets": "key", "normalize": "none", "training": True}


def orientation(image):
    """Returns the steps in the source for a step down and a step to the right."""
    places = image[:2, :2, :2].astype(int)
    return *(places[1, 0] - places[0, 0]).tolist(), *(places[0, 1] - places[0, 0]).tolist()


def shear(image, mask, seed):
    step = tf.random.stateless_uniform([], seed, 1, 4, tf.int32)

    def move(array):
        wider = tf.repeat(tf.roll(array, step, 0), 2, axis=1)[:, : tf.shape(array)[1]]
        return tf.concat([tf.zeros_like(wider[:1]), wider[1:]], axis=0)

    return move(image), move(mask)


@pytest.mark.parametrize(
    "options",
    [
        {"augment": "flip=both,turn,crop=14,foreground"},
        {"augment": "flip,crop=9x20"},
        {"augment": Augment(turn=True), "batching": "ragged"},
        {"augment": Augment(flip="vertical", function=shear), "batching": "bucket", "buckets": 2},
    ],
    ids=["square", "oblong", "ragged", "function"],
)
def test_one_draw_moves_the_image_and_every_target(mixed, options):
    batches = input_fn(mixed.out, training=True, **EVERYTHING, **options).take(5)
    changed = 0
    for sample in samples_in(batches):
        source, (height, width) = mixed.samples[sample["key"]], sample["image"].shape[:2]
        sample["sparse"] = sample["sparse"][:, :height, :width]
        assert_matches(sample, follow_the_image(sample, source))
        changed += not np.array_equal(sample["image"], cut(source.image, (0, 0), (height, width)))
    assert changed > 40


@pytest.mark.parametrize(
    ("augment", "expected"),
    [
        ("flip", {(1, 0, 0, 1), (1, 0, 0, -1)}),
        ("flip=vertical", {(1, 0, 0, 1), (-1, 0, 0, 1)}),
        ("turn", {(1, 0, 0, 1), (0, -1, 1, 0), (-1, 0, 0, -1), (0, 1, -1, 0)}),
    ],
)
def test_flips_and_turns_are_those_asked_for_and_equally_likely(clips, augment, expected):
    batches = input_fn(clips.out, augment=augment, batch_size=400, **PLAIN).take(1)
    found = [orientation(sample["image"]) for sample in samples_in(batches)]
    assert set(found) == expected
    assert min(map(found.count, expected)) > 0.75 * 400 / len(expected)


def test_crops_reach_every_place_and_can_be_held_to_foreground(clips):
    options = {**PLAIN, "targets": ("key", "union"), "batch_size": 400}
    free = list(samples_in(input_fn(clips.out, augment="crop=17", **options).take(1)))
    corners = {tuple(sample["image"][0, 0, :2].tolist()) for sample in free}
    assert corners == set(itertools.product(range(1, 5), repeat=2))
    held = input_fn(clips.out, augment=Augment(crop=2, foreground=1), **options).take(1)
    for sample in samples_in(held):
        assert sample["union"].any() == bool(clips.samples[sample["key"]].objects)
        assert sample["image"].all()


def test_scale_jitter_zooms_the_image_and_every_target_alike(clips):
    sides = set()
    batches = input_fn(clips.out, augment=Augment(scale=(0.5, 1.5)), **EVERYTHING)
    for sample in samples_in(batches):
        source = clips.samples[sample["key"]]
        zoomed = {side: bilinear(source.image, (side, side)) for side in range(10, 31)}
        ((side, origin),) = [
            (side, origin)
            for side, image in zoomed.items()
            for origin in itertools.product(range(max(1, side - 19)), repeat=2)
            if np.abs(cut(image, origin, (20, 20)).astype(int) - sample["image"]).max() <= 1
        ]
        assert_matches(sample, source.placed((side, side), origin, (20, 20)), levels=1, length=3)
        sides.add(side)
    assert min(sides) < 15 < 25 < max(sides)


def test_brightness_and_contrast_leave_targets_and_padding_alone(clips):
    augment = Augment(crop=(20, 24), brightness=0.3, contrast=0.3)
    gains = []
    for sample in samples_in(input_fn(clips.out, augment=augment, **EVERYTHING)):
        source = clips.samples[sample["key"]]
        assert_matches(sample, source.padded((20, 24)), levels=255, length=3)
        assert not sample["image"][:, 20:].any()
        found, mean = sample["image"][:, :20], source.image.mean()
        unclipped = (found > 0) & (found < 255)
        line = np.polyfit(source.image[unclipped] - mean, found[unclipped], 1)
        assert np.abs(np.polyval(line, source.image - mean) - found)[unclipped].max() < 0.9
        gains.append((line[1] / mean, line[0] / (line[1] / mean)))
    assert np.abs(np.subtract(gains, 1)).max() < 0.31
    assert (np.ptp(gains, axis=0) > 0.4).all()


def test_saturation_and_hue_keep_the_luma(clips):
    luma = [0.299, 0.587, 0.114]
    batches = input_fn(clips.out, augment=Augment(saturation=0.5, hue=0.1), **PLAIN).take(1)
    for sample in samples_in(batches):
        before, after = clips.samples[sample["key"]].image, sample["image"]
        unclipped = ((after > 0) & (after < 255)).all(axis=2)
        assert np.abs(after @ luma - before @ luma)[unclipped].max() <= 0.51
        assert (after != before).any()


def test_randomness_comes_from_the_seed_the_sample_and_the_epoch(clips):
    def two_epochs(**options):
        batches = input_fn(clips.out, augment="flip,crop=5", **PLAIN, **options)
        found = list(itertools.islice(samples_in(batches), 2 * len(clips.samples)))
        return {
            (s["key"], n // len(clips.samples)): s["image"].tobytes() for n, s in enumerate(found)
        }

    drawn, other_seed = two_epochs(batch_size=4), two_epochs(batch_size=4, seed=1)
    assert drawn == two_epochs(batch_size=9)
    assert sum(drawn[key, 0] == drawn[key, 1] for key in clips.samples) < 3
    assert sum(drawn[each] == other_seed[each] for each in drawn) < 3


def test_a_function_must_return_the_image_and_the_mask(clips):
    with pytest.raises(UsageError, match=r"to return \(image, mask\)"):
        input_fn(clips.out, augment=lambda image, mask, seed: image)
    with pytest.raises(UsageError, match=r"function\(image, mask, seed\)"):
        input_fn(clips.out, augment=lambda image: image)


def test_text_forms():
    assert Augment.parse("flip, crop=48x64, scale=0.5:2, color=0.1, contrast=0.3") == Augment(
        flip=True, crop=(48, 64), scale=(0.5, 2), brightness=0.1, contrast=0.3, saturation=0.1
    )
    assert Augment.parse(["turn", "flip=both"]) == Augment.parse({"turn": True, "flip": "both"})
    assert Augment.parse(None) == Augment.parse(False) == Augment.parse("") == Augment()


@pytest.mark.parametrize(
    ("function", "said"),
    [
        (lambda image, mask, seed: (tf.cast(image, tf.float32) / 255, mask), "range of values"),
        (
            lambda image, mask, seed: (
                image,
                tf.nn.avg_pool2d(tf.cast(mask[None], tf.float32), 2, 1, "SAME")[0],
            ),
            "nearest neighbour",
        ),
    ],
)
def test_floats_that_rounding_would_ruin_are_refused(clips, function, said):
    with pytest.raises(UsageError, match=said):
        input_fn(clips.out, augment=Augment(function=function), training=True)
