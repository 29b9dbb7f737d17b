import numpy as np
import pytest

from maskrecords.errors import UsageError
from maskrecords.sources.masks.table_files import VOC
from tests.support.surveys import PHOTO, block, coloured, ids, read, with_palette, write

NUMBERS = (1, 11, 2)


def pairs(image, mask, numbers=NUMBERS):
    """Each mask's area tells which image it belongs to."""
    files = {image.format(n): PHOTO for n in numbers}
    return files | {mask.format(n): block(n) for n in numbers}


def expected(key, numbers=NUMBERS):
    return {key.format(n): [("object", 6 + 3 * n)] for n in numbers}


@pytest.mark.parametrize(
    ("image", "mask", "key"),
    [
        ("images/{}.jpg", "masks/{}.png", "{}"),
        ("images/a{}.JPG", "labels/A{}.png", "a{}"),
        ("images/{}.jpg", "masks/{}.jpg.png", "{}"),
        ("imgs/img_{}.png", "gt/mask_{}.png", "img_{}"),
        ("PNGImages/Ped{}.png", "PedMasks/Ped{}_mask.png", "Ped{}"),
        ("train/c_{}.jpg", "train_masks/c_{}_mask.gif", "train/c_{}"),
        ("train/x{}.png", "trainannot/x{}.png", "train/x{}"),
        ("701_StillsRaw_full/x{}.png", "LabeledApproved_full/x{}_L.png", "701_StillsRaw_full/x{}"),
        ("JPEGImages/{}.jpg", "SegmentationClass/{}.png", "{}"),
        ("Original/{}.tif", "Ground Truth/{}.tif", "{}"),
        ("img_dir/training/{}.jpg", "ann_dir/train/{}.png", "training/{}"),
        ("JPEGImages/480p/s{}/00.jpg", "Annotations/480p/s{}/00.png", "480p/s{}/00"),
        (
            "T1-2_Training_Input/I_{}.jpg",
            "T1_Training_GroundTruth/I_{}_segmentation.png",
            "T1-2_Training_Input/I_{}",
        ),
        (
            "training/images/{}_training.tif",
            "training/1st_manual/{}_manual1.gif",
            "training/{}_training",
        ),
        ("01/t{:03}.tif", "01_GT/SEG/man_seg{:03}.tif", "01/t{:03}"),
        ("01/t{:03}.tif", "01_ST/SEG/man_seg{:03}.tif", "01/t{:03}"),
        (
            "bottle/test/crack/{}.png",
            "bottle/ground_truth/crack/{}_mask.png",
            "bottle/test/crack/{}",
        ),
        (
            "lung_segmentation/images/{}.png",
            "lung_segmentation/masks/{}.png",
            "lung_segmentation/{}",
        ),
        ("images/img/{}.png", "masks/img/{}.png", "{}"),
        ("images/{}.png", "masks/{}/0.png", "{}"),
        ("p{0}/p{0}_1.tif", "p{0}/p{0}_1_mask.tif", "p{0}/p{0}_1"),
        ("Data_with_GT/b/b ({}).png", "Data_with_GT/b/b ({})_mask.png", "Data_with_GT/b/b ({})"),
        ("images/{}.png", "masks/{:04}.png", "{}"),
        ("imagesTr/c_{}_0000.png", "labelsTr/c_{}.png", "imagesTr/c_{}_0000"),
        ("images/a{}_ortho.png", "masks/a{}_mask.png", "a{}_ortho"),
        ("{}_sat.jpg", "{}_mask.png", "{}_sat"),
        ("img{}d.tif", "mask{}d.tif", "img{}d"),
        ("label_{}.png", "label_{}_mask.png", "label_{}"),
        ("{}.jpg", "{}.png", "{}"),
    ],
)
def test_pairing_by_name(tmp_path, image, mask, key):
    found = read(write(tmp_path, pairs(image, mask)))
    assert (found.survey.layout, found.areas, found.rejected) == ("parallel", expected(key), {})


@pytest.mark.parametrize("stray", ["masks/111.png", "masks/1_1.png", "masks/21_mask.png"])
def test_a_mask_is_never_paired_by_part_of_its_name(tmp_path, stray):
    found = read(write(tmp_path, pairs("images/{}.png", "masks/{}.png") | {stray: block()}))
    assert (found.areas, list(found.rejected)) == (expected("{}"), [stray])


def test_a_mask_is_never_paired_across_sequences_or_splits(tmp_path):
    files = pairs("train/images/s{}/0.png", "train/masks/s{}/0.png")
    files |= {"train/images/new/0.png": PHOTO, "train/masks/gone/0.png": block()}
    found = read(write(tmp_path, files | {"val/masks/s1/0.png": block()}))
    assert found.areas == expected("train/s{}/0")
    assert sorted(found.rejected) == ["train/masks/gone/0.png", "val/masks/s1/0.png"]


def test_unrelated_names_are_not_paired_by_order(tmp_path):
    files = {
        "images/a.png": PHOTO,
        "images/b.png": PHOTO,
        "masks/x.png": block(),
        "masks/y.png": block(),
    }
    found = read(write(tmp_path, files))
    assert (found.areas, sorted(found.rejected)) == ({}, ["masks/x.png", "masks/y.png"])


@pytest.mark.parametrize(
    ("first", "second", "classes"),
    [
        ("a{}_mask.png", "a{}_mask_1.png", ["object", "object"]),
        ("masks/a{}_0.png", "masks/a{}_1.png", ["object", "object"]),
        ("masks/a{}_cat.png", "masks/a{}_dog.png", ["cat", "dog"]),
        ("masks/cat/a{}.png", "masks/dog/a{}.png", ["cat", "dog"]),
        ("masks/a{}/cat/0.png", "masks/a{}/dog/0.png", ["cat", "dog"]),
    ],
)
def test_several_masks_an_image(tmp_path, first, second, classes):
    image = "images/a{}.png" if "/" in first else "a{}.png"
    files = pairs(image, first, (0, 1)) | {second.format(0): block(2)}
    found = read(write(tmp_path, files))
    assert found.areas == {"a0": [(classes[0], 6), (classes[1], 12)], "a1": [(classes[0], 9)]}


@pytest.mark.parametrize("twin", ["images/1.jpg", "masks/1.tif"])
def test_two_files_with_one_key(tmp_path, twin):
    found = read(write(tmp_path, pairs("images/{}.png", "masks/{}.png") | {twin: block()}))
    assert list(found.areas) == ["11", "2"]
    [reason] = found.rejected.values()
    assert twin in reason
    assert twin[:-3] + "png" in reason


def test_a_copy_in_a_folder_called_segmentation_is_not_taken_for_masks(tmp_path):
    files = pairs("all/p{0}/{0}.tif", "all/p{0}/{0}_mask.tif")
    write(tmp_path, files | {f"mri-segmentation/{name}": x for name, x in files.items()})
    assert read(tmp_path).areas == expected("all/p{0}/{0}") | expected(
        "mri-segmentation/all/p{0}/{0}"
    )


def test_unlabelled_images(tmp_path):
    write(tmp_path, pairs("images/{}.png", "masks/{}.png") | {"images/new.png": PHOTO})
    assert read(tmp_path).survey.skipped == ["new"]
    assert "Skipped 1 image" in read(tmp_path).notes
    assert read(tmp_path, unlabelled="empty").areas["new"] == []
    assert list(read(tmp_path, unlabelled="reject").rejected) == ["images/new.png"]


def test_previews_are_ignored(tmp_path):
    files = pairs("images/{}.png", "masks/{}.png")
    for folder in ("masks_vis", "previews", "masks/overlay", "masks_color"):
        files |= {f"{folder}/{n}.png": PHOTO for n in NUMBERS}
    found = read(write(tmp_path, files))
    assert (found.areas, found.rejected, found.survey.skipped) == (expected("{}"), {}, [])


def test_rival_mask_folders_ask_and_the_flag_answers(tmp_path):
    files = pairs("training/images/{}_training.tif", "training/1st_manual/{}_manual1.gif")
    write(tmp_path, files | {f"training/mask/{n}_training_mask.gif": block() for n in NUMBERS})
    with pytest.raises(UsageError, match=r"(?s)training/mask.*--masks '\*\*/1st_manual'"):
        read(tmp_path)
    assert read(tmp_path, masks="**/1st_manual").areas == expected("training/{}_training")


def test_a_glob_that_matches_several_trees_makes_each_a_class(tmp_path):
    files = pairs("CXR_png/a{}.png", "ManualMask/leftMask/a{}.png", (0, 1))
    write(tmp_path, files | {"ManualMask/rightMask/a0.png": block(2)})
    assert read(tmp_path, masks="ManualMask").areas["CXR_png/a0"] == [
        ("leftMask", 6),
        ("rightMask", 12),
    ]


def test_copies_in_two_formats_keep_to_their_own_masks(tmp_path):
    files = pairs("png/train/{}.png", "png/train_labels/{}.png")
    found = read(write(tmp_path, files | pairs("tiff/train/{}.tif", "tiff/train_labels/{}.tif")))
    assert found.areas == expected("png/train/{}") | expected("tiff/train/{}")


def test_images_and_masks_by_folder_or_glob(tmp_path):
    write(tmp_path / "a", pairs("x [1]/{}.png", "y/{}.png"))
    assert read(tmp_path / "a", images="x [1]", masks="y").areas == expected("{}")
    assert read(tmp_path / "a/y", images=tmp_path / "a/x [1]").areas == expected("{}")
    assert read(tmp_path / "a/x [1]", masks=tmp_path / "a/y").areas == expected("{}")
    write(tmp_path / "b", pairs("p{}/ct/0.png", "p{}/gtv/0.png"))
    assert read(tmp_path / "b", images="*/ct", masks="*/gtv/*.png").areas == expected("p{}/ct/0")
    write(tmp_path / "c", pairs("{}.png", "{}_gtv.png"))
    assert read(tmp_path / "c", masks="*_gtv.png").areas == expected("{}")
    with pytest.raises(UsageError, match=r"--masks.*found none"):
        read(tmp_path / "c", masks="nowhere")


def test_split_folders_with_the_same_names(tmp_path):
    files = pairs("images/train/{}.png", "masks/train/{}.png", (1, 2))
    found = read(write(tmp_path, files | pairs("images/valid/{}.png", "masks/valid/{}.png", (1,))))
    assert found.splits == {"train/1": "train", "train/2": "train", "valid/1": "eval"}


@pytest.mark.parametrize(
    ("other", "label", "split"), [("val", "object", "train"), ("bus", "train", None)]
)
def test_a_mask_folder_called_train_is_a_split_or_a_class(tmp_path, other, label, split):
    files = pairs("images/{}.png", "masks/train/{}.png", (0,))
    found = read(write(tmp_path, files | pairs("images/{}.png", f"masks/{other}/{{}}.png", (1,))))
    assert (found.areas["0"], found.splits["0"]) == ([(label, 6)], split)


def test_lists_of_sequences_give_splits_and_train_may_be_a_sequence(tmp_path):
    files = {f"JPEGImages/{s}/{n}.jpg": PHOTO for s in ("bear", "train") for n in (0, 1)}
    files |= {f"Annotations/{s}/{n}.png": block() for s in ("bear", "train") for n in (0, 1)}
    files |= {"ImageSets/2017/train.txt": "bear\r\n", "ImageSets/2017/val.txt": "train\n"}
    assert read(write(tmp_path, files)).splits == {
        "bear/0": "train",
        "bear/1": "train",
        "train/0": "eval",
        "train/1": "eval",
    }


def test_voc_takes_classes_and_objects_together(tmp_path):
    palette = [list(row.colour.to_bytes(3)) for row in VOC.rows] + [[224, 224, 192]] * 235
    assert (palette[1], palette[15]) == ([128, 0, 0], [192, 128, 128])
    files = {f"JPEGImages/{name}.jpg": PHOTO for name in "abc"}
    for name in "ab":
        files[f"SegmentationClass/{name}.png"] = with_palette(ids(15, 15, 255, 8), palette)
    files["SegmentationObject/a.png"] = with_palette(ids(2, 1, 255), palette)
    files["SegmentationClassVisualization/a.jpg"] = PHOTO
    files["Annotations/a.xml"] = "<annotation><object><bndbox></bndbox></object></annotation>"
    lists = {"Segmentation/train": "a", "Segmentation/val": "b", "Segmentation/trainval": "a\nb"}
    lists["Main/train"] = "a\nb\nc"
    files |= {f"ImageSets/{name}.txt": text for name, text in lists.items()}
    found = read(write(tmp_path / "VOC2012", files).parent)
    a, b = "VOC2012/a", "VOC2012/b"
    assert found.areas == {
        a: [("person", 9), ("person", 6), ("cat", 15)],
        b: [("cat", 15), ("person", 15)],
    }
    assert [one.is_region for one in found.labels[a].instances] == [False, False, True]
    assert (found.ignored(a), found.splits) == (12, {a: "train", b: "eval"})
    assert (len(found.classes), found.classes[0]) == (20, "aeroplane")


def test_cvat_segmentation_masks(tmp_path):
    table = (
        "# label:color_rgb:parts:actions\nbackground:0,0,0::\nred fox:250,50,83::\nowl:1,2,200::\n"
    )
    fox, owl = (250, 50, 83), (1, 2, 200)
    files = {"JPEGImages/a.jpg": PHOTO, "labelmap.txt": table}
    files["SegmentationClass/a.png"] = coloured(fox, fox, owl)
    files["SegmentationObject/a.png"] = coloured((0, 0, 128), (0, 128, 0), (128, 0, 0))
    assert read(write(tmp_path, files)).areas == {
        "a": [("red fox", 6), ("red fox", 9), ("owl", 12)]
    }


def test_cityscapes(tmp_path):
    values = ids(26000, 26001, 26, 1, dtype=np.uint16)
    values[values == 0] = 7
    files = {}
    for split in ("train", "val"):
        files[f"leftImg8bit/{split}/ulm/{split}_0_leftImg8bit.png"] = PHOTO
        stem = f"gtFine/{split}/ulm/{split}_0_gtFine"
        files |= {f"{stem}_instanceIds.png": values, f"{stem}_labelIds.png": block()}
        files |= {f"{stem}_color.png": PHOTO, f"{stem}_polygons.json": {"objects": []}}
    found = read(write(tmp_path, files))
    key = "val/ulm/val_0_leftImg8bit"
    assert found.areas[key] == [("road", 150), ("car", 12), ("car", 6), ("car", 9)]
    assert [one.is_crowd for one in found.labels[key].instances] == [False, True, False, False]
    assert (found.ignored(key), found.splits[key], len(found.classes)) == (15, "eval", 19)


def test_oxford_pets(tmp_path):
    trimap = ids(1, 3)
    trimap[trimap == 0] = 2
    files = {f"images/{name}.jpg": PHOTO for name in ("great_dane_1", "pug_20")}
    files |= {f"annotations/trimaps/{name}.png": trimap for name in ("great_dane_1", "pug_20")}
    files |= {
        "annotations/trainval.txt": "great_dane_1 1 2 1\n",
        "annotations/test.txt": "pug_20 2 2 2",
    }
    found = read(write(tmp_path, files))
    assert (found.areas["pug_20"], found.ignored("pug_20")) == ([("pet", 6)], 9)
    assert found.image_labels == {"great_dane_1": "great_dane", "pug_20": "pug"}
    assert found.splits == {"great_dane_1": "train", "pug_20": "test"}
    assert "no validation split" in found.notes


@pytest.mark.parametrize("options", [{}, {"images": "x_*"}])
def test_named_trees_that_share_only_their_split(tmp_path, options):
    files = {"x_train/a.png": PHOTO, "y_train/a.png": block(0)}
    files |= {"x_val/a.png": PHOTO, "y_val/a.png": block(1)}
    found = read(write(tmp_path, files), masks="y_*", **options)
    assert found.areas == {"x_train/a": [("object", 6)], "x_val/a": [("object", 9)]}
    assert list(found.splits.values()) == ["train", "eval"]


@pytest.mark.parametrize("copy", ["masks/1_mask - Copy.png", "masks/1_mask copy 2.png"])
def test_a_file_managers_copy_is_no_second_object(tmp_path, copy):
    found = read(write(tmp_path, pairs("images/{}.jpg", "masks/{}_mask.png") | {copy: block()}))
    assert (found.areas, list(found.rejected)) == (expected("{}"), [copy])


def test_a_stray_suffix_that_becomes_a_class_is_named(tmp_path):
    files = {f"images/{n}.png": PHOTO for n in "123"}
    files |= {f"masks/{name}.png": block(0) for name in ("1_mask", "2_mask", "1_mask_old")}
    notes = read(write(tmp_path, files)).notes.splitlines()
    assert any("masks/1_mask_old.png. If they are old" in note for note in notes)


def test_a_tree_that_needs_another_rule_is_still_a_choice(tmp_path):
    for n in range(3):
        masks = {f"Labels/im{n}.ah.png": block(), f"Masks/mask_{n}.png": block(1)}
        write(tmp_path, {f"Images/im{n}.png": PHOTO, **masks})
    with pytest.raises(UsageError, match=r"(?s)--masks Labels.*--masks Masks"):
        read(tmp_path)
    assert read(tmp_path, masks="Labels").areas == {f"im{n}": [("object", 6)] for n in range(3)}


@pytest.mark.parametrize("affix", ["mask", "crown"])
def test_an_image_s_name_may_end_with_a_separator(tmp_path, affix):
    for number, stem in enumerate(("a", "a_", "b-")):
        write(tmp_path, {f"images/{stem}.jpg": PHOTO, f"masks/{stem}_{affix}.png": block(number)})
    areas = {key: found[0][1] for key, found in read(tmp_path).areas.items()}
    assert areas == {"a": 6, "a_": 9, "b-": 12}


@pytest.mark.parametrize(
    ("folder", "start"), [("derivatives/labels", ""), ("masks/nerve", "nerve/")]
)
def test_a_folder_hides_no_class_that_the_names_give(tmp_path, folder, start):
    for stem in ("a", "b"):
        files = {f"{folder}/{stem}_seg-axon.png": block(), f"{folder}/{stem}_seg-fat.png": block(1)}
        write(tmp_path, files | {f"images/{stem}.png": PHOTO})
    assert read(tmp_path).areas["a"] == [(f"{start}axon", 6), (f"{start}fat", 9)]
