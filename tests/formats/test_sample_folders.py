import os
import pickle

import numpy as np
import pytest

from maskrecords.errors import DataError, UsageError
from maskrecords.formats.sample_folders.sample_lists import MarkedMasks
from maskrecords.layouts import File, MaskFiles
from tests.support.sources import write_source
from tests.support.surveys import PHOTO, block, read, write


def samples(*keys):
    return {
        f"{k}/{name}": x
        for k in keys
        for name, x in (("images/i.png", PHOTO), ("masks/0.png", block()))
    }


def test_masks_and_classes_equal_the_arrays_written(tmp_path):
    truths = write_source(tmp_path, 6)
    found = read(tmp_path)
    assert (found.survey.layout, found.classes) == ("sample-folders", ["cell", "dust"])
    for key, truth in truths.items():
        assert [name for name, _ in found.areas[key]] == [name for name, _ in truth.masks]
        np.testing.assert_array_equal(found.masks(key), [mask for _, mask in truth.masks])


def test_second_spelling(tmp_path):
    files = {"a/image.png": PHOTO, "a/z.png": block(0), "a/b.png": block(1), "b/Image.JPG": PHOTO}
    found = read(write(tmp_path, {**files, "c/lost.png": block()}))
    assert found.areas == {"a": [("object", 9), ("object", 6)], "b": []}
    assert "expected an image" in found.rejected["c"]


def test_src_may_be_one_sample_or_hold_splits(tmp_path):
    write(tmp_path, samples("train/a", "train/b", "validation/c", "test/d"))
    assert read(tmp_path / "train" / "a").areas == {"a": [("object", 6)]}
    assert read(tmp_path).splits == {
        "test/d": "test",
        "train/a": "train",
        "train/b": "train",
        "validation/c": "eval",
    }


def test_a_folder_that_only_mentions_a_split_is_none(tmp_path):
    found = read(write(tmp_path, samples("stage1_train/a", "stage1_train/b")))
    assert set(found.splits.values()) == {None}


def test_ignored_pixels_and_class_order(tmp_path):
    files = {"a/images/a.png": PHOTO, "a/masks/__ignore__/0.png": block(0)}
    files |= {"a/masks/ant/0.png": block(1), "classes.txt": "zebra\nant\n"}
    found = read(write(tmp_path, {**files, "b/images/b.png": PHOTO}))
    assert (found.areas["a"], found.ignored("a")) == ([("ant", 9)], 6)
    assert found.classes == ["zebra", "ant"]


def test_a_sample_list_gives_keys_order_and_kinds(tmp_path):
    line = (
        '{"folder": "0", "key": "x/y", "split": "holdout", "label": "day", "masks": '
        '[{"path": "masks/z/0.png", "is_crowd": true}, {"path": "masks/a_b/1.png"}]}\n'
    )
    table = [{"id": 255, "name": "a/b ", "folder": "a_b"}, {"id": None, "name": "z", "folder": "z"}]
    files = {"0/images/i.png": PHOTO, "0/masks/z/0.png": block(0), "0/masks/a_b/1.png": block(1)}
    found = read(write(tmp_path, {**files, "samples.jsonl": line, "classes.json": table}))
    assert found.areas == {"x/y": [("z", 6), ("a/b ", 9)]}
    assert [one.is_crowd for one in found.labels["x/y"].instances] == [True, False]
    assert (found.splits, found.image_labels) == ({"x/y": "holdout"}, {"x/y": "day"})


@pytest.mark.parametrize(
    ("files", "path", "said"),
    [
        ({"x/images/i.png": b"junk"}, "x/images/i.png", "starts with b'junk'"),
        ({"x/images/i.png": PHOTO, "x/masks/0.png": b""}, "x/masks/0.png", "an empty file"),
        (
            {"x/images/i.png": PHOTO, "x/masks/0.png": block()[1:]},
            "x/masks/0.png",
            "found (11, 16)",
        ),
        ({"x/masks/0.png": block()}, "x", "expected an image"),
        ({"x/images/i.png": PHOTO, "x/images/j.png": PHOTO}, "x/images/i.png", "x/images/j.png"),
    ],
)
def test_a_bad_sample_is_rejected_and_the_others_are_kept(tmp_path, files, path, said):
    found = read(write(tmp_path, samples("a", "b") | files))
    assert list(found.labels) == ["a", "b"]
    assert list(found.rejected) == [path]
    assert said in found.rejected[path]


def test_litter_is_skipped_and_odd_names_work(tmp_path):
    key = "é [1] *?"
    litter = [".DS_Store", "a/masks/._0.png", "__MACOSX/a/images/i.png", "a/masks/Thumbs.db"]
    litter += [
        "a/masks/.ipynb_checkpoints/0.png",
        "a/masks/notes.txt",
        "out/.maskrecords",
        "out/p.png",
    ]
    write(tmp_path / "src", samples("a", key) | dict.fromkeys(litter, b"junk"))
    write(tmp_path, samples("far"))
    os.rename(tmp_path / "far/masks/0.png", tmp_path / "far/masks/0.PNG")
    os.rename(tmp_path / "far/images/i.png", tmp_path / "far/images/scan")
    (tmp_path / "src/link").symlink_to(tmp_path / "far")
    found = read(tmp_path / "src")
    assert found.areas == {name: [("object", 6)] for name in ("a", "link", key)}
    assert not found.rejected


def test_a_name_that_is_not_utf8_is_rejected_in_print(tmp_path):
    found = read(write(tmp_path, samples("a", os.fsdecode(b"caf\xe9"))))
    assert list(found.labels) == ["a"]
    assert "Rename it" in found.rejected["caf\\xe9/images/i.png"]


def test_an_empty_mask_is_counted(tmp_path):
    found = read(write(tmp_path, samples("a", "b") | {"a/masks/1.png": block(value=0)}))
    assert found.areas["a"] == [("object", 6)]
    assert found.labels["a"].tallies == {"empty masks skipped": 1}


@pytest.mark.parametrize(
    "limit", [{"max_pixels": 191}, {"max_file_bytes": 99}, {"max_instances": 1}]
)
def test_limits(tmp_path, limit):
    found = read(write(tmp_path, samples("a") | {"a/masks/1.png": block(1)}), **limit)
    assert next(iter(limit)).replace("_", "-") in found.rejected["a/images/i.png"]


def test_checksum_sees_content_and_not_time(tmp_path):
    write(tmp_path, samples("a"))
    mask = tmp_path / "a/masks/0.png"
    before = [repr(read(tmp_path, checksum=flag).entries) for flag in (False, True)]
    os.utime(mask, (1, 1))
    assert repr(read(tmp_path).entries) != before[0]
    assert repr(read(tmp_path, checksum=True).entries) == before[1]
    write(tmp_path, {"a/masks/0.png": block(1)})
    assert repr(read(tmp_path, checksum=True).entries) != before[1]


def test_a_missing_empty_or_built_source(tmp_path):
    with pytest.raises(UsageError, match="found nothing there"):
        read(tmp_path / "missing")
    with pytest.raises(DataError, match=r"(?s)no samples.*<id>/images.*coco"):
        read(tmp_path)
    with pytest.raises(UsageError, match="maskrecords built"):
        read(write(tmp_path, {".maskrecords": ""}))


def test_an_image_named_after_its_folder(tmp_path):
    files = {f"s{n}/s{n}.png": PHOTO for n in (1, 2)}
    files |= {f"s{n}/masks/{m}.png": block(m) for n in (1, 2) for m in range(n)}
    found = read(write(tmp_path, files))
    assert found.areas == {"s1": [("object", 6)], "s2": [("object", 6), ("object", 9)]}


@pytest.mark.parametrize("paths", [(), ("a/1.png",), ("a/1.png", "a/12.png", "b.png")])
def test_mask_files_and_their_subclasses_reach_a_worker_unchanged(paths):
    files = tuple(File(path, size, 10**18 + size) for size, path in enumerate(paths))
    for masks in (MaskFiles(files, "cell"), MarkedMasks(files, "cell", kind=(True, False, True))):
        assert repr(pickle.loads(pickle.dumps(masks))) == repr(masks)
