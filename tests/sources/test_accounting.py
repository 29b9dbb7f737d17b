"""Every listed file is used, rejected, ignored or unused, and unused labels stop a build."""

import json
import re
import shlex

import numpy as np
import pytest

import maskrecords
from maskrecords import DataError, UsageError
from maskrecords.layouts import Entry, Layout
from tests.support.surveys import PHOTO, block, coloured, ids, read, write

NAMES = ("oak", "elm", "ash")
IMAGES = {f"images/{name}.png": PHOTO for name in NAMES}
PAIRS = IMAGES | {f"masks/{name}.png": block() for name in NAMES}
PLOT = np.pad(np.tile(np.uint8([250, *range(0, 250, 25)]), (3, 1)).T, 20, constant_values=255)
AREAS = {name: [("object", 6)] for name in NAMES}


def for_each(path, content):
    return {path.format(name): content for name in NAMES}


def advised_globs(error):
    flags = shlex.split(str(error).rpartition("without them, give ")[2])
    assert set(flags[::2]) == {"--allow-unused"}
    return flags[1::2]


def test_the_four_counts_add_up(tmp_path):
    files = PAIRS | {".DS_Store": "x", "masks/Thumbs.db": "x", "README.md": "Trees"}
    files |= {"images/new.png": PHOTO, "masks/gone.png": block(), "masks/oak.png": block()[1:]}
    counts = read(write(tmp_path, files)).counts
    assert counts._asdict() == {"listed": 11, "used": 4, "rejected": 3, "ignored": 2, "unused": 2}


@pytest.mark.parametrize(
    ("files", "said"),
    [
        (for_each("images/{}.pts", "1 2"), "not read"),
        (for_each("images/{}.txt", "tree"), "not read"),
        ({"labels.npy": b"\x93NUMPY"}, "NumPy"),
        (for_each("images/{}_seg.nrrd", b"NRRD0004"), "NRRD"),
        (for_each("images/{}_rois.zip", b"PK 0001.roi"), "ImageJ"),
        (for_each("ann/0a1b2c3d-{}.lbl", "1"), "not read"),
        (for_each("drawn/{}.png", block()), "look like masks"),
        ({"labels/a [1].qpdata": b"\xac\xed"}, "QuPath"),
        ({"labels.csv": ""}, "empty file"),
        ({"data.yaml": "\n"}, "empty file"),
        ({"train.txt": ""}, "empty file"),
        ({"classes.txt": ""}, "empty file"),
        ({"_annotations.txt": "oak.png 1,2,3,4,0\nelm.png 1,2,3,4,1"}, "boxes or other shapes"),
        ({"_classes.csv": "filename,old,tall\noak.png,1,1\nelm.png,0,1"}, "several labels"),
        ({"train_test_split.yaml": "train: [oak]"}, "the source's splits"),
        ({"val.txt": "fir\nyew"}, "names none"),
    ],
)
@pytest.mark.parametrize("others", [IMAGES, PAIRS])
def test_unread_labels_stop_and_the_advice_lifts_it(tmp_path, others, files, said):
    if others is IMAGES and any("drawn" in path or path == "val.txt" for path in files):
        others = PAIRS
    write(tmp_path, others | files)
    with pytest.raises(UsageError, match=said) as stop:
        read(tmp_path)
    found = read(tmp_path, allow_unused=advised_globs(stop.value))
    assert found.entries.keys() == {key if others is PAIRS else f"images/{key}" for key in NAMES}
    assert min(files) in found.notes


@pytest.mark.parametrize(
    ("files", "said"),
    [
        (for_each("ann/{}.png.json", {"objects": [{"classTitle": "x"}]}), "Supervisely"),
        ({"a [1].xml": '<annotations>\n<image name="oak.png"/></annotations>'}, "CVAT"),
        ({"via.json": {"x": {"regions": [{"shape_attributes": {}}]}}}, "VIA"),
        ({"t.csv": "filename,class,xmin,ymin,xmax,ymax\noak.png,x,1,2,3,4"}, "table of boxes"),
        ({"_annotations.csv": "oak.png,1,2,3,4,tree\nelm.png,1,2,3,4,tree"}, "boxes or other"),
    ],
)
def test_the_labels_of_a_layout_that_was_not_chosen_are_named(tmp_path, files, said):
    found = read(write(tmp_path, PAIRS | files), layout="parallel")
    assert found.areas == AREAS
    assert said in found.notes


@pytest.mark.parametrize(
    "files",
    [
        {
            "README": "Trees",
            "LICENSE.txt": "",
            "src/labels.py": "x = 1",
            "train.sh": "",
            "a.pt": "x",
        },
        {f"runs/{name}.png": PLOT for name in ("results", "F1", "P")}
        | {"runs/results.csv": "epoch,loss\n1,2"},
        for_each("predictions/monday/{}.png", block()),
        for_each("inference_results/{}.png", block()) | {"tools/icons/open.png": block()},
        {"docs/figure.png": PHOTO, "paper.pdf": "x", "data.zip": b"PK"},
        {"metadata.csv": "id,depth\noak,1\nelm,2\nash,3", "params.yaml": "epochs: 3"},
        {"train.csv": "id,depth\noak,1\nelm,2\nash,3", "log.csv": "epoch,train,val\n1,2,3"},
        {"out/results.json": [{"image_id": 1, "bbox": [1, 2, 3, 4], "score": 0.9}]},
        {"model.json": {"class_name": "Functional", "config": {"names": ["oak", "elm"]}}},
        {"files.txt": "oak.png\nelm.png\nash.png", "sample_submission.csv": "id,rle\noak,1 1"},
        for_each("images/{}.txt", "A tall tree in a field."),
        for_each("images/{}.png.aux.xml", "<PAMDataset/>") | for_each("images/{}.tfw", "1 0 0 1"),
        for_each("previews/{}.png", PHOTO) | for_each("masks_vis/{}.png", block()),
        for_each("masks/{}_overlay.png", coloured((9, 200, 9))),
        for_each("thumbnails/images/{}.png", PHOTO) | for_each("thumbnails/masks/{}.png", block()),
    ],
)
def test_ordinary_company_never_stops_a_build(tmp_path, files):
    found = read(write(tmp_path, PAIRS | files))
    assert (found.areas, found.counts.unused) == (AREAS, len(files))


@pytest.mark.parametrize("folder", ["vis", "visual_inspection", "overlay"])
@pytest.mark.parametrize("pattern", ["{kind}/{folder}/{n}.png", "{folder}/{kind}/{n}.png"])
def test_a_folder_that_only_sounds_like_previews_is_read(tmp_path, folder, pattern):
    files = {
        pattern.format(kind=kind, folder=name, n=n): content
        for kind, content in (("images", PHOTO), ("masks", block()))
        for name in (folder, "nir")
        for n in range(2)
    }
    assert len(read(write(tmp_path, files)).areas) == 4


def test_a_mask_whose_name_only_sounds_like_a_preview_is_read(tmp_path):
    files = {"image.png": PHOTO, "visual_cortex.png": block(), "overlay.png": PHOTO}
    write(tmp_path, {f"{key}/{name}": files[name] for key in "ab" for name in files})
    assert read(tmp_path).areas == {key: [("object", 6)] for key in "ab"}


def test_a_list_that_labels_the_skipped_images_stops_a_build(tmp_path):
    files = {"train/cat/a.png": PHOTO, "train/dog/b.png": PHOTO, "val/images/c.png": PHOTO}
    with pytest.raises(UsageError, match=r"val/val_annotations\.txt"):
        read(write(tmp_path, files | {"val/val_annotations.txt": "c.png\tcat\t0\t1\t4\t5"}))


def test_a_table_without_rows_is_named(tmp_path):
    with pytest.raises(DataError, match=r"labels\.csv: .* only the header"):
        read(write(tmp_path, IMAGES | {"labels.csv": "path,label\n"}))


@pytest.mark.parametrize("text", ["", "id,name\n"])
def test_a_class_table_without_classes_is_named(tmp_path, text):
    files = IMAGES | for_each("masks/{}.png", ids(1, 2)) | {"classes.csv": text}
    with pytest.raises(UsageError, match=r"classes\.csv lists no class"):
        read(write(tmp_path, files))


def test_an_empty_split_list_stops_a_build_only_if_an_image_has_no_split(tmp_path):
    lists = {"train.txt": "oak\nelm", "val.txt": "ash", "test.txt": ""}
    assert read(write(tmp_path, PAIRS | lists)).splits["ash"] == "eval"
    with pytest.raises(UsageError, match=r"test\.txt: .*empty file"):
        read(write(tmp_path, {"train.txt": "oak"}))


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("test.csv", "oak"),
        ("lists/val_full.txt", "oak.png\nelm.png"),
        ("splits/a.lst", "oak\nelm"),
        ("metadata.csv", "id,part\noak,train\nelm,train\nash,test"),
        ("parts.json", {"train": ["oak", "elm"], "val": ["ash"]}),
        ("parts.yaml", "train:\n- oak\n- elm\nval:\n- ash"),
    ],
)
def test_splits_in_any_form_stop_a_build_that_would_invent_its_own(tmp_path, path, content):
    write(tmp_path, PAIRS | {path: content})
    with pytest.raises(UsageError, match=f"{path}: .*the source's splits"):
        read(tmp_path)
    lists = {"train.txt": "oak\nelm", "val.txt": "ash"}
    assert read(write(tmp_path, lists)).splits["ash"] == "eval"


def test_lists_of_splits_are_read_from_a_folder_of_any_name(tmp_path):
    lists = {"50_50/train.txt": "oak\nelm", "50_50/test.txt": "ash"}
    assert read(write(tmp_path, PAIRS | lists)).splits["ash"] == "test"
    with pytest.raises(UsageError, match="split the same images in different ways"):
        read(write(tmp_path, {"80_20/train.txt": "oak\nash", "80_20/test.txt": "elm"}))


def test_pictures_beside_sample_folders_are_named(tmp_path):
    samples = for_each("{}/images/a.png", PHOTO) | for_each("{}/masks/0.png", block())
    found = read(write(tmp_path, samples | {"misc/0.png": block(), "misc/1.jpg": PHOTO}))
    assert (list(found.rejected), found.counts.rejected) == (["misc"], 2)
    assert "have no image: misc/0.png, misc/1.jpg." in found.notes


def test_a_log_s_epochs_are_no_numbered_images(tmp_path):
    files = {f"{kind}/{n}.png": block() for kind in ("images", "masks") for n in range(4)}
    log = "epoch,train,val\n1,0.5,0.6\n2,0.4,0.5"
    assert read(write(tmp_path, files | {"train_log.csv": log})).counts.unused == 1


def test_a_folder_of_masks_is_no_class(tmp_path):
    photos = {f"{folder}/{n}.jpg": PHOTO for folder in ("north", "south") for n in range(20)}
    write(tmp_path, photos | {f"water/{n}.png": coloured((170, 240, 209)) for n in range(2)})
    with pytest.raises(UsageError, match=r"water/\d\.png, which looks like a mask of"):
        read(tmp_path)
    assert len(read(tmp_path, images="north", masks="water").areas) == 2


def test_classes_of_flat_drawings_are_no_masks(tmp_path):
    files = {f"{label}/{n}.png": block(n) for label in ("dash", "bar") for n in range(3)}
    assert len(read(write(tmp_path, files)).image_labels) == 6


def test_a_link_that_leads_nowhere_stops_a_build(tmp_path):
    write(tmp_path, PAIRS)
    (tmp_path / "batch2").symlink_to(tmp_path / "unmounted")
    with pytest.raises(UsageError, match=r"batch2: .*link that leads nowhere"):
        read(tmp_path)


@pytest.mark.parametrize("kind", ["csv", "json", "lists"])
def test_no_document_is_left_out_for_being_one_of_many(tmp_path, kind):
    files = {}
    for n in range(80):
        files[f"p{n}/a{n}.png"] = PHOTO
        if kind == "csv":
            files[f"{n}.csv"] = f"path,label\np{n}/a{n}.png,x"
        elif kind == "json":
            images = [{"id": 1, "file_name": f"p{n}/a{n}.png"}]
            files[f"{n}.json"] = {
                "images": images,
                "annotations": [{"image_id": 1, "bbox": [1] * 4}],
            }
        else:
            files |= {f"p{n}/a{n}_mask.png": block(), f"p{n}/val.txt": f"a{n}"}
    found = read(write(tmp_path, files))
    assert (len(found.entries), found.counts.unused) == (80, 0)


def test_an_option_excuses_only_what_it_chose_against(tmp_path):
    write(tmp_path, PAIRS | {"t.csv": "ImageId,EncodedPixels\noak,1 2"})
    assert read(tmp_path, layout="parallel").areas == AREAS
    write(tmp_path, for_each("images/{}.npy", b"x"))
    with pytest.raises(UsageError, match="NumPy"):
        read(tmp_path, layout="parallel")
    assert len(read(tmp_path, layout="images").entries) == 6


def test_a_layout_of_ones_own_is_counted_and_not_stopped(tmp_path):
    class OnlyOak(Layout):
        def scan(self):
            yield Entry("oak", (self.source.find("images/oak.png"),))
            self.use(self.source.files[0])

    found = read(write(tmp_path, PAIRS), layout=OnlyOak)
    assert found.counts == (6, 2, 0, 0, 4)
    assert found.entries["oak"].is_labelled


@pytest.mark.slow
def test_the_command_counts_lists_and_stops(cli, own, tmp_path):
    write(own.src, {"README.md": "Cells", "s001/images/image.npy": b"x"})
    np.save(own.src / "mean.npy", 1)
    dry = cli("build", own.src, own.out, "--dry-run")
    stopped = cli("build", own.src, own.out, "--workers", 0)
    assert (dry.status, stopped.status) == (2, 2)
    assert "s001/images/image.npy" in dry.err
    lines = map(json.loads, (own.out / "unused.jsonl").read_text().splitlines())
    assert {line["path"]: line["could_be_labels"] for line in lines} == {
        "README.md": False,
        "mean.npy": False,
        "s001/images/image.npy": True,
    }

    outcome = cli("build", own.src, own.out, "--workers", 0, "--allow-unused", "*.npy", "--json")
    listed = sum(path.is_file() for path in own.src.rglob("*"))
    counts = {"listed": listed, "used": listed - 3, "rejected": 0, "ignored": 0, "unused": 3}
    assert (outcome.json["files"], outcome.json["changed"]) == (counts, False)
    assert f"{listed} listed: {listed - 3} used, 0 rejected, 0 ignored, 3 unused" in outcome.err
    page = maskrecords.report(own.out, tmp_path / "report", gallery=1).path
    assert re.search(r"left 3 unused", (tmp_path / page).read_text())
    assert not maskrecords.update(own.out, workers=0).changed
