"""A data set that is opened with a choice equals one that was built from the chosen data."""

import dataclasses

import numpy as np
import pytest

import maskrecords
from maskrecords import ArrayDataset, UsageError, open_dataset
from tests.support.dense import CLASSES, LABELS, build_dense, random_dense

KINDS = ("object", "crowd", "region", "box")


@pytest.fixture(scope="module")
def samples():
    rng = np.random.default_rng(0)
    labels = (*LABELS, None)
    return {f"s{n:02}": random_dense(rng, (9, 12), n % 6, KINDS, labels[n % 3]) for n in range(24)}


@pytest.fixture(scope="module")
def out(samples, tmp_path_factory):
    splits = "train=0.5,eval=0.3,test=0.2"
    return build_dense(tmp_path_factory.mktemp("choice"), samples, splits=splits)


def keys_of(dataset, split=None):
    return [row.summary.key for row in dataset.rows(split)]


@pytest.mark.parametrize("seed", range(12))
def test_rows_samples_and_counts_show_the_chosen_keys_and_classes(samples, out, seed):
    rng = np.random.default_rng(seed)
    keys = rng.choice(list(samples), rng.integers(1, 24), replace=False)
    names = {
        str(old): str(rng.choice(["x", "ant"])) for old in rng.permutation(CLASSES)[: 1 + seed % 3]
    }
    dataset = open_dataset(out, keys=keys, classes=names)
    assert dataset.manifest.class_names == ["background", *dict.fromkeys(names.values())]
    assert keys_of(dataset) == sorted(keys)
    for row in dataset.rows():
        objects, summary = samples[row.summary.key].renamed(names).objects, row.summary
        assert summary.classes == tuple(name for name, _, _ in objects)
        assert summary.areas == tuple(mask.sum() for _, _, mask in objects)
        for kind, found in zip(
            KINDS[1:], (summary.crowds, summary.regions, summary.box_only), strict=True
        ):
            assert found == tuple(n for n, one in enumerate(objects) if one[1] == kind)
        instances = dataset.sample(row).instances
        assert [(one.label, one.area) for one in instances] == [(n, m.sum()) for n, _, m in objects]
    for name, split in dataset.manifest.splits.items():
        rows = dataset.rows(name)
        assert keys_of(dataset, name) == sorted(set(keys) & set(keys_of(open_dataset(out), name)))
        assert (split.samples, split.instances) == (
            len(rows),
            sum(len(r.summary.areas) for r in rows),
        )


@pytest.mark.slow
def test_class_weights_are_those_of_a_build_of_the_chosen_classes(tmp_path):
    rng, stripes = np.random.default_rng(1), np.arange(12) // 2 + np.zeros((9, 1))
    samples = {f"s{n}": random_dense(rng, (9, 12), 0) for n in range(6)}
    for sample in samples.values():
        sample.objects = [(str(rng.choice(CLASSES)), "object", stripes == n) for n in range(5)]
    names = {"ant": "insect", "bee": "insect"}
    renamed = {key: sample.renamed(names) for key, sample in samples.items()}
    chosen = open_dataset(build_dense(tmp_path / "all", samples), classes=names).manifest.statistics
    built = open_dataset(build_dense(tmp_path / "some", renamed)).manifest.statistics
    assert chosen.class_weights == pytest.approx(built.class_weights)
    assert chosen.class_frequencies == pytest.approx(built.class_frequencies)


def test_several_splits_and_other_names_for_eval(out):
    dataset = open_dataset(out)
    both = sorted(keys_of(dataset, "train") + keys_of(dataset, "test"))
    assert keys_of(dataset, ["test", "train"]) == keys_of(dataset, "train, test") == both
    assert (
        keys_of(dataset, "val")
        == keys_of(dataset, ["validation", "eval"])
        == keys_of(dataset, "eval")
    )
    assert [one["key"] for one in ArrayDataset(out, ("train", "test"), targets="key")] == both
    for split in (["train", "dev"], []):
        with pytest.raises(UsageError, match="expected one of the splits"):
            dataset.rows(split)


@pytest.mark.slow
def test_labels_are_renamed_and_the_images_of_the_others_left_out(samples, out):
    options = {"split": "all", "classes": {"night": "dark"}, "targets": ("key", "label")}
    expected = [key for key, sample in samples.items() if sample.label == "night"]
    found = maskrecords.read_samples(out, classes=options["classes"])
    assert [(one.key, one.label) for one in found] == [(key, "dark") for key in expected]
    assert [(one["key"], one["label"]) for one in ArrayDataset(out, **options)] == [
        (key, 0) for key in expected
    ]
    (batch,) = maskrecords.input_fn(out, **options)
    assert batch["label"].numpy().tolist() == [0] * len(expected)


@pytest.mark.slow
def test_a_samples_key_chooses_all_its_tiles(samples, tmp_path):
    plain = {key: dataclasses.replace(samples[key], objects=[]) for key in ("s00", "s01", "s03")}
    out = build_dense(tmp_path, plain, size=(9, 6), resize="tile")
    assert keys_of(open_dataset(out, keys=["s00", "s03@0_6"])) == ["s00@0_0", "s00@0_6", "s03@0_6"]


@pytest.mark.parametrize(
    ("choice", "said"),
    [
        ({"keys": ["s00", "s99"]}, "found 1 other: 's99'"),
        ({"keys": []}, "at least one key"),
        ({"keys": [True, False]}, "expected text"),
        ({"classes": ["and"]}, "Did you mean 'ant'"),
        ({"classes": [1, 2]}, "expected text"),
        ({"classes": {"ant": None, "bee": "background"}}, "expected a class to keep"),
        ({"classes": {"ant": "__ignore__"}}, "--map when you build"),
        ({"classes": []}, "expected a class to keep"),
        ({"classes": ["ant", "day"]}, "found both"),
        ({"fold": 0}, "Build again with --folds"),
        ({"fold": "1"}, "whole number"),
    ],
)
def test_a_choice_that_cannot_be_made(out, choice, said):
    with pytest.raises(UsageError, match=said):
        open_dataset(out, **choice)


def test_keys_of_another_split_are_not_read_in_silence(out):
    with pytest.raises(UsageError, match="found them only in test"):
        ArrayDataset(out, keys=keys_of(open_dataset(out), "test"))
