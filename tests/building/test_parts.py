"""A source that is read in parts gives what it gives when it is read whole."""

import json
import os

import numpy as np
import pytest

from maskrecords import MaskRecordsError
from tests.support.division import scanned, small_limits
from tests.support.drawn_formats import ALL_WRITERS
from tests.support.formats import random_scene
from tests.support.mutations import MUTATIONS
from tests.support.surveys import PHOTO, block, write

SEEDS = range(int(os.environ.get("MASKRECORDS_SEEDS", 1)))
SHOTS = 40


def outcome(src, **options):
    try:
        return scanned(src, **options)
    except MaskRecordsError as error:
        return type(error), 0


def compare(src, **options):
    """Returns what both ways found, and the number of parts."""
    whole, _ = outcome(src, **options)
    with small_limits():
        divided, parts = outcome(src, **options)
    if isinstance(whole, dict) and isinstance(divided, dict):
        for name in whole:
            assert divided[name] == whole[name], name
    assert divided == whole
    return whole, parts


@pytest.mark.parametrize("layout", ALL_WRITERS)
def test_every_layout_is_read_in_parts(tmp_path, layout):
    files = ALL_WRITERS[layout](random_scene(np.random.default_rng(0), SHOTS))
    found, parts = compare(write(tmp_path, files))
    assert parts > 3
    assert len(found["samples"]) == SHOTS
    assert found["files"] == (len(files), len(files), 0, 0, 0)


@pytest.mark.slow
@pytest.mark.parametrize("layout", ALL_WRITERS)
def test_whatever_happened_to_the_source(tmp_path, layout):
    for seed in SEEDS:
        scene = random_scene(np.random.default_rng([seed, len(layout)]), SHOTS)
        written = ALL_WRITERS[layout](scene)
        for number, mutate in enumerate(MUTATIONS):
            files = dict(written)
            mutation = mutate(np.random.default_rng([seed, number, len(layout)]), files)
            try:
                compare(write(tmp_path / f"{seed}-{number}", files))
            except AssertionError as error:
                error.add_note(f"Seed {seed}: {mutation}")
                raise


def pairs(image, mask):
    files = {image.format(n): PHOTO for n in range(SHOTS)}
    return files | {mask.format(n): block(n % 4) for n in range(SHOTS)}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("{}.png", "{}_mask.png"),
        ("images/img_{}.png", "masks/mask_{}.png"),
        ("images/Cell{}.PNG", "masks/cell{}_gt.png"),
        ("images/a{}_0000.png", "labels/a{}.png"),
        ("images/x_{}.png", "masks/x_mask_{}.png"),
        ("images/a{}.png", "masks/a{}.png.png"),
        ("v{}/images/frame.png", "v{}/masks/frame.png"),
    ],
)
def test_masks_named_after_their_images_stay_with_them(tmp_path, image, mask):
    found, parts = compare(write(tmp_path, pairs(image, mask)))
    assert parts > 3
    assert [len(entry.annotations) for entry in found["samples"]] == [1] * SHOTS


@pytest.mark.parametrize("mask", ["masks/t{}/0.png", "masks/man_seg{}.png"])
def test_masks_that_are_not_are_read_whole_and_that_is_said(tmp_path, mask, caplog):
    found, parts = compare(write(tmp_path, pairs("images/t{}.png", mask)))
    assert (parts, len(found["samples"])) == (1, SHOTS)
    assert "read in one piece" in caplog.text


def test_a_name_that_starts_another_s_takes_only_its_own_masks(tmp_path):
    files = pairs("images/a{}.png", "masks/a{}_1.png") | pairs(
        "images/a{}_1_b.png", "masks/a{}_1_b_2.png"
    )
    found, parts = compare(write(tmp_path, files))
    assert parts > 3
    for entry in found["samples"]:
        assert entry.annotations[0].files[0].path[6:-6] == entry.key


@pytest.mark.parametrize("stray", [False, True])
def test_one_stray_label_file_keeps_every_part_from_taking_negatives(tmp_path, stray):
    files = ALL_WRITERS["yolo"](random_scene(np.random.default_rng(0), SHOTS))
    for number in range(1, SHOTS, 4):
        del files[f"labels/train/shot{number}.txt"]
    if stray:
        files["labels/train/shot999.txt"] = files["labels/train/shot2.txt"]
    found, parts = compare(write(tmp_path, files))
    unknown = [one for one in found["samples"] if getattr(one, "is_labelled", None) is False]
    assert parts > 3
    assert len(unknown) == (SHOTS // 4 if stray else 0)


def test_lists_may_name_folders(tmp_path):
    files = {"train.txt": "v0\nv1\nv2\nv9", "val.txt": "v3"}
    for video in range(4):
        files |= pairs(f"images/v{video}/{{}}.png", f"masks/v{video}/{{}}.png")
    found, parts = compare(write(tmp_path, files))
    assert parts > 3
    assert {(e.key[:2], e.split) for e in found["samples"]} == {
        *((f"v{video}", "train") for video in range(3)),
        ("v3", "eval"),
    }


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_coco_file_as_src_with_its_images_last_and_elsewhere(tmp_path, encoding):
    files = ALL_WRITERS["coco"](random_scene(np.random.default_rng(0), SHOTS))
    document = json.loads(files.pop("first/train/_annotations.coco.json"))
    document["annotations"].append({"image_id": "nobody", "category_id": 1, "bbox": [1, 1, 2, 2]})
    document["annotations"][3] |= {"iscrowd": 1, "score": float("nan")}
    text = json.dumps(dict(reversed(document.items())), indent=1)
    write(tmp_path, files | {"labels/coco.json": text.encode(encoding)})
    found, parts = compare(tmp_path / "labels/coco.json", images=tmp_path / "first/train")
    assert parts > 1
    assert len(found["samples"]) == len(document["images"]) + 1


def test_images_and_masks_outside_the_source(tmp_path):
    write(tmp_path, pairs("a/{}.png", "b/{}.png") | {"src/classes.txt": "cell"})
    found, parts = compare(tmp_path / "src", images=tmp_path / "a", masks=tmp_path / "b")
    assert (parts > 3, len(found["samples"])) == (True, SHOTS)


def photos(count=SHOTS):
    return {f"images/a{number}.png": PHOTO for number in range(count)}


def test_rare_classes_of_a_table_keep_their_order(tmp_path):
    names = ["2"] * (SHOTS - 12) + ["x", *map(str, range(3, 14))]
    rows = [f"a{number},{name},2 3 10 3" for number, name in enumerate(names)]
    files = photos() | {"masks.csv": "\n".join(["ImageId,ClassId,EncodedPixels", *rows])}
    found, parts = compare(write(tmp_path, files), rle_order="columns")
    assert parts > 1
    assert [name for name, _ in found["classes"][0]] == ["x", *map(str, range(2, 14))]


def test_the_classes_of_many_coco_files_come_as_they_are_first_declared(tmp_path):
    files = photos()
    for number in range(SHOTS):
        files[f"labels/a{number}.json"] = json.dumps(
            {
                "images": [{"id": 1, "file_name": f"a{number}.png"}],
                "annotations": [{"image_id": 1, "category_id": 7, "bbox": [1, 1, 2, 2]}],
                "categories": [{"id": 7, "name": f"k{99 - number}"}, {"id": 1, "name": "cat"}],
            }
        )
    found, parts = compare(write(tmp_path, files))
    assert parts > 3
    assert found["classes"][0][:4] == [("k99", 7), ("cat", 1), ("k98", 7), ("k89", 7)]


@pytest.mark.parametrize(
    ("name", "header", "row", "stops"),
    [
        ("test.csv", "id", "a{}", False),
        ("test.csv", "id", "gone{}", True),
        ("test.csv", "id,finding", "a{},3", True),
        ("notes/more.jsonl", "", '{{"file": "a{}.png", "label": "x"}}', True),
    ],
)
@pytest.mark.parametrize("count", [3, 30])
def test_a_stray_document_is_judged_by_all_the_images(tmp_path, name, header, row, stops, count):
    labels = ["id,label", *(f"a{number},{number % 2}" for number in range(120))]
    stray = [header, *map(row.format, range(120, 120 + count))]
    files = photos(150) | {"train.csv": "\n".join(labels), name: "\n".join(stray)}
    found, parts = compare(write(tmp_path, files))
    assert parts > 3
    assert [one.path for one in found["unused"] if one.stops] == [name] * stops
