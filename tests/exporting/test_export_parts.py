import io
import unicodedata

import hypothesis
import numpy as np
import pytest
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from PIL import Image
from pycocotools import mask as coco_masks

from maskrecords import UsageError
from maskrecords.exporting import masks
from maskrecords.exporting.file_names import safe_paths
from maskrecords.samples import runs
from maskrecords.storage.destination import writing_to


@hypothesis.given(arrays.arrays(bool, arrays.array_shapes(min_dims=2, max_dims=2, max_side=40)))
def test_masks_equal_those_of_pycocotools_and_pillow(mask):
    hypothesis.assume(mask.any())
    found = runs.from_mask(mask)
    expected = coco_masks.encode(np.asfortranarray(mask, np.uint8))
    assert masks.to_coco_rle(found, mask.shape)["counts"] == expected["counts"].decode()
    picture = Image.open(io.BytesIO(masks.to_png(found, mask.shape, 255)))
    np.testing.assert_array_equal(np.asarray(picture), mask * np.uint8(255), strict=True)


PIECES = ["a", "A", "/", "..", ".", " ", "\\", "\0", "é", "e\u0301", "masks", "CON", ":", "x" * 300]


@hypothesis.given(
    st.lists(st.lists(st.sampled_from(PIECES), max_size=4).map("".join), max_size=12), st.booleans()
)
def test_paths_stay_inside_and_apart(texts, nested):
    paths = safe_paths(texts, nested=nested, is_reserved="masks".__eq__)
    assert set(paths) == set(texts)
    folded = [unicodedata.normalize("NFC", path).casefold() + "/" for path in paths.values()]
    assert sum(one.startswith(other) for one in folded for other in folded) == len(folded)
    for part in (part for path in paths.values() for part in path.split("/")):
        assert part.strip(". ") == part
        assert part not in ("", "masks", "CON")
        assert len(part.encode()) < 250
        assert not set(part) & set("\\\0:")


def test_plain_names_are_kept_even_where_an_escaped_one_would_take_them():
    escaped = safe_paths(["a?"], nested=True, is_reserved=lambda name: False)["a?"]
    texts = ["a?", escaped, "day 1/café.v2"]
    paths = safe_paths(texts, nested=True, is_reserved=lambda name: False)
    assert [paths[text] == text for text in texts] == [False, True, True]


def write(folder, files, owner="test"):
    with writing_to(folder, owner) as destination:
        for path, text in files.items():
            destination.write(path, text.encode())
    return destination.notes


def held(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(p.relative_to(folder)): p.read_text() for p in files if p.name[0] != "."}


def test_a_second_run_replaces_and_removes_only_its_own_unchanged_files(tmp_path):
    write(tmp_path, {"kept": "1", "old/gone": "1", "edited": "1"})
    write(tmp_path, {"other": "1"}, owner="other")
    (tmp_path / "edited").write_text("mine")
    [note] = write(tmp_path, {"kept": "2"})
    assert held(tmp_path) == {"kept": "2", "edited": "mine", "other": "1"}
    assert "edited" in note
    assert not (tmp_path / "old").exists()


@pytest.mark.parametrize("path", ["edited", "mine", "mine/below", "folder", "link/file"])
def test_a_file_in_the_way_stops_the_run_with_nothing_changed(tmp_path, path):
    folder = tmp_path / "dir"
    write(folder, {"first": "1", "edited": "1", "folder/file": "1"})
    (folder / "edited").write_text("mine")
    (folder / "mine").write_text("mine")
    (tmp_path / "elsewhere").mkdir()
    (folder / "link").symlink_to(tmp_path / "elsewhere")
    before = held(tmp_path)
    with pytest.raises(UsageError, match="name a new folder"):
        write(folder, {"first": "2", path: "2"})
    assert held(tmp_path) == before
