"""One large scan is divided by regions, and no pixel is in two of them."""

import collections
import dataclasses
import re
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import maskrecords
from maskrecords.building.options import BuildOptions
from tests.support.folders import records_by_key
from tests.support.surveys import write

TILES = {"size": 16, "resize": "tile", "overlap": 4, "workers": 0}
SCAN = np.random.default_rng(0).integers(0, 256, (150, 171, 3), np.uint8)
MASK = (SCAN[..., 0] > 200).astype(np.uint8) * 255


def times_covered(shape, geometries_by_owner):
    """Returns for each pixel how many owners have a tile on it."""
    counts = np.zeros(shape, int)
    for geometries in geometries_by_owner.values():
        covered = np.zeros(shape, bool)
        for one in geometries:
            (top, left), (height, width) = one.origin, one.size
            covered[top : top + height, left : left + width] = True
        counts += covered
    return counts


def pairs(least, most):
    return st.tuples(st.integers(least, most), st.integers(least, most))


@given(pairs(1, 50), pairs(3, 9), st.integers(0, 2), st.integers(9, 25))
def test_each_pixel_is_in_the_tiles_of_exactly_one_region(shape, size, overlap, side):
    shapes = BuildOptions(size=size, resize="tile", overlap=overlap, split_regions=side).shapes()
    regions = collections.defaultdict(list)
    for tile in shapes.geometries(shape):
        regions[name := shapes.region_of(tile.tile_key("a@b"))].append(tile)
        for corner in (tile.origin, np.add(tile.origin, tile.content) - 1):
            assert name == "@region{}_{}".format(*(place // side * side for place in corner))
    assert (times_covered(shape, regions) == 1).all()


@pytest.mark.parametrize(
    ("options", "said"), [({}, "--resize tile"), (TILES, "at least the tile's side, 16")]
)
def test_regions_must_hold_tiles(options, said):
    with pytest.raises(maskrecords.UsageError, match=said):
        BuildOptions(split_regions=8, **options)


@pytest.fixture(scope="module")
def advised(tmp_path_factory):
    """A scan that was built as the note of a plain build advises."""
    folder = tmp_path_factory.mktemp("scan")
    src = write(folder / "src", {"images/scan.png": SCAN, "masks/scan.png": MASK})
    plain = maskrecords.build(src, folder / "out", **TILES)
    side = re.search(r"No sample went to .* --split-regions (\d+)", "\n".join(plain.notes))[1]
    return folder, maskrecords.build(src, folder / "out", split_regions=side, **TILES)


def assert_no_pixel_is_shared(out, field):
    tiles = collections.defaultdict(list)
    for sample in maskrecords.read_samples(out):
        tiles[getattr(sample, field)].append(sample.geometry)
        window = tuple(slice(start, start + 16) for start in sample.geometry.origin)
        padding = [(0, 16 - length) for length in MASK[window].shape]
        np.testing.assert_array_equal(sample.image, np.pad(SCAN[window], [*padding, (0, 0)]))
        found = sum((one.to_mask() for one in sample.instances), np.zeros((16, 16)))
        np.testing.assert_array_equal(found, np.pad(MASK[window] > 0, padding))
    assert (times_covered(MASK.shape, tiles) == 1).all()
    return {name: len(found) for name, found in tiles.items()}


@pytest.mark.slow
def test_the_advice_leads_to_splits_that_share_no_pixel(advised):
    folder, result = advised
    assert assert_no_pixel_is_shared(folder / "out", "split") == result.splits
    assert result.splits["eval"] / result.samples == pytest.approx(0.2, abs=0.02)
    assert not [note for note in result.notes if "No sample went" in note]
    assert len(maskrecords.open_dataset(folder / "out", keys=["scan"]).rows()) == result.samples


@pytest.mark.slow
def test_regions_go_to_folds_without_decoding_and_the_statistics_follow(advised, tmp_path):
    out = shutil.copytree(advised[0], tmp_path / "copy") / "out"
    result = maskrecords.update(out, folds=5, split_seed=3, workers=0)
    sizes = assert_no_pixel_is_shared(out, "fold")
    assert (result.decoded, result.folds) == (0, [sizes[fold] for fold in range(5)])
    assert max(result.folds) - min(result.folds) <= 4
    train = [
        sample.image[tuple(map(slice, sample.geometry.content))].reshape(-1, 3)
        for sample in maskrecords.read_samples(out, "train")
    ]
    statistics = maskrecords.open_dataset(out).manifest.statistics
    np.testing.assert_allclose(statistics.mean, np.concatenate(train).mean(axis=0), rtol=1e-5)


@pytest.mark.slow
def test_regions_stay_where_they_are_through_a_repair_an_edit_and_another_scan(advised, tmp_path):
    folder = shutil.copytree(advised[0], tmp_path / "copy")
    out, before = folder / "out", records_by_key(folder / "out")
    (out / maskrecords.open_dataset(out).shards("eval")[0].path).unlink()
    assert maskrecords.update(out, workers=0).decoded == 1
    assert records_by_key(out) == before

    added = {"images/new.png": SCAN[:60], "masks/new.png": MASK[:60]}
    write(folder / "src", added | {"masks/scan.png": MASK[::-1].copy()})
    result = maskrecords.update(out, workers=0)
    after = records_by_key(out)
    assert (result.decoded, result.changes["moved"]) == (2, 0)
    assert all(after[key][0] == split for key, (split, _) in before.items())
    assert {split for key, (split, _) in after.items() if key not in before} == {"train", "eval"}

    for name in added:
        (folder / "src" / name).unlink()
    forecast = maskrecords.update(out, dry_run=True, max_removed=0.5)
    assert (forecast.removed, forecast.problems) == (1, [])


@pytest.mark.slow
def test_only_the_regions_that_go_to_train_lose_empty_tiles(tmp_path):
    mask = np.zeros((160, 160), np.uint8)
    mask[::32, ::32] = 255
    files = {"images/a.png": np.full_like(mask, 9), "masks/a.png": mask}
    src, out = write(tmp_path / "src", files), tmp_path / "out"
    options = TILES | {"overlap": 0, "split_regions": 32, "drop_empty": 1}
    assert maskrecords.build(src, out, **options).splits == {"train": 20, "eval": 5 * 4}
    result = maskrecords.update(out, workers=0, max_rejected=0.5)
    assert (result.decoded, result.changed) == (0, False)


def scans(folder, **shapes):
    files = {}
    for name, (height, width) in shapes.items():
        files[f"images/{name}.png"] = SCAN[:height, :width]
        files[f"masks/{name}.png"] = MASK[:height, :width]
    return write(folder / "src", files)


def tiles_by_split(out):
    tiles = collections.defaultdict(list)
    for sample in maskrecords.read_samples(out):
        geometry = sample.geometry
        tiles[sample.split].append(dataclasses.replace(geometry, size=geometry.content))
    return tiles


def warns_of_a_leak(result):
    return any("may have seen" in note for note in result.notes)


@pytest.mark.slow
def test_a_place_has_one_split_in_images_of_other_sizes_and_after_they_grow(tmp_path):
    src, out = scans(tmp_path, x_1=(100, 100), x_2=(110, 118)), tmp_path / "out"
    maskrecords.build(src, out, split_regions=32, group_by="^(x)_", **TILES)
    before = tiles_by_split(out)
    scans(tmp_path, x_1=(150, 171))
    assert not warns_of_a_leak(maskrecords.update(out, workers=0))
    both = {split: before[split] + tiles for split, tiles in tiles_by_split(out).items()}
    assert (times_covered(MASK.shape, both) == 1).all()


@pytest.mark.slow
def test_an_update_joins_its_flags_to_the_stored_ones_and_warns_of_a_new_division(tmp_path):
    src, out = scans(tmp_path, scan=(96, 96)), tmp_path / "out"
    maskrecords.build(src, out, size=16, workers=0)
    for change, warns in [
        ({"resize": "tile"}, False),
        ({"overlap": 2}, False),
        ({"split_regions": 32, "splits": "train=0.7,test=0.3"}, True),
        ({"resize": "tile"}, False),
        ({"split_regions": 16}, True),
        ({"split_seed": 1}, True),
    ]:
        assert warns_of_a_leak(maskrecords.update(out, workers=0, **change)) == warns, change
    assert maskrecords.open_dataset(out).manifest.options["overlap"] == 2


@pytest.mark.slow
def test_a_build_that_leaves_out_the_tiles_is_told_to_give_them_again(advised, tmp_path):
    folder = shutil.copytree(advised[0], tmp_path / "copy")
    notes = maskrecords.build(folder / "src", folder / "out", workers=0).notes
    flags = re.search(r"Build again with (.*)\.", "\n".join(notes))[1]
    options = {name.replace("-", "_"): value for name, value in re.findall(r"--(\S+) (\S+)", flags)}
    again = maskrecords.build(folder / "src", folder / "out", workers=0, **options)
    assert again.splits == advised[1].splits


@pytest.mark.slow
def test_a_note_names_the_split_that_got_the_slivers(tmp_path):
    src = scans(tmp_path, scan=(65, 65))
    result = maskrecords.build(src, tmp_path / "out", split_regions=32, **TILES | {"overlap": 0})
    assert any("edge leave eval with fewer pixels" in note for note in result.notes)
