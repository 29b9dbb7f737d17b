"""Folders of NIfTI files, as public sets of scans name them."""

import re
import shlex

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from maskrecords.errors import UsageError
from tests.support.arrays import assert_is_the_scan, decode, nifti, scan, volume_in
from tests.support.surveys import read, write

IMAGE, MASK = scan(0)


def cases(*paths):
    return {
        path.format(n): nifti(MASK if re.search("seg|gtv", path) else IMAGE + place)
        for n in range(2)
        for place, path in enumerate(paths)
    }


@pytest.mark.parametrize(
    ("paths", "key", "name"),
    [
        (("case_{}/imaging.nii.gz", "case_{}/segmentation.nii.gz"), "case_0", "object"),
        (("s{}/ct.nii.gz", "s{}/segmentations/rib_left_2.nii.gz"), "s0", "rib_left_2"),
        (("images/s{}.nii.gz", "segs/s{}/rib_left_2.nii.gz"), "s0", "rib_left_2"),
        (("volume-{}.nii.gz", "segmentation-{}.nii.gz"), "volume-0", "object"),
    ],
)
def test_the_folders_of_well_known_sets_of_scans(tmp_path, paths, key, name):
    samples, rejected = decode(write(tmp_path, cases(*paths)))
    assert (len(samples), rejected) == (12, {})
    assert_is_the_scan(samples, key)
    assert {one.label for sample in samples.values() for one in sample.instances} == {name}


def test_the_images_in_a_cases_folder_are_its_channels(tmp_path):
    src = write(tmp_path, cases(*(f"p{{0}}/p{{0}}_{end}.nii.gz" for end in ("t2", "t1", "seg"))))
    image, mask = volume_in(decode(src)[0], "p1")
    assert_array_equal(image, np.stack([IMAGE + 1, IMAGE], -1))
    assert_array_equal(mask, MASK)
    assert_is_the_scan(decode(src, channel_files="t2")[0], "p1")
    with pytest.raises(UsageError, match="expected some of t1, t2"):
        decode(src, channel_files="t3")


def test_images_that_each_have_a_mask_are_no_channels(tmp_path):
    files = cases(*(f"p{{}}/{name}.nii.gz" for name in ("ed", "seg_ed", "es", "seg_es")))
    assert_is_the_scan(decode(write(tmp_path, files))[0], "p0/ed")


def test_volumes_named_as_masks_are_never_taken_for_images(tmp_path):
    files = {f"{name}.nii.gz": nifti(IMAGE) for name in ("eve", "bob", "seg_x", "seg_y")}
    with pytest.raises(UsageError, match="named as masks"):
        decode(write(tmp_path, files))


@pytest.mark.parametrize("start", ["p{0}/", "p{0}/p{0}_", "p{0}_nifti/p{0}_"])
def test_a_mask_is_known_by_its_values_and_never_becomes_a_channel(tmp_path, start):
    files = cases(f"{start}ct.nii.gz", f"{start}gtv.nii.gz")
    with pytest.raises(UsageError, match=r"look like masks.*gtv.*--masks"):
        decode(write(tmp_path, files))
    write(tmp_path, {f"{start}brain_mask.nii.gz".format(n): nifti(MASK[::-1]) for n in range(2)})
    with pytest.raises(UsageError, match="--channel-files ct: masks such as") as error:
        decode(tmp_path)
    (glob,) = shlex.split(re.search(r"--masks (.*): those", str(error.value))[1])
    key = start.format(0).partition("/")[0]
    assert_is_the_scan(decode(tmp_path, masks=glob)[0], key)
    assert re.search(r"brain_mask.*--masks chose others", read(tmp_path, masks=glob).notes)
    image, mask = volume_in(decode(tmp_path, channel_files="ct,gtv")[0], key)
    assert_array_equal(image, np.stack([IMAGE, MASK], -1))
    assert_array_equal(mask, MASK[::-1])


@pytest.mark.parametrize(
    ("other", "channels"),
    [
        (np.arange(MASK.size, dtype=np.int16).reshape(MASK.shape) // 8, 1),
        (MASK.astype(np.float32), 1),
        (0 * MASK, 1),
        (IMAGE.astype(np.uint8) * MASK, 2),
        (np.where(MASK, 1.00002, np.nan), 1),
        (np.where(IMAGE > 270, np.minimum((IMAGE - 270) / 20, 1), 0), 1),
        ((IMAGE - IMAGE.min()) / np.ptp(IMAGE), 2),
    ],
    ids=["many organs", "floats", "blank", "stripped scan", "NaN", "smoothed", "scan of 0 to 1"],
)
def test_which_volumes_look_like_masks(tmp_path, other, channels):
    files = cases("p{}/ct.nii.gz", "p{}/seg.nii.gz")
    files |= {f"p{n}/x.nii.gz": nifti(other) for n in range(2)}
    samples, _ = decode(write(tmp_path, files), masks="*/seg.nii.gz")
    assert volume_in(samples, "p0")[0].shape[-1] == channels


def test_one_of_many_annotators_masks_can_be_chosen(tmp_path):
    others = [f"p{{}}/segmentations/kidney_{n}.nii.gz" for n in range(9)]
    files = cases("p{}/imaging.nii.gz", "p{}/seg.nii.gz", "p{}/seg_or.nii.gz", *others)
    assert_is_the_scan(decode(write(tmp_path, files), masks="*/seg_or.nii.gz")[0], "p0")


def test_an_unused_volume_that_looks_like_a_mask_stops_the_build(tmp_path):
    files = cases("p{}/a.nii.gz", "p{}/a_seg.nii.gz", "p{}/gtv.nii.gz")
    with pytest.raises(UsageError, match=r"gtv\.nii\.gz.* look like masks"):
        read(write(tmp_path, files), layout="parallel")


def test_a_mask_among_numbered_scans_is_never_stored_as_an_image_in_silence(tmp_path):
    src = write(tmp_path, {"1.nii.gz": nifti(IMAGE), "2.nii.gz": nifti(MASK)})
    with pytest.raises(UsageError, match=r"look like masks, such as 2\.nii\.gz"):
        decode(src)
    samples, _ = decode(src, layout="images", dtype="int16")
    warnings = {one for sample in samples.values() for one in sample.warnings}
    assert [one.partition(",")[0] for one in warnings] == ["2.nii.gz: it is stored as an image"]
    assert_is_the_scan(decode(src, masks="2.nii.gz")[0], src.name)


def test_a_chosen_mask_without_a_case_is_rejected(tmp_path):
    files = cases("p{}/pre/ct.nii.gz", "p{}/seg.nii.gz")
    reading = read(write(tmp_path, files), layout="case-folders", masks="*/seg.nii.gz")
    assert set(reading.rejected) == {"p0/seg.nii.gz", "p1/seg.nii.gz"}


def test_the_names_of_class_maps_are_no_classes(tmp_path):
    files = cases("p{}/ct.nii.gz") | {
        "p0/seg.nii.gz": nifti(MASK),
        "p1/W39_Segm.nii.gz": nifti(MASK),
    }
    assert read(write(tmp_path, files), mask_values="classes").classes == ["1"]


@pytest.mark.parametrize("names", [("ct", "seg"), ("ed", "ed_seg", "es", "es_seg")])
def test_a_table_that_splits_the_cases_is_not_passed_over(tmp_path, names):
    files = cases(*(f"p{{}}/{name}.nii.gz" for name in names))
    with pytest.raises(UsageError, match="the source's splits"):
        read(write(tmp_path, files | {"meta.csv": "id;split\np0;train\np1;val\n"}))
    (tmp_path / "meta.csv").unlink()
    splits = read(write(tmp_path, {"train.txt": "p0", "val.txt": "p1"})).splits
    assert {(key[:2], split) for key, split in splits.items()} == {("p0", "train"), ("p1", "eval")}


def test_a_patients_several_volumes_get_advice_on_grouping(tmp_path):
    files = cases(*(f"p{{0}}/p{{0}}_{end}.nii.gz" for end in ("ed", "ed_seg", "es", "es_seg")))
    (pattern,) = re.findall(r"--group-by '(.*)'", read(write(tmp_path, files)).notes)
    grouped = read(tmp_path, group_by=pattern)
    assert [entry.group for entry in grouped.entries.values()] == ["p0", "p0", "p1", "p1"]
    assert "--group-by" not in grouped.notes
