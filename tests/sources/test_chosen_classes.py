"""Which classes of a table with colours a number in `--background` or `--ignore` means."""

import dataclasses

import pytest

from maskrecords import UsageError
from maskrecords.sources.masks.meaning import Choice
from tests.support.surveys import PHOTO, coloured, ids, last_of, read, with_palette, write

BLACK, WHITE, RED, CREAM = (0, 0, 0), (255, 255, 255), (200, 0, 0), (224, 224, 192)
BY_VALUE = "0 background 0 0 0\n1 line 255 255 255\n2 road 200 0 0"
BY_COLOUR = "background 0 0 0\nline 255 255 255\nroad 200 0 0"
NO_BACKGROUND = "ground 255 255 255\nroad 200 0 0"
BOTH = {"line": 6, "road": 9}


def source(root, mask, table, images="images", masks="masks"):
    return write(root, {f"{images}/a.png": PHOTO, f"{masks}/a.png": mask, "labelmap.txt": table})


def voc_source(root, mask, table):
    return source(root, mask, table, "JPEGImages", "SegmentationClass")


def labels(found):
    return dict(found.areas["a"]), found.ignored("a")


def with_void(colour):
    return with_palette(ids(1, 2, 255), [BLACK, WHITE, RED, *[colour] * 253])


@pytest.mark.parametrize(
    ("mask", "table"), [(ids(1, 2, 255), BY_VALUE), (with_void(CREAM), BY_COLOUR)]
)
def test_a_number_that_masks_hold_does_not_mean_the_class_of_that_grey(tmp_path, mask, table):
    assert labels(read(source(tmp_path, mask, table), ignore=255)) == (BOTH, 12)


def test_a_number_that_no_mask_holds_is_said_to_mean_the_class_of_that_grey(tmp_path):
    found = read(source(tmp_path, ids(1, 2), BY_VALUE), ignore=255)
    assert labels(found) == ({"road": 9}, 6)
    assert "--ignore 255 is taken as the colour of 'line'" in found.notes


@pytest.mark.parametrize("mask", [ids(1, 2), coloured(WHITE, RED)])
def test_vocs_folders_ignore_a_white_void_and_keep_a_white_class(tmp_path, mask):
    assert labels(read(voc_source(tmp_path, mask, BY_VALUE))) == (BOTH, 0)
    voc_source(tmp_path, mask, BY_VALUE.replace("line", "void"))
    assert labels(read(tmp_path)) == ({"road": 9}, 6)


def test_a_note_says_how_to_ignore_that_white_class(tmp_path):
    assert "give --ignore 255" in read(voc_source(tmp_path, coloured(WHITE, RED), BY_COLOUR)).notes
    assert labels(read(tmp_path, ignore=255)) == ({"road": 9}, 6)


def test_vocs_index_255_stays_void_even_if_it_shows_the_colour_of_a_class(tmp_path):
    found = read(voc_source(tmp_path, with_void(WHITE), BY_COLOUR))
    assert labels(found) == ({"road": 9}, 18)
    assert "until the table gives its value" in found.notes
    assert labels(read(voc_source(tmp_path, with_void(WHITE), BY_VALUE))) == (BOTH, 12)


def test_a_number_that_is_a_colour_and_another_row_is_asked_about(tmp_path):
    source(tmp_path, coloured(RED, BLACK, background=WHITE), NO_BACKGROUND)
    with pytest.raises(UsageError, match=r"(?s)--ignore '#000000'.*--ignore ground"):
        read(tmp_path, ignore=0)
    assert labels(read(tmp_path, ignore="#000000")) == ({"ground": 177, "road": 6}, 9)
    assert labels(read(tmp_path, ignore="ground")) == ({"road": 6}, 177)


def test_the_index_0_is_the_class_whose_colour_it_shows(tmp_path):
    found = read(source(tmp_path, with_palette(ids(1, 2), [WHITE, RED, BLACK]), NO_BACKGROUND))
    assert labels(found) == ({"ground": 177, "road": 6}, 0)

    # Release 0.1 took it for the background.
    last = last_of(found)
    meaning = last.meaning.model_copy(update={"background": Choice(values=(0,))})
    last = dataclasses.replace(last, meaning=meaning, trusts_meaning=False)
    assert labels(read(tmp_path, last)) == labels(found)
