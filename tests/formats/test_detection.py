import dataclasses
import itertools

import pytest

import maskrecords
from maskrecords.errors import UsageError
from maskrecords.layouts import Entry, Layout, MaskFiles
from maskrecords.sources.grouping import Grouping
from tests.support.surveys import PHOTO, block, ids, read, write


def photos(*paths):
    return dict.fromkeys(paths, PHOTO)


@pytest.mark.parametrize(
    ("paths", "labels", "splits"),
    [
        (["bus/1.jpg", "car/1.jpg", "train/1.jpg"], ["bus", "car", "train"], [None] * 3),
        (["cat/1.jpg", "cat/image.jpg", "dog/1.jpg"], ["cat", "cat", "dog"], [None] * 3),
        (["x/cat/1.jpg", "x/dog/more/1.jpg"], ["cat", "dog"], [None] * 2),
        (["mask/1.jpg", "no_mask/1.jpg"], ["mask", "no_mask"], [None] * 2),
        (["train/cat/1.jpg", "val/dog/1.jpg"], ["cat", "dog"], ["train", "eval"]),
        (
            ["seg_test/seg_test/sea/1.jpg", "seg_train/seg_train/sky/1.jpg"],
            ["sea", "sky"],
            ["test", "train"],
        ),
        (
            ["a/images/1.jpg", "a/images/2.jpg", "b/images/1.jpg", "b/images/2.jpg"],
            list("aabb"),
            [None] * 4,
        ),
        (["cat/train/1.jpg", "dog/val/1.jpg"], ["cat", "dog"], ["train", "eval"]),
        (["a.jpg", "image.jpg"], [None] * 2, [None] * 2),
        (["images/a.jpg", "images/b.jpg"], [None] * 2, [None] * 2),
        (["test/a.jpg", "train/a.jpg"], [None] * 2, ["test", "train"]),
    ],
)
def test_class_folders_and_plain_images(tmp_path, paths, labels, splits):
    found = read(write(tmp_path, photos(*paths) | {"notes.txt": "Hello"}))
    assert list(found.entries) == [path.removesuffix(".jpg") for path in paths]
    assert (list(found.image_labels.values()), list(found.splits.values())) == (labels, splits)


def test_two_layouts_that_fit_are_both_named(tmp_path):
    files = photos("images/a.png", "images/b.png") | {"masks/a.png": block()}
    write(tmp_path, files | {"t.csv": "ImageId,EncodedPixels\na,1 2"})
    with pytest.raises(UsageError, match="--layout parallel or --layout rle-csv"):
        read(tmp_path)
    assert read(tmp_path, layout="parallel").areas == {"a": [("object", 6)]}
    assert read(tmp_path, layout="rle-csv").areas == {"a": [("object", 2)]}
    with pytest.raises(UsageError, match=r"--layout: expected .*sample-folders.*found 'voc2'"):
        read(tmp_path, layout="voc2")


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"a.npy": b"", "b.npy": b""}, "a.npy"),
        ({"annotations.xml": '<image name="a.jpg"/><image name="b.jpg"/>'}, "annotations.xml"),
        ({"t.csv": "a.jpg,cat\nb.jpg,dog"}, "--path-column"),
        ({"t.csv": "lesion,image_id,dx\n1,a,nv\n2,b,mel"}, "--label-column"),
        ({"train.txt": "a.jpg 0\nb.jpg 1"}, "train.txt"),
        ({"labels.xlsx": b"PK"}, "labels.xlsx.*CSV"),
        (photos("a_gtv.png", "b_gtv.png"), r"--masks '\*\*/\*_gtv"),
        ({"y/a.png": block(), "y/b.png": block()}, "look like masks"),
        ({"labels/a.txt": "plane 1 2 3 4 5 6 7 8"}, "labels/a.txt"),
        (photos("masks/x.png"), "--images and --masks"),
    ],
)
def test_labels_in_an_unknown_form_are_not_passed_over(tmp_path, files, said):
    write(tmp_path, photos("a.jpg", "b.jpg") | files)
    with pytest.raises(UsageError, match=said):
        read(tmp_path)
    assert {"a", "b"} <= read(tmp_path, layout="images").entries.keys()


def test_group_by(tmp_path):
    write(tmp_path, photos("p1_a.png", "p1_b.png", "p2_a.png", "other.png"))
    found = read(tmp_path, group_by=r"^(p\d+)_")
    assert [entry.group for entry in found.entries.values()] == [None, "p1", "p1", "p2"]
    assert "does not match 1 key" in found.notes
    for pattern, said in (("(", "regular expression"), ("patient", "matches none")):
        with pytest.raises(UsageError, match=said):
            read(tmp_path, group_by=pattern)


@pytest.mark.parametrize("field", ["label", "split", "group"])
def test_parts_that_disagree_are_rejected_in_any_order(field):
    image = maskrecords.layouts.File("a.png", 1, 1)
    parts = [Entry("a", (image,)), Entry("a", **{field: "x"}), Entry("a", **{field: "y"})]
    [merged] = {Grouping().merge("a", order) for order in itertools.permutations(parts)}
    assert f"expected one {field}" in merged.reason


class Prefixed(Layout):
    def scan(self):
        for file in self.source.files:
            role, key = file.path[0], file.path[1:].partition(".")[0]
            yield (
                Entry(key, (file,))
                if role == "x"
                else Entry(key, annotations=(MaskFiles((file,), "cell"),))
            )


def test_a_layout_of_ones_own(tmp_path):
    write(tmp_path, {"xa.png": PHOTO, "ya.png": block()})
    for layout in (Prefixed, f"{__file__}:Prefixed"):
        assert read(tmp_path, layout=layout).areas == {"a": [("cell", 6)]}


@dataclasses.dataclass(frozen=True)
class Rows:
    count: int

    def draw(self, frame, labels):
        labels.add_mask("stripe", block()[: self.count])


class Striped(Layout):
    def scan(self):
        return [Entry(f.path, (f,), (Rows(int(f.path[:2])),)) for f in self.source.files]


def test_an_annotation_of_ones_own_must_fit_its_image(tmp_path):
    found = read(write(tmp_path, photos("11.png", "12.png")), layout=Striped)
    assert found.areas == {"12.png": [("stripe", 6)]}
    assert "(11, 16)" in found.rejected["11.png"]


@pytest.mark.slow
def test_a_label_image_through_the_command(tmp_path, cli):
    files = photos("train/images/a.png", "val/images/a.png", "val/images/new.png")
    files |= {"train/masks/a.png": ids(1, 2, 255), "val/masks/a.png": ids(2)}
    src = write(tmp_path / "src", files | {"classes.txt": "background\nzebra\nant"})
    flags = ("--ignore", "255", "--workers", "0")
    dry = cli("build", src, src / "out", *flags, "--dry-run")
    assert (dry.status, (src / "out").exists()) == (0, False)
    assert all(word in dry.out + dry.err for word in ("parallel", "zebra", "val/new"))
    assert cli("build", src, src / "out", *flags, "--json").json["splits"] == {
        "train": 1,
        "eval": 1,
    }
    assert cli("build", src, src / "out", *flags, "--json").json["decoded"] == 0
    [sample] = maskrecords.read_samples(src / "out", "train")
    assert [(one.label, one.area) for one in sample.instances] == [("zebra", 6), ("ant", 9)]
    assert sample.ignore_mask().sum() == 12


def test_lists_without_labels_leave_plain_images_alone(tmp_path):
    files = {"train.txt": "1.jpg\n2.jpg", "loss.csv": "epoch,loss\n1,0.5\n2,0.4"}
    files["1.txt"] = "A cat on a sofa."
    assert read(write(tmp_path, photos("1.jpg", "2.jpg") | files)).survey.layout == "images"
