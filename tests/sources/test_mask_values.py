import numpy as np
import pytest
from PIL import Image, ImageFilter

from maskrecords.errors import MaskRecordsError, UsageError
from maskrecords.sources.masks.class_tables import read_class_table
from tests.support.surveys import PHOTO, block, coloured, ids, last_of, read, with_palette, write

RED, GREEN = (200, 0, 0), (0, 200, 0)


def source(root, *masks, extension="png", **others):
    files = {
        f"{name}.{kind}": text
        for key, text in others.items()
        for name, kind in [key.split("_dot_")]
    }
    for number, mask in enumerate(masks):
        size = mask.size if isinstance(mask, Image.Image) else mask.shape[1::-1]
        files[f"images/{number}.png"] = Image.new("L", size)
        files[f"masks/{number}.{extension}"] = mask
    return write(root, files)


def meaning(reading):
    return reading.survey.loader.meaning


@pytest.mark.parametrize(
    "mask",
    [
        block(),
        block(value=1),
        block() > 0,
        with_palette(block(value=3)),
        coloured(RED),
        coloured((255,) * 3),
    ],
)
def test_zero_and_one_other_value_is_binary(tmp_path, mask):
    assert read(source(tmp_path, mask, block(value=0))).areas == {"0": [("object", 6)], "1": []}


@pytest.mark.parametrize("masks", [[ids(1, 2)], [ids(1), ids(2)], [ids(1), ids(255)]])
def test_doubt_shows_the_values_and_the_flag(tmp_path, masks):
    with pytest.raises(UsageError, match=r"values 0, 1, 2.*--mask-values instances.*classes"):
        read(source(tmp_path, *masks))


@pytest.mark.parametrize(
    ("mask", "extension"),
    [
        (ids(1, 257, 513, dtype=np.uint16), "png"),
        (ids(5, 65541, 2**30, dtype=np.int32), "tif"),
        (with_palette(ids(1, 2, 3), [[9, 9, 9]] * 4), "png"),
        (coloured((0, 0, 1), (0, 1, 0), (1, 0, 0)), "png"),
    ],
)
def test_instances_are_raw_ids(tmp_path, mask, extension):
    found = read(source(tmp_path, mask, extension=extension), mask_values="instances")
    np.testing.assert_array_equal(found.masks("0"), [block(n) > 0 for n in range(3)])


def test_classes_background_and_ignore_by_value(tmp_path):
    source(tmp_path, ids(10, 2, 255, 2))
    found = read(tmp_path, mask_values="classes", ignore=255)
    assert (found.areas["0"], found.ignored("0")) == ([("2", 24), ("10", 6)], 12)
    assert found.classes == ["2", "10"]
    assert all(one.is_region for one in found.labels["0"].instances)
    found = read(tmp_path, mask_values="classes", background=[2, 255])
    assert found.areas["0"] == [("0", 150), ("10", 6)]
    assert read(tmp_path, mask_values="classes", ignore=0).ignored("0") == 150
    assert read(tmp_path, mask_values="binary").areas["0"] == [("object", 42)]


def test_black_on_white(tmp_path):
    assert read(source(tmp_path, 255 - block()), background=255).areas["0"] == [("object", 6)]


def test_a_later_file_that_contradicts_the_meaning_is_rejected(tmp_path):
    first = read(source(tmp_path, block(), block(1)))
    assert meaning(read(source(tmp_path, block(), block(1), block(2)))) == meaning(first)
    later = read(source(tmp_path, block(), block(1), ids(1, 2)), last_of(first))
    assert meaning(later) == meaning(first)
    assert "found the values 1, 2" in later.rejected["masks/2.png"]
    assert len(read(tmp_path, last_of(first), mask_values="instances").areas["2"]) == 2


def test_one_stray_file_among_many_binary_ones_is_rejected(tmp_path):
    found = read(source(tmp_path, ids(1, 2), *[block()] * 16))
    assert (len(found.labels), list(found.rejected)) == (16, ["masks/0.png"])


def test_a_ramp_that_is_said_to_be_binary_is_thresholded(tmp_path):
    ramp = np.tile(np.arange(256, dtype=np.uint8), (4, 1))
    found = read(source(tmp_path, ramp), mask_values="binary")
    np.testing.assert_array_equal(found.masks("0"), [ramp >= 128])


def test_masks_that_are_all_empty_settle_nothing(tmp_path):
    first = read(source(tmp_path, block(value=0)))
    assert read(source(tmp_path, block(value=1)), last_of(first)).areas == {"0": [("object", 6)]}


def disc():
    rows, columns = np.ogrid[:60, :80]
    return Image.fromarray((np.hypot(rows - 30, columns - 35) < 18).astype(np.uint8) * 255)


@pytest.mark.parametrize(
    ("mask", "extension"),
    [
        (disc(), "jpg"),
        (disc().convert("RGB"), "jpg"),
        (disc().filter(ImageFilter.GaussianBlur(2)), "png"),
        (disc().resize((40, 30), Image.Resampling.BILINEAR), "png"),
        (
            Image.fromarray(np.pad(np.full((9, 9), 255, np.uint8), 9)).filter(
                ImageFilter.BoxBlur(1)
            ),
            "png",
        ),
    ],
)
def test_soft_masks_are_thresholded_at_half(tmp_path, mask, extension):
    found = read(source(tmp_path, mask, Image.new(mask.mode, mask.size), extension=extension))
    saved = np.asarray(Image.open(tmp_path / f"masks/0.{extension}").convert("L"))
    np.testing.assert_array_equal(found.masks("0"), [saved >= 128])
    assert found.areas["1"] == []


@pytest.mark.parametrize(
    ("mask", "extension"),
    [
        (np.arange(256, dtype=np.uint8).reshape(16, 16).repeat(4, 0).repeat(4, 1), "png"),
        (ids(85, 170, 255), "png"),
        (ids(128, 255).repeat(8, 0).repeat(8, 1), "jpg"),
        (ids(70, 140).repeat(8, 0).repeat(8, 1), "jpg"),
        (PHOTO, "png"),
    ],
)
def test_several_levels_are_not_taken_for_a_soft_mask(tmp_path, mask, extension):
    with pytest.raises(UsageError, match="nothing says what they mean"):
        read(source(tmp_path, mask, extension=extension))


def test_colours_match_their_entry_or_are_reported(tmp_path):
    table = "name,r,g,b\nbackground,0,0,0\nroof,200,0,0\ntree,0,200,0\n"
    mask = coloured(RED, (197, 2, 3), GREEN, (90, 90, 250))
    found = read(source(tmp_path, mask, block(value=0), classes_dot_csv=table))
    assert found.areas == {"0": [("tree", 12), ("roof", 15)], "1": []}
    assert (found.ignored("0"), found.classes) == (15, ["roof", "tree"])
    [warning] = found.labels["0"].warnings
    assert warning.startswith("masks/0.png: 15 pixels")
    assert "#5a5afa" in warning


@pytest.mark.parametrize("void", ["Void", "void", "0,0,0", "#000000", (0, 0, 0)])
def test_void_asks_and_either_flag_answers(tmp_path, void):
    source(tmp_path / "src", coloured(RED))
    table = write(tmp_path, {"t.txt": "200 0 0\tSky\n0 0 0\t\tVoid\n"}) / "t.txt"
    with pytest.raises(UsageError, match=r"--background Void.*--ignore Void"):
        read(tmp_path / "src", classes=table)
    for flag, ignored in (("ignore", 186), ("background", 0)):
        found = read(tmp_path / "src", classes=table, **{flag: void})
        assert (found.areas["0"], found.ignored("0"), found.classes) == (
            [("Sky", 6)],
            ignored,
            ["Sky"],
        )


@pytest.mark.parametrize(
    "table",
    ["background\ncat\ndog", "cat\ndog", "__ignore__\n_background_\ncat\ndog", "1 cat\n2 dog"],
)
def test_a_table_names_values(tmp_path, table):
    found = read(source(tmp_path, ids(1, 2), classes_dot_txt=table))
    assert (found.areas["0"], found.classes) == ([("cat", 6), ("dog", 9)], ["cat", "dog"])


def test_a_table_that_does_not_fit(tmp_path):
    with pytest.raises(UsageError, match="--first-value 0: 'a' is the value 0"):
        read(source(tmp_path, ids(1, 2), classes_dot_txt="a\nb\nc\nd"))
    with pytest.raises(UsageError, match=r"found none for 255.*--ignore 255"):
        read(source(tmp_path, ids(1, 255), classes_dot_txt="1 a\n2 b"))
    assert "found 7" in read(source(tmp_path, ids(1), ids(2), ids(7))).rejected["masks/2.png"]
    with pytest.raises(UsageError, match=r"--ignore: .*classes a, b, found 'c'"):
        read(tmp_path, ignore="c")


def test_roboflow_masks(tmp_path):
    files = {}
    for split in ("train", "valid"):
        files[f"{split}/_classes.csv"] = "Pixel Value, Class\n0, background\n1, crack\n2, rust"
        files |= {f"{split}/a_jpg.rf.1f.jpg": PHOTO, f"{split}/a_jpg.rf.1f_mask.png": ids(2)}
    found = read(write(tmp_path, files))
    assert found.areas == {f"{split}/a_jpg.rf.1f": [("rust", 6)] for split in ("train", "valid")}


VALUES = [("road 1", 1, None), ("car", 2, None)]
COLOURS = [("road 1", None, 0xC80000), ("car", None, 0x000A14)]


@pytest.mark.parametrize(
    ("name", "text", "rows"),
    [
        ("t.csv", "\ufeffMy classes;\r\n\r\nID;Name\r\n1;road 1\r\n;\r\n2;car\r\n", VALUES),
        ("t.txt", "Idx\tRatio\tName\n1\t0.5\troad 1\n2\t0.1\tcar\n", VALUES),
        ("t.txt", "1: road 1\n2: car", VALUES),
        ("t.csv", "road 1,1\ncar,2", VALUES),
        ("t.json", '{"1": "road 1", "2": "car"}', VALUES),
        ("t.json", '{"road 1": 1, "car": 2}', VALUES),
        ("t.yaml", "names:\n  1: road 1\n  2: car", VALUES),
        ("t.csv", "name, r, g, b\nroad 1, 200, 0, 0\ncar, 0, 10, 20", COLOURS),
        ("t.csv", 'class,color\nroad 1,"(200, 0, 0)"\ncar,#000a14', COLOURS),
        ("t.csv", "road 1,200,0,0\ncar,0,10,20", COLOURS),
        ("t.txt", "200 0 0 road 1\n0 10 20 car", COLOURS),
        ("t.txt", "road 1:200,0,0::\ncar:0,10,20::", COLOURS),
        ("t.json", '{"road 1": [200, 0, 0], "car": "#000A14"}', COLOURS),
        (
            "t.json",
            '{"classes": [{"title": "road 1", "color": "#C80000"}, '
            '{"title": "car", "color": [0, 10, 20]}]}',
            COLOURS,
        ),
        ("t.txt", "type 1\ntype 2", [("type 1", None, None), ("type 2", None, None)]),
        ("t.yaml", "names: [no, 007]", [("no", None, None), ("007", None, None)]),
    ],
)
def test_forms_of_class_table(name, text, rows):
    assert [row[:3] for row in read_class_table(name, text.encode()).rows] == rows


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b"1 a\n1 b", "both 'a' and 'b'"),
        (b"id,name\nx,a", "'x' in place of a whole number"),
        (b"a 1 2 3\nb", "'b', which has no value"),
        (b"a 300 0 0\nb 0 0 0", "300"),
        ("café".encode("cp1252"), "Save the file as UTF-8"),
    ],
)
def test_faults_in_a_class_table(data, said):
    with pytest.raises(MaskRecordsError, match=said):
        read_class_table("t.txt", data)


@pytest.mark.parametrize(
    "text",
    [
        "0 - background\n1 - cat\n2 - dog - small",
        "background -> 0\ncat -> 1\ndog - small -> 2",
        "background, cat, dog - small\n",
    ],
)
def test_class_tables_with_dashes_or_on_one_line(tmp_path, text):
    files = {"images/a.png": PHOTO, "masks/a.png": ids(1, 2), "classes.txt": text}
    assert read(write(tmp_path, files)).areas == {"a": [("cat", 6), ("dog - small", 9)]}


@pytest.mark.parametrize("options", [{}, {"mask_values": "binary"}])
@pytest.mark.parametrize("value", [1, 100])
def test_dim_jpeg_masks_are_not_read_as_empty(tmp_path, value, options):
    mask = np.zeros(PHOTO.shape[:2], np.uint8)
    mask[:8, :8] = value
    with pytest.raises(UsageError, match="again as PNG"):
        read(write(tmp_path, {"images/a.png": PHOTO, "masks/a.jpg": mask}), **options)


@pytest.mark.parametrize(
    ("mask", "said"),
    [(coloured((253, 231, 36), background=(68, 1, 84)), "--background"), (PHOTO, "--layout")],
)
def test_doubt_names_the_flag_that_fits(tmp_path, mask, said):
    with pytest.raises(UsageError, match=said):
        read(write(tmp_path, {"images/a.png": PHOTO, "masks/a.png": mask}))
