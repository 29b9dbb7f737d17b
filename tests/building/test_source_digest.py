"""A scheduler's cache hashes a source before a build, and compares that with the hash after it."""

import pytest

import maskrecords
from maskrecords.building.options import BuildOptions
from maskrecords.building.scanning.source_digest import source_digest
from tests.support.golden_sources import SOURCES, mask, photo, write_golden_source
from tests.support.golden_tools import TOOL_SOURCES

pytestmark = pytest.mark.slow

_IMAGES = {"images/a.png": photo(0), "images/b.png": photo(1)}
_VALUES = _IMAGES | {"masks/a.png": mask(1, 2), "masks/b.png": mask(2, 7)}
_COLOURS = _IMAGES | {"masks/a.png": mask((255, 0, 0), (0, 0, 255)), "masks/b.png": mask((9, 9, 0))}
_BLANK = _IMAGES | {"masks/a.png": mask(0), "masks/b.png": mask(0)}
_WITHOUT_A_CLASS_TABLE = {
    "values": (_VALUES, {"mask_values": "classes"}),
    "chosen values": (_VALUES, {"mask_values": "classes", "keep": "2", "ignore": "7"}),
    "renamed values": (_VALUES, {"mask_values": "classes", "map": "1=cell"}),
    "instances": (_VALUES, {"mask_values": "instances"}),
    "colours": (_COLOURS, {"mask_values": "classes"}),
    "blank": (_BLANK, {"mask_values": "classes"}),
}
_ALL = SOURCES | TOOL_SOURCES | _WITHOUT_A_CLASS_TABLE


def digest(folder, options):
    return source_digest(str(folder / "src"), str(folder / "out"), BuildOptions(**options))


@pytest.mark.parametrize("name", _ALL)
def test_a_build_does_not_change_the_digest_of_its_source(name, tmp_path):
    options = write_golden_source(name, tmp_path / "src", _ALL)
    before = digest(tmp_path, options)
    maskrecords.build(tmp_path / "src", tmp_path / "out", **options)
    assert digest(tmp_path, options) == before


@pytest.mark.parametrize(
    ("name", "path", "content"),
    [
        ("values", "masks/b.png", mask(2, 8)),
        ("values", "classes.txt", b"0 background\n1 a\n2 b\n7 c"),
        ("class-values", "classes.txt", b"background\nroad\ncar\nbus"),
        ("yolo", "data.yaml", b"names: [cat, dog, unused]\ntrain: images"),
    ],
    ids=["mask", "new table", "longer table", "unused class"],
)
def test_a_change_of_classes_changes_it(name, path, content, tmp_path):
    options = write_golden_source(name, tmp_path / "src", _ALL)
    maskrecords.build(tmp_path / "src", tmp_path / "out", **options)
    before = digest(tmp_path, options)
    (tmp_path / "src" / path).write_bytes(content)
    assert digest(tmp_path, options) != before
