import numpy as np
import pandas as pd
import pytest

from maskrecords.errors import DataError, UsageError
from tests.support.surveys import PHOTO, SHAPE, block, read, write

IMAGES = {"pics/a.png": PHOTO, "pics/b é.png": PHOTO}
LABELS = {"pics/a": "NA", "pics/b é": "007"}


@pytest.mark.parametrize(
    "text",
    [
        "path,kind\npics/a.png,NA\npics/b é.png,007\n",
        "\ufeffPath;KIND\r\npics\\a.png;NA\r\n;\r\n\r\n.\\pics\\b é.png;007\r\n",
        'My pets, 2024\n\n"label"\t"File Name"\n NA \tpics/a.png\n"007"\tpics/b e\u0301.png',
        "sep=|\n|path|kind|\n0|pics/a.png|NA|\n1|pics/b é.png|007|\n1|pics/b é.png|007|",
        'path, kind\rpics/a.png, "NA"\rpics/b é.png, 007\r',
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    write(tmp_path, IMAGES | {"t.csv": text})
    for found in (read(tmp_path), read(tmp_path / "t.csv")):
        assert (found.survey.layout, found.image_labels, found.rejected) == ("table", LABELS, {})


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ("pics/b é.png,", "empty cell"),
        ("pics/gone.png,x", "no such file"),
        (",x", "an image's path on line 4"),
        ("pics/b é.png,x,y", "expected 2 cells on line 4"),
        ("pics/b é.png,x\npics/b é.png,y", "found 'x', 'y'"),
    ],
)
def test_a_faulty_row_is_rejected(tmp_path, row, said):
    found = read(write(tmp_path, IMAGES | {"t.csv": f"Title\npath,kind\npics/a.png,NA\n{row}\n"}))
    assert list(found.entries) == ["pics/a"]
    [reason] = found.rejected.values()
    assert said in reason


def test_named_columns_masks_splits_and_groups(tmp_path):
    text = "scan,dx,roi,part,patient\na,ill,m/1.png,Training,p1\nb é,well,,valid,p2\n"
    write(tmp_path, IMAGES | {"t.csv": text, "m/1.png": block()})
    with pytest.raises(UsageError, match=r"'scan,dx,roi.*--path-column"):
        read(tmp_path / "t.csv")
    columns = {"path_column": "scan", "label_column": "dx", "mask_column": "roi"}
    found = read(tmp_path, **columns, split_column="part", group_by="patient")
    assert found.areas == {"a": [("object", 6)], "b é": []}
    assert [(e.label, e.split, e.group) for e in found.entries.values()] == [
        ("ill", "train", "p1"),
        ("well", "eval", "p2"),
    ]
    with pytest.raises(UsageError, match=r"--split-column.*found 'fold'"):
        read(tmp_path, **columns, split_column="fold")


def test_other_encodings_are_named(tmp_path):
    write(tmp_path, IMAGES | {"t.csv": "path,kind\npics/b é.png,x".encode("utf-16")})
    with pytest.raises(DataError, match="UTF-8"):
        read(tmp_path)


def test_dataframes(tmp_path, monkeypatch):
    write(tmp_path, IMAGES)
    kinds = pd.Categorical(["z", None], ["z", "unused", "a"])
    frame = pd.DataFrame({"path": ["a.png", "b é.png"], "kind": kinds})
    found = read(frame, images=tmp_path / "pics")
    assert (found.image_labels, len(found.rejected)) == ({"a": "z"}, 1)
    assert [label.name for label in found.survey.labels] == ["z", "unused", "a"]
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame({"path": [tmp_path / name for name in IMAGES], "label": [1, None]})
    assert read(frame).image_labels == {"pics/a": "1"}


def column_major(mask):
    edges = np.flatnonzero(np.diff(mask.ravel("F").astype(int), prepend=0, append=0)) + 1
    edges[1::2] -= edges[::2]
    return " ".join(map(str, edges))


def test_run_lengths(tmp_path):
    masks = list(np.random.default_rng(0).random((3, *SHAPE)) < [[[0.2]], [[0.9]], [[1]]])
    rows = [f"a.png,{column_major(mask)}" for mask in masks]
    files = {f"train/{name}.png": PHOTO for name in "abc"} | {"test/a.png": PHOTO}
    files["train_ships.csv"] = "\n".join(["ImageId,EncodedPixels", rows[0], "b.png,", *rows[1:]])
    files["sample_submission.csv"] = "ImageId,EncodedPixels\na.png,1 2"
    found = read(write(tmp_path, files))
    np.testing.assert_array_equal(found.masks("a"), masks)
    assert found.entries["a"].images[0].path == "train/a.png"
    assert (found.areas["b"], found.survey.skipped) == ([], ["c"])
    by_rows = read(tmp_path, rle_order="rows").masks("a")[0]
    np.testing.assert_array_equal(by_rows, masks[0].ravel("F").reshape(SHAPE))


@pytest.mark.parametrize(
    "text",
    [
        "ImageId,ClassId,EncodedPixels\na.png,10,1 3\na.png,2,9 4\na.png,3,",
        "ImageId_ClassId,EncodedPixels\na.png_10,1 3\na.png_2,9 4\na.png_3,",
        "ImageId,ClassId,EncodedPixels\na.png,10.0,1 3\na.png,2.0,9 4\na.png,3.0,\na.png,,",
        "id,class,segmentation\na,10,1 3\na,2,9 4\na,3,-1",
    ],
)
def test_run_lengths_with_classes(tmp_path, text):
    found = read(write(tmp_path, {"a.png": PHOTO, "t.csv": text}), rle_order="columns")
    assert (found.areas, found.classes) == ({"a": [("10", 3), ("2", 4)]}, ["2", "3", "10"])


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("1 2 3", "odd count"),
        ("0 2", "start of 0"),
        ("190 4", "ends at 193"),
        ("5 9 6 1", "overlap"),
    ],
)
def test_faulty_run_lengths(tmp_path, code, said):
    found = read(write(tmp_path, {"a.png": PHOTO, "t.csv": f"ImageId,EncodedPixels\na,{code}"}))
    assert said in found.rejected["a.png"]


def test_is_valid_is_a_split_column(tmp_path):
    table = "path,kind,is_valid\npics/a.png,x,False\npics/b é.png,y,TRUE\n"
    found = read(write(tmp_path, IMAGES | {"t.csv": table}))
    assert [entry.split for entry in found.survey.entries] == ["train", "eval"]


def test_a_name_is_looked_for_in_the_folder_of_its_label(tmp_path):
    rows = [("0.png", "cat"), ("0.png", "dog"), ("1.png", "dog")]
    table = "filename,class\n" + "\n".join(map(",".join, rows))
    files = {f"train/{label}/{name}": PHOTO for name, label in rows}
    found = read(write(tmp_path, files | {"train.csv": table}))
    labels = {entry.images[0].path: entry.label for entry in found.entries.values()}
    assert labels == {f"train/{label}/{name}": label for name, label in rows}
