"""The augmentations against SciPy and dense arrays. `test_agreement` carries that to `input_fn`."""

import itertools

import numpy as np
import pytest
from scipy import ndimage

from maskrecords import ArrayDataset, Augment, UsageError, input_fn
from tests.support.batches import EVERYTHING, assert_matches, rows_of, samples_in
from tests.support.dense import Dense, build_dense, cut, follow_the_image, random_dense


def standardized(image):
    return (image - image.mean()) / image.std()


def slant(image, mask, seed):
    """Shears by a random step, and doubles the width."""
    step = np.random.default_rng(seed).integers(1, 4)

    def move(array):
        rows = [np.roll(row, step * number, 0) for number, row in enumerate(array)]
        return np.pad(np.repeat(rows, 2, axis=1), [(1, 0), (0, 0), (0, 0)])

    return move(image), move(mask)[..., 0]


@pytest.mark.parametrize(
    "augment", ["flip=both,turn,crop=14,foreground", "rotate=180", "turn,elastic=0.2", slant]
)
def test_one_draw_moves_the_image_and_every_target(mixed, augment):
    changed = 0
    for sample in rows_of(ArrayDataset(mixed.out, augment=augment, **EVERYTHING)):
        source = mixed.samples[sample["key"]]
        expected = follow_the_image(sample, source)
        assert_matches(sample, expected, levels=255)
        changed += not np.array_equal(expected.image, source.image)
    assert changed > 25


def test_rotation_is_scipys_at_an_angle_within_the_range(clips):
    angles = []
    for sample in ArrayDataset(clips.out, augment="rotate=40", normalize="none", targets="key"):
        source, inner = clips.samples[sample["key"]].image, np.s_[5:15, 5:15]

        def error(angle, source=source, found=sample["image"], inner=inner):
            turned = ndimage.rotate(source.astype(float), angle, reshape=False, order=1)
            return np.abs(turned[inner] - found[inner]).max()

        angle = min(np.arange(-42, 43, 2), key=error)
        for step in (0.25, 0.02):
            angle = min(angle + step * np.arange(-8, 9), key=error)
        assert error(angle) < 0.9
        angles.append(angle)
    assert -40.1 < min(angles) < -20
    assert 20 < max(angles) < 40.1


def test_elastic_moves_smoothly_and_no_further_than_asked(tmp_path):
    out = build_dense(tmp_path, {"a": random_dense(np.random.default_rng(0), (200, 240), 1)})
    samples = ArrayDataset(out, augment="elastic=0.04", normalize="none")
    for epoch in range(5):
        moves = samples.get(0, epoch)["image"][..., :2] - np.dstack(np.indices((200, 240)) + 1)
        moves = moves[10:-10, 10:-10]
        assert 4 <= np.abs(moves).max() <= 8
        assert max(np.abs(np.diff(moves, axis=axis)).max() for axis in (0, 1)) == 1


def pasted(source, donor, chosen):
    shape = source.content.shape
    added = [(name, kind, cut(mask, (0, 0), shape)) for name, kind, mask in chosen]
    covered = np.any([np.zeros(shape, bool), *(mask for _, _, mask in added)], axis=0)
    left = [(name, kind, mask & ~covered) for name, kind, mask in source.objects]
    return Dense(
        np.where(covered[..., None], cut(donor.image, (0, 0), shape), source.image),
        [one for one in left + added if one[2].any()],
        np.where(covered, cut(donor.ignored, (0, 0), shape), source.ignored),
        source.content,
        source.label,
    )


def test_pasting_lays_some_objects_of_one_sample_over_another(mixed):
    samples = ArrayDataset(mixed.out, augment="paste=1", **EVERYTHING)
    grown = 0
    for found in rows_of(samples):
        source = mixed.samples[found["key"]]
        candidates = (
            pasted(source, donor, chosen)
            for donor in mixed.samples.values()
            for objects in [[one for one in donor.objects if one[1] == "object"]]
            for count in range(len(objects) + 1)
            for chosen in itertools.combinations(objects, count)
        )
        expected = next(
            one
            for one in candidates
            if np.array_equal(one.image, found["image"])
            and np.array_equal(
                sum(m for *_, m in one.objects) + 0 * one.content, found["count"][..., 0]
            )
        )
        assert_matches(found, expected, length=12)
        grown += len(expected.objects) > len(source.objects)
    assert grown > 5


def changes(clips, augment):
    """Yields each source image with what became of it, beside padding that must stay 0."""
    options = {"targets": "key", "normalize": "none", "augment": f"crop=20x24,{augment}"}
    for sample in ArrayDataset(clips.out, **options):
        assert not sample["image"][:, 20:].any()
        yield clips.samples[sample["key"]].image.astype(float), sample["image"][:, :20]


def best_fit(found, change, values):
    errors = [np.abs(change(value) - found).max() for value in values]
    assert min(errors) < 0.9
    return values[np.argmin(errors)]


def test_gamma_is_a_power_within_the_images_range(clips):
    powers = []
    for before, after in changes(clips, "gamma=1"):
        low, span = before.min(), np.ptp(before)
        shares = (before - low) / span
        curve = lambda power, low=low, span=span, shares=shares: low + span * shares**power  # noqa: E731
        powers.append(best_fit(after, curve, np.geomspace(0.5, 2, 400)))
    assert min(powers) < 0.7 < 1.4 < max(powers)


def test_blur_is_scipys_gaussian_and_takes_nothing_from_padding(clips):
    deviations = []
    for before, after in itertools.islice(changes(clips, "blur=2"), 6):

        def blurred(deviation, before=before):
            parts = (before, np.ones_like(before))
            options = {"mode": "constant", "radius": 6, "axes": (0, 1)}
            return np.divide(*(ndimage.gaussian_filter(one, deviation, **options) for one in parts))

        deviations.append(best_fit(after, blurred, np.linspace(0.1, 2, 800)))
    assert np.ptp(deviations) > 0.5


@pytest.mark.slow
def test_noise_is_gaussian_in_both_readers_and_does_not_depend_on_the_batch(mixed):
    options = {"targets": "key", "normalize": "none", "augment": "noise=0.05"}
    batched = [
        list(samples_in(input_fn(mixed.out, batching="ragged", batch_size=size, **options)))
        for size in (3, 8)
    ]
    deviations = []
    for array, first, second in zip(ArrayDataset(mixed.out, **options), *batched, strict=True):
        np.testing.assert_array_equal(first["image"], second["image"])
        before = mixed.samples[array["key"]].image[..., 2].astype(float)
        if (is_unclipped := (before > 40) & (before < 215)).sum() > 300:
            noises = [(one["image"][..., 2] - before)[is_unclipped] for one in (array, first)]
            assert noises[0].std() == pytest.approx(noises[1].std(), rel=0.2, abs=0.1)
            assert all(abs(noise.mean()) <= 0.25 * noise.std() for noise in noises)
            deviations.append(noises[0].std() / 255)
    assert min(deviations) < 0.02
    assert 0.035 < max(deviations) < 0.056


@pytest.mark.parametrize(
    ("function", "said"),
    [
        (lambda image, mask, seed: image, r"return \(image, mask\)"),
        (lambda image, mask, seed: (image.transpose(2, 0, 1), mask), "channels last"),
        (lambda image, mask, seed: (image[1:], mask), "move both alike"),
        (lambda image, mask, seed: (image / 255, mask), "range of values"),
        (lambda image, mask, seed: (image, mask + 0.5), "nearest neighbour"),
        (lambda *given: [ndimage.rotate(one, 20, order=1) for one in given[:2]], "found blends"),
        (lambda *given: [ndimage.zoom(one, (2, 2, 1)) for one in given[:2]], "nearest neighbour"),
        (lambda image, mask, seed: (standardized(image == image[0, 0]), mask), "range of values"),
        (lambda image, mask, seed: (image, mask.astype(np.uint8)), "keep the mask's numbers"),
        (lambda image, mask, seed: (image, -mask), "pad it with 0"),
    ],
)
def test_what_a_function_gets_wrong_is_named(clips, function, said):
    with pytest.raises(UsageError, match=said):
        ArrayDataset(clips.out, augment=function)[0]


def test_pasting_needs_objects_and_no_windows(clips, mixed):
    with pytest.raises(UsageError, match="break up a window"):
        ArrayDataset(clips.out, augment="paste", window=2)
    empty = [key for key, sample in mixed.samples.items() if not sample.objects]
    with pytest.raises(UsageError, match="objects with masks to paste, found none"):
        ArrayDataset(mixed.out, augment=Augment(paste=1), keys=empty)
