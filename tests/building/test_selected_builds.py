"""Choosing samples, classes and tiles in builds, in updates and in a pipeline of one's own."""

import contextlib
import shutil

import apache_beam as beam
import numpy as np
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

import maskrecords
from maskrecords import DataError, UsageError, building
from tests.support import arrays
from tests.support.division import small_limits
from tests.support.folders import records_by_key
from tests.support.plans import plan_of
from tests.support.sources import Truth, assert_samples_equal_truths
from tests.support.surveys import PHOTO, block, write

pytestmark = pytest.mark.slow


def test_updates_keep_the_choice_and_still_guard_the_chosen(cli, own, built):
    flags = "--exclude", "s00?", "--exclude", "s010", "--workers", 0
    outcome = cli("build", own.src, own.out, *flags, "--json")
    assert (outcome.json["removed"], outcome.json["decoded"]) == (11, 0)
    assert records_by_key(own.out) == {
        key: record for key, record in records_by_key(built.out).items() if key > "s010"
    }

    shutil.rmtree(own.src / "s010")
    result = maskrecords.build(own.src, own.out, limit=3, workers=0)
    assert (result.samples, result.removed) == (3, 6)
    assert "No sample matches --exclude 's010' any more." in result.notes
    assert maskrecords.update(own.out, dry_run=True).samples == 3
    assert maskrecords.build(own.src, own.out, dry_run=True).samples == 9
    assert (
        cli("build", own.src, own.out, "--exclude", "", "--dry-run", "--json").json["samples"] == 19
    )

    for key in records_by_key(own.out):
        shutil.rmtree(own.src / key)
    with pytest.raises(DataError, match="3 of the last version's 3 samples have vanished"):
        maskrecords.update(own.out, workers=0)


def test_other_classes_start_a_new_table(own):
    result = maskrecords.update(own.out, map="dust=dirt", keep="dirt", workers=0)
    truths = {
        key: Truth(truth.image, [("dirt", mask) for name, mask in truth.masks if name == "dust"])
        for key, truth in own.truths.items()
    }
    assert_samples_equal_truths(maskrecords.read_samples(own.out), truths)
    assert (result.classes, result.decoded) == (["dirt"], 16)
    assert any("1 is 'dirt', not 'cell'" in note for note in result.notes)
    counts = [(len(own.truths[key].masks), len(truth.masks)) for key, truth in truths.items()]
    assert result.tallies == {
        "images left with no instance by --map or --keep": sum(a > b == 0 for a, b in counts),
        "instances dropped by --map or --keep": sum(a - b for a, b in counts),
        "samples with no mask or label": 4,
    }
    assert not maskrecords.build(own.src, own.out, workers=0).changed


@pytest.mark.parametrize("limits", [contextlib.nullcontext, small_limits])
def test_the_beam_transforms_choose_as_the_command_does(built, tmp_path, limits):
    options = {"exclude": "s01?", "limit": 6, "keep": "cell", "split_objects": True, "workers": 0}
    options |= {"size": 8, "resize": "tile", "drop_empty": 0.5}
    expected = maskrecords.build(built.src, tmp_path / "built", **options)
    with limits():
        plan = building.plan_build(built.src, **options)
    with beam.Pipeline(FnApiRunner(), PipelineOptions([])) as pipeline:
        samples = pipeline | building.ScanFolders(plan) | building.GroupMasks(plan)
        _ = samples | building.NormalizeShapes(plan) | building.WriteRecords(plan, tmp_path / "own")
    result = building.publish(plan, tmp_path / "own")
    assert records_by_key(tmp_path / "own") == records_by_key(tmp_path / "built")
    assert (result.files, result.tallies) == (expected.files, expected.tallies)


def test_masks_of_several_objects_are_pointed_out_by_builds_and_by_training(cli, tmp_path):
    files = {"images/a.png": PHOTO, "masks/a.png": block(0) + block(2)}
    src, out = write(tmp_path / "src", files), tmp_path / "out"
    flags = "--splits", "train=1", "--workers", 0
    assert "a.png has 2 areas" in cli("build", src, out, "--no-split-objects", *flags).out
    write(src, {"images/b.png": PHOTO, "masks/b.png": block()})
    assert maskrecords.build(src, out, workers=0).changes["options"] == {}
    # Training says so before it comes to load the network.
    outcome = cli("train", out, tmp_path / "model", "--task", "detect", "--model", "absent:net")
    assert "with --split-objects" in outcome.err


def test_empty_tiles_and_slices_are_dropped_from_the_train_split(tmp_path):
    files, filled = {}, set()
    for key, seed in (("train/a", 0), ("train/blank", 1), ("val/b", 2)):
        image, mask = arrays.scan(seed)
        mask *= key != "train/blank"
        files |= {f"images/{key}.nii": arrays.nifti(image), f"masks/{key}.nii": arrays.nifti(mask)}
        filled |= {f"{key}@z{z:04}@{y // 4 * 4}_{x // 4 * 4}" for z, y, x in np.argwhere(mask)}
    src, out, tiles = write(tmp_path / "src", files), tmp_path / "out", 6 * 3 * 4

    def build(**options):
        result = maskrecords.build(src, out, size=4, resize="tile", workers=0, **options)
        found = records_by_key(out).keys()
        assert filled <= found
        assert result.tallies["empty tiles and slices dropped"] == 3 * tiles - len(found)
        return result, {key for key in found - filled if key.startswith("train")}

    result, half = build(drop_empty=0.5)
    assert result.splits["eval"] == tiles
    assert 0.35 < len(half) / (2 * tiles - sum(key < "val" for key in filled)) < 0.65
    with pytest.raises(UsageError, match="--drop-empty, which leaves holes"):
        plan_of(out, split="train", window=2)

    result, (last,) = build(drop_empty=1)
    assert (result.decoded, last in half, "blank" in last) == (2, True, True)
    result = maskrecords.update(out, splits="eval=1", workers=0)
    assert (result.decoded, result.splits) == (2, {"eval": 3 * tiles})
