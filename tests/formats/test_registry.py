"""A file in the package of formats is all that a new format needs."""

import re
import sys
from pathlib import Path

import pytest

from maskrecords import formats
from maskrecords.errors import UsageError
from maskrecords.formats.registry import registered_layouts
from tests.support.surveys import PHOTO, block, read, write

GUIDE = (Path(__file__).parents[2] / "docs/architecture.md").read_text()
EXAMPLE = re.search(r"^```python\n(.*?)^```", GUIDE, re.MULTILINE | re.DOTALL)[1]
SOURCE = {"a.png": PHOTO, "b.png": PHOTO, "a.rect": "cell 1 0 3 3\ncell 0 0 5 2"}
MASKS = {"a_mask.png": block(), "b_mask.png": block()}


@pytest.fixture
def add_format(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("formats")
    monkeypatch.setattr(formats, "__path__", [*formats.__path__, str(folder)])

    def add(code):
        (folder / "added.py").write_text(code)
        registered_layouts.cache_clear()

    yield add
    registered_layouts.cache_clear()
    sys.modules.pop("maskrecords.formats.added", None)


def with_attribute(line):
    return EXAMPLE.replace('    name = "rects"\n', f'    name = "rects"\n    {line}\n')


def test_the_guide_s_format_is_detected_and_named(add_format, tmp_path):
    write(tmp_path, SOURCE)
    add_format(EXAMPLE)
    for found in (read(tmp_path), read(tmp_path, layout="rects"), read(tmp_path / "a.rect")):
        assert (found.survey.layout, found.areas) == ("rects", {"a": [("cell", 6), ("cell", 10)]})


def test_formats_of_one_rank_are_never_guessed_between(add_format, tmp_path):
    add_format(EXAMPLE)
    with pytest.raises(UsageError, match="--layout parallel or --layout rects"):
        read(write(tmp_path, SOURCE | MASKS))


@pytest.mark.parametrize(
    ("line", "winner"),
    [
        ("rank = Rank.BOXES", "parallel"),
        ("rank = Rank.CONCLUSIVE", "rects"),
        ('refines = ("parallel",)', "rects"),
    ],
)
def test_rank_and_refinement_decide(add_format, tmp_path, line, winner):
    add_format("from maskrecords.layouts import Rank\n" + with_attribute(line))
    assert read(write(tmp_path, SOURCE | MASKS), allow_unused="*").survey.layout == winner


def test_the_manual_s_layout_of_one_document(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/own-layout.md").read_text()
    blocks = re.findall(r"^```python\n(.*?)^```", manual, re.MULTILINE | re.DOTALL)
    (tmp_path / "atlas.py").write_text(blocks[-1])
    atlas = '{"a.png": [["cell", [[1, 0], [3, 0], [3, 3], [1, 3]]]], "b": [], "gone.png": []}'
    files = dict.fromkeys(["pics/a.png", "pics/b.png", "pics/c.png"], PHOTO) | {"x.json": atlas}
    found = read(write(tmp_path / "src", files), layout=f"{tmp_path}/atlas.py:Atlas")
    assert found.areas == {"pics/a": [("cell", 6)], "pics/b": []}
    assert (found.survey.skipped, list(found.rejected)) == (["pics/c"], ["x.json"])


def test_a_name_cannot_be_taken_twice(add_format):
    add_format(with_attribute('name = "coco"'))
    with pytest.raises(TypeError, match="both named 'coco'"):
        registered_layouts()


def test_refinements_name_formats_that_exist():
    layouts = registered_layouts()
    assert {name for kind in layouts.values() for name in kind.refines} <= layouts.keys()
