import pytest

import maskrecords
from maskrecords import MaskRecordsError
from tests.support.surveys import PHOTO, read, write

BOX, POLYGON = "0 0.5 0.5 0.25 0.5", "1 0 0 0.5 0 0.5 0.5 0 0.5"
BOTH = [("cat", 24), ("dog", 48)]


@pytest.mark.parametrize(
    ("folder", "paths"),
    [
        ("{kind}/{split}", "path: ../gone\ntrain: images/one\nval: images/two\ntest:"),
        ("{split}/{kind}", "train: ../one/images\nval: ../two/images\ntest: ../test/images"),
        ("{split}/{kind}", "train: C:\\data\\one\\images\nval: [/content/set/two/images]"),
        ("{kind}/{split}", "train: Images/One\nval: Images/Two"),
        ("{kind}/{split}", "train: first.txt\nval: second.txt"),
    ],
)
def test_the_configuration_gives_names_and_splits(tmp_path, folder, paths):
    files = {"data.yaml": f"{paths}\nnames: [cat, dog]\n", "README.txt": "1 2 3", "plot.png": PHOTO}
    files |= {
        "first.txt": "./images/one/a.jpg\n./images/one/b.jpg",
        "second.txt": "images/two/a.jpg",
    }
    for split, name in (("one", "a"), ("one", "b"), ("two", "a")):
        files[f"{folder.format(kind='images', split=split)}/{name}.jpg"] = PHOTO
        files[f"{folder.format(kind='labels', split=split)}/a.txt"] = (
            f"\ufeff{BOX}\r\n\r\n{POLYGON} \r\n"
        )
    write(tmp_path, files)
    for found in (read(tmp_path), read(tmp_path / "data.yaml")):
        assert (found.areas, found.rejected) == ({"one/a": BOTH, "one/b": [], "two/a": BOTH}, {})
        assert found.splits == {"one/a": "train", "one/b": "train", "two/a": "eval"}
        assert [one.has_mask for one in found.labels["one/a"].instances] == [False, True]


def test_a_configuration_elsewhere_leads_to_its_data(tmp_path):
    files = {"cfg/c.yaml": "path: ../sets/x\ntrain: images\nval: images\nnames: {0: cat, 1: dog}"}
    write(tmp_path, files | {"sets/x/images/a.jpg": PHOTO, "sets/x/labels/a.txt": BOX})
    found = read(tmp_path / "cfg/c.yaml")
    assert (found.areas, found.splits) == ({"a": BOTH[:1]}, {"a": "train"})
    assert "same files" in found.notes


def test_an_absolute_path_is_named_where_a_copy_follows_it_or_it_is_gone(tmp_path):
    files = {"c.yaml": f"path: {tmp_path}/a\ntrain: images\nnames: [cat]"}
    write(tmp_path / "a", files | {"images/a.jpg": PHOTO, "labels/a.txt": BOX})
    assert "read from" not in read(tmp_path / "a/c.yaml").notes

    copy = write(tmp_path / "b", files) / "c.yaml"
    assert f"read from {tmp_path}/a, the `path` of c.yaml" in read(copy).notes
    (tmp_path / "a").rename(tmp_path / "gone")
    with pytest.raises(MaskRecordsError, match=f"at `path: {tmp_path}/a` or beside this file"):
        maskrecords.build(copy, tmp_path / "out", dry_run=True)


def test_darknet_side_by_side(tmp_path):
    files = {"obj_train_data/a.jpg": PHOTO, "obj_train_data/a.txt": BOX, "obj.names": "cat\ndog\n"}
    files |= {"obj_train_data/gone.txt": BOX, "train.txt": "data/obj_train_data/a.jpg"}
    found = read(write(tmp_path, files))
    assert found.areas == {"obj_train_data/a": BOTH[:1]}
    assert list(found.rejected) == ["obj_train_data/gone.txt"]


@pytest.mark.parametrize(("images", "labels"), [("my_images", "my_labels"), ("photos", "txt")])
def test_trees_under_other_names(tmp_path, images, labels):
    found = read(write(tmp_path, {f"{images}/a.jpg": PHOTO, f"{labels}/a.txt": BOX}))
    assert list(found.areas.values()) == [[("0", 24)]]


def test_keypoints_are_not_a_polygon(tmp_path):
    files = {"images/a.jpg": PHOTO, "labels/a.txt": f"{BOX} 0.1 0.1 2 0.9 0.9 2"}
    found = read(write(tmp_path, files | {"d.yaml": "kpt_shape: [2, 3]\nnames: [cat]"}))
    assert found.areas == {"a": BOTH[:1]}


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("2 .5 .5 .1 .1", "a class from 0 to 1"),
        ("0 8 6 40 30", "coordinates from 0 to 1"),
        ("0 0,5 0,5 0,1 0,1", "decimal points"),
        ("0 .5 .5 .1 .1 .4 .4 2 .6 .6 0", "--yolo-shapes boxes"),
        ("0 .5 .5 .1 .1 .9", "confidence"),
        ("1 1 9 1 9 9 1 9 ship 0", "DOTA"),
    ],
)
def test_a_faulty_line_is_named(tmp_path, line, said):
    files = {"images/a.jpg": PHOTO, "labels/a.txt": f"{BOX}\n{line}", "classes.txt": "cat\ndog"}
    reason = read(write(tmp_path, files)).rejected["labels/a.txt"]
    assert said in reason
    assert "line 2" in reason


def test_voc_boxes(tmp_path):
    box = "<bndbox><xmin>2</xmin><ymin>3</ymin><xmax>5</xmax><ymax>4</ymax></bndbox>"
    xml = f"<annotation><object><name>cat</name>{box}</object></annotation>"
    files = {"JPEGImages/a.jpg": PHOTO, "JPEGImages/b.jpg": PHOTO, "Annotations/a.xml": xml}
    found = read(write(tmp_path, files | {"Annotations/gone.xml": xml}))
    assert found.classes == ["cat"]
    [cat] = found.labels["a"].instances
    assert (cat.label, cat.pixel_box, cat.has_mask) == ("cat", (2, 1, 4, 5), False)
    assert (found.survey.skipped, list(found.rejected)) == (["b"], ["Annotations/gone.xml"])
