"""The command that a finding gives is run by a real shell, and must mend just what it names."""

import json
import subprocess

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import maskrecords
from maskrecords.checks import excluding
from tests.support.scenes import scene
from tests.support.sources import save_image, write_sample

pytestmark = pytest.mark.slow

AWKWARD = ["it's $HOME; `ls`", "a[12]", "b*", "-c?"]
# The names above would match these, if they were taken as globs or in any folder.
BYSTANDERS = ["a1", "bb", "-cd", "deeper/b*"]


@pytest.fixture
def follow(cli):
    def run(command):
        script = f'maskrecords() {{ printf "%s\\0" "$@"; echo; }}; {command}'
        for line in subprocess.check_output(["sh", "-c", script], text=True).splitlines():
            outcome = cli(*line.split("\0")[:-1], "--workers", 0)
            assert outcome.status == 0, outcome.err

    return run


def keys_in(out):
    return set(maskrecords.open_dataset(out).table()["key"])


def about_copies(out, **options):
    return [found for found in maskrecords.check(out, **options).findings if found.cases[0].copies]


def write_coco(src, seeds):
    """Takes the seed of each image, by its split and name."""
    for split, each in seeds.items():
        images, annotations = [], []
        for number, (name, seed) in enumerate(each.items()):
            save_image(src / split / f"{name}.png", scene(seed).image)
            images.append({"id": number, "file_name": f"{name}.png"})
            annotations.append({"image_id": number, "category_id": 1, "bbox": [seed, 5, 20, 20]})
        categories = [{"id": 1, "name": "cell"}]
        document = {"images": images, "annotations": annotations, "categories": categories}
        (src / split / "_annotations.coco.json").write_text(json.dumps(document))


def test_a_leak_names_each_file_in_the_order_of_its_sentence(faulty):
    leaks, duplicates = about_copies(faulty)
    (case,) = (case for case in leaks.cases if "val/jpeg" in case.samples)
    assert case.detail == "2 nearly identical images in eval and train"
    assert [(c.key, c.path, c.split, c.height, c.width, c.remove) for c in case.copies] == [
        ("val/jpeg", "val/jpeg/images/image.jpg", "eval", 150, 150, False),
        ("train/png", "train/png/images/image.png", "train", 192, 192, True),
    ]
    assert case.samples == ("val/jpeg", "train/png")
    assert set(duplicates.exclude) == {*leaks.exclude, "./val/plain0"}


def test_the_command_mends_coco_and_keeps_what_was_excluded_before(follow, tmp_path):
    src, out = tmp_path / "my photos", tmp_path / "it's out"
    train = {name: seed for seed, name in enumerate([*AWKWARD, *BYSTANDERS, "blurred"])}
    write_coco(src, {"train": train, "valid": {f"v{n}": n for n in range(len(AWKWARD))}})
    maskrecords.build(src, out, exclude="blur*", workers=0)
    before, files = keys_in(out), sorted(src.rglob("*"))

    (leaks,) = about_copies(out)
    follow(leaks.command)
    assert before - keys_in(out) == set(AWKWARD)
    assert keys_in(out) < before
    assert (about_copies(out), sorted(src.rglob("*"))) == ([], files)
    (earlier,) = about_copies(out, version=1)
    assert earlier.command is None
    assert "current version" in earlier.advice


def test_a_key_that_is_also_a_folder_goes_by_its_path_and_the_larger_image_stays(follow, tmp_path):
    src, out = tmp_path / "src", tmp_path / "out"
    save_image(src / "a.png", np.asarray(Image.fromarray(scene(1).image).resize((150, 150))))
    save_image(src / "z.png", scene(1).image)
    save_image(src / "a/inner.png", scene(2).image)
    maskrecords.build(src, out, layout="images", splits="train=1", workers=0)
    (duplicates,) = about_copies(out)
    assert duplicates.exclude == ("./a.png",)
    follow(duplicates.command)
    assert keys_in(out) == {"z", "a/inner"}


def test_tiles_go_with_their_file_and_a_merge_is_mended_in_its_part(follow, tmp_path, monkeypatch):
    for part, seeds in {"one": (1, 2), "two": (3, 1)}.items():
        for split, seed in zip(("train", "val"), seeds, strict=True):
            write_sample(tmp_path / "src" / part, f"{split}/x", scene(seed))
        write_sample(tmp_path / "src" / part, "train/y", scene(10 + seeds[0]))
        maskrecords.build(
            tmp_path / "src" / part, tmp_path / part, size=96, resize="tile", workers=0
        )
    out = tmp_path / "merged"
    maskrecords.merge([tmp_path / "one", tmp_path / "two"], out, workers=0)
    before = keys_in(out)
    (leaks,) = about_copies(out)
    with monkeypatch.context() as patch:
        patch.setattr(excluding, "MOST_EXCLUDED", 0)
        assert "too many for a command" in about_copies(out)[0].advice

    follow(leaks.command)
    assert before - keys_in(out) == {f"one/train/x@{y}_{x}" for y in (0, 96) for x in (0, 96)}
    assert about_copies(out) == []


def test_without_a_stored_source_the_flags_are_given(tmp_path):
    paths = [str(save_image(tmp_path / f"{n}.png", scene(n // 2).image)) for n in range(3)]
    table, out = (
        pd.DataFrame({"path": paths, "label": "x", "split": ["train", "val", "train"]}),
        tmp_path / "out",
    )
    maskrecords.build(table, out, workers=0)
    (leaks,) = about_copies(out)
    assert leaks.command is None
    assert f"Build again with --exclude {leaks.exclude[0]}" in leaks.advice
    maskrecords.build(table, out, exclude=leaks.exclude, workers=0)
    assert (about_copies(out), len(keys_in(out))) == ([], 2)
