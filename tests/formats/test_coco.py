import pickle

import hypothesis
import numpy as np
import pytest
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image
from pycocotools import mask as coco

from maskrecords.errors import DataError, UsageError
from maskrecords.native.run_lengths import expand_counts
from maskrecords.samples import rasterizing, runs
from tests.support.surveys import PHOTO, SHAPE, block, coloured, read, write

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation")
SQUARE = [2, 2, 6, 2, 6, 6, 2, 6]


def filled(polygons, shape=SHAPE):
    return coco.decode(coco.merge(coco.frPyObjects(polygons, *shape))) > 0


def document(*annotations, files=("a.jpg",), **more):
    return {
        "images": [
            {"id": n, "file_name": f, "height": 12, "width": 16} for n, f in enumerate(files)
        ],
        "annotations": [{"image_id": 0, "category_id": 0, **one} for one in annotations],
        "categories": [{"id": 7, "name": "dog"}, {"id": 0, "name": "cat"}],
        **more,
    }


def one_image(root, *annotations, **options):
    return read(write(root, {"a.jpg": PHOTO, "c.json": document(*annotations)}), **options)


@hypothesis.given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=50)))
def test_compressed_rle_gives_the_runs_of_the_mask(mask):
    code = coco.encode(np.asfortranarray(mask, np.uint8))["counts"]
    found = rasterizing.from_counts(expand_counts(code), mask.shape)
    np.testing.assert_array_equal(found, runs.from_mask(mask), strict=True)


@hypothesis.given(st.lists(st.tuples(*[st.floats(-30, 330)] * 2), min_size=3, max_size=9))
def test_polygons_are_filled_as_pycocotools_fills_them(points):
    flat, shape = np.ravel(points), (290, 301)
    found = rasterizing.from_polygon(flat, shape)
    np.testing.assert_array_equal(found, runs.from_mask(filled([flat.tolist()], shape)))


def test_every_kind_of_annotation(tmp_path):
    two = [SQUARE, [9, -5, 30, 4, 9, 9.5]]
    string = coco.encode(np.asfortranarray(block(1) // 255))["counts"].decode()
    found = one_image(
        tmp_path,
        {"segmentation": two, "iscrowd": 1},
        {"segmentation": {"size": SHAPE, "counts": string}, "category_id": 7},
        {"segmentation": {"size": SHAPE, "counts": [10, 5, 177]}, "iscrowd": 0},
        {"segmentation": [], "bbox": [1, 2, 4, 3]},
        {"segmentation": [[1, 1, 5, 5], [1, 1, 2, 2, 3, 3]], "bbox": [1, 1, 4, 4]},
        {"segmentation": [[-1e12, -1e12, 1e12, -1e12, 0, 1e12]]},
    )
    listed = np.isin(np.arange(192), range(10, 15)).reshape(SHAPE, order="F")
    box = np.pad(np.ones((3, 4), bool), ((2, 7), (1, 11)))
    np.testing.assert_array_equal(
        found.masks("a"), [filled(two), block(1) > 0, listed, box, box | True]
    )
    kinds = [(one.label, one.is_crowd, one.has_mask) for one in found.labels["a"].instances]
    assert kinds[:4] == [
        ("cat", True, True),
        ("dog", False, True),
        ("cat", False, True),
        ("cat", False, False),
    ]
    assert found.labels["a"].tallies == {"degenerate polygons skipped": 2}
    assert list(found.survey.classes) == [("dog", 7), ("cat", 0)]


@pytest.mark.parametrize(
    ("annotation", "said"),
    [
        ({"segmentation": [SQUARE], "category_id": 3}, "category_id 3"),
        ({"segmentation": {"size": [6, 8], "counts": [48]}}, "(6, 8)"),
        ({"segmentation": {"size": SHAPE, "counts": [5, 500]}}, "add up to 505"),
        ({"segmentation": {"size": SHAPE, "counts": [5, 5, 38]}}, "add up to 48"),
        ({"segmentation": {"size": SHAPE, "counts": "~~"}}, "damaged"),
        ({"segmentation": {"size": SHAPE}}, "without 'counts'"),
    ],
)
def test_a_faulty_annotation_rejects_its_image(tmp_path, annotation, said):
    found = one_image(tmp_path, annotation)
    assert not found.labels
    assert said in "".join(found.rejected.values())


def test_run_lengths_may_leave_out_the_last_zeros(tmp_path):
    found = one_image(tmp_path, {"segmentation": {"size": SHAPE, "counts": [14, 4]}})
    assert np.argwhere(found.masks("a")[0]).tolist() == [[row, 1] for row in range(2, 6)]


def test_what_does_not_pair_is_named(tmp_path):
    content = document({"bbox": [0, 0, 1, 1], "image_id": 9}, files=("a.jpg", "gone.jpg"))
    found = read(write(tmp_path, {"images/a.jpg": PHOTO, "images/b.jpg": PHOTO, "c.json": content}))
    assert found.areas == {"a": []}
    assert "id 9" in found.rejected["c.json"]
    assert "no such file" in found.rejected["gone.jpg"]
    assert "images/b.jpg" in found.notes


def test_keys_are_the_same_wherever_the_images_lie(tmp_path):
    content = document({"segmentation": [SQUARE]}, files=("day\\a.jpg",))
    write(
        tmp_path,
        {"set/annotations/c.json": content, "set/pics/day/a.jpg": PHOTO, "far/day/a.jpg": PHOTO},
    )
    file = tmp_path / "set/annotations/c.json"
    for found in (read(tmp_path / "set"), read(file), read(file, images=tmp_path / "far")):
        assert found.areas == {"day/a": [("cat", 16)]}


@pytest.mark.parametrize("name", ["{}/_annotations.coco.json", "annotations/instances_{}2017.json"])
def test_one_file_a_split_with_the_same_image_names(tmp_path, name):
    files = {"train/a.jpg": PHOTO, "train/b.jpg": PHOTO, "val/a.jpg": PHOTO}
    files[name.format("train")] = document({"segmentation": [SQUARE]}, files=("a.jpg", "b.jpg"))
    files[name.format("val")] = document({"bbox": [0, 0, 1, 1]}, files=("a.jpg", "b.jpg"))
    found = read(write(tmp_path, files))
    assert found.splits == {"train/a": "train", "train/b": "train", "val/a": "eval"}
    assert (found.areas["train/a"], found.areas["val/a"]) == ([("cat", 16)], [("cat", 1)])
    assert list(found.rejected) == ["b.jpg"]


def test_files_that_share_images(tmp_path):
    content = document({"segmentation": [SQUARE]})
    found = read(write(tmp_path, {"a.jpg": PHOTO, "train.json": content, "val.json": content}))
    assert (found.areas, found.splits) == ({"a": [("cat", 16)]}, {"a": "train"})
    assert "same files" in found.notes
    with pytest.raises(UsageError, match=r"different annotations in train\.json, val\.json"):
        read(write(tmp_path, {"val.json": document({"bbox": [0, 0, 1, 1]})}))


def test_panoptic(tmp_path):
    segments = [{"id": 1 + 2 * 256 + 3 * 65536, "category_id": 0}, {"id": 5, "category_id": 7}]
    content = document({"file_name": "a.png", "segments_info": segments})
    content["categories"][0]["isthing"] = 0
    files = {"val/a.jpg": PHOTO, "annotations/panoptic_val.json": content}
    found = read(
        write(tmp_path, files | {"annotations/panoptic_val/a.png": coloured((1, 2, 3), (5, 0, 0))})
    )
    assert (found.areas, found.ignored("a")) == ({"a": [("cat", 6), ("dog", 9)]}, 177)
    assert [one.is_region for one in found.labels["a"].instances] == [False, True]
    for src in (tmp_path, tmp_path / "annotations/panoptic_val.json"):
        with pytest.raises(UsageError, match=r"^--masks: expected a folder"):
            read(src, masks="typo")


def test_annotations_are_read_in_the_upright_frame(tmp_path):
    write(tmp_path, {"c.json": document({"segmentation": [SQUARE]})})
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(np.rot90(PHOTO)).save(tmp_path / "a.jpg", exif=exif)
    np.testing.assert_array_equal(read(tmp_path).masks("a"), [filled([SQUARE])])
    Image.fromarray(PHOTO).save(tmp_path / "a.jpg", exif=exif)
    assert "EXIF" in read(tmp_path).rejected["a.jpg"]


def test_a_class_may_be_ignored_or_background(tmp_path):
    both = {"segmentation": [SQUARE]}, {"bbox": [0, 0, 1, 1], "category_id": 7}
    found = one_image(tmp_path, *both, ignore="cat", background=7)
    assert (found.areas["a"], found.ignored("a"), found.classes) == ([], 16, [])


def test_one_changed_annotation_changes_one_entry(tmp_path):
    write(tmp_path, {"a.jpg": PHOTO, "b.jpg": PHOTO})
    versions = []
    for width in (1, 2.5):
        changed = {"bbox": [0, 0, width, 1], "image_id": 1}
        content = document({"segmentation": [SQUARE]}, changed, files=("a.jpg", "b.jpg"))
        versions.append(
            pickle.loads(pickle.dumps(read(write(tmp_path, {"c.json": content})).entries))
        )
    assert [repr(versions[0][key]) == repr(versions[1][key]) for key in "ab"] == [True, False]


def test_a_cut_file_is_not_taken_for_no_labels(tmp_path):
    with pytest.raises(DataError, match=r"c\.json: expected JSON"):
        read(write(tmp_path, {"a.jpg": PHOTO, "c.json": '{"images": [{"file_name": "a.j'}))


@pytest.mark.parametrize(
    "shape", [{"segmentation": [[0.1, 0.1, 0.9, 0.1, 1, 1]]}, {"bbox": [0.7, 0.7, 0.5, 0.5]}]
)
def test_coordinates_in_fractions_are_rejected(tmp_path, shape):
    assert "Multiply them" in one_image(tmp_path, shape).rejected["a.jpg"]
    assert not one_image(tmp_path, shape, {"segmentation": [SQUARE]}).rejected
