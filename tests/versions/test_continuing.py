"""An update changes what changed, and nothing else.

`MASKRECORDS_SEEDS` sets the number of sequences of updates for each format.
"""

import os
import shutil

import numpy as np
import pytest

import maskrecords
from maskrecords import DataError, MaskRecordsError, UsageError
from tests.support.folders import file_contents, records_by_key
from tests.support.formats import (
    WRITERS,
    found_labels,
    number_of,
    random_scene,
    random_shot,
    true_labels,
)
from tests.support.sources import write_source
from tests.support.surveys import write

pytestmark = pytest.mark.slow

SEEDS = range(int(os.environ.get("MASKRECORDS_SEEDS", 1)))


def sync(src, files):
    """Makes a folder hold these files, and leaves those alone that it has already."""
    files = {path: data.encode() if isinstance(data, str) else data for path, data in files.items()}
    before = file_contents(src) if src.exists() else {}
    for path in before.keys() - files.keys():
        (src / path).unlink()
    return write(src, {path: data for path, data in files.items() if before.get(path) != data})


def state(out):
    return {
        number_of(sample.image): (
            sample.key,
            sample.split,
            found_labels(sample.label, sample.instances),
        )
        for sample in maskrecords.read_samples(out)
    }


def add_shot(rng, scene, dropped):
    scene.shots.append(random_shot(rng, scene.shots[-1].number + 1, scene.classes))


def add_class(rng, scene, dropped):
    """The class is declared, and may or may not be in the new shot."""
    if not dropped:
        scene.classes.append("bird" + "abcdefgh"[len(scene.classes)])
    add_shot(rng, scene, dropped)


def add_batch_with_old_names(rng, scene, dropped):
    old = scene.shots[rng.integers(len(scene.shots))]
    new = random_shot(rng, scene.shots[-1].number + 1, scene.classes, old.split)
    scene.shots.append(new._replace(name=old.name, batch=f"batch{new.number}"))


def remove_shot(rng, scene, dropped):
    del scene.shots[rng.integers(len(scene.shots) - 1)]


def relabel_shot(rng, scene, dropped):
    place = rng.integers(len(scene.shots))
    things = random_shot(rng, 0, scene.classes).things
    scene.shots[place] = scene.shots[place]._replace(things=things)


def drop_tables(rng, scene, dropped):
    dropped.update(("classes.txt", "data.yaml", "train.txt", "val.txt"))


STEPS = [add_shot, add_class, remove_shot, relabel_shot]
OWN_STEPS = {"coco": [add_batch_with_old_names], "parallel": [drop_tables], "yolo": [drop_tables]}
ALL_LAYOUTS = [name for name in WRITERS if name not in ("cityscapes", "images")]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("layout", ALL_LAYOUTS if len(SEEDS) > 1 else OWN_STEPS)
def test_a_sequence_of_updates_is_exact_and_moves_no_other_sample(tmp_path, layout, seed):
    rng = np.random.default_rng([seed, len(layout)])
    scene, dropped, out = random_scene(rng, 12), set(), tmp_path / "out"
    options = {"splits": "train=0.5,eval=0.5", "group_by": r"shot\d"} if seed % 2 else {}
    maskrecords.build(sync(tmp_path / "src", WRITERS[layout](scene)), out, workers=0, **options)
    steps = [*rng.choice(STEPS, 2, replace=False), *OWN_STEPS.get(layout, STEPS[:1])]
    for step in [*rng.permutation(steps), add_shot] if seed else steps:
        before, shots = state(out), set(scene.shots)
        step(rng, scene, dropped)
        files = {path: data for path, data in WRITERS[layout](scene).items() if path not in dropped}
        sync(tmp_path / "src", files)
        if rng.random() < 0.3:
            (out / "manifest.json").unlink()
        try:
            maskrecords.build(tmp_path / "src", out, workers=0)
        except MaskRecordsError:
            assert step in (remove_shot, relabel_shot)
            assert state(out) == before
            maskrecords.update(out, max_removed=1, workers=0)
        after = state(out)
        assert {n: labels for n, (*_, labels) in after.items()} == {
            shot.number: true_labels(layout, shot) for shot in scene.shots
        }, step
        for shot in shots.intersection(scene.shots):
            assert after[shot.number] == before[shot.number], step


@pytest.fixture(scope="module")
def yolo_data_set(tmp_path_factory):
    folder = tmp_path_factory.mktemp("yolo")
    scene = random_scene(np.random.default_rng(0), 12)
    scene.classes += ["ant", "bee", "cow"]
    for number, name in enumerate(scene.classes[2:], 5):
        shot = scene.shots[number]
        scene.shots[number] = shot._replace(things=(shot.things[0]._replace(name=name),))
    maskrecords.build(write(folder / "src", WRITERS["yolo"](scene)), folder / "out", workers=0)
    return folder


@pytest.mark.parametrize(
    ("pattern", "content", "said"),
    [
        ("labels/*/*.txt", "", "classes have lost their last sample"),
        (
            "labels/train/shot[1239].txt,labels/*/shot1?.txt,labels/val/shot8.txt",
            "",
            "instances and labels are gone",
        ),
        ("*/*/shot[567].*", None, "3 of the last version's 5 classes"),
        ("*/val/*", None, "Every sample of the split eval"),
        (
            "data.yaml",
            "train: images/train\nval: images/val\nnames: [dog, cat, ant, bee, cow]",
            "'cat' would become 'dog'",
        ),
    ],
)
def test_a_large_loss_or_a_shifted_table_is_refused(
    yolo_data_set, tmp_path, pattern, content, said
):
    folder = shutil.copytree(yolo_data_set, tmp_path / "copy")
    for path in [path for glob in pattern.split(",") for path in (folder / "src").glob(glob)]:
        path.unlink() if content is None else path.write_text(content)
    # A second try finds the first one's shards, and has nothing to decode.
    for _ in range(2):
        assert said in maskrecords.update(folder / "out", dry_run=True).problems[0]
        with pytest.raises(DataError, match=f"{said}.*--max-removed 1"):
            maskrecords.update(folder / "out", workers=0)
    assert records_by_key(folder / "out") == records_by_key(yolo_data_set / "out")


def test_split_options_are_kept_and_every_change_is_printed(cli, own, tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text("size: [8, 12]\ngroup-by: '^s0(\\d)'\nsplits: {train: 0.5, test: 0.5}\n")
    outcome = cli("build", own.src, own.out, "--config", config, "--workers", 0)
    assert "--size 8x12 in place of no --size" in outcome.out
    before = records_by_key(own.out)

    write_source(own.src, 1, prefix="s01")
    outcome = cli("update", own.out, "--workers", 0, "--json")
    assert (outcome.json["decoded"], outcome.json["changes"]["added"]) == (1, 1)
    assert before.items() < records_by_key(own.out).items()
    outcome = cli("build", own.src, own.out, "--size", "8x12", "--workers", 0, "--json")
    assert not outcome.json["changed"]
    assert "Keeping the last version's --splits train=0.5,test=0.5 --group-by" in outcome.err
    forecast = maskrecords.build(own.src, own.out, reset=True, dry_run=True)
    assert list(forecast.splits) == ["train", "eval"]


def test_a_lost_manifest_is_restored_and_no_version_overwritten(own):
    before = file_contents(own.out)
    (own.out / "manifest.json").unlink()
    assert not maskrecords.update(own.out, workers=0).changed
    assert file_contents(own.out) == before


def test_a_dry_run_shows_and_saves_its_decisions(cli, built, tmp_path):
    config = tmp_path / "saved.yaml"
    outcome = cli(
        "build", built.src, tmp_path / "out", "--dry-run", "--size", 8, "--save-config", config
    )
    assert "Decided --layout sample-folders, since the files show it" in outcome.out
    again = maskrecords.build(built.src, tmp_path / "out", dry_run=True, config=config)
    assert {one["option"]: one["ground"] for one in again.decisions} == {
        "layout": "option",
        "mask_values": "option",
    }
    assert "size:" in config.read_text()
    config.write_text("sise: 8")
    with pytest.raises(UsageError, match="found 'sise'"):
        maskrecords.build(built.src, tmp_path / "out", config=config)
    with pytest.raises(UsageError, match="did not write"):
        maskrecords.build(built.src, tmp_path / "out", dry_run=True, save_config=config)


@pytest.mark.parametrize(
    ("pattern", "said"), [("s00?/images/*", "--max-rejected"), ("s00?", "--max-removed")]
)
def test_a_dry_run_says_that_the_build_would_fail(cli, own, pattern, said):
    for path in own.src.glob(pattern):
        shutil.rmtree(path) if path.is_dir() else path.write_bytes(b"no picture")
    assert said in cli("build", own.src, own.out, "--dry-run").out.partition("would fail: ")[2]


def test_a_reader_of_a_pruned_version_is_told_so(own):
    dataset = maskrecords.open_dataset(own.out)
    rows = dataset.rows("eval")
    shutil.rmtree(own.src / rows[0].summary.key)
    maskrecords.update(own.out, workers=0)
    maskrecords.prune(own.out)
    with pytest.raises(DataError, match="version 1 was pruned"):
        dataset.sample(rows[1])
