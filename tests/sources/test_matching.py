import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as coco

from maskrecords.layouts import Labels, Layout, MaskFiles, Source, find_images, pair_label_files
from maskrecords.samples import runs
from maskrecords.sources.matching.endings import PathEndings
from maskrecords.sources.options import SourceOptions
from tests.support.surveys import PHOTO, block, read, write

PARTS = st.lists(st.sampled_from("abc"), min_size=1, max_size=4)


@given(st.lists(PARTS, unique_by=tuple), PARTS)
def test_the_closest_paths_are_those_that_share_the_longest_ending(paths, wanted):
    def shared(path):
        return max(n for n in range(5) if n == 0 or (len(path) >= n and path[-n:] == wanted[-n:]))

    def depth(path):
        return min(shared(path), len(wanted))

    most = max(map(depth, paths), default=0)
    expected = ["/".join(path) + ".PNG" for path in paths if most and depth(path) == most]
    assert PathEndings("/".join(path) + ".PNG" for path in paths).closest(wanted) == expected


def test_find_images(tmp_path):
    paths = ["images/v1/frame.png", "images/v2/frame.png", "images/v2/Only.png"]
    write(tmp_path, dict.fromkeys(paths, PHOTO) | {"list.txt": ""})
    source = Source(str(tmp_path), SourceOptions())
    expected = {
        "v1/frame.png": paths[:1],
        "C:\\data\\v2\\frame.png": paths[1:2],
        "only": paths[2:],
        "gone.png": [],
        "": [],
    }
    found = find_images(source, expected, source.find("list.txt"))
    assert {name: [file.path for file in files] for name, files in found.items()} == expected
    ambiguous = find_images(source, ["elsewhere/frame.png"], source.find("list.txt"))
    assert [file.path for file in ambiguous["elsewhere/frame.png"]] == paths[:2]


class Paired(Layout):
    def scan(self):
        files = self.source.documents("label")
        return pair_label_files(self, {file: MaskFiles((), "cell") for file in files})


def test_pair_label_files(tmp_path):
    files = dict.fromkeys(["train/images/a.png", "val/images/a.png", "val/images/new.png"], PHOTO)
    labels = ["train/labels/a.label", "val/images/A.label", "val/labels/gone.label"]
    found = read(write(tmp_path, files | dict.fromkeys(labels, "x")), layout=Paired)
    origins = {key: (entry.split, entry.origin) for key, entry in found.entries.items()}
    assert origins == {
        "train/a": ("train", labels[0]),
        "val/a": ("eval", labels[1]),
        "val/new": ("eval", ""),
    }
    assert list(found.rejected) == labels[2:]


@pytest.mark.parametrize("shape", [(1, 8), (1, 4, 2), (8,), (4, 2), (4, 1, 2)])
def test_one_polygon_needs_no_list_around_it(shape):
    labels = Labels()
    labels.add_polygons("a", np.reshape([1, 0, 3, 0, 3, 3, 1, 3], shape).tolist(), (12, 16))
    np.testing.assert_array_equal(labels.instances[0].to_mask(), block() > 0)
    assert not labels.tallies


@pytest.mark.filterwarnings("ignore:__array__ implementation")
def test_polygons_and_boxes():
    polygons = [[1, 1, 9.5, 2, 4, 8], [12, 3, 15, 3, 15, 9]]
    labels = Labels()
    labels.add_polygons("a", [polygons[0], np.reshape(polygons[1], (3, 2)), [1, 1]], (12, 16))
    labels.add_polygons("b", [[]], (12, 16))
    labels.add_box("c", (1, 0, 3, 3), (12, 16), is_crowd=True)
    polygon, box = labels.instances
    expected = coco.decode(coco.merge(coco.frPyObjects(polygons, 12, 16)))
    np.testing.assert_array_equal(runs.to_mask(polygon.runs, (12, 16)), expected)
    np.testing.assert_array_equal(runs.to_mask(box.runs, (12, 16)), block() > 0)
    assert (polygon.has_mask, box.has_mask, box.is_crowd) == (True, False, True)
    assert labels.tallies == {"degenerate polygons skipped": 2}
