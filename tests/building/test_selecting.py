"""Choosing samples and classes, as far as a scan or a dry run shows it."""

import dataclasses
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage

import maskrecords
from maskrecords import UsageError
from maskrecords.building import plan_build
from maskrecords.layouts import Entry, Layout
from tests.support.division import scanned, small_limits
from tests.support.drawn_formats import ALL_WRITERS
from tests.support.formats import (
    found_labels,
    number_of,
    random_scene,
    run_lengths,
    true_labels,
)
from tests.support.surveys import PHOTO, SHAPE, block, ids, write

SCENE = random_scene(np.random.default_rng(0), 24)


def dry_run(src, **options):
    return maskrecords.build(src, "never written", dry_run=True, workers=0, **options)


def decoded(src, **options):
    """Returns the samples that a build would write."""
    encoder = plan_build(src, workers=0, **options).encoder
    return [one for entry in scanned(src, **options)[0]["samples"] for one in encoder.decode(entry)]


def keys(src, **options):
    return {one.key for one in scanned(src, **options)[0]["samples"]}


def pairs(*names, mask=None):
    masks = {f"masks/{name}.png": block() if mask is None else mask for name in names}
    return masks | {f"images/{name}.png": PHOTO for name in names}


@pytest.mark.slow
@pytest.mark.parametrize("layout", ALL_WRITERS)
def test_every_layout_gives_the_chosen_samples_and_classes(tmp_path, layout):
    files = ALL_WRITERS[layout](SCENE)
    src, stem = write(tmp_path, files), "ulm_{}_*" if layout == "cityscapes" else "shot{}.png"
    cat, dog = ("person", "car") if layout == "cityscapes" else ("cat", "dog")
    options = {"include": [stem.format("?"), stem.format("1?")], "exclude": stem.format(3)}
    if layout != "images":
        options |= {"map": {cat: "pet", dog: "wolf"}, "keep": "pet"}

    expected = {}
    for shot in SCENE.shots[:3] + SCENE.shots[4:20]:
        label, things = true_labels(layout, shot)
        if label != dog:
            expected[shot.number] = label and "pet", [("pet", b) for n, b in things if n == cat]
    samples = decoded(src, **options)
    assert {number_of(s.image): found_labels(s.label, s.instances) for s in samples} == expected

    result = dry_run(src, **options)
    assert result.classes + result.labels == ["pet"] * (layout != "images")
    assert (result.files["listed"], result.rejected, result.problems) == (len(files), 0, [])
    whole, _ = scanned(src, limit=5, **options)
    with small_limits():
        divided, parts = scanned(src, limit=5, **options)
    assert (parts > 1, len(whole["samples"])) == (True, 5)
    assert divided == whole
    assert whole["files"].unused == len(whole["unused"]) >= 19


@pytest.mark.parametrize(
    ("glob", "expected"),
    [
        ("x", "a/x b/x"),
        ("X.png", "a/x b/x"),
        ("a/", "a/x a/y[1] b/a/z"),
        ("./a", "a/x a/y[1]"),
        ("images/b/*.png", "b/x"),
        ("images/b/x", "b/x"),
        ("y[1]", "a/y[1]"),
        ("src/images/b/a/", "b/a/z"),
        ("{src}/images/a/x.png", "a/x"),
    ],
)
def test_a_glob_names_keys_images_or_folders(tmp_path, monkeypatch, glob, expected):
    src = write(tmp_path / "src", pairs("a/x", "a/y[1]", "b/x", "b/a/z"))
    monkeypatch.chdir(tmp_path)
    plan = plan_build(src, workers=0, exclude=glob.format(src=src))
    left_out = {f"{kind}/{key}.png" for key in expected.split() for kind in ("images", "masks")}
    assert {one.path: one.reason for one in plan.unused()} == dict.fromkeys(
        left_out, "Its sample is left out by --exclude."
    )
    assert plan.files == (8, 8 - len(left_out), 0, 0, len(left_out))
    assert not plan.options.exclude[0].startswith(("/", "src"))


def test_what_is_excluded_neither_stops_a_build_nor_is_rejected(tmp_path):
    files = pairs("a", "b") | pairs("odd/c", mask=ids(1, 2, 3))
    files |= {"masks/stray.png": block(), "images/odd/c.mat": b"MATLAB"}
    result = dry_run(write(tmp_path, files), exclude=["odd", "masks/stray.png"])
    assert (result.samples, result.rejected, result.problems) == (2, 0, [])
    assert result.files == {"listed": 8, "used": 4, "rejected": 0, "ignored": 0, "unused": 4}
    assert "Left out 2 samples by --exclude: masks/stray.png, odd/c." in result.notes


@pytest.mark.parametrize("glob", ["val/", "shot1*"])
def test_parts_agree_on_documents_and_on_rejected_labels(tmp_path, glob):
    for layout in ("coco", "yolo"):
        files = ALL_WRITERS[layout](SCENE)
        src = write(tmp_path / layout, {k: v for k, v in files.items() if "shot12.png" not in k})
        whole, _ = scanned(src, exclude=glob)
        with small_limits():
            assert scanned(src, exclude=glob)[0] == whole
        assert whole["files"].rejected == 0
        documents = [one.path for one in whole["unused"] if one.path.endswith(".json")]
        assert len(documents) == ((layout, glob) == ("coco", "val/"))


def test_a_limit_is_spread_out_and_a_larger_one_adds_to_it(tmp_path):
    src = write(tmp_path, {f"{label}/{n}.png": PHOTO for label in "abcd" for n in range(25)})
    few, more = keys(src, limit=20), keys(src, limit=21)
    assert (len(few), len(more - few), len(keys(src, limit=100))) == (20, 1, 100)
    assert {key[0] for key in few} == set("abcd")
    assert "--limit chose 20 of 100 samples" in dry_run(src, limit=20).notes[0]
    assert dry_run(src, limit=1, exclude="b").labels == ["a", "c", "d"]


def test_keep_narrows_only_the_kind_that_it_names(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, pairs("a", "b")))
    columns = {"path": ["images/a.png", "images/b.png"], "mask": ["masks/a.png", "masks/b.png"]}
    frame = pd.DataFrame(columns | {"label": ["x", "y"]})

    def chosen(**options):
        return [(s.label, [i.label for i in s.instances]) for s in decoded(frame, **options)]

    assert chosen(keep="y") == [("y", ["object"])]
    assert chosen(map="object=cell", keep="cell") == [("x", ["cell"]), ("y", ["cell"])]
    assert chosen(map=["x=y", "y=x", "object="]) == [("y", []), ("x", [])]


def test_class_maps_are_named_merged_and_ignored(tmp_path):
    values = ids(1, 2, 3, 4)
    src = write(tmp_path / "src", pairs("a", mask=values))
    config = write(tmp_path, {"c.yaml": "map: {4: road, 1: car, 2: road, 3: ~}"}) / "c.yaml"
    assert dry_run(src, mask_values="classes", config=config).classes == ["car", "road"]
    assert dry_run(src, mask_values="classes", keep=[4, 1, 2]).classes == ["4", "1", "2"]

    renames = {4: "road", 1: "background", 2: "road", 3: "__ignore__"}
    (sample,) = decoded(src, mask_values="classes", map=renames, keep="road")
    (road,) = sample.instances
    assert road.is_region
    assert_array_equal(road.to_mask(), (values == 2) | (values == 4))
    assert_array_equal(sample.ignore_mask(), values == 3)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"include": ["shot1", "shot99"]}, "found 'shot99'.*the key 'shot0'"),
        ({"exclude": "*.json"}, "--allow-unused"),
        ({"include": "shot1", "exclude": "train"}, "all are left out by --exclude and --include"),
        ({"keep": "Dogs"}, "found 'Dogs'. Did you mean 'dog'"),
        ({"keep": "cat,dog"}, "once for each"),
        ({"map": "bird=cat", "limit": 1}, "found 'bird'. There are 'cat', 'dog'"),
        ({"map": "cat=pet", "keep": "cat"}, "Keep 'pet'"),
        ({"map": ["cat=a", "cat=b"]}, "one new name"),
        ({"map": "cat"}, "OLD=NEW"),
    ],
)
def test_a_mistake_is_an_error(tmp_path, options, said):
    with pytest.raises(UsageError, match=said):
        plan_build(write(tmp_path, ALL_WRITERS["coco"](SCENE)), workers=0, **options)


SPECKS = np.random.default_rng(0).random(SHAPE) < 0.25


@dataclasses.dataclass(frozen=True)
class Specks:
    def draw(self, frame, labels):
        labels.add_mask("cell", SPECKS)
        labels.add_mask("swarm", SPECKS, is_crowd=True)


class Own(Layout):
    def scan(self):
        return [Entry(file.path, (file,), (Specks(),)) for file in self.source.files]


def test_a_class_that_only_decoding_shows_is_checked_then(tmp_path):
    src = write(tmp_path, {"a.png": PHOTO, "b.png": PHOTO})
    assert dry_run(src, layout=Own, map="swarm=", keep="cell").classes == ["cell"]
    with pytest.raises(UsageError, match="Did you mean 'cell'"):
        dry_run(src, layout=Own, keep="cel")
    notes = dry_run(src, layout=Own, keep=["cell", "rare"], limit=1).notes
    assert any("'rare', which was found in no sample" in note for note in notes)


@pytest.mark.parametrize(
    ("files", "options", "has_note"),
    [
        (pairs("a", mask=SPECKS), {}, True),
        (pairs("a", mask=SPECKS * np.uint8(3)), {"mask_values": "classes"}, False),
        (
            {"a.png": PHOTO, "masks.csv": f"id,rle\na,{run_lengths(SPECKS)}"},
            {"rle_order": "columns"},
            True,
        ),
        ({"a.png": PHOTO}, {"layout": Own, "map": "cell=dot"}, False),
    ],
)
def test_masks_are_split_into_their_connected_areas(tmp_path, files, options, has_note):
    src = write(tmp_path, files)
    numbers, count = ndimage.label(SPECKS, np.ones((3, 3)))
    (sample,) = decoded(src, split_objects=True, **options)
    objects = [one.to_mask() for one in sample.instances if not (one.is_crowd or one.is_region)]
    assert_array_equal(objects, [numbers == number for number in range(1, count + 1)])
    assert len(sample.instances) == count + ("layout" in options)
    assert ("--split-objects" in str(dry_run(src, **options).notes)) == has_note
    notes = str(dry_run(src, split_objects=True, **options).notes)
    assert "--split-objects" not in notes
    assert "each file is one instance" not in notes


def test_objects_that_the_source_tells_apart_stay_whole(tmp_path):
    pieces = [[1, 1, 4, 1, 4, 4, 1, 4], [8, 8, 11, 8, 11, 11, 8, 11]]
    document = {
        "images": [{"id": 1, "file_name": "a.png"}],
        "annotations": [{"image_id": 1, "category_id": 1, "segmentation": pieces}],
        "categories": [{"id": 1, "name": "cat"}],
    }
    src = write(tmp_path, {"a.png": PHOTO, "coco.json": json.dumps(document)})
    assert [one.area for one in decoded(src, split_objects=True)[0].instances] == [18]
    assert "--split-objects changed nothing" in str(dry_run(src, split_objects=True).notes)
