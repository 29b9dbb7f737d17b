"""A mask of few bits or colours holds other numbers than the greys that it shows."""

import dataclasses
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image

from maskrecords import UsageError
from tests.support.png_files import filtered, png_file
from tests.support.surveys import PHOTO, block, coloured, ids, last_of, read, with_palette, write

BLACK, WHITE, RED = (0, 0, 0), (255, 255, 255), (255, 0, 0)
PAPER = np.uint8(block() == 0)
"""An object of 6 pixels that are 0, on 1."""


def pnm(values, white):
    header = f"P{5 if values.ndim == 2 else 6} {values.shape[1]} {values.shape[0]} {white}\n"
    return header.encode() + values.astype("u1" if white < 256 else ">u2").tobytes()


def grey_png(values, depth):
    return png_file(values.shape, depth, zlib.compress(filtered(values, depth, [0] * len(values))))


def source(root, masks, **others):
    files = {f"images/{name.split('.')[0]}.png": PHOTO for name in masks}
    return write(root, files | {f"masks/{name}": masks[name] for name in masks} | others)


BLACK_ON_WHITE = {
    "one-bit.png": PAPER > 0,
    "one-bit.bmp": PAPER > 0,
    "one-bit.tif": PAPER > 0,
    "one-bit.pbm": PAPER > 0,
    "two-bits.png": grey_png(3 * PAPER, 2),
    "maximum-15.pgm": pnm(15 * PAPER, 15),
    "palette.png": with_palette(PAPER, [BLACK, WHITE]),
    "palette.bmp": with_palette(PAPER, [BLACK, WHITE]),
}


@pytest.mark.parametrize("values", [None, "binary", "instances", "classes"])
@pytest.mark.parametrize("name", BLACK_ON_WHITE)
def test_a_background_of_255_is_white_at_any_depth(tmp_path, name, values):
    source(tmp_path, {name: BLACK_ON_WHITE[name], "bytes.png": 255 * PAPER})
    found = read(tmp_path, background=255, mask_values=values)
    assert list(found.areas.values()) == [[("0" if values == "classes" else "object", 6)]] * 2
    assert not any(labels.warnings for labels in found.labels.values())


def test_a_white_class_is_no_background_where_the_palette_reaches_255(tmp_path):
    mask = with_palette(PAPER, [RED, WHITE, *[BLACK] * 254])
    found = read(source(tmp_path, {"a.png": mask}), background=255, mask_values="classes")
    assert found.areas == {"a": [("0", 6), ("1", 186)]}


@pytest.mark.parametrize(
    ("mask", "advice"),
    [
        (PAPER, "1"),
        (PAPER.astype(np.uint16) * 65535, "65535"),
        (with_palette(PAPER, [BLACK, WHITE, *[BLACK] * 254]), "'#ffffff'"),
    ],
)
def test_a_binary_mask_that_the_background_misses_is_named(tmp_path, mask, advice):
    source(tmp_path, {"a.png": mask})
    [warning] = read(tmp_path, background=255, mask_values="binary").labels["a"].warnings
    assert warning.startswith("masks/a.png: all of it is the object")
    assert f"--background {advice}" in warning
    found = read(tmp_path, background=advice.strip("'"), mask_values="binary")
    assert (found.areas["a"], found.labels["a"].warnings) == ([("object", 6)], [])


@pytest.mark.parametrize("mask", [1 + PAPER, coloured(RED, background=WHITE)])
def test_a_binary_mask_of_two_values_and_no_zero_is_named(tmp_path, mask):
    [warning] = read(source(tmp_path, {"a.png": mask}), mask_values="binary").labels["a"].warnings
    assert warning.startswith("masks/a.png: all of it is the object")


def test_255_is_neither_value_of_a_tiff_whose_0_is_white(tmp_path):
    source(tmp_path, {"a.tif": b""})
    tifffile.imwrite(tmp_path / "masks/a.tif", PAPER == 0, photometric="miniswhite")
    [warning] = read(tmp_path, background=255, mask_values="binary").labels["a"].warnings
    assert "--background 0" in warning
    assert read(tmp_path, background=0, mask_values="binary").areas["a"] == [("object", 6)]


@pytest.mark.parametrize("values", ["instances", "classes"])
def test_a_background_that_no_mask_has_is_noted(tmp_path, values):
    source(tmp_path, {"a.pgm": pnm(1023 * PAPER.astype(int), 1023)})

    def notes(background):
        return read(tmp_path, background=background, mask_values=values).notes

    assert "--background matches no pixel" in notes(65535)
    assert "--background matches no pixel" not in notes(1023)


@pytest.mark.parametrize("values", ["instances", "classes"])
@pytest.mark.parametrize(
    ("name", "mask", "advice"),
    [
        ("a.pgm", pnm(ids(1, 3), 3), "3"),
        ("a.png", grey_png(ids(1, 3), 2), "3"),
        ("a.png", with_palette(ids(1, 2), [BLACK, RED, WHITE]), "'#ffffff'"),
    ],
    ids=["pgm", "two-bits", "palette"],
)
def test_white_may_be_a_label_or_ignored_so_the_build_warns(tmp_path, name, mask, advice, values):
    source(tmp_path, {name: mask})
    found = read(tmp_path, ignore=255, mask_values=values)
    assert [area for _, area in found.areas["a"]] == [6, 9]
    [warning] = found.labels["a"].warnings
    assert warning.startswith(f"masks/{name}: ")
    assert f"--ignore {advice}" in warning
    found = read(tmp_path, ignore=[255, advice.strip("'")], mask_values=values)
    assert (len(found.areas["a"]), found.ignored("a"), found.labels["a"].warnings) == (1, 9, [])


def test_a_value_that_the_table_names_is_a_label(tmp_path):
    table = "0 background\n1 cat\n3 dog"
    found = read(
        source(tmp_path, {"a.pgm": pnm(ids(1, 3), 3)}, **{"classes.txt": table}), ignore=255
    )
    assert (found.areas["a"], found.labels["a"].warnings) == ([("cat", 6), ("dog", 9)], [])


@pytest.mark.parametrize(
    ("name", "mask", "expected"),
    [
        ("b.png", grey_png(ids(1, 3), 2), ["grey", "white"]),
        ("b.png", grey_png(ids(5, 15), 4), ["grey", "white"]),
        ("b.pgm", pnm(ids(5, 15), 15), ["grey", "white"]),
        ("b.ppm", pnm(coloured((3, 0, 0), (1, 1, 1)), 3), ["red", "grey"]),
    ],
    ids=["two-bits", "four-bits", "pgm", "ppm"],
)
def test_a_table_of_colours_goes_by_what_a_mask_shows(tmp_path, name, mask, expected):
    table = "background 0 0 0\nred 255 0 0\ngrey 85 85 85\nwhite 255 255 255"
    source(tmp_path, {"a.png": coloured(RED), name: mask}, **{"classes.txt": table})
    shown = np.asarray(Image.open(tmp_path / "masks" / name).convert("RGB"))
    colours = {"red": RED, "grey": (85, 85, 85), "white": WHITE}
    areas = {one: (shown == colours[one]).all(axis=-1).sum() for one in expected}
    assert dict(read(tmp_path).areas["b"]) == areas == dict(zip(expected, (6, 9), strict=True))


@pytest.mark.parametrize(
    ("name", "mask", "options", "is_decided_anew"),
    [
        ("a.pgm", pnm(block(value=3), 3), {}, True),
        ("a.png", 255 * PAPER, {"background": 255}, True),
        ("a.png", block(value=3), {}, False),
    ],
    ids=["pnm", "background", "png"],
)
def test_a_meaning_of_format_1_is_kept_unless_it_may_rest_on_misread_values(
    tmp_path, name, mask, options, is_decided_anew
):
    last = last_of(read(source(tmp_path, {name: mask}), **options))
    last = dataclasses.replace(last, meaning=last.meaning.model_copy(update={"foreground": 255}))
    assert read(tmp_path, last, **options).areas == {}
    found = read(tmp_path, dataclasses.replace(last, trusts_meaning=False), **options)
    assert found.areas == ({"a": [("object", 6)]} if is_decided_anew else {})


def test_greys_that_a_viewer_shows_inverted_are_named(tmp_path):
    table = "background 0 0 0\ngrey 85 85 85\nwhite 255 255 255"
    source(tmp_path, {"a.png": ids(85, 255), "b.tif": b""}, **{"classes.txt": table})
    tifffile.imwrite(tmp_path / "masks/b.tif", ids(85, 255), photometric="miniswhite")
    found = read(tmp_path)
    assert found.areas["a"] == found.areas["b"] == [("grey", 6), ("white", 9)]
    assert [len(found.labels[key].warnings) for key in "ab"] == [0, 1]
    assert "0 is white" in found.labels["b"].warnings[0]


@pytest.mark.parametrize(
    "others", [{"classes.txt": "0 background\n85 a\n255 b"}, {}], ids=["table", "other-masks"]
)
def test_a_class_map_that_only_shows_the_classes_values_stops_the_build(tmp_path, others):
    source(tmp_path, {"a.png": grey_png(ids(1, 3), 2), "b.png": ids(85, 255)}, **others)
    with pytest.raises(UsageError, match=r"masks/a.png.*85, 255.*1, 3.*table of colours"):
        read(tmp_path, mask_values="classes")
    write(tmp_path, {"classes.txt": "background 0 0 0\na 85 85 85\nb 255 255 255"})
    assert list(read(tmp_path).areas.values()) == [[("a", 6), ("b", 9)]] * 2


def test_class_maps_of_few_bits_and_of_eight_may_hold_the_same_numbers(tmp_path):
    source(tmp_path, {"a.png": grey_png(ids(1, 3), 2), "b.png": ids(1, 255)})
    found = read(tmp_path, mask_values="classes")
    assert found.areas == {"a": [("1", 6), ("3", 9)], "b": [("1", 6), ("255", 9)]}
