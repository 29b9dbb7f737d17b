"""Whole builds and updates with folds."""

import collections
import shutil

import apache_beam as beam
import numpy as np
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

import maskrecords
from maskrecords import building
from tests.support.division import small_limits
from tests.support.folders import records_by_key
from tests.support.surveys import PHOTO, ids, read, write

OPTIONS = {"folds": 5, "stratify": True, "group_by": r"^p\d+", "mask_values": "classes"}


def write_patients(src, numbers):
    """Only the masks' values show that patients 0 to 4 have class 2, and 5 and 6 class 3."""
    files = {}
    for patient in numbers:
        values = [1, 2] if patient < 5 else [1, 3] if patient < 7 else [1]
        for scan in range(1 + patient % 3):
            files[f"images/p{patient}_{scan}.png"] = PHOTO
            files[f"masks/p{patient}_{scan}.png"] = ids(*(values[:1] if scan else values))
    return write(src, files)


def slots_in(out):
    return {one.key: (one.split, one.fold) for one in maskrecords.read_samples(out)}


@pytest.fixture(scope="module")
def folded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("folded")
    src = write_patients(folder / "src", range(15))
    return folder, maskrecords.build(src, folder / "out", workers=0, **OPTIONS)


@pytest.fixture
def folder(folded, tmp_path):
    return shutil.copytree(folded[0], tmp_path / "copy")


@pytest.mark.slow
def test_no_patient_is_in_two_folds_and_a_class_with_five_patients_is_in_each(folded):
    folder, result = folded
    folds_of = collections.defaultdict(set)
    for sample in maskrecords.read_samples(folder / "out"):
        assert sample.split == ("eval" if sample.fold == 0 else "train")
        for name in (sample.key.partition("_")[0], *(one.label for one in sample.instances)):
            folds_of[name].add(sample.fold)
    assert [len(folds_of[f"p{patient}"]) for patient in range(15)] == [1] * 15
    assert folds_of["2"] == {0, 1, 2, 3, 4}
    assert (result.folds, result.decoded, len(folds_of["3"])) == ([6] * 5, 30, 2)
    assert "too few groups to be in each of the 5 folds: 3 (2)." in "\n".join(result.notes)

    for fold in range(5):
        held_out, learned = (
            {one.group for one in maskrecords.read_samples(folder / "out", split, fold=fold)}
            for split in ("eval", "train")
        )
        assert (len(held_out | learned), held_out & learned) == (15, set())

    dataset = maskrecords.open_dataset(folder / "out")
    assert dataset.manifest.folds == 5
    assert len(list((folder / "out/shards").iterdir())) == 2 * len(dataset.shards())


@pytest.mark.slow
def test_an_update_in_parts_moves_no_sample_and_keeps_the_options(folder, cli):
    before = slots_in(folder / "out")
    write_patients(folder / "src", range(15, 20))
    write(folder / "src", {"images/p0_7.png": PHOTO, "masks/p0_7.png": ids(1)})
    write(folder / "src", {"masks/p9_0.png": ids(1, 3)})
    with small_limits():
        outcome = cli("build", folder / "src", folder / "out", "--workers", 0)
    after = slots_in(folder / "out")
    assert before.items() < after.items()
    assert after["p0_7"] == before["p0_0"]
    assert "10 added, 0 removed, 1 changed, 0 moved" in outcome.out
    sizes = np.bincount([fold for _, fold in after.values()]).tolist()
    assert sorted(sizes) == [7, 8, 8, 8, 9]
    assert f"folds      5 {tuple(sizes)}" in outcome.out
    assert maskrecords.update(folder / "out", workers=0).folds == sizes


@pytest.mark.slow
def test_other_options_copy_the_records_and_a_damaged_shard_is_made_again(folder):
    out = folder / "out"
    before, records = slots_in(out), records_by_key(out)
    result = maskrecords.update(out, split_seed=1, workers=0, runner="DirectRunner")
    moved = sum(slot != before[key] for key, slot in slots_in(out).items())
    assert (result.decoded, result.changes["moved"], moved > 0) == (0, moved, True)

    shard = out / maskrecords.open_dataset(out).shards("eval")[0].path
    shard.write_bytes(shard.read_bytes()[::-1])
    assert maskrecords.update(out, split_seed=0, workers=0).decoded == result.splits["eval"]
    assert (slots_in(out), records_by_key(out)) == (before, records)
    assert maskrecords.update(out, folds=0, stratify=False, dry_run=True).folds == []


@pytest.mark.slow
def test_a_pipeline_of_one_s_own_gives_folds_and_moves_no_sample(folder):
    before = slots_in(folder / "out")
    plan = building.plan_build(write_patients(folder / "src", [15]), workers=0, **OPTIONS)
    with beam.Pipeline(FnApiRunner(), PipelineOptions([])) as pipeline:
        entries = pipeline | building.ScanFolders(plan) | building.GroupMasks(plan)
        _ = entries | building.NormalizeShapes(plan) | building.WriteRecords(plan, folder / "out")
    assert sorted(building.publish(plan, folder / "out").folds) == [6, 6, 6, 6, 7]
    assert before.items() < slots_in(folder / "out").items()


def test_fewer_groups_than_folds_stop_the_build(tmp_path):
    src, said = write_patients(tmp_path / "src", range(3)), "each of the 5 folds, found 3"
    assert said in maskrecords.build(src, tmp_path / "out", dry_run=True, **OPTIONS).problems[0]
    with pytest.raises(maskrecords.DataError, match=f"{said}.*--folds 3"):
        maskrecords.build(src, tmp_path / "out", workers=0, **OPTIONS)


def write_table(src, heading, cells):
    rows = (f"a{number}.png,x,{cell}" for number, cell in enumerate(cells))
    images = {f"a{number}.png": PHOTO for number in range(len(cells))}
    return write(src, images | {"t.csv": "\n".join([f"path,label,{heading}", *rows])})


@pytest.mark.parametrize(
    ("heading", "options"),
    [("kfold", {}), ("cv", {"fold_column": "cv"}), ("Fold", {"split_column": "Fold"})],
)
def test_a_column_of_folds(tmp_path, heading, options):
    found = read(write_table(tmp_path, heading, ["0", "2.0", "", "Test", "-1"]), **options)
    slots = [(entry.split, entry.fold) for entry in found.entries.values()]
    assert slots[:4] == [(None, 0), (None, 2), (None, None), ("test", None)]
    if options:
        assert "on line 6 of t.csv, found '-1'" in found.rejected["a4.png"]
    else:
        assert slots[4:] == [(None, None)]
        assert "the folds that are no number" in found.notes


def test_numbers_are_folds_only_where_that_is_said(tmp_path):
    src = write_table(tmp_path / "a", "partition", "012")
    assert "--fold-column" in read(src, split_column="partition").rejected["a0.png"]
    assert [one.fold for one in read(src, fold_column="partition").entries.values()] == [0, 1, 2]
    src = write_table(tmp_path / "b", "fold", ["valley", "3"])
    assert [one.fold for one in read(src, fold_column="none").entries.values()] == [None, None]


@pytest.mark.slow
def test_a_table_s_folds_from_1_are_stored_from_0_and_can_be_edited(tmp_path):
    cells = [*np.repeat([1, 2, 3], [10, 10, 9]), "", "test"]
    src, out = write_table(tmp_path / "src", "fold", cells), tmp_path / "out"
    with small_limits():
        result = maskrecords.build(src, out, workers=0)
    expected = [("eval", 0)] * 10 + [("train", 1)] * 10 + [("train", 2)] * 10 + [("test", None)]
    assert slots_in(out) == {f"a{number}": slot for number, slot in enumerate(expected)}
    assert "folds 1 to 3 are stored as 0 to 2" in "\n".join(result.notes)

    table = src / "t.csv"
    table.write_text(table.read_text().replace("a10.png,x,2", "a10.png,x,3"))
    result = maskrecords.update(out, workers=0)
    assert (result.folds, result.decoded, result.changes["moved"]) == ([10, 9, 11], 0, 1)
    assert maskrecords.update(out, folds=2, dry_run=True).folds == [15, 15]
