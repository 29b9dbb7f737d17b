"""A decision has a ground. Where two readings fit, the build stops, and each flag gives its own."""

import numpy as np
import pytest
from PIL import Image

from maskrecords import MaskRecordsError, UsageError
from maskrecords.sources.masks.table_files import VOC
from tests.support.formats import run_lengths
from tests.support.surveys import (
    PHOTO,
    SHAPE,
    block,
    coloured,
    ids,
    last_of,
    read,
    with_palette,
    write,
)

LARGE = np.zeros((40, 60, 3), np.uint8)


def rings(*values):
    mask = np.zeros(LARGE.shape[:2], np.uint8)
    for number, value in enumerate(values):
        edge = 4 + 2 * number
        mask[edge:-edge, edge:-edge] = value
    return mask


def masked(root, *masks, extension="png", image=PHOTO, **others):
    files = {f"images/{n}.png": image for n in range(len(masks))}
    files |= {f"masks/{n}.{extension}": mask for n, mask in enumerate(masks)}
    return write(root, files | {name.replace("_", "."): text for name, text in others.items()})


@pytest.mark.parametrize(
    "table",
    ["85 wall\n170 lining\n255 lumen", "wall 85 85 85\nlining 170 170 170\nlumen 255 255 255"],
)
def test_thin_classes_are_no_antialiasing(tmp_path, table):
    mask = rings(85, 170, 255)
    with pytest.raises(UsageError, match="0, 85, 170, 255"):
        read(masked(tmp_path, mask, image=LARGE))
    areas = [int((mask == value).sum()) for value in (85, 170, 255)]
    assert read(tmp_path, mask_values="classes").classes == ["85", "170", "255"]
    found = read(masked(tmp_path, mask, image=LARGE, classes_txt=table))
    assert found.areas["0"] == list(zip(["wall", "lining", "lumen"], areas, strict=True))


def test_names_from_0_with_a_void_are_not_taken_for_names_from_1(tmp_path):
    mask = ids(1, 3)
    mask[mask == 0], mask[0, :4] = 2, 0
    masked(tmp_path, mask, classes_txt="sky\nwall\nroad")
    with pytest.raises(UsageError, match=r"--first-value 0: .*--ignore 3"):
        read(tmp_path)
    for options in ({"first_value": 0, "ignore": 3}, {"ignore": 3}):
        assert dict(read(tmp_path, **options).areas["0"]) == {"sky": 4, "wall": 4, "road": 175}
    assert dict(read(tmp_path, first_value=1).areas["0"]) == {"sky": 4, "wall": 175, "road": 9}


def test_a_class_that_no_mask_has_yet_shifts_no_other(tmp_path):
    first = read(masked(tmp_path, ids(1, 2), classes_txt="cat\ndog"))
    assert first.decided["first_value"] == (1, "evidence")
    masked(tmp_path, ids(1, 2), classes_txt="cat\ndog\nbird")
    with pytest.raises(UsageError, match="--first-value"):
        read(tmp_path)
    later = read(tmp_path, last_of(first))
    assert (later.areas, later.decided["first_value"]) == (first.areas, (1, "last version"))
    (tmp_path / "classes.txt").unlink()
    assert read(tmp_path, last_of(later)).areas == first.areas


@pytest.mark.parametrize(
    "text", ["cat\n#1 bolt\ndog", "#classes\ncat\ndog", "label\ncat\ndog", "cat\n# owl\ndog"]
)
@pytest.mark.parametrize("name", ["classes.txt", "labels.txt"])
def test_a_line_that_may_shift_a_class_list_is_named(tmp_path, name, text):
    write(tmp_path, {"images/a.png": PHOTO, "labels/a.txt": "1 .5 .5 .5 .5", name: text})
    with pytest.raises(MaskRecordsError, match="heading or a comment"):
        read(tmp_path)


@pytest.mark.parametrize(
    "text",
    ["# My classes\ncat\ndog", "class_name\ncat\ndog", "My classes:\ncat\ndog", "0 #1 bolt\n1 dog"],
)
def test_a_clear_heading_shifts_nothing(tmp_path, text):
    write(tmp_path, {"images/a.png": PHOTO, "labels/a.txt": "1 .5 .5 .5 .5", "classes.txt": text})
    assert read(tmp_path).areas == {"a": [("dog", 48)]}


@pytest.mark.parametrize(("stem", "name"), [("coin", "1"), ("2008_000123", "aeroplane")])
def test_voc_s_names_need_voc_s_photos(tmp_path, stem, name):
    palette = [list(row.colour.to_bytes(3)) for row in VOC.rows]
    files = {
        f"JPEGImages/{stem}.jpg": PHOTO,
        f"SegmentationClass/{stem}.png": with_palette(ids(1), palette),
    }
    src = write(tmp_path / "VOC2007", files)
    assert read(src).areas == {stem: [(name, 6)]}
    assert read(src, classes="voc").areas == {stem: [("aeroplane", 6)]}


def dark_spot():
    return 255 - np.roll(block(1), 5, axis=1)


@pytest.mark.parametrize(
    ("mask", "flags", "options"),
    [
        (dark_spot(), "--background 255", {"background": 255}),
        (dark_spot() > 0, "--background 1", {"background": 1}),
        (
            with_palette(dark_spot() // 255, [[255] * 3, [0] * 3]),
            "--mask-values binary --background '#000000'",
            {"mask_values": "binary", "background": "#000000"},
        ),
    ],
)
def test_an_object_that_surrounds_the_rest_is_asked_about(tmp_path, mask, flags, options):
    with pytest.raises(UsageError, match=f"{flags}: the objects lie on it"):
        read(masked(tmp_path, mask))
    assert read(tmp_path, **options).areas == {"0": [("object", 9)]}


def test_one_inverted_mask_among_others_is_named(tmp_path):
    found = read(masked(tmp_path, block(), block(), dark_spot()))
    assert [len(labels.warnings) for labels in found.labels.values()] == [0, 0, 1]


@pytest.mark.parametrize(("order", "letter"), [("columns", "F"), ("rows", "C")])
@pytest.mark.parametrize("heading", ["EncodedPixels", "rle"])
def test_the_order_of_run_lengths_is_the_one_that_gives_whole_shapes(
    tmp_path, heading, order, letter
):
    mask = rings(0, 0, 0, 1)
    mask[:, 25:] = 0
    table = f"id,{heading}\na,{run_lengths(mask, letter)}"
    found = read(write(tmp_path, {"a.png": LARGE, "t.csv": table}))
    np.testing.assert_array_equal(found.masks("a"), [mask > 0])
    assert found.decided["rle_order"] == (order, "evidence")
    other = read(tmp_path, rle_order="rows" if order == "columns" else "columns")
    assert "stripes" in other.labels["a"].warnings[0]


def test_a_square_image_does_not_show_the_order(tmp_path):
    files = {"a.png": PHOTO[:, :12], "t.csv": "id,rle\na,1 3 13 3"}
    with pytest.raises(UsageError, match=r"(?s)--rle-order columns.*--rle-order rows"):
        read(write(tmp_path, files))
    kaggle = read(write(tmp_path, {"t.csv": "id,EncodedPixels\na,1 3 13 3"}))
    assert kaggle.decided["rle_order"] == ("columns", "declared")


@pytest.mark.parametrize(
    ("mask", "said"),
    [
        ("task-{}.png", r"(?s)only a number.*--pair-by affixes"),
        ("task-9-annotation-9-by-1-tag-tree-{}.png", "Label Studio's masks"),
    ],
)
def test_a_number_alone_pairs_no_mask(tmp_path, mask, said):
    files = {f"images/{n}.png": PHOTO for n in range(3)} | {
        f"masks/{mask.format(n)}": block(n) for n in range(3)
    }
    with pytest.raises(UsageError, match=said):
        read(write(tmp_path, files))
    assert [areas[0][1] for areas in read(tmp_path, pair_by="affixes").areas.values()] == [6, 9, 12]


def test_numbers_that_are_off_by_one_pair_no_mask(tmp_path):
    files = {f"images/t{n}.png": PHOTO for n in range(9)} | {
        f"masks/seg{n + 1:03}.png": block() for n in range(9)
    }
    with pytest.raises(UsageError, match="only a number"):
        read(write(tmp_path, files))


def in_folders(folders, unmasked=()):
    files = {f"{folder}/{n}.png": PHOTO for folder in (*folders, *unmasked) for n in range(2)}
    return files | {f"{folder}/{n}_mask.png": block() for folder in folders for n in range(2)}


def test_folders_that_name_findings_are_labels_and_others_are_named(tmp_path):
    found = read(write(tmp_path / "a", in_folders(["benign", "cyst"])))
    assert list(found.image_labels.values()) == ["benign", "benign", "cyst", "cyst"]
    found = read(write(tmp_path / "b", in_folders(["cat", "dog"])))
    assert set(found.image_labels.values()) == {None}
    assert "The folders cat, dog are only part of the keys" in found.notes
    assert read(tmp_path / "b", folder_names="classes").areas["dog/0"] == [("dog", 6)]


def test_a_folder_of_good_parts_is_asked_about(tmp_path):
    with pytest.raises(UsageError, match=r"--folder-names classes: .*--unlabelled empty"):
        read(write(tmp_path, in_folders(["crack"], unmasked=["good"])))
    found = read(tmp_path, folder_names="classes", unlabelled="empty")
    assert (found.areas["crack/0"], found.areas["good/0"]) == ([("crack", 6)], [])


def test_lists_of_several_folds_are_not_chosen_between(tmp_path):
    masked(tmp_path, block(), block())
    for fold, (train, val) in enumerate(("01", "10")):
        write(tmp_path / f"splits/fold{fold}", {"train.txt": train, "val.txt": val})
    with pytest.raises(UsageError, match=r"--allow-unused 'splits/fold1/\*.txt'"):
        read(tmp_path)
    assert read(tmp_path, allow_unused="splits/fold0/*.txt").splits == {"0": "eval", "1": "train"}


@pytest.mark.parametrize("text", [b"P5 16 12 3\n%b", b"P5\n# ids\n16 12\n200\n%b"])
def test_pnm_masks_keep_their_values(tmp_path, text):
    masked(tmp_path, text % ids(1, 2).tobytes(), extension="pgm")
    assert read(tmp_path, mask_values="classes").areas["0"] == [("1", 6), ("2", 9)]


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("white", [15, 100, 255, 4095])
@pytest.mark.parametrize("is_text", [False, True])
def test_pnm_images_show_as_in_pillow_and_deep_ones_keep_their_values(
    tmp_path, channels, white, is_text
):
    values = np.random.default_rng(0).integers(0, white + 1, (*SHAPE, channels))
    kind = {1: 5, 3: 6}[channels] - 3 * is_text
    body = (
        " ".join(map(str, values.ravel())).encode()
        if is_text
        else values.astype(">u2" if white > 255 else "u1").tobytes()
    )
    write(tmp_path, {"a.pnm": b"P%d 16 12 %d\n%b" % (kind, white, body)})
    expected = values if white > 255 else np.atleast_3d(Image.open(tmp_path / "a.pnm"))
    np.testing.assert_array_equal(read(tmp_path).pixels["a"], expected)


def test_colour_masks_on_white_are_asked_about(tmp_path):
    mask = coloured((0, 0, 0), (0, 0, 0), background=(255, 0, 0))
    with pytest.raises(UsageError, match="--background '#ff0000'"):
        read(masked(tmp_path, mask))


def test_class_tables_that_differ_are_not_chosen_between_at_any_depth(tmp_path):
    files = {"train/a.png": PHOTO, "train/a.txt": "0 .5 .5 .5 .5", "other.names": "ship\nplane"}
    write(tmp_path, files | {"train/_darknet.labels": "plane\nship"})
    with pytest.raises(UsageError, match=r"other\.names, train/_darknet\.labels"):
        read(tmp_path)
    assert read(tmp_path, classes="train/_darknet.labels").areas == {"train/a": [("plane", 48)]}


def test_a_table_whose_colours_are_not_the_masks_stops(tmp_path):
    masked(tmp_path, coloured((200, 0, 0), (0, 0, 200)), classes_txt="roof 200 0 0\ntree 0 200 0")
    with pytest.raises(UsageError, match="found none for #0000c8"):
        read(tmp_path)
    assert read(tmp_path, ignore="#0000c8").ignored("0") == 9


def test_cellposes_masks_need_no_flags(tmp_path):
    files = {f"{n}.png": PHOTO for n in "abc"} | {f"{n}_cp_masks.png": ids(1, 2) for n in "abc"}
    assert read(write(tmp_path, files)).areas["a"] == [("object", 6), ("object", 9)]


def test_an_object_that_covers_most_of_the_masks_is_noted(tmp_path):
    mask = np.full(SHAPE, 255, np.uint8)
    mask[::3] = 0
    assert "covers 67% of masks such as masks/0.png" in read(masked(tmp_path, mask)).notes
    assert "covers" not in read(masked(tmp_path, 255 - mask)).notes


def test_binary_copies_beside_class_maps_get_no_class_by_their_value(tmp_path):
    masked(tmp_path, coloured((0, 0, 200)), classes_txt="diver 0 0 200\nfloor 255 255 255")
    with pytest.raises(UsageError, match="both the values and the names"):
        read(write(tmp_path, {"masks/HD/0.png": block()}))
    assert read(tmp_path, masks="masks/*.png").areas == {"0": [("diver", 6)]}
