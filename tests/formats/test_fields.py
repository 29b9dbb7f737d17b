"""A field is read, or named in a note, or stops the build if it would change a shape."""

import base64

import numpy as np
import pytest
import tifffile

from maskrecords import DataError, MaskRecordsError, UsageError
from tests.support.formats import png
from tests.support.surveys import PHOTO, SHAPE, block, coloured, ids, read, write

SQUARE = [2, 2, 6, 2, 6, 6, 2, 6]
RLE = {"size": SHAPE, "counts": [14, 4, 174]}


def coco(root, *annotations, **options):
    document = {
        "images": [{"id": 1, "file_name": "a.png"}],
        "annotations": [{"image_id": 1, "category_id": 1, **one} for one in annotations],
        "categories": [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}],
    }
    return read(write(root, {"a.png": PHOTO, "c.json": document}), **options)


def voc(root, fields, **options):
    box = "<bndbox><xmin>5</xmin><ymin>6</ymin><xmax>12</xmax><ymax>7</ymax></bndbox>"
    xml = f"<annotation><object><name>pen</name>{box}{fields}</object></annotation>"
    return read(write(root, {"a.png": PHOTO, "a.xml": xml}), **options)


def test_a_turned_box_is_held_by_its_upright_box(tmp_path):
    turned = {"bbox": [4, 5, 8, 2], "attributes": {"rotation": 90.0, "occluded": True}}
    attribute = "<attribute><name>rotation</name><value>90.0</value></attribute>"
    for found in (
        coco(tmp_path / "a", turned),
        voc(tmp_path / "b", f"<attributes>{attribute}</attributes>"),
    ):
        assert found.labels["a"].instances[0].pixel_box == (2, 7, 10, 9)
    assert "occluded in the annotations' attributes" in coco(tmp_path / "a", turned).notes


@pytest.mark.parametrize(
    ("annotation", "said"),
    [
        ({"bbox": [1, 1, 4, 4, 30]}, "5 numbers"),
        ({"bbox": [1, 1, 4, 4], "angle": 0.5}, "'angle'"),
        ({"bbox": [1, 1, 4, 4], "bbox_mode": 0}, "bbox_mode"),
        ({"bbox": [4, 4, 8, 8], "area": 16}, "two corners"),
        ({"keypoints": [1, 1, 2]}, "no segmentation"),
        ({"bbox": [1, float("nan"), 4, 4]}, "found nan"),
        ({"segmentation": [[1, 1, float("nan"), 1, 5, 5]]}, "found nan"),
        ({"segmentation": [[1, 1, None, 1, 5, 5]]}, "found nan"),
        ({"segmentation": [[1, 1, 5, 1, 5, 5, 1]]}, "7 numbers"),
    ],
)
def test_a_shape_that_would_be_wrong_rejects_its_sample(tmp_path, annotation, said):
    assert said in "".join(coco(tmp_path, annotation).rejected.values())


@pytest.mark.parametrize(
    ("stated", "count"),
    [
        ({"bbox": [2, 2, 4, 4], "area": 16}, 0),
        ({"bbox": [0, 0, 0, 0], "area": 0}, 0),
        ({"bbox": [12, 2, 4, 4]}, 1),
        ({"area": 190}, 1),
    ],
)
def test_a_mask_is_checked_against_its_box_and_area(tmp_path, stated, count):
    assert len(coco(tmp_path, {"segmentation": [SQUARE], **stated}).labels["a"].warnings) == count


@pytest.mark.parametrize("others", [[], [{"segmentation": [SQUARE]}]])
def test_cvat_s_brush_masks_are_crowds_only_if_the_user_says_so(tmp_path, others):
    brush = {"segmentation": RLE, "iscrowd": 1, "attributes": {"occluded": False}}
    with pytest.raises(UsageError, match=r"(?s)--crowds instances.*--crowds keep"):
        coco(tmp_path, brush, *others)
    for crowds, expected in (("instances", False), ("keep", True)):
        assert (
            coco(tmp_path, brush, *others, crowds=crowds).labels["a"].instances[0].is_crowd
            is expected
        )


def test_a_class_table_chooses_among_coco_s_categories(tmp_path):
    both = {"segmentation": [SQUARE]}, {"bbox": [0, 0, 2, 2], "category_id": 2}
    table = write(tmp_path, {"dog.txt": "dog", "odd.txt": "wolf"})
    found = coco(tmp_path / "src", *both, classes=table / "dog.txt")
    assert (found.areas, found.classes) == ({"a": [("dog", 4)]}, ["dog"])
    assert "these are background: cat" in found.notes
    with pytest.raises(UsageError, match="cat, dog, found 'wolf'"):
        coco(tmp_path / "src", *both, classes=table / "odd.txt")


def test_voc_s_difficult_objects_polygons_and_other_fields(tmp_path):
    difficult = "<difficult>1</difficult><pose>Left</pose><truncated>0</truncated>"
    found = voc(tmp_path, difficult)
    assert found.labels["a"].instances[0].is_crowd
    assert "not read: pose in VOC's objects." in found.notes
    assert not voc(tmp_path, difficult, crowds="instances").labels["a"].instances[0].is_crowd
    points = "".join(
        f"<{'xy'[n % 2]}{n // 2 + 1}>{v}</{'xy'[n % 2]}{n // 2 + 1}>" for n, v in enumerate(SQUARE)
    )
    [pen] = voc(tmp_path, f"<polygon>{points}</polygon>").labels["a"].instances
    assert (pen.has_mask, pen.pixel_box) == (True, (2, 2, 6, 6))
    assert "<angle>" in voc(tmp_path, "<angle>0.3</angle>").rejected["a.xml"]


def test_labelme_s_flags_count_in_every_file(tmp_path):
    files = {f"{n}.png": PHOTO[:1, :1] for n in range(300)} | {
        f"{n}.json": {"shapes": []} for n in range(300)
    }
    files["7.json"] = {"shapes": [], "flags": {"day": True}}
    files["8.json"] = {"shapes": [{"label": "x", "points": [[float("nan"), 0]] * 3, "score": 1}]}
    found = read(write(tmp_path, files))
    assert found.image_labels["7"] == "day"
    assert "found nan" in found.rejected["8.png"]
    assert "a shape's score" in found.notes


POSE = "0 0.7 0.7 0.25 0.5 0.6 0.6 0.7 0.8 0.8 0.6"


def test_keypoints_without_a_declaration_are_asked_about(tmp_path):
    write(tmp_path, {"images/a.png": PHOTO, "labels/a.txt": POSE})
    with pytest.raises(UsageError, match=r"(?s)--yolo-shapes boxes.*--yolo-shapes polygons"):
        read(tmp_path)
    assert read(tmp_path, yolo_shapes="boxes").areas == {"a": [("0", 24)]}
    assert read(tmp_path, yolo_shapes="polygons").labels["a"].instances[0].has_mask
    found = read(write(tmp_path, {"data.yaml": "train: images\nnc: 1\nkpt_shape: [3, 2]"}))
    assert found.areas == {"a": [("0", 24)]}
    assert "keypoints" in found.notes


def test_a_yolo_list_is_found_by_its_whole_path(tmp_path):
    files = {f"images/{n}.png": PHOTO for n in "ab"} | {
        f"labels/{n}.txt": "0 .5 .5 .5 .5" for n in "ab"
    }
    for fold, (train, val) in enumerate(("ab", "ba")):
        files |= {f"fold{fold}/train.txt": f"{train}.png", f"fold{fold}/val.txt": f"{val}.png"}
    files["data.yaml"] = "train: fold1/train.txt\nval: /home/x/fold1/val.txt\nnames: [cat]"
    assert read(write(tmp_path, files)).splits == {"a": "eval", "b": "train"}
    with pytest.raises(UsageError, match=r"found fold0/train\.txt, fold1/train\.txt"):
        read(write(tmp_path, {"data.yaml": "train: train.txt\nnames: [cat]"}))


@pytest.mark.parametrize(
    "columns",
    [
        "xmin,ymin,xmax,ymax",
        "bbox_x,bbox_y,bbox_width,bbox_height",
        "x,y,w,h",
        "Roi.X1,Roi.Y1,Roi.X2,Roi.Y2",
    ],
)
def test_a_table_of_boxes_is_no_table_of_labels(tmp_path, columns):
    table = f"path,label,{columns}\na.png,cat,1,2,3,4\n"
    write(tmp_path, {"a.png": PHOTO, "t.csv": table})
    for src, options in (
        (tmp_path, {}),
        (tmp_path, {"label_column": "label"}),
        (tmp_path / "t.csv", {}),
    ):
        assert read(src, box_format="xywh", **options).areas == {"a": [("cat", 12)]}
    assert read(tmp_path, layout="table").image_labels == {"a": "cat"}
    with pytest.raises(UsageError, match="--layout box-table"):
        read(write(tmp_path, {"t.csv": f"{table}a.png,cat,5,6,7,8"}), layout="table")


def test_stray_quotes_swallow_no_rows(tmp_path):
    files = {f"{n}.png": PHOTO for n in "abc"}
    write(tmp_path, files | {"t.csv": 'path,label,note\na.png,x,"5 inch\nb.png,y,\nc.png,z,7"'})
    with pytest.raises(DataError, match="line 2 that joins the lines up to 4"):
        read(tmp_path)
    write(
        tmp_path, {"t.csv": 'path,label,note\na.png,x,"Tall, and\nold"\nb.png,y,5" disk\nc.png,z,'}
    )
    assert read(tmp_path).image_labels == {"a": "x", "b": "y", "c": "z"}


@pytest.mark.parametrize(
    ("annotation", "said"),
    [
        ({"segmentation": [np.tile([-6e4, -6e4, 6e4, 6e4, 5, 5], 1000).tolist()]}, "outline"),
        ({"segmentation": [[-6e4, -6e4, 6e4, 6e4, 5, 9]] * 3000}, "outline"),
        ({"segmentation": {"size": SHAPE, "counts": [2**62] * 4 + [192]}}, "run length"),
        ({"segmentation": {"size": SHAPE, "counts": "o" * 40 + "0"}}, "too large"),
    ],
)
def test_a_small_shape_that_asks_for_huge_work_is_rejected(tmp_path, annotation, said):
    assert said in coco(tmp_path, annotation).rejected["a.png"]


def test_aliases_that_expand_to_billions_are_refused(tmp_path):
    levels = [
        "a0: &a0 [x, x]",
        *(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)),
    ]
    files = {
        "images/a.png": PHOTO,
        "labels/a.txt": "",
        "data.yaml": "\n".join([*levels, "names: *a11"]),
    }
    with pytest.raises(MaskRecordsError, match=r"data\.yaml: .*aliases"):
        read(write(tmp_path, files))


def test_a_tiff_header_of_too_many_values_is_rejected(tmp_path):
    tifffile.imwrite(
        tmp_path / "a.tif",
        np.zeros((2, 2, 500), np.uint8),
        photometric="minisblack",
        planarconfig="contig",
        metadata=None,
    )
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as tiff:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            tiff.pages[0].tags[tag].overwrite(15000)
    assert "15000x15000x500" in read(tmp_path).rejected["a.tif"]


@pytest.mark.parametrize("shapes", [None, "boxes"])
def test_an_oriented_box_with_keypoints_is_no_polygon_and_no_box(tmp_path, shapes):
    line = "0 .1 .1 .5 .1 .5 .5 .1 .5 .2 .2 2 .4 .4 2"
    found = read(write(tmp_path, {"images/a.png": PHOTO, "labels/a.txt": line}), yolo_shapes=shapes)
    assert "an oriented box with keypoints" in found.rejected["labels/a.txt"]


def test_a_document_without_splits_takes_those_of_its_images_folders(tmp_path):
    paths = ["train/a.png", "valid/b.png"]
    images = [{"id": path, "file_name": path} for path in paths]
    documents = {
        "t.csv": "path,label\ntrain/a.png,x\nvalid/b.png,y",
        "c.json": {"images": images, "categories": []},
    }
    for name, content in documents.items():
        found = read(write(tmp_path / name, dict.fromkeys(paths, PHOTO) | {name: content}))
        assert found.splits == {"train/a": "train", "valid/b": "eval"}


@pytest.mark.parametrize(
    ("name", "table", "said"),
    [
        ("classes.txt", "Class\tR\tG\tB\n1\t0\t0\t0\tbackground\n2\t9\t0\t0\tseed", "more cells"),
        ("classes.csv", "class,r,g,b,meaning\n1,0,0,0,background\n2,9,0,0,seed", "under 'meaning'"),
        ("classes.json", [{"class": 2, "rgb": [9, 0, 0], "text": "seed"}], "under 'text'"),
    ],
)
def test_a_class_table_loses_no_column_of_names(tmp_path, name, table, said):
    files = {"images/a.png": PHOTO, "masks/a.png": coloured((9, 0, 0)), name: table}
    with pytest.raises(DataError, match=said):
        read(write(tmp_path, files))


def test_a_class_table_s_other_columns_are_named(tmp_path):
    table = "id,name,trainId,notes\n0,background,255,\n1,road,0,"
    files = {"images/a.png": PHOTO, "masks/a.png": ids(1), "classes.csv": table}
    assert "not read: trainId in classes.csv." in read(write(tmp_path, files)).notes


def test_slicer_s_colour_table_gives_values(tmp_path):
    table = "0 background 0 0 0 0\n2 bone 241 214 145 255\n1 skin 177 122 101 255"
    files = {"images/a.png": PHOTO, "masks/a.png": ids(1, 2), "classes.txt": table}
    assert read(write(tmp_path, files)).areas == {"a": [("skin", 6), ("bone", 9)]}


def test_tables_that_differ_do_not_stop_labels_that_spell_their_classes(tmp_path):
    write(tmp_path, {"one/label_names.txt": "pen", "two/label_names.txt": "cup"})
    found = voc(tmp_path, "")
    assert (found.classes, found.counts.unused) == (["pen"], 2)


def test_a_name_that_means_the_background_is_named(tmp_path):
    files = {"a.png": PHOTO, "a.txt": "1 .5 .5 .5 .5", "classes.txt": "cup\nbg"}
    found = read(write(tmp_path, files))
    assert found.areas == {"a": []}
    assert "'bg' means the background" in found.notes


@pytest.mark.parametrize("shape", [{"bbox": [2, -99, 4, 4]}, {"segmentation": [[1, 1, 2, 2]]}])
def test_a_shape_without_pixels_names_its_image(tmp_path, shape):
    labels = coco(tmp_path, shape, {"segmentation": [SQUARE]}).labels["a"]
    assert labels.warnings == ["a.png: left out 1 shape with no pixel in the image."]


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("masks/{}.png", block()),
        (
            "Annotations/{}.xml",
            "<annotation><object><name>pen</name><bndbox></bndbox></object></annotation>",
        ),
    ],
)
def test_a_missing_image_is_not_replaced_by_its_other_band(tmp_path, path, content):
    files = {f"infrared/{name}.png": PHOTO for name in "abc"}
    files |= {f"images/{name}.png": PHOTO for name in "ab"}
    survey = read(write(tmp_path, files | {path.format(name): content for name in "abc"})).survey
    assert [entry.images[0].path for entry in survey.entries] == ["images/a.png", "images/b.png"]
    assert [one.path for one in survey.rejections] == [path.format("c")]


def test_yolo_s_missing_splits_are_not_one_other_folder(tmp_path):
    config = "train: ../train/images\nval: ../valid/images\nnames: [pen]"
    files = {"data.yaml": config, "all/images/a.png": PHOTO, "all/labels/a.txt": "0 .5 .5 .5 .5"}
    found = read(write(tmp_path, files))
    assert found.splits == {"all/a": None}
    assert "'../valid/images' for val, which has no image" in found.notes


@pytest.mark.parametrize(
    ("name", "classes"), [("obj.names.txt", "cup"), ("classes.txt.txt", "cup"), ("kinds.txt", "0")]
)
def test_yolo_s_classes_are_named_or_said_to_be_numbers(tmp_path, name, classes):
    found = read(write(tmp_path, {"a.png": PHOTO, "a.txt": "0 .5 .5 .5 .5", name: "cup"}))
    assert found.areas == {"a": [(classes, 48)]}
    assert ("give it as --classes" in found.notes) == (classes == "0")


def test_a_copy_of_an_embedded_image_is_no_unlabelled_sample(tmp_path):
    shape = {"label": "cup", "points": [[1, 1], [3, 3]], "shape_type": "rectangle"}
    document = {"shapes": [shape], "imageData": base64.b64encode(png(PHOTO)).decode()}
    write(tmp_path, {"before/a.json": document, "JPEGImages/a.jpg": PHOTO})
    found = read(tmp_path, unlabelled="empty")
    assert (found.areas, found.counts.unused) == ({"before/a": [("cup", 9)]}, 1)


@pytest.mark.parametrize("header", ["id, hemorrhage", "id,label", "number,class"])
def test_a_table_of_labels_is_no_class_table(tmp_path, header):
    table = "\n".join([header, *(f"{n},{n % 2}" for n in range(6))])
    write(tmp_path, {f"scans/{n:03}.png": PHOTO for n in range(6)} | {"labels.csv": table})
    with pytest.raises(UsageError, match=r"labels\.csv: .*says something of each image"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("name", "table"),
    [("labels.csv", "Name,ClassID\nstop,0\nslow,1"), ("classes.txt", "stop\nslow")],
)
def test_numbered_labels_are_named_by_a_table_that_is_given(tmp_path, name, table):
    files = {f"{split}/{n}/a.png": PHOTO for split in ("train", "validate") for n in range(2)}
    found = read(write(tmp_path, files | {name: table}))
    assert (found.counts.unused, f"give --classes {name}" in found.notes) == (1, True)
    found = read(tmp_path, classes=name)
    assert [label.name for label in found.survey.labels] == ["stop", "slow"]
    assert (found.image_labels["validate/1/a"], found.splits["validate/1/a"]) == ("slow", "eval")


def test_faint_masks_that_are_not_thresholded_are_counted(tmp_path):
    faint = np.zeros(SHAPE, np.uint8)
    faint[3, :10] = range(10, 110, 10)
    found = read(
        write(tmp_path, {"images/a.png": PHOTO, "masks/a.png": faint}), mask_values="binary"
    )
    assert found.areas == {"a": [("object", 10)]}
    assert found.labels["a"].tallies == {
        "masks of several values taken whole, without a threshold": 1
    }


def test_a_set_of_antialiased_masks_is_cut_at_half_throughout(tmp_path):
    bright = block()
    bright[:3, 3] = 60, 100, 200
    masks = {"a": bright, "b": bright, "faint": (bright * 0.6).astype(np.uint8), "c": block(1, 1)}
    files = {f"masks/{name}.png": mask for name, mask in masks.items()}
    write(tmp_path, files | {f"images/{name}.png": PHOTO for name in masks})
    areas = {key: found[0][1] for key, found in read(tmp_path, mask_values="binary").areas.items()}
    assert areas == {"a": 7, "b": 7, "faint": 6, "c": 9}


def test_splits_that_only_labelme_s_image_paths_give_are_named(tmp_path):
    content = {"shapes": [], "imageData": base64.b64encode(png(PHOTO)).decode()}
    files = {
        f"{n}.json": content | {"imagePath": f"{s}\\{n}.png"}
        for n, s in enumerate(("train", "test"))
    }
    assert "folders of several splits" in read(write(tmp_path, files)).notes


def test_one_yolo_file_does_not_outrank_many_voc_files(tmp_path):
    xml = "<annotation><object><name>pen</name><bndbox></bndbox></object></annotation>"
    files = {
        f"p{n}.{kind}": data for n in range(12) for kind, data in (("png", PHOTO), ("xml", xml))
    }
    with pytest.raises(UsageError, match="--layout voc-boxes or --layout yolo"):
        read(write(tmp_path, files | {"p0.txt": "0 .5 .5 .5 .5"}))


def test_yolo_s_images_may_lie_elsewhere(tmp_path):
    write(tmp_path, {"export/obj_train_data/a.txt": "0 .5 .5 .5 .5", "photos/a.png": PHOTO})
    assert read(tmp_path / "export", images=tmp_path / "photos").areas == {"a": [("0", 48)]}


def test_transparent_pixels_are_no_black_object(tmp_path):
    mask = np.dstack([255 - block()] * 3 + [255 - block(3)])
    write(tmp_path, {"images/a.png": PHOTO, "masks/a.png": mask})
    found = read(tmp_path, background=255, mask_values="binary")
    np.testing.assert_array_equal(found.masks("a"), [block() > 0])


def test_an_empty_source_may_take_its_images_from_elsewhere(tmp_path):
    write(tmp_path, {"src/README": "", "photos/a.png": PHOTO})
    assert list(read(tmp_path / "src", images=tmp_path / "photos").entries) == ["a"]
