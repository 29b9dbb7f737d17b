"""A palette's indices are checked against its colours."""

import numpy as np
import pytest
from PIL import Image

from maskrecords import UsageError
from tests.support.surveys import PHOTO, block, coloured, ids, last_of, read, with_palette, write

BLACK, WHITE, RED, GREEN = (0, 0, 0), (255, 255, 255), (128, 0, 0), (0, 128, 0)
USUAL = with_palette(ids(1, 2), [BLACK, RED, GREEN])
REORDERED = with_palette(np.uint8([1, 2, 0])[ids(1, 2)], [GREEN, BLACK, RED])
BY_COLOUR = {"#800000": 6, "#008000": 9}


def source(root, masks, **others):
    files = {f"images/{name}.png": PHOTO for name in masks}
    return write(root, files | {f"masks/{name}.png": masks[name] for name in masks} | others)


def test_palettes_that_differ_are_asked_about_and_each_answer_holds(tmp_path):
    source(tmp_path, {"a": USUAL, "b": REORDERED})
    with pytest.raises(
        UsageError, match=r"(?s)index 0 shows.*--palette colours.*--palette indices"
    ):
        read(tmp_path, mask_values="classes")
    found = read(tmp_path, mask_values="classes", palette="colours")
    assert [dict(areas) for areas in found.areas.values()] == [BY_COLOUR] * 2
    found = read(tmp_path, mask_values="classes", palette="indices")
    assert found.areas["b"] == [("1", 177), ("2", 6)]


def test_a_table_of_the_colours_settles_it(tmp_path):
    table = "0 background 0 0 0\n1 cat 128 0 0\n2 dog 0 128 0"
    found = read(source(tmp_path, {"a": USUAL, "b": REORDERED}, **{"classes.txt": table}))
    assert [dict(areas) for areas in found.areas.values()] == [{"cat": 6, "dog": 9}] * 2
    assert found.decided["palette"] == ("colours", "declared")
    again = read(tmp_path, last_of(found))
    assert (again.areas, again.decided["palette"]) == (found.areas, ("colours", "last version"))


@pytest.mark.parametrize("other", [with_palette(ids(1), [BLACK, RED]), coloured(RED)])
def test_masks_of_one_class_each_are_not_taken_for_binary(tmp_path, other):
    source(tmp_path, {"a": other, "b": with_palette(ids(1), [BLACK, GREEN])})
    with pytest.raises(UsageError, match=r"#008000.*#800000|#800000.*#008000"):
        read(tmp_path)
    found = read(tmp_path, mask_values="classes", palette="colours")
    assert found.areas == {"a": [("#800000", 6)], "b": [("#008000", 6)]}


def test_quantized_binary_masks_are_read_by_their_colours(tmp_path):
    drawn = {"a": block(), "b": 255 - block(1), "c": block(2)}
    source(tmp_path, {name: Image.fromarray(mask).quantize(2) for name, mask in drawn.items()})
    found = read(tmp_path, palette="colours")
    for name, mask in drawn.items():
        np.testing.assert_array_equal(found.masks(name), [mask > 0])


def test_a_later_file_with_a_palette_of_its_own_is_rejected(tmp_path):
    first = read(source(tmp_path, {"a": USUAL}), mask_values="classes")
    found = read(source(tmp_path, {"b": REORDERED}), last_of(first), mask_values="classes")
    assert list(found.areas) == ["a"]
    assert "expected the index 0 to show #000000" in found.rejected["masks/b.png"]


def test_objects_may_be_shown_in_any_colour(tmp_path):
    red, green = (with_palette(ids(1), [BLACK, colour]) for colour in (RED, GREEN))
    files = {"a/images/a.png": PHOTO, "a/masks/0.png": red, "a/masks/1.png": green}
    assert read(write(tmp_path / "one", files)).areas == {"a": [("object", 6)] * 2}
    source(tmp_path / "two", {"a": USUAL, "b": with_palette(ids(1, 2), [BLACK, WHITE, RED])})
    found = read(tmp_path / "two", mask_values="instances")
    assert list(found.areas.values()) == [[("object", 6), ("object", 9)]] * 2


def test_one_inverted_palette_that_all_masks_share_is_rejected(tmp_path):
    spot = with_palette(1 - np.roll(block(1, value=1), 5, axis=1), [WHITE, BLACK])
    found = read(source(tmp_path, {"a": spot}), background=0)
    assert "shows white inside a black border" in found.rejected["masks/a.png"]


@pytest.mark.parametrize("values", ["classes", "instances"])
def test_a_palette_of_greys_that_no_eye_tells_apart_is_asked_about(tmp_path, values):
    # This is what optipng makes of a grey mask whose values are 1, 2 and 3.
    mask = with_palette(np.uint8([1, 0, 2])[ids(1, 2)], [[1] * 3, [2] * 3, [3] * 3])
    source(tmp_path, {"a": mask})
    options = {"mask_values": values, "background": 2, "ignore": 3}
    with pytest.raises(UsageError, match=r"(?s)masks/a.png.*greys 1, 2, 3.*--palette colours"):
        read(tmp_path, **options)
    found = read(tmp_path, palette="colours", **options)
    assert ([area for _, area in found.areas["a"]], found.ignored("a")) == ([6], 9)


def test_small_numbers_that_happen_to_rise_evenly_are_asked_about_too(tmp_path):
    source(tmp_path, {"a": with_palette(ids(1, 2), [[grey] * 3 for grey in (0, 1, 3)])})
    with pytest.raises(UsageError, match="greys 0, 1, 3"):
        read(tmp_path, mask_values="classes")


@pytest.mark.parametrize("greys", [[0, 200, 255], [n * 255 // 33 for n in range(34)]])
def test_greys_that_are_far_apart_or_rise_evenly_are_for_show(tmp_path, greys):
    source(tmp_path, {"a": with_palette(ids(1, 2), [[grey] * 3 for grey in greys])})
    assert read(tmp_path, mask_values="classes").areas["a"] == [("1", 6), ("2", 9)]
