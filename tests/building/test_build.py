import json
import shutil

import numpy as np
import pytest
from PIL import Image

import maskrecords
from tests.support.folders import file_contents
from tests.support.sources import (
    Truth,
    assert_samples_equal_truths,
    nearest,
    save_image,
    write_sample,
    write_source,
)


def test_without_a_size_every_pixel_and_mask_is_kept(built):
    assert_samples_equal_truths(maskrecords.read_samples(built.out), built.truths)


def test_boxes_and_areas_are_those_of_the_masks(built):
    for instance in (i for s in maskrecords.read_samples(built.out) for i in s.instances):
        pixels = np.argwhere(instance.to_mask())
        corners = np.array([pixels.min(axis=0), pixels.max(axis=0) + 1])
        assert instance.area == len(pixels)
        assert instance.pixel_box == tuple(corners.ravel())
        assert instance.box == tuple((corners / instance.shape).ravel())


@pytest.mark.parametrize(
    ("resize", "scaled", "origin", "size"),
    [
        ("fit", (10, 20), (0, 0), (20, 20)),
        ("stretch", (20, 20), (0, 0), (20, 20)),
        ("crop", (20, 40), (0, 10), (20, 20)),
        ("short-side", (20, 40), (0, 0), (20, 40)),
    ],
)
@pytest.mark.slow
def test_resizing_equals_pillow_and_the_mask_rule(tmp_path, resize, scaled, origin, size):
    truths = write_source(tmp_path / "src", 6, shapes=[(45, 90)])
    speck = np.zeros((45, 90), bool)
    speck[0, 0] = True
    truths["s000"].masks.append(("speck", speck))
    write_sample(tmp_path / "src", "s000", truths["s000"])
    result = maskrecords.build(
        tmp_path / "src", tmp_path / "out", size=20, resize=resize, workers=0
    )

    def place(pixels):
        window = pixels[origin[0] :, origin[1] :][: size[0], : size[1]]
        padding = [(0, wanted - side) for wanted, side in zip(size, window.shape, strict=False)]
        return np.pad(window, padding + [(0, 0)] * (window.ndim - 2))

    expected = {}
    for key, truth in truths.items():
        image = Image.fromarray(truth.image).resize(scaled[::-1], Image.Resampling.BILINEAR)
        masks = [(name, place(nearest(mask, scaled))) for name, mask in truth.masks]
        expected[key] = Truth(place(np.asarray(image)), [m for m in masks if m[1].any()])
    samples = list(maskrecords.read_samples(tmp_path / "out"))
    assert_samples_equal_truths(samples, expected)
    lost = sum(len(truths[key].masks) - len(expected[key].masks) for key in truths)
    assert result.tallies["instances removed by resizing"] == lost > 0
    geometry = samples[0].geometry
    assert (geometry.original, geometry.scaled, geometry.origin) == ((45, 90), scaled, origin)


def test_a_strip_that_would_scale_past_the_limit_is_rejected(tmp_path):
    write_source(tmp_path / "src", 1, shapes=[(1, 20_000)])
    with pytest.raises(maskrecords.DataError, match="once scaled, found 256x5120000"):
        maskrecords.build(tmp_path / "src", tmp_path / "out", size=256, resize="crop", workers=0)


@pytest.mark.slow
def test_tiles_keep_their_origin_and_their_image_s_split(built, tmp_path):
    result = maskrecords.build(built.src, tmp_path, size=16, resize="tile", overlap=4, workers=0)
    splits = {sample.key: sample.split for sample in maskrecords.read_samples(built.out)}
    covered = {key: np.zeros(truth.image.shape[:2], bool) for key, truth in built.truths.items()}
    tiles = list(maskrecords.read_samples(tmp_path))
    for tile in tiles:
        key, (top, left) = tile.key.partition("@")[0], tile.geometry.origin
        window = np.s_[top : top + 16, left : left + 16]
        assert (tile.key, tile.split) == (f"{key}@{top}_{left}", splits[key])
        np.testing.assert_array_equal(tile.image, built.truths[key].image[window])
        masks = [mask[window] for _, mask in built.truths[key].masks if mask[window].any()]
        np.testing.assert_array_equal([i.to_mask() for i in tile.instances], masks)
        covered[key][window] = True
    assert all(mask.all() for mask in covered.values())
    assert (result.samples, result.decoded) == (len(tiles), 20)


def test_the_command_prints_one_json_object_and_a_summary_beside_it(cli, own):
    outcome = cli("build", own.src, own.out, "--workers", 0, "--json")
    instances = sum(len(truth.masks) for truth in own.truths.values())
    expected = {"samples": 20, "instances": instances, "rejected": 0, "decoded": 0}
    assert outcome.status == 0
    assert expected.items() <= outcome.json.items()
    assert sum(outcome.json["splits"].values()) == 20
    assert "samples with no mask or label: 4" in outcome.err


def test_a_dry_run_writes_nothing_and_shows_what_would_not_pair(cli, own, tmp_path):
    shutil.rmtree(own.src / "s001" / "images")
    outcome = cli("build", own.src, tmp_path / "new", "--dry-run")
    assert outcome.status == 0
    assert not (tmp_path / "new").exists()
    assert "sample-folders" in outcome.err
    for text in ("samples    19", "cell, dust", "Rejected: s001"):
        assert text in outcome.out


def spoil_three(src):
    (src / "s000/images/image.png").write_bytes(b"<html>")
    save_image(src / "s001/masks/cell/0000.png", np.ones((5, 7), bool))
    shutil.rmtree(src / "s002/images")


def test_bad_samples_are_rejected_by_name_and_the_rest_is_written(own):
    spoil_three(own.src)
    result = maskrecords.build(own.src, own.out, max_rejected=0.15, workers=0)
    lines = map(json.loads, (own.out / "rejected.jsonl").read_text().splitlines())
    reasons = {line["path"]: line["reason"] for line in lines}
    assert (result.samples, result.rejected) == (17, 3)
    assert "<html>" in reasons["s000/images/image.png"]
    assert "(33, 21)" in reasons["s001/masks/cell/0000.png"]
    assert "(5, 7)" in reasons["s001/masks/cell/0000.png"]
    assert "expected an image" in reasons["s002"]
    again = maskrecords.build(own.src, own.out, max_rejected=0.15, workers=0)
    assert (again.rejected, again.decoded, again.changed) == (3, 0, False)


def test_too_many_rejections_leave_the_earlier_data_set_as_it_was(cli, own):
    before = file_contents(own.out)
    spoil_three(own.src)
    outcome = cli("build", own.src, own.out, "--workers", 0, "--max-rejected", 0.1)
    assert outcome.status == 1
    assert "3 of 20 samples" in outcome.err
    assert len((own.out / "rejected.jsonl").read_text().splitlines()) == 3
    del before["rejected.jsonl"]
    assert before.items() <= file_contents(own.out).items()
    assert_samples_equal_truths(maskrecords.read_samples(own.out), own.truths)


def test_a_source_with_no_samples_fails_and_creates_nothing(cli, tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "notes.txt").write_text("to do")
    outcome = cli("build", tmp_path / "src", tmp_path / "out", "--workers", 0)
    assert outcome.status == 1
    assert "images" in outcome.err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["manifest.json", "rejected.jsonl", "shards/a.tfrecord"])
def test_someone_else_s_file_is_never_replaced(built, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text('{"mine": true}')
    with pytest.raises(maskrecords.MaskRecordsError, match=name.split("/")[0]):
        maskrecords.build(built.src, tmp_path, workers=0)
    assert file_contents(tmp_path) == {name: b'{"mine": true}'}


@pytest.mark.slow
def test_other_files_in_a_data_set_survive_builds_and_prunes(own):
    names = ["notes.txt", "shards/mine.tfrecord", "versions/a.json", "transforms/x", ".work/y.json"]
    for name in names:
        (own.out / name).parent.mkdir(exist_ok=True)
        (own.out / name).write_text("mine")
    maskrecords.build(own.src, own.out, splits="train=1", workers=0)
    maskrecords.prune(own.out)
    assert [(own.out / name).read_text() for name in names] == ["mine"] * len(names)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--szie", "8"], "Did you mean --size?"),
        (["--size", "big"], "--size: expected a size"),
        (["--depth", "12"], "8 or 16"),
        (["--splits", "train=0.5"], "add up to 1"),
        (["--splits", "../x=1"], "letters"),
        (["--max-rejected", "5"], "less than or equal to 1"),
        (["--preprocessing-fn", "nowhere:f"], "nowhere:f"),
        (["--image-format", "jpeg", "--channels", "4"], "1 or 3 channels"),
        (["--direct_num_workers", "many"], "direct_num_workers"),
        (["--runner", "Nonesuch"], "Nonesuch"),
        (["stray"], "stray"),
    ],
)
def test_a_wrong_call_exits_with_2_and_writes_nothing(cli, built, tmp_path, arguments, message):
    outcome = cli("build", built.src, tmp_path / "out", "--workers", 0, *arguments)
    assert outcome.status == 2
    assert message in outcome.err
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_dsb_equals_pillow_s_reading_of_every_file(dsb, tmp_path):
    result = maskrecords.build(dsb, tmp_path)
    assert (result.samples, result.instances, result.rejected) == (664, 28_986, 0)
    foreground = overlapping = 0
    for sample in maskrecords.read_samples(tmp_path):
        (image,) = (dsb / sample.key / "images").iterdir()
        assert np.array_equal(sample.image, Image.open(image).convert("RGB"))
        union = np.zeros(sample.image.shape[:2], bool)
        files = sorted((dsb / sample.key / "masks").iterdir())
        for instance, file in zip(sample.instances, files, strict=True):
            mask = np.asarray(Image.open(file)) > 0
            assert np.array_equal(instance.to_mask(), mask), file
            union |= mask
        area = sum(instance.area for instance in sample.instances)
        foreground += area
        overlapping += area > union.sum()
    assert (foreground, overlapping) == (13_712_958, 6)


@pytest.mark.slow
def test_stored_rejections_have_the_fields_of_the_first_release(own):
    next(own.src.glob("*/images/*")).write_bytes(b"no image")
    maskrecords.build(own.src, own.out, workers=0, max_rejected=1)
    [rejected] = maskrecords.open_dataset(own.out).rejections()
    assert rejected.fingerprint
    assert rejected.model_dump() == json.loads((own.out / "versions/2.rejected.jsonl").read_text())


@pytest.mark.slow
def test_classes_that_are_named_by_value_are_numbered_in_its_order(tmp_path):
    """The scan looks at only some of the masks."""
    values = range(1, 111)
    for value in values:
        save_image(tmp_path / f"src/images/{value}.png", np.zeros((4, 4), np.uint8))
        save_image(tmp_path / f"src/masks/{value}.png", np.tri(4, dtype=np.uint8) * value)
    maskrecords.build(tmp_path / "src", tmp_path / "out", mask_values="classes", workers=0)
    classes = maskrecords.open_dataset(tmp_path / "out").manifest.classes
    assert [(one.id, one.name, one.source_id) for one in classes] == [
        (value, str(value), value) for value in values
    ]


def test_a_build_says_so_if_its_options_leave_every_mask_empty(tmp_path):
    write_source(tmp_path / "src", 3)
    result = maskrecords.build(tmp_path / "src", tmp_path / "out", workers=0, ignore=255)
    assert result.instances == 0
    assert any(note.startswith("Every mask is empty") for note in result.notes)
