"""Building again: incremental work, versions, verify, repair and prune."""

import os
import shutil

import numpy as np
import pytest

import maskrecords
from maskrecords.versions import fingerprints
from tests.support.folders import file_contents, records_by_key, shard_names
from tests.support.sources import assert_samples_equal_truths, save_image, write_source

pytestmark = pytest.mark.slow


def update(own, **options):
    return maskrecords.build(own.src, own.out, workers=0, **options)


def eval_key(own):
    """A change to an eval sample needs no new analysis, which keeps a test quick."""
    return next(s.key for s in maskrecords.read_samples(own.out, "eval") if s.instances)


def change_image(own, key):
    own.truths[key].image ^= 1
    save_image(own.src / key / "images/image.png", own.truths[key].image)


def test_an_unchanged_source_changes_no_file(own):
    before = file_contents(own.out)
    result = update(own)
    assert (result.decoded, result.changed, result.version) == (0, False, 1)
    assert file_contents(own.out) == before


def test_new_samples_go_to_new_shards_and_move_no_other(own):
    shards, records = shard_names(own.out), records_by_key(own.out)
    own.truths |= write_source(own.src, 3, seed=1, prefix="new")
    result = update(own)
    assert (result.samples, result.decoded, result.version) == (23, 3, 2)
    assert shards < shard_names(own.out)
    assert records.items() < records_by_key(own.out).items()


def test_an_update_equals_a_fresh_build_and_keeps_class_ids(own, tmp_path):
    own.truths |= write_source(own.src, 2, seed=1, prefix="new", classes=["ant"])
    change_image(own, "s003")
    shutil.rmtree(own.src / "s005")
    del own.truths["s005"]
    next((own.src / "s007/masks").rglob("0000.png")).unlink()
    del own.truths["s007"].masks[0]

    result = update(own)
    assert (result.decoded, result.removed) == (4, 1)
    assert_samples_equal_truths(maskrecords.read_samples(own.out), own.truths)
    fresh = maskrecords.build(own.src, tmp_path / "fresh", workers=0)
    assert (result.classes, fresh.classes) == (["cell", "dust", "ant"], ["ant", "cell", "dust"])
    assert records_by_key(own.out) == records_by_key(tmp_path / "fresh")

    def statistics(out):
        manifest = maskrecords.open_dataset(out).manifest
        weights = zip(manifest.class_names, manifest.statistics.class_weights, strict=True)
        return manifest.statistics.mean, manifest.statistics.deviation, dict(weights)

    assert statistics(own.out) == statistics(tmp_path / "fresh")


def test_a_reader_is_undisturbed_and_an_earlier_version_stays_readable(own, built):
    reader = maskrecords.read_samples(own.out)
    first = next(reader)
    change_image(own, eval_key(own))
    assert update(own).version == 2
    assert_samples_equal_truths([first, *reader], built.truths)
    assert_samples_equal_truths(maskrecords.read_samples(own.out, version=1), built.truths)
    assert_samples_equal_truths(maskrecords.read_samples(own.out), own.truths)


def test_options_redo_only_what_they_affect(own):
    resplit = update(own, splits="train=0.5,eval=0.25,test=0.25")
    assert (resplit.decoded, list(resplit.splits)) == (0, ["train", "eval", "test"])
    assert_samples_equal_truths(maskrecords.read_samples(own.out), own.truths)
    assert update(own, max_pixels=10**9, jpeg_quality=10).decoded == 0
    assert update(own, size=8).decoded == 20


def test_appending_to_a_class_table_redoes_nothing_and_renaming_redoes_all(tmp_path):
    def build(table):
        (tmp_path / "src/classes.txt").write_text(table)
        return maskrecords.build(tmp_path / "src", tmp_path / "out", workers=0)

    for key, value in (("a", 1), ("b", 2), ("c", 1), ("d", 3)):
        save_image(tmp_path / f"src/images/{key}.png", np.zeros((4, 4, 3), np.uint8))
        save_image(tmp_path / f"src/masks/{key}.png", np.eye(4, dtype=np.uint8) * value)
        if key == "c":
            build("background\ncat\ndog\n")
    assert build("background\ncat\ndog\nant\n").decoded == 1
    assert build("background\ncat\nwolf\nant\n").decoded == 4
    labels = [sample.instances[0].label for sample in maskrecords.read_samples(tmp_path / "out")]
    assert labels == ["cat", "wolf", "cat", "ant"]


def test_a_lowered_limit_applies_to_samples_that_were_already_written(own):
    assert update(own, max_pixels=48 * 48 - 1, max_rejected=1).rejected == 5
    assert update(own).decoded == 5
    assert [update(own, max_instances=50).decoded for _ in range(2)] == [20, 0]


def test_a_new_decoder_redoes_everything(own, monkeypatch):
    monkeypatch.setattr(fingerprints, "DECODER_VERSION", fingerprints.DECODER_VERSION + 1)
    assert update(own).decoded == 20


def test_checksum_sees_content_and_not_time(own):
    key = eval_key(own)
    (own.src / key / "images/image.png").unlink()
    path = save_image(own.src / key / "images/image.bmp", own.truths[key].image)
    update(own, checksum=True)
    os.utime(path, (1, 1))
    assert update(own, checksum=True).decoded == 0
    save_image(path, ~own.truths[key].image)
    os.utime(path, (1, 1))
    assert update(own, checksum=True).decoded == 1


@pytest.mark.parametrize("pattern", ["s00?", "s00?/masks"])
def test_a_half_mounted_source_is_refused_unless_allowed(own, pattern):
    for folder in own.src.glob(pattern):
        shutil.rmtree(folder)
    with pytest.raises(maskrecords.DataError, match=r"s000 is one.*--max-removed"):
        update(own)
    assert_samples_equal_truths(maskrecords.read_samples(own.out), own.truths)
    assert update(own, max_removed=1).version == 2


def test_a_file_that_could_not_be_read_is_tried_again(own, tmp_path):
    image = own.src / eval_key(own) / "images/image.png"
    image.rename(tmp_path / "away.png")
    image.symlink_to(tmp_path / "mounted.png")
    assert update(own, max_rejected=1).rejected == 1
    assert not update(own, max_rejected=1).changed
    (tmp_path / "away.png").rename(tmp_path / "mounted.png")
    assert update(own).rejected == 0


def flip_a_bit(path):
    data = np.fromfile(path, np.uint8)
    data[len(data) // 2] ^= 1
    data.tofile(path)


@pytest.mark.parametrize("damage", [flip_a_bit, os.remove, lambda path: os.truncate(path, 100)])
@pytest.mark.parametrize("pattern", ["shards/train-*.tfrecord", "shards/train-*.parquet"])
def test_damage_is_named_by_readers_and_verify_and_repaired_in_place(cli, own, damage, pattern):
    before = file_contents(own.out)
    (path,) = own.out.glob(pattern)
    damage(path)
    with pytest.raises(maskrecords.DataError, match=path.name):
        list(maskrecords.read_samples(own.out))
    outcome = cli("verify", own.out)
    assert outcome.status == 1
    assert path.name in outcome.out

    result = update(own)
    assert (result.version, result.decoded) == (1, result.splits["train"])
    assert file_contents(own.out) == before
    assert cli("verify", own.out, "--json").json["ok"]


def test_unnoticed_damage_is_not_copied_into_a_new_shard(own):
    change_image(own, eval_key(own))
    flip_a_bit(next(own.out.glob("shards/eval-*.tfrecord")))
    update(own)
    assert_samples_equal_truths(maskrecords.read_samples(own.out), own.truths)


def test_a_damaged_graph_is_made_again(own):
    flip_a_bit(next(own.out.rglob("saved_model.pb")))
    assert [d.path.split("/")[-1] for d in maskrecords.verify(own.out).damage] == ["saved_model.pb"]
    assert update(own).decoded == 0
    assert maskrecords.verify(own.out).ok


def test_prune_frees_old_versions_and_keeps_the_rest_whole(cli, own):
    for time in (1, 2):
        change_image(own, eval_key(own))
        os.utime(own.src / eval_key(own) / "images/image.png", (time, time))
        update(own)
    second = records_by_key(own.out, 2)
    size = sum(map(len, file_contents(own.out).values()))
    result = cli("prune", own.out, "--keep", 2, "--json").json
    assert (result["kept"], result["removed"]) == ([2, 3], [1])
    assert result["freed_bytes"] == size - sum(map(len, file_contents(own.out).values())) > 0
    assert records_by_key(own.out, 2) == second
    with pytest.raises(maskrecords.UsageError, match="pruned"):
        maskrecords.read_samples(own.out, version=1)


def test_merging_keeps_every_record_and_leaves_the_next_build_nothing_to_do(own):
    write_source(own.src, 4, seed=1, prefix="new")
    update(own)
    records = records_by_key(own.out)
    assert maskrecords.prune(own.out, merge=True).merged_shards >= 2
    assert records_by_key(own.out) == records
    assert len(list(own.out.glob("shards/*.tfrecord"))) == 2
    assert maskrecords.verify(own.out).ok
    assert not update(own).changed
